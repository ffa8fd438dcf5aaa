//! Runs one operation again and again, with a fault at one request after another.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::aftermath::{self, eventually};
use super::attempt::{self, Attempt};
use super::operations::{Action, Operation, PAGES, TREE, with_pages};
use crate::conformance::findings::Breakdown;
use crate::conformance::folder::Mode;
use crate::conformance::model::Model;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::{Stop, Verdict, implemented};
use crate::proxy::{Fault, Proxy, Request, When};
use crate::{Code, Error};

/// Once a case is short of time, a stall ends in a reset after this long.
const SHORT_STALL: Duration = Duration::from_millis(200);

const NO_RETRIES: &str = "the plugin does not retry, so a passing fault will end a long job";

/// How many cases each operation has.
pub(super) const CASES: usize = 10;

/// The faults of one case.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Its place among the operation's cases.
    pub(super) number: usize,
    pub(super) once: &'static [Fault],
    pub(super) lasting: &'static [Fault],
    /// No further outage starts unless it is likely to end within this time.
    pub(super) budget: Duration,
}

impl Plan {
    pub(super) fn run(&self, t: &mut Sandbox, operation: &Operation) -> Verdict {
        let proxy = t.proxy.ok_or_else(|| Stop::skip("there is no proxy"))?;
        if let Some(slot) = operation.slot.filter(|&slot| !t.has(slot)) {
            let reason =
                format!("the {slot} slot is null, and TensorFlow's default hides failures");
            return Err(Stop::Skip(reason));
        }
        let started = Instant::now();
        let subject = before_any_fault(t, |t| choose_subject(t, operation.action))?;
        let mut trials = Trials {
            proxy,
            action: operation.action,
            subject: &subject,
            count: 0,
            has_failed: false,
            longest: Duration::ZERO,
        };
        let requests = before_any_fault(t, |t| trials.rehearse(t))?;
        if requests.is_empty() {
            return Err(Stop::skip("the operation sends nothing through the proxy"));
        }
        let needs_http = matches!(self.once, [Fault::Status(_)]);
        if needs_http && !requests.iter().any(|request| request.is_http) {
            return Err(Stop::skip("the plugin does not speak plain HTTP"));
        }
        let has_time = |trials: &Trials| started.elapsed() + trials.longest < self.budget;

        // Where time is short only the first few get slow faults, so each case starts elsewhere.
        let mut order = Vec::from_iter(0..requests.len());
        let start = (t.seed as usize).wrapping_add(self.number * requests.len().div_ceil(CASES));
        order.rotate_left(start % requests.len());

        for (fault, index) in alternate(self.once, &order) {
            proxy.set_longest_stall((!has_time(&trials)).then_some(SHORT_STALL));
            let attempt = trials.run(t, fault, When::Once(index))?;
            let is_passing = matches!(fault, Fault::Reset | Fault::Status(429 | 500 | 503));
            // A change may be unsafe to repeat.
            if attempt.error.is_some() && is_passing && !trials.step().is_change() {
                t.warn(NO_RETRIES);
            }
        }
        proxy.set_longest_stall(None);
        for (turn, (fault, index)) in alternate(self.lasting, &order).enumerate() {
            if turn == 0 || has_time(&trials) {
                trials.run(t, fault, When::From(index))?;
            }
        }
        let again = trials.rehearse(t).map(drop);
        again.map_err(|stop| stop.during("after all the faults"))
    }
}

fn before_any_fault<T>(
    t: &mut Sandbox,
    run: impl FnOnce(&mut Sandbox) -> Verdict<T>,
) -> Verdict<T> {
    run(t).inspect_err(|_| t.findings.breakdown = Some(Breakdown::BeforeAnyFault))
}

/// Each fault with each index, in an order whose first few have every fault and many indices.
fn alternate(faults: &[Fault], indices: &[usize]) -> impl Iterator<Item = (Fault, usize)> {
    (0..faults.len()).flat_map(move |round| {
        let indices = indices.iter().enumerate();
        indices.map(move |(turn, &index)| (faults[(round + turn) % faults.len()], index))
    })
}

/// Makes what a lookup needs, once for all its trials, and returns the path of its file.
fn choose_subject(t: &mut Sandbox, action: Action) -> Verdict<String> {
    let (mode, path) = (t.mode(), String::new());
    match action {
        Action::OnFile(length, _) => return t.sample_path(length),
        Action::OnTree(_) if mode == Mode::Fixed => t.require_directories()?,
        Action::OnTree(_) => t.require_directories().and_then(|()| t.given(TREE))?,
        Action::OnPages(_) if mode == Mode::Fixed => {
            t.require_directories()?;
            let paths = [""].into_iter().chain(t.model.paths());
            let largest = paths.max_by_key(|path| t.model.children(path).len());
            return Ok(largest.unwrap_or_default().into());
        }
        Action::OnPages(_) => {
            t.folder = t.folder.sibling(PAGES.name);
            with_pages(t, |t, step| {
                t.model.apply(step, Vec::new());
                Ok(())
            })?;
            return Ok("d".into());
        }
        Action::Change(..) | Action::Sync => {}
    }
    Ok(path)
}

