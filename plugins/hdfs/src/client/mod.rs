//! HDFS's two protocols: calls to the NameNode, and blocks to and from the DataNodes.
//!
//! hadoop-native carries and authenticates the calls. hdfs-native's own files cannot serve here:
//! they cannot read a block that is open for writing, or ask for one away from a dead DataNode.

mod block;
mod cluster;
mod connection;
mod lease;
mod namenode;
mod pipeline;
pub mod proto;
mod sasl;
mod settings;
mod striped;

pub use block::read_block;
pub use cluster::Cluster;
pub use lease::Lease;
pub use namenode::NameNode;
pub use pipeline::{Excluded, Pipeline};
pub use settings::ClientSettings;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tf_plugin_sdk::{Code, Error, Result};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let message = format!("timed out: no answer for {limit:?}");
        Err(Error::new(Code::DeadlineExceeded, message))
    })
}
