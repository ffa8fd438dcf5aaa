//! `tf-plugin check` and the `conformance!` macro, seen from outside: exit codes and output.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn cargo_run(target: &[&str], variant: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(["run", "--quiet"]).args(target).arg("--");
    command.args(arguments).env(c_plugins::VARIANT, variant);
    command
}

fn check_command(variant: &str, arguments: &[&str]) -> Command {
    let arguments = [&["check"], arguments].concat();
    cargo_run(&["--package", "tf-plugin-cli"], variant, &arguments)
}

fn run(mut command: Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn check(variant: &str, filter: &str, more: &[&str]) -> Ran {
    let arguments = [&[c_plugins::VARIANTS, "--filter", filter], more].concat();
    run(check_command(variant, &arguments))
}

fn test_harness(variant: &str, arguments: &[&str]) -> Ran {
    run(cargo_run(&["--example", "conformance"], variant, arguments))
}

impl Ran {
    #[track_caller]
    fn expect(&self, code: i32, text: &str) {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.code == Some(code) && output.contains(text),
            "{:?}\n{output}",
            self.code
        );
    }
}

#[test]
fn check_exits_with_0_for_a_pass() {
    check("", "essentials", &[]).expect(0, "ok: 1 passed, 0 failed, 0 skipped");
    check("", "essentials", &["--profile", "ReadOnly"]).expect(0, "the read-only profile");
    check("", "essentials", &["--read-only"]).expect(0, "the read-only profile");
    check("", "is_accepted", &[]).expect(0, "leaves TensorFlow's functions undefined");
}

#[test]
fn check_takes_variables_abilities_and_known_limits() {
    let case = "new_writable_file::missing_parent";
    let variable = format!("--env={}=creates_parents", c_plugins::VARIANT);
    let run = |more: &[&str]| check("", case, &[&[&*variable], more].concat());
    run(&[]).expect(1, "FAILED");
    run(&["--without", "any-name, Strict_Parents"]).expect(0, "1 passed");
    run(&["--profile=object-store", "--with=strict-parents"]).expect(1, "FAILED");
    run(&["--expect-fail", case, "--json"]).expect(0, r#""failed_as_expected": 1"#);
}

#[test]
fn check_builds_with_the_features_that_it_is_given() {
    let folder = TempDir::new().unwrap();
    let manifest = "[package]\nname = 'f'\nedition = '2024'\n[workspace]\n\
        [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n\
        [features]\ndefault = ['a']\na = []\nb = []\n";
    let source = r#"#[cfg(any(feature = "a", not(feature = "b")))] compile_error!("");"#;
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("lib.rs"), source).unwrap();
    let folder = folder.path().to_str().unwrap();
    let run = |flags: &[&str]| run(check_command("", &[&[folder], flags].concat()));
    run(&["--features=b"]).expect(2, "cargo failed");
    run(&["--features=b", "--no-default-features"]).expect(1, "does not export");
}

#[test]
fn check_builds_a_crate_first() {
    for path in [
        "../../../plugins/posix",
        "../../../plugins/posix/Cargo.toml",
    ] {
        let ran = run(check_command("", &[path, "--filter", "is_accepted"]));
        ran.expect(0, "ok: 1 passed");
        assert!(!ran.stdout.contains("warning"), "{}", ran.stdout);
    }
}

#[test]
fn check_exits_with_1_when_the_plugin_is_at_fault() {
    check("errno_lost", "delete_file", &[]).expect(1, "FAILED delete_file::missing\n");
    check("wrong_abi", "stat", &[]).expect(1, "the ABI number 1");
    check("crash_on_load", "stat", &["--root", "cfs:///"]).expect(1, "in TF_InitPlugin()");
    check(
        "waits_at_the_end",
        "read::at_the_end",
        &["--timeout", "0.5"],
    )
    .expect(1, "a hang");
    check("no_appending", "new_appendable_file", &[]).expect(1, "nothing was checked");

    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libc = maps
        .split_whitespace()
        .find(|word| word.contains("/libc.so"));
    run(check_command("", &[libc.unwrap()])).expect(1, "does not export TF_InitPlugin");
}

