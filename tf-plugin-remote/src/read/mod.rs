//! `stat` asks. An open asks, and fetches ranges of that version ahead of its reader.
//!
//! A reader says truthfully which version its bytes are from, and how sure that is. The SDK's layer
//! `Continuity` decides whether it may go on in another.

mod chunk;
mod concurrency;
mod opener;
mod predict;
mod reader;

pub use opener::Opener;
