//! A reader made from any [`Read`] that can start again.

use std::fmt;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Code, Error, RandomAccessFile, ReadBuf, Result};

/// How many places in the file can be read in turn, each without starting again.
const MOST_STREAMS: usize = 8;

/// Makes a [`RandomAccessFile`] of a stream that cannot seek, such as a decompressor.
///
/// ```
/// use std::io::{Read, repeat};
/// use tf_plugin_sdk::{StreamReader, prelude::*};
///
/// let file: Box<dyn RandomAccessFile> = Box::new(StreamReader::new(5, || Ok(repeat(7).take(5))));
/// assert_eq!(file.read_vec(3, 10)?, [7, 7]);
/// # Ok::<(), Error>(())
/// ```
///
/// - A read skips forward in the nearest stream, or else opens a new one. So memory does not grow
///   with the file, and going back costs all that lies before.
/// - The last byte is delivered only once the stream has ended, which is when a decoder checks its
///   checksum. TensorFlow itself often reads no further than that byte.
/// - A stream that is shorter or longer than stated, or whose input is invalid, is `DATA_LOSS`.
pub struct StreamReader<R> {
    len: u64,
    open: Box<dyn Fn() -> Result<R> + Send + Sync>,
    /// With their positions. The last was used last.
    idle: Mutex<Vec<(u64, R)>>,
}

impl<R: Read + Send + 'static> StreamReader<R> {
    /// A file of `len` bytes, which each stream from `open` gives from the start.
    pub fn new(len: u64, open: impl Fn() -> Result<R> + Send + Sync + 'static) -> Self {
        Self {
            len,
            open: Box::new(open),
            idle: Mutex::default(),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(u64, R)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_nearest(&self, offset: u64) -> Option<(u64, R)> {
        let mut idle = self.idle();
        let before = (0..idle.len()).filter(|&index| idle[index].0 <= offset);
        let nearest = before.max_by_key(|&index| idle[index].0)?;
        Some(idle.remove(nearest))
    }

    fn keep(&self, position: u64, stream: R) {
        let mut idle = self.idle();
        if idle.len() == MOST_STREAMS {
            idle.remove(0);
        }
        idle.push((position, stream));
    }

    fn failure(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::data_loss(format!(
                "the data ends before its stated {} bytes do",
                self.len
            )),
            // It is what flate2 and others say of damaged data.
            io::ErrorKind::InvalidInput => Error::wrap(Code::DataLoss, error),
            _ => error.into(),
        })
    }
}

impl<R: Read + Send + 'static> RandomAccessFile for StreamReader<R> {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        // An empty file has no last byte whose read would check the stream.
        if offset >= self.len.max(1) || buf.remaining() == 0 {
            return Ok(());
        }
        let nearest = self.take_nearest(offset);
        let (position, mut stream) = nearest.map_or_else(|| (self.open)().map(|it| (0, it)), Ok)?;
        let skip = |stream: &mut R, len| {
            io::copy(&mut stream.take(len), &mut io::sink()).map_err(|error| self.failure(error))
        };
        if skip(&mut stream, offset - position)? < offset - position {
            return Err(self.failure(io::ErrorKind::UnexpectedEof.into()));
        }
        let added = buf.limit(self.len - offset, |part| {
            let filled = part.fill_with(|space| stream.read_exact(space).map(|()| space.len()));
            filled.map(drop).map_err(|error| self.failure(error))
        })?;
        match offset + added as u64 {
            end if end < self.len => self.keep(end, stream),
            end if skip(&mut stream, 1)? > 0 => {
                let message = format!("the data goes on beyond its stated {end} bytes");
                return Err(Error::data_loss(message));
            }
            _ => buf.set_end_of_file(),
        }
        Ok(())
    }
}

impl<R> fmt::Debug for StreamReader<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reader = formatter.debug_struct("StreamReader");
        reader.field("len", &self.len).finish_non_exhaustive()
    }
}
