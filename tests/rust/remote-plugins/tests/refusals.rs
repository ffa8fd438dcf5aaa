//! The groups `denied` and `full` pass a correct plugin, and fail each broken one in its case.

use std::env;

use tf_plugin_host::conformance::{Ability, Profile, Suite};
use tf_plugin_host::{Host, Plugin};

/// A bug, the case that must fail, and part of what that case got or expected.
#[rustfmt::skip]
const BUGS: [(&str, &str, &str); 28] = [
    ("exists:not_found", "denied::path_exists", "a false \"not found\""),
    ("exists:not_found", "denied::the_folder_itself", "a false \"not found\""),
    ("stat:not_found", "denied::stat", "a false \"not found\""),
    ("stat:pretends", "denied::get_file_size", "OK"),
    ("is_dir:pretends", "denied::is_directory", "wrong kind of path"),
    ("forbidden_is_missing", "denied::read", "a false \"not found\""),
    ("region:pretends", "denied::region", "OK"),
    ("list:pretends", "denied::get_children", "OK"),
    ("list:not_found", "denied::get_matching_paths", "OK"),
    ("write:pretends", "denied::write", "OK"),
    ("forbidden_is_missing", "denied::append", "a false \"not found\""),
    ("sync:pretends", "denied::sync", "OK"),
    ("create_dir:pretends", "denied::create_dir", "OK"),
    ("create_dir_all:pretends", "denied::recursively_create_dir", "OK"),
    ("delete_file:pretends", "denied::delete_file", "OK"),
    ("delete_dir:not_found", "denied::delete_dir", "a false \"not found\""),
    ("delete_all:pretends", "denied::delete_recursively", "OK"),
    ("copy:pretends", "denied::copy_file", "OK"),
    ("rename:pretends", "denied::rename_file", "OK"),
    ("deletes_after_a_failed_copy", "denied::rename_file", "NOT_FOUND"),
    ("write:pretends", "full::write", "1048676 bytes were acknowledged"),
    ("write:pretends", "full::write_in_pieces", "1048676 bytes were acknowledged"),
    ("sync:pretends", "full::sync", "1048676 bytes were acknowledged"),
    ("append:pretends", "full::append", "1048676 bytes were acknowledged"),
    ("empties_the_file_before_appending", "full::append", "100 bytes were acknowledged"),
    ("copy:pretends", "full::copy_file", "1048576 bytes were acknowledged"),
    ("rename:pretends", "full::rename_file", "1048576 bytes were acknowledged"),
    ("deletes_after_a_failed_copy", "full::rename_file", "the source, after the error"),
];

fn plugin() -> Plugin {
    Plugin::in_process(remote_plugins::TF_InitPlugin)
}

/// A suite on a server of its own, and that server's URI.
fn toy() -> (Suite, String) {
    let address = remote_plugins::server::start();
    let suite = Suite::new(plugin())
        .profile(Profile::ObjectStore)
        .upstream(address)
        .root("toy://{proxy}/tests")
        .denied("toy://{proxy}/denied/")
        .full("toy://{proxy}/full");
    (suite, format!("toy://{address}"))
}

#[test]
fn a_correct_plugin_passes_every_time_and_leaves_nothing() {
    let (suite, server) = toy();
    let suite = suite.filter("denied::").filter("full::");
    let runs = if env::var("TESTS_FULL").is_ok_and(|it| it == "1") {
        20
    } else {
        1
    };
    for _ in 0..runs {
        let report = suite.run().unwrap();
        assert_eq!(report.passes(), report.cases.len(), "{report}");
    }
    let left = Host::load(plugin()).unwrap().list(format!("{server}/full"));
    assert_eq!(left.unwrap(), [""; 0]);
}

#[test]
fn each_bug_fails_its_case() {
    let (suite, _) = toy();
    for (bug, case, text) in BUGS {
        let report = suite
            .clone()
            .env("TOY_BUG", bug)
            .filter(case)
            .run()
            .unwrap();
        let failure = report.failures().find(|it| it.0 == case).map(|it| it.1);
        let is_caught =
            failure.is_some_and(|it| it.got.contains(text) || it.expected.contains(text));
        assert!(is_caught, "{bug} must give {text:?} in {case}:\n{report}");
    }
}

/// This plugin's flush sends nothing.
#[test]
fn a_flush_must_store_if_that_is_claimed() {
    let suite = toy().0.with([Ability::VisibleAfterFlush]);
    let report = suite.filter("full::flush").run().unwrap();
    assert_eq!(report.failures().count(), 1, "{report}");
}

#[test]
fn a_folder_that_refuses_nothing_is_no_pass() {
    let open = "toy://{proxy}/tests";
    let suite = toy().0.denied(open).full(open);
    let report = suite.filter("denied::").filter("full::").run().unwrap();
    let passed = report.cases.len() - report.failures().count() - report.skips().count();
    // A folder may show that it exists.
    assert_eq!((passed, report.skips().count()), (1, 7), "{report}");
}
