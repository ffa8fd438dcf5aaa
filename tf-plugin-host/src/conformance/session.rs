//! Runs any one case of a plan, in folders that it makes and removes.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use super::folder::Folder;
use super::kind::Kind;
use super::launch::Plugins;
use super::locked::{LOCKED, Locked};
use super::plan::{Planned, plan, select_schemes};
use super::report::{CaseReport, Failure, LEFT_OUT, Outcome};
use super::root;
use super::sandbox::Job;
use super::settings::Settings;
use super::supervisor::Supervisor;
use super::transcript::Finished;
use super::turns::{Turn, Turns};
use super::verdict::{Stop, cannot_run};
use super::worker::Task;
use crate::proxy::Port;
use crate::{Error, Plugin, Result};

/// How often a race that is expected to fail may run before its passing counts.
const RACE_ATTEMPTS: usize = 5;

pub(super) struct Session {
    pub(super) plan: Vec<Planned>,
    supervisor: Supervisor,
    settings: Settings,
    seed: u64,
    folders: Vec<Folder>,
    _locked: Option<Locked>,
    /// For each folder, the cause if nothing in it can work.
    prepared: OnceLock<Result<Vec<Option<String>>>>,
    cleaned: AtomicBool,
    /// By folder and name, how the setting of each scene went.
    scenes: HashMap<(usize, &'static str), OnceLock<Result<Finished>>>,
    turns: Turns,
    is_stopped: AtomicBool,
    /// Why the rest of the `network` group is skipped, and with `fail_fast` the rest of the run.
    cut_short: OnceLock<String>,
}

impl Session {
    /// Builds the plugin and asks for its schemes. Nothing is written under the root yet.
    pub(super) fn new(plugin: &Plugin, settings: &Settings) -> Result<Self> {
        settings.validate()?;
        let others = settings.also.iter().map(Plugin::build);
        let (tested, others) = (plugin.build()?, others.collect::<Result<_>>()?);
        let supervisor = Supervisor::new(Plugins { tested, others }, settings);
        let probe = supervisor.run(Task::Register)?;
        if let Some(Stop::Skip(cause)) = probe.stop {
            return Err(cannot_run(cause));
        }
        let is_sound = probe.stop.is_none();
        let schemes = select_schemes(settings, probe.schemes, is_sound)?;
        let wants_locked = settings.denied.iter().any(|uri| uri.contains(LOCKED));
        let locked = (wants_locked.then(Locked::new).transpose())
            .map_err(|error| cannot_run(format!("cannot make a locked folder: {error}")))?;
        let folders = (schemes.iter()).map(|it| Folder::new(settings, it, locked.as_ref()));
        let folders = folders.collect::<Result<Vec<_>>>()?;
        let plan = plan(settings, &folders, is_sound)?;
        let scenes = (plan.iter()).filter_map(|it| Some((it.folder?, it.case.scene?.name)));
        Ok(Self {
            scenes: scenes.map(|key| (key, OnceLock::new())).collect(),
            plan,
            supervisor,
            settings: settings.clone(),
            seed: settings.seed()?,
            folders,
            _locked: locked,
            prepared: OnceLock::new(),
            cleaned: AtomicBool::new(false),
            turns: Turns::new(),
            is_stopped: AtomicBool::new(false),
            cut_short: OnceLock::new(),
        })
    }

    /// Makes the folders, once.
    pub(super) fn prepare(&self) -> Result<&[Option<String>]> {
        let create = |folder| root::create(folder, &self.supervisor);
        let prepared = self.prepared.get_or_init(|| {
            let obstacles = self.folders.iter().map(create).collect::<Result<_>>()?;
            self.require_traffic().map(|()| obstacles)
        });
        prepared.as_deref().map_err(Error::clone)
    }

