//! Presents the cases to `cargo test` and nextest.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Completion, Trial};

use super::report::{CaseReport, Outcome, Report};
use super::session::Session;
use super::suite::Suite;

const SIGN_OF_LIFE: Duration = Duration::from_secs(5);

/// Runs suites as the `main` of a test with `harness = false`, taking libtest's arguments.
///
/// [`conformance!`](crate::conformance!) calls this with one suite. Call it yourself to run
/// several, each with a [name](Suite::name), or to start a server first.
pub fn main(suites: impl IntoIterator<Item = Suite>) -> ExitCode {
    let arguments = Arguments::from_args();
    let report = Arc::new(Mutex::new(Report::default()));
    let mut sessions = Vec::new();
    let mut trials = Vec::new();
    for suite in suites {
        // nextest takes any test that exits with 0 for a pass, and learns of skips only when it
        // asks for this list. So find them now.
        let rehearsal = (arguments.list && arguments.ignored).then(|| suite.run());
        let rehearsal = rehearsal.and_then(Result::ok).unwrap_or_default();
        let session = match Session::new(&suite.plugin, &suite.settings) {
            Ok(session) => Arc::new(session),
            Err(error) => {
                eprintln!("error: {}", error.message());
                return ExitCode::FAILURE;
            }
        };
        let is_selected = |index: &usize| {
            let planned = &session.plan[*index];
            planned.uses_the_proxy()
                && !arguments.is_filtered_out(&Trial::test(&planned.name, || Ok(())))
        };
        let runner = Arc::new(Runner {
            network: (0..session.plan.len()).filter(is_selected).collect(),
            network_results: OnceLock::new(),
            session: Arc::clone(&session),
        });
        for (index, planned) in session.plan.iter().enumerate() {
            let is_skipped = (rehearsal.skips().map(|it| it.0))
                .chain(rehearsal.expected_failures().map(|it| it.0))
                .any(|skipped| skipped == planned.name);
            let trial = trial(index, Arc::clone(&runner), Arc::clone(&report));
            trials.push(trial.with_ignored_flag(is_skipped));
        }
        sessions.push(session);
    }
    // No trial is marked in an ordinary run, so `--ignored` has nothing to do.
    if arguments.ignored {
        trials.retain(Trial::has_ignored_flag);
    }

    let conclusion = libtest_mimic::run(&arguments, trials);
    let mut report = report.lock().unwrap_or_else(PoisonError::into_inner);
    report.warnings = sessions.iter().flat_map(|it| it.clean_up()).collect();
    for warning in report.all_warnings() {
        eprintln!("warning: {warning}");
    }
    if !report.cases.is_empty() && !report.passed() && !conclusion.has_failed() {
        eprintln!("error: every case was skipped, so nothing was checked");
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}

struct Runner {
    session: Arc<Session>,
    /// The cases of the `network` group that the harness will ask for.
    network: Vec<usize>,
    network_results: OnceLock<HashMap<usize, CaseReport>>,
}

impl Runner {
    /// The harness has a thread for each core, which is too few for cases that mostly wait. So the
    /// first of those runs them all.
    fn run(&self, index: usize) -> CaseReport {
        if !self.network.contains(&index) {
            return self.session.run(index);
        }
        self.network_results.get_or_init(|| self.run_the_network())[&index].clone()
    }

    /// The harness can show no result until all are in, so this shows that it is alive.
    fn run_the_network(&self) -> HashMap<usize, CaseReport> {
        let total = self.network.len();
        if total > 1 {
            eprintln!("\nnote: {total} network cases now run side by side, and end together");
        }
        let ((sender, results), (alive, ended)) = (mpsc::channel(), mpsc::channel::<()>());
        let mut cases = HashMap::new();
        thread::scope(|scope| {
            scope.spawn(move || {
                let send = |index, case| drop(sender.send((index, case)));
                self.session.run_all(self.network.iter().copied(), &send);
                drop(alive);
            });
            let started = Instant::now();
            while ended.recv_timeout(SIGN_OF_LIFE) == Err(RecvTimeoutError::Timeout) {
                cases.extend(results.try_iter());
                let (done, seconds) = (cases.len(), started.elapsed().as_secs());
                eprintln!("note: {done} of {total} network cases done, after {seconds} s");
            }
        });
        cases.extend(results.try_iter());
        cases
    }
}

fn trial(index: usize, runner: Arc<Runner>, report: Arc<Mutex<Report>>) -> Trial {
    Trial::ignorable_test(runner.session.plan[index].name.clone(), move || {
        let case = runner.run(index);
        let result = match &case.outcome {
            Outcome::Passed => Ok(Completion::Completed),
            Outcome::Skipped(reason) => Ok(Completion::ignored_with(reason)),
            Outcome::Failed(failure) => Err(failure.into()),
            Outcome::FailedAsExpected(failure) => Ok(Completion::ignored_with(format!(
                "failed as expected: got {}",
                failure.summary()
            ))),
        };
        // A filter that was meant for another test may pick only cases that are left out.
        if runner.session.plan[index].left_out.is_some() {
            return result;
        }
        let mut report = report.lock().unwrap_or_else(PoisonError::into_inner);
        report.cases.push(case);
        result
    })
}
