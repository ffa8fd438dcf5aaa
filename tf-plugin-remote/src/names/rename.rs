//! Copies and renames, in an order that always leaves the data somewhere.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::future::{join, try_join};
use futures::stream::{self, TryStreamExt};
use tf_plugin_sdk::{Code, Error, Result, Uri};

use super::delete::delete_listed;
use super::empty_dirs;
use super::lookup::{self, Contents};
use crate::client::{Listed, Requester};
use crate::store::{Body, Key, Query};
use crate::support::{if_found, is_outage, lock, until_failure};
use crate::write::copy_file;

/// A key, and the URI that names it in errors.
pub type Operand<'a> = (&'a Key, Uri<'a>);

pub async fn copy(
    client: &Arc<Requester>,
    (source, from): Operand<'_>,
    (target, to): Operand<'_>,
) -> Result<()> {
    let (found, target_is_free) = join(
        lookup::find_file(client, source),
        lookup::check_file_target(client, target, to),
    )
    .await;
    match found.map_err(|error| error.at(from))? {
        found if found.is_dir() => Err(Error::is_a_directory(from)),
        _ if source == target => Ok(()),
        file => {
            target_is_free?;
            copy_file(client, (source, &file), target, false).await
        }
    }
}

/// Renames in a flat store. The source goes only when every copy is confirmed.
pub async fn in_flat_store(
    client: &Arc<Requester>,
    (source, from): Operand<'_>,
    (target, to): Operand<'_>,
) -> Result<()> {
    let (found, target_is_free) = join(
        lookup::find_file(client, source),
        lookup::check_file_target(client, target, to),
    )
    .await;
    match found.map_err(|error| error.at(from))? {
        _ if source == target => Ok(()),
        found if found.is_dir() => rename_prefix(client, (source, from), (target, to)).await,
        _ if target.starts_with(source) => Err(Error::not_a_directory(to)),
        file => {
            target_is_free?;
            let is_near = source.authority() == target.authority();
            if is_near && client.rename(source, target).await?.is_some() {
                return Ok(());
            }
            copy_file(client, (source, &file), target, false).await?;
            let stays = |error: Error| error.context("the copy is whole, but the source remains");
            client.delete(source).await.map_err(stays)
        }
    }
}

async fn rename_prefix(
    client: &Arc<Requester>,
    (source, from): Operand<'_>,
    (target, to): Operand<'_>,
) -> Result<()> {
    if source.is_root() {
        return Err(Error::failed_precondition("a bucket cannot be renamed"));
    }
    if target.starts_with(source) {
        return Err(into_itself(to));
    }
    let old = async { if_found(lookup::find(client, target).await) };
    match try_join(old, lookup::contents(client, target)).await? {
        (Some(old), _) if !old.is_dir() => return Err(Error::not_a_directory(to)),
        (_, Contents::Occupied) => return Err(Error::directory_not_empty(to)),
        _ => {}
    }

    let (entries, marker) = try_join(
        everything_in(client, source),
        lookup::foreign_marker(client, source),
    )
    .await?;
    copy_entries(client, source, &entries, (target, to)).await?;
    let deleted = async {
        if marker.is_some() && !target.is_root() {
            client.put(&target.marker(), &Body::default()).await?;
        }
        delete_listed(client, source, stream::iter([Ok(entries)])).await?;
        if let Some(marker) = &marker {
            client.delete(marker).await?;
        }
        empty_dirs::remove(client, source).await
    };
    let advice = format!("{to} is whole, but part of {from} remains: delete that to finish");
    deleted.await.map_err(|error| error.context(advice))
}

/// Copies all, or as far as is safe nothing. Another process may be making the same rename.
async fn copy_entries(
    client: &Arc<Requester>,
    source: &Key,
    entries: &[Listed],
    (target, to): Operand<'_>,
) -> Result<()> {
    let skipped = source.prefix().len();
    let new_key = |entry: &Listed| match entry.object.is_dir() {
        true => target.child(&format!("{}/", &entry.path()[skipped..])),
        false => target.child(&entry.key[skipped..]),
    };
    // The root of a bucket has no marker.
    let to_copy = || entries.iter().filter(|it| !new_key(it).is_root());
    let written = Mutex::new(Vec::new());
    let copies = to_copy().map(async |entry| {
        let (from, to) = (source.with_path(&*entry.key), new_key(entry));
        let copied = match entry.is_dir() && entry.object.len() == 0 {
            true => client.put(&to, &Body::default()).await,
            false => copy_file(client, (&from, &entry.object), &to, true).await,
        };
        // In an outage, a copy may have been made whose reply was lost.
        if copied.as_ref().map_or_else(is_outage, |()| true) {
            lock(&written).push(Listed::file(to.path()));
        }
        copied
    });
    let holds = async |directory, keys: Vec<Key>| {
        let found = everything_in(client, directory).await?;
        let found: HashSet<_> = found.iter().map(|entry| &*entry.key).collect();
        Ok::<_, Error>(keys.iter().all(|key| found.contains(key.path())))
    };
    let files = || to_copy().filter(|entry| !entry.is_dir());
    let rival = || {
        let message = format!("another process is changing the source or {to}, and both are kept");
        Error::new(Code::Aborted, message)
    };

    let Err(error) = until_failure(copies, client.config.concurrency).await.1 else {
        // A rival that failed takes its copies back, and they have the same names as ours.
        let is_whole = holds(target, files().map(new_key).collect()).await;
        let advice = format!("the source is whole, and its copy may remain: delete {to}");
        let is_whole = is_whole.map_err(|error| error.context(advice))?;
        return is_whole.then_some(()).ok_or_else(rival);
    };
    // Half a directory would pass for a whole one, and would block the next attempt. But once the
    // source has begun to go, the target may hold the only copies.
    let sources = files().map(|entry| source.with_path(&*entry.key));
    let is_undone = match holds(source, sources.collect()).await {
        Ok(false) => return Err(rival().with_source(error)),
        Ok(true) => {
            let written = std::mem::take(&mut *lock(&written));
            (delete_listed(client, target, stream::iter([Ok(written)])).await).is_ok()
        }
        Err(_) => false,
    };
    let error = match error.code() {
        // The directory is there, whatever was said of one file.
        Code::NotFound => error.with_code(Code::Aborted),
        _ => error,
    };
    Err(error.context(match is_undone {
        true => "the source is whole".to_owned(),
        false => format!(
            "nothing was deleted, and part of {to} may remain: delete that and rename again, or \
             rename with overwrite=True"
        ),
    }))
}

async fn everything_in(client: &Requester, directory: &Key) -> Result<Vec<Listed>> {
    let query = Query::new(directory, "").recursive();
    client.pages(query).try_concat().await
}

pub fn into_itself(to: Uri<'_>) -> Error {
    Error::invalid_argument("a directory cannot move into itself").at(to)
}
