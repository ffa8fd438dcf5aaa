//! Reads a range of one block, from one replica after another.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, Stream};
use prost::Message;
use tf_plugin_sdk::{Code, Error, Result};

use super::cluster::Cluster;
use super::connection::{Connection, Operation, Packet};
use super::proto::{self, Checksum, LocatedBlock, Node, ReadBlock, ReadOutcome, TransferKey};

/// `range` counts from the block's start.
pub fn read_block(
    cluster: Arc<Cluster>,
    located: LocatedBlock,
    range: Range<u64>,
) -> impl Stream<Item = Result<Bytes>> {
    let read = BlockRead {
        untried: cluster.by_preference(&located.nodes),
        cluster,
        located,
        range,
        source: None,
    };
    stream::try_unfold(read, |mut read| async move {
        match read.range.is_empty() {
            true => Ok(None),
            false => Ok(Some((read.next().await?, read))),
        }
    })
}

struct BlockRead {
    cluster: Arc<Cluster>,
    located: LocatedBlock,
    /// What is still to come.
    range: Range<u64>,
    /// The first of these is the source.
    untried: VecDeque<Node>,
    source: Option<(Connection, Checksum)>,
}

impl BlockRead {
    async fn next(&mut self) -> Result<Bytes> {
        let mut failure: Option<Error> = None;
        while let Some(node) = self.untried.front().cloned() {
            let key = match self.source {
                Some(_) => None,
                None => self.cluster.key().await?,
            };
            let error = match self.next_from(&node, key.as_ref()).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => self.cluster.blame(&node, error),
            };
            log::debug!("reading block {}: {error:#}", self.located.block.id);
            self.cluster.note_failure(&node);
            self.untried.pop_front();
            // The data is lost only if no other replica may come back.
            let earlier = failure.filter(|_| error.code() == Code::DataLoss);
            failure = earlier.or(Some(error));
        }
        Err(failure.unwrap_or_else(|| Error::unavailable("no DataNode has one of its blocks")))
    }

    async fn next_from(&mut self, node: &Node, key: Option<&TransferKey>) -> Result<Bytes> {
        let (mut connection, checksum) = match self.source.take() {
            Some(source) => source,
            None => self.open(node, key).await?,
        };
        let packet = connection.receive_packet().await?;
        verify(&packet, &checksum)?;
        // Packets hold whole chunks, so the first may start early and the last end late.
        let skipped = self.range.start.checked_sub(packet.header.offset as u64);
        let skipped = skipped.filter(|&skipped| skipped < packet.data.len() as u64);
        let skipped = skipped.ok_or_else(|| Error::unavailable("it sent the wrong range"))?;
        let len = (packet.data.len() as u64 - skipped).min(self.range.end - self.range.start);
        self.range.start += len;
        if !self.range.is_empty() {
            self.source = Some((connection, checksum));
        } else if finish(&mut connection).await.unwrap_or(false) {
            self.cluster.keep_idle(node, connection);
        }
        Ok(packet
            .data
            .slice(skipped as usize..(skipped + len) as usize))
    }

    async fn open(&self, node: &Node, key: Option<&TransferKey>) -> Result<(Connection, Checksum)> {
        if let Some(connection) = self.cluster.take_idle(node) {
            match self.request(connection).await {
                // The DataNode may have closed it.
                Err(error) if error.code() == Code::Unavailable => {}
                source => return source,
            }
        }
        let token = &self.located.token;
        let timeout = self.cluster.namenode.settings.read_timeout();
        let connection = self.cluster.connect(node, token, key, timeout).await?;
        self.request(connection).await
    }

    async fn request(&self, mut connection: Connection) -> Result<(Connection, Checksum)> {
        let request = ReadBlock {
            header: self.located.header("tf-plugin"),
            offset: self.range.start,
            len: self.range.end - self.range.start,
        };
        let response = connection.request(Operation::Read, &request).await?;
        response.check()?;
        Ok((connection, response.read.unwrap_or_default().checksum))
    }
}

/// Ends a read, and says whether the connection can take another.
async fn finish(connection: &mut Connection) -> Result<bool> {
    let is_last = connection.receive_packet().await?.header.is_last;
    let status = proto::CHECKSUM_OK;
    let outcome = ReadOutcome { status }.encode_length_delimited_to_vec();
    connection.send(&outcome).await?;
    Ok(is_last)
}

fn verify(packet: &Packet, checksum: &Checksum) -> Result<()> {
    let sum: fn(&[u8]) -> u32 = match checksum.kind {
        proto::NO_CHECKSUM => return Ok(()),
        proto::CRC32 => crc32fast::hash,
        _ => crc32c::crc32c,
    };
    let chunks = packet.data.chunks(checksum.chunk_size.max(1) as usize);
    match (chunks.map(|chunk| sum(chunk).to_be_bytes())).eq(packet.checksums.chunks(4)) {
        true => Ok(()),
        false => Err(Error::data_loss("its replica fails the checksum")),
    }
}
