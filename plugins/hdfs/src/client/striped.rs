//! Erasure-coded files, which hdfs-native reads and decodes.

use std::sync::Mutex;

use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder};
use tf_plugin_sdk::Result;

use super::lock;
use super::namenode::NameNode;
use super::settings::NO_FOLDER;
use crate::errors;

/// Each open takes the client out, so that one whose connection has stalled is not used again.
#[derive(Default)]
pub struct StripedFiles(Mutex<Option<Client>>);

impl StripedFiles {
    pub async fn open(&self, namenode: &NameNode, path: &str) -> Result<FileReader> {
        let kept = lock(&self.0).take();
        let client = kept.map_or_else(|| connect(namenode), Ok)?;
        let file = client.read(path).await.map_err(errors::convert)?;
        *lock(&self.0) = Some(client);
        Ok(file)
    }
}

fn connect(namenode: &NameNode) -> Result<Client> {
    let (name, settings) = (&namenode.name, &namenode.settings);
    let stall = settings.read_timeout().as_millis().to_string();
    let members = format!("dfs.ha.namenodes.{name}");
    let ids = settings.hadoop.get(&members).unwrap_or_default();
    let ids = ids.replace(char::is_whitespace, "");
    // It asks each NameNode once, and the kit does the waiting.
    let failovers = ids.matches(',').count().to_string();
    let overrides = [
        ("dfs.client.socket-timeout", stall.as_str()),
        ("dfs.client.failover.max.attempts", &failovers),
        (&members, &ids),
    ];
    // Without a provider it reads from no Observer, which could be behind.
    let properties = (settings.hadoop.iter())
        .filter(|(name, _)| !name.starts_with("dfs.client.failover.proxy.provider."))
        .chain(overrides);
    let builder = ClientBuilder::new().with_url(format!("hdfs://{name}"));
    let builder = builder.with_config_dir(NO_FOLDER).with_config(properties);
    builder.build().map_err(errors::convert)
}
