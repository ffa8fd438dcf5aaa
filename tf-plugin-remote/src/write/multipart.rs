//! The parts of one upload, sent in the background.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tf_plugin_sdk::{Code, Error, Result};
use tokio::task::{JoinError, JoinHandle, JoinSet};
use tokio::time::timeout;

use super::part_sizes;
use super::spool::Spool;
use crate::client::Requester;
use crate::runtime;
use crate::store::{Expected, Key, Object, Part, Upload, replaced};
use crate::support::{if_found, until_failure};

// The caller already has an error to report, so cleaning up may not hold it back for long.
const SETTLE_WITHIN: Duration = Duration::from_secs(5);
const ABORT_WITHIN: Duration = Duration::from_secs(10);

struct Sent {
    index: usize,
    part: Part,
    from_memory: bool,
}

/// An upload. One that is dropped unfinished, as after Ctrl-C, is aborted in the background.
pub struct Multipart {
    client: Arc<Requester>,
    upload: Arc<Upload>,
    part_size: u64,
    /// The bytes in all parts so far.
    len: u64,
    stored: BTreeMap<usize, Part>,
    sending: JoinSet<Result<Sent>>,
    sending_from_memory: usize,
    has_ended: bool,
}

impl Multipart {
    /// Gives `None` if the store takes no parts.
    pub async fn begin(
        client: &Arc<Requester>,
        key: &Key,
        base: Option<(&Key, &Object)>,
    ) -> Result<Option<Self>> {
        Ok(client.begin_upload(key, base).await?.map(|upload| Self {
            client: Arc::clone(client),
            upload: Arc::new(upload),
            part_size: client.config.part_size,
            len: 0,
            stored: BTreeMap::new(),
            sending: JoinSet::new(),
            sending_from_memory: 0,
            has_ended: false,
        }))
    }

    pub fn next_part_size(&self) -> u64 {
        let limits = &self.client.capabilities;
        part_sizes::at(limits, self.part_size, self.count(), self.len)
    }

    /// Starts the upload with as much of the file at its key as the server can reuse, and returns
    /// how much that is. `is_last` says that only one small part will follow.
    pub async fn reuse(&mut self, stored: &Object, is_last: bool) -> Result<u64> {
        let (client, key) = (Arc::clone(&self.client), self.upload.key().clone());
        if !self.upload.kept.is_empty() {
            self.stored = self.upload.kept.iter().cloned().enumerate().collect();
            self.len = stored.len();
        } else if let Some(copy_size) = client.copy_part_size(&key) {
            // The parts that follow get the same size, and large ones would not fit in memory.
            let wanted = if is_last { copy_size } else { self.part_size };
            let (size, count) = part_sizes::for_append(&client.capabilities, stored.len(), wanted);
            if self.copy((&key, stored), size, size * count).await? {
                self.part_size = size;
            }
        }
        Ok(self.len)
    }

    /// Makes the first parts of the first `len` bytes of a file. Returns false if the server
    /// cannot.
    pub async fn copy(&mut self, source: (&Key, &Object), size: u64, len: u64) -> Result<bool> {
        let (client, upload) = (&self.client, &self.upload);
        let copies = (0..len.div_ceil(size)).map(|index| {
            let range = index * size..len.min((index + 1) * size);
            client.copy_part(upload, index as usize, source, range)
        });
        let (parts, outcome) = until_failure(copies, client.config.concurrency).await;
        outcome?;
        let Some(parts) = parts.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        // Not every store holds a part's copy to one version.
        let present = if_found(client.head(source.0).await)?;
        if present.is_none_or(|present| !present.is_same_version(source.1)) {
            return Err(replaced());
        }
        (self.stored, self.len) = (parts.into_iter().enumerate().collect(), len);
        Ok(true)
    }

