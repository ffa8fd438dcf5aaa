//! What a WebDAV server's replies mean. A "207 Multi-Status" can hide failures in its XML.

use std::time::SystemTime;

use headers::{Date, HeaderMapExt};
use tf_plugin_remote::http::{self, HeaderMap, ReplyBody, StatusCode, header};
use tf_plugin_remote::prelude::*;

use crate::multistatus::{Multistatus, Properties, Response, malformed};
use crate::names;

pub type Reply = http::Response<ReplyBody>;

/// Whether a change was made, all of it.
pub async fn outcome(reply: Reply) -> Result<()> {
    if reply.status() != StatusCode::MULTI_STATUS {
        return check(reply.status(), reply.headers());
    }
    let mut members = Multistatus::new(reply.into_body());
    while let Some(member) = members.next().await? {
        // One missing member does not make the whole missing.
        check_line(member.status.as_deref()).map_err(|error| match error.code() {
            Code::NotFound => about(&member, error).with_code(Code::Aborted),
            _ => about(&member, error),
        })?;
    }
    Ok(())
}

/// The same for a DELETE, to which a conflict does not mean that the name is gone.
pub async fn deletion(reply: Reply) -> Result<()> {
    match reply.status() {
        StatusCode::CONFLICT => Err(http::error(reply.status(), reply.headers())),
        _ => outcome(reply).await,
    }
}

/// What a PROPFIND of depth 0 found.
pub async fn resource(reply: Reply) -> Result<Object> {
    let (time, mut members) = (server_time(&reply), multistatus(reply)?);
    let first = members.next().await?;
    // A connection is used again only if its reply was read to the end.
    while members.next().await?.is_some() {}
    object(&first.ok_or_else(|| malformed("it is empty"))?, time)
}

/// What a PROPFIND of depth 1 found.
pub async fn listing(reply: Reply, directory: &str) -> Result<Page> {
    let (time, mut members) = (server_time(&reply), multistatus(reply)?);
    let mut page = Page::default();
    let (mut has_directory, mut has_warned) = (false, names::has_raw_bytes(directory));
    while let Some(member) = members.next().await? {
        let path = names::decode(&member.href);
        has_directory |= path == directory;
        if !has_warned && names::has_raw_bytes(&path) {
            log::warn!(
                "the name {} is not UTF-8, and is listed as {path:?}",
                member.href
            );
            has_warned = true;
        }
        match object(&member, time) {
            Err(error) if error.code() == Code::NotFound && path != directory => {}
            object => page.push(path, object.map_err(|error| about(&member, error))?),
        }
    }
    // A proxy that rewrites paths would otherwise make each directory look empty.
    match has_directory {
        true => Ok(page),
        false => Err(Error::failed_precondition("the server listed another path")),
    }
}

/// Where a redirect leads.
pub fn location(reply: &Reply) -> Option<&str> {
    let location = reply.headers().get(header::LOCATION)?.to_str().ok();
    location.filter(|_| reply.status().is_redirection())
}

/// Whether the server insists on the slash that ends a directory's URL.
pub fn adds_slash(reply: &Reply, url: &str) -> bool {
    location(reply).is_some_and(|it| it.ends_with('/') && names::decode(it) == names::decode(url))
}

fn check(status: StatusCode, headers: &HeaderMap) -> Result<()> {
    let error = || http::error(status, headers);
    match status.as_u16() {
        200..300 => Ok(()),
        409 => Err(error()
            .with_code(Code::NotFound)
            .context("no parent directory")),
        412 => Err(error().context("another writer was first")),
        // Some servers lock a file for the length of each request that changes it.
        423 => Err(error().with_transient(true)),
        _ => Err(error()),
    }
}

fn check_line(line: Option<&str>) -> Result<()> {
    let Some(line) = line else {
        return Ok(());
    };
    let status = line.split_whitespace().nth(1).unwrap_or_default();
    check(status.parse().map_err(malformed)?, &HeaderMap::new())
}

fn multistatus(reply: Reply) -> Result<Multistatus> {
    if reply.status() != StatusCode::MULTI_STATUS {
        check(reply.status(), reply.headers())?;
        return Err(Error::failed_precondition("this is not a WebDAV server"));
    }
    Ok(Multistatus::new(reply.into_body()))
}

fn server_time(reply: &Reply) -> Option<SystemTime> {
    reply.headers().typed_get::<Date>().map(SystemTime::from)
}

fn object(member: &Response, server_time: Option<SystemTime>) -> Result<Object> {
    check_line(member.status.as_deref())?;
    let (mut found, mut missing) = (Vec::new(), None);
    for group in &member.groups {
        match check_line(group.status.as_deref()) {
            Ok(()) => found.push(group),
            Err(error) if error.code() == Code::NotFound => missing = Some(error),
            Err(error) => return Err(error),
        }
    }
    // A directory lacks some properties, such as a length. What lacks them all does not exist.
    if let Some(error) = missing.filter(|_| found.is_empty()) {
        return Err(error);
    }
    let property = |of: fn(&Properties) -> &Option<String>| {
        found.iter().find_map(|group| of(group).as_deref())
    };
    let len = property(|it| &it.len).and_then(|len| len.parse().ok());
    let object = match (found.iter().any(|it| it.is_collection), len) {
        (true, _) => Object::dir(),
        (false, Some(len)) => Object::file(len),
        (false, None) => return Err(Error::failed_precondition("the server gives no length")),
    };
    let modified = property(|it| &it.modified).and_then(|it| httpdate::parse_http_date(it).ok());
    Ok(object
        .with_modified(modified)
        .with_server_time(server_time)
        .with_tag(property(|it| &it.tag).unwrap_or_default()))
}

fn about(member: &Response, error: Error) -> Error {
    error.context(format!("/{}", names::decode(&member.href)))
}
