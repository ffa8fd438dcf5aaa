//! Serves another plugin's requests from this library's schemes.
//!
//! An operation has the name of its trait method. One that is unknown is `UNIMPLEMENTED`.

use std::cell::Cell;

use super::wire::{self, Wire};
use crate::raw::Process;
use crate::shim::reader::Reader;
use crate::shim::status::Failure;
use crate::shim::writer::{Durability, Writer};
use crate::shim::{commands, queries};
use crate::{Error, Pattern, ReadBuf, Result, catch_panic};

/// The operation, a URI, and further arguments.
pub(super) type Request = (String, Vec<u8>, Vec<Vec<u8>>);

/// How often one call may come back into this library. Every endless chain passes some library
/// again and again, so no count needs to travel with it.
const MOST_NESTED: usize = 16;

thread_local! {
    static NESTED: Cell<usize> = const { Cell::new(0) };
}

/// A file that another plugin has open.
pub(super) enum OpenFile {
    Reader(Reader),
    /// Its caller stores it at exit, and has then more to add.
    Writer(Writer, Process),
}

/// Runs the author's code, and encodes the outcome. `body` gives an encoded value.
pub(super) fn answer(body: impl FnOnce() -> Result<Vec<u8>>) -> Vec<u8> {
    let failure = |error| wire::encode(&Err::<(), Error>(error));
    let nested = NESTED.replace(NESTED.get() + 1);
    // Printing and dropping an error run the author's code too.
    let reply = catch_panic(|| {
        if nested == MOST_NESTED {
            return Err(Error::invalid_argument(format!(
                "the call went through more than {MOST_NESTED} schemes in turn, so they probably \
                 lead to each other without end"
            )));
        }
        let success = |value| [wire::encode(&true), value].concat();
        Ok(body().map_or_else(failure, success))
    });
    NESTED.set(nested);
    reply.unwrap_or_else(failure)
}

fn encoded(outcome: Result<impl Wire>) -> Result<Vec<u8>> {
    outcome.map(|value| wire::encode(&value))
}

fn unknown(operation: &str) -> Error {
    Error::unimplemented(format!("the scheme's plugin is too old for {operation}"))
}

pub(super) fn on_names(request: &[u8], opened: &mut Option<OpenFile>) -> Result<Vec<u8>> {
    let (operation, uri, more): Request = wire::decode(request)?;
    let (mount, uri) = commands::locate(&uri)?;
    let (fs, uri) = (mount.filesystem()?, uri.as_uri());
    let mut keep = |file| {
        *opened = Some(file);
        Ok(Vec::new())
    };
    let writer = |file, durability| {
        OpenFile::Writer(
            Writer::new(&mount, uri, file, durability),
            Process::current(),
        )
    };
    match (&*operation, &*more) {
        ("stat", []) => encoded(fs.stat(uri)),
        ("exists", []) => encoded(fs.exists(uri)),
        ("is_dir", []) => encoded(fs.is_dir(uri)),
        ("list", []) => encoded(fs.list(uri)),
        ("publishes_on_close", []) => encoded(Ok(fs.publishes_on_close(uri))),
        ("create_dir", []) => encoded(fs.create_dir(uri)),
        ("create_dir_all", []) => encoded(fs.create_dir_all(uri)),
        ("delete_file", []) => encoded(fs.delete_file(uri)),
        ("delete_dir", []) => encoded(fs.delete_dir(uri)),
        ("delete_all", []) => encoded(Ok(fs.delete_all(uri))),
        ("copy", [to]) => encoded(queries::copy(fs, uri, mount.parse(to)?.as_uri())),
        ("rename", [to]) => encoded(queries::rename(fs, uri, mount.parse(to)?.as_uri())),
        ("glob", segments) => encoded(queries::glob(fs, &Pattern::beneath(uri, segments)?)),
        ("open_read", []) => keep(OpenFile::Reader(Reader::open(&mount, fs, uri)?)),
        ("open_write", []) => keep(writer(fs.open_write(uri)?, Durability::Flushed)),
        ("open_append", []) => keep(writer(fs.open_append(uri)?, Durability::Buffered)),
        _ => Err(unknown(&operation)),
    }
}

impl OpenFile {
    pub fn read(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<Vec<u8>> {
        let Self::Reader(reader) = self else {
            return Err(unknown("reading from a writer"));
        };
        reader.read(offset, buf)?;
        encoded(Ok((buf.filled().len() as u64, buf.metadata())))
    }

    pub fn write(&self, operation: &[u8], bytes: &[u8]) -> Result<Vec<u8>> {
        let done = |()| Vec::new();
        let outcome = match (self, operation) {
            (Self::Writer(writer, _), b"append") => writer.append(bytes).map(done),
            (Self::Writer(writer, _), b"flush") => writer.flush().map(done),
            (Self::Writer(writer, _), b"sync") => writer.sync().map(done),
            (Self::Writer(writer, _), b"close") => writer.close().map(done),
            (Self::Writer(writer, _), b"tell") => {
                (writer.tell()).map(|len| wire::encode(&len.unsigned_abs()))
            }
            _ => return Err(unknown(&String::from_utf8_lossy(operation))),
        };
        outcome.map_err(Failure::into_error)
    }

    /// A writer that has had no close is abandoned.
    pub fn release(self) {
        match self {
            Self::Reader(reader) => reader.release(),
            Self::Writer(writer, opener) if opener.is_current() => drop(writer),
            // The buffers and any upload are the parent's.
            inherited => std::mem::forget(inherited),
        }
    }
}
