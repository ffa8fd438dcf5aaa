//! A provider as one filesystem: each call goes to the instance for its URI, and is counted.

use std::sync::Arc;

use super::provider::{Instance, Provider};
use crate::caller::{self, check_interrupt};
use crate::pin::Pin;
use crate::{
    Counter, DeleteError, Entry, Filesystem, MemoryRegion, Metadata, Pattern, RandomAccessFile,
    ReadBuf, Result, Uri, UriBuf, WritableFile, defaults,
};

impl Instance {
    /// Runs one call, and charges its waiting to this scheme.
    #[inline]
    fn run<T>(&self, call: impl FnOnce(&dyn Filesystem) -> T) -> T {
        let outcome = call(self.filesystem());
        let waited = caller::take_waited().as_nanos() as u64;
        self.stats.add(Counter::WaitNanos, waited);
        outcome
    }
}

impl Provider {
    fn on<T>(&self, uri: Uri<'_>, call: fn(&dyn Filesystem, Uri<'_>) -> Result<T>) -> Result<T> {
        self.instance(uri)?.run(|fs| call(fs, uri))
    }

    fn open<F>(
        &self,
        uri: Uri<'_>,
        open: fn(&dyn Filesystem, Uri<'_>) -> Result<F>,
    ) -> Result<Box<Opened<F>>> {
        let instance = self.instance(uri)?;
        let file = instance.run(|fs| open(fs, uri))?;
        Ok(Box::new(Opened { file, instance }))
    }

    /// The instance that serves both, unless their settings differ.
    fn shared(&self, from: Uri<'_>, to: Uri<'_>) -> Result<Option<Arc<Instance>>> {
        let (source, target) = (self.instance(from)?, self.instance(to)?);
        Ok(Arc::ptr_eq(&source, &target).then_some(source))
    }
}

#[deny(clippy::missing_trait_methods)]
impl Filesystem for Provider {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.on(uri, Filesystem::stat)
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.on(uri, Filesystem::exists)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.on(uri, Filesystem::is_dir)
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.on(uri, Filesystem::list)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(self.open(uri, Filesystem::open_read)?)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.open(uri, Filesystem::open_write)?)
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.open(uri, Filesystem::open_append)?)
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        Ok(self.open(uri, Filesystem::open_region)?)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        let instance = self.instance(uri);
        instance.is_ok_and(|instance| instance.filesystem().publishes_on_close(uri))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.on(uri, Filesystem::create_dir)
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        self.on(uri, Filesystem::create_dir_all)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        self.on(uri, Filesystem::delete_file)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.on(uri, Filesystem::delete_dir)
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        self.instance(uri)?.run(|fs| fs.delete_all(uri))
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        match self.shared(from, to)? {
            Some(instance) => instance.run(|fs| fs.copy(from, to)),
            None => defaults::copy(self, from, to),
        }
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        match self.shared(from, to)? {
            Some(instance) => instance.run(|fs| fs.rename(from, to)),
            None => defaults::rename(self, from, to),
        }
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        self.instance(pattern.base())?.run(|fs| fs.glob(pattern))
    }

    fn flush_caches(&self) {
        (self.built().iter()).for_each(|instance| instance.filesystem().flush_caches());
    }
}

/// A file that keeps the settings which it was opened with.
struct Opened<F> {
    file: F,
    /// Last, so that the filesystem outlives its files.
    instance: Arc<Instance>,
}

#[deny(clippy::missing_trait_methods)]
impl RandomAccessFile for Opened<Box<dyn RandomAccessFile>> {
    #[inline]
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        check_interrupt()?;
        let room = buf.remaining();
        self.instance.run(|_| self.file.read_at(offset, buf))?;
        let len = room.saturating_sub(buf.remaining());
        self.instance.stats.add(Counter::BytesRead, len as u64);
        Ok(())
    }

    fn is_fork_safe(&self) -> bool {
        self.file.is_fork_safe()
    }

    fn pin(&self) -> Option<&Pin> {
        self.file.pin()
    }
}

#[deny(clippy::missing_trait_methods)]
impl WritableFile for Opened<Box<dyn WritableFile>> {
    #[inline]
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        check_interrupt()?;
        self.instance.run(|_| self.file.append(bytes))?;
        (self.instance.stats).add(Counter::BytesWritten, bytes.len() as u64);
        Ok(())
    }

    fn tell(&self) -> Result<u64> {
        self.file.tell()
    }

    fn flush(&mut self) -> Result<()> {
        self.instance.run(|_| self.file.flush())
    }

    fn sync(&mut self) -> Result<()> {
        self.instance.run(|_| self.file.sync())
    }

    /// After Ctrl-C this may be the cleanup of a copy whose reads were cut off.
    fn close(self: Box<Self>) -> Result<()> {
        check_interrupt()?;
        let Self { file, instance } = *self;
        instance.run(|_| file.close())
    }
}

impl MemoryRegion for Opened<Box<dyn MemoryRegion>> {
    fn bytes(&self) -> &[u8] {
        self.file.bytes()
    }
}
