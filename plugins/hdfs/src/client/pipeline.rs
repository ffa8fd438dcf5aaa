//! Writes one block through a chain of DataNodes, and mends the chain when one of them fails.
//!
//! Each packet is kept until every DataNode has acknowledged it. After a failure the others get a
//! new generation of the block, which outdates the failed one's replica, and those packets again.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use tf_plugin_sdk::{Code, Error, Result};

use super::cluster::SUSPICION;
use super::connection::{Connection, Operation, encode_packet};
use super::lease::Lease;
use super::proto::{self, Ack, Block, LocatedBlock, Node, PacketHeader, SUCCESS};

const CHUNKS_IN_PACKET: u64 = 128;
/// How many packets may await their acknowledgement, as in Hadoop's client.
const WINDOW: usize = 80;
const HEARTBEAT: i64 = -1;
/// What each DataNode adds to the timeout of the one after it.
const TIMEOUT_STEP: Duration = Duration::from_secs(5);
/// How many DataNodes may fail to take a new block, or the place of another in a pipeline.
const MOST_FAILED_CHOICES: usize = 5;

/// How the next connection takes the block up. The numbers are the protocol's.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Append = 0,
    AppendAgain = 1,
    Resume = 3,
    Close = 5,
    Create = 6,
}

/// The DataNodes that have failed one writer lately.
#[derive(Default)]
pub struct Excluded(Vec<(Instant, Node)>);

impl Excluded {
    fn nodes(&mut self) -> Vec<Node> {
        self.0.retain(|(since, _)| since.elapsed() < SUSPICION);
        self.0.iter().map(|(_, node)| node.clone()).collect()
    }
}

/// A failure of the DataNode at this place in the pipeline.
struct Fault(usize, Error);

pub struct Pipeline {
    lease: Arc<Lease>,
    /// The block, with the length that is acknowledged.
    located: LocatedBlock,
    stage: Stage,
    has_lost_replicas: bool,
    /// Each use takes it out, so that one which fails or is cancelled leaves none.
    connection: Option<Connection>,
    unacknowledged: VecDeque<(PacketHeader, Vec<u8>)>,
    /// How many of those the connection has carried.
    sent: usize,
    next_number: i64,
    len: u64,
    /// The start of a chunk, which the next packet repeats so that one checksum covers it all.
    partial_chunk: Vec<u8>,
}

impl Pipeline {
    /// Adds a block to the file, on DataNodes that answer.
    pub async fn create(
        lease: &Arc<Lease>,
        previous: Option<Block>,
        excluded: &mut Excluded,
    ) -> Result<Self> {
        let (mut backoff, mut failures) = (lease.cluster.namenode.backoff(), 0);
        loop {
            let add = proto::AddBlock {
                path: lease.path.clone(),
                holder: lease.holder.clone(),
                previous: previous.clone(),
                excluded: excluded.nodes(),
                file_id: lease.status.file_id,
            };
            let mut pipeline = match lease.call(&add).await {
                Ok(reply) => Self::new(lease, reply.located, Stage::Create),
                Err(error) => {
                    // The excluded ones may be all that there are.
                    excluded.0.clear();
                    backoff.wait_after(error).await?;
                    continue;
                }
            };
            let generation = pipeline.located.block.generation;
            let Fault(index, error) = match pipeline.connect(generation).await? {
                Ok(connection) => {
                    (pipeline.connection, pipeline.stage) = (Some(connection), Stage::Resume);
                    return Ok(pipeline);
                }
                Err(fault) => fault,
            };
            let abandon = proto::AbandonBlock {
                block: pipeline.located.block.clone(),
                path: add.path,
                holder: add.holder,
                file_id: add.file_id,
            };
            lease.call_patiently(&abandon).await?;
            let error = pipeline.exclude(Fault(index, error), excluded);
            failures += 1;
            if failures == MOST_FAILED_CHOICES {
                return Err(error);
            }
        }
    }

    /// Continues a file's last block. It connects when there is something to send.
    pub fn append(lease: &Arc<Lease>, last: LocatedBlock) -> Self {
        Self::new(lease, last, Stage::Append)
    }

