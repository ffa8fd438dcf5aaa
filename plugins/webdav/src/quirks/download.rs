//! A GET whose reply does not say which version of the file it is.
//!
//! dCache redirects to the machine that has the bytes, and lighttpd sends neither a tag nor a time
//! for a type that it does not know. The version is then the one that PROPFIND gives both before
//! and after the download starts.

use tf_plugin_remote::http::{self, StatusCode, header};
use tf_plugin_remote::prelude::*;
use url::Url;

use super::describe;
use crate::reply::{self, Reply};
use crate::session::Session;

const MOST_REDIRECTS: usize = 10;

pub async fn download(session: &Session, key: &Key, range: &Range<u64>) -> Result<Download> {
    if !session.learnt(key, |host| host.has_bare_downloads) {
        let url = session.url(key);
        let reply = session.get(&url, range).await?;
        let has = |name| reply.headers().contains_key(name);
        let is_bare = match redirect(&reply, &url)? {
            Some(_) => true,
            None => {
                reply.status().is_success() && !has(header::ETAG) && !has(header::LAST_MODIFIED)
            }
        };
        if !is_bare {
            return http::download(reply);
        }
    }
    between_lookups(session, key, range).await
}

async fn between_lookups(session: &Session, key: &Key, range: &Range<u64>) -> Result<Download> {
    let before = describe(session, key).await?;
    // The reply may have been a page about a directory, which says nothing of the host's files.
    if before.is_dir() {
        return Err(is_a_directory());
    }
    session.learnt(key, |host| host.has_bare_downloads = true);
    let (head, body) = follow(session, session.url(key), range).await?.into_parts();
    if !matches!(head.status, StatusCode::OK | StatusCode::PARTIAL_CONTENT) {
        return Err(http::error(head.status, &head.headers));
    }
    if describe(session, key).await? != before {
        return Err(Error::new(Code::Aborted, "the file was replaced").with_transient(true));
    }
    let text = |name| head.headers.get(name)?.to_str().ok();
    let sent = text(header::CONTENT_LENGTH).and_then(|len| len.parse().ok());
    let is_partial = head.status == StatusCode::PARTIAL_CONTENT;
    let content_range = is_partial.then(|| text(header::CONTENT_RANGE).unwrap_or_default());
    match http::placement(content_range, sent)? {
        (start, len) if len == Some(before.len()) => Ok(Download::new(before, start, body)),
        // A login page, for one.
        _ => Err(Error::failed_precondition(
            "the server sent something other than the file",
        )),
    }
}

/// A GET with its redirects. The login goes only to the hosts that it is for.
async fn follow(session: &Session, mut url: String, range: &Range<u64>) -> Result<Reply> {
    for _ in 0..=MOST_REDIRECTS {
        let reply = session.get(&url, range).await?;
        match redirect(&reply, &url)? {
            Some(next) => url = next,
            None => return Ok(reply),
        }
    }
    let message = format!("redirected more than {MOST_REDIRECTS} times");
    Err(Error::failed_precondition(message))
}

/// Where the reply to a GET of `url` says that the file is.
fn redirect(reply: &Reply, url: &str) -> Result<Option<String>> {
    if reply::adds_slash(reply, url) {
        return Err(is_a_directory());
    }
    let next = reply::location(reply).map(|location| Url::parse(url)?.join(location));
    let invalid = |cause| Error::failed_precondition(format!("redirected to no URL: {cause}"));
    Ok(next.transpose().map_err(invalid)?.map(String::from))
}

fn is_a_directory() -> Error {
    Error::failed_precondition("is a directory")
}
