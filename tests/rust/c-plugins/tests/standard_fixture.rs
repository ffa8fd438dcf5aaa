//! With the standard fixture, a plugin that cannot be given files meets every case that only reads.

// Each test program uses its own part of it.
#[allow(dead_code)]
mod support;

use std::collections::BTreeSet;
use std::fs;

use tempfile::TempDir;
use tf_plugin_host::conformance::{Profile, Report, Suite, write_fixture};

use support::{first_failure, passing, uri, variant};

fn standard() -> TempDir {
    let folder = TempDir::new().unwrap();
    write_fixture(folder.path()).unwrap();
    folder
}

fn read_only(plugin: &str, fixture: &TempDir) -> Suite {
    let suite = variant(plugin).profile(Profile::ReadOnly);
    suite.root(uri(fixture.path())).fixture(fixture.path())
}

fn checked(report: &Report) -> BTreeSet<&str> {
    let all = BTreeSet::from_iter(report.cases.iter().map(|case| &*case.name));
    &all - &report.skips().map(|it| it.0).collect()
}

#[test]
fn it_runs_all_that_an_empty_fixture_does_except_on_the_disk_itself() {
    let packed = passing(read_only("read_only", &standard()));
    let planted = passing(variant("read_only").profile(Profile::ReadOnly));
    let mut missed = &checked(&planted) - &checked(&packed);
    missed.retain(|name| {
        !["disk", "trouble", "mirror"]
            .iter()
            .any(|it| name.starts_with(it))
    });
    assert_eq!(
        Vec::from_iter(missed),
        ["mtime::agrees_with_the_disk", "names::not_utf8"],
        "{packed}"
    );
}

#[test]
fn it_catches_a_delete_that_lies_and_a_short_listing() {
    let fixture = standard();
    for (plugin, case, expected) in [
        ("fakes_its_deletes", "read_only::delete_file", "a refusal"),
        (
            "finds_nothing_to_delete",
            "read_only::delete_file",
            "an honest error",
        ),
        ("lists_one_page", "get_children::many_files", "1030 names"),
    ] {
        let failure = first_failure(read_only(plugin, &fixture).filter(case));
        assert!(failure.expected.contains(expected), "{failure}");
    }
}

#[test]
fn a_case_whose_files_are_gone_is_a_skip_and_they_are_not_written_again() {
    let fixture = standard();
    let file = fixture.path().join("cases/stat/file/f");
    fs::remove_file(&file).unwrap();
    fs::remove_dir_all(fixture.path().join("cases/stat/file_still_open")).unwrap();
    let report = read_only("read_only", &fixture)
        .filter("stat::file")
        .run()
        .unwrap();
    assert_eq!(
        report
            .skips()
            .filter(|it| it.1.contains("tf-plugin fixture"))
            .count(),
        2,
        "{report}"
    );
    assert!(!file.exists());

    let error = write_fixture(fixture.path()).unwrap_err();
    assert!(error.message().contains("not empty"), "{error}");
}
