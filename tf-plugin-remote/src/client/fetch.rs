//! One ranged download, resumed for as long as the file stays the same.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{StreamExt, TryStreamExt};
use tf_plugin_sdk::{Code, Error, Result};
use tokio::time::timeout;

use super::Requester;
use super::attempt::stalled;
use super::opened::{Access, LastTried, OpenedFile};
use super::session::Turn;
use crate::progress::Progress;
use crate::runtime::guarded;
use crate::store::{Download, Object};

/// What some bytes are from.
#[derive(Clone)]
pub struct Origin {
    pub object: Object,
    /// Whether other bytes that name this version are sure to belong with these.
    pub is_strong: bool,
    /// Whether they are the whole file from a single reply, and so need no others.
    pub is_whole: bool,
}

impl Requester {
    /// Passes the bytes of `range` to `sink`, and says which version they are from.
    ///
    /// It stops short at the end of the file, or after some bytes if the file is replaced.
    pub async fn fetch(
        &self,
        file: &OpenedFile,
        mut range: Range<u64>,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<Origin> {
        let (mut origin, mut last) = (None::<Origin>, LastTried::default());
        loop {
            let (tried, wanted) = (&last, &range);
            let start = |turn: Arc<Turn>| async move {
                let access = file.access(self, tried, &turn).await?;
                let first = first_bytes(&access, wanted.clone()).await?;
                Ok((first, access.is_pinned(), turn))
            };
            let ((download, bytes), is_pinned, turn) = self.look_up(&file.key, start).await?;
            let object = &download.object;
            let origin = match &mut origin {
                Some(origin) if !origin.object.is_same_version(object) => return Ok(origin.clone()),
                Some(origin) => {
                    origin.is_whole = false;
                    origin
                }
                None => origin.insert(Origin {
                    object: object.clone(),
                    is_strong: true,
                    is_whole: range.start == 0 && range.end >= object.len(),
                }),
            };
            origin.is_strong &= is_pinned || object.is_strong();
            range.end = range.end.min(object.len());
            match self.drain(download, bytes, &mut range, &mut sink).await {
                Ok(()) if range.is_empty() => return Ok(origin.clone()),
                Ok(()) => last = LastTried::default(),
                Err(error) if error.is_transient() => {
                    self.note_failure(&file.key, &turn, &error);
                    log::info!("a download broke off, and will resume: {error:#}");
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Passes on `bytes` and the rest of the body, and takes them off the front of `range`.
    async fn drain(
        &self,
        mut download: Download,
        mut bytes: Bytes,
        range: &mut Range<u64>,
        sink: &mut impl FnMut(&[u8]),
    ) -> Result<()> {
        let idle = self.config.idle_timeout;
        while !range.is_empty() {
            let wanted = bytes.len().min((range.end - range.start) as usize);
            sink(&bytes[..wanted]);
            range.start += wanted as u64;
            if !range.is_empty() {
                let next = timeout(idle, guarded(download.body.try_next())).await;
                match next.unwrap_or_else(|_| Err(stalled(idle)))? {
                    Some(next) => bytes = next,
                    None => break,
                }
            }
        }
        Ok(())
    }
}

/// Starts a download, and waits for bytes from the start of `range`, unless the file ends before
/// them. So every attempt that succeeds gets further.
async fn first_bytes(access: &Access<'_>, range: Range<u64>) -> Result<(Download, Bytes)> {
    let mut download = match access.get(range.clone()).await {
        // A refused range does not say which version ended there.
        Err(error) if error.code() == Code::OutOfRange => {
            Download::from_bytes(access.head().await?, range.start, Bytes::new())
        }
        outcome => outcome?,
    };
    if range.start >= download.object.len() {
        return Ok((download, Bytes::new()));
    }
    let Some(mut to_skip) = range.start.checked_sub(download.start) else {
        let (asked, sent) = (range.start, download.start);
        let message = format!("asked for offset {asked}, the server sent {sent}");
        return Err(Error::unavailable(message));
    };
    let progress = Progress::current();
    progress.advance();
    while let Some(bytes) = download.body.next().await.transpose()? {
        if to_skip < bytes.len() as u64 {
            return Ok((download, bytes.slice(to_skip as usize..)));
        }
        to_skip -= bytes.len() as u64;
        progress.advance();
    }
    let message = "the server's reply lacks the bytes that were asked for";
    Err(Error::unavailable(message))
}
