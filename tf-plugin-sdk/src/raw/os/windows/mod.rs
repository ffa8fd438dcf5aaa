//! Windows. The twin of each item, in `unix`, says what it is for.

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
