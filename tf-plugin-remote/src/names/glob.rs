//! Finds the paths that match a pattern, with no request for each entry.
//!
//! The search goes down level by level, so it never enters a directory that cannot match. Where a
//! flat store has many small directories, it lists them together instead of one by one.

use std::collections::{BTreeSet, HashSet};
use std::pin::pin;

use futures::stream::{self, StreamExt, TryStreamExt};
use tf_plugin_sdk::{Code, Error, Result, Segment};

use crate::client::{Requester, is_reachable};
use crate::store::{Key, Query};

/// The literal parts of a pattern go into requests, and HTTP libraries fail on a very long URL.
const MOST_LITERAL_BYTES: usize = 16 << 10;

/// What one directory gave.
#[derive(Default)]
struct Findings {
    matches: BTreeSet<String>,
    /// The subdirectories that are still to be searched with the remaining segments.
    pending: BTreeSet<String>,
}

/// Returns the paths that match `segments` under `base`.
pub async fn find(
    client: &Requester,
    base: &Key,
    segments: &[Segment],
) -> Result<BTreeSet<String>> {
    let literals = segments.iter().map(|it| it.literal_prefix().len());
    if literals.sum::<usize>() > MOST_LITERAL_BYTES {
        return Err(Error::invalid_argument("the pattern is longer than 16 KiB"));
    }
    let mut matches = BTreeSet::new();
    let mut directories = vec![base.path().to_owned()];
    for level in 0..segments.len() {
        let searches = stream::iter(std::mem::take(&mut directories)).map(async |path| {
            let directory = base.with_path(path);
            match search(client, &directory, &segments[level..]).await {
                Err(error) if means_absent(client, &directory, &error).await => {
                    Ok(Findings::default())
                }
                outcome => outcome,
            }
        });
        let mut searches = pin!(searches.buffer_unordered(client.config.concurrency));
        while let Some(findings) = searches.try_next().await? {
            matches.extend(findings.matches);
            directories.extend(findings.pending);
        }
    }
    Ok(matches)
}

/// Whether `error` only says that `directory` is missing, is a file or lies beneath one.
async fn means_absent(client: &Requester, directory: &Key, error: &Error) -> bool {
    match error.code() {
        Code::NotFound => !error.is_missing_store(),
        // It also stands for real failures, such as an untrusted certificate.
        Code::FailedPrecondition if !client.capabilities.is_flat => {
            for key in std::iter::successors(Some(directory.clone()), Key::parent) {
                match client.head(&key).await {
                    Err(error) if error.code() == Code::FailedPrecondition => {}
                    outcome => return outcome.is_ok_and(|found| !found.is_dir()),
                }
            }
            false
        }
        _ => false,
    }
}

async fn search(client: &Requester, directory: &Key, segments: &[Segment]) -> Result<Findings> {
    let mut findings = Findings::default();
    let (segment, is_last) = (&segments[0], segments.len() == 1);
    let prefix = directory.prefix();
    // Paths are UTF-8, so the first invalid byte ends what a listing can narrow down.
    let start = segment.literal_prefix().utf8_chunks().next();
    let start = start.map_or("", |chunk| chunk.valid());
    if !is_last && segment.as_literal() == Some(start.as_bytes()) {
        findings.pending.insert(prefix + start);
        return Ok(findings);
    }

    // Some servers refuse a prefix that ends in the name `.` or `..`.
    let query = Query::new(directory, if is_reachable(start) { start } else { "" });
    let mut pages = pin!(client.pages(query.clone()));
    while let Some(page) = pages.try_next().await? {
        let children = page.iter().filter_map(|entry| entry.child_of(&prefix));
        for (name, file) in children.filter(|(name, _)| segment.matches(name.as_bytes())) {
            if is_last {
                findings.matches.insert(format!("{prefix}{name}"));
            } else if file.is_none() {
                findings.pending.insert(format!("{prefix}{name}"));
            }
        }
    }
    if client.capabilities.is_flat && findings.pending.len() > client.config.concurrency {
        sweep(client, query.recursive(), segments, &mut findings).await?;
    }
    Ok(findings)
}

/// Settles pending subdirectories from one flat listing, for as long as each page settles more of
/// them than a round of parallel requests would. So a large subtree wastes one page at most.
async fn sweep(
    client: &Requester,
    query: Query,
    segments: &[Segment],
    findings: &mut Findings,
) -> Result<()> {
    let start = query.directory().prefix().len();
    let mut pending: HashSet<_> = findings.pending.iter().cloned().collect();
    let mut pages = pin!(client.pages(query));
    let mut previous = String::new();
    let subdirectory = |key: &str| Some(start + key.get(start..)?.find('/')?);
    loop {
        let Some(page) = pages.try_next().await? else {
            pending.clear();
            break;
        };
        let before = pending.len();
        for entry in page {
            if entry.key < previous {
                // Only in a sorted listing does a later key show that a directory is over.
                return Ok(());
            }
            if let Some(end) = subdirectory(&previous)
                && !entry.key.starts_with(&previous[..=end])
            {
                pending.remove(&previous[..end]);
            }
            let matched = matched_part(entry.path(), start, segments);
            findings.matches.extend(matched.map(str::to_owned));
            previous = entry.key;
        }
        if before - pending.len() < client.config.concurrency {
            break;
        }
    }
    findings.pending.retain(|path| pending.contains(path));
    Ok(())
}

/// The file or directory along `path` whose names, from byte `start` on, match `segments`.
fn matched_part<'p>(path: &'p str, start: usize, segments: &[Segment]) -> Option<&'p str> {
    let mut names = path.get(start..)?.split('/');
    let mut end = start;
    for segment in segments {
        let accepts = |name: &&str| is_reachable(name) && segment.matches(name.as_bytes());
        end += names.next().filter(accepts)?.len() + 1;
    }
    Some(&path[..end - 1])
}
