use super::{Memory, filesystem, names, outage, uri, write_file};
use crate::prelude::*;

fn with_files(store: Memory, paths: &[&str]) -> (Memory, Box<dyn Filesystem>) {
    let fs = filesystem(&store, &[]);
    for path in paths {
        fs.create_dir_all(uri(path).as_uri().parent().unwrap())
            .unwrap();
        write_file(&fs, path, path.as_bytes()).unwrap();
    }
    store.state().requests.clear();
    (store, fs)
}

fn rename(fs: &dyn Filesystem, from: &str, to: &str) -> Result<()> {
    fs.rename(uri(from).as_uri(), uri(to).as_uri())
}

#[test]
fn another_programs_marker_is_its_directory_in_every_operation() {
    for (suffix, marker) in [
        ("_$folder$", Object::file(0).with_tag("1")),
        ("", Object::dir()),
        ("/", Object::dir()),
    ] {
        let store = Memory::default();
        store.state().marker_suffix = Some(suffix).filter(|&suffix| suffix != "/");
        for name in ["bare", "gone", "run", "run/empty"] {
            (store.state()).insert(&format!("{name}{suffix}"), Bytes::new(), marker.clone());
        }
        store.store("run/file", "data");
        let (fs, bare) = (filesystem(&store, &[]), uri("bare"));

        assert!(fs.stat(bare.as_uri()).unwrap().is_dir() && fs.is_dir(bare.as_uri()).unwrap());
        assert_eq!(names(&fs, ""), ["bare/", "gone/", "run/"]);
        assert_eq!(names(&fs, "run"), ["empty/", "file"]);
        assert!(names(&fs, "bare").is_empty());
        let found = fs
            .glob(&Pattern::parse("memory://bucket/*/e*").unwrap())
            .unwrap();
        assert_eq!(found, [uri("run/empty")]);
        for refused in [write_file(&fs, "bare", b"x"), fs.delete_file(bare.as_uri())] {
            assert_eq!(refused.unwrap_err().code(), Code::FailedPrecondition);
        }

        fs.delete_dir(bare.as_uri()).unwrap();
        fs.delete_all(uri("gone").as_uri()).unwrap();
        rename(&fs, "run", "moved").unwrap();
        assert_eq!(names(&fs, ""), ["moved/"]);
        assert_eq!(names(&fs, "moved"), ["empty/", "file"]);
        fs.delete_all(uri("moved").as_uri()).unwrap();
        assert_eq!(store.paths(), [""; 0]);
    }
}

#[test]
fn a_tree_is_deleted_singly_where_there_is_no_bulk_delete() {
    for store in [Memory::default(), Memory::tree()] {
        let paths: Vec<_> = (0..100)
            .map(|index| format!("run/{}/{index}", index % 3))
            .collect();
        let (store, fs) = with_files(store, &paths.iter().map(|it| &**it).collect::<Vec<_>>());
        store.store("run-2", "");
        store.state().lacking.insert("delete_many");
        fs.delete_all(uri("run").as_uri()).unwrap();
        assert_eq!(store.paths(), ["run-2"]);
    }
}

#[test]
fn a_real_directory_survives_every_call_that_is_meant_for_a_file() {
    let (store, fs) = with_files(Memory::tree(), &["run/a", "other/b", "file"]);
    let (before, run) = (store.paths(), uri("run"));
    for refused in [
        fs.delete_file(run.as_uri()),
        fs.delete_dir(run.as_uri()),
        fs.delete_dir(uri("file").as_uri()),
        fs.copy(uri("file").as_uri(), run.as_uri()),
        rename(&fs, "file", "run"),
        rename(&fs, "other", "run"),
        rename(&fs, "run", "file"),
        write_file(&fs, "run", b"x"),
        write_file(&fs, "file/x", b"x"),
    ] {
        assert_eq!(refused.unwrap_err().code(), Code::FailedPrecondition);
    }
    assert_eq!(
        rename(&fs, "none", "file").unwrap_err().code(),
        Code::NotFound
    );
    assert_eq!(
        write_file(&fs, "none/x", b"x").unwrap_err().code(),
        Code::NotFound
    );
    assert_eq!(store.paths(), before);
}

