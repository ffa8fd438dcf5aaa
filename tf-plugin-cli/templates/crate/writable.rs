//! The `{{scheme}}://` filesystem for TensorFlow.
//!
//! As a start it serves local files, as in `{{scheme}}:///tmp/data`. Replace each body with a call
//! to your own store, and let `cargo test` tell you what TensorFlow would trip over.

#![forbid(unsafe_code)]

use std::fs::{self, File};

use tf_plugin_sdk::prelude::*;

// Exports the function that TensorFlow loads. The closure runs at the scheme's first use.
export_plugin! { "{{scheme}}" => || Ok(Store) }

struct Store;

// `?` gives an `io::Error` the right status code, and the SDK adds the operation and the URI.
impl Filesystem for Store {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(fs::metadata(uri.local_path()?)?.into())
    }

    // A `File` and a `Vec<u8>` are ready-made readers. For others, implement `RandomAccessFile`.
    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        if self.stat(uri)?.is_dir() {
            return Err(Error::is_a_directory(uri));
        }
        Ok(Box::new(File::open(uri.local_path()?)?))
    }

    // With this, the SDK can glob.
    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let entries = fs::read_dir(uri.local_path()?)?;
        entries.map(|entry| Ok(entry?.into())).collect()
    }

    // A `File` is a ready-made writer too. For others, implement `WritableFile`.
    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(File::create(uri.local_path()?)?))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let path = uri.local_path()?;
        let file = File::options().append(true).create(true).open(path)?;
        Ok(Box::new(file))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::create_dir(uri.local_path()?)?)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        let path = uri.local_path()?;
        // macOS and Windows would only say that access is denied.
        if fs::symlink_metadata(path)?.is_dir() {
            return Err(Error::is_a_directory(uri));
        }
        Ok(fs::remove_file(path)?)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::remove_dir(uri.local_path()?)?)
    }

    // Optional, like `copy` and the recursive operations: the default copies, then deletes.
    // Checkpoints are published by a rename, so use the store's own if it has one.
    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let (source, target) = (from.local_path()?, to.local_path()?);
        // Windows would put the directory in the file's place.
        if fs::symlink_metadata(source)?.is_dir() && target.is_file() {
            return Err(Error::not_a_directory(to));
        }
        Ok(fs::rename(source, target)?)
    }
}
