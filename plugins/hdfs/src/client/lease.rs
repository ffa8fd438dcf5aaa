//! The right to write one file.

use std::sync::Arc;
use std::time::Duration;

use tf_plugin_sdk::{Code, Error, Result};
use uuid::Uuid;

use super::cluster::Cluster;
use super::proto::{self, Block, Call, LocatedBlock, Status};
use crate::errors;

pub struct Lease {
    pub cluster: Arc<Cluster>,
    pub path: String,
    /// The NameNode renews all leases of one name together. With a name to itself, a file whose
    /// writer is gone is released even while this process writes others.
    pub holder: String,
    /// The file as it was opened.
    pub status: Status,
    /// How many bytes share a checksum.
    pub chunk_size: u32,
}

impl Lease {
    /// Creates an empty file, in place of any that is at `path`.
    pub async fn create(cluster: &Arc<Cluster>, path: &str) -> Result<Self> {
        Self::try_create(cluster, path, &new_holder(), proto::OVERWRITE).await
    }

    /// Opens a file at its end, or creates it. It also gives the last block, if that has room left.
    pub async fn append(
        cluster: &Arc<Cluster>,
        path: &str,
    ) -> Result<(Self, Option<LocatedBlock>)> {
        // The attempts share a holder, so that one can tell that another's reply was lost.
        let (holder, mut backoff) = (new_holder(), cluster.namenode.backoff());
        loop {
            let error = match Self::try_append(cluster, path, &holder).await {
                Err(error) if errors::says_caller_holds_lease(&error) => {
                    let (path, holder) = (path.into(), new_holder());
                    let recover = proto::RecoverLease { path, holder };
                    cluster.namenode.call_patiently(&recover).await?;
                    error.with_transient(true)
                }
                // Another process has just created it.
                Err(error) if error.code() == Code::AlreadyExists => error.with_transient(true),
                Err(error) => error,
                opened => return opened,
            };
            backoff.wait_after(error).await?;
        }
    }

    async fn try_create(
        cluster: &Arc<Cluster>,
        path: &str,
        holder: &str,
        flags: u32,
    ) -> Result<Self> {
        let (namenode, settings) = (&cluster.namenode, &cluster.namenode.settings);
        let defaults = namenode.defaults().await?;
        let [masked, unmasked] = settings.permissions(0o666);
        // It names no version of encryption, so in a zone it is refused before anything is changed.
        let create = proto::Create {
            path: path.into(),
            holder: holder.into(),
            // An erasure-coded file could be neither flushed nor appended to.
            flags: flags | proto::CREATE | proto::SHOULD_REPLICATE,
            creates_parents: settings.creates_parents,
            replication: settings.replication.unwrap_or(defaults.replication),
            block_size: settings.block_size.unwrap_or(defaults.block_size),
            masked,
            unmasked,
        };
        let status = namenode.call(&create).await?.status;
        Self::new(cluster, path, holder, status, defaults.chunk_size)
    }

    async fn try_append(
        cluster: &Arc<Cluster>,
        path: &str,
        holder: &str,
    ) -> Result<(Self, Option<LocatedBlock>)> {
        let namenode = &cluster.namenode;
        match namenode.status(path).await {
            Ok(status) if status.kind == proto::DIRECTORY => return Err(errors::is_a_directory()),
            Ok(status) if status.encryption.is_some() => return Err(errors::encrypted()),
            Ok(status) if status.erasure_coding.is_some() => return Err(errors::erasure_coded()),
            Ok(_) => {}
            Err(error) if error.code() != Code::NotFound => return Err(error),
            Err(_) => return Ok((Self::try_create(cluster, path, holder, 0).await?, None)),
        }
        let chunk_size = namenode.defaults().await?.chunk_size;
        let append = proto::Append {
            path: path.into(),
            holder: holder.into(),
        };
        let reply = namenode.call(&append).await?;
        let lease = Self::new(cluster, path, holder, reply.status, chunk_size)?;
        Ok((lease, reply.last))
    }

    fn new(
        cluster: &Arc<Cluster>,
        path: &str,
        holder: &str,
        status: Option<Status>,
        chunk_size: u32,
    ) -> Result<Self> {
        match status {
            Some(status) if status.encryption.is_some() => Err(errors::encrypted()),
            Some(status) if status.erasure_coding.is_some() => Err(errors::erasure_coded()),
            Some(status) if status.block_size > 0 && chunk_size > 0 => Ok(Self {
                cluster: Arc::clone(cluster),
                path: path.into(),
                holder: holder.into(),
                status,
                chunk_size,
            }),
            _ => Err(Error::new(Code::Unknown, "the NameNode gave no block size")),
        }
    }

    /// Makes one attempt at a call about this file.
    pub(super) async fn call<C: Call>(&self, request: &C) -> Result<C::Reply> {
        self.cluster.namenode.call(request).await.map_err(lost)
    }

    pub(super) async fn call_patiently<C: Call>(&self, request: &C) -> Result<C::Reply> {
        let reply = self.cluster.namenode.call_patiently(request).await;
        reply.map_err(lost)
    }

    pub async fn renew(&self) -> Result<()> {
        let renew = proto::RenewLease {
            holder: self.holder.clone(),
            namespace: self.status.namespace.clone(),
        };
        self.call(&renew).await
    }

    /// Has listings show how far `last` is written. It fails if the file is no longer this one's.
    pub async fn record_len(&self, last: &Block) -> Result<()> {
        let record = proto::RecordLength {
            path: self.path.clone(),
            holder: self.holder.clone(),
            last_block_len: last.len as i64,
            file_id: self.status.file_id,
        };
        self.call_patiently(&record).await
    }

    /// Closes the file, once a DataNode has reported `last` to the NameNode.
    pub async fn complete(&self, last: Option<Block>) -> Result<()> {
        let complete = proto::Complete {
            path: self.path.clone(),
            holder: self.holder.clone(),
            last,
            file_id: self.status.file_id,
        };
        // The report usually comes within milliseconds. These waits add up to a minute.
        for delay in (0..16).map(|step| Duration::from_millis(1 << step)) {
            if self.call_patiently(&complete).await? {
                return Ok(());
            }
            tokio::time::sleep(delay).await;
        }
        Err(Error::unavailable(
            "no DataNode has reported the file's last block",
        ))
    }

    /// Has the NameNode close the file with what its DataNodes hold, unless it was replaced.
    pub async fn surrender(&self) -> Result<()> {
        let status = self.cluster.namenode.status(&self.path).await;
        if status.map_err(lost)?.file_id == self.status.file_id {
            let (path, holder) = (self.path.clone(), self.holder.clone());
            self.call(&proto::RecoverLease { path, holder }).await?;
        }
        Ok(())
    }
}

fn new_holder() -> String {
    format!("tf-plugin-{}", Uuid::new_v4().simple())
}

/// To a writer, a missing file is no answer about a name: its work is gone.
fn lost(error: Error) -> Error {
    match error.code() {
        Code::NotFound | Code::Aborted => (error.with_code(Code::Aborted))
            .context("the file was deleted, replaced or taken over while open"),
        _ => error,
    }
}
