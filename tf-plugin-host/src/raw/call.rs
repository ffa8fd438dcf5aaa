//! The bookkeeping around one call into the plugin.

use std::ffi::{OsStr, c_char};
use std::fmt;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tf_plugin_sys::TF_Status;

use super::buffer::Guarded;
use super::status::HostStatus;
use crate::{Result, Violation};

/// Hears of each call twice: before it, with no outcome, and after it.
pub(crate) type Observer = Box<dyn Fn(&str, Option<&str>) + Send + Sync>;

/// What one host knows about its plugins' conduct.
pub(crate) struct Monitor {
    violations: Mutex<Vec<Violation>>,
    observer: Option<Observer>,
}

impl Monitor {
    pub(crate) fn new(observer: Option<Observer>) -> Self {
        Self {
            violations: Mutex::default(),
            observer,
        }
    }

    pub(crate) fn record(&self, violation: Violation) {
        let mut violations = self.violations();
        if violations.len() < 100 && !violations.contains(&violation) {
            violations.push(violation);
        }
    }

    pub(crate) fn take_violations(&self) -> Vec<Violation> {
        mem::take(&mut self.violations())
    }

    fn violations(&self) -> MutexGuard<'_, Vec<Violation>> {
        self.violations
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a call, which ends when the result is dropped.
    pub(super) fn begin(&self, slot: &str, arguments: fmt::Arguments<'_>) -> Call<'_> {
        let text = format!("{slot}({arguments})");
        if let Some(observer) = &self.observer {
            observer(&text, None);
        }
        Call {
            monitor: self,
            text,
            outcome: String::new(),
            status: HostStatus::new(),
            strings: Vec::new(),
            given_invalid_text: false,
        }
    }
}

pub(super) struct Call<'a> {
    monitor: &'a Monitor,
    text: String,
    outcome: String,
    status: HostStatus,
    /// Each string lent to the plugin, beside a copy to compare it with.
    strings: Vec<(Guarded, Vec<u8>)>,
    given_invalid_text: bool,
}

impl Call<'_> {
    /// Lends a terminated string until the call ends.
    pub(super) fn lend(&mut self, text: &OsStr) -> *mut c_char {
        self.note_subject(text);
        let terminated = [text.as_encoded_bytes(), b"\0"].concat();
        let mut lent = Guarded::default();
        lent.fill(&terminated);
        let pointer = lent.pointer();
        self.strings.push((lent, terminated));
        pointer
    }

    pub(super) fn has_lent(&self, pointer: *const c_char) -> bool {
        let mut strings = self.strings.iter().map(|(lent, _)| lent.contents());
        strings.any(|string| string.as_ptr_range().contains(&pointer.cast()))
    }

    /// Names what the call is about. TensorFlow's own errors quote a name that is not UTF-8 as it
    /// is, so the plugin's may too.
    pub(super) fn note_subject(&mut self, name: &OsStr) {
        self.given_invalid_text |= name.to_str().is_none();
    }

    /// The call's status, which starts as OK.
    pub(super) fn status(&self) -> *mut TF_Status {
        self.status.pointer()
    }

    /// Reads the call's status once the plugin has returned.
    pub(super) fn finish(&mut self) -> Result<()> {
        let status = self.read(&self.status);
        self.outcome = match &status {
            Ok(()) => "OK".into(),
            Err(error) => error.to_string(),
        };
        status
    }

    pub(super) fn read(&self, status: &HostStatus) -> Result<()> {
        if let Some(problem) = status.misuse(self.given_invalid_text) {
            self.violation(problem);
        }
        status.result()
    }

    /// Adds a returned value to the trace.
    pub(super) fn returned(&mut self, value: impl fmt::Debug) {
        if self.monitor.observer.is_some() {
            let separator = if self.outcome.is_empty() { "" } else { ", " };
            self.outcome = format!("{value:?}{separator}{}", self.outcome);
        }
    }

    pub(super) fn violation(&self, problem: impl Into<String>) {
        self.monitor.record(Violation {
            call: self.text.clone(),
            problem: problem.into(),
        });
    }

    /// Takes back the lent strings, checked and wiped. A handle keeps those of its constructor, so
    /// that a plugin which held on to its path reads zeros and not some other path.
    pub(super) fn reclaim(&mut self) -> Vec<Guarded> {
        let reclaim = |(mut lent, original): (Guarded, Vec<u8>), call: &Self| {
            if !lent.holds(&original) {
                call.violation("changed a string that belongs to TensorFlow");
            }
            lent.wipe();
            lent
        };
        let strings = mem::take(&mut self.strings).into_iter();
        strings.map(|string| reclaim(string, self)).collect()
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.reclaim();
        if let Some(observer) = &self.monitor.observer {
            observer(&self.text, Some(&self.outcome));
        }
    }
}
