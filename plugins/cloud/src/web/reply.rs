//! What a reply says about a file.

use headers::{ContentLength, Date, HeaderMapExt, LastModified};
use tf_plugin_remote::http::header::{self, HeaderName};
use tf_plugin_remote::http::{self, ReplyBody, Response, StatusCode};
use tf_plugin_remote::prelude::*;

pub type Reply = Response<ReplyBody>;

/// Where the body starts in the file, and the whole file's length if the reply tells it.
pub fn placement(reply: &Reply) -> Result<(u64, Option<u64>)> {
    match reply.status() {
        StatusCode::OK => Ok((0, reply.headers().typed_get().map(|ContentLength(len)| len))),
        _ => http::placement(text(reply, header::CONTENT_RANGE), None),
    }
}

/// What tells this version from others, as far as the server says. A server that zips or unzips a
/// file weakens its ETag, which is still that of the same file.
pub fn validator(reply: &Reply) -> &str {
    let validator = text(reply, header::ETAG).or(text(reply, header::LAST_MODIFIED));
    validator.unwrap_or_default().trim_start_matches("W/")
}

pub fn object(reply: &Reply, len: u64) -> Object {
    Object::file(len)
        .with_modified(reply.headers().typed_get::<LastModified>().map(Into::into))
        .with_server_time(reply.headers().typed_get::<Date>().map(Into::into))
        .with_tag(text(reply, header::ETAG).unwrap_or_default())
}

pub fn download(reply: Reply, start: u64, len: u64) -> Download {
    Download::new(object(&reply, len), start, reply.into_body())
}

/// The body is left out, since error pages tend to repeat the query.
pub fn refusal(reply: &Reply) -> Error {
    http::error(reply.status(), reply.headers())
}

pub fn text(reply: &Reply, name: HeaderName) -> Option<&str> {
    str::from_utf8(reply.headers().get(name)?.as_bytes()).ok()
}
