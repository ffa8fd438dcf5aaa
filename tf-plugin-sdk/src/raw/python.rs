//! The end of the Python interpreter, if the process has one.

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::ptr::{self, NonNull};

use super::os;

/// Asks Python to call `handler` as the last step of its shutdown, and returns whether it will.
///
/// After Ctrl-C that is the only chance: Python then ends by the signal, without the C library's
/// exit handlers.
pub(crate) fn at_shutdown(handler: extern "C" fn()) -> bool {
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    // SAFETY: that is the signature of `Py_AtExit`, and null becomes `None`.
    let at_exit = unsafe { transmute::<*mut c_void, Option<AtExit>>(symbol(c"Py_AtExit")) };
    // SAFETY: Python is running, and a plugin is never unloaded from it.
    ask(c"Py_IsInitialized") && at_exit.is_some_and(|at_exit| unsafe { at_exit(handler) } == 0)
}

/// Whether Python has run its program and is dropping what is left. 3.13 renamed the function.
pub(crate) fn is_shutting_down() -> bool {
    ask(c"Py_IsFinalizing") || ask(c"_Py_IsFinalizing")
}

/// `name` is one of the three questions above, which any thread may ask at any time.
fn ask(name: &CStr) -> bool {
    type Question = unsafe extern "C" fn() -> c_int;
    // SAFETY: each of the three has that signature, and null becomes `None`.
    unsafe { transmute::<*mut c_void, Option<Question>>(symbol(name)).is_some_and(|f| f() != 0) }
}

fn symbol(name: &CStr) -> *mut c_void {
    os::global_symbol(name).map_or(ptr::null_mut(), NonNull::as_ptr)
}
