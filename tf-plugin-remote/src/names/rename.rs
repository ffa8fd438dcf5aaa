//! Copies and renames, in an order that always leaves the data somewhere.

use std::sync::Arc;

use futures::future::{join, try_join};
use futures::stream::{self, TryStreamExt};
use tf_plugin_sdk::{Code, Error, Result, Uri};

use super::delete::delete_listed;
use super::lookup::{self, Contents};
use super::remnants;
use crate::client::{Client, Listed};
use crate::store::{Body, Key, Query};
use crate::support::{if_found, until_failure};
use crate::write::copy_file;

/// A key, and the URI that names it in errors.
pub type Operand<'a> = (&'a Key, Uri<'a>);

pub async fn copy(
    client: &Arc<Client>,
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
    client: &Arc<Client>,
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
    client: &Arc<Client>,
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

    let listing = client
        .pages(Query::new(source, "").recursive())
        .try_concat();
    let (entries, marker) = try_join(listing, lookup::foreign_marker(client, source)).await?;
    if let Err(error) = copy_entries(client, source, &entries, (target, to)).await {
        return Err(error.context("the source is whole"));
    }
    let deleted = async {
        if marker.is_some() && !target.is_root() {
            client.put(&target.marker(), &Body::default()).await?;
        }
        delete_listed(client, source, stream::iter([Ok(entries)])).await?;
        if let Some(marker) = &marker {
            client.delete(marker).await?;
        }
        remnants::remove(client, source).await
    };
    let advice = format!("{to} is whole, but part of {from} remains: delete that to finish");
    deleted.await.map_err(|error| error.context(advice))
}

/// Copies all or, as far as the server allows, nothing.
async fn copy_entries(
    client: &Arc<Client>,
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
    let entries: Vec<_> = entries.iter().filter(|it| !new_key(it).is_root()).collect();
    let mut begun = Vec::new();
    let copies = entries.iter().map(|&entry| {
        let (from, to) = (source.with_path(&*entry.key), new_key(entry));
        begun.push(Listed::file(to.path()));
        async move {
            match entry.is_dir() && entry.object.len() == 0 {
                true => client.put(&to, &Body::default()).await,
                false => copy_file(client, (&from, &entry.object), &to, true).await,
            }
        }
    });
    let (_, Err(error)) = until_failure(copies, client.config.concurrency).await else {
        return Ok(());
    };
    // A file that has gone from the source is no reason to report the directory as missing.
    let error = match error.code() {
        Code::NotFound => error.with_code(Code::Aborted),
        _ => error,
    };
    // Half a directory would pass for a whole one, and would block the next attempt.
    match delete_listed(client, target, stream::iter([Ok(begun)])).await {
        Ok(_) => Err(error),
        Err(_) => Err(error.context(format!(
            "part of {to} may remain: delete that and rename again, or rename with overwrite=True"
        ))),
    }
}

pub fn into_itself(to: Uri<'_>) -> Error {
    Error::invalid_argument("a directory cannot move into itself").at(to)
}
