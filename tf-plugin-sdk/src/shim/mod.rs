//! The C boundary. Every rule of the C contract is in here.
//!
//! Every slot is an `unsafe extern "C" fn` with the same precondition, which the `SAFETY` comments
//! call *the host's promise*:
//!
//! - A handle was filled in by the matching constructor, which succeeded, and has had no cleanup.
//! - A string ends in NUL, a buffer has the stated length, and both last for the call.
//! - An out-parameter is valid for writes, though it may be uninitialised.
//! - A status came from the library that exports the status functions.

#![allow(unsafe_code)]

mod commands;
mod control;
mod exit;
mod exit_jobs;
mod filesystem;
mod guard;
mod memory;
mod misnamed;
mod mount;
mod opening;
mod options;
mod plugin;
mod provider;
mod queries;
mod reader;
mod region;
mod register;
mod relay;
mod request;
mod routing;
mod status;
mod warnings;
mod writer;
mod writer_slots;

pub use control::{Control, control};
pub use plugin::{Declaration, Plugin, Registration};
pub use register::register;
pub(crate) use relay::Peer;
