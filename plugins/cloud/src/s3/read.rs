//! Requests that change nothing.

use std::time::SystemTime;

use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::EncodingType;
use futures::stream;
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Attributes, http};

use super::bucket::Bucket;
use super::interceptors::{AcceptGzip, ServerTime};
use super::{attributes, errors};
use crate::failure::incomplete;

pub async fn head(key: &Key) -> Result<Object> {
    let (bucket, time) = (Bucket::of(key)?, &ServerTime::default());
    let send = |accepts_gzip| {
        bucket.call(move |client| {
            let request = client.head_object().bucket(key.authority()).key(key.path());
            let request = request.customize().interceptor(time.clone());
            request.interceptor(AcceptGzip(accepts_gzip)).send()
        })
    };
    let mut reply = match send(false).await {
        // The reply to a HEAD has no body. That of a GET tells why, and so may lead to a cure.
        Err(bare) if matches!(bare.code(), Code::PermissionDenied | Code::InvalidArgument) => {
            match get(key, 0..1).await {
                Err(error) if error.code() != Code::OutOfRange => return Err(error),
                _ => send(false).await?,
            }
        }
        reply => reply?,
    };
    if reply.content_length.is_none() {
        reply = send(true).await?;
    }
    let object = object(reply.content_length, reply.last_modified, reply.e_tag())?;
    let object = object.with_server_time(time.get());
    Ok(object.with_attributes(attributes::of_head(key, reply)))
}

/// What `object`, which is at `key`, keeps beside its bytes. A listing does not tell.
pub async fn attributes(key: &Key, object: &Object) -> Result<Attributes> {
    match object.attributes() {
        none if none.is_empty() => Ok(head(key).await?.attributes().clone()),
        known => Ok(known.clone()),
    }
}

pub async fn get(key: &Key, range: Range<u64>) -> Result<Download> {
    let (bucket, range) = (Bucket::of(key)?, &http::range(&range));
    let time = &ServerTime::default();
    let send = |accepts_gzip| {
        bucket.call(move |client| {
            let request = client.get_object().bucket(key.authority()).key(key.path());
            let request = request.range(range).customize().interceptor(time.clone());
            request.interceptor(AcceptGzip(accepts_gzip)).send()
        })
    };
    let mut reply = send(false).await?;
    if reply.content_length.is_none() && reply.content_range.is_none() {
        reply = send(true).await?;
    }
    let sent = reply.content_length.and_then(|len| len.try_into().ok());
    let (start, len) = http::placement(reply.content_range(), sent)?;
    let object = object(len, reply.last_modified, reply.e_tag())?.with_server_time(time.get());
    let body = stream::try_unfold(reply.body, |mut body| async move {
        let chunk = body.try_next().await;
        let chunk = chunk.map_err(|broken| errors::of_client(&broken))?;
        Ok(chunk.map(|chunk| (chunk, body)))
    });
    Ok(Download::new(object, start, body))
}

pub async fn list(query: &Query) -> Result<Page> {
    let directory = query.directory();
    let reply = Bucket::of(directory)?.call(|client| {
        (client.list_objects_v2().bucket(directory.authority()))
            .prefix(query.prefix())
            .set_delimiter((!query.is_recursive()).then(|| "/".to_owned()))
            .set_max_keys(query.limit().and_then(|limit| limit.try_into().ok()))
            .set_continuation_token(query.cursor().map(str::to_owned))
            // XML cannot carry every key.
            .encoding_type(EncodingType::Url)
            .send()
    });
    let reply = reply.await?;
    let token = match (reply.is_truncated, reply.next_continuation_token) {
        (Some(false), _) => None,
        (_, Some(token)) if !token.is_empty() => Some(token),
        _ => return Err(incomplete("a continuation token or an end")),
    };
    let is_encoded = reply.encoding_type == Some(EncodingType::Url);
    let path = |listed: Option<String>| match listed.ok_or_else(|| incomplete("a key"))? {
        text if is_encoded => http::decode_path(&text.replace('+', " ")),
        text => Ok(text),
    };
    let mut page = Page::default().with_cursor(token);
    for entry in reply.contents.unwrap_or_default() {
        // Not every store gives a marker a tag.
        let object = object(entry.size, entry.last_modified, entry.e_tag().or(Some("")))?;
        page.push(path(entry.key)?, object);
    }
    for entry in reply.common_prefixes.unwrap_or_default() {
        page.push(path(entry.prefix)?, Object::dir());
    }
    Ok(page)
}

fn object(
    len: Option<impl TryInto<u64>>,
    modified: Option<DateTime>,
    tag: Option<&str>,
) -> Result<Object> {
    let len = len.and_then(|len| len.try_into().ok());
    Ok(Object::file(len.ok_or_else(|| incomplete("a length"))?)
        .with_modified(modified.and_then(|time| SystemTime::try_from(time).ok()))
        .with_tag(tag.ok_or_else(|| incomplete("an ETag"))?))
}
