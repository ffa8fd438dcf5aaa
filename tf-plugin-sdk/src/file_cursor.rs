//! `Read` and `Seek` over an open file.

use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use crate::{Error, RandomAccessFile, ReadBuf, Result};

const BUFFER_LEN: usize = 256 << 10;

/// A file, or one range of it, as [`Read`], [`BufRead`] and [`Seek`] for a library that parses it.
///
/// ```
/// use std::io::{BufRead, Seek, SeekFrom};
/// use tf_plugin_sdk::FileCursor;
///
/// let mut cursor = FileCursor::new("head\nbody\ntail\n", 15).slice(5..15)?;
/// cursor.seek(SeekFrom::End(-5))?;
/// assert_eq!(cursor.lines().next().unwrap()?, "tail");
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
///
/// - Small reads are buffered, but never beyond the range. A clone or a slice is cheap: it shares
///   the file and what is buffered, and has its own position.
/// - `?` turns its [`io::Error`] back into the file's own [`Error`], with its code.
/// - A file that ends before the range does is `DATA_LOSS`.
/// - It is a [`RandomAccessFile`] too, so a slice can be given to TensorFlow.
#[derive(Clone)]
pub struct FileCursor {
    file: Arc<dyn RandomAccessFile>,
    /// Where the range starts in the file.
    start: u64,
    len: u64,
    position: u64,
    buffer: Arc<Vec<u8>>,
    /// Where the buffer starts in the file.
    buffer_start: u64,
}

impl FileCursor {
    /// A cursor at the start of a file of `len` bytes.
    pub fn new(file: impl RandomAccessFile, len: u64) -> Self {
        Self {
            file: Arc::new(file),
            start: 0,
            len,
            position: 0,
            buffer: Arc::default(),
            buffer_start: 0,
        }
    }

    /// A cursor whose whole file is `range` of this one's. One that does not fit is `DATA_LOSS`.
    pub fn slice(&self, range: Range<u64>) -> Result<Self> {
        if range.start > range.end || range.end > self.len {
            let message = format!("the bytes {range:?} do not lie within {} bytes", self.len);
            return Err(Error::data_loss(message));
        }
        Ok(Self {
            start: self.start + range.start,
            len: range.end - range.start,
            position: 0,
            ..self.clone()
        })
    }

    fn left_from(&self, offset: u64) -> usize {
        usize::try_from(self.len.saturating_sub(offset)).unwrap_or(usize::MAX)
    }

    fn buffered_at(&self, offset: u64) -> &[u8] {
        let skip = (self.start.saturating_add(offset)).checked_sub(self.buffer_start);
        let rest = skip.and_then(|skip| self.buffer.get(usize::try_from(skip).ok()?..));
        let rest = rest.unwrap_or_default();
        &rest[..rest.len().min(self.left_from(offset))]
    }

    fn cut_short(&self, offset: u64) -> Error {
        let (end, expected) = (self.start + offset, self.start + self.len);
        Error::data_loss(format!(
            "the file has no byte {end}, and should have at least {expected}"
        ))
    }
}

impl RandomAccessFile for FileCursor {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let wanted = self.left_from(offset).min(buf.remaining());
        if wanted == 0 || buf.put(self.buffered_at(offset)) > 0 {
            return Ok(());
        }
        match buf.limit(wanted as u64, |it| {
            self.file.read_at(self.start + offset, it)
        })? {
            0 => Err(self.cut_short(offset)),
            _ => Ok(()),
        }
    }

    fn is_fork_safe(&self) -> bool {
        self.file.is_fork_safe()
    }
}

impl BufRead for FileCursor {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let wanted = self.left_from(self.position).min(BUFFER_LEN);
        if wanted > 0 && self.buffered_at(self.position).is_empty() {
            let start = self.start + self.position;
            (self.buffer, self.buffer_start) = (self.file.read_vec(start, wanted)?.into(), start);
            if self.buffer.is_empty() {
                return Err(self.cut_short(self.position).into());
            }
        }
        Ok(self.buffered_at(self.position))
    }

    fn consume(&mut self, len: usize) {
        self.position = self.position.saturating_add(len as u64);
    }
}

impl Read for FileCursor {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        if (1..BUFFER_LEN).contains(&space.len()) {
            self.fill_buf()?;
        }
        let mut buf = ReadBuf::new(space);
        self.read_at(self.position, &mut buf)?;
        self.consume(buf.filled().len());
        Ok(buf.filled().len())
    }
}

impl Seek for FileCursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.len.checked_add_signed(distance),
        };
        let outside = || io::Error::new(io::ErrorKind::InvalidInput, "a seek left the file");
        self.position = position.ok_or_else(outside)?;
        Ok(self.position)
    }
}

impl fmt::Debug for FileCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FileCursor")
            .field("len", &self.len)
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
