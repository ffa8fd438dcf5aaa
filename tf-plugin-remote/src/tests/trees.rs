//! Servers with real directories that lose, hide or misreport things.

use std::sync::Mutex;

use super::{Memory, filesystem, names, uri, write_file};
use crate::prelude::*;

/// A tree with these files, and with a directory for each path that ends in a slash.
fn tree(paths: &[&str]) -> Memory {
    let store = Memory::tree();
    for path in paths {
        match path.strip_suffix('/') {
            Some(directory) => (store.state()).insert(directory, Bytes::new(), Object::dir()),
            None => store.store(path, "old"),
        }
    }
    store
}

/// Stands for another worker, or for a server that does half of a job: `interfere` is given each
/// method that makes a change just before it takes effect, and may fail it.
struct Meddled<F>(Memory, Mutex<F>);

fn meddled(
    store: &Memory,
    interfere: impl FnMut(&str, &Memory) -> Result<()> + Send + 'static,
) -> Box<dyn Filesystem> {
    let store = Meddled(store.clone(), Mutex::new(interfere));
    crate::filesystem(store, &super::options(&[])).unwrap()
}

impl<F: FnMut(&str, &Memory) -> Result<()> + Send + 'static> Store for Meddled<F> {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        self.0.head(key).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        self.0.get(key, range).await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        self.0.list(query).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        self.1.lock().unwrap()("put", &self.0)?;
        self.0.put(key, body).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.1.lock().unwrap()("delete", &self.0)?;
        self.0.delete(key).await
    }

    async fn create_dir(&self, key: &Key) -> Result<()> {
        self.1.lock().unwrap()("create_dir", &self.0)?;
        self.0.create_dir(key).await
    }

    async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        self.1.lock().unwrap()("rename", &self.0)?;
        self.0.rename(from, to).await
    }
}

#[test]
fn a_failed_rename_keeps_and_names_the_upload_only_if_the_old_file_is_harmed() {
    type Harm = fn(&Memory);
    let deletes: Harm = |store| drop(store.state().objects.remove("file"));
    let cuts: Harm = |store| store.store("file", "n");
    for (harm, is_kept) in [(deletes, true), (cuts, true), (|_| (), false)] {
        let store = tree(&["file"]);
        let fs = meddled(&store, move |method, store| match method {
            "rename" => {
                harm(store);
                Err(Error::new(Code::ResourceExhausted, "507"))
            }
            _ => Ok(()),
        });
        let error = write_file(&fs, "file", b"new").unwrap_err();
        assert_eq!(error.code(), Code::ResourceExhausted);
        let kept = store.paths().into_iter().find(|path| path != "file");
        assert_eq!(kept.is_some(), is_kept);
        if let Some(kept) = kept {
            assert_eq!(store.load(&kept), b"new");
            assert!(error.to_string().contains(&kept), "{error}");
        }
    }
}

#[test]
fn an_upload_that_the_server_cut_does_not_replace_the_old_file() {
    let store = tree(&["file"]);
    store.state().keeps_at_most = Some(1);
    let error = write_file(&filesystem(&store, &[]), "file", b"four").unwrap_err();
    assert!(
        error.to_string().contains("4 bytes, and holds 1"),
        "{error}"
    );
    assert_eq!(store.paths(), ["file"]);
    assert_eq!(store.load("file"), b"old");
}

#[test]
fn an_append_does_not_replace_one_that_ended_during_its_upload() {
    let store = tree(&["log"]);
    let fs = meddled(&store, |method, store| {
        if method == "put" {
            store.store("log", "old, theirs");
        }
        Ok(())
    });
    let mut file = fs.open_append(uri("log").as_uri()).unwrap();
    file.append(b", ours").unwrap();
    assert_eq!(file.close().unwrap_err().code(), Code::Aborted);
    assert_eq!(store.paths(), ["log"]);
    assert_eq!(store.load("log"), b"old, theirs");
}

