//! Renames in a tree of real directories, where the server moves a whole name at once.

use futures::future::join;
use tf_plugin_sdk::{Error, Result};

use super::lookup::{self, Contents};
use super::rename::{Operand, into_itself};
use super::rmdir::{self, Unlisted};
use crate::client::Requester;
use crate::support::if_target_accepted;

/// Gives `None` if the server cannot.
pub async fn rename(
    client: &Requester,
    (source, from): Operand<'_>,
    (target, to): Operand<'_>,
) -> Result<Option<()>> {
    let (found, old) = join(
        client.head_of_name(source),
        lookup::at_target(client, target),
    )
    .await;
    // A link is moved or replaced as a file is, wherever it leads.
    let is_dir = found.map_err(|error| error.at(from))?.is_real_dir();
    if source == target {
        return Ok(Some(()));
    }
    if is_dir && target.starts_with(source) {
        return Err(into_itself(to));
    }
    match (
        is_dir,
        old.map_err(|error| error.at(to))?
            .map(|old| old.is_real_dir()),
    ) {
        (false, Some(true)) => return Err(Error::is_a_directory(to)),
        (true, Some(false)) => return Err(Error::not_a_directory(to)),
        (true, Some(true)) if lookup::contents(client, target).await? == Contents::Occupied => {
            return Err(Error::directory_not_empty(to));
        }
        (true, Some(true)) => rmdir::remove(client, target, to, Unlisted::Refuse).await?,
        _ => {}
    }
    match is_dir {
        true => client.rename_dir(source, target).await,
        false => if_target_accepted(client.rename(source, target).await),
    }
}
