//! All that differs between Linux and macOS.

#[cfg_attr(all(target_os = "linux", not(tf_plugin_portable)), path = "linux.rs")]
#[cfg_attr(
    any(not(target_os = "linux"), tf_plugin_portable),
    path = "portable.rs"
)]
mod system;

pub use system::*;
