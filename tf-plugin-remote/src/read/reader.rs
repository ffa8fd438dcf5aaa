//! An open file: carries out what its window decides, with no lock held while it waits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tf_plugin_sdk::layers::plan::{Chunk as _, Source, Window};
use tf_plugin_sdk::{Error, RandomAccessFile, ReadBuf, Result, Version};

use super::chunk::{Chunk, FileFetcher};
use crate::client::{Freshness, Origin, Requester};
use crate::runtime::block_on;
use crate::store::{Key, Object};
use crate::support::lock;

pub struct Reader {
    fetcher: FileFetcher,
    is_immutable: bool,
    /// It is locked before the window.
    state: Mutex<State>,
    window: Arc<Mutex<Window<Chunk>>>,
    /// How far the file has been read from its start.
    scanned: Arc<AtomicU64>,
}

struct State {
    /// What the chunks are from, for as long as its freshness holds.
    object: Object,
    freshness: Arc<Freshness>,
    /// The name under which the object's bytes go out, once there have been any.
    version: Option<Version>,
    /// What stood in for that in the latest read.
    hash: Option<Version>,
    /// False once the tag has changed and the length has not. The server may give a new one each
    /// time, and if the file has really changed, reading it again shows that.
    trusts_tags: bool,
    /// The first read to cross the end finds it where the open did. Later ones ask.
    asks_at_end: bool,
}

impl Reader {
    pub fn new(
        fetcher: FileFetcher,
        (object, freshness): (Object, Arc<Freshness>),
        chunks: Vec<Arc<Chunk>>,
        scanned: Arc<AtomicU64>,
    ) -> Self {
        let catalog = &fetcher.shared.client.catalog;
        Self {
            is_immutable: catalog.immutable_prefix(&fetcher.file.key).is_some(),
            window: Window::new(&fetcher.shared.memory, Some(object.len()), chunks),
            state: Mutex::new(State {
                object,
                freshness,
                version: None,
                hash: None,
                trusts_tags: true,
                asks_at_end: false,
            }),
            fetcher,
            scanned,
        }
    }

    fn client(&self) -> &Requester {
        &self.fetcher.shared.client
    }

    fn key(&self) -> &Key {
        &self.fetcher.file.key
    }

    fn step(&self, offset: u64, len: usize) -> Source<Chunk> {
        let (mut state, mut window) = (lock(&self.state), lock(&self.window));
        if !state.freshness.is_current() {
            (state.freshness, state.asks_at_end) =
                (self.client().catalog.freshness(self.key()), true);
            window.discard();
        }
        window.step(offset..offset + len as u64, &self.fetcher)
    }

    /// Returns whether the chunk answered the read.
    fn serve(&self, chunk: &Chunk, is_fresh: bool, at: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let is_old = !is_fresh && chunk.is_done();
        let fetched = match chunk.wait() {
            Ok(fetched) => fetched,
            Err(error) => {
                lock(&self.window).discard();
                // A failure from before this read began may have passed.
                return is_old.then_some(false).ok_or(error);
            }
        };
        // Parallel fetches end in any order, so a chunk that differs could be the older one.
        if !is_fresh && !self.observe(&mut lock(&self.state), &fetched.origin.object)? {
            return Ok(false);
        }
        let rest = fetched.bytes.get((at - chunk.start()) as usize..);
        let added = buf.put(rest.unwrap_or_default());
        self.describe(&fetched.origin, fetched.hash, at + added as u64, buf)?;
        Ok(added > 0 || is_fresh && at >= fetched.origin.object.len())
    }

    fn fetch_directly(&self, offset: u64, end: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let mut reached = offset;
        let put = |bytes: &[u8]| reached += buf.put(bytes) as u64;
        let origin = block_on(self.client().fetch(&self.fetcher.file, offset..end, put))?;
        self.describe(&origin, None, reached, buf)
    }

    /// Returns whether the file still ends at or before `offset`.
    fn ask_for_end(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let object = match self.client().catalog.recall(self.key()).flatten() {
            Some(object) => object,
            None => block_on(self.fetcher.file.head(self.client()))?,
        };
        let mut state = lock(&self.state);
        self.observe(&mut state, &object)?;
        let is_at_end = offset >= object.len();
        if is_at_end {
            state.asks_at_end = true;
            let version = state.hash.or(state.version);
            buf.set_version(version.unwrap_or_else(|| state.name_of(&object)));
            buf.set_file_len(object.len());
        }
        Ok(is_at_end)
    }

    /// Says what the bytes that end at `reached` are from.
    fn describe(
        &self,
        origin: &Origin,
        hash: Option<Version>,
        reached: u64,
        buf: &mut ReadBuf<'_>,
    ) -> Result<()> {
        let (object, mut state) = (&origin.object, lock(&self.state));
        self.observe(&mut state, object)?;
        let version = state.version.unwrap_or_else(|| state.name_of(object));
        (state.version, state.hash) = (Some(version), hash.filter(|_| !self.is_immutable));
        let is_strong = self.is_immutable || origin.is_strong && state.trusts_tags;
        match state.hash.or(is_strong.then_some(version)) {
            Some(version) => buf.set_version(version),
            None => buf.set_weak_version(version),
        }
        buf.set_file_len(object.len());
        if reached >= object.len() && buf.remaining() > 0 && !state.asks_at_end {
            state.asks_at_end = true;
            buf.set_end_of_file();
        }
        Ok(())
    }

    /// Moves to the version of the latest reply. If that is another, all chunks are dropped and the
    /// result is false.
    fn observe(&self, state: &mut State, object: &Object) -> Result<bool> {
        if object.is_dir() {
            return Err(Error::failed_precondition("is a directory"));
        }
        let is_as_long = object.len() == state.object.len();
        if is_as_long && (!state.trusts_tags || state.object.is_same_version(object)) {
            if state.object.tag().is_empty() && !object.tag().is_empty() {
                state.object = object.clone();
            }
            return Ok(true);
        }
        state.trusts_tags &= !is_as_long || state.version.is_none();
        (state.object, state.asks_at_end) = (object.clone(), false);
        (state.version, state.hash) = (None, None);
        let mut window = lock(&self.window);
        window.discard();
        window.set_len(Some(object.len()));
        if self.is_immutable {
            self.client().catalog.forget(self.key());
        }
        Ok(false)
    }
}

impl State {
    fn name_of(&self, object: &Object) -> Version {
        match self.trusts_tags {
            true => object.version(),
            false => Version::new(object.len()),
        }
    }
}

impl RandomAccessFile for Reader {
    /// Serves one chunk. The SDK calls again for the next.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let room = buf.remaining();
        // No file is that long, and within it the window's sums cannot overflow.
        let mut is_answered = room == 0 || offset > i64::MAX as u64;
        while !is_answered {
            is_answered = match self.step(offset, room) {
                Source::Fresh(chunk) => self.serve(&chunk, true, offset, buf)?,
                Source::Earlier(chunk) => self.serve(&chunk, false, offset, buf)?,
                Source::Direct(end) => self.fetch_directly(offset, end, buf).map(|()| true)?,
                Source::End => self.ask_for_end(offset, buf)?,
            };
        }
        if offset <= self.scanned.load(Relaxed) {
            let reached = offset + (room - buf.remaining()) as u64;
            self.scanned.fetch_max(reached, Relaxed);
        }
        Ok(())
    }
}
