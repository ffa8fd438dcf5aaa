use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tf_plugin_host::{Host, Result};
use tf_plugin_sdk::{Code, Error};

use crate::rig::{Rig, code, message};

/// Runs `call` once for each of its steps, with that step failing.
fn with_each_step_failing(
    tree: &[&str],
    call: fn(&Host) -> Result<()>,
    check: fn(bool, &[String]),
) {
    let rig = Rig::new().fill(tree);
    call(&rig.host).unwrap();
    check(true, &rig.tree());
    for failing in 0..rig.steps.take().len() {
        let (rig, taken) = (Rig::new().fill(tree), AtomicUsize::new(0));
        rig.steps
            .before_each(move |_| match taken.fetch_add(1, Relaxed) == failing {
                true => Err(Error::unavailable("injected")),
                false => Ok(()),
            });
        let succeeded = call(&rig.host).is_ok();
        println!("{:?}", rig.steps.take().get(failing));
        check(succeeded, &rig.tree());
    }
}

/// A backup that cannot be deleted is logged and left.
fn without_leftovers(tree: &[String]) -> Vec<&String> {
    tree.iter()
        .filter(|item| !item.starts_with(".tf-plugin-"))
        .collect()
}

#[test]
fn a_failed_copy_leaves_the_old_destination() {
    with_each_step_failing(
        &["a=new", "b=older"],
        |host| host.copy("t:///a", "t:///b"),
        |succeeded, tree| match succeeded {
            true => assert_eq!(without_leftovers(tree), ["a=new", "b=new"]),
            false => assert_eq!(tree, ["a=new", "b=older"]),
        },
    );
}

#[test]
fn a_failed_copy_leaves_no_new_destination() {
    with_each_step_failing(
        &["a=new"],
        |host| host.copy("t:///a", "t:///b"),
        |succeeded, tree| assert_eq!(tree, &["a=new", "b=new"][..1 + usize::from(succeeded)]),
    );
}

#[test]
fn a_failed_rename_leaves_the_whole_tree_in_one_place_or_both() {
    with_each_step_failing(
        &["a/", "a/d/", "a/d/x=1", "a/y=2"],
        |host| host.rename("t:///a", "t:///b"),
        |succeeded, tree| {
            let whole = |top| ["/", "/d/", "/d/x=1", "/y=2"].map(|rest| format!("{top}{rest}"));
            match succeeded {
                true => assert_eq!(tree, whole("b")),
                false => assert!(
                    tree == whole("a") || tree.ends_with(&whole("b")),
                    "{tree:?}"
                ),
            }
        },
    );
}

#[test]
fn a_source_stays_if_a_rival_has_taken_back_a_copy() {
    let rig = Rig::new().fill(&["a/", "a/x=1", "a/y=2"]);
    let copy = rig.path("b/x");
    rig.steps.before_each(move |step| {
        if step == "append /b/y" {
            std::fs::remove_file(&copy)?;
        }
        Ok(())
    });
    assert_eq!(code(rig.host.rename("t:///a", "t:///b")), "ABORTED");
    assert!(
        rig.tree()
            .starts_with(&["a/", "a/x=1", "a/y=2"].map(String::from))
    );
}

#[test]
fn when_restoring_fails_too_the_error_says_where_the_old_contents_are() {
    let rig = Rig::new().fill(&["a=new", "b=older"]);
    rig.steps.fail("append /b", Code::ResourceExhausted);
    let message = message(rig.host.copy("t:///a", "t:///b"));
    let tree = rig.tree();
    let backup = tree[0].strip_suffix("=older").unwrap();
    assert!(message.contains(backup), "{message}");
}

