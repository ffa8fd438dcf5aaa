//! Signals and the end of the process, through the C runtime that Python and TensorFlow share.

use std::ffi::{CStr, c_int, c_void};
use std::io::{self, Write};
use std::mem::transmute;
use std::ptr::NonNull;

use super::symbol_in;

const SIGINT: c_int = 2;
/// In place of a handler, this only asks for the present one.
const SIG_GET: usize = 2;
/// The values up to this one are such orders, and no functions.
const SIG_ACK: usize = 4;

pub fn write_stderr(bytes: &[u8]) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(bytes);
}

/// A library's own `atexit` runs only once every other thread has been ended. This is the program's.
pub fn at_exit(handler: extern "C" fn()) {
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    if let Some(at_exit) = runtime(c"_crt_atexit") {
        // SAFETY: that is its signature. The handler does not unwind, and is never unloaded.
        unsafe { transmute::<NonNull<c_void>, AtExit>(at_exit)(handler) };
    }
}

/// # Safety
///
/// There is no fork, and so nothing to promise.
pub unsafe fn after_fork(_: extern "C" fn()) -> bool {
    true
}

pub fn interrupt_handler() -> Option<extern "C" fn(c_int)> {
    // SAFETY: this sets no handler.
    let present = unsafe { signal(SIG_GET) }.filter(|it| (SIG_ACK + 1..usize::MAX).contains(it))?;
    // SAFETY: any other value is a handler, which has this signature.
    Some(unsafe { transmute::<usize, extern "C" fn(c_int)>(present) })
}

/// # Safety
///
/// The handler may run on any thread, and is never unloaded.
pub unsafe fn set_interrupt_handler(handler: extern "C" fn(c_int)) {
    // SAFETY: the caller's promise.
    unsafe { signal(handler as usize) };
}

/// # Safety
///
/// `handler` is an order or a sound handler.
unsafe fn signal(handler: usize) -> Option<usize> {
    type Signal = unsafe extern "C" fn(c_int, usize) -> usize;
    // SAFETY: that is its signature, and the caller's promise.
    Some(unsafe { transmute::<NonNull<c_void>, Signal>(runtime(c"signal")?)(SIGINT, handler) })
}

/// It is looked up, since a library that MinGW has linked would get another runtime's.
fn runtime(name: &CStr) -> Option<NonNull<c_void>> {
    symbol_in("ucrtbase.dll".as_ref(), name)
}