    /// Faults that the plugin never meets would all pass.
    fn require_traffic(&self) -> Result<()> {
        if !self.plan.iter().any(Planned::uses_the_proxy) {
            return Ok(());
        }
        for folder in &self.folders {
            let port = Port::reserve(0)?;
            let task = Task::TryProxy(self.job("", folder.child("proxy"), Some(&port)));
            if !matches!(self.supervisor.run(task)?.stop, Some(Stop::Skip(_))) {
                return Ok(());
            }
        }
        Err(cannot_run(
            "no traffic came through the proxy. The plugin must take its server's address from \
             the root or variable that holds {proxy}",
        ))
    }

    fn job(&self, name: &str, folder: Folder, proxy: Option<&Port>) -> Job {
        let port = proxy.map(|proxy| proxy.address.port());
        Job {
            name: name.into(),
            folder: folder.through(&self.settings.server(port)),
            seed: self.seed,
            timeout: self.settings.timeout(Kind::Network),
            proxy: port.zip(self.settings.upstream.clone()),
        }
    }

    fn take_turn(&self, index: usize) -> Turn<'_> {
        self.turns.take(self.plan[index].case.kind == Kind::Race)
    }

    pub(super) fn run(&self, index: usize) -> CaseReport {
        self.run_in_turn(index, self.take_turn(index))
    }

    /// Starts the cases in order, each as soon as there is room, and waits for them all.
    pub(super) fn run_all(
        &self,
        indices: impl IntoIterator<Item = usize>,
        report: &(impl Fn(usize, CaseReport) + Sync),
    ) {
        thread::scope(|scope| {
            for index in indices {
                let turn = self.take_turn(index);
                if self.is_stopped.load(Ordering::Relaxed) {
                    break;
                }
                scope.spawn(move || report(index, self.run_in_turn(index, turn)));
            }
        });
    }

