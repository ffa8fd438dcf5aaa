//! Forks, signals and the end of the process. No handler may panic, as that would abort.

use std::ffi::c_int;
use std::fs::File;
use std::io::Write;
use std::mem::{ManuallyDrop, transmute, zeroed};
use std::os::fd::FromRawFd;
use std::ptr;

/// Avoids the lock in `io::stderr`, which a forked child could find held for ever.
pub fn write_stderr(bytes: &[u8]) {
    // SAFETY: stderr is only borrowed, since the `File` is never dropped.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // There is nowhere left to report a failure.
    let _ = stderr.write_all(bytes);
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler does not unwind, and the C library runs it before unloading us.
    unsafe { libc::atexit(handler) };
}

/// Returns whether every forked child will run `handler`.
///
/// # Safety
///
/// The handler does only what a signal's may.
pub unsafe fn after_fork(handler: extern "C" fn()) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) == 0 }
}

/// The plain function that Ctrl-C runs, if there is one.
pub fn interrupt_handler() -> Option<extern "C" fn(c_int)> {
    let action = interrupt_action();
    let is_plain = ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
        && action.sa_flags & libc::SA_SIGINFO == 0;
    // SAFETY: without `SA_SIGINFO` a handler has this signature.
    is_plain.then(|| unsafe { transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction) })
}

/// # Safety
///
/// The handler does only what a signal's may, and is never unloaded.
pub unsafe fn set_interrupt_handler(handler: extern "C" fn(c_int)) {
    let mut action = interrupt_action();
    action.sa_sigaction = handler as libc::sighandler_t;
    // SAFETY: the caller's promise.
    unsafe { libc::sigaction(libc::SIGINT, &raw const action, ptr::null_mut()) };
}

fn interrupt_action() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and this only reads the present one into it.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &raw mut action);
        action
    }
}
