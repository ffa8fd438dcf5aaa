//! Finds out what a key is.
//!
//! In a flat store a directory is any prefix that has a key under it, or a marker.

use std::pin::pin;

use futures::future::join;
use futures::stream::TryStreamExt;
use tf_plugin_sdk::{Code, Error, Result, Uri, caller};

use crate::client::Requester;
use crate::store::{Key, LeftOut, Object, Query};
use crate::support::{if_found, not_found};

/// Few enough to be quick, and more than the names that usually start with one name.
const SIBLINGS_LISTED: usize = 100;

/// What lies inside a directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    /// In a flat store: not even the marker `dir/`.
    Missing,
    Empty,
    Occupied,
}

/// What a name is in a flat store, where it can be both.
struct Kinds {
    file: Option<Object>,
    is_dir: bool,
}

/// The file or directory at `key`, or `NOT_FOUND`. A name that is both is the file.
pub async fn find(client: &Requester, key: &Key) -> Result<Object> {
    if !client.capabilities.is_flat {
        return client.head(key).await;
    }
    if key.is_root() {
        return contents(client, key).await.map(|_| Object::dir());
    }
    match kinds_of(client, key).await? {
        Some(Kinds { file, is_dir }) => file.or(is_dir.then(Object::dir)).ok_or_else(not_found),
        None => or_directory(client, key, client.head(key).await).await,
    }
}

/// The same, and a file comes with its attributes. It suits a path that is likely a file.
pub async fn find_file(client: &Requester, key: &Key) -> Result<Object> {
    match client.capabilities.is_flat && !key.is_root() {
        true => or_directory(client, key, client.head(key).await).await,
        false => find(client, key).await,
    }
}

/// Completes a request for a flat store's object: one that is not there may be a directory.
pub async fn or_directory(client: &Requester, key: &Key, file: Result<Object>) -> Result<Object> {
    let Err(error) = file else {
        return file;
    };
    let is_dir = match error.code() {
        Code::NotFound if !error.is_missing_store() => match is_directory(client, key).await {
            Err(error) if LeftOut::is_cause_of(&error) => false,
            outcome => outcome?,
        },
        // A policy that grants only `dir/*` denies the key `dir`.
        Code::PermissionDenied => is_directory(client, key).await.unwrap_or(false),
        _ => false,
    };
    is_dir.then(Object::dir).ok_or(error)
}

/// Fails if a file cannot be written at `key`: it is a directory, or has no place to be in.
pub async fn check_file_target(client: &Requester, key: &Key, uri: Uri<'_>) -> Result<()> {
    let found = match client.capabilities.is_flat {
        _ if caller::has_checked_target() => Ok(None),
        true if is_temporary(key) => Ok(None),
        true => directory_or_listed_file(client, key).await,
        false => at_target(client, key).await,
    };
    match found {
        Ok(None) => Ok(()),
        Ok(Some(found)) if found.is_dir() => Err(Error::is_a_directory(uri)),
        Ok(Some(file)) => file.check_writable().map_err(|error| error.at(uri)),
        Err(error) if error.code() == Code::NotFound && client.capabilities.creates_parents => {
            Ok(())
        }
        // Credentials may allow writing and not listing.
        Err(error) if error.code() == Code::PermissionDenied && client.capabilities.is_flat => {
            (!key.is_root()).then_some(()).ok_or(error)
        }
        Err(error) => Err(error.at(uri)),
    }
}

/// Whether TensorFlow has made this name up from a random number, as it does thrice in a save.
fn is_temporary(key: &Key) -> bool {
    let ends_in = |marker: &str, least: usize| {
        let (_, number) = key.path().rsplit_once(marker).unwrap_or_default();
        number.len() >= least && number.bytes().all(|it| it.is_ascii_hexdigit())
    };
    ends_in(".tempstate", 16) || ends_in(".tmp", 32)
}

/// What is at a name of a real directory, which must exist. Servers' own refusals say little.
pub async fn at_target(client: &Requester, key: &Key) -> Result<Option<Object>> {
    let parent = key.with_path(key.parent_path());
    let (found, parent) = join(client.head_of_name(key), client.head(&parent)).await;
    match (if_found(found)?, parent) {
        (Some(found), _) => Ok(Some(found)),
        (None, Ok(parent)) if !parent.is_dir() => {
            Err(Error::failed_precondition("not a directory"))
        }
        // A directory may take files and refuse to be looked at.
        (None, Err(error)) if error.code() != Code::PermissionDenied => Err(error),
        (None, _) => Ok(None),
    }
}

/// A missing bucket or real directory is `NOT_FOUND`.
pub async fn contents(client: &Requester, key: &Key) -> Result<Contents> {
    let mut found = match client.capabilities.is_flat && !key.is_root() {
        true => Contents::Missing,
        false => Contents::Empty,
    };
    let mut pages = pin!(client.pages(Query::new(key, "").limited_to(2)));
    while let Some(page) = pages.try_next().await? {
        for entry in page {
            if entry.key != key.prefix() {
                return Ok(Contents::Occupied);
            }
            found = Contents::Empty;
        }
    }
    Ok(found)
}

/// The key that another program has marked this directory with, if there is one.
pub async fn foreign_marker(client: &Requester, key: &Key) -> Result<Option<Key>> {
    let Some(suffix) = client.capabilities.marker_suffix.filter(|_| !key.is_root()) else {
        return Ok(None);
    };
    let marker = key.with_path(format!("{}{suffix}", key.path()));
    match if_found(client.head(&marker).await) {
        Ok(Some(found)) if found.is_dir() || found.len() == 0 && !suffix.is_empty() => {
            Ok(Some(marker))
        }
        // It lies outside what the credentials are good for, or its name would be too long.
        Err(error) if !matches!(error.code(), Code::PermissionDenied | Code::InvalidArgument) => {
            Err(error)
        }
        _ => Ok(None),
    }
}

/// For a flat store.
async fn is_directory(client: &Requester, key: &Key) -> Result<bool> {
    let found = directory_or_listed_file(client, key).await?;
    Ok(found.is_some_and(|found| found.is_dir()))
}

/// For a flat store. It finds every directory, and a file only where that takes no more requests.
async fn directory_or_listed_file(client: &Requester, key: &Key) -> Result<Option<Object>> {
    if let Some(Kinds { file, is_dir }) = kinds_of(client, key).await? {
        return Ok(is_dir.then(Object::dir).or(file));
    }
    let is_dir = contents(client, key).await? != Contents::Missing
        || foreign_marker(client, key).await?.is_some();
    Ok(is_dir.then(Object::dir))
}

/// Lists the names that start with the key's own, which shows its object, its prefix and a foreign
/// marker in one request. Gives `None` where that does not settle it.
async fn kinds_of(client: &Requester, key: &Key) -> Result<Option<Kinds>> {
    let Some(parent) = key
        .parent()
        .filter(|_| client.capabilities.marker_suffix.is_some())
    else {
        return Ok(None);
    };
    let name = &key.path()[parent.prefix().len()..];
    let entries = match client
        .list(Query::new(&parent, name).limited_to(SIBLINGS_LISTED))
        .await
    {
        Ok((entries, None)) => entries,
        Err(error) if error.code() != Code::PermissionDenied => return Err(error),
        _ => return Ok(None),
    };
    let (directories, files): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .filter(|entry| entry.path() == key.path())
        .partition(|entry| entry.is_dir());
    Ok(Some(Kinds {
        file: files.into_iter().next().map(|entry| entry.object),
        is_dir: !directories.is_empty(),
    }))
}
