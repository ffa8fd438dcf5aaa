//! A file that is written as one stream.

use std::fmt;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use tf_plugin_sdk::Result;
use tokio::runtime::Handle;

use crate::runtime;

/// The end of a file that grows in place. Write each method as an `async fn`.
///
/// The kit gathers small appends. It never repeats a call: after an error or a stall, it drops
/// the sink without closing it. A `Drop` may spawn a task.
pub trait Sink: Send + 'static {
    /// Adds `bytes`, which are at most 1 MiB. Buffering them is fine.
    fn write(&mut self, bytes: Bytes) -> impl Future<Output = Result<()>> + Send;

    /// Makes all that was written visible to other processes.
    fn flush(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Flushes, and makes all that was written durable.
    fn sync(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Stores the file. No call follows.
    fn close(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// What [`Store::open_sink`](crate::Store::open_sink) gives.
pub struct OpenFile {
    /// `None` only while it is dropped.
    sink: Option<Box<dyn DynSink>>,
    pub(crate) len: u64,
    /// The session that it was opened in.
    pub(crate) session: u64,
}

impl OpenFile {
    /// A file that holds `len` bytes so far, and to which `sink` adds.
    pub fn new(sink: impl Sink, len: u64) -> Self {
        let (sink, session) = (Some(Box::new(sink) as _), 0);
        Self { sink, len, session }
    }

    pub(crate) fn call(&mut self, call: SinkCall) -> BoxFuture<'_, Result<()>> {
        self.sink.as_mut().expect("it is not dropped").call(call)
    }
}

impl Drop for OpenFile {
    /// A client may close its handle in a task.
    fn drop(&mut self) {
        let _runtime = runtime::handle().map(Handle::enter);
        self.sink = None;
    }
}

impl fmt::Debug for OpenFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut file = formatter.debug_struct("OpenFile");
        file.field("len", &self.len).finish_non_exhaustive()
    }
}

pub(crate) enum SinkCall {
    Write(Bytes),
    Flush,
    Sync,
    Close,
}

/// [`Sink`] as a trait object.
trait DynSink: Send {
    fn call(&mut self, call: SinkCall) -> BoxFuture<'_, Result<()>>;
}

impl<S: Sink> DynSink for S {
    fn call(&mut self, call: SinkCall) -> BoxFuture<'_, Result<()>> {
        match call {
            SinkCall::Write(bytes) => self.write(bytes).boxed(),
            SinkCall::Flush => self.flush().boxed(),
            SinkCall::Sync => self.sync().boxed(),
            SinkCall::Close => self.close().boxed(),
        }
    }
}
