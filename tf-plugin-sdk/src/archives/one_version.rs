//! An archive's file, which an index describes only for as long as it stays the same.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Code, Error, RandomAccessFile, ReadBuf, Result, Version};

pub(super) struct OneVersion {
    file: Box<dyn RandomAccessFile>,
    len: u64,
    /// That of the first read, as `stat` may name it otherwise.
    version: OnceLock<Version>,
    is_replaced: AtomicBool,
    first_failure: OnceLock<Error>,
}

impl OneVersion {
    pub fn new(file: Box<dyn RandomAccessFile>, len: u64) -> Self {
        Self {
            file,
            len,
            version: OnceLock::new(),
            is_replaced: AtomicBool::new(false),
            first_failure: OnceLock::new(),
        }
    }

    pub fn is_replaced(&self) -> bool {
        self.is_replaced.load(Relaxed)
    }

    pub fn first_failure(&self) -> Option<&Error> {
        self.first_failure.get()
    }

    fn check(&self, buf: &ReadBuf<'_>) -> Result<()> {
        let is_other = |version| *self.version.get_or_init(|| version) != version;
        if self.is_replaced()
            || buf.version().is_some_and(is_other)
            || buf.file_len().is_some_and(|len| len != self.len)
        {
            let message = "the archive was replaced while it was being read";
            return Err(Error::new(Code::Aborted, message));
        }
        Ok(())
    }
}

impl RandomAccessFile for OneVersion {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let outcome = self.file.read_at(offset, buf);
        outcome.and_then(|()| self.check(buf)).inspect_err(|error| {
            self.first_failure.get_or_init(|| error.clone());
            (self.is_replaced).fetch_or(error.code() == Code::Aborted, Relaxed);
        })
    }
}
