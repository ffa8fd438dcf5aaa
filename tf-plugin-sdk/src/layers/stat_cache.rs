//! Remembers what `stat` answered.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::caching::{self, Backend, Cache};
use super::changes::Watch;
use super::clock::{self, Clock};
use super::lock;
use super::lru::Lru;
use crate::raw::Filled;
use crate::{
    Entry, Filesystem, Metadata, Options, RandomAccessFile, ReadBuf, Result, Stats, Uri, UriBuf,
};

/// A layer that remembers the answers of [`stat`](Filesystem::stat) for a short time.
///
/// It also keeps what a listing says [with its entries](Entry::with_metadata), and forgets a file
/// once a read shows that it has changed. Errors are never kept, so a new file is seen at once.
///
/// Another process's change can go unseen for [`max_age`](Self::max_age). `GFile.read` reads as
/// many bytes as `stat` reports, so leave this layer out where others rewrite files in use.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct StatCache {
    max_age: Duration,
    max_entries: usize,
}

impl StatCache {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            max_age: Duration::from_secs(5),
            max_entries: 4096,
        }
    }

    /// How long an answer is used. Zero turns the layer off.
    ///
    /// The option is `stat_cache_max_age`, and the default 5 s.
    pub const fn max_age(mut self, age: Duration) -> Self {
        self.max_age = age;
        self
    }

    /// How many paths are kept. Zero turns the layer off.
    ///
    /// The option is `stat_cache_max_entries`, and the default 4,096.
    pub const fn max_entries(mut self, count: usize) -> Self {
        self.max_entries = count;
        self
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let settings = Self {
            max_age: options.fixed("stat_cache_max_age", self.max_age)?,
            max_entries: options.fixed("stat_cache_max_entries", self.max_entries)?,
        };
        Ok(settings.build(fs, clock::system(), options.stats()))
    }

    pub(super) fn build(
        self,
        fs: impl Filesystem,
        clock: Arc<dyn Clock>,
        stats: Stats,
    ) -> Box<dyn Filesystem> {
        if self.max_age.is_zero() || self.max_entries == 0 {
            return Box::new(fs);
        }
        let answers = Answers {
            settings: self,
            clock,
            kept: Mutex::new(Lru::new(self.max_entries as u64)),
        };
        caching::wrap(fs, answers, stats)
    }
}

impl Default for StatCache {
    fn default() -> Self {
        Self::new()
    }
}

struct Answers {
    settings: StatCache,
    clock: Arc<dyn Clock>,
    kept: Mutex<Lru<Vec<u8>, Answer>>,
}

struct Answer {
    metadata: Metadata,
    /// When the question went out, as the answer may be that old.
    asked: Duration,
    watch: Arc<Watch>,
}

impl Answers {
    fn recall(&self, uri: Uri<'_>) -> Option<Metadata> {
        let mut kept = lock(&self.kept);
        let answer = kept.get(uri.as_bytes())?;
        let age = self.clock.now().saturating_sub(answer.asked);
        let is_usable = answer.watch.is_current() && age < self.settings.max_age;
        is_usable.then(|| answer.metadata.clone())
    }

    fn keep(&self, uri: Uri<'_>, metadata: &Metadata, asked: Duration, watch: Arc<Watch>) {
        let answer = Answer {
            metadata: metadata.clone(),
            asked,
            watch,
        };
        lock(&self.kept).insert(uri.as_bytes().to_vec(), answer, 1);
    }

    fn forget(&self, uri: Uri<'_>) {
        lock(&self.kept).remove(uri.as_bytes());
    }
}

impl Cache for Answers {
    fn stat(&self, backend: &Backend, uri: Uri<'_>) -> Result<Metadata> {
        if let Some(metadata) = self.recall(uri) {
            backend.count_hit();
            return Ok(metadata);
        }
        let (asked, watch) = (self.clock.now(), backend.changes.watch(uri, None));
        let metadata = backend.fs.stat(uri)?;
        self.keep(uri, &metadata, asked, watch);
        Ok(metadata)
    }

    fn exists(&self, backend: &Backend, uri: Uri<'_>) -> Result<()> {
        self.stat(backend, uri).map(drop)
    }

    fn is_dir(&self, backend: &Backend, uri: Uri<'_>) -> Result<bool> {
        Ok(self.stat(backend, uri)?.is_dir())
    }

    fn list(&self, backend: &Backend, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let (asked, directory) = (self.clock.now(), backend.changes.watch(uri, None));
        let entries = backend.fs.list(uri)?;
        let described = entries
            .iter()
            .filter_map(|entry| Some((entry.name(), entry.metadata()?)));
        for (name, metadata) in described.take(self.settings.max_entries) {
            let child = uri.join(name);
            let child = child.as_uri();
            let watch = backend.changes.watch(child, None);
            // Until now, only the directory's watch could notice a change to the child.
            if directory.is_current() && child.file_name() == Some(name) {
                self.keep(child, metadata, asked, watch);
            }
        }
        Ok(entries)
    }

    fn open_read(
        self: Arc<Self>,
        backend: &Arc<Backend>,
        uri: Uri<'_>,
    ) -> Result<Box<dyn RandomAccessFile>> {
        let opened = backend.fs.open_read(uri);
        Ok(Box::new(Reader {
            file: opened.inspect_err(|_| self.forget(uri))?,
            uri: uri.to_buf(),
            answers: self,
        }))
    }

    fn clear(&self) {
        lock(&self.kept).clear();
    }
}

/// Drops an answer that a read contradicts.
struct Reader {
    file: Box<dyn RandomAccessFile>,
    uri: UriBuf,
    answers: Arc<Answers>,
}

impl RandomAccessFile for Reader {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let uri = self.uri.as_uri();
        let added = buf.delegate(|rest| self.file.read_at(offset, rest));
        let filled = Filled {
            len: added.inspect_err(|_| self.answers.forget(uri))?,
            metadata: buf.metadata(),
        };

        let end = offset.saturating_add(filled.len as u64);
        let is_contradicted = |known: Metadata| {
            filled.metadata.is_other_version_than(known.version())
                || filled.len > 0 && end > known.len()
                || filled.reaches_end() && end < known.len()
        };
        if self.answers.recall(uri).is_some_and(is_contradicted) {
            self.answers.forget(uri);
        }
        Ok(())
    }
}
