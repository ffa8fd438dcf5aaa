//! Finds out what is at a name, where the server's first answer does not say.

use tf_plugin_remote::http::{StatusCode, header};
use tf_plugin_remote::prelude::*;

use super::parents;
use crate::reply;
use crate::session::Session;

/// A PROPFIND of depth 0.
pub async fn describe(session: &Session, key: &Key) -> Result<Object> {
    let url = session.url(key);
    let mut reply = session.propfind(&url, 0).await?;
    let wants_slash = reply::adds_slash(&reply, &url);
    let server = reply.headers().get(header::SERVER);
    if wants_slash || server.is_some_and(|it| it.as_bytes().starts_with(b"Apache")) {
        session.learnt(key, |host| host.may_hide_links = true);
    }
    if reply.status().is_redirection() {
        reply = session.propfind(&session.directory_url(key), 0).await?;
    }
    match reply.status() {
        // Apache hands a directory that has an `index.html` to that page.
        StatusCode::METHOD_NOT_ALLOWED if wants_slash || key.is_root() => Ok(Object::dir()),
        // This is what lighttpd says of a path beneath a file.
        StatusCode::FORBIDDEN if is_beneath_file(session, key).await => {
            Err(Error::new(Code::NotFound, "the path is beneath a file"))
        }
        _ => reply::resource(reply).await,
    }
}

/// Apache answers the listing of a file with 404, and lighttpd with 403.
pub async fn explain_listing(session: &Session, key: &Key, error: Error) -> Error {
    if !matches!(error.code(), Code::NotFound | Code::PermissionDenied) {
        return error;
    }
    match describe(session, key).await {
        Ok(found) if !found.is_dir() => Error::failed_precondition("not a directory"),
        Err(missing) if missing.code() == Code::NotFound => missing,
        _ => error,
    }
}

/// nginx answers a PUT into a missing directory with 500, which would be tried again and again.
pub async fn explain_put(session: &Session, key: &Key, error: Error) -> Error {
    if error.code() == Code::Unavailable
        && let Some(parent) = parents(key).next()
        && let Err(missing) = describe(session, &parent).await
        && missing.code() == Code::NotFound
    {
        return missing.context("no parent directory");
    }
    error
}

async fn is_beneath_file(session: &Session, key: &Key) -> bool {
    for parent in parents(key) {
        match session.propfind(&session.url(&parent), 0).await {
            Ok(reply) if reply.status() == StatusCode::FORBIDDEN => {}
            Ok(reply) => return reply::resource(reply).await.is_ok_and(|it| !it.is_dir()),
            Err(_) => break,
        }
    }
    false
}
