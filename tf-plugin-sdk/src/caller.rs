//! The program that is waiting for this thread's call.
//!
//! A plugin on the remote kit needs none of this, as the kit's `block_on` uses it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::raw::interrupt;
use crate::{Code, Error, Result};

/// How long a wait goes between looks for Ctrl-C. Cleaning up after one gets this long too.
const TICK: Duration = Duration::from_millis(250);

/// What a caller has said about the files that it opens for writing on one thread.
#[derive(Clone, Copy)]
pub(crate) struct WriteMode {
    /// A file that gets no close is abandoned, and not stored.
    pub requires_close: bool,
    pub has_checked_target: bool,
}

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    pub(crate) static WRITE_MODE: Cell<WriteMode> = const {
        Cell::new(WriteMode { requires_close: false, has_checked_target: false })
    };
}

/// Repeats `step` until it gives a value, or fails with `CANCELLED` after Ctrl-C in Python.
///
/// `step` should block for no longer than the time that it is given. The whole wait counts as
/// [`Counter::WaitNanos`](crate::Counter::WaitNanos).
///
/// ```
/// let (sender, replies) = std::sync::mpsc::channel();
/// std::thread::spawn(move || sender.send(42));
/// let reply = tf_plugin_sdk::caller::wait(|tick| replies.recv_timeout(tick).ok())?;
/// assert_eq!(reply, 42);
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
pub fn wait<T>(mut step: impl FnMut(Duration) -> Option<T>) -> Result<T> {
    let start = Instant::now();
    let outcome = loop {
        if let Some(outcome) = step(TICK)
            .map(Ok)
            .or_else(|| check_interrupt().err().map(Err))
        {
            break outcome;
        }
    };
    WAITED.set(WAITED.get() + start.elapsed());
    outcome
}

/// Whether the caller knows that the path which it is writing is no directory, and has a parent.
///
/// The wheel's `copytree` lists its target once, so `open_write` can save a request for each file.
pub fn has_checked_target() -> bool {
    WRITE_MODE.get().has_checked_target
}

#[inline]
pub(crate) fn check_interrupt() -> Result<()> {
    match interrupt::is_overdue() {
        true => Err(Error::new(Code::Cancelled, "interrupted by Ctrl-C")),
        false => Ok(()),
    }
}

/// How long this thread has spent in [`wait`] since it last asked.
#[inline]
pub(crate) fn take_waited() -> Duration {
    WAITED.take()
}
