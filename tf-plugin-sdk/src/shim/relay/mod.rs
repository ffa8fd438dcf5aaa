//! Carries a [`Filesystem`](crate::Filesystem)'s calls from one plugin's library to another's.
//!
//! The two may come from different compilers and releases, so only bytes and opaque handles cross.
//! Unlike TensorFlow's tables, these calls keep versions, a listing's details and all that an error
//! says, and a writer that is dropped stores nothing.

mod answers;
mod peer;
mod table;
mod wire;

pub(crate) use peer::Peer;
pub(super) use table::{TABLE, Table};