#[test]
fn a_file_survives_going_onto_itself_under_any_name() {
    for call in [Host::copy, Host::rename] as [fn(&Host, &'static str, &'static str) -> _; 2] {
        for other_name in [
            "t:///d/f",
            "t:///d/./f",
            "t:///link/f",
            "t://another.host/d/f",
        ] {
            let rig = Rig::new().fill(&["d/", "d/f=precious"]);
            symlink("d", rig.path("link")).unwrap();
            call(&rig.host, "t:///d/f", other_name).unwrap();
            assert_eq!(rig.tree(), ["d/", "d/f=precious", "link@"], "{other_name}");
        }
    }
}

#[test]
fn a_file_of_several_chunks_is_copied_whole() {
    let rig = Rig::new();
    let contents = b"0123456789abcdef".repeat(1 << 18);
    for len in [0, contents.len()] {
        std::fs::write(rig.path("a"), &contents[..len]).unwrap();
        rig.host.copy("t:///a", "t:///b").unwrap();
        assert!(std::fs::read(rig.path("b")).unwrap() == contents[..len]);
    }
}

#[test]
fn a_source_that_ends_early_is_no_copy() {
    let rig = Rig::new().fill(&["a=whole"]);
    let source = rig.path("a");
    rig.steps.before_each(move |step| match step {
        "open_read /a" => Ok(std::fs::write(&source, "w")?),
        _ => Ok(()),
    });
    assert_eq!(code(rig.host.copy("t:///a", "t:///b")), "DATA_LOSS");
    assert_eq!(rig.tree(), ["a=w"]);
}

#[test]
fn what_cannot_be_done_changes_nothing() {
    let rig = Rig::new().fill(&["d/", "d/x=1", "f=2", "full/", "full/y=3", "linked/"]);
    symlink("../f", rig.path("linked/link")).unwrap();
    let before = rig.tree();
    for (from, to, expected) in [
        ("f", "d", "FAILED_PRECONDITION"),
        ("d", "f", "FAILED_PRECONDITION"),
        ("d", "full", "FAILED_PRECONDITION"),
        ("d", "d/inside", "INVALID_ARGUMENT"),
        ("d", "absent/d", "NOT_FOUND"),
        ("absent", "absent", "NOT_FOUND"),
        ("linked", "moved", "UNIMPLEMENTED"),
    ] {
        let outcome = rig
            .host
            .rename(format!("t:///{from}"), format!("t:///{to}"));
        assert_eq!(
            (code(outcome), rig.tree()),
            (expected.into(), before.clone()),
            "{from} {to}"
        );
    }
}

#[test]
fn a_directory_replaces_an_empty_one_and_spares_its_siblings() {
    let rig = Rig::new().fill(&["a/", "a/x=1", "ab/", "ab/y=2", "empty/"]);
    rig.host.rename("t:///a", "t:///empty").unwrap();
    assert_eq!(rig.tree(), ["ab/", "ab/y=2", "empty/", "empty/x=1"]);
}

#[test]
fn a_rename_never_changes_the_target_of_a_link() {
    for lists_kinds in [true, false] {
        for (source, copy) in [
            ("link", "new/x"),
            ("outer", "new/link/x"),
            ("file-link", "new"),
        ] {
            let rig = Rig::with(|mut backend| {
                backend.lists_kinds = lists_kinds;
                backend
            });
            let rig = rig.fill(&["outer/", "target/", "target/x=1"]);
            symlink("target", rig.path("link")).unwrap();
            symlink("../target", rig.path("outer/link")).unwrap();
            symlink("target/x", rig.path("file-link")).unwrap();
            let before = rig.tree();
            let outcome = rig.host.rename(format!("t:///{source}"), "t:///new");
            let tree = rig.tree();
            assert!(tree.contains(&"target/x=1".into()), "{source} {tree:?}");
            if lists_kinds && source != "file-link" {
                assert_eq!((code(outcome), tree), ("UNIMPLEMENTED".into(), before));
            } else {
                outcome.unwrap();
                assert!(tree.contains(&format!("{copy}=1")), "{tree:?}");
                assert!(
                    !tree.iter().any(|item| item.starts_with(source)),
                    "{tree:?}"
                );
            }
        }
    }
}