    fn new(lease: &Arc<Lease>, located: LocatedBlock, stage: Stage) -> Self {
        Self {
            lease: Arc::clone(lease),
            len: located.block.len,
            located,
            stage,
            has_lost_replicas: false,
            connection: None,
            unacknowledged: VecDeque::new(),
            sent: 0,
            next_number: 0,
            partial_chunk: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.len >= self.lease.status.block_size
    }

    /// Takes as much of `bytes` as the block has room for.
    pub async fn write(&mut self, bytes: &mut Bytes, excluded: &mut Excluded) -> Result<()> {
        let chunk_size = u64::from(self.lease.chunk_size);
        while !bytes.is_empty() && !self.is_full() {
            let start = self.len - self.partial_chunk.len() as u64;
            // An append may start within a chunk, and must then end that chunk first.
            let is_aligned = start.is_multiple_of(chunk_size);
            let chunks = if is_aligned { CHUNKS_IN_PACKET } else { 1 };
            let end = (start / chunk_size + chunks) * chunk_size;
            let end = end.min(self.lease.status.block_size);
            let taken = bytes.len().min((end - self.len) as usize);
            let mut data = mem::take(&mut self.partial_chunk);
            data.extend_from_slice(&bytes[..taken]);
            bytes.advance(taken);
            self.len += taken as u64;
            let partial_len = data.len().min((self.len % chunk_size) as usize);
            self.partial_chunk = data[data.len() - partial_len..].to_vec();
            self.enqueue(PacketHeader::default(), &data);
            self.transmit(WINDOW, excluded).await?;
        }
        Ok(())
    }

    /// Waits until every DataNode has all of the block on its disk.
    pub async fn sync(&mut self, excluded: &mut Excluded) -> Result<&Block> {
        let header = PacketHeader {
            syncs: true,
            ..PacketHeader::default()
        };
        self.enqueue(header, &[]);
        self.transmit(0, excluded).await?;
        Ok(&self.located.block)
    }

    pub async fn close(&mut self, excluded: &mut Excluded) -> Result<Block> {
        // An append that added nothing has not touched the replicas.
        if self.stage == Stage::Append && self.unacknowledged.is_empty() {
            return Ok(self.located.block.clone());
        }
        if self.stage != Stage::Close {
            self.transmit(0, excluded).await?;
            let header = PacketHeader {
                is_last: true,
                ..PacketHeader::default()
            };
            self.enqueue(header, &[]);
            self.stage = Stage::Close;
        }
        self.transmit(0, excluded).await?;
        self.connection = None;
        Ok(self.located.block.clone())
    }

    /// Keeps the DataNodes from giving an idle writer up. The next write mends what this finds.
    pub async fn send_heartbeat(&mut self) {
        if let Some(mut connection) = self.connection.take() {
            let header = PacketHeader {
                number: HEARTBEAT,
                ..PacketHeader::default()
            };
            let packet = encode_packet(&header, &[], 1);
            self.unacknowledged.push_back((header, packet));
            if self.exchange(&mut connection, 0).await.is_ok() {
                self.connection = Some(connection);
            }
        }
    }

    /// Adds the packet whose `data` ends the block so far.
    fn enqueue(&mut self, mut header: PacketHeader, data: &[u8]) {
        header.offset = self.len as i64 - data.len() as i64;
        header.len = data.len() as i32;
        header.number = self.next_number;
        self.next_number += 1;
        let packet = encode_packet(&header, data, self.lease.chunk_size as usize);
        self.unacknowledged.push_back((header, packet));
    }

    /// Sends all packets, and waits until at most `window` of them are unacknowledged.
    async fn transmit(&mut self, window: usize, excluded: &mut Excluded) -> Result<()> {
        loop {
            let is_new = self.connection.is_none();
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.reconnect(excluded).await?,
            };
            match self.exchange(&mut connection, window).await {
                Ok(()) => {
                    self.connection = Some(connection);
                    return Ok(());
                }
                // The first DataNode also hangs up when a later one fails, and a new connection
                // shows which it was.
                Err(Fault(0, error)) if !is_new && error.code() == Code::Unavailable => {}
                Err(fault) => self.remove(fault, excluded)?,
            }
        }
    }

