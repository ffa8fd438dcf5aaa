//! `file://`, which TensorFlow keeps for itself and lends to no plugin.

use std::fs::{self, File, OpenOptions};
use std::io::ErrorKind;

use crate::raw::os;
use crate::{
    Code, Entry, Error, Filesystem, Metadata, RandomAccessFile, Result, Uri, WritableFile,
};

pub(super) struct Local;

impl Filesystem for Local {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        match fs::metadata(uri.local_path()?) {
            // Like a dangling link, a loop leads to nothing.
            Err(error) if os::is_link_loop(&error) => {
                Err(Error::from(error).with_code(Code::NotFound))
            }
            found => Ok(found?.into()),
        }
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let file = File::open(uri.local_path()?)?;
        match file.metadata()?.is_dir() {
            true => Err(Error::is_a_directory(uri)),
            false => Ok(Box::new(file)),
        }
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let entries = fs::read_dir(uri.local_path()?)?;
        entries.map(|entry| Ok(entry?.into())).collect()
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(File::create(uri.local_path()?)?))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let mut options = OpenOptions::new();
        let options = options.append(true).create(true);
        Ok(Box::new(options.open(uri.local_path()?)?))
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
        fs::remove_dir(uri.local_path()?).map_err(|error| occupied(error, uri))
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let (source, target) = (from.local_path()?, to.local_path()?);
        // Windows would put the directory in the file's place.
        if fs::symlink_metadata(source)?.is_dir() && target.is_file() {
            return Err(Error::not_a_directory(to));
        }
        fs::rename(source, target).map_err(|error| occupied(error, to))
    }
}

/// POSIX allows `EEXIST` for a directory that is not empty.
fn occupied(error: std::io::Error, directory: Uri<'_>) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::directory_not_empty(directory),
        _ => error.into(),
    }
}