    /// Makes `run_all` return soon.
    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.supervisor.end_outages();
    }

    /// Returns whether this is the first reason to skip the cases that are left.
    fn cut_short(&self, reason: String) -> bool {
        let is_first = self.cut_short.set(format!("not run: {reason}")).is_ok();
        self.supervisor.end_outages();
        is_first
    }

    fn skip_if_cut_short(&self, planned: &Planned) -> Option<Finished> {
        let applies = self.settings.fails_fast || planned.uses_the_proxy();
        let reason = self.cut_short.get().filter(|_| applies)?;
        Some(Stop::Skip(reason.clone()).into())
    }

    /// A plugin that a fault leaves stuck would fail hundreds of cases alike, each after a long
    /// wait. So the first reports it, and ends the others.
    fn report_once(&self, planned: &Planned, finished: Finished) -> Finished {
        if !finished.is_stuck || !planned.uses_the_proxy() {
            return finished;
        }
        let reason = format!("{} found the plugin stuck after a fault", planned.name);
        if !planned.is_expected_to_fail && self.cut_short(reason) {
            return finished;
        }
        self.skip_if_cut_short(planned).unwrap_or(finished)
    }

    fn run_in_turn(&self, index: usize, mut turn: Turn) -> CaseReport {
        let planned = &self.plan[index];
        let is_race = planned.case.kind == Kind::Race;
        let started = Instant::now();
        let mut ran = self.attempt(planned, &index.to_string(), &mut turn);
        // A race can slip through one run.
        for again in 1..RACE_ATTEMPTS {
            if is_race && planned.is_expected_to_fail && matches!(ran, Ok((Outcome::Passed, _))) {
                ran = self.attempt(planned, &format!("{index}-{again}"), &mut turn);
            }
        }
        let failure = |expected: &str, got: &str| {
            Outcome::Failed(Failure {
                expected: expected.into(),
                got: got.into(),
                ..Failure::default()
            })
        };
        let (outcome, warnings) = match ran {
            Err(error) => (failure("a suite that can run", error.message()), Vec::new()),
            Ok((Outcome::Failed(failure), warnings)) if planned.is_expected_to_fail => {
                (Outcome::FailedAsExpected(failure), warnings)
            }
            Ok((Outcome::Passed, warnings)) if planned.is_expected_to_fail => {
                let expected = "a failure, as `--expect-fail` or `expect_fail` says";
                (failure(expected, "a pass, so remove the mark"), warnings)
            }
            Ok(ran) => ran,
        };
        if self.settings.fails_fast && matches!(outcome, Outcome::Failed(_)) {
            self.cut_short(format!("{} failed first", planned.name));
        }
        CaseReport {
            name: planned.name.clone(),
            outcome,
            warnings,
            duration: started.elapsed(),
        }
    }

    /// Runs a case in a new folder called `place`, and gives its outcome and warnings.
    fn attempt(
        &self,
        planned: &Planned,
        place: &str,
        turn: &mut Turn,
    ) -> Result<(Outcome, Vec<String>)> {
        let port = (planned.uses_the_proxy().then(|| Port::reserve(0))).transpose()?;
        let folder = planned
            .folder
            .map(|it| planned.case.folder(&self.folders[it], place));
        let job = folder.map(|folder| self.job(&planned.case.name, folder, port.as_ref()));
        let folder = job.as_ref().map(|job| job.folder.clone());
        let finished = self.report_once(planned, self.perform(planned, job, turn)?);
        let shorten = |text: &str| folder.as_ref().map_or(text.into(), |it| it.shorten(text));
        let consequence = finished.consequence.unwrap_or(planned.case.consequence);
        let outcome = match finished.stop {
            None => Outcome::Passed,
            Some(Stop::Skip(reason)) => Outcome::Skipped(shorten(&reason)),
            Some(Stop::Fail { expected, got }) => Outcome::Failed(Failure {
                calls: finished.calls.iter().map(|call| shorten(call)).collect(),
                expected: shorten(&expected),
                got: shorten(&got),
                consequence: consequence.into(),
                output: finished.output,
            }),
        };
        Ok((outcome, finished.warnings))
    }

    fn perform(&self, planned: &Planned, job: Option<Job>, turn: &mut Turn) -> Result<Finished> {
        if let Some(reason) = &planned.left_out {
            return Ok(Stop::Skip(format!("{LEFT_OUT}{reason}")).into());
        }
        if let Some(skip) = self.skip_if_cut_short(planned) {
            return Ok(skip);
        }
        let obstacles = self.prepare()?;
        let (Some(index), Some(job)) = (planned.folder, job) else {
            let mut finished = self.supervisor.run(Task::Register)?;
            if finished.stop.is_none() {
                let linking = self.supervisor.run(Task::Link).unwrap_or_default();
                finished.warnings.extend(linking.warnings);
            }
            return Ok(finished);
        };
        // The essential case reports it once, in place of hundreds of like failures.
        if let (Some(cause), false) = (&obstacles[index], planned.case.is_essential) {
            return Ok(Stop::Skip(format!("no file can be reached: {cause}")).into());
        }
        if let Some(scene) = planned.case.scene {
            let set = self.scenes[&(index, scene.name)].get_or_init(|| {
                let folder = self.folders[index].child(scene.name);
                (self.supervisor).run(Task::Scene(self.job(&job.name, folder, None)))
            });
            if set
                .as_ref()
                .map_or(true, |finished| finished.stop.is_some())
            {
                return set.clone();
            }
        }
        let set_waiting = &mut |is_waiting| turn.set_waiting(is_waiting);
        (self.supervisor).run_as(planned.case.kind, Task::Case(job), set_waiting)
    }

    /// Removes the folders, once, and returns a warning for each that is left.
    pub(super) fn clean_up(&self) -> Vec<String> {
        if self.prepared.get().is_none() || self.cleaned.swap(true, Ordering::SeqCst) {
            return Vec::new();
        }
        let remove = |folder| root::remove(folder, &self.supervisor).err();
        let twins = Vec::from_iter(self.folders.iter().filter_map(Folder::full));
        let folders = self.folders.iter().chain(&twins);
        let warnings = folders.filter_map(remove).collect();
        // An unusable root has been reported already, and holds nothing of ours.
        if matches!(self.prepared.get(), Some(Ok(_))) {
            warnings
        } else {
            Vec::new()
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.clean_up();
    }
}
