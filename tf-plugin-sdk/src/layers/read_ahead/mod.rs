//! Fetches what a reader is about to want, in parallel.

mod chunk;
mod pool;
mod reader;

use std::sync::Arc;

use self::pool::Pool;
use self::reader::Reader;
use super::caching::{self, Backend, Cache};
use super::plan::{Limits, Memory};
use super::{fetch_size, positive};
use crate::{ByteSize, Filesystem, Options, RandomAccessFile, Result, Uri};

/// A layer that hides the delay of each read by fetching ahead, on several threads.
///
/// | Reads | Become |
/// |---|---|
/// | The first, if small | One fetch of [`min_fetch`](Self::min_fetch) |
/// | In sequence, or nearly | A window of parallel fetches, which grows while the reader has to wait |
/// | Large | Parallel ranges |
/// | Small and at random | The same reads |
///
/// The layer makes no `stat`, and never remembers the end of a file, so a reader sees it grow. It
/// works best if the backend's reads give the file's [length](crate::ReadBuf::set_file_len) and
/// [version](crate::ReadBuf::set_version).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ReadAhead {
    min_fetch: ByteSize,
    chunk_size: ByteSize,
    concurrency: usize,
    memory: ByteSize,
}

impl ReadAhead {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            min_fetch: ByteSize::kib(64),
            chunk_size: ByteSize::mib(4),
            concurrency: 16,
            memory: ByteSize::mib(128),
        }
    }

    /// The least that is fetched for a file's first read, or for one in sequence.
    ///
    /// The option is `read_ahead_min_fetch`, and the default 64 KiB.
    pub const fn min_fetch(mut self, size: ByteSize) -> Self {
        self.min_fetch = size;
        self
    }

    /// The most that one of the parallel fetches asks for.
    ///
    /// The option is `read_ahead_chunk_size`, and the default 4 MiB.
    pub const fn chunk_size(mut self, size: ByteSize) -> Self {
        self.chunk_size = size;
        self
    }

    /// How many threads fetch ahead, for all files together. With 1 there are none, and no read is
    /// split.
    ///
    /// The option is `read_ahead_concurrency`, and the default 16.
    pub const fn concurrency(mut self, count: usize) -> Self {
        self.concurrency = count;
        self
    }

    /// How much all readers may hold together, counting those of the plugin's other schemes.
    ///
    /// Readers share it evenly, and one that finds none left reads directly. Zero turns the layer
    /// off. The option is `read_ahead_memory`, and the default 128 MiB.
    pub const fn memory(mut self, size: ByteSize) -> Self {
        self.memory = size;
        self
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let min_fetch = options.fixed("read_ahead_min_fetch", self.min_fetch)?;
        let chunk_size = fetch_size(options, "read_ahead_chunk_size", self.chunk_size)?;
        // Whoever asks for small chunks may mean the small memory too.
        let least_memory = chunk_size.min(ByteSize::kib(64));
        let settings = Self {
            min_fetch,
            chunk_size,
            concurrency: positive(options, "read_ahead_concurrency", self.concurrency)?,
            memory: options.size("read_ahead_memory", self.memory, least_memory)?,
        };
        Ok(settings.build(fs, Memory::of_process()))
    }

    pub(super) fn build(self, fs: impl Filesystem, memory: Arc<Memory>) -> Box<dyn Filesystem> {
        if self.memory.bytes() == 0 {
            return Box::new(fs);
        }
        let (min_fetch, chunk_size) = (self.min_fetch.bytes(), self.chunk_size.min(self.memory));
        let fetcher = Fetcher {
            limits: Limits::new(
                min_fetch,
                chunk_size.bytes(),
                self.concurrency,
                self.memory.bytes(),
            ),
            memory,
            pool: Pool::new(self.concurrency),
        };
        // What it serves was fetched for that reader, so it has no hits to count.
        caching::wrap(fs, fetcher, Default::default())
    }
}

impl Default for ReadAhead {
    fn default() -> Self {
        Self::new()
    }
}

/// What the readers of one filesystem share.
struct Fetcher {
    limits: Limits,
    memory: Arc<Memory>,
    pool: Pool,
}

impl Cache for Fetcher {
    fn open_read(
        self: Arc<Self>,
        backend: &Arc<Backend>,
        uri: Uri<'_>,
    ) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(Reader::open(self, backend, uri)?))
    }
}
