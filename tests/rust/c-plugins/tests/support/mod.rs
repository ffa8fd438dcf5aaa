//! Suites on the C plugins, and what to expect of them.

use std::path::Path;

use tf_plugin_host::Plugin;
use tf_plugin_host::conformance::{Failure, Report, Suite};

pub fn correct() -> Suite {
    Suite::new(Plugin::library(c_plugins::CORRECT))
}

pub fn variant(name: &str) -> Suite {
    Suite::new(Plugin::library(c_plugins::VARIANTS)).env(c_plugins::VARIANT, name)
}

pub fn uri(folder: &Path) -> String {
    format!("cfs://{}", folder.display())
}

#[track_caller]
pub fn passing(suite: Suite) -> Report {
    let report = suite.run().unwrap();
    assert!(report.passed(), "{report}");
    report
}

#[track_caller]
pub fn first_failure(suite: Suite) -> Failure {
    let report = suite.run().unwrap();
    assert!(!report.passed());
    report.failures().next().unwrap().1.clone()
}
