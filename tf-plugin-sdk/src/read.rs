//! Files that are open for reading.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::pin::Pin;
use crate::raw::ReadMetadata;
use crate::{Code, Error, ReadBuf, Result};

/// A file that is open for reading.
///
/// These are ready-made readers: a [`File`]; bytes in a `Vec`, an `Arc`, a `String` or a constant;
/// a [`Mutex`] around anything that is [`Read`] and [`Seek`]; and any reader in a `Box` or an `Arc`.
///
/// ```
/// use tf_plugin_sdk::prelude::*;
///
/// /// A file of `len` zero bytes.
/// struct Zeros {
///     len: u64,
/// }
///
/// impl RandomAccessFile for Zeros {
///     fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
///         let left = self.len.saturating_sub(offset).min(4096);
///         buf.put(&[0; 4096][..left as usize]);
///         Ok(())
///     }
/// }
///
/// let file: Box<dyn RandomAccessFile> = Box::new(Zeros { len: 10_000 });
/// assert_eq!(file.read_vec(1_000, 1 << 20)?.len(), 9_000);
/// # Ok::<(), Error>(())
/// ```
pub trait RandomAccessFile: Send + Sync + 'static {
    /// Adds the file's bytes from `offset` on to `buf`, as many as are at hand.
    ///
    /// The SDK calls again until TensorFlow's buffer is full. Adding nothing means the end of the
    /// file, which is not an error; neither is an offset beyond the end. An error discards the
    /// whole read, and never looks to TensorFlow like the end of the file.
    ///
    /// TensorFlow reads from many threads at once. TensorBoard keeps a reader open and reads again
    /// at the old end, so do not remember where the end was.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()>;

    /// Whether a forked child can go on using this reader.
    ///
    /// Threads, locks and connections do not survive `fork`, so by default the SDK opens the file
    /// again in the child. If it has been replaced, reads there are `ABORTED` until one starts at
    /// offset 0.
    fn is_fork_safe(&self) -> bool {
        false
    }

    /// What the reader has delivered, if it keeps track of that. It is not public API.
    #[doc(hidden)]
    fn pin(&self) -> Option<&Pin> {
        None
    }
}

/// How often one read starts over on a file that keeps being replaced.
pub(crate) const ATTEMPTS: usize = 4;

impl dyn RandomAccessFile {
    /// Reads until `buf` is full or the file ends, as the SDK does for TensorFlow.
    ///
    /// The bytes all belong to one [version](ReadBuf::set_version) of the file.
    #[inline]
    pub fn read_full(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        self.read_all_but(offset, 0, buf)
    }

    /// The same, but makes no further call for the last `spare` bytes of `buf`.
    #[inline]
    pub(crate) fn read_all_but(
        &self,
        offset: u64,
        spare: usize,
        buf: &mut ReadBuf<'_>,
    ) -> Result<()> {
        let start = buf.filled().len();
        for _ in 0..ATTEMPTS {
            if self.fill(offset, spare, buf)? {
                return Ok(());
            }
            // The file may only have grown, and may never rest for the length of one read.
            let bytes = &buf.filled()[start..];
            let mut hasher = Hasher::default();
            hasher.update(bytes);
            if hash_range(self, offset..offset + bytes.len() as u64)? == Some(hasher.digest()) {
                return Ok(());
            }
            buf.truncate(start);
        }
        let message = "the file kept changing during one read";
        Err(Error::new(Code::Aborted, message))
    }

    /// Reads `len` bytes into a new vector, or fewer if the file ends first.
    pub fn read_vec(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let (bytes, _) = ReadBuf::collect(Vec::new(), len, |buf| self.read_full(offset, buf))?;
        Ok(bytes)
    }

    /// Returns false if the version changed part of the way through.
    #[inline]
    fn fill(&self, mut offset: u64, spare: usize, buf: &mut ReadBuf<'_>) -> Result<bool> {
        let (mut metadata, mut is_one_version) = (ReadMetadata::default(), true);
        while buf.remaining() > spare && !metadata.end_of_file {
            // File lengths are signed, and stopping here keeps `offset + len` from overflowing.
            if offset > i64::MAX as u64 {
                metadata.end_of_file = true;
                break;
            }
            let filled = buf.lend_rest(|rest| self.read_at(offset, rest))?;
            is_one_version &= !filled.metadata.is_other_version_than(metadata.version);
            metadata = ReadMetadata {
                end_of_file: filled.reaches_end(),
                version: filled.metadata.version.or(metadata.version),
                is_weak: filled.metadata.is_weak || metadata.is_weak,
                file_len: filled.metadata.file_len.or(metadata.file_len),
            };
            offset += filled.len as u64;
        }
        buf.set_metadata(metadata);
        Ok(is_one_version)
    }
}

/// Not a CRC, which is the same for any two files that hold their own.
pub(crate) type Hasher = xxhash_rust::xxh64::Xxh64;

/// Hashes a range, in whichever versions it comes. Gives `None` if the file ends within it.
#[cold]
pub(crate) fn hash_range(file: &dyn RandomAccessFile, range: Range<u64>) -> Result<Option<u64>> {
    const PIECE: u64 = 4 << 20;
    let (mut hasher, mut piece) = (Hasher::default(), Vec::new());
    for start in range.clone().step_by(PIECE as usize) {
        let len = PIECE.min(range.end - start) as usize;
        (piece, _) = ReadBuf::collect(piece, len, |buf| file.fill(start, 0, buf).map(drop))?;
        if piece.len() < len {
            return Ok(None);
        }
        hasher.update(&piece);
    }
    Ok(Some(hasher.digest()))
}

impl RandomAccessFile for File {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        buf.pread(self, offset)?;
        Ok(())
    }

    fn is_fork_safe(&self) -> bool {
        true
    }
}

/// Reads take turns, so use a [`File`] as it is.
impl<R: Read + Seek + Send + 'static> RandomAccessFile for Mutex<R> {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        // Every read seeks first, so a panic in an earlier one has left nothing that matters.
        let mut reader = self.lock().unwrap_or_else(PoisonError::into_inner);
        reader.seek(SeekFrom::Start(offset))?;
        loop {
            match buf.fill_with(|space| reader.read(space)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }
}

macro_rules! read_through {
    ($($pointer:ident),+) => {$(
        #[deny(clippy::missing_trait_methods)]
        impl<R: RandomAccessFile + ?Sized> RandomAccessFile for $pointer<R> {
            fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
                R::read_at(self, offset, buf)
            }

            fn is_fork_safe(&self) -> bool {
                R::is_fork_safe(self)
            }

            fn pin(&self) -> Option<&Pin> {
                R::pin(self)
            }
        }
    )+};
}

read_through!(Box, Arc);

macro_rules! read_from_memory {
    ($(impl$(<const $len:ident>)? for $bytes:ty;)*) => {$(
        impl$(<const $len: usize>)? RandomAccessFile for $bytes {
            fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
                let bytes: &[u8] = self.as_ref();
                let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
                buf.put(rest.unwrap_or_default());
                Ok(())
            }

            fn is_fork_safe(&self) -> bool {
                true
            }
        }
    )*};
}

read_from_memory! {
    impl<const N> for &'static [u8; N];
    impl for &'static [u8];
    impl for &'static str;
    impl for Arc<[u8]>;
    impl for String;
    impl for Vec<u8>;
}
