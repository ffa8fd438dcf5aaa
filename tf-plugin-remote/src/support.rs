//! Small helpers for locks, outcomes and parallel requests.

use std::collections::BTreeMap;

use futures::stream::{FuturesUnordered, StreamExt};
pub use tf_plugin_sdk::__private::lock;
use tf_plugin_sdk::{Code, Error, Result};

/// Separates "it is not there" from every other failure.
pub fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A server that cannot copy or rename to some name may still take a file under it.
pub fn if_target_accepted(outcome: Result<Option<()>>) -> Result<Option<()>> {
    match outcome {
        Err(error) if error.code() == Code::InvalidArgument => Ok(None),
        outcome => outcome,
    }
}

pub fn not_found() -> Error {
    Error::new(Code::NotFound, "no such file or directory")
}

/// Whether the server is unreachable or failing, so that further requests are in vain.
pub fn is_outage(error: &Error) -> bool {
    matches!(error.code(), Code::Unavailable | Code::DeadlineExceeded)
}

/// Returns the results of the jobs that succeeded, in order, and the first failure.
///
/// After a failure no job starts, but those under way finish. The server would carry on with them
/// regardless, and their work would land after the caller had cleaned up.
pub async fn until_failure<T>(
    jobs: impl Iterator<Item = impl Future<Output = Result<T>>>,
    concurrency: usize,
) -> (Vec<T>, Result<()>) {
    let mut jobs = jobs
        .enumerate()
        .map(|(index, job)| async move { (index, job.await) });
    let mut running: FuturesUnordered<_> = jobs.by_ref().take(concurrency).collect();
    let (mut done, mut outcome) = (BTreeMap::new(), Ok(()));
    while let Some((index, result)) = running.next().await {
        outcome = outcome.and(result.map(|value| drop(done.insert(index, value))));
        if outcome.is_ok() {
            running.extend(jobs.next());
        }
    }
    (done.into_values().collect(), outcome)
}
