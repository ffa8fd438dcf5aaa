//! The `network` group passes correct plugins, and fails each broken one in the case named for it.

use std::env;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use tf_plugin_host::Plugin;
use tf_plugin_host::conformance::{Failure, Profile, Report, Suite};

/// An operation of the group, the method that serves it, and what shows when that method pretends
/// to have succeeded.
const OPERATIONS: [(&str, &str, &str); 21] = [
    ("read", "read", "a false end of file"),
    ("region", "region", "[00, 00, 00"),
    ("stat", "stat", "the size 3000"),
    ("get_file_size", "stat", "the size 3000"),
    ("path_exists", "exists", ""),
    ("missing_path", "exists", "existence to be false"),
    ("is_directory", "is_dir", "a false \"not a directory\""),
    ("get_children", "list", "1030 names"),
    ("get_matching_paths", "glob", "a/f"),
    ("write", "write", "after OK"),
    ("write_large_file", "write", "after OK"),
    ("append", "append", "after OK"),
    ("sync", "sync", "acknowledged"),
    ("copy_file", "copy", "after OK"),
    ("rename_file", "rename", "after OK"),
    ("rename_directory", "rename", "after OK"),
    ("create_dir", "create_dir", "after OK"),
    ("recursively_create_dir", "create_dir_all", "after OK"),
    ("delete_file", "delete_file", "after OK"),
    ("delete_dir", "delete_dir", "after OK"),
    ("delete_recursively", "delete_all", "after OK"),
];

/// The faults that keep a request from the server, and how a failure names them.
const FAULTS: [(&str, &str); 6] = [
    ("refused", "a refused connection"),
    ("reset", "a reset"),
    ("http_500", "HTTP 500"),
    ("http_503", "HTTP 503"),
    ("http_429", "HTTP 429"),
    ("http_403", "HTTP 403"),
];

#[rustfmt::skip]
const ALL_BUT_STALLS: [&str; 8] =
    ["refused", "reset", "cut_reply", "lost_reply", "http_500", "http_503", "http_429", "http_403"];

/// A bug, how often its plugin tries a request, the case that must fail, and part of that failure.
#[rustfmt::skip]
const BUGS: [(&str, u32, &str, &str); 24] = [
    ("reads_error_pages", 1, "read::http_503", "with HTTP 503 once at request"),
    ("reads_error_pages", 1, "copy_file::http_500", "request 1 (GET …/"),
    ("accepts_cut_bodies", 1, "read::cut_reply", "a false end of file"),
    ("accepts_cut_bodies", 1, "read::stall", "with a stalled reply once"),
    ("accepts_cut_bodies", 1, "region::cut_reply", "1500 bytes"),
    ("accepts_cut_bodies", 1, "get_children::cut_reply", "1030 names"),
    ("accepts_cut_bodies", 1, "append::cut_reply", "after OK"),
    ("accepts_cut_bodies", 1, "copy_file::cut_reply", "after OK"),
    ("accepts_cut_bodies", 1, "rename_file::cut_reply", "after OK"),
    ("resumes_from_the_start", 3, "region::cut_reply", "4500 bytes"),
    ("resumes_from_the_start", 3, "read::cut_reply", "at offset"),
    ("drops_later_pages", 3, "get_children::http_503", "from request 2"),
    ("list:not_found", 1, "get_matching_paths::reset", "a/f"),
    ("deletes_after_a_failed_copy", 1, "rename_file::http_500", "a destroyed source"),
    ("deletes_after_a_failed_copy", 1, "rename_directory::reset", "a destroyed source"),
    ("appends_to_nothing_if_unreadable", 1, "append::http_403", "after OK"),
    ("empties_the_file_before_appending", 1, "append::reset", "the 3000 bytes that were acknowledged"),
    ("repeats_an_append", 3, "append::lost_reply", "7000 bytes"),
    ("stat:not_found", 3, "stat::http_503", "with HTTP 503 from request 1 (STAT …/"),
    ("write:pretends", 3, "write::lasting_stall", "with a stall from request 1 (PUT …/"),
    ("retries_for_ever", 3, "stat::reset", "a hang in stat("),
    ("retries_for_ever", 3, "write::lasting_stall", "a hang in close("),
    ("waits_for_ever_for_a_reply", 3, "read::stall", "a hang in"),
    ("waits_for_ever_for_a_body", 3, "read::stall", "a hang in"),
];