struct Trials<'a> {
    proxy: &'a Proxy,
    action: Action,
    subject: &'a str,
    count: usize,
    has_failed: bool,
    /// The longest that the plugin has taken over a fault.
    longest: Duration,
}

impl<'a> Trials<'a> {
    fn step(&self) -> Step<'a> {
        match self.action {
            Action::OnFile(_, step) | Action::OnPages(step) => step(self.subject),
            Action::OnTree(step) | Action::Change(_, step) => step,
            Action::Sync => Write("f", 0),
        }
    }

    /// Gives a change fresh files to work on, and makes sure that the plugin is ready.
    fn set_the_scene(&mut self, t: &mut Sandbox) -> Verdict {
        let given = match self.action {
            Action::Change(given, _) => given,
            Action::Sync => &[],
            _ => return Ok(()),
        };
        eventually(t, |t| {
            self.count += 1;
            (t.prefix, t.model) = (format!("{}-", self.count), Model::default());
            match t.given(given) {
                Err(Stop::Fail { got, .. }) => Ok(Err(Error::new(Code::Unknown, got))),
                verdict => verdict.map(Ok),
            }
        })
    }

    fn attempt(&self, t: &mut Sandbox) -> Verdict<Attempt> {
        match self.action {
            Action::Sync => attempt::write_in_stages(t, self.proxy, "f"),
            _ => attempt::step(t, self.proxy, self.step()),
        }
    }

    /// Runs the operation with no fault, and returns its requests.
    fn rehearse(&mut self, t: &mut Sandbox) -> Verdict<Vec<Request>> {
        if self.count == 0 {
            self.require_support(t)?;
        }
        let (attempt, requests) = eventually(t, |t| {
            self.set_the_scene(t)?;
            t.host.flush_caches();
            self.proxy.take_requests();
            let mut attempt = self.attempt(t)?;
            let error = attempt.error.take();
            Ok(error.map_or(Ok((attempt, self.proxy.take_requests())), Err))
        })?;
        self.verify(t, &attempt).map(|()| requests)
    }

    /// Skips what the plugin cannot do at all. This also gets any first handshake out of the way.
    fn require_support(&mut self, t: &mut Sandbox) -> Verdict {
        self.set_the_scene(t)?;
        self.count += 1;
        match self.step() {
            Write(path, _) => implemented(t.host.write(t.uri(path), "x")).map(drop),
            step => match t.step(step)? {
                true => Ok(()),
                false if !step.is_change() => Ok(()),
                false => Err(Stop::Skip(format!("the plugin refuses {step}"))),
            },
        }
    }

    fn run(&mut self, t: &mut Sandbox, fault: Fault, when: When) -> Verdict<Attempt> {
        self.set_the_scene(t)?;
        t.host.flush_caches();
        t.channel.send('!', "");
        let (channel, mut is_first) = (Arc::clone(t.channel), true);
        self.proxy.observe(move |index, request| {
            // Were each one reported, endless retries would pass for signs of life.
            if mem::take(&mut is_first) {
                let span = if when == When::Once(index) {
                    "once at"
                } else {
                    "from"
                };
                channel.send(
                    '~',
                    &format!("{fault} {span} request {} ({request})", index + 1),
                );
            }
        });

        let started = Instant::now();
        self.proxy.inject(fault, when);
        let attempt = self.attempt(t);
        self.proxy.heal();
        self.longest = self.longest.max(started.elapsed());

        let attempt = attempt?;
        t.remark("the fault is gone");
        self.verify(t, &attempt)?;
        // A change that stays broken would pass every later trial, with no request to hit.
        if attempt.error.is_some()
            && self.step().is_change()
            && !mem::replace(&mut self.has_failed, true)
        {
            self.rehearse(t)?;
        }
        Ok(attempt)
    }

    fn verify(&self, t: &mut Sandbox, attempt: &Attempt) -> Verdict {
        let step = self.step();
        if let Some(reader) = &attempt.reader {
            return aftermath::reads_again(t, reader, self.subject);
        }
        if step.is_change() {
            aftermath::verify(t, step, attempt)?;
        } else if attempt.error.is_some() {
            eventually(t, |t| Ok(self.attempt(t)?.error.map_or(Ok(()), Err)))?;
        }
        // A test server may keep its files in memory.
        if let Write(path, 100_000..) = step {
            t.host.delete_file(t.uri(path)).ok();
        }
        Ok(())
    }
}
