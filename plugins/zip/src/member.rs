//! Reads one member, and checks it against its size and checksum.

use std::io::{Cursor, Read};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use flate2::{Crc, bufread::GzDecoder};
use tf_plugin_sdk::{FileCursor, StreamReader, prelude::*};
use zip::{CompressionMethod, read::ZipFileEntry};

/// A member up to this size is checked whole before any of it is delivered.
const SMALL: u64 = 256 << 10;

pub struct Member {
    /// From its header to the next.
    span: Range<u64>,
    packed_len: u64,
    len: u64,
    crc: u32,
    /// Or else why it cannot be read.
    is_deflated: Result<bool, &'static str>,
}

impl Member {
    pub fn new(entry: &ZipFileEntry<'_>, end: u64) -> Self {
        Self {
            span: entry.header_start()..end,
            packed_len: entry.compressed_size(),
            len: entry.size(),
            crc: entry.crc32(),
            is_deflated: match entry.compression() {
                _ if entry.encrypted() => Err("the member is encrypted"),
                _ if entry.is_symlink() => Err("the member is a symbolic link"),
                CompressionMethod::STORE => Ok(false),
                CompressionMethod::DEFLATE => Ok(true),
                _ => Err("the member is compressed, and not with deflate"),
            },
        }
    }

    pub fn open(&self, archive: &FileCursor) -> Result<Box<dyn RandomAccessFile>> {
        let is_deflated = self.is_deflated.map_err(Error::unimplemented)?;
        let (data, len, crc) = (self.data(archive)?, self.len, self.crc);
        let file: Box<dyn RandomAccessFile> = if is_deflated {
            // A gzip stream is the same data and checksum, and its decoder does the check.
            let header = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
            let trailer = (len << 32 | u64::from(crc)).to_le_bytes();
            let gzip = move || {
                Cursor::new(header)
                    .chain(data.clone())
                    .chain(Cursor::new(trailer))
            };
            Box::new(StreamReader::new(len, move || Ok(GzDecoder::new(gzip()))))
        } else if self.packed_len == len {
            let checked = Mutex::default();
            Box::new(Stored {
                data,
                len,
                crc,
                checked,
            })
        } else {
            return Err(Error::data_loss("the member is stored, with two sizes"));
        };
        Ok(match len {
            ..=SMALL => Box::new(file.read_vec(0, len as usize + 1)?),
            _ => file,
        })
    }

    /// What follows the member's header, name and extra field.
    fn data(&self, archive: &FileCursor) -> Result<FileCursor> {
        let (mut span, mut header) = (archive.slice(self.span.clone())?, [0; 30]);
        span.read_exact(&mut header)?;
        let [b'P', b'K', 3, 4, .., n0, n1, e0, e1] = header else {
            return Err(Error::data_loss("the member's header is damaged"));
        };
        let [name_len, extra_len] = [[n0, n1], [e0, e1]].map(u16::from_le_bytes).map(u64::from);
        let start = 30 + name_len + extra_len;
        span.slice(start..start.saturating_add(self.packed_len))
    }
}

/// Any range is one read. The checksum follows the reads that go through it in order.
struct Stored {
    data: FileCursor,
    len: u64,
    crc: u32,
    /// How many leading bytes have been read, and their checksum.
    checked: Mutex<(u64, Crc)>,
}

impl RandomAccessFile for Stored {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let before = buf.filled().len();
        self.data.read_at(offset, buf)?;
        let (done, crc) = &mut *self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = done.checked_sub(offset);
        if let Some(new) = seen.and_then(|seen| buf.filled()[before..].get(seen as usize..)) {
            crc.update(new);
            *done += new.len() as u64;
        }
        match *done == self.len && crc.sum() != self.crc {
            true => Err(Error::data_loss("the member does not match its checksum")),
            false => Ok(()),
        }
    }
}
