//! Keeps blocks of files in memory, for all readers to share.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::caching::{self, Backend, Cache};
use super::changes::{Watch, unique_id};
use super::clock::{self, Clock};
use super::fetched::Fetched;
use super::lru::Lru;
use super::{fetch_size, lock};
use crate::raw::ReadMetadata;
use crate::{
    ByteSize, Error, Filesystem, Metadata, Options, RandomAccessFile, ReadBuf, Result, Stats, Uri,
    UriBuf, Version,
};

/// What a block counts as at the least, so that tiny files pay for their bookkeeping.
const SMALLEST_WEIGHT: u64 = 512;

/// A layer that keeps recently read blocks, within one budget for all files.
///
/// Opening a file costs a `stat`, and the blocks that the reader shares are those of that
/// [version](Metadata::with_version). Readers that want the same block share one fetch. Neither an
/// error nor the end of a file is kept, so a reader sees its file grow.
///
/// Where files can be replaced while they are read, the backend should
/// [name the version](ReadBuf::set_version) of each read. Nothing else shows that a block from the
/// cache and a fresh one do not belong together.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BlockCache {
    capacity: ByteSize,
    block_size: ByteSize,
    max_staleness: Duration,
}

impl BlockCache {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            capacity: ByteSize::mib(256),
            block_size: ByteSize::mib(1),
            max_staleness: Duration::from_secs(60),
        }
    }

    /// How much is kept. A larger read bypasses the cache, and zero turns the layer off.
    ///
    /// The option is `block_cache_capacity`, and the default 256 MiB.
    pub const fn capacity(mut self, size: ByteSize) -> Self {
        self.capacity = size;
        self
    }

    /// How much is fetched at a time.
    ///
    /// The option is `block_cache_block_size`, and the default 1 MiB.
    pub const fn block_size(mut self, size: ByteSize) -> Self {
        self.block_size = size;
        self
    }

    /// How long another process's change can go unseen by an open reader.
    ///
    /// After that, a `stat` confirms the file's version; with no version, its blocks are dropped.
    /// The option is `block_cache_max_staleness`, and the default 60 s.
    pub const fn max_staleness(mut self, age: Duration) -> Self {
        self.max_staleness = age;
        self
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let block_size = fetch_size(options, "block_cache_block_size", self.block_size)?;
        let settings = Self {
            capacity: options.size("block_cache_capacity", self.capacity, block_size)?,
            block_size,
            max_staleness: options.fixed("block_cache_max_staleness", self.max_staleness)?,
        };
        if (1..settings.block_size.bytes()).contains(&settings.capacity.bytes()) {
            return Err(Error::invalid_argument(
                "the option block_cache_capacity must be 0, or at least block_cache_block_size",
            ));
        }
        Ok(settings.build(fs, clock::system(), options.stats()))
    }

    pub(super) fn build(
        self,
        fs: impl Filesystem,
        clock: Arc<dyn Clock>,
        stats: Stats,
    ) -> Box<dyn Filesystem> {
        if self.capacity.bytes() == 0 {
            return Box::new(fs);
        }
        let blocks = Blocks {
            settings: self,
            clock,
            kept: Mutex::new(Lru::new(self.capacity.bytes())),
        };
        caching::wrap(fs, blocks, stats)
    }
}

impl Default for BlockCache {
    fn default() -> Self {
        Self::new()
    }
}

struct Blocks {
    settings: BlockCache,
    clock: Arc<dyn Clock>,
    /// By the id of a view and the offset.
    kept: Mutex<Lru<(u64, u64), Arc<Block>>>,
}

struct Block {
    /// The first reader to need it fetches it, and any others wait.
    contents: OnceLock<Result<Fetched>>,
    /// Lets a reader that opens the file later find the same view.
    _watch: Arc<Watch>,
}

/// One state of a file, as a reader sees it.
#[derive(Clone)]
struct View {
    /// That of the watch, if all who opened this version share the view.
    id: u64,
    watch: Arc<Watch>,
    /// What `stat` said before the file was opened. A private view has none.
    opened_as: Option<Metadata>,
    /// The version that reads have shown.
    version: Option<Version>,
    valid_until: Duration,
}

impl Blocks {
    /// What tells one state of a file from another, and until when.
    fn identify(&self, metadata: &Metadata, now: Duration) -> (Version, Duration) {
        let staleness = self.settings.max_staleness;
        if let Some(version) = metadata.version() {
            return (version, now.saturating_add(staleness));
        }
        // A change can keep both the length and the time, so those hold for one period only.
        let length = staleness.as_nanos().max(1);
        let (period, elapsed) = (now.as_nanos() / length, now.as_nanos() % length);
        let start = now - Duration::from_nanos(elapsed as u64);
        let version = Version::new((metadata.len(), metadata.modified(), period));
        (version, start.saturating_add(staleness))
    }

