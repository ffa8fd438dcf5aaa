//! Keeps each open file to one version.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use super::fetched::to_usize;
use super::lock;
use crate::forward_filesystem;
use crate::pin::{Pin, SAMPLE_LEN};
use crate::prelude::*;
use crate::read::ATTEMPTS;

/// A layer that keeps a reader to one version of its file, and still lets it follow one that grows.
///
/// TensorFlow makes many reads for one `read_file` or `GFile.read`. With this layer, what they
/// deliver up to an end of file is one version, whole. Otherwise a read is `ABORTED`, and one from
/// offset 0 then starts on the new file.
///
/// It needs a backend whose reads name their [version](ReadBuf::set_version) and the file's
/// [length](ReadBuf::set_file_len). It goes outermost, where it sees TensorFlow's own calls.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Continuity {
    sample_size: ByteSize,
}

impl Continuity {
    /// The default settings.
    pub const fn new() -> Self {
        Self {
            sample_size: ByteSize::new(SAMPLE_LEN as u64),
        }
    }

    /// How much before its old end a longer file must be unchanged, for a reader that has reached
    /// that end to follow it. Zero turns the layer off.
    ///
    /// The option is `continuity_sample_size`, and the default 1 KiB.
    pub const fn sample_size(mut self, size: ByteSize) -> Self {
        self.sample_size = size;
        self
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let size = options.fixed("continuity_sample_size", self.sample_size)?;
        Ok(match to_usize(size.bytes()) {
            0 => Box::new(fs),
            sample_len => Box::new(Pinning {
                fs: Arc::new(fs),
                sample_len,
            }),
        })
    }
}

impl Default for Continuity {
    fn default() -> Self {
        Self::new()
    }
}

thread_local! {
    /// The hash of a URI and its length, if this thread's last call was that `stat`.
    ///
    /// Two of TensorFlow's functions read as much as a `stat` says, and each makes its calls in a
    /// row: `GFile.read` is open, `stat`, reads, and `ReadFileToString` is `stat`, open, one read.
    static LAST_STAT: Cell<Option<(Version, u64)>> = const { Cell::new(None) };
}

fn take_stat_len(uri: Uri<'_>) -> Option<u64> {
    let (asked, len) = LAST_STAT.take()?;
    (asked == Version::new(uri.as_bytes())).then_some(len)
}

/// A thread that writes knows that the length from its last `stat` is out of date.
fn changing<T>(change: impl FnOnce() -> T) -> T {
    LAST_STAT.take();
    change()
}

struct Pinning {
    fs: Arc<dyn Filesystem>,
    sample_len: usize,
}

#[deny(clippy::missing_trait_methods)]
impl Filesystem for Pinning {
    forward_filesystem!(fs, except stat, open_read, open_write, open_append, copy, rename);

    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        let found = self.fs.stat(uri);
        let file = found.as_ref().ok().filter(|found| !found.is_dir());
        LAST_STAT.set(file.map(|file| (Version::new(uri.as_bytes()), file.len())));
        found
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.fs.exists(uri)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.fs.is_dir(uri)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let len_before_open = take_stat_len(uri);
        Ok(Box::new(Reader {
            open: Mutex::new((self.fs.open_read(uri)?.into(), len_before_open)),
            pin: Pin::new(self.sample_len),
            uri: uri.to_buf(),
            fs: Arc::clone(&self.fs),
        }))
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(Writer(changing(|| self.fs.open_write(uri))?)))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(Writer(changing(|| self.fs.open_append(uri))?)))
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        changing(|| self.fs.copy(from, to))
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        changing(|| self.fs.rename(from, to))
    }
}

struct Reader {
    /// The file and, until its first read, the length from a `stat` just before the open.
    open: Mutex<(Arc<dyn RandomAccessFile>, Option<u64>)>,
    pin: Pin,
    uri: UriBuf,
    /// Last, so that the filesystem outlives its files.
    fs: Arc<dyn Filesystem>,
}

impl RandomAccessFile for Reader {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let (uri, start) = (self.uri.as_uri(), buf.filled().len());
        let (mut file, len_before_open) = {
            let mut open = lock(&self.open);
            (Arc::clone(&open.0), open.1.take())
        };
        let is_whole_read = |&len: &u64| offset == 0 && len == buf.remaining() as u64;
        // `GFile.read` stops at an earlier end, and `ReadFileToString` cannot.
        let expected_len = match take_stat_len(uri) {
            Some(len) => Some(0..=len),
            None => len_before_open.filter(is_whole_read).map(|len| len..=len),
        };
        let reopen = || self.fs.open_read(uri);

        let mut starts_over = offset == 0 && self.pin.is_aborted();
        let mut attempts = 0..ATTEMPTS - 1;
        loop {
            if starts_over {
                file = reopen()?.into();
                let _old = std::mem::replace(&mut lock(&self.open).0, Arc::clone(&file));
            }
            if let Some(lengths) = &expected_len {
                self.pin.expect_len(lengths.clone());
            }
            let outcome = self.pin.read(&*file, &reopen, offset, buf);
            // A reader that has delivered nothing can as well deliver the new file.
            starts_over = outcome.as_ref().is_err_and(|it| it.code() == Code::Aborted)
                && !self.pin.has_delivered()
                && attempts.next().is_some();
            if !starts_over {
                return outcome;
            }
            buf.truncate(start);
        }
    }

    fn pin(&self) -> Option<&Pin> {
        Some(&self.pin)
    }
}

struct Writer(Box<dyn WritableFile>);

#[deny(clippy::missing_trait_methods)]
impl WritableFile for Writer {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        changing(|| self.0.append(bytes))
    }

    fn tell(&self) -> Result<u64> {
        self.0.tell()
    }

    fn flush(&mut self) -> Result<()> {
        changing(|| self.0.flush())
    }

    fn sync(&mut self) -> Result<()> {
        changing(|| self.0.sync())
    }

    fn close(self: Box<Self>) -> Result<()> {
        changing(|| self.0.close())
    }
}
