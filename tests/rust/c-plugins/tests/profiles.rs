//! Profiles say what they leave out, abilities are held to, and known limits are marked.

mod support;

use tempfile::TempDir;
use tf_plugin_host::conformance::Ability::{self, *};
use tf_plugin_host::conformance::Profile;

use support::{correct, first_failure, passing, uri, variant};

#[test]
fn a_profile_shows_each_case_that_it_leaves_out() {
    let filtered = |profile| {
        let filters = ["mirror::link", "flush::", "replacing_a_file", "essentials"];
        passing(
            filters
                .iter()
                .fold(correct().profile(profile), |it, text| it.filter(*text)),
        )
    };
    let posix = filtered(Profile::Posix);
    for (profile, reason) in [
        (Profile::ObjectStore, "--with atomic-rename"),
        (Profile::ReadOnly, "writes nothing"),
    ] {
        let report = filtered(profile);
        assert_eq!(report.cases.len(), posix.cases.len(), "{report}");
        let text = report.to_string();
        assert!(
            text.contains("threads::replacing_a_file") && text.contains(reason),
            "{text}"
        );
    }
}

/// An ability, a plugin that lacks it, and the case that shows it.
const LACKING: [(Ability, &str, &str); 5] = [
    (
        StrictParents,
        "creates_parents",
        "new_writable_file::missing_parent",
    ),
    (
        RealDirectories,
        "mkdir_hides_existing",
        "create_dir::empty_directory",
    ),
    (ExactErrors, "vague_errors", "stat::beneath_a_file"),
    (
        VisibleAfterFlush,
        "flush_keeps_the_buffer",
        "flush::makes_data_visible",
    ),
    (
        LocalDisk,
        "forgets_the_mode",
        "disk::new_entries_are_usable",
    ),
];

#[test]
fn an_ability_counts_exactly_when_it_is_claimed() {
    for (ability, plugin, case) in LACKING {
        let posix = variant(plugin).filter(case).filter("essentials");
        let store = posix.clone().profile(Profile::ObjectStore);
        assert_eq!(
            first_failure(posix.clone()).got,
            first_failure(store.clone().with([ability])).got
        );
        passing(posix.without([ability]));
        passing(store);
    }
}

#[test]
fn a_rename_that_is_claimed_to_be_atomic_must_be() {
    let suite = variant("primitives").filter("threads::replacing_a_file");
    let suite = suite.profile(Profile::ObjectStore).with([AtomicRename]);
    // On a busy machine, a race can slip through one run.
    assert!((0..5).any(|_| suite.run().unwrap().failures().count() == 1));
}

#[test]
fn a_known_limit_is_reported_and_is_not_fatal() {
    let case = "new_writable_file::missing_parent";
    let suite = variant("creates_parents").filter("missing_parent");
    let report = passing(
        suite
            .filter("essentials")
            .expect_fail(case)
            .expect_fail("tell"),
    );
    assert_eq!(
        Vec::from_iter(report.expected_failures().map(|it| it.0)),
        [case]
    );
    assert!(
        report
            .to_string()
            .contains(&format!("failed as expected {case}: got OK"))
    );
}

#[test]
fn a_known_limit_that_is_gone_is_a_failure() {
    let failure = first_failure(correct().filter("tell::").expect_fail("tell::"));
    assert!(failure.got.contains("remove the mark"), "{failure}");
}

#[test]
fn a_missing_root_is_named_and_the_plugin_is_not_blamed() {
    for profile in [Profile::Posix, Profile::ObjectStore, Profile::ReadOnly] {
        let error = variant("needs_a_host").profile(profile).run().unwrap_err();
        let message = error.message();
        assert!(
            message.contains("--root cfs://") && message.contains("no bucket"),
            "{error}"
        );
    }
    let folder = TempDir::new().unwrap();
    let rooted = variant("needs_a_host").root(uri(folder.path()));
    assert!(
        first_failure(rooted.filter("essentials"))
            .got
            .contains("no bucket")
    );
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    for (suite, cause) in [
        (correct().expect_fail("stat::fil"), "no case or group"),
        (correct().expect_fail("essentials"), "nothing is checked"),
        (correct().with([AnyName]).without([AnyName]), "both"),
    ] {
        let error = suite.run().unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