#[test]
fn check_exits_with_2_when_it_cannot_run() {
    let folder = TempDir::new().unwrap();
    let program = env::current_exe().unwrap();
    for (arguments, cause) in [
        (&["--no-such-flag"][..], "unexpected argument"),
        (&["demo.whl"], "is a wheel"),
        (&["absent.so"], "cannot open absent.so"),
        (&["build.rs"], "is not a shared library"),
        (&[program.to_str().unwrap()], "is not a shared library"),
        (&[folder.path().to_str().unwrap()], "no Cargo.toml"),
        (&["../../../tf-plugin-sys"], "cdylib"),
        (&[c_plugins::CORRECT, "--profile", "s3"], "object-store"),
        (&[c_plugins::CORRECT, "--with", "speed"], "atomic-rename"),
        (&[c_plugins::CORRECT, "--env", "NAME"], "NAME=VALUE"),
        (&[c_plugins::CORRECT, "--features", "s3"], "not a crate"),
        (
            &["../../../plugins/posix", "--features", "absent"],
            "cargo failed",
        ),
        (&[c_plugins::CORRECT, "--timeout", "0"], "above zero"),
        (&[c_plugins::CORRECT, "--root", "other:///"], "only cfs"),
    ] {
        let ran = run(check_command("", arguments));
        ran.expect(2, cause);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn a_proxy_that_carries_nothing_is_no_pass() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let upstream = format!("--upstream={}", server.local_addr().unwrap());
    for (arguments, cause) in [
        (&[&*upstream, "--env=UNUSED={proxy}"][..], "no traffic came"),
        (&[&*upstream], "write {proxy} in place of"),
        (&["--env=UNUSED={proxy}"], "pass `--upstream HOST:PORT`"),
        (&["--upstream=127.0.0.1", "--env=A={proxy}"], "HOST:PORT"),
    ] {
        check("", "network::", arguments).expect(2, cause);
    }
    check("", "network::stat", &[]).expect(1, "skipped network::all");
}

#[test]
fn json_is_all_that_goes_to_standard_output() {
    let ran = check("mkdir_hides_existing", "create_dir::empty", &["--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(ran.code, Some(1));
    assert_eq!(report["ok"], false);
    assert_eq!(
        [&report["passed"], &report["failed"], &report["skipped"]],
        [1, 1, 0]
    );
    let case = &report["cases"][0];
    assert_eq!(case["name"], "create_dir::empty_directory");
    assert_eq!([&case["outcome"], &case["got"]], ["failed", "OK"]);
}

#[test]
fn a_slow_check_shows_that_it_is_alive_and_an_interrupted_one_removes_its_folder() {
    let folder = TempDir::new().unwrap();
    let root = format!("cfs://{}", folder.path().display());
    // The hang keeps the run going until it has shown that it is alive.
    let arguments = [
        c_plugins::VARIANTS,
        "--root",
        &root,
        "--filter=read::at_the_end",
        "--timeout=7",
    ];
    let mut command = check_command("waits_at_the_end", &arguments);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    lines
        .find(|line| line.as_ref().unwrap().contains("0 of 1 done, after"))
        .unwrap()
        .unwrap();

    let interrupt = format!("kill -INT {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn the_macro_makes_named_tests() {
    test_harness("", &["--list"]).expect(0, "rename_file::onto_itself: test\n");
    test_harness("", &["--exact", "stat::file"]).expect(0, "1 passed; 0 failed");
    test_harness("", &["a unit test elsewhere"]).expect(0, "0 passed; 0 failed");
    test_harness("errno_lost", &["delete_file::missing"])
        .expect(101, "in TensorFlow: gfile.remove");
}

#[test]
fn the_macro_never_counts_a_skip_as_a_pass() {
    let skipped = "new_appendable_file::file";
    test_harness("no_appending", &["file::file_still_open"]).expect(0, "slot is null");
    test_harness("no_appending", &["--exact", skipped]).expect(1, "nothing was checked");

    // This is how nextest asks which tests to leave out.
    let ignored = test_harness("no_appending", &["--list", "--format=terse", "--ignored"]);
    ignored.expect(0, &format!("{skipped}: test\n"));
    assert!(!ignored.stdout.contains("stat::file"));
}

#[test]
fn cases_can_run_in_the_calling_process() {
    let mut command = cargo_run(
        &["--example", "conformance"],
        "",
        &["--exact", "stat::file"],
    );
    command.env("TF_PLUGIN_DEBUG", "1");
    run(command).expect(0, "is_directory: false }, OK");
}

#[test]
fn cases_in_the_calling_process_get_their_variables() {
    let variable = format!("--env={}=errno_lost", c_plugins::VARIANT);
    let arguments = [
        c_plugins::VARIANTS,
        "--filter=delete_file::missing",
        &variable,
    ];
    let mut command = check_command("", &arguments);
    command.env("TF_PLUGIN_DEBUG", "1");
    run(command).expect(1, "FAILED delete_file::missing");
}

#[test]
fn fixture_writes_a_folder_that_check_takes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new");
    let path = path.to_str().unwrap();
    let fixture = || {
        run(cargo_run(
            &["--package", "tf-plugin-cli"],
            "",
            &["fixture", path],
        ))
    };
    fixture().expect(0, "--fixture");
    fixture().expect(2, "not empty");
    let flags = ["--read-only", "--fail-fast", "--fixture", path];
    check("read_only", "read_only::", &flags).expect(0, "9 passed");
}
