use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, UNIX_EPOCH};

use tf_plugin_host::Layout;
use tf_plugin_sdk::prelude::*;

use crate::rig::{Rig, Scripted, code, host_over, host_with, message, plugin};

#[test]
fn registering_and_translating_construct_nothing() {
    let mut host = host_with(Layout::V2_21, |_| -> Result<Scripted> {
        std::process::abort()
    });
    assert_eq!(host.schemes(), ["alias", "early", "t", "verbatim"]);
    assert_eq!(
        host.translate("t://bucket//a/./b/../c/").unwrap(),
        "t://bucket/a/c"
    );
    assert_eq!(
        host.translate("verbatim://h//a/../?q=/.").unwrap(),
        "verbatim://h//a/../?q=/."
    );
    host.flush_caches();
    assert_eq!(code(host.register(plugin())), "ALREADY_EXISTS");
}

#[test]
fn what_is_no_uri_survives_translation_and_is_refused() {
    let rig = Rig::new();
    let slots = rig.host.raw("t").unwrap();
    for name in ["", "/tmp/x", "t:/x"] {
        assert_eq!(slots.translate_name(name).unwrap(), name);
        assert_eq!(code(slots.stat(name)), "INVALID_ARGUMENT");
    }
}

#[test]
fn a_name_that_skipped_translation_is_still_cleaned() {
    let rig = Rig::new();
    assert_eq!(
        code(rig.host.raw("t").unwrap().stat("t:///../../etc")),
        "NOT_FOUND"
    );
    assert_eq!(rig.steps.take(), ["stat /etc"]);
}

#[test]
fn a_file_fails_is_directory_and_a_directory_has_no_size() {
    let rig = Rig::new().fill(&["f=", "d/"]);
    let reply = rig.host.raw("t").unwrap().is_directory("t:///f");
    assert_eq!(
        (reply.value, code(reply.status)),
        (false, "FAILED_PRECONDITION".into())
    );
    assert_eq!(code(rig.host.file_size("t:///d")), "FAILED_PRECONDITION");
}

#[test]
fn paths_exist_answers_for_each_path_or_for_all() {
    let rig = Rig::new().fill(&["f="]);
    let (all, each) = rig.host.paths_exist(&["t:///x", "t:///f", "t:///f/x"]);
    let each: Vec<_> = each.into_iter().map(code).collect();
    assert_eq!(
        (all, each.join(" ")),
        (false, "NOT_FOUND OK FAILED_PRECONDITION".into())
    );
    assert!(rig.host.all_exist(&["t:///f", "t:///"]));
    assert!(!rig.host.all_exist(&["t:///f", "t:///x"]));
}

#[test]
fn times_saturate_and_lengths_do_not_wrap() {
    let stat = |metadata| {
        let metadata = Some(metadata);
        host_over(Scripted {
            metadata,
            ..Scripted::default()
        })
        .stat("t:///f")
    };
    let time = |modified| {
        stat(Metadata::file(0).with_modified(modified))
            .unwrap()
            .mtime_nsec
    };
    assert_eq!(time(UNIX_EPOCH - Duration::from_nanos(5)), -5);
    assert_eq!(time(UNIX_EPOCH + Duration::from_secs(1 << 40)), i64::MAX);
    assert_eq!(code(stat(Metadata::file(u64::MAX))), "INTERNAL");
}

#[test]
fn a_listing_with_a_name_that_is_not_bare_is_an_error() {
    for name in ["", ".", "..", "d/", "../x", "a\0b"] {
        let entries = vec![Entry::file("fine"), Entry::file(name)];
        let host = host_over(Scripted {
            entries,
            ..Scripted::default()
        });
        assert_eq!(code(host.list("t:///")), "INTERNAL", "{name:?}");
        assert_eq!(code(host.glob("t:///*")), "INTERNAL", "{name:?}");
    }
}

#[test]
fn a_message_names_the_operation_the_path_and_the_cause_in_utf8() {
    let host = host_over(Scripted::default());
    let expected = r"stat t://h/caf\xe9\n: no such file or directory";
    assert_eq!(
        message(host.stat(OsStr::from_bytes(b"t://h/caf\xe9\n"))),
        expected
    );
    let expected = "rename t:///a to t:///b: t:///a: no such file or directory";
    assert_eq!(message(host.rename("t:///a", "t:///b")), expected);
}

#[test]
fn a_message_holds_no_password_or_signature() {
    let host = host_over(Scripted::default());
    let expected = "stat verbatim://***@h/f?***: no such file or directory";
    assert_eq!(
        message(host.stat("verbatim://user:secret@h/f?signature=secret")),
        expected
    );
}

#[test]
fn a_constructors_missing_file_does_not_make_paths_look_absent() {
    let host = host_with(Layout::default(), |_| {
        std::fs::read("/no/such/credentials")?;
        Ok(Scripted::default())
    });
    assert_eq!(code(host.exists("t:///f")), "FAILED_PRECONDITION");
    assert_eq!(code(host.glob("t:///*")), "FAILED_PRECONDITION");
}
