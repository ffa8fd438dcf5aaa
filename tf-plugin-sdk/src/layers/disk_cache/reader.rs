//! Serves one version of a file from its entry, and fills the entry's gaps from the backend.
//!
//! A reader keeps no descriptor between reads, so a job can have any number of them open.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use super::entry::{BLOCK, Entry, Original};
use super::space::{Admission, Space};
use crate::layers::caching::Backend;
use crate::layers::changes::Watch;
use crate::layers::fetched::to_usize;
use crate::layers::lock;
use crate::raw::ReadMetadata;
use crate::{Code, RandomAccessFile, ReadBuf, Result, Uri, UriBuf, Version};

/// The most that a reader holds for small reads. Larger ones go straight to the caller's buffer.
const MOST_HELD: usize = 8 * BLOCK;
/// How often a reader that stays open notes that it still uses its entry.
const NOTE_USE_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Reader {
    backend: Arc<Backend>,
    uri: UriBuf,
    key: Original,
    watches: [Arc<Watch>; 2],
    space: Arc<Space>,
    opened: SystemTime,
    /// The first read to cross the end finds it where the open did. Later ones ask.
    has_reported_end: AtomicBool,
    /// Opening it can start downloads, so that waits for a miss.
    file: OnceLock<Box<dyn RandomAccessFile>>,
    /// Once the file is no longer what the key says, every read goes to the backend.
    is_outdated: AtomicBool,
    admission: Mutex<Admission>,
    held: Mutex<Held>,
}

/// Whole blocks around the latest small read.
#[derive(Default)]
struct Held {
    start: u64,
    bytes: Vec<u8>,
}

impl Held {
    fn rest_from(&self, offset: u64) -> &[u8] {
        let skipped = offset.checked_sub(self.start).map_or(usize::MAX, to_usize);
        self.bytes.get(skipped..).unwrap_or_default()
    }
}

impl Reader {
    pub fn new(
        backend: Arc<Backend>,
        uri: Uri<'_>,
        key: Original,
        watches: [Arc<Watch>; 2],
        space: Arc<Space>,
    ) -> Self {
        Self {
            backend,
            uri: uri.to_buf(),
            key,
            watches,
            space,
            opened: SystemTime::now(),
            has_reported_end: AtomicBool::new(false),
            file: OnceLock::new(),
            is_outdated: AtomicBool::new(false),
            admission: Mutex::default(),
            held: Mutex::default(),
        }
    }

    fn is_current(&self) -> bool {
        !self.is_outdated.load(Ordering::Relaxed)
            && self.watches.iter().all(|watch| watch.is_current())
    }

    fn file(&self) -> Result<&dyn RandomAccessFile> {
        if let Some(file) = self.file.get() {
            return Ok(&**file);
        }
        let file = self.backend.fs.open_read(self.uri.as_uri())?;
        Ok(&**self.file.get_or_init(|| file))
    }

    /// Asks whether the file is still the one that was opened.
    fn is_unchanged(&self) -> Result<bool> {
        match self.backend.fs.stat(self.uri.as_uri()) {
            Ok(now) => Ok(now.version() == Some(self.key.version) && now.len() == self.key.len),
            Err(error) if error.code() == Code::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Adds bytes of the key's version, unless the file turns out to have changed.
    fn read_current(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        if offset >= self.key.len {
            return self.is_unchanged();
        }
        if buf.put(lock(&self.held).rest_from(offset)) > 0 {
            return Ok(true);
        }
        let is_large = buf.remaining() >= MOST_HELD.min(to_usize(self.key.len - offset));
        match is_large && offset.is_multiple_of(BLOCK as u64) {
            true => self.read_blocks(offset, buf),
            false => self.read_through_held(offset, buf),
        }
    }

    fn read_through_held(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let start = offset - offset % BLOCK as u64;
        let last = mem::take(&mut *lock(&self.held));
        let is_in_sequence = start == last.start + last.bytes.len() as u64;
        let ahead = usize::from(is_in_sequence) * 2 * last.bytes.len();
        let needed = to_usize(offset - start).saturating_add(buf.remaining());
        let len = needed.max(ahead).min(MOST_HELD).next_multiple_of(BLOCK);

        let mut is_current = false;
        let (bytes, _) = ReadBuf::collect(last.bytes, len, |blocks| {
            is_current = self.read_blocks(start, blocks)?;
            Ok(())
        })?;
        if is_current {
            let held = Held { start, bytes };
            buf.put(held.rest_from(offset));
            *lock(&self.held) = held;
        }
        Ok(is_current)
    }

    /// Adds one or more whole blocks, all from the disk or all from the backend.
    fn read_blocks(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let (left, room) = (to_usize(self.key.len - offset), buf.remaining());
        let mut len = if room >= left {
            left
        } else {
            room - room % BLOCK
        };
        let noted_since = self.opened.max(SystemTime::now() - NOTE_USE_EVERY);
        if let Some(entry) = Entry::open(&self.space.directory, &self.key, noted_since) {
            if entry.read(offset, len, buf) > 0 {
                self.backend.count_hit();
                return Ok(true);
            }
            len = entry.gap(offset, len);
        }
        self.fetch(offset, len, buf)
    }

    fn fetch(&self, offset: u64, len: usize, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let (file, start) = (self.file()?, buf.filled().len());
        let mut read = ReadMetadata::default();
        let added = buf.limit(len as u64, |part| {
            file.read_full(offset, part)?;
            read = part.metadata();
            Ok(())
        })?;
        let is_current = added == len
            && !read.is_weak
            && (read.file_len).is_none_or(|file_len| file_len == self.key.len)
            && (read.version)
                .map_or_else(|| self.is_unchanged(), |it| Ok(it == self.key.version))?;
        if !is_current {
            buf.truncate(start);
            return Ok(false);
        }
        (self.space).store(&self.key, &self.admission, offset, &buf.filled()[start..]);
        Ok(true)
    }
}

impl RandomAccessFile for Reader {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let room = buf.remaining();
        if room == 0 || self.is_current() && self.read_current(offset, buf)? {
            let end = offset.saturating_add((room - buf.remaining()) as u64);
            let crosses_end = end >= self.key.len && buf.remaining() > 0;
            if crosses_end && !self.has_reported_end.swap(true, Ordering::Relaxed) {
                buf.set_end_of_file();
            }
            buf.set_version(self.key.version);
            buf.set_file_len(self.key.len);
            return Ok(());
        }
        self.is_outdated.store(true, Ordering::Relaxed);
        self.file()?.read_at(offset, buf)?;
        // Without a version of their own, these bytes would be joined to those from the disk.
        if buf.version().is_none() {
            buf.set_version(Version::new(("after", self.key.version)));
        }
        Ok(())
    }
}
