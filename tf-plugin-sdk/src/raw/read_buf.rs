//! A safe cursor over a buffer that may be uninitialised.

use std::mem::MaybeUninit;
use std::{fmt, io, ptr, slice};

use super::os::{self, AsFile};
use crate::{Code, Error, Result, Version};

/// Where [`RandomAccessFile::read_at`](crate::RandomAccessFile::read_at) puts its bytes.
///
/// This is TensorFlow's own buffer, which may be uninitialised, so it is filled from the front
/// through one of three methods:
///
/// | The bytes come from | Use |
/// |---|---|
/// | A slice | [`put`](Self::put) |
/// | An open file | [`pread`](Self::pread) |
/// | A function that takes `&mut [u8]`, such as [`io::Read::read`] | [`fill_with`](Self::fill_with) |
pub struct ReadBuf<'a> {
    bytes: &'a mut [MaybeUninit<u8>],
    /// Invariant: `filled <= initialised <= bytes.len()`.
    filled: usize,
    /// Invariant: this many leading bytes are initialised.
    initialised: usize,
    metadata: ReadMetadata,
}

/// What a reader said about the file, besides giving its bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReadMetadata {
    pub end_of_file: bool,
    pub version: Option<Version>,
    pub is_weak: bool,
    pub file_len: Option<u64>,
}

/// What one call to `read_at` added.
#[derive(Clone, Copy)]
pub(crate) struct Filled {
    pub len: usize,
    pub metadata: ReadMetadata,
}

impl ReadMetadata {
    /// False unless both versions are known.
    #[inline]
    pub fn is_other_version_than(&self, version: Option<Version>) -> bool {
        self.version.zip(version).is_some_and(|(a, b)| a != b)
    }

    /// False unless both lengths are known.
    pub fn is_no_longer_than(&self, other: &Self) -> bool {
        let lengths = self.file_len.zip(other.file_len);
        lengths.is_some_and(|(own, other)| own <= other)
    }
}

impl Filled {
    #[inline]
    pub fn reaches_end(&self) -> bool {
        self.len == 0 || self.metadata.end_of_file
    }
}

