//! What statuses and headers say about a file.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use headers::{ContentLength, ContentRange, Date, Header, HeaderMapExt, LastModified};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Response, StatusCode};
use tf_plugin_sdk::{Code, Error, Result};

use super::body::ReplyBody;
use crate::{Download, Object};

/// The value of the `Range` header that asks for `range`, which must not be empty.
pub fn range(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end.saturating_sub(1))
}

/// The error for a status that was not wanted. A transient one carries the `Retry-After`.
///
/// | Status | Code |
/// |---|---|
/// | 400, 414 | `INVALID_ARGUMENT` |
/// | 401, 407 | `UNAUTHENTICATED` |
/// | 403 | `PERMISSION_DENIED` |
/// | 404, 410 | `NOT_FOUND` |
/// | 412 | `ABORTED` |
/// | 413, 507 | `RESOURCE_EXHAUSTED` |
/// | 416 | `OUT_OF_RANGE` |
/// | 501 | `UNIMPLEMENTED` |
/// | 408, 429, any other from 500 on | `UNAVAILABLE` |
/// | The rest | `FAILED_PRECONDITION` |
pub fn error(status: StatusCode, headers: &HeaderMap) -> Error {
    let code = match status.as_u16() {
        400 | 414 => Code::InvalidArgument,
        401 | 407 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        404 | 410 => Code::NotFound,
        412 => Code::Aborted,
        413 | 507 => Code::ResourceExhausted,
        416 => Code::OutOfRange,
        501 => Code::Unimplemented,
        408 | 429 | 500.. => Code::Unavailable,
        _ => Code::FailedPrecondition,
    };
    let error = Error::new(code, format!("the server answered {status}"));
    match retry_after(headers) {
        Some(delay) if error.is_transient() => error.with_retry_after(delay),
        _ => error,
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Ok(seconds) = text(headers, header::RETRY_AFTER)?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = Date::decode(&mut headers.get(header::RETRY_AFTER).into_iter()).ok()?;
    // The server's own clock, since ours may differ from it.
    let now = (headers.typed_get::<Date>()).map_or_else(SystemTime::now, Into::into);
    SystemTime::from(then).duration_since(now).ok()
}

/// The file that a reply to `HEAD` or `GET` describes: its whole length, `ETag`, `Last-Modified`
/// and `Date`. A reply with no length is an error.
pub fn object(headers: &HeaderMap) -> Result<Object> {
    describe(headers, text(headers, header::CONTENT_RANGE)).map(|(_, object)| object)
}

/// The download that a reply of 200 or 206 is. Any other is an [`error`].
pub fn download(reply: Response<ReplyBody>) -> Result<Download> {
    let (head, body) = reply.into_parts();
    let content_range = match head.status {
        StatusCode::OK => None,
        // The header is required, so an empty one stands in for it and is refused.
        StatusCode::PARTIAL_CONTENT => text(&head.headers, header::CONTENT_RANGE).or(Some("")),
        status => return Err(error(status, &head.headers)),
    };
    let (start, object) = describe(&head.headers, content_range)?;
    Ok(Download::new(object, start, body))
}

fn describe(headers: &HeaderMap, content_range: Option<&str>) -> Result<(u64, Object)> {
    let sent = headers.typed_get().map(|ContentLength(len)| len);
    let (start, len) = placement(content_range, sent)?;
    let len = len.ok_or_else(|| Error::failed_precondition("the server's reply lacks a length"))?;
    let object = Object::file(len)
        .with_modified(headers.typed_get::<LastModified>().map(SystemTime::from))
        .with_server_time(headers.typed_get::<Date>().map(SystemTime::from))
        .with_tag(text(headers, header::ETAG).unwrap_or_default());
    Ok((start, object))
}

/// Where a reply's body starts in the file, and the whole file's length if the reply tells it.
///
/// [`download`] does this itself. It is for a reply that another library has taken apart.
pub fn placement(
    content_range: Option<&str>,
    content_length: Option<u64>,
) -> Result<(u64, Option<u64>)> {
    let Some(text) = content_range else {
        return Ok((0, content_length));
    };
    let (bytes, len) = parse_content_range(text, content_length)?;
    Ok((bytes.map_or(0, |bytes| bytes.start), len))
}

/// How many bytes the body of a 206 must have.
pub(super) fn range_len(headers: &HeaderMap) -> Result<u64> {
    let sent = headers.typed_get().map(|ContentLength(len)| len);
    let range = text(headers, header::CONTENT_RANGE).unwrap_or_default();
    // No valid range describes an empty file, and some servers send `0--1/0` for one.
    if sent == Some(0) && range.ends_with("/0") {
        return Ok(0);
    }
    let bytes = parse_content_range(range, sent)?.0.ok_or_else(no_range)?;
    Ok(bytes.end - bytes.start)
}

/// The bytes that were sent and the whole file's length, each if it is told.
fn parse_content_range(text: &str, sent: Option<u64>) -> Result<(Option<Range<u64>>, Option<u64>)> {
    let value = HeaderValue::from_str(text).ok();
    let range = ContentRange::decode(&mut value.iter()).map_err(|_| no_range())?;
    let (Some((first, last)), len) = (range.bytes_range(), range.bytes_len()) else {
        return Ok((None, range.bytes_len()));
    };
    if last >= len.unwrap_or(u64::MAX) || sent.is_some_and(|sent| sent != last - first + 1) {
        let message = format!("the server's Content-Range ({text}) contradicts a length");
        return Err(Error::unavailable(message));
    }
    Ok((Some(first..last + 1), len))
}

fn no_range() -> Error {
    Error::unavailable("the server's reply lacks a valid Content-Range")
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        let pairs = pairs.iter();
        let typed = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        typed.collect()
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_on_the_servers_clock() {
        let now = ("date", "Sun, 06 Nov 1994 08:49:37 GMT");
        for (status, value, expected) in [
            (503, "3", Some(3)),
            (429, "Sun, 06 Nov 1994 08:49:44 GMT", Some(7)),
            (503, "Sun, 06 Nov 1994 08:00:00 GMT", None),
            (503, "soon", None),
            (403, "3", None),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            let error = error(status, &headers(&[now, ("retry-after", value)]));
            assert_eq!(error.retry_after(), expected.map(Duration::from_secs));
        }
    }

    #[test]
    fn an_object_has_the_whole_length_and_never_that_of_a_range() {
        let sent = ("content-length", "10");
        let len = |pairs: &[_]| object(&headers(pairs)).map(|object| object.len()).ok();
        assert_eq!(len(&[sent]), Some(10));
        assert_eq!(len(&[sent, ("content-range", "bytes 5-14/99")]), Some(99));
        assert_eq!(len(&[sent, ("content-range", "bytes 5-14/*")]), None);
        assert_eq!(len(&[]), None);
    }

    #[test]
    fn a_files_age_is_told_by_the_servers_clock() {
        let file = [
            ("content-length", "1"),
            ("last-modified", "Sun, 06 Nov 1994 08:49:37 GMT"),
        ];
        let is_strong = |date| {
            let headers = headers(&[file[0], file[1], ("date", date)]);
            object(&headers).unwrap().is_strong()
        };
        assert!(!is_strong("Sun, 06 Nov 1994 08:49:37 GMT"));
        assert!(is_strong("Sun, 06 Nov 1994 08:49:47 GMT"));
    }

    #[test]
    fn a_range_must_agree_with_the_lengths_beside_it() {
        for (range, sent, expected) in [
            ("bytes 5-14/99", "10", Some(10)),
            ("bytes 5-14/*", "chunked", Some(10)),
            ("bytes 0--1/0", "0", Some(0)),
            ("bytes 5-14/99", "9", None),
            ("bytes 5-14/99", "99", None),
            ("bytes 5-14/14", "10", None),
            ("bytes 14-5/99", "10", None),
            ("bytes 0-18446744073709551615/*", "chunked", None),
            ("bytes */99", "10", None),
            ("", "10", None),
        ] {
            let headers = headers(&[("content-range", range), ("content-length", sent)]);
            assert_eq!(range_len(&headers).ok(), expected, "{range}, {sent}");
        }
    }
}
