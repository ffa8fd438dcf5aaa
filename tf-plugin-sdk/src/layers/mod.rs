//! Wrappers that make a slow or unreliable [`Filesystem`] fast and steady.
//!
//! | Layer | For a backend on which |
//! |---|---|
//! | [`Retry`] | Calls fail now and then |
//! | [`ReadAhead`] | Each read has a long delay |
//! | [`DiskCache`] | Every epoch or process reads the same bytes, and more than memory holds |
//! | [`BlockCache`] | The same bytes are read again, as in every epoch |
//! | [`StatCache`] | `stat` is slow |
//! | [`Continuity`] | An open file shows its replacement, as on an object store |
//! | [`WriteBuffer`] | Each append is costly |
//! | [`Derive`] | Glob, copy and the like are the SDK's defaults |
//!
//! Each takes one line of the constructor. To stack them, wrap in the order of the table.
//!
//! ```
//! use tf_plugin_sdk::layers::{ReadAhead, Retry};
//! use tf_plugin_sdk::{ByteSize, prelude::*};
//! # struct Store;
//! # impl Filesystem for Store {
//! #     fn stat(&self, uri: Uri<'_>) -> Result<Metadata> { Err(Error::not_found(uri)) }
//! #     fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
//! #         Err(Error::not_found(uri))
//! #     }
//! # }
//!
//! fn connect(options: &Options) -> Result<Box<dyn Filesystem>> {
//!     let fs = Retry::new().wrap(Store, options)?;
//!     ReadAhead::new().chunk_size(ByteSize::mib(8)).wrap(fs, options)
//! }
//!
//! export_plugin! { "store" => connect }
//! # fn main() {}
//! ```
//!
//! A setter gives the plugin's default, and users override it with the [option](crate::Options)
//! named after the layer and the setter: here `TF_PLUGIN_STORE_READ_AHEAD_CHUNK_SIZE`.
//!
//! Whatever a layer keeps about a path is dropped when that path is written, copied to, renamed or
//! deleted through the layer, and by [`Filesystem::flush_caches`].

mod block_cache;
mod caching;
mod changes;
mod clock;
mod continuity;
mod derive;
mod disk_cache;
mod fetched;
mod lru;
#[doc(hidden)]
#[allow(
    missing_docs,
    reason = "it is shared with the remote kit, and is not public API"
)]
pub mod plan;
mod read_ahead;
mod retry;
mod stat_cache;
#[cfg(test)]
mod tests;
mod write_buffer;

pub use block_cache::BlockCache;
pub use continuity::Continuity;
pub use derive::Derive;
pub use disk_cache::DiskCache;
pub use read_ahead::ReadAhead;
pub use retry::Retry;
pub use stat_cache::StatCache;
pub use write_buffer::WriteBuffer;

#[cfg(doc)]
use crate::Filesystem;
use crate::lock::lock;
use crate::options::positive;
use crate::{ByteSize, Options, Result};

/// Reads the size of one fetch. No store has a unit below a disk's sector.
fn fetch_size(options: &Options, name: &str, default: ByteSize) -> Result<ByteSize> {
    options.size(name, default, ByteSize::new(512))?;
    positive(options, name, default)
}
