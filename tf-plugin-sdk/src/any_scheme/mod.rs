//! The filesystem that a wrapper stands on.

mod local;

use self::local::Local;
use crate::shim::Peer;
use crate::{
    DeleteError, Entry, Error, Filesystem, MemoryRegion, Metadata, Pattern, RandomAccessFile,
    Result, Uri, UriBuf, WritableFile, defaults,
};

const LOCAL: &str = "file";

/// Local files, and every scheme that a plugin built on this SDK has registered in the process.
///
/// ```
/// use tf_plugin_sdk::{AnyScheme, prelude::*};
///
/// let fs = AnyScheme::new();
/// assert!(fs.is_dir(UriBuf::parse("file:///")?.as_uri())?);
/// let error = fs.stat(UriBuf::parse("gs://bucket/a")?.as_uri()).unwrap_err();
/// assert_eq!(error.code(), Code::Unimplemented);
/// # Ok::<(), Error>(())
/// ```
///
/// - A scheme is looked up at each call, so plugins may load in any order. It has its own options,
///   retries and caches, and its errors and versions arrive unchanged.
/// - TensorFlow's own schemes, such as `gs://`, and other plugins' are `UNIMPLEMENTED`.
/// - A call that comes back to the same plugin more than 16 times on one thread is
///   `INVALID_ARGUMENT`.
/// - A copy may go from one scheme to another, and a rename may not.
/// - A writer that is dropped with no `close` is abandoned. A local one has no buffer.
#[derive(Clone, Debug, Default)]
pub struct AnyScheme {
    is_by_host: bool,
}

impl AnyScheme {
    /// Takes URIs as they are. A local file is `file:///path`.
    pub const fn new() -> Self {
        Self { is_by_host: false }
    }

    /// Takes a wrapper's own URIs, whose host names the scheme beneath.
    ///
    /// | The wrapper's URI | Stands for |
    /// |---|---|
    /// | `wrap:///data/a` | `file:///data/a` |
    /// | `wrap://s3/bucket/a` | `s3://bucket/a` |
    /// | `wrap://hdfs/-/data/a` | `hdfs:///data/a`, which has no host |
    /// | `wrap://zip/s3/bucket/a.zip/b` | `zip://s3/bucket/a.zip/b` |
    ///
    /// So a wrapper can [forward](crate::forward_filesystem) whatever it leaves alone.
    pub const fn by_host() -> Self {
        Self { is_by_host: true }
    }

    fn resolve(&self, uri: Uri<'_>) -> Result<UriBuf> {
        if !self.is_by_host {
            return Ok(uri.to_buf());
        }
        let path = uri.path().strip_prefix(b"/").unwrap_or(uri.path());
        let (scheme, slash, rest): (&[u8], &[u8], _) = match (uri.authority(), path) {
            (b"" | b"file", _) => (LOCAL.as_bytes(), b"/", path),
            (scheme, _) if path.is_empty() || !crate::uri::is_scheme(scheme) => {
                let wrapper = uri.scheme();
                return Err(Error::invalid_argument(format!(
                    "write {wrapper}:///path for a local file, {wrapper}://scheme/host/path for \
                     scheme://host/path, or {wrapper}://scheme/-/path for scheme:///path"
                )));
            }
            (scheme, [b'-', rest @ ..]) if matches!(rest, [] | [b'/', ..]) => (scheme, b"", rest),
            (scheme, _) => (scheme, b"", path),
        };
        uri.parse_alike(&[scheme, b"://", slash, rest].concat())
    }

    /// Runs `call` on the filesystem that serves `uri`, with that filesystem's name for it.
    fn on<T, E: From<Error>>(
        &self,
        uri: Uri<'_>,
        call: impl FnOnce(&dyn Filesystem, Uri<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let uri = self.resolve(uri)?;
        match uri.as_uri().scheme() {
            LOCAL => call(&Local, uri.as_uri()),
            scheme => call(&Peer::serving(scheme)?, uri.as_uri()),
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl Filesystem for AnyScheme {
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
        self.on(uri, Filesystem::open_read)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.on(uri, Filesystem::open_write)
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.on(uri, Filesystem::open_append)
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        self.on(uri, Filesystem::open_region)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        let answer: Result<_> = self.on(uri, |fs, uri| Ok(fs.publishes_on_close(uri)));
        answer.unwrap_or(false)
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
        self.on(uri, Filesystem::delete_all)
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let to = self.resolve(to)?;
        self.on(from, |fs, from| match to.as_uri() {
            to if to.scheme() == from.scheme() => fs.copy(from, to),
            to => defaults::copy(&Self::new(), from, to),
        })
    }

    /// Two schemes may name one file, and deleting the source would then delete the copy.
    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let to = self.resolve(to)?;
        self.on(from, |fs, from| match to.as_uri() {
            to if to.scheme() == from.scheme() => fs.rename(from, to),
            _ => Err(Error::unimplemented(
                "a rename cannot go from one scheme to another",
            )),
        })
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        self.on(pattern.base(), |fs, base| {
            let inner = Pattern::beneath(base, &pattern.segment_texts())?;
            let outer = |found: &UriBuf| Ok(pattern.match_at(&inner.respell(found.as_uri())?));
            fs.glob(&inner)?.iter().map(outer).collect()
        })
    }

    /// TensorFlow flushes every scheme itself.
    fn flush_caches(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;

    fn resolve(uri: &str) -> Result<String> {
        let uri = UriBuf::parse(uri).unwrap();
        Ok(AnyScheme::by_host().resolve(uri.as_uri())?.to_string())
    }

    #[test]
    fn the_host_names_the_scheme_beneath() {
        for (outer, inner) in [
            ("w:///", "file:///"),
            ("w:///-/a", "file:///-/a"),
            ("w://file/data/a?", "file:///data/a?"),
            ("w://s3/bucket", "s3://bucket/"),
            ("w://s3/-bucket/-/a", "s3://-bucket/-/a"),
            ("w://hdfs/-", "hdfs:///"),
            ("w://hdfs/-/a", "hdfs:///a"),
            ("w://w/s3/bucket/a", "w://s3/bucket/a"),
        ] {
            assert_eq!(resolve(outer).unwrap(), inner);
        }
    }

    #[test]
    fn another_spelling_is_told_the_right_one() {
        for outer in ["w://s3://bucket/a", "w://s3", "w://my-bucket/a"] {
            let error = resolve(outer).unwrap_err();
            assert_eq!(error.code(), Code::InvalidArgument);
            assert!(error.to_string().contains("w://scheme/host/path"));
        }
    }
}
