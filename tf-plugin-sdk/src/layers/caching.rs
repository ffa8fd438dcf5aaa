//! What the layers that remember things share: every change that passes through is reported.

use std::sync::Arc;

use scopeguard::{ScopeGuard, defer, guard};

use super::changes::Changes;
use crate::{
    Counter, DeleteError, Entry, Filesystem, MemoryRegion, Metadata, Pattern, RandomAccessFile,
    Result, Stats, Uri, UriBuf, WritableFile,
};

/// The filesystem beneath a cache, and the changes made to it through that cache.
pub(super) struct Backend {
    pub fs: Box<dyn Filesystem>,
    pub changes: Changes,
    stats: Stats,
}

impl Backend {
    /// Counts an answer that the cache gave in the backend's place.
    pub fn count_hit(&self) {
        self.stats.add(Counter::CacheHits, 1);
    }
}

/// The queries that a cache can answer in the backend's place.
pub(super) trait Cache: Send + Sync + 'static {
    fn stat(&self, backend: &Backend, uri: Uri<'_>) -> Result<Metadata> {
        backend.fs.stat(uri)
    }

    fn exists(&self, backend: &Backend, uri: Uri<'_>) -> Result<()> {
        backend.fs.exists(uri)
    }

    fn is_dir(&self, backend: &Backend, uri: Uri<'_>) -> Result<bool> {
        backend.fs.is_dir(uri)
    }

    fn list(&self, backend: &Backend, uri: Uri<'_>) -> Result<Vec<Entry>> {
        backend.fs.list(uri)
    }

    fn open_read(
        self: Arc<Self>,
        backend: &Arc<Backend>,
        uri: Uri<'_>,
    ) -> Result<Box<dyn RandomAccessFile>>;

    /// Frees memory. Every watch has expired by now.
    fn clear(&self) {}
}

pub(super) fn wrap(fs: impl Filesystem, cache: impl Cache, stats: Stats) -> Box<dyn Filesystem> {
    let backend = Backend {
        fs: Box::new(fs),
        changes: Changes::default(),
        stats,
    };
    Box::new(Caching {
        cache: Arc::new(cache),
        backend: Arc::new(backend),
    })
}

struct Caching<C> {
    cache: Arc<C>,
    backend: Arc<Backend>,
}

impl<C> Caching<C> {
    /// Reports on the way out, since a call that fails or panics may have changed something too.
    fn change<T>(&self, trees: &[Uri<'_>], call: impl FnOnce(&dyn Filesystem) -> T) -> T {
        let Backend { fs, changes, .. } = &*self.backend;
        defer! { trees.iter().for_each(|&uri| changes.tree_changed(uri)) }
        call(&**fs)
    }

    fn writer(
        &self,
        uri: Uri<'_>,
        open: fn(&dyn Filesystem, Uri<'_>) -> Result<Box<dyn WritableFile>>,
    ) -> Result<Box<dyn WritableFile>> {
        let file = self.change(&[uri], |fs| open(fs, uri))?;
        let target = (Arc::clone(&self.backend), uri.to_buf());
        let target: ScopeGuard<_, fn(_)> = guard(target, |target| report(&target));
        Ok(Box::new(Writer { file, target }))
    }
}

#[deny(clippy::missing_trait_methods)]
impl<C: Cache> Filesystem for Caching<C> {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.cache.stat(&self.backend, uri)
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.cache.exists(&self.backend, uri)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.cache.is_dir(&self.backend, uri)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Arc::clone(&self.cache).open_read(&self.backend, uri)
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.cache.list(&self.backend, uri)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.writer(uri, Filesystem::open_write)
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.writer(uri, Filesystem::open_append)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        self.backend.fs.publishes_on_close(uri)
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.change(&[uri], |fs| fs.create_dir(uri))
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        self.change(&[uri], |fs| fs.delete_file(uri))
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.change(&[uri], |fs| fs.delete_dir(uri))
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        self.backend.fs.open_region(uri)
    }

    /// Jobs call this on their output directory again and again, and it alters nothing beneath.
    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        defer! { self.backend.changes.file_changed(uri) }
        self.backend.fs.create_dir_all(uri)
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        self.change(&[uri], |fs| fs.delete_all(uri))
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.change(&[to], |fs| fs.copy(from, to))
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.change(&[from, to], |fs| fs.rename(from, to))
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        self.backend.fs.glob(pattern)
    }

    /// From the inside out, or a stale answer from below could be stored again.
    fn flush_caches(&self) {
        self.backend.fs.flush_caches();
        self.backend.changes.everything_changed();
        self.cache.clear();
    }
}

/// Backends differ in when they publish what is written, so every step counts as a change.
struct Writer {
    file: Box<dyn WritableFile>,
    /// Last, so that its report also follows a close or a drop.
    target: ScopeGuard<Target, fn(Target)>,
}

type Target = (Arc<Backend>, UriBuf);

fn report((backend, uri): &Target) {
    backend.changes.file_changed(uri.as_uri());
}

impl Writer {
    fn change(&mut self, call: impl FnOnce(&mut dyn WritableFile) -> Result<()>) -> Result<()> {
        let Self { file, target, .. } = self;
        defer! { report(target) }
        call(&mut **file)
    }
}

#[deny(clippy::missing_trait_methods)]
impl WritableFile for Writer {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.change(|file| file.append(bytes))
    }

    fn tell(&self) -> Result<u64> {
        self.file.tell()
    }

    fn flush(&mut self) -> Result<()> {
        self.change(WritableFile::flush)
    }

    fn sync(&mut self) -> Result<()> {
        self.change(WritableFile::sync)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.file.close()
    }
}
