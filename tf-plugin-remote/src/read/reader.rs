//! An open file: carries out what its window decides, with no lock held while it waits.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tf_plugin_sdk::{Code, Error, RandomAccessFile, ReadBuf, Result, Version};

use super::chunk::{Chunk, Fetcher};
use super::look::{Look, RecentStats};
use super::window::{Source, Window};
use crate::client::Watch;
use crate::runtime::block_on;
use crate::store::{Key, Object};
use crate::support::lock;

/// A first read that comes later than this after the open asks the server again.
const READ_WITHIN: Duration = Duration::from_millis(100);

pub struct Reader {
    fetcher: Arc<Fetcher>,
    stats: Arc<RecentStats>,
    key: Key,
    is_immutable: bool,
    window: Arc<Mutex<Window>>,
    state: Mutex<State>,
    /// Whether `state.sized_by` is set, for reading without the lock.
    is_sized: AtomicBool,
    scanned: Arc<AtomicU64>,
}

struct State {
    watch: Arc<Watch>,
    /// Until the first read.
    opened: Option<Opened>,
    /// The `stat` that told the caller how much to read, until that read is done.
    sized_by: Option<Look>,
}

struct Opened {
    version: Version,
    /// When the server last confirmed that version.
    confirmed: Instant,
    earlier_stat: Option<Look>,
}

/// One call of `read_at`.
struct Read<'a, 'b> {
    buf: &'a mut ReadBuf<'b>,
    position: u64,
    /// A chunk that was planned from then on is fresh enough to tell of the end of the file.
    /// `None` admits the chunks that the open fetched.
    began: Option<Instant>,
    version: Option<Version>,
}

/// Whether a read goes on.
type Flow = std::ops::ControlFlow<()>;

impl Reader {
    pub fn new(
        fetcher: &Arc<Fetcher>,
        stats: &Arc<RecentStats>,
        look: Look,
        earlier_stat: Option<Look>,
    ) -> Self {
        let is_immutable = fetcher.client.catalog(&look.key).is_some();
        let version = (!is_immutable).then(|| look.object.version());
        let window = Window::new(look.object.len(), version, &look.chunks);
        let opened = Opened {
            version: look.object.version(),
            confirmed: look.taken,
            earlier_stat,
        };
        Self {
            fetcher: Arc::clone(fetcher),
            stats: Arc::clone(stats),
            key: look.key,
            is_immutable,
            window: fetcher.memory.register(window),
            state: Mutex::new(State {
                watch: look.watch,
                opened: Some(opened),
                sized_by: None,
            }),
            is_sized: AtomicBool::new(false),
            scanned: look.scanned,
        }
    }

    /// Drops what has gone stale. Returns when the read began, or `None` if it is a first read that
    /// may rely on what the open fetched.
    fn begin(&self, offset: u64, len: usize) -> Option<Instant> {
        let mut state = lock(&self.state);
        let mut is_prompt = false;
        if let Some(mut opened) = state.opened.take() {
            // `GFile.read` asks for the size after the open, and `read_file` before it.
            let later_stat = self.stats.take(&self.key);
            if let Some(stat) = &later_stat {
                if stat.object.version() != opened.version {
                    let version = Some(stat.object.version());
                    *lock(&self.window) = Window::new(stat.object.len(), version, &stat.chunks);
                    state.watch = Arc::clone(&stat.watch);
                }
                opened.confirmed = stat.taken;
            }
            let is_whole_read = |stat: &Look| offset == 0 && len as u64 == stat.object.len();
            state.sized_by = later_stat.or(opened.earlier_stat.filter(is_whole_read));
            self.is_sized.store(state.sized_by.is_some(), Relaxed);
            is_prompt = self.is_immutable || opened.confirmed.elapsed() <= READ_WITHIN;
            if !is_prompt {
                lock(&self.window).discard();
            }
        }
        let has_changed = !state.watch.is_current();
        if has_changed {
            state.watch = self.fetcher.client.watch(&self.key);
            lock(&self.window).discard();
        }
        (!is_prompt || has_changed).then(Instant::now)
    }

    fn serve(&self, chunk: &Chunk, read: &mut Read<'_, '_>) -> Result<Flow> {
        let is_fresh = read.began.is_none_or(|began| chunk.planned >= began);
        let was_done = chunk.is_done();
        let fetched = match chunk.wait() {
            Ok(fetched) => fetched,
            Err(error) => {
                lock(&self.window).discard();
                // A failure from before this read began may have passed.
                let is_old = was_done && read.began.is_none_or(|began| chunk.planned < began);
                read.began.get_or_insert_with(Instant::now);
                return if is_old {
                    Ok(Flow::Continue(()))
                } else {
                    Err(error)
                };
            }
        };
        let (object, version) = (&fetched.object, fetched.object.version());
        // Parallel fetches end in any order, so a chunk that differs could be the older one.
        if !lock(&self.window).observe(object, version) {
            let is_ours = read.began.is_some() && is_fresh;
            read.began.get_or_insert_with(Instant::now);
            if !is_ours {
                return Ok(Flow::Continue(()));
            }
        }
        if read.version.is_some_and(|before| before != version) {
            // The SDK will ask for the rest, see the new version and start the read over.
            return Ok(Flow::Break(()));
        }
        let rest = fetched
            .bytes
            .get((read.position - chunk.start()) as usize..);
        let added = read.buf.put(rest.unwrap_or_default());
        if added == 0 && !is_fresh {
            return Ok(Flow::Continue(()));
        }
        self.deliver(read, added, object, version, is_fresh)
    }

