//! What a worker tells its supervisor, a line at a time.
//!
//! | A line that starts with | Holds |
//! |---|---|
//! | `>` | A call, as it starts |
//! | `<` | The call and its outcome, as it ends |
//! | `.` | Nothing: it is a sign of life |
//! | `#` | A remark for the trace |
//! | `~` | A fault that has just hit, which the worker waits out until its next remark |
//! | `-` | Nothing: forget the trace since the last remark |
//! | `!` | Nothing: forget all of the trace |
//! | `=` | The answer, in JSON |

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::{Host, Layout};

/// The worker's end of the conversation.
pub(super) struct Channel {
    sink: Mutex<Box<dyn Write + Send>>,
    /// False when the process is shared with other tests, so its limits must be left alone.
    pub(super) is_isolated: bool,
    is_quiet: AtomicBool,
    started: Instant,
    last_beat: AtomicU64,
}

impl Channel {
    pub(super) fn new(sink: impl Write + Send + 'static, is_isolated: bool) -> Arc<Self> {
        Arc::new(Self {
            sink: Mutex::new(Box::new(sink)),
            is_isolated,
            is_quiet: AtomicBool::new(false),
            started: Instant::now(),
            last_beat: AtomicU64::new(0),
        })
    }

    pub(super) fn send(&self, kind: char, text: &str) {
        let line = format!("{kind}{}\n", text.replace('\n', "\\n"));
        let mut sink = self.pause();
        // With the supervisor gone, the kernel is about to end this process.
        let _ = sink.write_all(line.as_bytes());
    }

    /// Keeps other threads from sending, so that a fork cannot catch one of them with the lock.
    pub(super) fn pause(&self) -> MutexGuard<'_, Box<dyn Write + Send>> {
        self.sink.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops or resumes the trace, whose lock would keep threads from racing.
    pub(super) fn set_quiet(&self, quiet: bool) -> bool {
        self.is_quiet.swap(quiet, Relaxed)
    }

    /// Stops the trace until the result is dropped.
    pub(super) fn quiet(self: &Arc<Self>) -> Quiet {
        Quiet(Arc::clone(self), self.set_quiet(true))
    }

    pub(super) fn host(self: &Arc<Self>, layout: Layout) -> Host {
        let channel = Arc::clone(self);
        let observer = move |call: &str, outcome: Option<&str>| channel.observe(call, outcome);
        Host::observed(layout, Some(Box::new(observer)))
    }

    /// Reports a call: with no outcome as it starts, and with one as it ends.
    pub(super) fn observe(&self, call: &str, outcome: Option<&str>) {
        match (self.is_quiet.load(Relaxed), outcome) {
            (false, None) => self.send('>', call),
            (false, Some("")) => self.send('<', call),
            (false, Some(outcome)) => self.send('<', &format!("{call} -> {outcome}")),
            (true, _) => {
                let beat = self.started.elapsed().as_millis() as u64 / 50;
                if self.last_beat.swap(beat, Relaxed) != beat {
                    self.send('.', "");
                }
            }
        }
    }
}

pub(super) struct Quiet(Arc<Channel>, bool);

impl Drop for Quiet {
    fn drop(&mut self) {
        self.0.set_quiet(self.1);
    }
}
