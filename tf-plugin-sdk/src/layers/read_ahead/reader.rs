//! Carries out what a window decides, with no lock held.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Fetcher;
use super::chunk::Chunk;
use crate::layers::caching::Backend;
use crate::layers::changes::Watch;
use crate::layers::fetched::to_usize;
use crate::layers::lock;
use crate::layers::plan::{Chunk as _, Fetch, Limits, Source, Window};
use crate::raw::Filled;
use crate::{RandomAccessFile, ReadBuf, Result, Uri, UriBuf, Version};

pub(super) struct Reader {
    window: Arc<Mutex<Window<Chunk>>>,
    /// What the chunks are from, for as long as the watch is current. It is locked first.
    version: Mutex<(Option<Version>, Arc<Watch>)>,
    open: Arc<OpenFile>,
    uri: UriBuf,
    fetcher: Arc<Fetcher>,
}

/// A fetch in flight can outlast its reader.
struct OpenFile {
    file: Box<dyn RandomAccessFile>,
    /// Last, so that the filesystem outlives its files.
    backend: Arc<Backend>,
}

impl Reader {
    pub fn open(fetcher: Arc<Fetcher>, backend: &Arc<Backend>, uri: Uri<'_>) -> Result<Self> {
        let watch = backend.changes.watch(uri, None);
        let open = Arc::new(OpenFile {
            file: backend.fs.open_read(uri)?,
            backend: Arc::clone(backend),
        });
        Ok(Self {
            window: Window::new(&fetcher.memory, None, Vec::new()),
            version: Mutex::new((None, watch)),
            open,
            uri: uri.to_buf(),
            fetcher,
        })
    }

    fn step(&self, request: Range<u64>) -> Source<Chunk> {
        let (mut version, mut window) = (lock(&self.version), lock(&self.window));
        if !version.1.is_current() {
            *version = (
                None,
                self.open.backend.changes.watch(self.uri.as_uri(), None),
            );
            window.discard();
            window.set_len(None);
        }
        window.step(request, self)
    }

    /// Returns whether the chunk answered the read.
    fn serve(&self, chunk: &Chunk, is_fresh: bool, at: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let is_old = !is_fresh && chunk.is_done();
        let fetched = match chunk.fetch(&*self.open.file) {
            Ok(fetched) => fetched,
            Err(error) => {
                lock(&self.window).discard();
                // A failure from before this read began may have passed.
                return is_old.then_some(false).ok_or_else(|| error.clone());
            }
        };
        let filled = Filled {
            len: to_usize(fetched.len()),
            metadata: fetched.metadata,
        };
        // Parallel fetches end in any order, so a chunk that differs could be the older one.
        let agrees = self.observe(chunk.start(), filled);
        Ok((agrees || is_fresh) && fetched.serve(at, is_fresh, buf))
    }

    /// Takes note of what the backend gave from `offset` on. If that is of another version than
    /// what came before, all chunks are dropped and the result is false.
    fn observe(&self, offset: u64, filled: Filled) -> bool {
        let (mut version, mut window) = (lock(&self.version), lock(&self.window));
        let agrees = !filled.metadata.is_other_version_than(version.0);
        if !agrees {
            window.discard();
        }
        version.0 = filled.metadata.version.or(version.0);
        let reached = offset + filled.len as u64;
        let len = match filled.reaches_end() {
            true => Some(reached),
            false => (filled.metadata.file_len).or(window.known_len().filter(|_| agrees)),
        };
        window.set_len(len.filter(|&len| len >= reached));
        agrees
    }
}

impl Fetch<Chunk> for Reader {
    fn limits(&self) -> Limits {
        self.fetcher.limits
    }

    /// A chunk that is dropped before its turn is never fetched.
    fn start(&self, range: Range<u64>, needed_end: Option<u64>, limit: u64) -> Option<Arc<Chunk>> {
        let memory = self.fetcher.memory.claim(range.end - range.start, limit)?;
        let chunk = Chunk::new(range.clone(), needed_end.unwrap_or(range.end), memory);
        if needed_end.is_none() {
            let (chunk, open) = (Arc::downgrade(&chunk), Arc::downgrade(&self.open));
            self.fetcher.pool.offer(move || {
                if let Some((chunk, open)) = chunk.upgrade().zip(open.upgrade()) {
                    chunk.fetch(&*open.file);
                }
            });
        }
        Some(chunk)
    }
}

impl RandomAccessFile for Reader {
    /// Serves one chunk. The SDK calls again for the next.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        // No file is that long, and within it the window's sums cannot overflow.
        if buf.remaining() == 0 || offset > i64::MAX as u64 {
            return Ok(());
        }
        let len = match self.step(offset..offset + buf.remaining() as u64) {
            Source::Fresh(chunk) if self.serve(&chunk, true, offset, buf)? => return Ok(()),
            Source::Earlier(chunk) if self.serve(&chunk, false, offset, buf)? => return Ok(()),
            Source::Direct(end) => end - offset,
            _ => self.fetcher.limits.chunk_size,
        };
        let filled = buf.lend(to_usize(len), |part| self.open.file.read_at(offset, part))?;
        buf.set_metadata(filled.metadata);
        self.observe(offset, filled);
        Ok(())
    }
}
