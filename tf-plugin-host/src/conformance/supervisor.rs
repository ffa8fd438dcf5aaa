//! Starts a worker for each task, follows its calls, and notices a crash or a hang.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind::{TimedOut, WouldBlock};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use super::channel::Channel;
use super::kind::Kind;
use super::launch::{self, Plugins};
use super::settings::Settings;
use super::transcript::{Finished, Transcript};
use super::verdict::{Stop, cannot_run};
use super::worker::{self, Task};
use crate::os::{self, Socket};
use crate::{Result, process};

pub(super) struct Supervisor {
    plugins: Plugins,
    settings: Settings,
    /// How often each slot has hung. Its timeout shrinks with that, or one fault would cost minutes.
    hangs: Mutex<HashMap<String, u32>>,
    is_stopping: AtomicBool,
}

impl Supervisor {
    pub(super) fn new(plugins: Plugins, settings: &Settings) -> Self {
        Self {
            plugins,
            settings: settings.clone(),
            hangs: Mutex::default(),
            is_stopping: AtomicBool::new(false),
        }
    }

    /// Ends the workers behind a proxy, which could go on for minutes. Each counts as a hang.
    pub(super) fn end_outages(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    pub(super) fn run(&self, task: Task) -> Result<Finished> {
        self.run_as(Kind::Plain, task, &mut |_| {})
    }

    /// `set_waiting` hears whether the worker is waiting out a fault.
    pub(super) fn run_as(
        &self,
        kind: Kind,
        task: Task,
        set_waiting: &mut dyn FnMut(bool),
    ) -> Result<Finished> {
        if env::var_os("TF_PLUGIN_DEBUG").is_some_and(|value| !value.is_empty() && value != "0") {
            static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
            let _turn = ONE_AT_A_TIME.lock();
            let _variables = process::Variables::set(self.environment(&task));
            let channel = Channel::new(io::stderr(), false);
            return Ok(worker::perform(&self.plugins, task, &channel).into());
        }
        let finished = self.supervise(kind, task, set_waiting);
        finished.map_err(|error| cannot_run(format!("cannot run a worker: {error}")))
    }

    fn supervise(
        &self,
        kind: Kind,
        task: Task,
        set_waiting: &mut dyn FnMut(bool),
    ) -> io::Result<Finished> {
        let mut command = self.command(kind, &task)?;
        let output = tempfile::tempfile()?;
        command
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        let tick = Some(Duration::from_millis(50));
        let (mut child, socket) = launch::spawn(command, &self.plugins, task, tick)?;

        let mut transcript = Transcript::default();
        let waited = self.follow(kind, socket, &mut child, &mut transcript, set_waiting);
        if waited.is_some() {
            child.kill()?;
        }
        let status = child.wait()?;
        let mut finished = transcript.conclude(status, waited);
        if matches!(finished.stop, Some(Stop::Fail { .. })) {
            finished.output = tail(output)?;
        }
        Ok(finished)
    }

    fn command(&self, kind: Kind, task: &Task) -> io::Result<Command> {
        let mut command = launch::command(launch::WORKER)?;
        // A sanitizer or valgrind is preloaded already, and does the job better.
        if env::var_os("LD_PRELOAD").is_none() && kind != Kind::Fork {
            command.envs(os::heap_checker().into_iter().flatten());
        }
        command.envs(self.environment(task));
        Ok(command)
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        let server = self.settings.server(task.proxy().map(|(port, _)| *port));
        self.settings.environment(&server)
    }

    /// Listens until the worker ends, or returns how long it has been silent.
    fn follow(
        &self,
        kind: Kind,
        socket: Socket,
        child: &mut Child,
        transcript: &mut Transcript,
        set_waiting: &mut dyn FnMut(bool),
    ) -> Option<Duration> {
        let (mut lines, mut line) = (BufReader::new(socket), Vec::new());
        let (started, mut has_exited) = (Instant::now(), false);
        let (mut last_heard, timeout) = (started, self.settings.timeout(kind));
        loop {
            if kind == Kind::Network && self.is_stopping.load(Relaxed) {
                return Some(Duration::ZERO);
            }
            match lines.read_until(b'\n', &mut line) {
                Ok(1..) => {
                    transcript.hear(String::from_utf8_lossy(&mem::take(&mut line)).trim_end());
                    set_waiting(transcript.is_waiting);
                    last_heard = Instant::now();
                    // Wrong answers can keep a caller busy for ever.
                    if last_heard - started > timeout.saturating_mul(30) {
                        return Some(last_heard - started);
                    }
                    continue;
                }
                // Having read once more since the exit, we have all that it said.
                _ if has_exited => return None,
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut) => {}
                // The socket closes just before the process ends, unless the plugin closed it.
                _ => thread::sleep(Duration::from_micros(200)),
            }
            has_exited = !matches!(child.try_wait(), Ok(None));
            let slot = transcript.current_slot();
            let mut hangs = self.hangs.lock().unwrap_or_else(PoisonError::into_inner);
            let count = hangs.entry(slot.into()).or_default();
            // Under a fault, a call that is slow but sound needs all of its time.
            let is_impatient = kind != Kind::Network;
            let timeout = timeout / (1 + *count * 2 * u32::from(is_impatient)).min(40);
            if !has_exited && last_heard.elapsed() > timeout {
                *count += 1;
                return Some(timeout);
            }
        }
    }
}

/// The last lines that the worker printed.
fn tail(mut output: File) -> io::Result<String> {
    let length = output.metadata()?.len();
    output.seek(SeekFrom::Start(length.saturating_sub(4000)))?;
    let mut bytes = Vec::new();
    output.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // Before 2.34, glibc has the checker built in and remarks that the library is missing.
    let lines = text
        .lines()
        .filter(|line| !line.contains("cannot be preloaded"));
    Ok(Vec::from_iter(lines).join("\n").trim().into())
}
