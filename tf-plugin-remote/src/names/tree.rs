//! Renames in a tree of real directories, where the server moves a whole name at once.

use futures::future::join;
use tf_plugin_sdk::{Error, Result};

use super::lookup::{self, Contents};
use super::rename::{Operand, into_itself};
use crate::client::Client;
use crate::support::if_target_accepted;

/// Gives `None` if the server cannot.
pub async fn rename(
    client: &Client,
    (source, from): Operand<'_>,
    (target, to): Operand<'_>,
) -> Result<Option<()>> {
    let (found, old) = join(client.head(source), lookup::at_target(client, target)).await;
    let found = found.map_err(|error| error.at(from))?;
    if source == target {
        return Ok(Some(()));
    }
    if found.is_dir() && target.starts_with(source) {
        return Err(into_itself(to));
    }
    match (
        found.is_dir(),
        old.map_err(|error| error.at(to))?.map(|old| old.is_dir()),
    ) {
        (false, Some(true)) => return Err(Error::is_a_directory(to)),
        (true, Some(false)) => return Err(Error::not_a_directory(to)),
        (true, Some(true)) if lookup::contents(client, target).await? == Contents::Occupied => {
            return Err(Error::directory_not_empty(to));
        }
        (true, Some(true)) => client.delete_dir(target).await?,
        _ => {}
    }
    match client.rename(source, target).await {
        outcome if found.is_dir() => outcome,
        outcome => if_target_accepted(outcome),
    }
}
