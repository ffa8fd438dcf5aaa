//! The bodies of requests and replies.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http_body::{Body as HttpBody, Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tf_plugin_sdk::{Code, Error, Result};

use super::failure::{self, BoxError};
use crate::{Body, Progress};

/// How long a reply's body may be.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    None,
    Mebibytes(u64),
    /// What its `Content-Range` announced.
    Range(u64),
}

impl Limit {
    /// Error pages have a few kilobytes.
    pub const ERROR: Self = Self::Mebibytes(1);
    /// A page of 5,000 long names, each with 8 KiB of metadata, has half of this.
    const DOCUMENT: Self = Self::Mebibytes(128);

    /// Neither error is transient: a repeat would take as long, or build on wrong bytes.
    fn check(self, received: u64, server: &str) -> Result<()> {
        match self {
            Self::Mebibytes(most) if received > most << 20 => {
                let message = format!("the reply of {server} exceeds the limit of {most} MiB");
                Err(Error::new(Code::ResourceExhausted, message))
            }
            Self::Range(len) if received > len => Err(Error::data_loss(format!(
                "the reply of {server} is longer than its Content-Range"
            ))),
            _ => Ok(()),
        }
    }

    fn check_end(self, received: u64, server: &str) -> Result<()> {
        match self {
            Self::Range(len) if received < len => Err(Error::unavailable(format!(
                "the reply of {server} is shorter than its Content-Range"
            ))),
            _ => Ok(()),
        }
    }
}

/// What a request sends: `()`, text, bytes or the kit's [`Body`].
#[derive(Debug, Default)]
pub struct RequestBody(pub(super) BoxBody<Bytes, BoxError>);

impl RequestBody {
    /// Any body of the crate `http-body`. One that does not know its exact size is sent in chunks.
    pub fn new(
        body: impl HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + Sync + 'static,
    ) -> Self {
        Self(body.map_err(Into::into).boxed())
    }
}

impl From<()> for RequestBody {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Body> for RequestBody {
    fn from(body: Body) -> Self {
        Self::new(body)
    }
}

macro_rules! from_bytes {
    ($($bytes:ty),*) => {$(
        impl From<$bytes> for RequestBody {
            fn from(bytes: $bytes) -> Self {
                Self::new(Full::<Bytes>::from(bytes))
            }
        }
    )*};
}

from_bytes!(Bytes, Vec<u8>, String, &'static str);

impl HttpBody for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        Poll::Ready(self.next().map(|piece| piece.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len())
    }
}

/// The body of a reply, as a stream of chunks. Each counts as [progress](Progress).
///
/// A body that breaks off ends in an error. To keep the connection for another request, read it
/// to its end. That of any status but 2xx ends in `RESOURCE_EXHAUSTED` after 1 MiB.
pub struct ReplyBody {
    incoming: Incoming,
    limit: Limit,
    received: u64,
    /// The last bytes of a range, until the body proves to end with them.
    withheld: Option<Frame<Bytes>>,
    server: String,
    progress: Progress,
}

impl ReplyBody {
    pub(super) fn new(
        incoming: Incoming,
        limit: Limit,
        server: String,
        progress: Progress,
    ) -> Self {
        Self {
            incoming,
            limit,
            received: 0,
            withheld: None,
            server,
            progress,
        }
    }

    /// The whole body, which is [`limited`](Self::limited).
    pub async fn bytes(self) -> Result<Bytes> {
        let (mut body, mut whole) = (self.limited(), Vec::new());
        while let Some(chunk) = body.try_next().await? {
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }

    /// For a listing or another document that a parser will hold in memory. More than 128 MiB is
    /// `RESOURCE_EXHAUSTED`.
    #[must_use]
    pub fn limited(mut self) -> Self {
        if let Limit::None = self.limit {
            self.limit = Limit::DOCUMENT;
        }
        self
    }
}

impl HttpBody for ReplyBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        loop {
            let frame = ready!(Pin::new(&mut self.incoming).poll_frame(context));
            self.progress.advance();
            let broken = |cause| failure::of_exchange(&cause, &self.server);
            let Some(frame) = frame.transpose().map_err(broken)? else {
                self.limit.check_end(self.received, &self.server)?;
                return Poll::Ready(self.withheld.take().map(Ok));
            };
            self.received += frame.data_ref().map_or(0, Bytes::len) as u64;
            self.limit.check(self.received, &self.server)?;
            let is_complete = matches!(self.limit, Limit::Range(len) if len == self.received);
            if !is_complete || self.incoming.is_end_stream() {
                return Poll::Ready(Some(Ok(frame)));
            }
            self.withheld.get_or_insert(frame);
        }
    }

    fn is_end_stream(&self) -> bool {
        self.withheld.is_none() && self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

impl Stream for ReplyBody {
    type Item = Result<Bytes>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes>>> {
        // Only trailers are not data, and they come last.
        let frame = ready!(self.poll_frame(context));
        Poll::Ready(frame.and_then(|frame| frame.map(|frame| frame.into_data().ok()).transpose()))
    }
}

impl fmt::Debug for ReplyBody {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut body = formatter.debug_struct("ReplyBody");
        body.field("server", &self.server).finish_non_exhaustive()
    }
}
