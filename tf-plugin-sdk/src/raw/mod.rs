//! Safe forms of what needs `unsafe` code and has nothing to do with TensorFlow.

#![allow(unsafe_code)]

mod fork;
mod inherited;
pub(crate) mod interrupt;
pub(crate) mod os;
pub(crate) mod python;
mod read_buf;

pub(crate) use fork::Process;
pub use fork::ProcessLocal;
pub(crate) use inherited::Inherited;
#[cfg(feature = "layers")]
pub(crate) use read_buf::Filled;
pub use read_buf::ReadBuf;
pub(crate) use read_buf::ReadMetadata;