fn main() -> ExitCode {
    let mut trials = vec![
        test("without_retries_it_passes_with_a_warning", || {
            correct(1, &["reset"], 0)
        }),
        test("with_retries_it_passes", || correct(3, &ALL_BUT_STALLS, 0)),
        test("with_timeouts_it_passes_stalls", || stalls(1, 0)),
        test("another_protocol_meets_all_but_statuses", another_protocol),
        test("a_proxy_that_is_bypassed_is_an_error", bypassed),
        test(
            "a_plugin_that_never_reconnects_fails_once",
            never_reconnects,
        ),
        test("a_failure_with_no_fault_ends_nothing", fails_with_no_fault),
        test("a_run_that_is_dropped_ends_its_outages", dropped),
    ];
    let mut faults = FAULTS.iter().cycle();
    for (operation, method, pretence) in OPERATIONS {
        let absence = match operation {
            "missing_path" => "",
            _ if operation.starts_with("delete") => "after OK",
            _ => "a false \"not found\"",
        };
        let lies = [
            ("not_found", absence),
            ("pretends", pretence),
            ("hangs", "a hang in"),
            ("stays_broken", "works again"),
        ];
        // With no text, the lie happens to be the truth.
        for (lie, text) in lies.into_iter().filter(|(_, text)| !text.is_empty()) {
            let (fault, named) = faults.next().unwrap();
            let (bug, case) = (format!("{method}:{lie}"), format!("{operation}::{fault}"));
            trials.push(broken(&bug, 1, &case, [text, named]));
        }
        faults.next();
    }
    for (bug, attempts, case, text) in BUGS {
        trials.push(broken(bug, attempts, case, [text, "request"]));
    }
    if env::var("TESTS_FULL").is_ok_and(|value| value == "1") {
        for attempts in [1, 3] {
            let in_a_row = move || {
                for seed in 1..=20 {
                    correct(attempts, &ALL_BUT_STALLS, seed);
                    stalls(attempts, seed);
                }
            };
            trials.push(test(
                &format!("twenty_runs_with_{attempts}_attempts"),
                in_a_row,
            ));
        }
    }
    let mut arguments = Arguments::from_args();
    // Many of these only wait for a hang.
    arguments.test_threads.get_or_insert(8);
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn test(name: &str, run: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        run();
        Ok(())
    })
}

fn toy(attempts: u32) -> Suite {
    static SERVER: LazyLock<SocketAddr> = LazyLock::new(remote_plugins::server::start);
    Suite::new(Plugin::in_process(remote_plugins::TF_InitPlugin))
        .profile(Profile::ObjectStore)
        .root("toy://{proxy}/tests")
        .upstream(*SERVER)
        .env("TOY_ATTEMPTS", attempts.to_string())
}

#[track_caller]
fn passing(suite: Suite) -> Report {
    let report = suite.run().unwrap();
    assert!(report.passed() && report.warnings.is_empty(), "{report}");
    report
}

/// Stalls are apart, since their short timeout would also strike on a busy machine.
fn stalls(attempts: u32, seed: u64) {
    let suite = toy(attempts).env("TOY_TIMEOUT_MS", "200").seed(seed);
    let report = passing(suite.filter("::stall").filter("::lasting_stall"));
    assert_eq!(report.passes(), OPERATIONS.len() * 2, "{report}");
}

