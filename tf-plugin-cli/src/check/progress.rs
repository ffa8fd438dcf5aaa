//! Shows on stderr how far a check has come.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tf_plugin_host::conformance::{CaseReport, Outcome};

const SIGN_OF_LIFE: Duration = Duration::from_secs(5);

/// A bar on a terminal, and a line every few seconds in a log.
pub struct Progress {
    bar: ProgressBar,
    /// Dropping it ends the thread that writes those lines.
    _logging: mpsc::Sender<()>,
}

impl Progress {
    pub fn new(subject: &str, total: usize) -> Self {
        eprintln!("checking {subject}: {total} cases");
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(total as u64)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        let (logging, ended) = mpsc::channel();
        if bar.is_hidden() {
            let bar = bar.clone();
            thread::spawn(move || {
                while ended.recv_timeout(SIGN_OF_LIFE) == Err(RecvTimeoutError::Timeout) {
                    let (done, seconds) = (bar.position(), bar.elapsed().as_secs());
                    eprintln!("  {done} of {total} done, after {seconds} s");
                }
            });
        } else {
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        Self {
            bar,
            _logging: logging,
        }
    }

    pub fn show(&self, case: &CaseReport) {
        self.bar.set_message(case.name.clone());
        self.bar.inc(1);
        if matches!(case.outcome, Outcome::Failed(_)) {
            self.bar.suspend(|| eprintln!("  {} failed", case.name));
        }
    }
}
