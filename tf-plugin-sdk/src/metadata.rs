//! What a filesystem says about a path and about the entries of a directory.

use std::hash::{Hash, Hasher};
use std::time::SystemTime;
use std::{fmt, fs};

use crate::raw::os;
use crate::uri::Printable;

/// What [`Filesystem::stat`](crate::Filesystem::stat) knows about a file or directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    len: u64,
    is_dir: bool,
    modified: Option<SystemTime>,
    version: Option<Version>,
}

impl Metadata {
    /// A file of `len` bytes. The length must be exact: `GFile.read` reads just that many.
    pub fn file(len: u64) -> Self {
        Self {
            len,
            is_dir: false,
            modified: None,
            version: None,
        }
    }

    /// A directory.
    pub fn dir() -> Self {
        Self {
            is_dir: true,
            ..Self::file(0)
        }
    }

    /// Changes a file's length, for a wrapper that stores more or fewer bytes than it shows.
    #[must_use]
    pub fn with_len(mut self, len: u64) -> Self {
        self.len = if self.is_dir { 0 } else { len };
        self
    }

    /// Sets the time of the last change, which TensorFlow shows as `mtime_nsec`. Unset, that is 0.
    #[must_use]
    pub fn with_modified(mut self, modified: SystemTime) -> Self {
        self.modified = Some(modified);
        self
    }

    /// Sets the version of the contents. TensorFlow never sees it; caches key on it.
    #[must_use]
    pub fn with_version(mut self, version: Version) -> Self {
        self.version = Some(version);
        self
    }

    /// The length in bytes, which is 0 for a directory.
    #[expect(
        clippy::len_without_is_empty,
        reason = "a directory's length says nothing of that"
    )]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether this is a directory.
    pub fn is_dir(&self) -> bool {
        self.is_dir
    }

    /// The time of the last change, if the backend knows it.
    pub fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    /// The version of the contents, if the backend knows it.
    pub fn version(&self) -> Option<Version> {
        self.version
    }
}

impl From<fs::Metadata> for Metadata {
    fn from(local: fs::Metadata) -> Self {
        Self {
            len: if local.is_dir() { 0 } else { local.len() },
            is_dir: local.is_dir(),
            modified: local.modified().ok(),
            version: Some(Version::new(os::state_of(&local))),
        }
    }
}

/// One state of a file's contents, such as an object's ETag or generation.
///
/// It is a hash of a tag, and the same in every process. The disk cache stores it, so a backend
/// under that layer needs tags that mean the same to them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version(u64);

impl Version {
    /// The version for a tag that changes whenever the contents do.
    pub fn new(tag: impl Hash) -> Self {
        // `DefaultHasher` does not promise an algorithm.
        let mut hasher = xxhash_rust::xxh64::Xxh64::default();
        tag.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Another compiler may feed a tag to the hash differently, which to a cache is only a miss.
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// One name in a directory, as [`Filesystem::list`](crate::Filesystem::list) returns it.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    name: Vec<u8>,
    kind: EntryKind,
    metadata: Option<Metadata>,
}

/// What an [`Entry`] is. TensorFlow never sees this; it spares tree walks a `stat` per entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryKind {
    /// Anything that is neither a directory nor a link.
    File,
    /// A directory, and not a link to one.
    Directory,
    /// A link. A recursive delete removes the link and leaves its target alone.
    Symlink,
    /// The backend would need another request to tell.
    Unknown,
}

impl Entry {
    /// An entry with a bare name, which holds no `/`.
    pub fn new(name: impl Into<Vec<u8>>, kind: EntryKind) -> Self {
        Self {
            name: name.into(),
            kind,
            metadata: None,
        }
    }

    /// An entry of kind [`EntryKind::File`].
    pub fn file(name: impl Into<Vec<u8>>) -> Self {
        Self::new(name, EntryKind::File)
    }

    /// An entry of kind [`EntryKind::Directory`].
    pub fn dir(name: impl Into<Vec<u8>>) -> Self {
        Self::new(name, EntryKind::Directory)
    }

    /// Adds what `stat` would answer, where the listing already holds it. A cache can keep it.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Metadata) -> Self {
        self.metadata = Some(metadata);
        self
    }

    /// The bare name.
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// What the entry is.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// What `stat` would answer, if the listing held it.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Entry")
            .field("name", &format_args!("\"{}\"", Printable(&self.name)))
            .field("kind", &self.kind)
            .field("metadata", &self.metadata)
            .finish()
    }
}

impl From<fs::DirEntry> for Entry {
    fn from(local: fs::DirEntry) -> Self {
        let kind = local
            .file_type()
            .map_or(EntryKind::Unknown, EntryKind::from);
        Self::new(local.file_name().into_encoded_bytes(), kind)
    }
}

impl From<fs::FileType> for EntryKind {
    fn from(local: fs::FileType) -> Self {
        if local.is_symlink() {
            Self::Symlink
        } else if local.is_dir() {
            Self::Directory
        } else {
            Self::File
        }
    }
}
