//! The operation log, which shows a user where a job's time goes.
//!
//! Calls go through it only while it is switched on.

pub(crate) mod setting;
mod totals;

use std::sync::Arc;

use self::totals::Operation;
pub(crate) use self::totals::Totals;
use crate::{
    DeleteError, Entry, Error, Filesystem, MemoryRegion, Metadata, Pattern, RandomAccessFile,
    ReadBuf, Result, Uri, UriBuf, WritableFile,
};

pub(crate) fn wrap(fs: impl Filesystem, totals: Arc<Totals>) -> Box<dyn Filesystem> {
    let fs = Box::new(fs);
    Box::new(Logged { fs, totals })
}

struct Logged {
    fs: Box<dyn Filesystem>,
    totals: Arc<Totals>,
}

impl Logged {
    fn on<T>(
        &self,
        operation: Operation,
        uri: Uri<'_>,
        call: fn(&dyn Filesystem, Uri<'_>) -> Result<T>,
    ) -> Result<T> {
        let call = || call(&*self.fs, uri);
        self.totals.time(operation, &uri, call, |_| 0)
    }

    fn between(
        &self,
        operation: Operation,
        (from, to): (Uri<'_>, Uri<'_>),
        call: fn(&dyn Filesystem, Uri<'_>, Uri<'_>) -> Result<()>,
    ) -> Result<()> {
        let call = || call(&*self.fs, from, to);
        self.totals
            .time(operation, &format_args!("{from} to {to}"), call, |()| 0)
    }

    fn file<F>(&self, uri: Uri<'_>, file: F) -> Box<LoggedFile<F>> {
        Box::new(LoggedFile {
            file,
            uri: uri.to_buf(),
            totals: Arc::clone(&self.totals),
        })
    }
}

#[deny(clippy::missing_trait_methods)]
impl Filesystem for Logged {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.on(Operation::Stat, uri, Filesystem::stat)
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.on(Operation::Stat, uri, Filesystem::exists)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.on(Operation::Stat, uri, Filesystem::is_dir)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let file = self.on(Operation::OpenRead, uri, Filesystem::open_read)?;
        Ok(self.file(uri, file))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.on(Operation::List, uri, Filesystem::list)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let file = self.on(Operation::OpenWrite, uri, Filesystem::open_write)?;
        Ok(self.file(uri, file))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let file = self.on(Operation::OpenAppend, uri, Filesystem::open_append)?;
        Ok(self.file(uri, file))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.on(Operation::CreateDir, uri, Filesystem::create_dir)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        self.on(Operation::DeleteFile, uri, Filesystem::delete_file)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.on(Operation::DeleteDir, uri, Filesystem::delete_dir)
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        self.on(Operation::OpenRegion, uri, Filesystem::open_region)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        self.fs.publishes_on_close(uri)
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        self.on(Operation::CreateDirAll, uri, Filesystem::create_dir_all)
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        let mut left = (0, 0);
        let call = || {
            self.fs.delete_all(uri).map_err(|failure| {
                left = (failure.undeleted_files, failure.undeleted_dirs);
                Error::from(failure)
            })
        };
        let outcome = self.totals.time(Operation::DeleteAll, &uri, call, |()| 0);
        outcome.map_err(|error| DeleteError::new(error, left.0, left.1))
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.between(Operation::Copy, (from, to), Filesystem::copy)
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.between(Operation::Rename, (from, to), Filesystem::rename)
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        let (base, call) = (pattern.base(), || self.fs.glob(pattern));
        self.totals.time(
            Operation::Glob,
            &format_args!("beneath {base}"),
            call,
            |_| 0,
        )
    }

    fn flush_caches(&self) {
        self.fs.flush_caches();
    }
}

struct LoggedFile<F> {
    file: F,
    uri: UriBuf,
    totals: Arc<Totals>,
}

#[deny(clippy::missing_trait_methods)]
impl RandomAccessFile for LoggedFile<Box<dyn RandomAccessFile>> {
    /// The whole read at once, so that the log counts TensorFlow's calls.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let (uri, before) = (&self.uri, buf.filled().len());
        let call = || {
            self.file.read_full(offset, buf)?;
            Ok(buf.filled().len() - before)
        };
        let outcome = self.totals.time(
            Operation::Read,
            &format_args!("{uri} at {offset}"),
            call,
            |&n| n,
        );
        outcome.map(drop)
    }

    fn pin(&self) -> Option<&crate::pin::Pin> {
        self.file.pin()
    }

    /// A forked child opens the file again, and so counts for itself.
    fn is_fork_safe(&self) -> bool {
        false
    }
}

#[deny(clippy::missing_trait_methods)]
impl WritableFile for LoggedFile<Box<dyn WritableFile>> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let call = || self.file.append(bytes);
        (self.totals).time(Operation::Append, &self.uri, call, |()| bytes.len())
    }

    fn tell(&self) -> Result<u64> {
        let call = || self.file.tell();
        self.totals.time(Operation::Tell, &self.uri, call, |_| 0)
    }

    fn flush(&mut self) -> Result<()> {
        let call = || self.file.flush();
        self.totals.time(Operation::Flush, &self.uri, call, |()| 0)
    }

    fn sync(&mut self) -> Result<()> {
        let call = || self.file.sync();
        self.totals.time(Operation::Sync, &self.uri, call, |()| 0)
    }

    fn close(self: Box<Self>) -> Result<()> {
        let Self { file, uri, totals } = *self;
        totals.time(Operation::Close, &uri, || file.close(), |()| 0)
    }
}