#[test]
fn a_link_is_written_through_and_is_renamed_as_a_file_is() {
    let store = tree(&["dir/", "file"]);
    for (name, target) in [
        ("to-file", Some(Object::file(0))),
        ("to-dir", Some(Object::dir())),
        ("broken", None),
    ] {
        (store.state()).insert(name, Bytes::new(), Object::link(target));
    }
    let fs = filesystem(&store, &[]);
    write_file(&fs, "to-file", b"new").unwrap();
    assert!((store.state().requests).contains(&("put", "to-file".to_owned())));

    let rename = |from, to| fs.rename(uri(from).as_uri(), uri(to).as_uri());
    let refused = rename("dir", "to-dir").unwrap_err();
    assert_eq!(refused.code(), Code::FailedPrecondition);
    rename("to-dir", "file")
        .and(rename("broken", "moved"))
        .unwrap();
    assert_eq!(store.paths(), ["dir", "file", "moved", "to-file"]);
}

#[test]
fn a_directory_whose_names_the_server_hides_is_never_deleted_as_empty() {
    let store = tree(&["new/", "new/a", "run/", "run/.cfg"]);
    store.state().hides_dot_names = true;
    let (fs, before) = (filesystem(&store, &[]), store.paths());
    let renamed = fs.rename(uri("new").as_uri(), uri("run").as_uri());
    assert_eq!(renamed.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(store.paths(), before);

    fs.delete_dir(uri("run").as_uri()).unwrap();
    assert_eq!(names(&fs, ""), ["new/"]);
    assert!(store.paths().iter().any(|path| path.ends_with("/.cfg")));
}

#[test]
fn a_directory_whose_names_the_server_hides_is_not_moved_by_copying() {
    for hides_dot_names in [true, false] {
        let store = tree(&["run/", "run/.cfg", "run/a"]);
        store.state().hides_dot_names = hides_dot_names;
        let fs = meddled(&store, |method, _| match method {
            "rename" => Err(Error::unimplemented("501")),
            _ => Ok(()),
        });
        let renamed = fs.rename(uri("run").as_uri(), uri("new").as_uri());
        assert_eq!(renamed.is_err(), hides_dot_names);
        match hides_dot_names {
            true => assert_eq!(store.paths(), ["run", "run/.cfg", "run/a"]),
            false => assert_eq!(store.paths(), ["new", "new/.cfg", "new/a"]),
        }
    }
}

#[test]
fn a_directory_that_is_provably_empty_goes_without_a_trace() {
    let store = tree(&["empty/", "new/", "new/a", "run/"]);
    let fs = filesystem(&store, &[]);
    fs.delete_dir(uri("empty").as_uri()).unwrap();
    fs.rename(uri("new").as_uri(), uri("run").as_uri()).unwrap();
    assert_eq!(store.paths(), ["run", "run/a"]);
}

#[test]
fn a_file_that_arrives_after_the_listing_survives_the_removal_of_its_directory() {
    let (store, mut is_first) = (tree(&["run/"]), true);
    let fs = meddled(&store, move |_, store| {
        if std::mem::take(&mut is_first) {
            store.store("run/late", "data");
        }
        Ok(())
    });
    let refused = fs.delete_dir(uri("run").as_uri()).unwrap_err();
    assert_eq!(refused.code(), Code::FailedPrecondition);
    assert_eq!(store.paths(), ["run", "run/late"]);
}

#[test]
fn losing_the_race_to_make_a_directory_is_no_failure_whatever_the_server_says() {
    for is_made in [true, false] {
        let fs = meddled(&tree(&[]), move |_, store| {
            if is_made {
                store.state().insert("run", Bytes::new(), Object::dir());
            }
            Err(Error::new(Code::PermissionDenied, "403"))
        });
        assert_eq!(fs.create_dir_all(uri("run").as_uri()).is_ok(), is_made);
    }
}

#[test]
fn a_directory_that_cannot_be_looked_at_still_takes_a_file() {
    let store = tree(&["inbox/"]);
    let deny =
        |_: &str, path: &str| (path == "inbox").then(|| Error::new(Code::PermissionDenied, ""));
    store.state().fault = Some(Box::new(deny));
    write_file(&filesystem(&store, &[]), "inbox/file", b"new").unwrap();
    assert_eq!(store.load("inbox/file"), b"new");
}

#[test]
fn a_store_with_an_atomic_rename_is_asked_once_for_a_file_that_has_gone() {
    let store = tree(&["file"]);
    store.state().has_atomic_rename = true;
    let (fs, file) = (filesystem(&store, &[]), uri("file"));
    fs.exists(file.as_uri()).unwrap();
    store.state().objects.remove("file");
    store.state().requests.clear();
    assert_eq!(fs.exists(file.as_uri()).unwrap_err().code(), Code::NotFound);
    assert_eq!(store.state().requests.len(), 1);
}
