//! Removes a real directory that is listed as empty, and never what it may hold all the same.
//!
//! WebDAV has only a recursive delete. A file can arrive just after the listing, and nginx lists no
//! name that starts with a dot. So the directory first moves to a hidden name, where nothing can
//! arrive, and is listed again with such a name in it as a probe.

use futures::stream::TryStreamExt;
use tf_plugin_sdk::{Code, Error, Result, Uri};

use crate::client::{Client, dot_name, hidden_name};
use crate::store::{Key, Query};
use crate::support::if_target_accepted;

/// What becomes of a directory that may hold names which the server does not list.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlisted {
    Refuse,
    /// It stays under a hidden name. TensorFlow removes a directory with each checkpoint.
    SetAside,
}

pub async fn remove(client: &Client, key: &Key, uri: Uri<'_>, unlisted: Unlisted) -> Result<()> {
    if client.delete_if_empty(key).await?.is_some() {
        return Ok(());
    }
    let parent = key.with_path(key.parent_path());
    let hidden = parent.child(&hidden_name());
    let is_moved = if_target_accepted(client.rename_dir(key, &hidden).await)?.is_some();
    let directory = if is_moved { &hidden } else { key };

    let removed = async {
        if is_provably_empty(client, directory, uri).await? {
            return client.delete_dir(directory).await;
        }
        let kept = parent.child(&dot_name());
        if unlisted == Unlisted::SetAside && client.rename_dir(directory, &kept).await?.is_some() {
            return Ok(());
        }
        let message = "the server lists no names that start with a dot, so the directory may not \
                       be empty: remove it with rmtree";
        Err(Error::failed_precondition(message).at(uri))
    };
    match removed.await {
        Err(error) if is_moved => match client.rename_dir(&hidden, key).await {
            Ok(Some(())) => Err(error),
            _ => Err(error.context(format!("the directory is now /{}", hidden.path()))),
        },
        outcome => outcome,
    }
}

/// Fails if the directory is not empty, and is false if the server may be hiding what it holds.
async fn is_provably_empty(client: &Client, directory: &Key, uri: Uri<'_>) -> Result<bool> {
    let probe = directory.child(&dot_name());
    let has_probe = match client.create_dir(&probe).await {
        Err(error) if error.code() == Code::PermissionDenied => false,
        outcome => outcome.map(|()| true)?,
    };
    let entries = client.pages(Query::new(directory, "")).try_concat().await;
    if has_probe {
        client.delete_dir(&probe).await?;
    }
    match &entries?[..] {
        [] => Ok(false),
        [only] if only.path() == probe.path() => Ok(true),
        _ => Err(Error::directory_not_empty(uri)),
    }
}