    async fn exchange(&mut self, connection: &mut Connection, window: usize) -> Result<(), Fault> {
        let first = |error| Fault(0, error);
        while let Some((_, packet)) = self.unacknowledged.get(self.sent) {
            connection.send(packet).await.map_err(first)?;
            self.sent += 1;
        }
        while self.unacknowledged.len() > window {
            let ack: Ack = connection.receive_message().await.map_err(first)?;
            let statuses = ack.statuses.iter().take(self.located.nodes.len());
            if let Some((index, status)) = statuses.enumerate().rfind(|(_, it)| **it != SUCCESS) {
                let message = format!("it answered a packet with status {status}");
                return Err(Fault(index, Error::unavailable(message)));
            }
            let (header, _) = &self.unacknowledged[0];
            if ack.number != header.number || ack.statuses.len() < self.located.nodes.len() {
                return Err(first(Error::unavailable(
                    "it acknowledged the wrong packet",
                )));
            }
            let end = header.offset as u64 + header.len as u64;
            self.located.block.len = self.located.block.len.max(end);
            self.unacknowledged.pop_front();
            self.sent -= 1;
        }
        Ok(())
    }

    /// Opens a new generation of the block on the DataNodes that work.
    async fn reconnect(&mut self, excluded: &mut Excluded) -> Result<Connection> {
        let lease = Arc::clone(&self.lease);
        let (mut backoff, mut added) = (lease.cluster.namenode.backoff(), 0);
        loop {
            while self.lacks_replicas() && added < MOST_FAILED_CHOICES {
                added += 1;
                if !self.add_replica(excluded).await? {
                    added = MOST_FAILED_CHOICES;
                }
            }
            self.check_replicas()?;
            let (old, holder) = (self.located.block.clone(), lease.holder.clone());
            let request = proto::NewGeneration { block: old, holder };
            let granted = lease.call_patiently(&request).await?.located;
            self.located.token = granted.token;
            let generation = granted.block.generation;
            let connected = self.connect(generation).await?;
            if self.stage == Stage::Append {
                self.stage = Stage::AppendAgain;
            }
            let connection = match connected {
                Ok(connection) => connection,
                Err(fault) => {
                    self.remove(fault, excluded)?;
                    continue;
                }
            };
            let update = proto::UpdatePipeline {
                new: Block {
                    generation,
                    ..request.block.clone()
                },
                old: request.block,
                holder: request.holder,
                nodes: self.located.nodes.iter().map(|it| it.id.clone()).collect(),
                storage_ids: self.located.storage_ids.clone(),
            };
            // The NameNode refuses this call twice, so another attempt needs another generation.
            if let Err(error) = lease.call(&update).await {
                backoff.wait_after(error).await?;
                continue;
            }
            self.located.block = update.new;
            self.sent = 0;
            match self.stage {
                // That connection has closed the replicas.
                Stage::Close => self.unacknowledged.clear(),
                _ => self.stage = Stage::Resume,
            }
            return Ok(connection);
        }
    }

    /// The outer error is the NameNode's.
    async fn connect(&self, generation: u64) -> Result<Result<Connection, Fault>> {
        let (located, lease) = (&self.located, &self.lease);
        let Some((first, targets)) = located.nodes.split_first() else {
            return Err(Error::unavailable("no DataNode has the file's last block"));
        };
        let mut header = located.header(&lease.holder);
        // The DataNodes set this much aside.
        header.access.block.len = lease.status.block_size;
        let mut storage_types = located.storage_types.iter().copied();
        let mut storage_ids = located.storage_ids.iter().cloned();
        let request = proto::WriteBlock {
            header,
            targets: targets.to_vec(),
            stage: self.stage as i32,
            node_count: located.nodes.len() as u32,
            acknowledged: located.block.len,
            sent: self.len,
            generation,
            checksum: proto::Checksum {
                kind: proto::CRC32C,
                chunk_size: lease.chunk_size,
            },
            storage_type: storage_types.next(),
            target_storage_types: storage_types.collect(),
            storage_id: storage_ids.next(),
            target_storage_ids: storage_ids.collect(),
        };
        let (connection, response) = match self.request(first, Operation::Write, &request).await? {
            Ok(opened) => opened,
            Err(error) => return Ok(Err(Fault(0, error))),
        };
        let is_bad = |node: &Node| {
            format!("{}:{}", node.id.ip, node.id.transfer_port) == response.first_bad_link
        };
        let bad = located.nodes.iter().position(is_bad).unwrap_or(0);
        Ok(response
            .check()
            .map(|()| connection)
            .map_err(|error| Fault(bad, error)))
    }

