//! Copying a file so that a failure costs neither the source nor the old destination.

use std::hash::{BuildHasher, RandomState};

use super::checks::{check_copy, have_same_bytes};
use super::delete::unless_missing;
use super::steps::{CHUNK_LEN, ended_early};
use crate::pin::{Pin, SAMPLE_LEN};
use crate::{Code, Filesystem, RandomAccessFile, ReadBuf, Result, Uri, UriBuf, WritableFile};

/// The default of [`Filesystem::copy`].
pub fn copy(fs: &(impl Filesystem + ?Sized), from: Uri<'_>, to: Uri<'_>) -> Result<()> {
    let Some(transfer) = check_copy(fs, from, to)? else {
        return Ok(());
    };
    let source = Source::open(fs, from, transfer.source.len())?;
    if fs.publishes_on_close(to) {
        return source.write(fs, to);
    }
    let Some(old) = transfer.destination else {
        return source.write_new(fs, to);
    };

    let backup = temporary_beside(to);
    let backup = backup.as_uri();
    if fs
        .delete_file(backup)
        .is_err_and(|error| error.code() == Code::Unimplemented)
    {
        return source.write(fs, to);
    }
    Source::open(fs, to, old.len())?.write_new(fs, backup)?;
    let result = source.write(fs, to);
    if let Err(error) = &result {
        let restore = || Source::open(fs, backup, old.len())?.write(fs, to);
        if !have_same_bytes(fs, backup, to).unwrap_or(false) && restore().is_err() {
            let message = format!("the old contents could not be restored, and are in {backup}");
            return Err(error.clone().context(message));
        }
    }
    discard(fs, backup);
    result
}

/// A file to copy. Its first chunk is read before the destination is touched.
struct Source<'a> {
    uri: Uri<'a>,
    file: Box<dyn RandomAccessFile>,
    expected_len: u64,
    chunk: Vec<u8>,
    chunk_len: usize,
    pin: Pin,
}

impl<'a> Source<'a> {
    fn open(fs: &(impl Filesystem + ?Sized), uri: Uri<'a>, expected_len: u64) -> Result<Self> {
        // One spare byte lets a single read find the end of a small file.
        let capacity = expected_len.saturating_add(1).clamp(4096, CHUNK_LEN as u64);
        let mut source = Self {
            uri,
            file: fs.open_read(uri).map_err(|error| error.at(uri))?,
            expected_len,
            chunk: vec![0; capacity as usize],
            chunk_len: 0,
            pin: Pin::new(SAMPLE_LEN),
        };
        source.read_chunk(fs, 0)?;
        Ok(source)
    }

    fn read_chunk(&mut self, fs: &(impl Filesystem + ?Sized), offset: u64) -> Result<()> {
        let mut buf = ReadBuf::new(&mut self.chunk);
        let read = match self.file.pin() {
            Some(_) => self.file.read_full(offset, &mut buf),
            None => (self.pin).read(&*self.file, &|| fs.open_read(self.uri), offset, &mut buf),
        };
        read.map_err(|error| error.at(self.uri))?;
        self.chunk_len = buf.filled().len();
        let end = offset + self.chunk_len as u64;
        if buf.remaining() > 0 && end < self.expected_len {
            Err(ended_early(end, self.expected_len).at(self.uri))
        } else {
            Ok(())
        }
    }

    fn write(self, fs: &(impl Filesystem + ?Sized), to: Uri<'_>) -> Result<()> {
        let writer = fs.open_write(to);
        writer
            .and_then(|writer| self.stream_into(fs, writer))
            .map_err(|error| error.at(to))
    }

    /// Writes where nothing was, and leaves nothing there on failure.
    fn write_new(self, fs: &(impl Filesystem + ?Sized), to: Uri<'_>) -> Result<()> {
        let writer = fs.open_write(to).map_err(|error| error.at(to))?;
        self.stream_into(fs, writer).map_err(|error| {
            discard(fs, to);
            error.at(to)
        })
    }

    fn stream_into(
        mut self,
        fs: &(impl Filesystem + ?Sized),
        mut writer: Box<dyn WritableFile>,
    ) -> Result<()> {
        let mut offset = 0;
        while self.chunk_len > 0 {
            writer.append(&self.chunk[..self.chunk_len])?;
            if self.chunk_len < self.chunk.len() {
                break;
            }
            offset += self.chunk_len as u64;
            self.read_chunk(fs, offset)?;
        }
        writer.close()
    }
}

/// An unused name in the same directory. Its length is fixed, as `uri`'s may be at the limit.
pub(super) fn temporary_beside(uri: Uri<'_>) -> UriBuf {
    // A forked child inherits the hasher's keys, so mix in the process.
    let random = RandomState::new().hash_one(std::process::id());
    uri.parent()
        .unwrap_or(uri)
        .join(format!(".tf-plugin-{random:016x}.tmp"))
}

/// Deletes a file of our own making. Failing to costs space and no data, so it only warns.
pub(super) fn discard(fs: &(impl Filesystem + ?Sized), uri: Uri<'_>) {
    if let Err(error) = unless_missing(fs.delete_file(uri)) {
        log::warn!("could not remove the leftover {uri}: {}", error.chain());
    }
}
