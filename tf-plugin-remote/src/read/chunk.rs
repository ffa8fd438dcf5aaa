//! One range of a file, fetched in the background.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use futures::future::{Either, select};
use tf_plugin_sdk::layers::plan::{self, Claim, Fetch, Limits, Memory};
use tf_plugin_sdk::{Error, Result, Version};
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};
use tokio::task::AbortHandle;

use super::concurrency::AdaptiveLimit;
use crate::client::{OpenedFile, Origin, Requester};
use crate::runtime::{self, block_on, guarded};

/// What a chunk holds besides its bytes and its name: a task, a reply and their bookkeeping.
pub const OVERHEAD: u64 = 2 << 10;

/// What the readers of one filesystem share.
pub struct Fetcher {
    pub client: Arc<Requester>,
    pub memory: Arc<Memory>,
    runtime: &'static Handle,
    /// For the fetches that no reader waits for yet.
    concurrency: AdaptiveLimit,
}

/// Starts the chunks of one file.
#[derive(Clone)]
pub struct FileFetcher {
    pub shared: Arc<Fetcher>,
    pub file: Arc<OpenedFile>,
}

/// Dropping it ends the fetch.
pub struct Chunk {
    range: Range<u64>,
    shared: Arc<Shared>,
    task: AbortHandle,
}

#[derive(Default)]
struct Shared {
    outcome: SetOnce<Result<Fetched>>,
    needed: Notify,
}

/// Bytes from one version of a file.
pub struct Fetched {
    pub origin: Origin,
    pub bytes: Vec<u8>,
    /// For a whole file whose version is weak: the hash of its bytes, which is a strong one.
    pub hash: Option<Version>,
    /// Last, so that the memory is free before it is offered again.
    _claim: Option<Claim>,
}

impl Fetcher {
    pub fn new(client: &Arc<Requester>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            client: Arc::clone(client),
            memory: Memory::of_process(),
            runtime: runtime::handle()?,
            concurrency: AdaptiveLimit::new(
                client.config.reading.concurrency,
                client.config.stats.clone(),
            ),
        }))
    }
}

impl FileFetcher {
    pub fn new(shared: &Arc<Fetcher>, file: OpenedFile) -> Self {
        let (shared, file) = (Arc::clone(shared), Arc::new(file));
        Self { shared, file }
    }

    /// Fetches `range` ahead, unless the memory for that is short.
    pub fn start_ahead(&self, range: Range<u64>) -> Option<Arc<Chunk>> {
        self.start(range, None, self.limits().ahead_memory())
    }

    /// Fetches a short range, even if the memory is short.
    pub fn start_anyway(&self, range: Range<u64>) -> Arc<Chunk> {
        (self.start(range.clone(), None, self.limits().memory))
            .unwrap_or_else(|| self.spawn(range, None))
    }

    fn overhead(&self) -> u64 {
        OVERHEAD + 3 * self.file.key.path().len() as u64
    }

    fn spawn(&self, range: Range<u64>, claim: Option<Claim>) -> Arc<Chunk> {
        // Allocated by the reader. glibc keeps freed memory for the thread that allocated it, so
        // chunks from every worker would leave the process far above its budget.
        let bytes = Vec::with_capacity((range.end - range.start) as usize);
        let (fetcher, wanted, shared) = (self.clone(), range.clone(), Arc::<Shared>::default());
        let result = Arc::clone(&shared);
        let task = self.shared.runtime.spawn(async move {
            let (permit, needed) = (
                pin!(fetcher.shared.concurrency.take()),
                result.needed.notified(),
            );
            let permit = match select(permit, pin!(needed)).await {
                Either::Left((permit, _)) => Some(permit),
                Either::Right(_) => None,
            };
            // Boxed only now, since a task's own memory lasts as long as its chunk.
            let fetched = Box::pin(guarded(fetcher.fetch(wanted, bytes, claim))).await;
            if let (Some(permit), Ok(fetched)) = (permit, &fetched) {
                permit.finish(fetched.bytes.len() as u64);
            }
            let _ = result.outcome.set(fetched);
        });
        let task = task.abort_handle();
        Arc::new(Chunk {
            range,
            shared,
            task,
        })
    }

    async fn fetch(
        &self,
        range: Range<u64>,
        mut bytes: Vec<u8>,
        mut claim: Option<Claim>,
    ) -> Result<Fetched> {
        let keep = |piece: &[u8]| bytes.extend_from_slice(piece);
        let origin = self.shared.client.fetch(&self.file, range, keep).await?;
        bytes.shrink_to_fit();
        if let Some(claim) = &mut claim {
            claim.shrink_to(bytes.len() as u64 + self.overhead());
        }
        Ok(Fetched {
            hash: (origin.is_whole && !origin.is_strong).then(|| Version::new(&bytes)),
            origin,
            bytes,
            _claim: claim,
        })
    }
}

impl Fetch<Chunk> for FileFetcher {
    fn limits(&self) -> Limits {
        Limits {
            concurrency: self.shared.concurrency.count(),
            ..self.shared.client.config.reading
        }
    }

    fn start(&self, range: Range<u64>, _: Option<u64>, limit: u64) -> Option<Arc<Chunk>> {
        let claim = (self.shared.memory).claim(range.end - range.start + self.overhead(), limit)?;
        Some(self.spawn(range, Some(claim)))
    }
}

impl Chunk {
    /// A chunk that a reader waits for never queues behind other readers' fetches.
    pub fn wait(&self) -> Result<&Fetched> {
        let outcome = match self.shared.outcome.get() {
            Some(outcome) => outcome,
            None => {
                self.shared.needed.notify_one();
                block_on(async { Ok(self.shared.outcome.wait().await) })?
            }
        };
        outcome.as_ref().map_err(Error::clone)
    }
}

impl plan::Chunk for Chunk {
    fn start(&self) -> u64 {
        self.range.start
    }

    fn end(&self) -> u64 {
        match self.shared.outcome.get() {
            Some(Ok(fetched)) => self.range.start + fetched.bytes.len() as u64,
            _ => self.range.end,
        }
    }

    fn is_done(&self) -> bool {
        self.shared.outcome.initialized()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.task.abort();
    }
}
