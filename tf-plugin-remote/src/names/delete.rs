//! Deletes many keys at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::pin::pin;

use futures::future::join3;
use futures::stream::{self, FuturesUnordered, Stream, StreamExt, TryStreamExt};
use tf_plugin_sdk::{Code, DeleteError, Error, Result};

use super::{directories, empty_dirs, lookup};
use crate::client::{Listed, Requester};
use crate::store::{Key, Query};
use crate::support::{if_found, is_outage, not_found};

pub async fn delete_all(client: &Requester, key: &Key) -> Result<(), DeleteError> {
    let delete_file = async || {
        let deleted = client.delete(key).await;
        deleted.map_err(|error| DeleteError::new(error, 1, 0))
    };
    if !client.capabilities.is_flat {
        if !client.head_of_name(key).await?.is_real_dir() {
            return delete_file().await;
        }
        if key.is_root() || client.delete_tree(key).await?.is_none() {
            delete_listed(client, key, tree(client, key)).await?;
            if !key.is_root() {
                client.delete_dir(key).await?;
            }
        }
        return Ok(());
    }

    let descendants = client.pages(Query::new(key, "").recursive());
    if key.is_root() {
        delete_listed(client, key, descendants).await?;
        return Ok(directories::delete_root(client, key).await.map(drop)?);
    }
    let (file, marker, inside) = join3(
        client.head(key),
        lookup::foreign_marker(client, key),
        delete_listed(client, key, descendants),
    )
    .await;
    let mut was_directory = inside? > 0;
    if let Some(marker) = marker? {
        client.delete(&marker).await?;
        was_directory = true;
    }
    if was_directory || file.as_ref().is_ok_and(|found| found.is_dir()) {
        empty_dirs::remove(client, key).await?;
    }
    match if_found(file) {
        Ok(Some(file)) if !file.is_dir() || !was_directory => delete_file().await,
        Ok(_) if was_directory => Ok(()),
        Ok(_) => Err(not_found().into()),
        // A policy that grants only `dir/*` denies the key `dir`.
        Err(error) if was_directory && error.code() == Code::PermissionDenied => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Deletes entries of `directory` as they arrive, carrying on past failures. Returns their count.
pub async fn delete_listed(
    client: &Requester,
    directory: &Key,
    pages: impl Stream<Item = Result<Vec<Listed>>>,
) -> Result<usize, DeleteError> {
    // What the store itself takes for a directory must be empty first. The deepest come first.
    let (mut count, mut directories) = (0, BTreeMap::<_, Vec<_>>::new());
    let files = pages.map_ok(|page| {
        count += page.len();
        let (later, files): (Vec<_>, Vec<_>) =
            page.into_iter().partition(|it| it.object.is_real_dir());
        for entry in later {
            let depth = Reverse(entry.path().split('/').count());
            directories
                .entry(depth)
                .or_default()
                .push(directory.with_path(entry.path()));
        }
        files
            .into_iter()
            .map(|entry| directory.with_path(entry.key))
            .collect()
    });
    let mut failures = Failures::default();
    delete_files(client, directory, files, &mut failures).await;

    for level in directories.into_values() {
        if failures.is_outage {
            break;
        }
        let deletes = stream::iter(level).map(async |key| match client.capabilities.is_flat {
            true => (client.delete(&key).await, key),
            false => (client.delete_dir(&key).await, key),
        });
        let mut outcomes = pin!(deletes.buffer_unordered(client.config.concurrency));
        while !failures.is_outage
            && let Some((outcome, key)) = outcomes.next().await
        {
            failures.note(outcome, &key, (0, 1));
        }
    }
    failures.first.map_or(Ok(count), Err)
}

async fn delete_files(
    client: &Requester,
    directory: &Key,
    pages: impl Stream<Item = Result<Vec<Key>>>,
    failures: &mut Failures,
) {
    let batch_len = client.capabilities.delete_batch;
    let batches = pages.flat_map(|page| {
        stream::iter(match page {
            Ok(keys) => keys.chunks(batch_len).map(|it| Ok(it.to_vec())).collect(),
            Err(error) => vec![Err(error)],
        })
    });
    // Each key with its outcome, or with none if it must go alone.
    let in_bulk = batches.map(async |batch| {
        let keys: Vec<Key> = batch?;
        let outcomes = match keys.len() {
            1 => None,
            len => (client.delete_many(&keys).await).unwrap_or_else(|e| Some(vec![Err(e); len])),
        };
        let mut outcomes = outcomes.into_iter().flatten();
        let is_final = |outcome: &Result<()>| {
            !matches!(outcome, Err(e) if e.is_transient() || e.code() == Code::Unimplemented)
        };
        let keys = keys.into_iter();
        let keys = keys.map(move |key| Ok((key, outcomes.next().filter(is_final))));
        Ok::<_, Error>(stream::iter(keys))
    });
    let keys = in_bulk
        .buffer_unordered(client.config.concurrency)
        .try_flatten();
    let singly = keys.map(
        async |entry: Result<(Key, Option<Result<()>>)>| match entry? {
            (key, Some(outcome)) => Ok((if_found(outcome).map(drop), key)),
            (key, None) => Ok::<_, Error>((client.delete(&key).await, key)),
        },
    );

    let mut outcomes = pin!(singly.buffer_unordered(client.config.concurrency));
    // In an outage, every further request would wait through the same retries.
    while !failures.is_outage
        && let Some(outcome) = outcomes.next().await
    {
        match outcome {
            Ok((outcome, key)) => {
                let is_marker = key.path().ends_with('/');
                let is_own = key.path() == directory.prefix();
                failures.note(
                    outcome,
                    &key,
                    ((!is_marker).into(), (is_marker && !is_own).into()),
                );
            }
            Err(listing) => {
                failures.is_outage |= is_outage(&listing);
                failures.first.get_or_insert(listing.into());
            }
        }
    }
}

#[derive(Default)]
struct Failures {
    first: Option<DeleteError>,
    is_outage: bool,
}

impl Failures {
    fn note(&mut self, outcome: Result<()>, key: &Key, (files, directories): (u64, u64)) {
        if let Err(error) = outcome {
            self.is_outage |= is_outage(&error);
            let named = || {
                error
                    .context(format!("cannot delete {:?}", key.path()))
                    .into()
            };
            let first = self.first.get_or_insert_with(named);
            first.undeleted_files += files;
            first.undeleted_dirs += directories;
        }
    }
}

/// What the server cannot delete at once beneath a real directory, listed in parallel for deletion.
/// It follows no link.
fn tree(client: &Requester, root: &Key) -> impl Stream<Item = Result<Vec<Listed>>> {
    let start = (
        VecDeque::from([Query::new(root, "")]),
        FuturesUnordered::new(),
    );
    stream::unfold(start, move |(mut queries, mut running)| async move {
        while running.len() < client.config.concurrency
            && let Some(query) = queries.pop_front()
        {
            running.push(async move {
                let directory = query.directory();
                if query.cursor().is_none() && !directory.is_root() {
                    if directory != root && client.delete_tree(directory).await?.is_some() {
                        return Ok(Default::default());
                    }
                    client.delete_if_link(directory).await;
                }
                client.list(query).await
            });
        }
        // A directory that someone else has deleted is gone all the same.
        let page = if_found(running.next().await?).map(Option::unwrap_or_default);
        let page = page.map(|(entries, next)| {
            let directories = entries
                .iter()
                .filter(|it| it.is_dir() && !it.object.is_link());
            let inside = directories.map(|entry| Query::new(&root.with_path(entry.path()), ""));
            queries.extend(next.into_iter().chain(inside));
            entries
        });
        Some((page, (queries, running)))
    })
}
