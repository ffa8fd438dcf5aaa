//! The trait that a plugin implements.

use std::sync::Arc;

use crate::{
    DeleteError, Entry, Error, MemoryRegion, Metadata, Pattern, RandomAccessFile, Result, Uri,
    UriBuf, WritableFile, defaults,
};

/// A store that TensorFlow reaches through a URI scheme.
///
/// | For | Implement |
/// |---|---|
/// | Reading files by name | [`stat`](Self::stat), [`open_read`](Self::open_read) |
/// | Directories and globs | [`list`](Self::list) |
/// | Writing | [`open_write`](Self::open_write), [`open_append`](Self::open_append), [`create_dir`](Self::create_dir), [`delete_file`](Self::delete_file), [`delete_dir`](Self::delete_dir) |
///
/// A method from the table that is left out answers `UNIMPLEMENTED`. The other methods have
/// defaults built on those; override one where the backend can do better. An override can still
/// call the default, from [`defaults`].
///
/// TensorFlow calls from many threads at once, and expects the same codes from every method:
///
/// | Situation | Error |
/// |---|---|
/// | The path, or the directory that should hold it, is missing | [`Error::not_found`] |
/// | The path lies beneath a file | [`Error::not_a_directory`] |
/// | The path is a directory where a file is needed | [`Error::is_a_directory`] |
pub trait Filesystem: Send + Sync + 'static {
    /// Describes a file or directory, following links.
    ///
    /// By default this also answers TensorFlow's `exists`, `isdir` and file size. `NOT_FOUND` makes
    /// `exists` false, and so a job may start from scratch; `exists` raises any other error.
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata>;

    /// Opens a file for reading.
    ///
    /// TensorFlow expects a missing file or a directory to fail here, not at the first read.
    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>>;

    /// Lists a directory, in any order and without `.` and `..`.
    ///
    /// TensorFlow takes the names for `listdir` and `walk`. Listing a file is
    /// [`Error::not_a_directory`].
    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        Err(Error::unimplemented("this filesystem cannot list directories").at(uri))
    }

    /// Creates a file, or empties an existing one, and opens it for writing.
    ///
    /// TensorFlow writes checkpoints, records and summaries through the writer.
    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Err(Error::unimplemented("this filesystem cannot write files").at(uri))
    }

    /// Opens a file for writing after its present contents, and creates it if it is missing.
    ///
    /// Besides `GFile(..., "a")`, `Dataset.save` opens every new shard this way.
    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Err(Error::unimplemented("this filesystem cannot append to files").at(uri))
    }

    /// Creates one directory, whose parent exists.
    ///
    /// A path that is taken, even by a file, is [`Error::already_exists`].
    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        Err(Error::unimplemented("this filesystem cannot create directories").at(uri))
    }

    /// Deletes a file or a link, and never a directory.
    ///
    /// TensorFlow removes old checkpoints this way.
    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        Err(Error::unimplemented("this filesystem cannot delete files").at(uri))
    }

    /// Deletes an empty directory.
    ///
    /// TensorFlow expects [`Error::directory_not_empty`] or [`Error::not_a_directory`] otherwise.
    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        Err(Error::unimplemented("this filesystem cannot delete directories").at(uri))
    }

    /// Succeeds if a file or directory is there, and is [`Error::not_found`] if none is.
    ///
    /// This answers TensorFlow's `exists`. The default calls [`stat`](Self::stat).
    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.stat(uri).map(drop)
    }

    /// Tells a directory from a file. A missing path is [`Error::not_found`].
    ///
    /// This answers TensorFlow's `isdir`, which `walk` asks of every entry. The default calls
    /// [`stat`](Self::stat).
    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        Ok(self.stat(uri)?.is_dir())
    }

    /// Gives the whole of a file as one block of memory, which TensorFlow uses in place as a
    /// constant tensor. An empty file is `INVALID_ARGUMENT`.
    ///
    /// The default reads the file into memory.
    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        defaults::open_region(self, uri)
    }

    /// Whether a file from [`open_write`](Self::open_write) appears whole when it is closed, and a
    /// writer that is dropped with no flush or close leaves the old file as it was.
    ///
    /// Where this is false, as by default, a safe replacement takes a temporary name and a rename.
    fn publishes_on_close(&self, _uri: Uri<'_>) -> bool {
        false
    }

    /// Creates a directory and its missing parents, for `makedirs` and before every checkpoint.
    ///
    /// An existing directory is success, and a file in the way is [`Error::not_a_directory`].
    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        defaults::create_dir_all(self, uri)
    }

    /// Deletes a file, or a directory with all that it holds, for `rmtree`.
    ///
    /// The default carries on past failures and never follows a link.
    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        defaults::delete_all(self, uri)
    }

    /// Copies a file, replacing any file at `to`. Neither path may be a directory.
    ///
    /// TensorFlow calls this when both URIs have this scheme, even if their authorities differ.
    /// Copying a file onto itself must keep it, and a failed copy must leave `to` as it was.
    ///
    /// The default streams the bytes. While it replaces a file, it keeps a backup beside it to
    /// restore on failure, provided that the filesystem can delete files.
    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        defaults::copy(self, from, to)
    }

    /// Moves a file, replacing any file at `to`, or moves a directory with all that it holds.
    ///
    /// TensorFlow publishes checkpoints and exported models this way and assumes that it is
    /// atomic, so override it if the backend has a rename of its own. Renaming a path onto itself
    /// must keep it. A directory may replace only an empty directory.
    ///
    /// The default copies everything and then deletes the source. It never changes a link's target:
    /// it refuses a link that a listing shows, and any other link arrives as a copy of its target.
    /// It makes no listing to move one file.
    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        defaults::rename(self, from, to)
    }

    /// Finds the files and directories that match a pattern, in any order.
    ///
    /// This serves `glob` and `Dataset.list_files`; the SDK sorts the result. A directory that is
    /// missing has no matches. One that cannot be listed is an error, because a job would
    /// otherwise train on part of its data.
    ///
    /// The default lists each directory that can hold a match.
    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        defaults::glob(self, pattern)
    }

    /// Forgets whatever is cached, so that later calls see other processes' changes.
    ///
    /// TensorFlow calls this from `Env::FlushFileSystemCaches`.
    fn flush_caches(&self) {}
}

#[deny(clippy::missing_trait_methods)]
impl<F: Filesystem + ?Sized> Filesystem for Box<F> {
    crate::__forward! { @all (self) (**self) [] }
}

#[deny(clippy::missing_trait_methods)]
impl<F: Filesystem + ?Sized> Filesystem for Arc<F> {
    crate::__forward! { @all (self) (**self) [] }
}
