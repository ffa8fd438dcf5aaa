//! One range of a file, fetched in the background.

use std::ops::Range;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures::future::{Either, select};
use tf_plugin_sdk::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;

use super::memory::Memory;
use crate::budget::Claim;
use crate::client::Client;
use crate::runtime::{self, guarded};
use crate::store::{Key, Object};

/// What the readers of one filesystem share.
pub struct Fetcher {
    pub client: Arc<Client>,
    pub memory: &'static Memory,
    runtime: &'static Handle,
    /// For the fetches that no reader waits for yet.
    turns: Arc<Semaphore>,
}

/// Dropping it ends the fetch.
pub struct Chunk {
    range: Range<u64>,
    /// The request went out no earlier than this.
    pub planned: Instant,
    shared: Arc<Shared>,
    task: AbortHandle,
}

#[derive(Default)]
struct Shared {
    outcome: OnceLock<Result<Fetched>>,
    needed: Notify,
}

/// Bytes from one version of a file.
pub struct Fetched {
    pub object: Object,
    pub bytes: Vec<u8>,
    /// Last, so that the memory is free before it is offered again.
    _claim: Option<Claim>,
}

impl Fetcher {
    pub fn new(client: &Arc<Client>) -> Result<Self> {
        Ok(Self {
            client: Arc::clone(client),
            memory: Memory::of_process(),
            runtime: runtime::handle()?,
            turns: Arc::new(Semaphore::new(client.config.read_concurrency)),
        })
    }

    /// The memory for fetching ahead. The last eighth is kept for readers that would otherwise go
    /// a few bytes at a time.
    pub fn ahead_limit(&self) -> u64 {
        self.client.config.read_memory / 8 * 7
    }

    /// Starts a fetch, unless that would take all readers beyond `limit`.
    pub fn start_within(&self, key: &Key, range: Range<u64>, limit: u64) -> Option<Arc<Chunk>> {
        let claim = self.memory.claim(range.end - range.start, limit)?;
        Some(self.start(key, range, Some(claim)))
    }

    pub fn start(&self, key: &Key, range: Range<u64>, mut claim: Option<Claim>) -> Arc<Chunk> {
        // Allocated by the reader. glibc keeps freed memory for the thread that allocated it, so
        // chunks from every worker would leave the process far above its budget.
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        let (client, key, wanted) = (Arc::clone(&self.client), key.clone(), range.clone());
        let fetch = guarded(async move {
            let keep = |piece: &[u8]| bytes.extend_from_slice(piece);
            let object = client
                .fetch(&crate::client::OpenedFile::new(&key), wanted, keep)
                .await?
                .object;
            bytes.shrink_to_fit();
            claim
                .iter_mut()
                .for_each(|it| it.shrink_to(bytes.len() as u64));
            Ok(Fetched {
                object,
                bytes,
                _claim: claim,
            })
        });

        let (shared, turns) = (Arc::<Shared>::default(), Arc::clone(&self.turns));
        let (planned, result) = (Instant::now(), Arc::clone(&shared));
        let task = self.runtime.spawn(async move {
            let _turn = match select(pin!(turns.acquire()), pin!(result.needed.notified())).await {
                Either::Left((turn, _)) => turn.ok(),
                Either::Right(_) => None,
            };
            // Boxed only now, so that thousands of chunks can wait in little memory.
            let _ = result.outcome.set(Box::pin(fetch).await);
        });
        Arc::new(Chunk {
            range,
            planned,
            shared,
            task: task.abort_handle(),
        })
    }
}

impl Chunk {
    /// A chunk that a reader waits for never queues behind other readers' fetches.
    pub fn wait(&self) -> Result<&Fetched> {
        if !self.is_done() {
            self.shared.needed.notify_one();
        }
        self.shared.outcome.wait().as_ref().map_err(Error::clone)
    }

    pub fn is_done(&self) -> bool {
        self.shared.outcome.get().is_some()
    }

    pub fn start(&self) -> u64 {
        self.range.start
    }

    /// Where the bytes end, or are planned to.
    pub fn end(&self) -> u64 {
        match self.shared.outcome.get() {
            Some(Ok(fetched)) => self.range.start + fetched.bytes.len() as u64,
            _ => self.range.end,
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.task.abort();
    }
}
