//! A TensorFlow filesystem plugin for a remote store, from a few async methods.
//!
//! A [`Store`] says how to make one request. The kit decides which requests to make, how many at
//! once, and what a failure means:
//!
//! - It repeats single requests, and abandons those that stall.
//! - It reads in parallel ranges of one version, and writes in bounded memory.
//! - It builds append, glob, recursive delete, copy and rename from what the store has.
//! - It reads the users' options, and starts its runtime afresh in a forked child.
//!
//! ```
//! use tf_plugin_remote::prelude::*;
//!
//! struct Greetings;
//! const TEXT: &[u8] = b"hello, world\n";
//!
//! impl Store for Greetings {
//!     async fn head(&self, key: &Key) -> Result<Object> {
//!         match key.path() {
//!             "hello.txt" => Ok(Object::file(TEXT.len() as u64).with_tag("1")),
//!             _ => Err(Error::new(Code::NotFound, "no such greeting")),
//!         }
//!     }
//!
//!     async fn get(&self, key: &Key, _: Range<u64>) -> Result<Download> {
//!         Ok(Download::from_bytes(self.head(key).await?, 0, TEXT))
//!     }
//! }
//!
//! export_plugin! {
//!     "greet" => |options: &Options| tf_plugin_remote::filesystem(Greetings, options),
//! }
//! # fn main() {}
//! ```
//!
//! The cargo feature `http` adds a client for stores that speak HTTP.

#![forbid(unsafe_code)]

mod client;
mod config;
mod filesystem;
#[cfg(feature = "http")]
pub mod http;
mod names;
mod os;
mod progress;
mod read;
mod runtime;
mod settings;
mod store;
mod support;
#[cfg(test)]
mod tests;
mod write;

use std::time::Duration;

pub use bytes::Bytes;
pub use progress::Progress;
pub use runtime::block_on;
pub use settings::Settings;
pub use store::{
    Attributes, Body, Capabilities, Download, Key, Object, OpenFile, OpenSource, Page, Part,
    Precondition, Query, Sink, Source, Store, Upload,
};
use tf_plugin_sdk::layers::{BlockCache, Continuity, DiskCache, StatCache};
use tf_plugin_sdk::{ByteSize, Filesystem, Options, Result};

use crate::client::Requester;
use crate::config::Config;
use crate::filesystem::Remote;

/// What most remote plugins need, the SDK's prelude included.
pub mod prelude {
    pub use std::ops::Range;

    pub use tf_plugin_sdk::prelude::*;

    pub use crate::{Body, Bytes, Capabilities, Download, Key, Object, Page, Query, Store};
}

/// Reads the kit's options, and makes a filesystem of `store`.
pub fn filesystem(store: impl Store, options: &Options) -> Result<Box<dyn Filesystem>> {
    filesystem_with(store, Settings::default(), options)
}

/// The same as [`filesystem`], with other defaults for the options.
pub fn filesystem_with(
    store: impl Store,
    settings: Settings,
    options: &Options,
) -> Result<Box<dyn Filesystem>> {
    let client = Requester::new(store, Config::read(&settings, options)?)?;
    let disk = DiskCache::new().endpoint(settings.endpoint);
    let fs = disk.wrap(Remote::new(client)?, options)?;
    // The caches are off by default: workers wait for each other's files to appear and grow.
    let fs = BlockCache::new()
        .capacity(ByteSize::new(0))
        .wrap(fs, options)?;
    let fs = StatCache::new().max_age(Duration::ZERO).wrap(fs, options)?;
    Continuity::new().wrap(fs, options)
}
