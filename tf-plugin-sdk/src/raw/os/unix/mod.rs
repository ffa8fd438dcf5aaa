//! Linux and macOS.

mod errors;
mod files;
mod libraries;
#[cfg(feature = "layers")]
pub mod private;
mod process;

pub use errors::*;
pub use files::*;
pub use libraries::*;
pub use process::*;
