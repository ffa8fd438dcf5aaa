//! Notices a Ctrl-C that Python cannot act on, because its main thread is inside TensorFlow.
//!
//! Our handler runs in front of Python's, which only sets a flag. The wheel reports when Python has
//! got round to that flag. Until then the signal is pending.

use std::ffi::c_int;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::os;

/// A main thread that is free answers well within this, and other threads' work then goes on.
const GRACE: Duration = Duration::from_millis(500);

/// The process with a pending signal, or 0. A forked child does not inherit Python's flag.
static PENDING_IN: AtomicU32 = AtomicU32::new(0);
/// In milliseconds from [`Chain::start`].
static PENDING_SINCE: AtomicU64 = AtomicU64::new(0);
static CHAIN: OnceLock<Chain> = OnceLock::new();

struct Chain {
    next: extern "C" fn(c_int),
    start: Instant,
}

impl Chain {
    fn now(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }
}

/// Goes in front of the present handler, until someone sets another.
pub(crate) fn watch() {
    let Some(next) = os::interrupt_handler() else {
        return;
    };
    let start = Instant::now();
    // Any other handler may be ours, or may call ours.
    if ptr::fn_addr_eq(CHAIN.get_or_init(|| Chain { next, start }).next, next) {
        // SAFETY: the handler uses only atomics, the clock and `getpid`, which a handler may. A
        // plugin is never unloaded from Python.
        unsafe { os::set_interrupt_handler(on_signal) };
    }
}

extern "C" fn on_signal(signal: c_int) {
    let (Some(chain), process) = (CHAIN.get(), std::process::id()) else {
        return;
    };
    if PENDING_IN.load(SeqCst) != process {
        PENDING_SINCE.store(chain.now(), SeqCst);
        PENDING_IN.store(process, SeqCst);
    }
    (chain.next)(signal);
}

/// Python has acted on the signal.
pub(crate) fn acknowledge() {
    PENDING_IN.store(0, SeqCst);
    // On Windows, Python's handler has put itself back in place of ours.
    watch();
}

#[inline]
pub(crate) fn is_overdue() -> bool {
    let is_late = |chain: &Chain| {
        Duration::from_millis(chain.now().saturating_sub(PENDING_SINCE.load(SeqCst))) >= GRACE
    };
    let process = PENDING_IN.load(SeqCst);
    process != 0 && process == std::process::id() && CHAIN.get().is_some_and(is_late)
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;
    use std::sync::atomic::AtomicBool;
    use std::{env, thread};

    use super::*;
    use crate::{Code, caller};

    /// The signal would cancel other tests' waits, so a copy of this program takes it.
    const AS_CHILD: &str = "PRESS_CTRL_C";

    fn press_ctrl_c() {
        static HAS_HEARD: AtomicBool = AtomicBool::new(false);
        extern "C" fn pythons_handler(_: c_int) {
            HAS_HEARD.store(true, SeqCst);
        }

        let handler = pythons_handler as extern "C" fn(c_int) as libc::sighandler_t;
        // SAFETY: the handler only touches an atomic.
        unsafe { libc::signal(libc::SIGINT, handler) };
        watch();
        watch();
        // SAFETY: the signal has a handler.
        unsafe { libc::raise(libc::SIGINT) };
        assert!(HAS_HEARD.swap(false, SeqCst));
    }

    #[test]
    fn a_wait_ends_only_while_python_has_not_acted() {
        if env::var_os(AS_CHILD).is_none() {
            let mut child = Command::new(env::current_exe().unwrap());
            let name = thread::current().name().unwrap().to_owned();
            let output = child.arg(name).env(AS_CHILD, "1").output().unwrap();
            let report = String::from_utf8_lossy(&output.stdout);
            return assert!(report.contains("ok. 1 passed"), "{output:?}");
        }
        let wait = |mut ticks: u32| {
            caller::wait(|tick| {
                thread::sleep(tick);
                ticks -= 1;
                (ticks == 0).then_some(())
            })
        };
        press_ctrl_c();
        assert_eq!(wait(100).unwrap_err().code(), Code::Cancelled);
        acknowledge();
        wait(2).unwrap();
    }
}
