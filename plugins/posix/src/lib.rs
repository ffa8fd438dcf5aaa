//! `posix:///abs/path`: the local filesystem, with every operation.
//!
//! This is the complete example. `plugins/readonly` is the short one.
//!
//! | Option | Default | Meaning |
//! |---|---|---|
//! | `write_buffer_size` | 256 KiB | How much a new writer gathers for each system call |
//! | `read_buffer_size` | 0 | How far a new reader reads ahead of small reads in sequence |

mod copy;
mod delete;
mod glob;
mod hints;
mod os;
mod parallel;
mod reader;
mod region;
mod writer;

use std::fs::{self, File, OpenOptions};

use rustix::io::Errno;
use tf_plugin_sdk::layers::WriteBuffer;
use tf_plugin_sdk::prelude::*;

use crate::copy::Source;
use crate::reader::BufferedReader;
use crate::region::Region;
use crate::writer::Writer;

export_plugin! { "posix" => Posix::new }

struct Posix {
    write_buffer_size: Live<ByteSize>,
    read_buffer_size: Live<ByteSize>,
}

impl Posix {
    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            write_buffer_size: options.live("write_buffer_size", ByteSize::kib(256))?,
            // Off by default: a buffer can hide another process's write.
            read_buffer_size: options.live("read_buffer_size", ByteSize::new(0))?,
        })
    }

    fn buffered(&self, writer: Writer) -> Box<dyn WritableFile> {
        let buffer = WriteBuffer::new().size(self.write_buffer_size.get());
        buffer.wrap_file(writer)
    }
}

// `std` opens every descriptor close-on-exec, so a subprocess inherits none of them.
impl Filesystem for Posix {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        match fs::metadata(uri.local_path()?) {
            Ok(metadata) => Ok(metadata.into()),
            // Like a dangling link, a loop leads to nothing.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {
                Err(Error::from(error).with_code(Code::NotFound))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let (file, metadata) = open_file(uri)?;
        hints::will_read(&file, metadata.len());
        Ok(match self.read_buffer_size.get() {
            size if size.bytes() == 0 => Box::new(file),
            size => Box::new(BufferedReader::new(file, size)),
        })
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let entries = fs::read_dir(uri.local_path()?)?;
        entries.map(|entry| Ok(entry?.into())).collect()
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.buffered(Writer::new(File::create(uri.local_path()?)?)))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(uri.local_path()?)?;
        Ok(self.buffered(Writer::appending(file)?))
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

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        let (file, _) = open_file(uri)?;
        Ok(Box::new(Region::map(&file)?))
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        delete::delete_all(uri)
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let (file, metadata) = open_file(from).map_err(|error| error.at(from))?;
        copy::copy(&Source(&file, &metadata), to)
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        fs::rename(from.local_path()?, to.local_path()?).map_err(|error| occupied(error, to))
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        glob::glob(pattern)
    }
}

/// Opens for reading, and refuses a directory, which the kernel would open.
fn open_file(uri: Uri<'_>) -> Result<(File, fs::Metadata)> {
    let file = File::open(uri.local_path()?)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Error::is_a_directory(uri));
    }
    Ok((file, metadata))
}

/// POSIX allows `EEXIST` for a directory that is not empty, and XFS uses it.
fn occupied(error: std::io::Error, directory: Uri<'_>) -> Error {
    match error.kind() {
        std::io::ErrorKind::AlreadyExists => Error::directory_not_empty(directory),
        _ => error.into(),
    }
}
