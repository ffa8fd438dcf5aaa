//! Keeps files on local disk, for later epochs and other processes.

mod directory;
mod entry;
mod ledger;
mod reader;
mod space;

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use self::directory::Directory;
use self::entry::Original;
use self::reader::Reader;
use self::space::Space;
use super::caching::{self, Backend, Cache};
use super::changes::{Changes, Watch};
use crate::{
    ByteSize, Error, Filesystem, Metadata, Options, RandomAccessFile, Result, Stats, Uri, Version,
};

/// Less would hold next to nothing, so its unit was probably left out.
const SMALLEST_CAPACITY: ByteSize = ByteSize::mib(1);

/// A layer that keeps what is read in a local directory, which the user's processes share.
///
/// It is off until it has a directory. Opening a file costs a `stat`, and only bytes of that
/// [version](crate::Metadata::with_version) are served. A file without one is not cached. The
/// backend's file is opened by the first read that misses.
///
/// A version must mean the same to every process: an ETag does, and a counter in memory does not.
///
/// Every block is checksummed, and whatever goes wrong on the disk is only a miss.
///
/// ```
/// use tf_plugin_sdk::layers::{Continuity, DiskCache};
/// use tf_plugin_sdk::prelude::*;
///
/// fn cached(fs: impl Filesystem, server: &str, options: &Options) -> Result<impl Filesystem> {
///     let fs = DiskCache::new().endpoint(server).wrap(fs, options)?;
///     Continuity::new().wrap(fs, options)
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DiskCache {
    endpoint: String,
    dir: Option<PathBuf>,
    capacity: ByteSize,
}

impl DiskCache {
    /// The default settings, with which the layer is off.
    pub const fn new() -> Self {
        Self {
            endpoint: String::new(),
            dir: None,
            capacity: ByteSize::gib(10),
        }
    }

    /// Names the server, or whatever else decides which file a URI means. Any constant will do if
    /// URIs alone decide that.
    ///
    /// Without it, processes share entries only if they have the same options, environment and
    /// working directory.
    pub fn endpoint(mut self, endpoint: impl Into<String>) -> Self {
        self.endpoint = endpoint.into();
        self
    }

    /// Where the cache is kept. Each user gets a private directory inside it.
    ///
    /// The option is `disk_cache_dir`, and there is no default.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// How much of the disk all processes use together. Zero turns the layer off.
    ///
    /// The option is `disk_cache_capacity`, and the default 10 GiB.
    pub const fn capacity(mut self, size: ByteSize) -> Self {
        self.capacity = size;
        self
    }

    /// Applies the user's options, as [`wrap`](Self::wrap) does. It does not touch the disk.
    pub fn with_options(self, options: &Options) -> Result<Self> {
        let dir = options.fixed("disk_cache_dir", self.dir)?;
        let capacity = options.size("disk_cache_capacity", self.capacity, SMALLEST_CAPACITY)?;
        Ok(Self {
            endpoint: self.endpoint,
            dir: dir.as_deref().map(resolve).transpose()?,
            capacity,
        })
    }

    /// Whether these settings cache anything.
    pub fn is_on(&self) -> bool {
        self.dir.is_some() && self.capacity.bytes() > 0
    }

    /// Reads the layer's options, and puts it in front of `fs`.
    pub fn wrap(self, fs: impl Filesystem, options: &Options) -> Result<Box<dyn Filesystem>> {
        let mut settings = self.with_options(options)?;
        if settings.is_on() && settings.endpoint.is_empty() {
            settings.endpoint = format!("{:?}", circumstances(options));
        }
        Ok(settings.build(fs, options.stats()))
    }

    pub(super) fn build(self, fs: impl Filesystem, stats: Stats) -> Box<dyn Filesystem> {
        let (true, Some(dir)) = (self.is_on(), self.dir) else {
            return Box::new(fs);
        };
        let entries = Entries {
            endpoint: self.endpoint,
            space: Arc::new(Space::new(Directory::of_user(&dir), self.capacity.bytes())),
            versions: Changes::default(),
        };
        caching::wrap(fs, entries, stats)
    }
}

impl Default for DiskCache {
    fn default() -> Self {
        Self::new()
    }
}

struct Entries {
    endpoint: String,
    space: Arc<Space>,
    /// Tells open readers when a `stat` has seen another version.
    versions: Changes,
}

impl Entries {
    /// The answer holds while both watches do.
    fn ask(&self, backend: &Backend, uri: Uri<'_>) -> Result<(Metadata, [Arc<Watch>; 2])> {
        let unchanged = backend.changes.watch(uri, None);
        let metadata = backend.fs.stat(uri)?;
        let same_version = self.versions.watch(uri, metadata.version());
        Ok((metadata, [unchanged, same_version]))
    }
}

impl Cache for Entries {
    fn stat(&self, backend: &Backend, uri: Uri<'_>) -> Result<Metadata> {
        Ok(self.ask(backend, uri)?.0)
    }

    fn open_read(
        self: Arc<Self>,
        backend: &Arc<Backend>,
        uri: Uri<'_>,
    ) -> Result<Box<dyn RandomAccessFile>> {
        let (metadata, watches) = self.ask(backend, uri)?;
        let Some(version) = metadata.version().filter(|_| !metadata.is_dir()) else {
            return backend.fs.open_read(uri);
        };
        let key = Original::new(&self.endpoint, uri, version, metadata.len());
        let (backend, space) = (Arc::clone(backend), Arc::clone(&self.space));
        Ok(Box::new(Reader::new(backend, uri, key, watches, space)))
    }
}

/// All that can choose a server, for a backend that does not say which it has.
fn circumstances(options: &Options) -> Version {
    let mut variables: Vec<_> = std::env::vars_os().collect();
    variables.sort_unstable();
    Version::new((
        options.fingerprint(),
        variables,
        std::env::current_dir().ok(),
    ))
}

/// No shell has expanded a `~` that was set from Python, and a job may change its directory.
fn resolve(dir: &Path) -> Result<PathBuf> {
    let refused =
        |why: &str| Error::invalid_argument(format!("the option disk_cache_dir must be {why}"));
    if dir.to_string_lossy().contains("://") {
        return Err(refused("a local path, and not a URI"));
    }
    match dir.strip_prefix("~") {
        Ok(rest) => (std::env::home_dir().map(|home| home.join(rest)))
            .ok_or_else(|| refused("a path without ~, as this user has no home directory")),
        Err(_) => path::absolute(dir).map_err(|error| refused("a path").with_source(error)),
    }
}
