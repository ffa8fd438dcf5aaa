//! One NameNode, and how its DataNodes are reached.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures::stream::{FuturesUnordered, StreamExt};
use hadoop_native::rpc::RpcConnectionSettings;
use hadoop_native::security::RpcProtection;
use hdfs_native::file::FileReader;
use tf_plugin_sdk::{Code, Error, Result};
use tokio::runtime::Handle;

use super::connection::Connection;
use super::namenode::{self, NameNode, Rpc};
use super::proto::{GetTransferKey, GetVisibleLength, LocatedBlock, Node, Token, TransferKey};
use super::striped::StripedFiles;
use super::{lock, sasl, within};
use crate::errors;

/// A DataNode closes a connection that has been idle for 4 s.
const LONGEST_IDLE: Duration = Duration::from_secs(3);
const MOST_IDLE_CONNECTIONS: usize = 16;
/// About as long as the NameNode takes to declare a DataNode dead.
pub(super) const SUSPICION: Duration = Duration::from_secs(600);

pub struct Cluster {
    pub namenode: NameNode,
    striped: StripedFiles,
    key: Mutex<Option<TransferKey>>,
    /// Connections that a read has finished with, each with its DataNode's id.
    idle: Mutex<VecDeque<(String, Instant, Connection)>>,
    /// When a read from each DataNode last failed.
    failures: Mutex<HashMap<String, Instant>>,
}

impl Cluster {
    pub fn new(namenode: NameNode) -> Arc<Self> {
        Arc::new(Self {
            namenode,
            striped: StripedFiles::default(),
            key: Mutex::default(),
            idle: Mutex::default(),
            failures: Mutex::default(),
        })
    }

    pub async fn open_striped(&self, path: &str) -> Result<FileReader> {
        self.striped.open(&self.namenode, path).await
    }

    pub(super) fn address(&self, node: &Node, port: u32) -> String {
        let host = match self.namenode.settings.uses_host_names {
            true => &node.id.host,
            false => &node.id.ip,
        };
        format!("{host}:{port}")
    }

    /// Says which DataNode an error is from.
    pub(super) fn blame(&self, node: &Node, error: Error) -> Error {
        let address = self.address(node, node.id.transfer_port);
        error.context(format_args!("DataNode {address}"))
    }

    /// The key for connections, if the NameNode has all transfers encrypted. It is asked for apart
    /// from [`connect`](Self::connect), so that no DataNode is blamed for the NameNode's failure.
    pub(super) async fn key(&self) -> Result<Option<TransferKey>> {
        if !self.namenode.defaults().await?.encrypts_transfers {
            return Ok(None);
        }
        let soon = SystemTime::now() + Duration::from_secs(60);
        let lasts =
            |key: &TransferKey| UNIX_EPOCH + Duration::from_millis(key.expiry_millis) > soon;
        if let Some(key) = lock(&self.key).clone().filter(lasts) {
            return Ok(Some(key));
        }
        let key = self.namenode.call(&GetTransferKey {}).await?.key;
        lock(&self.key).clone_from(&key);
        Ok(key)
    }

    pub(super) async fn connect(
        &self,
        node: &Node,
        token: &Token,
        key: Option<&TransferKey>,
        timeout: Duration,
    ) -> Result<Connection> {
        let settings = &self.namenode.settings;
        let port = node.id.transfer_port;
        let mut connection = Connection::open(&self.address(node, port), timeout).await?;
        // A privileged port proves the DataNode's identity, and such a DataNode expects no SASL.
        let needs_sasl = settings.hadoop.security_enabled() && port >= 1024;
        let (session, required) = match (key, token.secret(), settings.transfer_protection) {
            (Some(key), ..) => (sasl::with_key(key), RpcProtection::Privacy),
            (_, Some(token), Some(required)) if needs_sasl => (sasl::with_token(&token), required),
            _ => return Ok(connection),
        };
        let outcome = sasl::negotiate(&mut connection, session, required).await;
        outcome.inspect_err(|_| *lock(&self.key) = None)?;
        Ok(connection)
    }

    pub(super) fn take_idle(&self, node: &Node) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        idle.retain(|(_, since, _)| since.elapsed() < LONGEST_IDLE);
        let index = idle.iter().position(|(id, ..)| *id == node.id.uuid)?;
        idle.remove(index).map(|(.., connection)| connection)
    }

    pub(super) fn keep_idle(&self, node: &Node, connection: Connection) {
        let mut idle = lock(&self.idle);
        idle.push_front((node.id.uuid.clone(), Instant::now(), connection));
        idle.truncate(MOST_IDLE_CONNECTIONS);
    }

    pub(super) fn note_failure(&self, node: &Node) {
        lock(&self.failures).insert(node.id.uuid.clone(), Instant::now());
    }

    /// The NameNode's order, which is the nearest first, but with those last that failed lately.
    pub(super) fn by_preference(&self, nodes: &[Node]) -> VecDeque<Node> {
        let mut failures = lock(&self.failures);
        failures.retain(|_, when| when.elapsed() < SUSPICION);
        let mut nodes = nodes.to_vec();
        nodes.sort_by_key(|node| failures.get(&node.id.uuid));
        nodes.into()
    }

    /// How much of a block that is open for writing has reached all its replicas.
    pub async fn visible_len(&self, located: &LocatedBlock) -> Result<u64> {
        let timeout = self.namenode.settings.read_timeout();
        let ask = |node| async move {
            let answer = within(timeout, self.ask_visible_len(node, located)).await;
            answer.map_err(|error| self.blame(node, error))
        };
        let mut answers: FuturesUnordered<_> = located.nodes.iter().map(ask).collect();
        let mut failure = (answers.is_empty()).then(|| Error::unavailable("no DataNode has it"));
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(len) => return Ok(len),
                Err(error) if error.code() == Code::NotFound => {}
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            Some(error) => Err(error.context("the file's last block is open for writing")),
            // The writer has yet to connect to them.
            None if located.block.len == 0 => Ok(0),
            None => Err(Error::unavailable("no DataNode has the file's last block")),
        }
    }

    async fn ask_visible_len(&self, node: &Node, located: &LocatedBlock) -> Result<u64> {
        let address = self.address(node, node.id.rpc_port);
        let options = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
            token_kind: "HDFS_BLOCK_TOKEN",
            token_service: &address,
            token_service_aliases: &[],
            token: located.token.secret(),
            server_principal: None,
            effective_user: None,
            auth: None,
        };
        let hadoop = &self.namenode.settings.hadoop;
        let rpc = Rpc::connect(&address, options, None, hadoop, &Handle::current()).await;
        let block = located.block.clone();
        let len = namenode::send(&rpc.map_err(errors::convert)?, &GetVisibleLength { block }).await;
        let len = len.map_err(|error| match errors::convert(error) {
            // Such as a replica that a change of the pipeline has left behind.
            error if error.code() == Code::Unknown => error.with_code(Code::Unavailable),
            error => error,
        });
        u64::try_from(len?).map_err(|_| {
            Error::unavailable(
                "it has restarted since. If the writer is dead, append to the file or run \
                 `hdfs debug recoverLease`",
            )
        })
    }
}
