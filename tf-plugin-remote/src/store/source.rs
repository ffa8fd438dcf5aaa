//! A file that the store keeps open for one reader.

use std::fmt;
use std::ops::Range;

use futures::FutureExt;
use futures::future::BoxFuture;
use tf_plugin_sdk::Result;

use super::download::Download;
use super::object::Object;

/// What a store keeps for one reader, such as an open handle or a file's block locations. Write
/// each method as an `async fn`.
///
/// The kit calls it in place of [`Store::head`](crate::Store::head) and
/// [`Store::get`](crate::Store::get), under the same rules and many times at once. After a
/// transient error or a stall, it drops the source and opens another.
pub trait Source: Send + Sync + 'static {
    /// Describes the file as it is now. The kit asks when a reader is at the end.
    fn head(&self) -> impl Future<Output = Result<Object>> + Send;

    /// Starts to download `range`.
    fn get(&self, range: Range<u64>) -> impl Future<Output = Result<Download>> + Send;

    /// Whether it stays with the file that it opened when another takes that name, as an open
    /// handle does. The kit then needs no [tag](Object::with_tag) to trust its replies. It asks
    /// after each of them.
    ///
    /// Such a reader never sees an append that stores the file anew. So that TensorBoard can follow
    /// a file, implement [`Store::open_sink`](crate::Store::open_sink) too.
    fn is_pinned(&self) -> bool {
        false
    }
}

/// What [`Store::open_source`](crate::Store::open_source) gives.
pub struct OpenSource(pub(crate) Box<dyn DynSource>);

impl OpenSource {
    /// A file that is read through `source`.
    pub fn new(source: impl Source) -> Self {
        Self(Box::new(source))
    }
}

impl fmt::Debug for OpenSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OpenSource").finish_non_exhaustive()
    }
}

/// [`Source`] as a trait object.
pub(crate) trait DynSource: Send + Sync {
    fn head(&self) -> BoxFuture<'_, Result<Object>>;
    fn get(&self, range: Range<u64>) -> BoxFuture<'_, Result<Download>>;
    fn is_pinned(&self) -> bool;
}

impl<S: Source> DynSource for S {
    fn head(&self) -> BoxFuture<'_, Result<Object>> {
        Source::head(self).boxed()
    }

    fn get(&self, range: Range<u64>) -> BoxFuture<'_, Result<Download>> {
        Source::get(self, range).boxed()
    }

    fn is_pinned(&self) -> bool {
        Source::is_pinned(self)
    }
}
