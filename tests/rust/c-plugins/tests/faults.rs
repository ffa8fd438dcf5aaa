//! Every broken plugin in `c/faults` must fail the case that is named beside it.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};
use tf_plugin_host::Plugin;
use tf_plugin_host::conformance::Suite;

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("c/faults")).unwrap() {
        let path = entry.unwrap().path();
        let kind = path.file_stem().unwrap().to_string_lossy();
        for declaration in fs::read_to_string(&path).unwrap().split("FAULT(").skip(1) {
            let (fault, rest) = declaration.split_once(',').unwrap();
            let (fault, case) = (fault.to_owned(), rest.split('"').nth(1).unwrap().to_owned());
            let name = format!("{kind}::{fault}");
            trials.push(Trial::test(name, move || is_caught(&fault, &case)));
        }
    }
    assert!(trials.len() >= 30, "the faults were not found");
    let mut arguments = Arguments::from_args();
    // A race shows reliably only when its threads have the cores to themselves.
    arguments.test_threads = Some(1);
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// `suite.rs` shows that the same case passes without the fault.
fn is_caught(fault: &str, case: &str) -> Result<(), Failed> {
    let suite = Suite::new(Plugin::library(c_plugins::VARIANTS))
        .env(c_plugins::VARIANT, fault)
        .filter(case)
        .timeout(Duration::from_secs(3));
    // The filter also lets in longer names, which count only if it names a whole group.
    let is_wanted = |name: &str| name == case || case.ends_with("::") && name.starts_with(case);
    // On a busy machine, a race can slip through one run.
    let is_race = case.starts_with("threads::") || case.starts_with("rivals::");
    let attempts = if is_race { 5 } else { 1 };
    for _ in 0..attempts {
        if suite.run()?.failures().any(|(name, _)| is_wanted(name)) {
            return Ok(());
        }
    }
    Err(format!("{case} did not fail").into())
}
