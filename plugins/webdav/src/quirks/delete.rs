//! Deletes a directory, and never what a link in its place or inside it leads to.
//!
//! WebDAV does not say what is a link. A URL that ends in a slash leads through one, so the name
//! without a slash is tried first.

use tf_plugin_remote::http::StatusCode;
use tf_plugin_remote::prelude::*;

use super::{describe, parents};
use crate::reply;
use crate::session::Session;

pub async fn delete_tree(session: &Session, key: &Key) -> Result<()> {
    if session.learnt(key, |host| host.may_hide_links) {
        refuse_link(session, key).await?;
    }
    let reply = session.delete(&session.url(key)).await?;
    if reply.status() == StatusCode::CONFLICT {
        // To nginx this is a real directory, and it would follow the links inside.
        let page = session.list(key).await?;
        let mut entries = page.entries().iter();
        if entries.any(|(path, entry)| entry.is_dir() && path != key.path()) {
            return Err(Error::unimplemented("a subdirectory may be a link"));
        }
    } else if !reply.status().is_redirection() {
        return reply::deletion(reply).await;
    }
    reply::deletion(session.delete(&session.directory_url(key)).await?).await
}

/// Apache cannot delete a link to a directory, and empties that directory instead. The only sign
/// of a link is that Apache does not list it.
async fn refuse_link(session: &Session, key: &Key) -> Result<()> {
    let Some(parent) = parents(key).next() else {
        return Ok(());
    };
    match session.list(&parent).await {
        Ok(page) if page.entries().iter().any(|(path, _)| path == key.path()) => Ok(()),
        // It may have just been deleted.
        Ok(_) => describe(session, key)
            .await
            .and(Err(Error::failed_precondition(
                "its parent does not list it, so it may be a link, which this server cannot delete",
            ))),
        Err(error) => Err(error.context("only its parent's listing shows that it is no link")),
    }
}