impl<'a> ReadBuf<'a> {
    /// An empty cursor over `bytes`, for calling a reader yourself.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let len = bytes.len();
        // SAFETY: the layouts agree, and no method writes an uninitialised byte.
        let bytes = unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), len) };
        Self {
            initialised: len,
            ..Self::uninit(bytes)
        }
    }

    #[inline]
    pub(crate) fn uninit(bytes: &'a mut [MaybeUninit<u8>]) -> Self {
        Self {
            bytes,
            filled: 0,
            initialised: 0,
            metadata: ReadMetadata::default(),
        }
    }

    /// How many more bytes fit.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.filled
    }

    /// The bytes added so far.
    #[inline]
    pub fn filled(&self) -> &[u8] {
        // SAFETY: by the invariants, the first `filled` bytes exist and are initialised.
        unsafe { slice::from_raw_parts(self.bytes.as_ptr().cast(), self.filled) }
    }

    /// Adds as much of `bytes` as fits, and returns how much that was.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> usize {
        let len = bytes.len().min(self.remaining());
        let rest = &mut self.bytes[self.filled..];
        // SAFETY: both slices hold at least `len` bytes, and `&mut self` rules out an overlap.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), rest.as_mut_ptr().cast(), len) };
        self.advance(len);
        len
    }

    /// Adds bytes from `offset` in a file, straight from the kernel. It returns 0 at the end of
    /// the file.
    pub fn pread(&mut self, file: impl AsFile, offset: u64) -> io::Result<usize> {
        loop {
            match os::pread(&file, &mut self.bytes[self.filled..], offset) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                count => return count.inspect(|&count| self.advance(count)),
            }
        }
    }

    /// Lends the remaining space to `fill`, which returns how many leading bytes it wrote.
    ///
    /// The space is zeroed first, once for each of TensorFlow's reads.
    ///
    /// # Panics
    ///
    /// If `fill` claims more bytes than it was given.
    pub fn fill_with(
        &mut self,
        fill: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        self.bytes[self.initialised..].fill(MaybeUninit::new(0));
        self.initialised = self.bytes.len();
        let rest = &mut self.bytes[self.filled..];
        let room = rest.len();
        // SAFETY: every byte is initialised now, and a `&mut [u8]` cannot undo that.
        let len = fill(unsafe { slice::from_raw_parts_mut(rest.as_mut_ptr().cast(), room) })?;
        assert!(len <= room, "claimed to write {len} bytes into {room}");
        self.advance(len);
        Ok(len)
    }

    /// The same with no zeroing.
    ///
    /// # Safety
    ///
    /// `fill` writes no uninitialised byte, and has written as many leading bytes as it says.
    pub(crate) unsafe fn fill_uninit(
        &mut self,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<usize>,
    ) -> Result<()> {
        let len = fill(&mut self.bytes[self.filled..])?;
        self.advance(len);
        Ok(())
    }

    /// Lets `read` add at most `len` bytes, for a file that is one range of a larger one.
    ///
    /// What `read` says of the larger file's end, length and version is not kept.
    ///
    /// ```
    /// use tf_plugin_sdk::prelude::*;
    ///
    /// struct Member {
    ///     archive: std::fs::File,
    ///     start: u64,
    ///     len: u64,
    /// }
    ///
    /// impl RandomAccessFile for Member {
    ///     fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
    ///         let left = self.len.saturating_sub(offset);
    ///         match buf.limit(left, |part| self.archive.read_at(self.start + offset, part))? {
    ///             0 if left > 0 => Err(Error::data_loss("the archive is cut short")),
    ///             _ => Ok(()),
    ///         }
    ///     }
    /// }
    /// ```
    ///
    /// It returns how many bytes were added, and does not call `read` if there is no room.
    pub fn limit(
        &mut self,
        len: u64,
        read: impl FnOnce(&mut ReadBuf<'_>) -> Result<()>,
    ) -> Result<usize> {
        match usize::try_from(len)
            .unwrap_or(usize::MAX)
            .min(self.remaining())
        {
            0 => Ok(0),
            room => Ok(self.lend(room, read)?.len),
        }
    }

    /// Lets `read` go on with the same file, as a layer's reader does with the one below it.
    ///
    /// It returns how many bytes were added, and keeps what `read` said of the file's version and
    /// end. If `read` fails half way, nothing is added, so it can be tried again.
    #[inline]
    pub fn delegate(&mut self, read: impl FnOnce(&mut ReadBuf<'_>) -> Result<()>) -> Result<usize> {
        let filled = self.lend_rest(read)?;
        self.metadata = filled.metadata;
        Ok(filled.len)
    }

    /// Says that the file ends after the bytes added, which spares the call that would find that
    /// out. It is optional.
    #[inline]
    pub fn set_end_of_file(&mut self) {
        self.metadata.end_of_file = true;
    }

    /// Whether [`set_end_of_file`](Self::set_end_of_file) was called.
    #[inline]
    pub fn is_end_of_file(&self) -> bool {
        self.metadata.end_of_file
    }

    /// Says which version of the file the added bytes are from. It is optional.
    ///
    /// If the version changes within one of TensorFlow's reads, the SDK reads those bytes again, so
    /// it never mixes two versions. If they differ four times, the read is `ABORTED`.
    #[inline]
    pub fn set_version(&mut self, version: Version) {
        self.metadata.version = Some(version);
    }

    /// The same for a version that could miss a change, such as a time in seconds that has yet to
    /// pass. No cache shares such bytes, and the layer `Continuity` reads them twice.
    #[inline]
    pub fn set_weak_version(&mut self, version: Version) {
        (self.metadata.version, self.metadata.is_weak) = (Some(version), true);
    }

    /// What was given to [`set_version`](Self::set_version).
    #[inline]
    pub fn version(&self) -> Option<Version> {
        self.metadata.version
    }

    /// Says how long the whole file is, where the reply that held the bytes tells. It is optional.
    ///
    /// The read-ahead layer then fetches in parallel at once, and asks for nothing beyond the end.
    #[inline]
    pub fn set_file_len(&mut self, len: u64) {
        self.metadata.file_len = Some(len);
    }

    /// What was given to [`set_file_len`](Self::set_file_len).
    #[inline]
    pub fn file_len(&self) -> Option<u64> {
        self.metadata.file_len
    }

    #[inline]
    pub(crate) fn metadata(&self) -> ReadMetadata {
        self.metadata
    }

    #[inline]
    pub(crate) fn set_metadata(&mut self, metadata: ReadMetadata) {
        self.metadata = metadata;
    }

    /// Forgets all but the first `len` bytes.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.filled = self.filled.min(len);
    }

    /// Lets `read` fill an empty cursor over the remaining space.
    #[inline]
    pub(crate) fn lend_rest(
        &mut self,
        read: impl FnOnce(&mut ReadBuf<'_>) -> Result<()>,
    ) -> Result<Filled> {
        self.lend(usize::MAX, read)
    }

    /// The same over at most `limit` bytes.
    #[inline]
    pub(crate) fn lend(
        &mut self,
        limit: usize,
        read: impl FnOnce(&mut ReadBuf<'_>) -> Result<()>,
    ) -> Result<Filled> {
        let room = self.remaining().min(limit);
        let mut rest = ReadBuf {
            initialised: room.min(self.initialised - self.filled),
            ..ReadBuf::uninit(&mut self.bytes[self.filled..][..room])
        };
        let lent = ptr::from_ref(rest.bytes);
        read(&mut rest)?;
        // Safe code can swap in another cursor, whose counts say nothing about our memory.
        if !ptr::eq(rest.bytes, lent) {
            return Err(Error::new(
                Code::Internal,
                "the reader replaced the ReadBuf",
            ));
        }
        let filled = Filled {
            len: rest.filled,
            metadata: rest.metadata,
        };
        self.initialised = self.initialised.max(self.filled + rest.initialised);
        self.filled += filled.len;
        Ok(filled)
    }

    /// Lets `read` replace `bytes` with up to `len` bytes. The space is not zeroed first.
    pub(crate) fn collect(
        mut bytes: Vec<u8>,
        len: usize,
        read: impl FnOnce(&mut ReadBuf<'_>) -> Result<()>,
    ) -> Result<(Vec<u8>, ReadMetadata)> {
        bytes.clear();
        bytes
            .try_reserve_exact(len)
            .map_err(|_| Error::new(Code::ResourceExhausted, format!("cannot hold {len} bytes")))?;
        let filled = ReadBuf::uninit(&mut bytes.spare_capacity_mut()[..len]).lend_rest(read)?;
        // SAFETY: `lend_rest` confirmed that `filled.len` leading bytes of this memory are filled.
        unsafe { bytes.set_len(filled.len) };
        Ok((bytes, filled.metadata))
    }

    /// The caller has written the next `len` bytes.
    #[inline]
    fn advance(&mut self, len: usize) {
        self.filled += len;
        self.initialised = self.initialised.max(self.filled);
    }
}

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ReadBuf")
            .field("filled", &self.filled)
            .field("remaining", &self.remaining())
            .finish_non_exhaustive()
    }
}
