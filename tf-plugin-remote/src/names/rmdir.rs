//! Removes a real directory that is listed as empty, and never what it may hold all the same.
//!
//! WebDAV has only a recursive delete. A file can arrive just after the listing, and nginx lists no
//! name that starts with a dot. So the directory first moves to a hidden name, where nothing can
//! arrive, and is listed again with such a name in it as a probe.

use futures::stream::TryStreamExt;
use tf_plugin_sdk::{Code, Error, Result, Uri};

use crate::client::{Requester, dot_name, hidden_name};
use crate::store::{Key, Query};
use crate::support::{if_found, if_target_accepted};

const HIDES_NAMES: &str = "the server lists no names that start with a dot";

/// What becomes of a directory that may hold names which the server does not list.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlisted {
    Refuse,
    /// It stays under a hidden name. TensorFlow removes a directory with each checkpoint.
    SetAside,
}

pub async fn remove(client: &Requester, key: &Key, uri: Uri<'_>, unlisted: Unlisted) -> Result<()> {
    if client.delete_if_empty(key).await?.is_some() {
        return Ok(());
    }
    let parent = key.with_path(key.parent_path());
    let hidden = parent.child(&hidden_name());
    let is_moved = if_target_accepted(client.rename_dir(key, &hidden).await)?.is_some();
    let directory = if is_moved { &hidden } else { key };

    let removed = async {
        let listing = probed_listing(client, directory).await?;
        if listing.has_entries {
            return Err(Error::directory_not_empty(uri));
        }
        if listing.is_whole {
            return client.delete_dir(directory).await;
        }
        let kept = parent.child(&dot_name());
        if unlisted == Unlisted::SetAside && client.rename_dir(directory, &kept).await?.is_some() {
            return Ok(());
        }
        let message = format!("{HIDES_NAMES}, so the directory may not be empty: use rmtree");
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

/// Fails if `key` is a directory that a move by copying would leave some files in unnoticed.
pub async fn check_movable_by_copy(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<()> {
    let is_safe = client.capabilities.is_flat
        || !if_found(client.head(key).await)?.is_some_and(|found| found.is_real_dir())
        // A store that has a real `rmdir` will refuse to remove the source.
        || client.delete_if_empty(&key.child(&dot_name())).await?.is_some()
        || probed_listing(client, key).await?.is_whole;
    let message = || format!("{HIDES_NAMES}, so a copy of the directory may lack some");
    is_safe
        .then_some(())
        .ok_or_else(|| Error::failed_precondition(message()).at(uri))
}

struct Listing {
    has_entries: bool,
    /// False if the server may be hiding more.
    is_whole: bool,
}

async fn probed_listing(client: &Requester, directory: &Key) -> Result<Listing> {
    let probe = directory.child(&dot_name());
    let has_probe = match client.create_dir(&probe).await {
        Err(error) if error.code() == Code::PermissionDenied => false,
        outcome => outcome.map(|()| true)?,
    };
    let entries = client.pages(Query::new(directory, "")).try_concat().await;
    if has_probe {
        client.delete_dir(&probe).await?;
    }
    let entries = entries?;
    Ok(Listing {
        has_entries: entries.iter().any(|entry| entry.path() != probe.path()),
        is_whole: entries.iter().any(|entry| entry.path() == probe.path()),
    })
}
