//! Writes a file as one stream, which stays open across flushes.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Either, join, select};
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{OpenFile, Progress, Sink};
use tokio::sync::{Mutex, oneshot};
use tokio::time::sleep;

use crate::client::proto::Block;
use crate::client::{Cluster, Excluded, Lease, Pipeline};

/// Another writer may take a file whose lease has not been renewed for a minute.
const RENEWAL: Duration = Duration::from_secs(20);

/// Its calls pause the kit's idle timeout, since each wait within them has a limit of its own.
pub struct Writer {
    stream: Arc<Mutex<Stream>>,
    /// Dropping it ends the task that keeps the stream alive.
    _alive: oneshot::Sender<()>,
}

struct Stream {
    lease: Arc<Lease>,
    open_block: Option<Pipeline>,
    /// The last block that this stream has closed.
    previous: Option<Block>,
    excluded: Excluded,
    has_unflushed_bytes: bool,
    is_closed: bool,
}

impl Writer {
    pub async fn open(cluster: &Arc<Cluster>, path: &str, append: bool) -> Result<OpenFile> {
        let (lease, last) = match append {
            true => Lease::append(cluster, path).await?,
            false => (Lease::create(cluster, path).await?, None),
        };
        let lease = Arc::new(lease);
        let len = lease.status.len;
        let stream = Arc::new(Mutex::new(Stream {
            open_block: last.map(|last| Pipeline::append(&lease, last)),
            lease: Arc::clone(&lease),
            previous: None,
            excluded: Excluded::default(),
            has_unflushed_bytes: false,
            is_closed: false,
        }));
        let (_alive, dropped) = oneshot::channel();
        tokio::spawn(keep_alive(lease, Arc::clone(&stream), dropped));
        Ok(OpenFile::new(Self { stream, _alive }, len))
    }
}

impl Sink for Writer {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let _pause = Progress::current().pause();
        self.stream.lock().await.write(bytes).await
    }

    async fn flush(&mut self) -> Result<()> {
        self.sync().await
    }

    async fn sync(&mut self) -> Result<()> {
        let _pause = Progress::current().pause();
        self.stream.lock().await.sync().await
    }

    async fn close(&mut self) -> Result<()> {
        let _pause = Progress::current().pause();
        self.stream.lock().await.close().await
    }
}

impl Stream {
    async fn write(&mut self, mut bytes: Bytes) -> Result<()> {
        self.has_unflushed_bytes = true;
        while !bytes.is_empty() {
            match &mut self.open_block {
                Some(block) if block.is_full() => self.close_block().await?,
                Some(block) => block.write(&mut bytes, &mut self.excluded).await?,
                None => {
                    let previous = self.previous.clone();
                    let block = Pipeline::create(&self.lease, previous, &mut self.excluded).await?;
                    self.open_block = Some(block);
                }
            }
        }
        Ok(())
    }

    async fn sync(&mut self) -> Result<()> {
        if let Some(block) = (self.open_block.as_mut()).filter(|_| self.has_unflushed_bytes) {
            let synced = block.sync(&mut self.excluded).await?;
            self.lease.record_len(synced).await?;
            self.has_unflushed_bytes = false;
        }
        Ok(())
    }

    async fn close_block(&mut self) -> Result<()> {
        if let Some(block) = &mut self.open_block {
            self.previous = Some(block.close(&mut self.excluded).await?);
            self.open_block = None;
        }
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        if !self.is_closed {
            self.close_block().await?;
            self.lease.complete(self.previous.clone()).await?;
            self.is_closed = true;
        }
        Ok(())
    }
}

/// Shows the NameNode and the DataNodes that the writer is there, until it is dropped. If it has
/// failed, this then closes the file with what it holds, or else that would stay open for an hour.
async fn keep_alive(lease: Arc<Lease>, stream: Arc<Mutex<Stream>>, dropped: oneshot::Receiver<()>) {
    let renewals = async {
        loop {
            sleep(RENEWAL).await;
            if let Err(error) = lease.renew().await {
                log::warn!("could not renew the lease on {}: {error:#}", lease.path);
            }
        }
    };
    let heartbeats = async {
        loop {
            sleep(lease.cluster.namenode.settings.write_timeout / 3).await;
            if let Some(block) = &mut stream.lock().await.open_block {
                block.send_heartbeat().await;
            }
        }
    };
    let cleanup = async {
        let _ = dropped.await;
        match stream.lock().await.close().await {
            Err(error) if error.code() != Code::Aborted => lease.surrender().await,
            _ => Ok(()),
        }
    };
    if let Either::Left((Err(error), _)) =
        select(pin!(cleanup), pin!(join(renewals, heartbeats))).await
        && error.code() != Code::Aborted
    {
        log::warn!("{} stays open for now: {error:#}", lease.path);
    }
}