fn correct(attempts: u32, faults: &[&str], seed: u64) {
    let filters = faults.iter().map(|fault| format!("::{fault}"));
    let report = passing(filters.fold(toy(attempts).seed(seed), Suite::filter));
    assert_eq!(report.passes(), OPERATIONS.len() * faults.len(), "{report}");
    let is_warned = report.to_string().contains("does not retry");
    assert_eq!(is_warned, attempts == 1, "{report}");
}

fn broken(bug: &str, attempts: u32, case: &str, texts: [&'static str; 2]) -> Trial {
    let (name, case) = (format!("{bug} fails {case}"), format!("network::{case}"));
    let seconds = match texts[0] {
        "works again" => 12,
        text if text.contains("hang") => 5,
        _ => 60,
    };
    let suite = toy(attempts).env("TOY_BUG", bug).filter(&case);
    let timeout = if case.contains("stall") {
        "1000"
    } else {
        "60000"
    };
    let suite = (suite.env("TOY_TIMEOUT_MS", timeout)).timeout(Duration::from_secs(seconds));
    test(&name, move || {
        let report = suite.run().unwrap();
        let failure = report.failures().find(|it| it.0 == case);
        let failure = failure.map(|(_, it)| format!("{}\n{}", it.expected, it.got));
        let is_caught = failure.is_some_and(|it| texts.iter().all(|text| it.contains(text)));
        assert!(is_caught, "expected {texts:?} in:\n{report}");
    })
}

fn another_protocol() {
    let suite = toy(3)
        .env("TOY_TIMEOUT_MS", "200")
        .env("TOY_PROTOCOL", "TOY")
        .filter("network::region");
    let report = passing(suite.clone());
    assert_eq!(report.passes(), 6, "{report}");
    assert!(
        report
            .skips()
            .all(|it| it.0.contains("http_") && it.1.contains("plain HTTP"))
    );

    let report = suite.env("TOY_BUG", "accepts_cut_bodies").run().unwrap();
    assert!(
        report.failures().any(|it| it.0.ends_with("cut_reply")),
        "{report}"
    );
}

fn bypassed() {
    let elsewhere = remote_plugins::server::start().to_string();
    let error = toy(1).env("TOY_SERVER", elsewhere).run().unwrap_err();
    assert!(error.message().contains("no traffic came"), "{error}");
}

fn never_reconnects() {
    let suite = toy(1).env("TOY_BUG", "never_reconnects");
    let suite = suite.timeout(Duration::from_secs(12));
    let report = suite
        .filter("::reset")
        .filter("::lost_reply")
        .run()
        .unwrap();
    let [(name, failure)] = Vec::from_iter(report.failures())[..] else {
        panic!("{report}");
    };
    assert!(
        failure.consequence.contains("every later call fails"),
        "{failure}"
    );
    let others = report.skips().filter(|(_, reason)| reason.contains(name));
    assert_eq!(others.count(), OPERATIONS.len() * 2 - 1, "{report}");
}

/// The server refuses every large file in `/full`.
fn fails_with_no_fault() {
    let suite = toy(1).root("toy://{proxy}/full");
    let suite = suite.timeout(Duration::from_secs(12));
    let suite = suite.filter("write_large_file::reset");
    let report = suite.filter("write_large_file::http_500").run().unwrap();
    let is_explained = |(_, it): &(_, &Failure)| it.consequence.contains("before any fault");
    assert_eq!(
        report.failures().filter(is_explained).count(),
        2,
        "{report}"
    );
}

/// Were the run to wait for its cases, this test would take a day.
fn dropped() {
    let suite = toy(1)
        .env("TOY_BUG", "stat:hangs")
        .timeout(Duration::from_secs(86_400));
    let suite = suite
        .filter("network::stat::reset")
        .filter("network::path_exists::http_403");
    let mut run = suite.start().unwrap();
    assert_eq!(run.next().unwrap().name, "network::path_exists::http_403");
}
