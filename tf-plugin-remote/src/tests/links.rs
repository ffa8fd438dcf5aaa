//! Links, on a store whose client is `std::fs`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{options, uri};
use crate::prelude::*;

struct Folder {
    root: PathBuf,
    reports_links: bool,
}

impl Folder {
    fn describe(&self, path: &Path) -> Result<Object> {
        let target = fs::metadata(path).map(|found| match found.is_dir() {
            true => Object::dir(),
            false => Object::file(found.len()),
        });
        match self.reports_links && path.is_symlink() {
            true => Ok(Object::link(target.ok())),
            false => Ok(target?),
        }
    }
}

impl Store for Folder {
    fn capabilities(&self) -> Capabilities {
        Capabilities::directories()
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        self.describe(&self.root.join(key.path()))
    }

    async fn get(&self, key: &Key, _: Range<u64>) -> Result<Download> {
        let bytes = fs::read(self.root.join(key.path()))?;
        Ok(Download::from_bytes(self.head(key).await?, 0, bytes))
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        let entries = fs::read_dir(self.root.join(query.directory().path()))?;
        let describe = |path: PathBuf| {
            let key = path.strip_prefix(&self.root).unwrap().to_str().unwrap();
            Ok((key.to_owned(), self.describe(&path)?))
        };
        entries.map(|entry| describe(entry?.path())).collect()
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        Ok(fs::remove_file(self.root.join(key.path()))?)
    }

    async fn delete_dir(&self, key: &Key) -> Result<()> {
        Ok(fs::remove_dir(self.root.join(key.path()))?)
    }
}

/// `run/data` leads to `dataset`, which holds `a`.
fn linked(reports_links: bool) -> (TempDir, Box<dyn Filesystem>) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().to_owned();
    for name in ["run", "dataset"] {
        fs::create_dir(root.join(name)).unwrap();
    }
    fs::write(root.join("dataset/a"), "data").unwrap();
    symlink("../dataset", root.join("run/data")).unwrap();
    let store = Folder {
        root,
        reports_links,
    };
    (folder, crate::filesystem(store, &options(&[])).unwrap())
}

#[test]
fn a_recursive_delete_removes_a_link_and_leaves_its_target() {
    for (reports_links, top) in [true, false]
        .into_iter()
        .flat_map(|it| [(it, "run"), (it, "run/data")])
    {
        let (folder, fs) = linked(reports_links);
        fs.delete_all(uri(top).as_uri()).unwrap();
        assert!(folder.path().join(top).symlink_metadata().is_err());
        assert!(folder.path().join("dataset/a").exists(), "{top}");
    }
}

#[test]
fn a_link_is_listed_as_one_and_followed_by_all_but_deletes() {
    let (folder, fs) = linked(true);
    symlink("nowhere", folder.path().join("run/broken")).unwrap();
    let (link, broken) = (uri("run/data"), uri("run/broken"));
    let (link, broken) = (link.as_uri(), broken.as_uri());

    let entries = fs.list(uri("run").as_uri()).unwrap();
    assert_eq!(
        Vec::from_iter(entries.iter().map(Entry::kind)),
        [EntryKind::Symlink; 2]
    );
    assert!(fs.is_dir(link).unwrap());
    assert_eq!(fs.is_dir(broken).unwrap_err().code(), Code::NotFound);
    let found = fs.glob(&Pattern::parse("memory://bucket/run/*/a").unwrap());
    assert_eq!(found.unwrap(), [uri("run/data/a")]);

    assert_eq!(
        fs.delete_dir(link).unwrap_err().code(),
        Code::FailedPrecondition
    );
    fs.delete_file(link).and(fs.delete_file(broken)).unwrap();
    assert!(fs.list(uri("run").as_uri()).unwrap().is_empty());
    assert!(folder.path().join("dataset/a").exists());
}