    /// The outer error is the NameNode's.
    async fn request(
        &self,
        node: &Node,
        operation: Operation,
        body: &impl prost::Message,
    ) -> Result<Result<(Connection, proto::Response)>> {
        let cluster = &self.lease.cluster;
        let mut backoff = cluster.namenode.backoff();
        let key = loop {
            match cluster.key().await {
                Ok(key) => break key,
                Err(error) => backoff.wait_after(error).await?,
            }
        };
        let steps = TIMEOUT_STEP * self.located.nodes.len() as u32;
        let timeout = cluster.namenode.settings.write_timeout + steps;
        let opened = async {
            let connect = cluster.connect(node, &self.located.token, key.as_ref(), timeout);
            let mut connection = connect.await?;
            let response = connection.request(operation, body).await?;
            Ok((connection, response))
        };
        Ok(opened.await)
    }

    /// By Hadoop's rule, a file with one or two replicas gets no replacements.
    fn lacks_replicas(&self) -> bool {
        let wanted = self.lease.status.replication as usize;
        self.lease.cluster.namenode.settings.replaces_nodes
            && self.stage != Stage::Close
            && wanted >= 3
            && (1..wanted).contains(&self.located.nodes.len())
    }

    fn check_replicas(&self) -> Result<()> {
        let is_best_effort = self.lease.cluster.namenode.settings.is_best_effort;
        let is_alone = self.has_lost_replicas && self.located.nodes.len() == 1;
        if is_alone && self.lacks_replicas() && !is_best_effort {
            let message = "one replica is left, and no DataNode can take another. To go on, set \
                           dfs.client.block.write.replace-datanode-on-failure.best-effort";
            return Err(Error::unavailable(message));
        }
        Ok(())
    }

    /// Has the block copied to one more DataNode. False if the NameNode knows of none.
    async fn add_replica(&mut self, excluded: &mut Excluded) -> Result<bool> {
        let request = proto::AddNode {
            path: self.lease.path.clone(),
            block: self.located.block.clone(),
            nodes: self.located.nodes.clone(),
            excluded: excluded.nodes(),
            count: 1,
            holder: self.lease.holder.clone(),
            storage_ids: self.located.storage_ids.clone(),
            file_id: self.lease.status.file_id,
        };
        let wider = match self.lease.call_patiently(&request).await {
            // The NameNode has replacements turned off.
            Err(error) if error.code() == Code::FailedPrecondition => return Ok(false),
            reply => reply?.located,
        };
        let is_new = |node: &Node| !request.nodes.iter().any(|it| it.id.uuid == node.id.uuid);
        let Some(new) = wider.nodes.iter().position(is_new) else {
            return Ok(false);
        };
        self.located.token = wider.token;
        let transfer = proto::TransferBlock {
            header: self.located.header(&self.lease.holder),
            targets: vec![wider.nodes[new].clone()],
            storage_types: Vec::from_iter(wider.storage_types.get(new).copied()),
            storage_ids: Vec::from_iter(wider.storage_ids.get(new).cloned()),
        };
        for source in &request.nodes {
            let copied = self.request(source, Operation::Transfer, &transfer).await?;
            if copied.and_then(|(_, response)| response.check()).is_ok() {
                self.located.nodes.extend(transfer.targets);
                self.located.storage_types.extend(transfer.storage_types);
                self.located.storage_ids.extend(transfer.storage_ids);
                return Ok(true);
            }
        }
        excluded.0.push((Instant::now(), wider.nodes[new].clone()));
        Ok(true)
    }

    /// Takes a DataNode out of the pipeline, unless it is the last.
    fn remove(&mut self, fault: Fault, excluded: &mut Excluded) -> Result<()> {
        let index = fault.0;
        let error = self.exclude(fault, excluded);
        if self.located.nodes.len() == 1 {
            return Err(error.context("no replica of the open block is left"));
        }
        self.has_lost_replicas = true;
        self.located.nodes.remove(index);
        self.located.storage_types.remove(index);
        self.located.storage_ids.remove(index);
        Ok(())
    }

    fn exclude(&self, Fault(index, error): Fault, excluded: &mut Excluded) -> Error {
        let node = &self.located.nodes[index];
        excluded.0.push((Instant::now(), node.clone()));
        let error = self.lease.cluster.blame(node, error);
        log::warn!("writing {}: {error:#}", self.lease.path);
        error
    }
}