#[test]
fn a_lost_reply_to_a_rename_or_mkdir_is_settled_and_destroys_nothing() {
    let (store, fs) = with_files(Memory::tree(), &["from", "to"]);
    let mut seen = Vec::new();
    store.state().lost_reply = outage(move |method, _| {
        seen.push(method.to_owned());
        method != "head" && seen.iter().filter(|it| *it == method).count() == 1
    });
    rename(&fs, "from", "to").unwrap();
    fs.create_dir(uri("new").as_uri()).unwrap();
    assert_eq!(store.paths(), ["new", "to"]);
    assert_eq!(store.load("to"), b"from");
}

#[test]
fn a_tree_without_a_rename_is_moved_by_copying() {
    let (store, _) = with_files(Memory::tree(), &["run/deep/a", "run/b"]);
    store.state().lacking.extend(["rename", "copy"]);
    rename(&filesystem(&store, &[]), "run", "moved").unwrap();
    assert_eq!(
        store.paths(),
        ["moved", "moved/b", "moved/deep", "moved/deep/a"]
    );
    assert_eq!(store.load("moved/b"), b"run/b");
}

#[test]
fn a_broken_directory_rename_says_what_is_left_and_how_to_finish() {
    for (failing, advice) in [
        (&["copy"][..], "the source is whole"),
        (
            &["copy", "delete", "delete_many"],
            "part of memory://bucket/moved may remain: delete that",
        ),
        (
            &["delete", "delete_many"],
            "part of memory://bucket/run remains: delete that",
        ),
    ] {
        let (store, fs) = with_files(Memory::default(), &["run/a", "run/b"]);
        store.state().fault =
            outage(move |method, path| failing.contains(&method) && path != "run/a");
        let error = rename(&fs, "run", "moved").unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
        let whole = if failing[0] == "copy" { "run" } else { "moved" };
        assert_eq!(names(&fs, whole), ["a", "b"]);
        assert_eq!(store.paths().len() == 3, failing.len() == 1);
    }
}

#[test]
fn a_walk_asks_nothing_about_the_entries_that_it_has_just_listed() {
    for store in [Memory::default(), Memory::tree()] {
        let (store, fs) = with_files(store, &["run/a", "run/b", "run/deep/c"]);
        let is_dir = |path| fs.is_dir(uri(path).as_uri());
        names(&fs, "run");
        assert_eq!(
            (is_dir("run/a").unwrap(), is_dir("run/deep").unwrap()),
            (false, true)
        );
        assert_eq!(store.state().requests.len(), 1);

        // An answer is used once, and never after a change by this process.
        store.state().objects.remove("run/a");
        assert_eq!(is_dir("run/a").unwrap_err().code(), Code::NotFound);
        fs.delete_file(uri("run/b").as_uri()).unwrap();
        assert_eq!(is_dir("run/b").unwrap_err().code(), Code::NotFound);
    }
}

#[test]
fn a_listing_that_never_ends_is_refused() {
    /// Gives each cursor the next one, and pages with so many entries.
    struct Endless(fn(u32) -> u32, usize);
    impl Store for Endless {
        async fn head(&self, _: &Key) -> Result<Object> {
            Ok(Object::dir())
        }
        async fn get(&self, _: &Key, _: Range<u64>) -> Result<Download> {
            Err(Error::permission_denied("list only"))
        }
        async fn list(&self, query: &Query) -> Result<Page> {
            let cursor = query.cursor().map_or(0, |cursor| cursor.parse().unwrap());
            assert!(cursor <= 100_000);
            let page = Page::from_iter(vec![("a", Object::file(1)); self.1]);
            Ok(page.with_cursor(self.0(cursor).to_string()))
        }
    }
    for (store, cause) in [
        (Endless(|_| 1, 1), "repeats a page"),
        (
            Endless(|at| if at < 9 { at + 1 } else { 5 }, 1),
            "repeats a page",
        ),
        (Endless(|at| at + 1, 0), "2000 empty pages"),
        (Endless(|at| at + 1, 1), "100000 pages"),
    ] {
        let fs = crate::filesystem(store, &super::options(&[])).unwrap();
        let error = fs.list(uri("").as_uri()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