    /// Also says whether this call fetched it.
    fn block(&self, file: &dyn RandomAccessFile, view: &View, start: u64) -> (Arc<Block>, bool) {
        let (key, size) = ((view.id, start), self.settings.block_size.bytes());
        let block = {
            let mut kept = lock(&self.kept);
            kept.get(&key).cloned().unwrap_or_else(|| {
                let block = Arc::new(Block {
                    contents: OnceLock::new(),
                    _watch: Arc::clone(&view.watch),
                });
                kept.insert(key, Arc::clone(&block), size);
                block
            })
        };
        let mut is_fresh = false;
        block.contents.get_or_init(|| {
            is_fresh = true;
            let fetched =
                Fetched::read(file, Vec::new(), start, size, view.left_from(start).max(1));
            let mut kept = lock(&self.kept);
            // It may have been evicted meanwhile.
            if kept.get(&key).is_some_and(|kept| Arc::ptr_eq(kept, &block)) {
                match fetched.as_ref().map(Fetched::len) {
                    Ok(0) | Err(_) => kept.remove(&key),
                    Ok(len) => {
                        let weight = len.max(SMALLEST_WEIGHT).min(size);
                        kept.insert(key, Arc::clone(&block), weight);
                    }
                }
            }
            fetched
        });
        (block, is_fresh)
    }
}

impl View {
    fn left_from(&self, offset: u64) -> u64 {
        let len = self.opened_as.as_ref().map_or(u64::MAX, Metadata::len);
        len.saturating_sub(offset)
    }
}

impl Cache for Blocks {
    fn open_read(
        self: Arc<Self>,
        backend: &Arc<Backend>,
        uri: Uri<'_>,
    ) -> Result<Box<dyn RandomAccessFile>> {
        // In this order, the file is never older than the version that its blocks are kept under.
        let now = self.clock.now();
        let metadata = backend.fs.stat(uri)?;
        let (identity, valid_until) = self.identify(&metadata, now);
        let watch = backend.changes.watch(uri, Some(identity));
        let file = backend.fs.open_read(uri)?;
        let view = View {
            id: watch.id,
            watch,
            opened_as: Some(metadata),
            version: None,
            valid_until,
        };
        Ok(Box::new(Reader {
            file,
            view: Mutex::new(view),
            uri: uri.to_buf(),
            blocks: self,
            backend: Arc::clone(backend),
        }))
    }

    fn clear(&self) {
        lock(&self.kept).clear();
    }
}

struct Reader {
    file: Box<dyn RandomAccessFile>,
    view: Mutex<View>,
    uri: UriBuf,
    blocks: Arc<Blocks>,
    backend: Arc<Backend>,
}

impl Reader {
    fn view(&self) -> View {
        let (view, now) = (lock(&self.view).clone(), self.blocks.clock.now());
        if !view.watch.is_current() {
            return self.leave(&view);
        }
        if now < view.valid_until {
            return view;
        }
        let version = view.opened_as.as_ref().and_then(Metadata::version);
        let stat = || self.backend.fs.stat(self.uri.as_uri());
        // If `stat` fails, the read goes to the backend, which gives its own verdict.
        if version.is_none() || !stat().is_ok_and(|present| present.version() == version) {
            return self.leave(&view);
        }
        lock(&self.view).valid_until = now.saturating_add(self.blocks.settings.max_staleness);
        view
    }

    /// Moves from an outdated view to a private one. An open file may go on serving the contents
    /// that it was opened with, so later readers must not get its blocks.
    fn leave(&self, outdated: &View) -> View {
        let mut view = lock(&self.view);
        if view.id == outdated.id {
            let (now, staleness) = (self.blocks.clock.now(), self.blocks.settings.max_staleness);
            *view = View {
                id: unique_id(),
                watch: self.backend.changes.watch(self.uri.as_uri(), None),
                opened_as: None,
                version: None,
                valid_until: now.saturating_add(staleness),
            };
        }
        view.clone()
    }

    /// The file is not what the view's blocks say, so nobody may use those any more.
    fn evict(&self, outdated: &View) {
        if outdated.opened_as.is_some() {
            outdated.watch.expire();
        }
        self.leave(outdated);
    }

    /// Whether bytes with these metadata go with those served before. Weak ones are never shared.
    fn agrees(&self, used: &View, metadata: &ReadMetadata) -> bool {
        let mut view = lock(&self.view);
        if view.id != used.id || metadata.is_weak && view.opened_as.is_some() {
            return false;
        }
        view.version = view.version.or(metadata.version);
        !metadata.is_other_version_than(view.version)
    }
}

impl RandomAccessFile for Reader {
    /// Serves one block. If the next is of another version, the SDK starts the read over.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let (view, settings) = (self.view(), self.blocks.settings);
        let wanted = view.left_from(offset).min(buf.remaining() as u64);
        let mut expects_end = view.left_from(offset) == 0;
        if !expects_end && wanted <= settings.capacity.bytes() {
            let start = offset - offset % settings.block_size.bytes();
            let (block, is_fresh) = self.blocks.block(&*self.file, &view, start);
            let fetched = block.contents.wait().as_ref().map_err(Error::clone)?;
            let agrees = self.agrees(&view, &fetched.metadata);
            if !agrees {
                self.evict(&view);
            }
            if (agrees || is_fresh) && fetched.serve(offset, is_fresh, buf) {
                if !is_fresh {
                    self.backend.count_hit();
                }
                return Ok(());
            }
            expects_end = true;
        }

        let added = buf.delegate(|rest| self.file.read_at(offset, rest))?;
        if !self.agrees(&view, &buf.metadata()) || expects_end && added > 0 {
            self.evict(&view);
        }
        Ok(())
    }
}
