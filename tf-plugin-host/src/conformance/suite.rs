//! Sets a run up, and starts it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use super::profile::{Ability, Profile};
use super::report::{CaseReport, Report};
use super::session::Session;
use super::settings::Settings;
use super::verdict::cannot_run;
use crate::{Plugin, Result};

/// The conformance suite, set up for one plugin.
#[derive(Clone, Debug)]
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    pub(super) plugin: Plugin,
    pub(super) settings: Settings,
}

impl Suite {
    /// Checks each scheme of `plugin` with the POSIX profile, in a temporary local folder.
    pub fn new(plugin: impl Into<Plugin>) -> Self {
        Self {
            plugin: plugin.into(),
            settings: Settings::default(),
        }
    }

    /// Puts `name::` before each case's name, to tell several suites apart.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = Some(name.into());
        self
    }

    /// Loads another plugin too, whose schemes this one stands on. Those are not checked themselves.
    pub fn also(mut self, plugin: impl Into<Plugin>) -> Self {
        self.settings.also.push(plugin.into());
        self
    }

    /// The semantics to hold the plugin to.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.settings.profile = profile;
        self
    }

    /// Claims abilities that the profile lacks.
    pub fn with(mut self, abilities: impl IntoIterator<Item = Ability>) -> Self {
        self.settings.with.extend(abilities);
        self
    }

    /// Gives up abilities that the profile has.
    pub fn without(mut self, abilities: impl IntoIterator<Item = Ability>) -> Self {
        self.settings.without.extend(abilities);
        self
    }

    /// Marks a known limit. The case's failure is reported but is not fatal, and its passing is a
    /// failure. `name` is a case's whole name, or that of a group, which marks each case in it.
    pub fn expect_fail(mut self, name: impl Into<String>) -> Self {
        self.settings.expected_failures.push(name.into());
        self
    }

    /// The URI to work under, which also selects the scheme. The suite makes one folder with a
    /// random name there, stays inside it, and removes it.
    pub fn root(mut self, uri: impl Into<String>) -> Self {
        self.settings.root = Some(uri.into());
        self
    }

    /// Turns on the `network` group, for the server at `address`, which is its host and port.
    ///
    /// Write `{proxy}` for that address in the [root](Self::root) or in a [variable](Self::env).
    /// Each case of the group then reaches the server through a [proxy](crate::proxy) that injects
    /// faults. The other cases reach it directly.
    pub fn upstream(mut self, address: impl fmt::Display) -> Self {
        let address = address.to_string();
        let address = address.split_once("://").map_or(&*address, |url| url.1);
        self.settings.upstream = Some(address.trim().trim_end_matches('/').into());
        self
    }

    /// Checks only this scheme.
    pub fn scheme(mut self, scheme: impl Into<String>) -> Self {
        self.settings.scheme = Some(scheme.into());
        self
    }

    /// For the read-only profile: the local folder whose contents the root shows.
    ///
    /// If it is empty, each case plants its own files in it, which checks the most. Otherwise it is
    /// never written to, and the plugin is compared with what it holds: at most 10,000 entries and
    /// 256 MiB. Of those, the [standard fixture](super::write_fixture) runs the most cases. A root
    /// such as `demo:///local/folder` needs no fixture.
    pub fn fixture(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.fixture = Some(folder.into());
        self
    }

    /// Turns on the `denied` group. `uri` is a folder that exists and holds files, in which the
    /// server refuses this user everything. It may hold `{proxy}`, like the root.
    ///
    /// If the plugin shows local files, pass `demo://{locked}`. The suite then makes a temporary
    /// folder whose mode lets no one in, and removes it.
    pub fn denied(mut self, uri: impl Into<String>) -> Self {
        self.settings.denied = Some(uri.into());
        self
    }

    /// Turns on the `full` group. `uri` is a folder that takes small files, and refuses one of
    /// 1 MiB. The suite makes one folder there, and removes it. It may hold `{proxy}`.
    pub fn full(mut self, uri: impl Into<String>) -> Self {
        self.settings.full = Some(uri.into());
        self
    }

    /// Turns on the `mirror` group. `folder` is the local folder that the server shows as the root.
    ///
    /// The suite plants links and dot files in its own folder there, and reads back what the plugin
    /// has stored. A root such as `demo:///local/folder` is its own mirror.
    pub fn mirror(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.mirror = Some(folder.into());
        self
    }

    /// Sets an environment variable in the processes that load the plugin.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.settings.environment.push((name.into(), value.into()));
        self
    }

    /// Seeds the random cases and the order of faults. The default is `TF_PLUGIN_SEED`, or else 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// How long one call may take before it counts as a hang.
    ///
    /// The default is 10 seconds, 60 for an object store or with an upstream, and 150 in the
    /// `network` group.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Runs only the cases whose names contain `text`, or the text of another filter.
    pub fn filter(mut self, text: impl Into<String>) -> Self {
        self.settings.filters.push(text.into());
        self
    }

    /// Whether the first failure ends the run. The cases that are left become skips.
    pub fn fail_fast(mut self, fail_fast: bool) -> Self {
        self.settings.fails_fast = fail_fast;
        self
    }

    /// Runs every case.
    ///
    /// # Errors
    ///
    /// Only when the suite cannot run: the plugin does not build, say, or the root is unusable.
    /// Every fault of the plugin, a refused registration too, is in the report.
    pub fn run(&self) -> Result<Report> {
        Ok(self.start()?.finish())
    }

    /// Starts the cases in the background, so that the caller can show progress.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn start(&self) -> Result<Run> {
        let session = Arc::new(Session::new(&self.plugin, &self.settings)?);
        let total = session.plan.len();
        if total == 0 {
            let message = format!("no case's name contains any of {:?}", self.settings.filters);
            return Err(cannot_run(message));
        }
        session.prepare()?;

        let ((sender, results), running) = (mpsc::channel(), Arc::clone(&session));
        let thread =
            thread::spawn(move || running.run_all(0..total, &|_, case| drop(sender.send(case))));
        Ok(Run {
            thread: Some(thread),
            results,
            cases: Vec::new(),
            total,
            session,
        })
    }
}

/// A run in progress, which yields each case as it ends.
///
/// Dropping it starts no more cases, waits for the current ones and removes the suite's folder.
#[must_use = "dropping a run stops it"]
pub struct Run {
    session: Arc<Session>,
    thread: Option<thread::JoinHandle<()>>,
    results: mpsc::Receiver<CaseReport>,
    cases: Vec<CaseReport>,
    total: usize,
}

impl Run {
    /// Waits for the remaining cases, removes the suite's folder and reports on them all.
    pub fn finish(mut self) -> Report {
        self.by_ref().for_each(drop);
        assert_eq!(self.cases.len(), self.total, "a suite thread panicked");
        let mut cases = std::mem::take(&mut self.cases);
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        Report {
            cases,
            warnings: self.session.clean_up(),
        }
    }
}

impl Iterator for Run {
    type Item = CaseReport;

    fn next(&mut self) -> Option<CaseReport> {
        let case = self.results.recv().ok()?;
        self.cases.push(case.clone());
        Some(case)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = self.total - self.cases.len();
        (remaining, Some(remaining))
    }
}

impl ExactSizeIterator for Run {}

impl Drop for Run {
    fn drop(&mut self) {
        self.session.stop();
        drop(self.thread.take().map(thread::JoinHandle::join));
        self.session.clean_up();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Run({} of {} cases)", self.cases.len(), self.total)
    }
}
