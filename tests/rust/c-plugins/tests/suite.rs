//! The suite's own conduct: no false alarms, honest skips, readable failures and nothing left over.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tf_plugin_host::conformance::{Profile, Report};

use support::{correct, first_failure, passing, uri, variant};

/// The skips that the settings did not cause.
fn true_skips(report: &Report) -> Vec<(&str, &str)> {
    Vec::from_iter(report.skips().filter(|it| !it.1.starts_with("left out: ")))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn a_correct_plugin_passes_every_case_and_leaves_the_root_as_it_was() {
    let root = TempDir::with_prefix("odd [name] *").unwrap();
    fs::write(root.path().join("mine"), "data").unwrap();
    let report = passing(correct().root(uri(root.path()) + "//"));
    // The header lets it refuse to rename a directory.
    let skipped = Vec::from_iter(true_skips(&report).iter().map(|it| it.0));
    assert_eq!(skipped, ["rivals::renames_of_one_directory"], "{report}");
    let left_out = report.skips().filter(|it| it.0 != skipped[0]);
    let groups = BTreeSet::from_iter(left_out.filter_map(|it| it.0.split("::").next()));
    assert_eq!(Vec::from_iter(groups), ["denied", "full", "network"]);
    for flag in ["--upstream HOST:PORT", "--denied URI", "--full URI"] {
        assert!(report.to_string().contains(&format!("pass `{flag}`")));
    }
    assert_eq!(names_in(root.path()), ["mine"]);
    assert_eq!(fs::read(root.path().join("mine")).unwrap(), b"data");
}

#[test]
fn other_legitimate_choices_pass() {
    let report = passing(variant("otherwise").seed(1));
    assert_eq!(
        Vec::from_iter(true_skips(&report).iter().map(|it| it.0)),
        ["options::until_2_21"]
    );
}

#[test]
fn null_optional_slots_pass_and_tensorflows_own_faults_are_skips() {
    let report = passing(variant("primitives").seed(2));
    let (_, reason) = report
        .skips()
        .find(|it| it.0 == "rename_file::onto_itself")
        .unwrap();
    assert!(reason.contains("TensorFlow's default destroys"), "{reason}");
}

#[test]
fn a_local_disk_passes_the_looser_profiles() {
    passing(correct().profile(Profile::ObjectStore));
    passing(correct().profile(Profile::ReadOnly));
}

#[test]
fn an_implied_parent_fails_only_the_posix_profile() {
    let suite = variant("creates_parents").filter("new_writable_file::missing_parent");
    assert_eq!(first_failure(suite.clone()).got, "OK");
    passing(suite.profile(Profile::ObjectStore));
}

#[test]
fn each_scheme_is_checked() {
    let report = passing(variant("two_schemes").filter("essentials"));
    assert_eq!(
        Vec::from_iter(report.cases.iter().map(|case| &*case.name)),
        [
            "cfs.2::essentials::a_file_can_be_read",
            "cfs::essentials::a_file_can_be_read"
        ]
    );
}

#[test]
fn a_refused_scheme_fails_while_the_others_are_checked() {
    let report = variant("bad_scheme_first")
        .filter("essentials")
        .run()
        .unwrap();
    assert_eq!(
        Vec::from_iter(report.failures().map(|it| it.0)),
        ["registration::is_accepted"]
    );
    assert_eq!(report.passes(), 1);
}

#[test]
fn unimplemented_is_a_skip_and_only_skips_is_a_failure() {
    let report = variant("no_appending")
        .filter("new_appendable_file::")
        .run()
        .unwrap();
    assert_eq!(report.skips().count(), report.cases.len());
    assert!(
        report
            .skips()
            .all(|(_, reason)| reason.contains("new_appendable_file slot is null"))
    );
    assert!(!report.passed());
    assert!(report.to_string().contains("nothing was checked"));
}

#[test]
fn a_plugin_that_implements_nothing_fails() {
    for profile in [Profile::Posix, Profile::ObjectStore, Profile::ReadOnly] {
        let suite = variant("nothing_implemented").profile(profile);
        let failure = first_failure(suite.filter("essentials").filter("registration"));
        assert!(failure.got.contains("UNIMPLEMENTED"), "{failure}");
    }
}

#[test]
fn a_failure_shows_calls_expectation_answer_and_consequence() {
    let failure = first_failure(variant("is_directory_by_the_header").filter("is_directory::file"));
    assert_eq!(
        failure.calls.last().unwrap(),
        r#"is_directory("…/f") -> false, OK"#
    );
    assert_eq!(
        failure.expected,
        r#"FAILED_PRECONDITION, from is_directory("f")"#
    );
    assert_eq!(failure.got, "OK");
    assert!(
        failure
            .consequence
            .contains("gfile.rmtree deletes no files")
    );
}

#[test]
fn a_crash_or_a_hang_fails_its_own_case_alone() {
    for (fault, case, got) in [
        ("batch_needs_statuses", "paths_exist::all", "SIGSEGV"),
        ("waits_at_the_end", "read::at_the_end", "a hang in read("),
    ] {
        let root = TempDir::new().unwrap();
        let suite = variant(fault)
            .root(uri(root.path()))
            .timeout(Duration::from_secs(2));
        let report = suite.filter(case).filter("stat::").run().unwrap();
        let [(name, failure)] = Vec::from_iter(report.failures())[..] else {
            panic!("{report}");
        };
        assert!(name == case && failure.got.contains(got), "{report}");
        assert!(report.passes() > 5);
        assert!(names_in(root.path()).is_empty());
    }
}

#[test]
fn fail_fast_skips_what_is_left() {
    let report = variant("batch_needs_statuses")
        .fail_fast(true)
        .run()
        .unwrap();
    let (_, reason) = report
        .skips()
        .find(|it| it.0 == "threads::writers")
        .unwrap();
    let is_named = |(name, _)| reason == format!("not run: {name} failed first");
    assert!(report.failures().any(is_named), "{report}");
    assert!(report.passes() > 0 && !report.passed());
}

#[test]
fn a_random_failure_is_shrunk() {
    let failure = first_failure(variant("rename_after_append").filter("random::"));
    let sequence = failure.expected.split("in the sequence ").nth(1).unwrap();
    assert!(
        sequence.contains("appending") && sequence.contains("rename_file"),
        "{failure}"
    );
    assert!(sequence.matches("; ").count() <= 4, "{failure}");
}

#[test]
fn a_plugin_that_points_outside_the_folder_is_not_followed() {
    for fault in ["lists_the_parent", "drops_the_last_name"] {
        let root = TempDir::new().unwrap();
        fs::write(root.path().join("mine"), "data").unwrap();
        first_failure(
            variant(fault)
                .root(uri(root.path()))
                .filter("delete_recursively::f"),
        );
        assert_eq!(names_in(root.path()), ["mine"]);
    }
}

#[test]
fn a_folder_that_is_not_local_is_removed_through_the_plugin() {
    let root = TempDir::new().unwrap();
    let with_a_host = format!("cfs://host{}", root.path().display());
    let report = passing(
        correct()
            .root(with_a_host)
            .filter("get_matching_paths::")
            .filter("disk::"),
    );
    assert!(
        report.skips().all(|(name, _)| name.starts_with("disk::")),
        "{report}"
    );
    assert_eq!(report.warnings, [""; 0]);
    assert!(names_in(root.path()).is_empty());
}

#[test]
fn a_mirror_turns_its_group_on_for_a_root_that_is_not_local() {
    let [root, other] = [(); 2].map(|()| TempDir::new().unwrap());
    let with_a_host = format!("cfs://host{}", root.path().display());
    let remote = |name| variant(name).root(&with_a_host).filter("mirror::");
    let report = remote("follows_links").run().unwrap();
    assert!(report.cases.len() == report.skips().count(), "{report}");
    assert!(report.to_string().contains("pass `--mirror FOLDER`"));

    let failure = first_failure(remote("follows_links").mirror(root.path()));
    assert!(failure.expected.contains("\"kept/f\" on disk"), "{failure}");
    assert_eq!(passing(remote("").mirror(root.path())).skips().count(), 0);
    let error = remote("").mirror(other.path()).run().unwrap_err();
    assert!(error.message().contains("the mirror is not"), "{error}");
    assert!(names_in(root.path()).is_empty());
}

#[test]
fn a_locked_folder_refuses_even_root_and_is_removed() {
    let locked = |name| variant(name).denied("cfs://{locked}");
    let report = passing(locked("").filter("denied::"));
    assert_eq!(report.skips().count(), 0, "{report}");

    let failure = first_failure(locked("forbidden_is_missing").filter("denied::path_exists"));
    assert!(failure.got.contains("a false \"not found\""), "{failure}");
    let uri = failure.calls.last().unwrap().split('"').nth(1).unwrap();
    let folder = Path::new(uri.trim_start_matches("cfs://"))
        .parent()
        .unwrap();
    assert!(folder.starts_with(std::env::temp_dir()) && !folder.exists());
}

#[test]
fn correct_plugins_pass_beside_a_rival_every_time() {
    let runs = if std::env::var("TESTS_FULL").is_ok_and(|it| it == "1") {
        20
    } else {
        1
    };
    for name in ["", "otherwise", "primitives"].repeat(runs) {
        passing(variant(name).filter("rivals::").filter("mirror::"));
    }
}

#[test]
fn what_a_store_allows_less_of_is_reported_and_passes() {
    let report = passing(variant("one_writer").filter("rivals::appends"));
    assert_eq!(report.skips().count(), 0, "{report}");
    assert!(
        report.to_string().contains("one writer at a time"),
        "{report}"
    );
    let report = passing(correct().filter("rivals::replaced_after_the_stat"));
    assert!(
        report.to_string().contains("is cut, as on a local disk"),
        "{report}"
    );
}

#[test]
fn a_fixture_is_compared_and_never_written() {
    let [shown, fixture] = [(); 2].map(|()| {
        let folder = TempDir::new().unwrap();
        fs::create_dir_all(folder.path().join("d/empty")).unwrap();
        fs::write(folder.path().join("d/f"), vec![7; 9000]).unwrap();
        fs::write(folder.path().join("é"), "x").unwrap();
        folder
    });
    let suite = correct()
        .profile(Profile::ReadOnly)
        .root(uri(shown.path()))
        .fixture(fixture.path());
    let report = passing(suite.clone());
    assert_eq!(true_skips(&report), []);
    assert_eq!(names_in(shown.path()), ["d", "é"]);
    assert_eq!(names_in(fixture.path()), ["d", "é"]);

    fs::write(shown.path().join("é"), "y").unwrap();
    assert!(
        first_failure(suite.filter("read_of_files"))
            .got
            .contains("[79]")
    );
}

#[test]
fn every_kind_of_file_in_a_fixture_counts() {
    let fixture = TempDir::new().unwrap();
    fs::write(fixture.path().join("a"), "small").unwrap();
    fs::write(
        fixture.path().join("b"),
        Vec::from_iter((0..=250).cycle().take(9000)),
    )
    .unwrap();
    for (fault, case) in [
        ("reads_only_small_files", "fixture::read_of_files"),
        ("cannot_seek_in_large_files", "fixture::read_of_files"),
        ("cannot_seek_in_large_files", "read::exactly_to_the_end"),
    ] {
        let suite = variant(fault)
            .profile(Profile::ReadOnly)
            .fixture(fixture.path());
        let failure = first_failure(suite.filter(case)).to_string();
        assert!(failure.contains(r#""b""#), "{failure}");
    }
}

#[test]
fn a_set_up_in_which_nothing_works_fails_once() {
    let report = variant("misconfigured").run().unwrap();
    let failed = Vec::from_iter(report.failures().map(|it| it.0));
    assert_eq!(failed, ["essentials::a_file_can_be_read"]);
    assert!(
        true_skips(&report)
            .iter()
            .all(|it| it.1.contains("unknown option"))
    );
}

#[test]
fn an_empty_fixture_is_planted_even_while_another_run_uses_it() {
    let fixture = TempDir::new().unwrap();
    fs::create_dir(fixture.path().join("tf-plugin-0123456789abcdef")).unwrap();
    let suite = correct().profile(Profile::ReadOnly).fixture(fixture.path());
    assert_eq!(passing(suite.filter("stat::empty_directory")).passes(), 1);
    assert_eq!(names_in(fixture.path()), ["tf-plugin-0123456789abcdef"]);
}

#[test]
fn a_suite_that_cannot_run_says_why() {
    let folder = TempDir::new().unwrap();
    let absent = uri(&folder.path().join("absent"));
    for (suite, cause) in [
        (correct().root("/tmp"), "must be a URI"),
        (correct().root("other:///tmp"), "only cfs"),
        (correct().root(&absent), "NOT_FOUND"),
        (
            correct().root(&absent).profile(Profile::ReadOnly),
            "needs a fixture",
        ),
        (
            correct().fixture(folder.path()),
            "needs the read-only profile",
        ),
        (
            correct()
                .root(&absent)
                .profile(Profile::ReadOnly)
                .fixture(folder.path()),
            "--fixture",
        ),
        (
            correct().root("cfs:///").profile(Profile::ReadOnly),
            "needs a fixture",
        ),
        (correct().filter("no such case"), "no case"),
        (correct().denied("/tmp"), "starts with cfs://"),
        (correct().full("other:///tmp"), "starts with cfs://"),
        (correct().mirror(folder.path().join("absent")), "the mirror"),
    ] {
        let error = suite.run().unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert!(names_in(folder.path()).is_empty());
}
