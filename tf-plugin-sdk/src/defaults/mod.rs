//! The operations that [`Filesystem`] builds from its primitives.
//!
//! An override can fall back on the default that it replaces, or take only its checks:
//!
//! ```
//! use tf_plugin_sdk::{defaults, prelude::*};
//! # fn copy_on_server(_: Uri<'_>, _: Uri<'_>) -> Result<()> { Ok(()) }
//!
//! fn copy(fs: &impl Filesystem, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
//!     if from.authority() != to.authority() {
//!         return defaults::copy(fs, from, to);
//!     }
//!     match defaults::check_copy(fs, from, to)? {
//!         Some(_) => copy_on_server(from, to),
//!         None => Ok(()),
//!     }
//! }
//! ```

mod checks;
mod copy;
mod delete;
mod glob;
mod rename;
mod steps;

pub use checks::{Transfer, check_copy, check_rename};
pub use copy::copy;
pub use delete::delete_all;
pub use glob::glob;
pub use rename::rename;
pub(crate) use steps::{list, stat_file};

use self::steps::{ended_early, stat_if_exists};
use crate::pin::{Pin, SAMPLE_LEN};
use crate::region::{AlignedBytes, empty_region};
use crate::{Code, Error, Filesystem, MemoryRegion, ReadBuf, Result, Uri};

/// The default of [`Filesystem::open_region`].
pub fn open_region(fs: &(impl Filesystem + ?Sized), uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
    let len = stat_file(fs, uri)?.len();
    if len == 0 {
        return Err(empty_region());
    }
    let file = fs.open_read(uri)?;
    let mut region = AlignedBytes::zeroed(len)?;
    let mut buf = ReadBuf::new(region.bytes_mut());
    let pin = Pin::new(SAMPLE_LEN);
    pin.expect_len(len..=len);
    pin.read(&*file, &|| fs.open_read(uri), 0, &mut buf)?;
    if buf.remaining() > 0 {
        return Err(ended_early(buf.filled().len() as u64, len));
    }
    Ok(Box::new(region))
}

/// The default of [`Filesystem::create_dir_all`].
pub fn create_dir_all(fs: &(impl Filesystem + ?Sized), uri: Uri<'_>) -> Result<()> {
    let mut missing = Vec::new();
    for ancestor in uri.ancestors() {
        match stat_if_exists(fs, ancestor)? {
            Some(metadata) if metadata.is_dir() => break,
            Some(_) => return Err(Error::not_a_directory(ancestor)),
            None => missing.push(ancestor),
        }
    }
    for directory in missing.into_iter().rev() {
        match fs.create_dir(directory) {
            // Another worker got there first, and what it made must be a directory too.
            Err(error) if error.code() == Code::AlreadyExists => {
                if !fs
                    .stat(directory)
                    .map_err(|error| error.at(directory))?
                    .is_dir()
                {
                    return Err(Error::not_a_directory(directory));
                }
            }
            result => result.map_err(|error| error.at(directory))?,
        }
    }
    Ok(())
}
