//! Write a TensorFlow filesystem plugin in safe Rust.
//!
//! Implement [`Filesystem`], name a URI scheme with [`export_plugin!`], and build the crate as a
//! `cdylib`. The one library loads in TensorFlow 2.12 to 2.22.
//!
//! ```
//! #![forbid(unsafe_code)]
//! use tf_plugin_sdk::prelude::*;
//!
//! struct Hello;
//! const TEXT: &[u8] = b"hello, world\n";
//!
//! impl Filesystem for Hello {
//!     fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
//!         match uri.path() {
//!             b"/hello.txt" => Ok(Metadata::file(TEXT.len() as u64)),
//!             _ => Err(Error::not_found(uri)),
//!         }
//!     }
//!
//!     fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
//!         self.stat(uri)?;
//!         Ok(Box::new(TEXT))
//!     }
//! }
//!
//! export_plugin! { "hello" => || Ok(Hello) }
//! # fn main() {}
//! ```
//!
//! # Where to look
//!
//! | To | Read |
//! |---|---|
//! | Serve names and directories | [`Filesystem`], [`Uri`], [`Metadata`], [`Entry`], [`Tree`] |
//! | Serve bytes | [`RandomAccessFile`], [`WritableFile`], [`StreamReader`], [`StreamWriter`], [`MemoryRegion`] |
//! | Override an operation, or wrap a filesystem | [`defaults`], [`forward_filesystem!`] |
//! | Stand on local files or another plugin's scheme | [`AnyScheme`], [`FileCursor`], [`Archives`] |
//! | Report a failure | [`Error`], [`Code`] |
//! | Take settings | [`Options`] |
//! | Feed the wheel's `stats()` and `doctor`, and obey Ctrl-C | [`Stats`], [`Facts`], [`caller`] |
//! | Cache, read ahead, retry or buffer | The module `layers`, behind the cargo feature `layers` |
//! | Survive `fork` | [`export_plugin!`], [`ProcessLocal`] |
//!
//! # Logging
//!
//! Records from the [`log`](https://docs.rs/log) crate go to stderr; the SDK installs the logger.
//! `TF_PLUGIN_LOG` sets the level for the plugin's crate, the SDK and the remote kit: `off`,
//! `error`, `warn` (the default), `info`, `debug` or `trace`. Other crates can log secrets, so they
//! stay silent until they are named, as in `TF_PLUGIN_LOG=info,hyper=debug`.
//!
//! `TF_PLUGIN_OPLOG=summary` prints the count, bytes and time of each operation, and
//! `TF_PLUGIN_OPLOG=calls` every call as well.

mod any_scheme;
mod archives;
pub mod caller;
mod code;
pub mod defaults;
mod delete_error;
mod error;
mod export;
mod file_cursor;
mod filesystem;
mod forward;
#[cfg(feature = "layers")]
pub mod layers;
mod lock;
mod logging;
mod metadata;
mod oplog;
mod options;
mod panic;
mod pattern;
mod pin;
mod raw;
mod read;
mod region;
mod scheme;
mod shim;
mod stats;
mod stream_reader;
mod stream_writer;
mod tree;
mod uri;
mod write;

pub use any_scheme::AnyScheme;
pub use archives::Archives;
pub use code::Code;
pub use delete_error::DeleteError;
pub use error::{Error, Result};
pub use file_cursor::FileCursor;
pub use filesystem::Filesystem;
pub use metadata::{Entry, EntryKind, Metadata, Version};
pub use options::{ByteSize, Facts, Live, OptionValue, Options};
pub use panic::catch_panic;
pub use pattern::{Pattern, Segment};
pub use raw::{ProcessLocal, ReadBuf};
pub use read::RandomAccessFile;
pub use region::MemoryRegion;
pub use scheme::{IntoScheme, Scheme};
pub use stats::{Counter, Stats};
pub use stream_reader::StreamReader;
pub use stream_writer::StreamWriter;
pub use tree::Tree;
pub use uri::{Uri, UriBuf};
pub use write::WritableFile;

/// What most plugins need: `use tf_plugin_sdk::prelude::*;`.
pub mod prelude {
    pub use crate::{
        ByteSize, Code, DeleteError, Entry, EntryKind, Error, Filesystem, Live, MemoryRegion,
        Metadata, Options, Pattern, RandomAccessFile, ReadBuf, Result, Uri, UriBuf, Version,
        WritableFile, export_plugin,
    };
}

/// What [`export_plugin!`] expands to, and what the remote kit shares. It is not public API.
#[doc(hidden)]
pub mod __private {
    pub use tf_plugin_sys::TF_FilesystemPluginInfo;

    pub use crate::export::{is_routable, occurrences};
    pub use crate::lock::lock;
    pub use crate::options::positive;
    pub use crate::raw::os::FileExt;
    pub use crate::shim::{Control, Declaration, Plugin, Registration, control, register};
}
