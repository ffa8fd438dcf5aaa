//! Reads one file, even while it grows or after another has taken its name.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::stream::{self, StreamExt, TryStreamExt};
use hdfs_native::file::FileReader;
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Progress, Source};
use tokio::sync::{Mutex, MutexGuard};

use crate::client::proto::{self, LocatedBlock, Status};
use crate::client::{Cluster, read_block};
use crate::errors;

/// How often one open starts again because the file was replaced or closed meanwhile.
const MOST_ATTEMPTS: usize = 5;

pub struct Reader {
    cluster: Arc<Cluster>,
    path: String,
    version: Mutex<Arc<Version>>,
}

/// Where a file's bytes were at one moment.
struct Version {
    /// With the length that can be read.
    status: Status,
    layout: Layout,
}

enum Layout {
    Replicated(Vec<LocatedBlock>),
    Striped(Box<FileReader>),
}

impl Reader {
    pub async fn open(cluster: Arc<Cluster>, path: String) -> Result<Self> {
        let status = cluster.namenode.status(&path).await?;
        let (status, layout) = locate(&cluster, &path, status).await?;
        let layout = layout?;
        Ok(Self {
            cluster,
            path,
            version: Mutex::new(Arc::new(Version { status, layout })),
        })
    }

    async fn version(&self) -> MutexGuard<'_, Arc<Version>> {
        let _holder_has_its_own_limit = Progress::current().pause();
        self.version.lock().await
    }

    /// Catches up with the file's growth. One that has lost its name stays as it was last seen.
    async fn refresh(&self) -> Result<Arc<Version>> {
        let mut known = self.version().await;
        match self.successor(&known.status).await {
            Ok(Some(version)) => *known = Arc::new(version),
            Err(error) if error.code() != Code::NotFound => return Err(error),
            _ => {}
        }
        Ok(Arc::clone(&known))
    }

    /// A later version of the same file, if there is one at its path.
    async fn successor(&self, known: &Status) -> Result<Option<Version>> {
        // One replica of an open block may lag behind another, so less than is known is no news.
        let is_later = |status: &Status| {
            status.file_id == known.file_id
                && (status.modified_millis != known.modified_millis || status.len > known.len)
        };
        let (status, is_open) = inspect(&self.cluster, &self.path).await?;
        if status.file_id != known.file_id || !(is_open || is_later(&status)) {
            return Ok(None);
        }
        let (status, layout) = locate(&self.cluster, &self.path, status).await?;
        if status.file_id != known.file_id {
            return Ok(None);
        }
        let layout = layout?;
        Ok(is_later(&status).then_some(Version { status, layout }))
    }
}

impl Source for Reader {
    async fn head(&self) -> Result<Object> {
        Ok(object(&self.refresh().await?.status))
    }

    async fn get(&self, range: Range<u64>) -> Result<Download> {
        let mut version = Arc::clone(&*self.version().await);
        if range.start >= version.status.len {
            version = self.refresh().await?;
        }
        let (start, end) = (range.start, range.end.min(version.status.len));
        let body = match &version.layout {
            _ if start >= end => stream::empty().boxed(),
            Layout::Striped(file) => {
                let pieces = file.read_range_stream(start as usize, (end - start) as usize);
                pieces.map_err(errors::convert).boxed()
            }
            Layout::Replicated(blocks) => {
                let first = blocks.partition_point(|it| it.offset + it.block.len <= start);
                let wanted = blocks[first..].iter().take_while(|it| it.offset < end);
                let reads = wanted.map(|it| {
                    let range = start.saturating_sub(it.offset)..it.block.len.min(end - it.offset);
                    read_block(Arc::clone(&self.cluster), it.clone(), range)
                });
                stream::iter(Vec::from_iter(reads)).flatten().boxed()
            }
        };
        Ok(Download::new(object(&version.status), start, body))
    }

    fn is_pinned(&self) -> bool {
        true
    }
}

/// Describes what is at `path`, with the length that can be read.
pub async fn describe(cluster: &Cluster, path: &str) -> Result<Object> {
    let (mut status, is_open) = inspect(cluster, path).await?;
    if is_open {
        // A file whose blocks are out of reach can still be found, renamed and deleted.
        (status, _) = locate(cluster, path, status).await?;
    }
    Ok(object(&status))
}

/// What the NameNode knows of `path`, and whether a writer may have flushed more than that.
async fn inspect(cluster: &Cluster, path: &str) -> Result<(Status, bool)> {
    // In the other order, a file that is closed in between would keep a length that is too short.
    let is_closed = proto::IsClosed { path: path.into() };
    let is_closed = match cluster.namenode.call(&is_closed).await {
        Err(error) if error.is_transient() => return Err(error),
        // It refuses anything but a file, and the next call tells why.
        reply => reply.unwrap_or(false),
    };
    let status = cluster.namenode.status(path).await?;
    let is_open = !is_closed && status.kind != proto::DIRECTORY;
    Ok((status, is_open))
}

/// Finds the blocks of the file at `path`, or why they cannot be read. If it finds them, the status
/// has their length.
async fn locate(
    cluster: &Cluster,
    path: &str,
    mut before: Status,
) -> Result<(Status, Result<Layout>)> {
    for _ in 0..MOST_ATTEMPTS {
        if before.kind == proto::DIRECTORY {
            return Ok((before, Err(errors::is_a_directory())));
        }
        let found = layout(cluster, path).await;
        // Locations name no file, so they count only between two answers that name the same.
        let after = cluster.namenode.status(path).await?;
        if (after.file_id, after.modified_millis) == (before.file_id, before.modified_millis) {
            let len = found.as_ref().map_or(after.len, |(_, len)| *len);
            return Ok((Status { len, ..after }, found.map(|(layout, _)| layout)));
        }
        before = after;
    }
    let error = Error::new(Code::Aborted, "the file kept changing while it was opened");
    Err(error.with_transient(true))
}

/// Where a file's blocks are, and its length.
async fn layout(cluster: &Cluster, path: &str) -> Result<(Layout, u64)> {
    let request = proto::GetLocations {
        path: path.into(),
        offset: 0,
        len: i64::MAX as u64,
    };
    let locations = cluster.namenode.call(&request).await?.locations;
    let locations = locations.ok_or_else(errors::not_found)?;
    if locations.encryption.is_some() {
        return Err(errors::encrypted());
    }
    if locations.erasure_coding.is_some() {
        let file = cluster.open_striped(path).await?;
        let len = file.file_length() as u64;
        return Ok((Layout::Striped(Box::new(file)), len));
    }
    let mut blocks = locations.blocks;
    if let Some(mut last) = locations.last.filter(|_| !locations.is_last_complete) {
        last.block.len = cluster.visible_len(&last).await?;
        blocks.retain(|it| it.block.id != last.block.id);
        blocks.push(last);
    }
    let len = blocks.last().map_or(0, |last| last.offset + last.block.len);
    Ok((Layout::Replicated(blocks), len))
}

pub fn object(status: &Status) -> Object {
    let Status {
        file_id,
        modified_millis,
        len,
        ..
    } = *status;
    let object = match status.kind {
        proto::DIRECTORY => Object::dir(),
        _ => Object::file(len).with_tag(format!("{file_id}-{modified_millis}-{len}")),
    };
    object.with_modified(UNIX_EPOCH + Duration::from_millis(modified_millis))
}
