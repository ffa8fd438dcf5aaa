//! Listing, making and removing one directory.

use std::collections::BTreeMap;
use std::pin::pin;

use futures::future::{try_join, try_join_all};
use futures::stream::TryStreamExt;
use tf_plugin_sdk::{Code, Entry, EntryKind, Error, Result, Uri};

use super::lookup::{self, Contents};
use super::rmdir::{self, Unlisted};
use crate::client::Requester;
use crate::store::{Body, Key, Object, Query};
use crate::support::{if_found, is_outage};

pub async fn list(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<Vec<Entry>> {
    let (prefix, mut is_listed) = (key.prefix(), !client.capabilities.is_flat || key.is_root());
    let mut children = BTreeMap::new();
    let mut pages = pin!(client.pages(Query::new(key, "")));
    while let Some(page) = pages.try_next().await? {
        is_listed |= !page.is_empty();
        for entry in &page {
            let Some((name, file)) = entry.child_of(&prefix) else {
                continue;
            };
            // A name can be both an object and a prefix. The object wins, as it does in `stat`.
            let child: &mut Option<Object> = children.entry(name.to_owned()).or_default();
            let link = Some(&entry.object).filter(|it| it.is_link());
            *child = file.or(link).cloned().or(child.take());
        }
    }
    if !is_listed && !lookup::find(client, key).await?.is_dir() {
        return Err(Error::not_a_directory(uri));
    }
    let entries = children.into_iter().map(|(name, file)| match file {
        Some(link) if link.is_link() => Entry::new(name, EntryKind::Symlink),
        Some(file) if file.is_described() => Entry::file(name).with_metadata(file.metadata()),
        Some(_) => Entry::file(name),
        None => Entry::dir(name),
    });
    Ok(entries.collect())
}

pub async fn create(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<()> {
    let found = match client.capabilities.is_flat {
        true => if_found(lookup::find(client, key).await)?,
        false => lookup::at_target(client, key).await?,
    };
    match found {
        Some(_) => Err(Error::already_exists(uri)),
        None if client.capabilities.is_flat => mark(client, key).await,
        None => match client.create_dir(key).await {
            // Servers have many words for "another worker was quicker". Apache's is 403.
            Err(error) if !is_outage(&error) && client.head(key).await.is_ok() => {
                Err(Error::already_exists(uri))
            }
            outcome => outcome,
        },
    }
}

/// For a flat store.
pub async fn create_all(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<()> {
    let is_missing = async |key: &Key| match if_found(lookup::find(client, key).await)? {
        Some(found) if found.is_dir() => Ok(false),
        // What is both a file and a prefix has served as a directory so far.
        Some(_) if lookup::contents(client, key).await? != Contents::Missing => Ok(false),
        Some(_) => Err(Error::not_a_directory(uri)),
        None => Ok(true),
    };
    if !is_missing(key).await? {
        return Ok(());
    }
    // New parents get markers too, or they would vanish with their last child.
    let parents = std::iter::successors(key.parent(), Key::parent);
    let parents: Vec<_> = parents.filter(|parent| !parent.is_root()).collect();
    let missing = try_join_all(
        parents
            .iter()
            .map(async |parent| match is_missing(parent).await {
                // It lies above the prefix that the credentials are good for.
                Err(error) if error.code() == Code::PermissionDenied => Ok(None),
                outcome => outcome.map(|is_missing| is_missing.then_some(parent)),
            }),
    );
    let missing = missing.await?.into_iter().flatten().chain([key]);
    try_join_all(missing.map(|key| mark(client, key)))
        .await
        .map(drop)
}

pub async fn delete(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<()> {
    let found = try_join(
        lookup::contents(client, key),
        lookup::foreign_marker(client, key),
    );
    match found.await? {
        (Contents::Occupied, _) => Err(Error::directory_not_empty(uri)),
        (Contents::Missing, None) => {
            (lookup::find(client, key).await).and(Err(Error::not_a_directory(uri)))
        }
        _ if key.is_root() => delete_root(client, key).await?.ok_or_else(|| {
            Error::failed_precondition("a bucket, or the root of a store, is never deleted")
        }),
        // An empty listing may be a file's, and a file must not go this way.
        _ if !client.capabilities.is_flat => match client.head(key).await?.is_real_dir() {
            true => rmdir::remove(client, key, uri, Unlisted::SetAside).await,
            false => Err(Error::not_a_directory(uri)),
        },
        (contents, foreign) => {
            let own = (contents == Contents::Empty).then(|| key.marker());
            for marker in own.iter().chain(&foreign) {
                client.delete(marker).await?;
            }
            Ok(())
        }
    }
}

/// Gives `None` if the store does not do that.
pub async fn delete_root(client: &Requester, root: &Key) -> Result<Option<()>> {
    match client.capabilities.is_flat {
        true => client.delete_if_empty(root).await,
        false => Ok(None),
    }
}

/// Makes a directory of a flat store exist, and its bucket if need be.
async fn mark(client: &Requester, directory: &Key) -> Result<()> {
    let (marker, nothing) = (directory.marker(), Body::default());
    if !directory.is_root() && if_found(client.put(&marker, &nothing).await)?.is_some() {
        return Ok(());
    }
    match client.create_dir(&directory.with_path("")).await {
        Err(error) if error.code() == Code::Unimplemented => {
            let message = "the bucket does not exist, and buckets are never created";
            return Err(Error::missing_store(message));
        }
        Err(error) if error.code() != Code::AlreadyExists => return Err(error),
        _ => {}
    }
    match directory.is_root() {
        true => Ok(()),
        false => client.put(&marker, &nothing).await,
    }
}
