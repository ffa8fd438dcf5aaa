use std::os::unix::fs::symlink;

use tf_plugin_sdk::{Code, Error};

use crate::rig::{Backend, Rig, code, message};

fn with_and_without_kinds() -> impl Iterator<Item = Rig> {
    [true, false].into_iter().map(|lists_kinds| {
        Rig::with(|mut backend: Backend| {
            backend.lists_kinds = lists_kinds;
            backend
        })
    })
}

#[test]
fn create_dir_all_ends_when_even_the_root_is_missing() {
    let rig = Rig::new();
    rig.steps.fail("", Code::NotFound);
    assert_eq!(code(rig.host.create_dir_all("t://bucket/a/b")), "NOT_FOUND");
    assert_eq!(
        rig.steps.take(),
        ["stat /a/b", "stat /a", "stat /", "create_dir /"]
    );
}

#[test]
fn create_dir_all_keeps_the_backends_code() {
    let rig = Rig::new();
    rig.steps.fail("stat", Code::Unavailable);
    assert_eq!(code(rig.host.create_dir_all("t:///a")), "UNAVAILABLE");
}

#[test]
fn create_dir_all_accepts_a_racing_directory_but_not_a_racing_file() {
    for (is_dir, expected) in [(true, "OK"), (false, "FAILED_PRECONDITION")] {
        let rig = Rig::new();
        let path = rig.path("a");
        rig.steps.before_each(move |step| match (step, is_dir) {
            ("create_dir /a", true) => Ok(std::fs::create_dir(&path)?),
            ("create_dir /a", false) => Ok(std::fs::write(&path, "")?),
            _ => Ok(()),
        });
        assert_eq!(code(rig.host.create_dir_all("t:///a")), expected);
    }
}

#[test]
fn delete_all_never_follows_a_link() {
    for rig in with_and_without_kinds() {
        let rig = rig.fill(&["keep/", "keep/f=1", "tree/", "tree/d/", "tree/d/f=2"]);
        for (target, link) in [
            ("../keep", "tree/link"),
            ("none", "tree/dangling"),
            ("keep", "top"),
        ] {
            symlink(target, rig.path(link)).unwrap();
        }
        for root in ["t:///tree", "t:///top"] {
            rig.host.delete_all(root).status.unwrap();
        }
        assert_eq!(rig.tree(), ["keep/", "keep/f=1"]);
    }
}

#[test]
fn a_link_that_cannot_be_deleted_is_not_entered() {
    for rig in with_and_without_kinds() {
        let rig = rig.fill(&["keep/", "keep/f=1", "tree/"]);
        symlink("../keep", rig.path("tree/link")).unwrap();
        rig.steps.before_each(|step| match step {
            "delete_file /tree/link" => Err(Error::permission_denied("injected")),
            _ => Ok(()),
        });
        assert_eq!(
            code(rig.host.delete_all("t:///tree").status),
            "PERMISSION_DENIED"
        );
        assert_eq!(rig.tree(), ["keep/", "keep/f=1", "tree/", "tree/link@"]);
    }
}

#[test]
fn delete_all_carries_on_and_counts_what_is_left() {
    let rig = Rig::new().fill(&["d/", "d/a=", "d/e/", "d/e/stuck=", "d/z="]);
    rig.steps
        .fail("delete_file /d/e/stuck", Code::PermissionDenied);
    let reply = rig.host.delete_all("t:///d");
    assert_eq!((reply.value.files, reply.value.dirs), (1, 2));
    assert_eq!(
        message(reply.status),
        "delete the tree t:///d: t:///d/e/stuck: injected"
    );
    assert_eq!(rig.tree(), ["d/", "d/e/", "d/e/stuck="]);
}

#[test]
fn delete_all_writes_both_counters_on_every_path() {
    let rig = Rig::new().fill(&["f="]);
    let left = |uri| {
        let reply = rig.host.delete_all(uri);
        (code(reply.status), reply.value.files, reply.value.dirs)
    };
    assert_eq!(left("t:///f"), ("OK".into(), 0, 0));
    assert_eq!(left("t:///f"), ("NOT_FOUND".into(), 0, 1));
    rig.steps.panic_at("stat");
    assert_eq!(left("t:///f"), ("INTERNAL".into(), 0, 1));
}

#[test]
fn a_directory_that_vanished_with_its_last_file_is_deleted() {
    let rig = Rig::new().fill(&["d/", "d/f="]);
    rig.steps.fail("delete_dir", Code::NotFound);
    assert_eq!(code(rig.host.delete_all("t:///d").status), "OK");
}

fn glob(rig: &Rig, pattern: &str) -> String {
    let found = rig.host.raw("t").unwrap().get_matching_paths(pattern);
    let found = found.into_result().unwrap();
    found.join(" ".as_ref()).into_string().unwrap()
}

#[test]
fn glob_gives_sorted_uris_in_the_patterns_spelling() {
    for rig in with_and_without_kinds() {
        let rig = rig.fill(&["d/", "d/z/", "d/z/x=", "d/a/", "d/a/x=", "d/f=", "d/*="]);
        symlink("a", rig.path("d/link")).unwrap();
        for (pattern, expected) in [
            ("t://h/d/*/x", "t://h/d/a/x t://h/d/link/x t://h/d/z/x"),
            ("t:///./d/[af]/", "t:///./d/a t:///./d/f"),
            ("t:///*/z/?", "t:///d/z/x"),
            (r"t:///d/\*", "t:///d/*"),
            ("t:///d//f", "t:///d//f"),
            ("t:///d//*", ""),
            ("t:///*/../d", ""),
            ("t:///d/f/*", ""),
            ("t:///d/f/x", ""),
            ("t:///absent/*", ""),
            ("", ""),
        ] {
            assert_eq!(glob(&rig, pattern), expected, "{pattern}");
        }
    }
}

#[test]
fn glob_needs_no_stat_when_listings_carry_kinds() {
    let rig = Rig::new().fill(&["d/", "d/x=", "f="]);
    assert_eq!(glob(&rig, "t:///*/*"), "t:///d/x");
    assert_eq!(rig.steps.take(), ["list /", "list /d"]);
}

#[test]
fn glob_reports_every_failure() {
    let rig = Rig::new().fill(&["d/"]);
    for failure in [
        Code::Unavailable,
        Code::PermissionDenied,
        Code::FailedPrecondition,
    ] {
        rig.steps.fail("list /d", failure);
        assert_eq!(code(rig.host.glob("t:///*/*")), failure.to_string());
        rig.steps.fail("stat /d", failure);
        assert_eq!(code(rig.host.glob("t:///d")), failure.to_string());
    }
}