    fn fetch_directly(&self, end: u64, read: &mut Read<'_, '_>) -> Result<Flow> {
        if read.version.is_some() {
            // The bytes may be of another version, which only a call of their own can say.
            return Ok(Flow::Break(()));
        }
        let mut added = 0;
        let put = |bytes: &[u8]| added += read.buf.put(bytes);
        let object = block_on(self.fetcher.client.fetch(
            &crate::client::OpenedFile::new(&self.key),
            read.position..end,
            put,
        ))?
        .object;
        let version = object.version();
        lock(&self.window).observe(&object, version);
        self.deliver(read, added, &object, version, true)
    }

    /// Asks whether the file has grown.
    fn check_end(&self, read: &mut Read<'_, '_>) -> Result<Flow> {
        let client = &self.fetcher.client;
        let known = client.catalog(&self.key);
        let object = match known
            .and_then(|catalog| catalog.answer(&self.key))
            .flatten()
        {
            Some(object) if object.len() <= read.position => {
                read.buf.set_end_of_file();
                return Ok(Flow::Break(()));
            }
            _ => block_on(crate::client::OpenedFile::new(&self.key).head(client))?,
        };
        let version = object.version();
        lock(&self.window).observe(&object, version);
        if read.version.is_some_and(|before| before != version) {
            Ok(Flow::Break(()))
        } else if read.position < object.len() {
            Ok(Flow::Continue(()))
        } else {
            self.deliver(read, 0, &object, version, true)
        }
    }

    /// Says what the `added` bytes are from, and whether the file ends after them.
    fn deliver(
        &self,
        read: &mut Read<'_, '_>,
        added: usize,
        object: &Object,
        version: Version,
        is_fresh: bool,
    ) -> Result<Flow> {
        if object.is_dir() {
            return Err(Error::failed_precondition("is a directory"));
        }
        self.check_size(object)?;
        read.position += added as u64;
        read.version = Some(version);
        read.buf.set_version(version);
        read.buf.set_file_len(object.len());
        if is_fresh && read.position >= object.len() {
            read.buf.set_end_of_file();
            return Ok(Flow::Break(()));
        }
        Ok(Flow::Continue(()))
    }

    /// The caller takes as many bytes as `stat` reported. If the file has been replaced by one of
    /// another length, those would be a cut file.
    fn check_size(&self, object: &Object) -> Result<()> {
        if !self.is_sized.load(Relaxed) {
            return Ok(());
        }
        let is_other = |stat: &mut Look| stat.object.len() != object.len();
        let (stat, client) = (
            lock(&self.state).sized_by.take_if(is_other),
            &self.fetcher.client,
        );
        match stat {
            Some(stat) if !stat.has_grown_into(object, client)? => {
                (client.catalog(&self.key)).inspect(|catalog| catalog.forget(&self.key));
                let message = "the file was replaced between asking for its size and reading it";
                Err(Error::new(Code::Aborted, message))
            }
            _ => Ok(()),
        }
    }
}

impl RandomAccessFile for Reader {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        // No file is that long, and within it the window's sums cannot overflow.
        if buf.remaining() == 0 || offset > i64::MAX as u64 {
            return Ok(());
        }
        let end = offset + buf.remaining() as u64;
        let began = self.begin(offset, buf.remaining());
        let mut read = Read {
            buf,
            position: offset,
            began,
            version: None,
        };
        let mut flow = Flow::Continue(());
        while flow.is_continue() && read.position < end {
            let source = lock(&self.window).step(read.position..end, &self.fetcher, &self.key);
            flow = match source {
                Source::Chunk(chunk) => self.serve(&chunk, &mut read)?,
                Source::Direct(end) => self.fetch_directly(end, &mut read)?,
                Source::End => self.check_end(&mut read)?,
            };
        }
        if offset <= self.scanned.load(Relaxed) {
            self.scanned.fetch_max(read.position, Relaxed);
        }
        let is_done = read.position == end || read.buf.is_end_of_file();
        if is_done && self.is_sized.swap(false, Relaxed) {
            lock(&self.state).sized_by = None;
        }
        Ok(())
    }
}