    /// Sends the next part, once few enough are on their way.
    pub async fn send(&mut self, spool: Spool) -> Result<()> {
        while let Some(finished) = self.sending.try_join_next() {
            self.record(finished)?;
        }
        while self.sending.len() >= self.client.config.concurrency {
            self.wait_for_one().await?;
        }
        let (index, most) = (self.count(), self.client.capabilities.most_parts);
        if index as u64 >= most {
            let message = format!("the file needs more than the store's {most} parts");
            return Err(Error::new(Code::ResourceExhausted, message));
        }
        let (body, from_memory) = (spool.body(), !spool.has_spilled());
        let (client, upload) = (Arc::clone(&self.client), Arc::clone(&self.upload));
        self.len += body.len();
        self.sending_from_memory += usize::from(from_memory);
        self.sending.spawn(async move {
            let part = client.put_part(&upload, index, &body).await?;
            Ok(Sent {
                index,
                part,
                from_memory,
            })
        });
        Ok(())
    }

    /// Whether waiting will give memory back.
    pub fn holds_memory(&self) -> bool {
        self.sending_from_memory > 0
    }

    pub async fn wait_for_one(&mut self) -> Result<()> {
        let finished = self.sending.join_next().await;
        finished.map_or(Ok(()), |finished| self.record(finished))
    }

    /// Publishes the file and returns its tag.
    pub async fn complete(&mut self, expected: &Expected) -> Result<String> {
        while !self.sending.is_empty() {
            self.wait_for_one().await?;
        }
        let mut upload = Upload::clone(&self.upload);
        upload.expected = self.client.confirm(upload.key(), expected).await?;
        let limits = &self.client.capabilities;
        let has_grown = self.next_part_size() != part_sizes::at(limits, self.part_size, 0, 0);
        let parts: Vec<_> = mem::take(&mut self.stored).into_values().collect();
        match self.client.complete_upload(&upload, &parts).await {
            Err(error) if has_grown && error.code() == Code::InvalidArgument => {
                Err(error.context("if this store wants equal parts, raise the option part_size"))
            }
            outcome => outcome.inspect(|_| self.has_ended = true),
        }
    }

    pub async fn abort(mut self) {
        if let Some(task) = self.start_abort() {
            // The task logs its own failure.
            let _ = task.await;
        }
    }

    /// It is a task, so that it goes on when Ctrl-C ends the wait for it.
    fn start_abort(&mut self) -> Option<JoinHandle<()>> {
        if mem::replace(&mut self.has_ended, true) {
            return None;
        }
        let (client, upload) = (Arc::clone(&self.client), Arc::clone(&self.upload));
        let sending = mem::take(&mut self.sending);
        Some(
            runtime::handle()
                .ok()?
                .spawn(abort(client, upload, sending)),
        )
    }

    fn count(&self) -> usize {
        self.stored.len() + self.sending.len()
    }

    fn record(&mut self, finished: Result<Result<Sent>, JoinError>) -> Result<()> {
        let sent = finished.map_err(|panic| Error::new(Code::Internal, panic))??;
        self.sending_from_memory -= usize::from(sent.from_memory);
        self.stored.insert(sent.index, sent.part);
        Ok(())
    }
}

impl Drop for Multipart {
    fn drop(&mut self) {
        self.start_abort();
    }
}

async fn abort(client: Arc<Requester>, upload: Arc<Upload>, mut sending: JoinSet<Result<Sent>>) {
    // A part that the server is still storing would outlive the abort.
    let settle = async { while sending.join_next().await.is_some() {} };
    if timeout(SETTLE_WITHIN, settle).await.is_err() {
        sending.shutdown().await;
    }
    let aborted = timeout(ABORT_WITHIN, client.abort_upload(&upload)).await;
    let late = |late| Err(Error::new(Code::DeadlineExceeded, late));
    if let Err(error) = aborted.unwrap_or_else(late) {
        let path = upload.key().path();
        log::warn!("the parts of a failed upload to {path:?} remain on the server: {error:#}");
    }
}
