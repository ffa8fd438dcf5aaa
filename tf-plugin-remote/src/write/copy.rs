//! Copies one file, on the server wherever it can.

use std::sync::Arc;

use tf_plugin_sdk::Result;

use super::files::StreamedFile;
use super::multipart::Multipart;
use super::part_sizes;
use super::uploader::Uploader;
use crate::client::{Pieces, Requester};
use crate::store::{Expected, Key, Object, SinkCall, replaced};
use crate::support::if_found;

/// Copies `object`, which is at `from`. A listing gives no attributes, so if `is_listed` they are
/// asked for where they are needed.
pub async fn copy_file(
    client: &Arc<Requester>,
    (from, object): (&Key, &Object),
    to: &Key,
    is_listed: bool,
) -> Result<()> {
    if is_listed && !object.is_described() {
        let object = client.head(from).await?;
        return Box::pin(copy_file(client, (from, &object), to, false)).await;
    }
    let limits = &client.capabilities;
    let is_near = from.authority() == to.authority() || limits.copies_across_authorities;
    let part_size = client.copy_part_size(to);
    let part_size = part_size.filter(|&size| is_near && object.len() > size);
    let fits_one_copy = is_near && object.len() <= limits.largest_copy;
    if part_size.is_none() && fits_one_copy && client.copy(from, object, to).await?.is_some() {
        return Ok(());
    }

    let object = &match is_listed {
        true => if_found(client.head(from).await)?.ok_or_else(replaced)?,
        false => object.clone(),
    };
    if let Some(size) = part_size {
        let is_copied = in_parts(client, (from, object), to, size).await?
            || fits_one_copy && client.copy(from, object, to).await?.is_some();
        if is_copied {
            return Ok(());
        }
    }
    let staged = |target: Key| async move { through_sink(client, (from, object), target).await };
    if client.has_sinks(to)
        && client
            .replace(to, object.len(), &Expected::Anything, staged)
            .await?
            .is_some()
    {
        return Ok(());
    }
    let mut uploader = Uploader::new(client, to);
    let outcome = match uploader.copy_from(from, object).await {
        Ok(()) => uploader.publish(false).await,
        failure => failure,
    };
    uploader.abort().await;
    outcome
}

/// Returns false if the server cannot.
async fn in_parts(
    client: &Arc<Requester>,
    source: (&Key, &Object),
    to: &Key,
    wanted: u64,
) -> Result<bool> {
    let Some(mut multipart) = Multipart::begin(client, to, Some(source)).await? else {
        return Ok(false);
    };
    let len = source.1.len();
    let size = part_sizes::for_copy(&client.capabilities, len, wanted);
    let outcome = match multipart.copy(source, size, len).await {
        Ok(true) => multipart.complete(&Expected::Anything).await.map(|_| true),
        other => other,
    };
    if !matches!(outcome, Ok(true)) {
        multipart.abort().await;
    }
    outcome
}

/// Gives `None` if the store has no streams.
async fn through_sink(
    client: &Arc<Requester>,
    (from, object): (&Key, &Object),
    to: Key,
) -> Result<Option<()>> {
    let Some(file) = client.open_sink(&to, false).await? else {
        return Ok(None);
    };
    let mut file = StreamedFile::new(client, to, file);
    let mut pieces = Pieces::new(client, from, object, 0);
    while let Some(piece) = pieces.next().await? {
        file.write(&piece).await?;
    }
    file.finish(SinkCall::Close).await.map(Some)
}
