//! The trait that a remote plugin implements, and the types in its signatures.

mod body;
mod capabilities;
mod download;
mod key;
mod listing;
mod object;
mod precondition;
mod sink;
mod source;
mod upload;

use std::fmt;
use std::future::{Ready, ready};
use std::ops::Range;

pub use body::Body;
pub(crate) use body::Piece;
pub use capabilities::Capabilities;
pub use download::Download;
pub use key::Key;
pub use listing::{Page, Query};
pub use object::{Attributes, Object};
pub use precondition::Precondition;
pub(crate) use precondition::{Expected, replaced};
pub(crate) use sink::SinkCall;
pub use sink::{OpenFile, Sink};
pub use source::{OpenSource, Source};
use tf_plugin_sdk::{Code, Error, Result, Uri};
pub use upload::{Part, Upload};

/// A remote store, one request a method. Write each as an `async fn`.
///
/// | For | Implement |
/// |---|---|
/// | Reading files by name | [`head`](Self::head), [`get`](Self::get) |
/// | Everything else | [`list`](Self::list), [`put`](Self::put), [`delete`](Self::delete) |
/// | A store with real directories | [`capabilities`](Self::capabilities), [`create_dir`](Self::create_dir) |
///
/// The other methods make a job faster or safer. Where one is left out, or fails with
/// `UNIMPLEMENTED`, the kit does the job with what is left and does not ask that server again.
///
/// A method makes one attempt. The kit repeats it after a [transient](Error::is_transient) error,
/// and drops it when it [stalls](crate::Progress) or is no longer needed. Use `NOT_FOUND` only when
/// the server says so: TensorFlow takes it for a reason to train from scratch.
#[allow(unused_variables)]
pub trait Store: Send + Sync + 'static {
    /// Describes what is at `key`, or fails with `NOT_FOUND`.
    ///
    /// A flat store is asked only about objects, never about its root or a prefix.
    fn head(&self, key: &Key) -> impl Future<Output = Result<Object>> + Send;

    /// Starts to download `range`, which is never empty and may reach beyond the end of the file.
    ///
    /// The reply may start earlier or end elsewhere. If the range starts at or beyond the end,
    /// give an empty download or fail with `OUT_OF_RANGE`.
    fn get(&self, key: &Key, range: Range<u64>) -> impl Future<Output = Result<Download>> + Send;

    /// Gives one page of a listing.
    ///
    /// A prefix with no keys is an empty page. A real directory that is missing is `NOT_FOUND`.
    fn list(&self, query: &Query) -> impl Future<Output = Result<Page>> + Send {
        lacks("list directories")
    }

    /// Stores a whole file, in place of any that is at `key`. If the store has conditional writes,
    /// pass on the body's [precondition](Body::precondition).
    fn put(&self, key: &Key, body: Body) -> impl Future<Output = Result<()>> + Send {
        lacks("write files")
    }

    /// Deletes a file or a link. If it is missing, either success or `NOT_FOUND` will do.
    fn delete(&self, key: &Key) -> impl Future<Output = Result<()>> + Send {
        lacks("delete files")
    }

    /// The store's shape and limits. It is asked once, and the default is
    /// [`Capabilities::flat`].
    fn capabilities(&self) -> Capabilities {
        Capabilities::flat()
    }

    /// The key that a URI names, with no request. The default is [`Key::from_uri`].
    ///
    /// Refuse a name that the store would change, and give two spellings of one file equal keys.
    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        Key::from_uri(uri)
    }

    /// Creates one real directory. A missing parent is `NOT_FOUND`, and a name that is taken
    /// `ALREADY_EXISTS`.
    ///
    /// A flat store is asked only for its root, in case it can create a bucket.
    fn create_dir(&self, key: &Key) -> impl Future<Output = Result<()>> + Send {
        lacks("create directories")
    }

    /// Deletes a real directory, and fails if it is not empty, as `rmdir` does.
    ///
    /// Leave it out if the server would delete the contents too. The kit then makes sure that there
    /// are none, and uses [`delete_tree`](Self::delete_tree) or [`delete`](Self::delete).
    ///
    /// A flat store is asked only for its root, in case it can delete a bucket.
    fn delete_dir(&self, key: &Key) -> impl Future<Output = Result<()>> + Send {
        lacks("delete directories")
    }

    /// Deletes a real directory with all that it holds, and follows no link.
    ///
    /// It may decline one directory with `UNIMPLEMENTED`. The kit then empties that first, and asks
    /// again for each directory inside.
    fn delete_tree(&self, key: &Key) -> impl Future<Output = Result<()>> + Send {
        lacks("delete a tree at once")
    }

    /// Deletes up to [`delete_batch`](Capabilities::delete_batch) files of one authority, and
    /// gives the outcome for each, in order. One that fails with a transient error or
    /// `UNIMPLEMENTED` goes to [`delete`](Self::delete).
    fn delete_many(&self, keys: &[Key]) -> impl Future<Output = Result<Vec<Result<()>>>> + Send {
        lacks("delete in bulk")
    }

    /// Copies a file on the server, with its attributes, in place of any file at `to`.
    ///
    /// If the store can tell that `from` is no longer `object`, fail with `ABORTED`. The keys may
    /// have different authorities only if [`Capabilities::copies_across_authorities`] says so.
    fn copy(
        &self,
        from: &Key,
        object: &Object,
        to: &Key,
    ) -> impl Future<Output = Result<()>> + Send {
        lacks("copy on the server")
    }

    /// Moves a file in place of any file at `to`, or a real directory to a name that is free.
    /// The keys have the same authority.
    ///
    /// After a transient error, the kit looks whether the move took place before it asks again.
    ///
    /// With real directories, this and `copy` may refuse a name for `to` with `INVALID_ARGUMENT`.
    /// The kit then puts such a file in place.
    fn rename(&self, from: &Key, to: &Key) -> impl Future<Output = Result<()>> + Send {
        lacks("rename on the server")
    }

    /// The same, and fails with `ABORTED` unless `precondition` holds at `to`. Its tag may be weak.
    ///
    /// It moves each real directory, and publishes each append that went to a hidden name. The
    /// default is a plain [`rename`](Self::rename), as the kit has looked at `to` just before.
    fn rename_if(
        &self,
        from: &Key,
        to: &Key,
        precondition: Precondition<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        self.rename(from, to)
    }

    /// Starts an upload in parts. What is at `key` stays until the upload is completed.
    ///
    /// The new file continues or copies `base`, if that is given, and should get its
    /// [attributes](Object::attributes).
    fn begin_upload(
        &self,
        key: &Key,
        base: Option<(&Key, &Object)>,
    ) -> impl Future<Output = Result<Upload>> + Send {
        lacks("upload in parts")
    }

    /// Stores one part. `index` counts from 0.
    fn put_part(
        &self,
        upload: &Upload,
        index: usize,
        body: Body,
    ) -> impl Future<Output = Result<Part>> + Send {
        lacks("upload in parts")
    }

    /// Makes a part of a range of a stored file, on the server. If `from` is no longer `object`,
    /// fail with `ABORTED` where the store can tell. The kit checks afterwards too.
    fn copy_part(
        &self,
        upload: &Upload,
        index: usize,
        from: &Key,
        object: &Object,
        range: Range<u64>,
    ) -> impl Future<Output = Result<Part>> + Send {
        lacks("copy parts on the server")
    }

    /// Publishes the parts as one file, and gives its [tag](Object::with_tag). If the store has
    /// conditional writes, pass on the upload's [precondition](Upload::precondition).
    fn complete_upload(
        &self,
        upload: &Upload,
        parts: &[Part],
    ) -> impl Future<Output = Result<String>> + Send {
        lacks("upload in parts")
    }

    /// Discards the parts of an upload that failed. The default leaves that to the server.
    fn abort_upload(&self, upload: &Upload) -> impl Future<Output = Result<()>> + Send {
        ready(Ok(()))
    }

    /// Opens a file for writing as one stream, for a store whose files grow in place. The kit
    /// then uses neither [`put`](Self::put) nor parts, unless
    /// [`sinks_only_append`](Capabilities::sinks_only_append).
    ///
    /// A missing file is created. One that exists is emptied, unless `append` is true.
    fn open_sink(&self, key: &Key, append: bool) -> impl Future<Output = Result<OpenFile>> + Send {
        lacks("write streams")
    }

    /// Opens a file for one reader, for a store that has handles or learns something at each open.
    /// The kit then makes that reader's requests through the [`Source`].
    fn open_source(&self, key: &Key) -> impl Future<Output = Result<OpenSource>> + Send {
        lacks("keep files open")
    }

    /// Forgets the session with `key`'s authority, so that the next request starts a new one. It
    /// must not block. The default does nothing.
    ///
    /// The kit calls it before the next attempt when a request has stalled, or has failed with
    /// `UNAVAILABLE` or `DEADLINE_EXCEEDED`, and once for all that fail in the same session. A method
    /// that is dropped with no such call was only no longer needed, and its session is sound.
    fn reset_session(&self, key: &Key) {}
}

fn lacks<T>(ability: &'static str) -> Ready<Result<T>> {
    ready(Err(Error::wrap(Code::Unimplemented, LeftOut(ability))))
}

/// Tells a method that the author left out from one that a server refused.
#[derive(Debug)]
pub(crate) struct LeftOut(&'static str);

impl LeftOut {
    pub fn is_cause_of(error: &Error) -> bool {
        std::error::Error::source(error).is_some_and(|source| source.is::<Self>())
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "this store cannot {}", self.0)
    }
}

impl std::error::Error for LeftOut {}
