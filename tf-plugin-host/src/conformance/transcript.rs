//! Makes a result out of what a worker said, and of how it ended.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::time::Duration;

use super::findings::Breakdown;
use super::verdict::Stop;
use super::worker::Answer;

const CALLS_SHOWN: usize = 14;

#[derive(Clone, Default)]
pub(super) struct Finished {
    pub(super) stop: Option<Stop>,
    pub(super) warnings: Vec<String>,
    pub(super) schemes: Vec<String>,
    pub(super) calls: Vec<String>,
    /// Replaces the case's own, as after a crash, a hang or a breach of the C contract.
    pub(super) consequence: Option<&'static str>,
    pub(super) output: String,
    /// Whether the plugin hung, or never recovered from a fault. Both take long to show.
    pub(super) is_stuck: bool,
}

impl From<Stop> for Finished {
    fn from(stop: Stop) -> Self {
        Answer {
            stop: Some(stop),
            ..Answer::default()
        }
        .into()
    }
}

impl From<Answer> for Finished {
    fn from(answer: Answer) -> Self {
        let breakdown = answer.findings.breakdown;
        Self {
            stop: answer.stop,
            warnings: answer.findings.warnings,
            consequence: breakdown.map(Breakdown::consequence),
            is_stuck: breakdown == Some(Breakdown::AfterTheFault),
            schemes: answer.schemes,
            ..Self::default()
        }
    }
}

/// What a worker has said so far.
#[derive(Default)]
pub(super) struct Transcript {
    calls: VecDeque<String>,
    unfinished: Vec<String>,
    answer: Option<Answer>,
    /// The latest fault of the network, and the request that it hit.
    fault: Option<String>,
    pub(super) is_waiting: bool,
}

impl Transcript {
    /// The slot that the worker is waiting for.
    pub(super) fn current_slot(&self) -> &str {
        let call = self.unfinished.last().map_or("", String::as_str);
        call.split('(').next().unwrap_or_default()
    }

    pub(super) fn hear(&mut self, line: &str) {
        match line.split_at_checked(1) {
            Some((">", call)) => self.unfinished.push(call.into()),
            Some(("<", call)) => {
                self.unfinished
                    .retain(|begun| !call.starts_with(begun.as_str()));
                if !call.starts_with("plugin_memory_free") {
                    self.record(call.into());
                }
            }
            Some(("#", remark)) => {
                self.record(format!("[{remark}]"));
                self.is_waiting = false;
            }
            Some(("~", fault)) => {
                self.record(format!("[{fault}]"));
                (self.fault, self.is_waiting) = (Some(fault.into()), true);
            }
            Some(("-", _)) => {
                let remark = self.calls.iter().rposition(|line| line.starts_with('['));
                self.calls.truncate(remark.map_or(0, |index| index + 1));
            }
            Some(("!", _)) => {
                self.calls.clear();
                self.fault = None;
            }
            Some(("=", answer)) => self.answer = serde_json::from_str(answer).ok(),
            _ => {}
        }
    }

    fn record(&mut self, line: String) {
        if self.calls.len() == 5000 {
            self.calls.pop_front();
        }
        self.calls.push_back(line);
    }

    pub(super) fn conclude(mut self, status: ExitStatus, waited: Option<Duration>) -> Finished {
        let place = match (self.unfinished.last(), &self.answer) {
            (Some(call), _) => format!("in {call}"),
            (None, Some(_)) => "as the process was ending".into(),
            (None, None) if self.calls.is_empty() => "outside any call".into(),
            (None, None) => "after the last call shown".into(),
        };
        let mut culprit = None;
        let mut finished: Finished = match (waited, self.answer) {
            (None, Some(answer)) if status.success() || answer.is_failure() => {
                culprit = answer.culprit.clone();
                answer.into()
            }
            (None, _) => Finished {
                consequence: Some("The whole process dies, with no exception to catch."),
                ..Stop::fail("no crash", format!("a crash ({status}) {place}")).into()
            },
            (Some(waited), _) => Finished {
                consequence: Some("The job hangs, with no error and no time limit."),
                is_stuck: true,
                ..Stop::fail(
                    format!("an answer within {waited:.1?}"),
                    format!("a hang {place}"),
                )
                .into()
            },
        };

        if culprit.is_some() {
            finished.consequence = Some("Nothing checks this, so the damage shows later or never.");
        }
        if let Some(fault) = self.fault {
            finished.stop = (finished.stop).map(|stop| stop.during(format!("with {fault}")));
        }

        let is_culprit = |call: &String| culprit.as_ref().is_some_and(|it| call.starts_with(it));
        if let Some(index) = self.calls.iter().rposition(is_culprit) {
            self.calls.truncate(index + 1);
        }
        // A translation matters only when nothing came of it.
        let is_translation = |call: &String| call.starts_with("translate_name");
        let trailing = self
            .calls
            .iter()
            .rev()
            .take_while(|call| is_translation(call));
        let first_trailing = self.calls.len() - trailing.count();
        let calls = self.calls.into_iter().enumerate();
        let calls = calls.filter(|(index, call)| *index >= first_trailing || !is_translation(call));
        finished.calls = calls.map(|(_, call)| call).collect();
        let unfinished = self.unfinished.into_iter();
        (finished.calls).extend(unfinished.map(|call| format!("{call} never returned")));
        if let earlier @ 2.. = finished.calls.len().saturating_sub(CALLS_SHOWN) {
            (finished.calls).splice(..earlier, [format!("[{earlier} earlier calls]")]);
        }
        finished
    }
}

impl Answer {
    fn is_failure(&self) -> bool {
        matches!(self.stop, Some(Stop::Fail { .. }))
    }
}
