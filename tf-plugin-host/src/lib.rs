//! Test a TensorFlow filesystem plugin with no TensorFlow installed.
//!
//! [`conformance!`] gives a plugin several hundred named tests in one line. For tests of your own,
//! [`Host`] loads a plugin and calls it as TensorFlow does, quirks included, and [`raw`] calls one
//! slot at a time. [`proxy`] makes a server misbehave. All of them work for a plugin in any
//! language. What a system cannot check, such as a fork on Windows, is a skip with its reason.
//!
//! ```no_run
//! use tf_plugin_host::{Code, Host, this_plugin};
//!
//! let host = Host::load(this_plugin!())?;
//! host.write("demo:///tmp/greeting", "hello")?;
//! assert_eq!(host.read("demo:///tmp/greeting")?, b"hello");
//! assert_eq!(host.stat("demo:///tmp/absent").unwrap_err().code(), Code::NotFound);
//! # Ok::<(), tf_plugin_host::Error>(())
//! ```
//!
//! # Trust
//!
//! The API is safe so that a crate which forbids `unsafe` can test itself. Like TensorFlow, the
//! host runs whatever native code it is given, and a plugin with a memory fault can crash the
//! process. The suite runs each case in a process of its own for that reason.

mod cargo;
pub mod conformance;
mod defaults;
mod error;
mod host;
mod leaks;
#[allow(unsafe_code)]
mod os;
mod plugin;
#[allow(unsafe_code)]
mod process;
pub mod proxy;
#[allow(unsafe_code)]
pub mod raw;
mod uri;
mod values;

pub use cargo::Crate;
pub use error::{Code, Error, Result};
pub use host::Host;
pub use leaks::{Leak, find_leak};
pub use plugin::Plugin;
pub use raw::handles::{Reader, Region, Writer};
pub use values::{Layout, Reply, Setting, Stat, Undeleted, Violation};
