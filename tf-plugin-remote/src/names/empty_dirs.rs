//! Removes the directories that outlast their keys.
//!
//! Some flat stores, such as SeaweedFS, keep real directories underneath. A recursive listing does
//! not show the empty ones, and each must go before its parent.

use futures::stream::{self, StreamExt, TryStreamExt};
use tf_plugin_sdk::{Code, Result};

use crate::client::Requester;
use crate::store::{Key, Query};

/// For a directory of a flat store, whose keys have all been deleted. It deletes no file.
pub async fn remove(client: &Requester, directory: &Key) -> Result<()> {
    if !client.capabilities.keeps_empty_dirs {
        return Ok(());
    }
    match client.head(&directory.marker()).await {
        // Not every store takes a request for such a key.
        Err(error) if matches!(error.code(), Code::NotFound | Code::InvalidArgument) => {
            return Ok(());
        }
        // Credentials may allow deleting and not reading.
        Err(error) if error.code() == Code::PermissionDenied => return Ok(()),
        found => drop(found?),
    }
    let concurrency = client.config.concurrency;
    let (mut levels, mut level) = (Vec::new(), vec![directory.clone()]);
    while !level.is_empty() {
        let inner = stream::iter(&level).map(|parent| subdirectories(client, parent));
        let inner = inner.buffer_unordered(concurrency).try_concat().await?;
        levels.push(std::mem::replace(&mut level, inner));
    }
    for level in levels.into_iter().rev() {
        let markers = stream::iter(level).map(|key| Ok(key.marker()));
        let delete = async |marker| client.delete(&marker).await;
        markers.try_for_each_concurrent(concurrency, delete).await?;
    }
    Ok(())
}

async fn subdirectories(client: &Requester, parent: &Key) -> Result<Vec<Key>> {
    let entries = client.pages(Query::new(parent, "")).try_concat().await?;
    let prefix = parent.prefix();
    let children = entries.iter().filter_map(|entry| entry.child_of(&prefix));
    let directories = children.filter(|(_, file)| file.is_none());
    Ok(directories.map(|(name, _)| parent.child(name)).collect())
}
