//! What the two object stores' failures have in common. No error holds a secret.

use std::error::Error as StdError;
use std::iter;

use tf_plugin_remote::http::{self, HeaderMap, StatusCode, header};
use tf_plugin_sdk::{Code, Error};

/// A reply that reports a failure. It can have any status, 200 included.
pub struct Refusal {
    status: StatusCode,
    /// What the status alone would mean.
    plain: Error,
}

impl Refusal {
    /// `find_header` looks up a header of the reply.
    pub fn new<'a>(status: u16, find_header: impl Fn(&'static str) -> Option<&'a str>) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        let timing = [(header::RETRY_AFTER, "retry-after"), (header::DATE, "date")];
        let headers: HeaderMap = (timing.into_iter())
            .filter_map(|(name, text)| Some((name, find_header(text)?.parse().ok()?)))
            .collect();
        let plain = http::error(status, &headers);
        Self { status, plain }
    }

    /// `meaning` is that of the store's own error code, if it is known, and `reasons` its words.
    pub fn error<'a>(
        &self,
        meaning: Option<Code>,
        reasons: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let code = meaning.unwrap_or(match self.plain.code() {
            _ if self.status.is_success() => Code::Unavailable,
            // Some other web server is at the endpoint, and knows nothing about the file.
            Code::NotFound => Code::FailedPrecondition,
            code => code,
        });
        let (status, reason) = (self.status, Vec::from_iter(reasons).join(": "));
        let message = match &*reason {
            "" => format!("the server answered {status}"),
            _ if status.is_success() => format!("the server reported {reason}"),
            _ => format!("the server answered {status}: {reason}"),
        };
        let error = Error::new(code, message);
        match self.plain.retry_after() {
            Some(delay) if error.is_transient() => error.with_retry_after(delay),
            _ => error,
        }
    }
}

/// The error for a reply that claims success without the proof that goes with it.
pub fn incomplete(missing: &str) -> Error {
    Error::unavailable(format!("the server's reply lacks {missing}"))
}

/// A refusal, with what may explain it.
pub fn remark(refusal: &Error, remark: &str) -> Error {
    Error::new(refusal.code(), format!("{refusal} ({remark})"))
}

/// The first error of type `T` among `error` and its causes.
#[cfg(feature = "s3")]
pub fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}
