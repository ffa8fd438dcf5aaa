//! All that differs between systems. What one cannot do is `Unsupported`, which skips the case.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod family;

#[cfg_attr(all(target_os = "linux", not(tf_plugin_portable)), path = "linux.rs")]
#[cfg_attr(
    any(not(target_os = "linux"), tf_plugin_portable),
    path = "portable.rs"
)]
mod system;

use std::io;

pub(crate) use family::*;
pub(crate) use system::*;

/// Has every program that links this crate run `$function` before `main`.
macro_rules! before_main {
    ($function:ident) => {
        #[used]
        #[allow(unsafe_code)]
        // SAFETY: each of these sections holds pointers to C functions, and this is one.
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        static BEFORE_MAIN: extern "C" fn() = $function;
    };
}
pub(crate) use before_main;

#[allow(dead_code, reason = "Linux can do everything")]
fn unsupported<T>(reason: &str) -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}
