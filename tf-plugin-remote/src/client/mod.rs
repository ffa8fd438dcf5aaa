//! A store's requests, each with its retries and its idle timeout.

mod attempt;
mod catalog;
mod erased;
mod fetch;
mod listed;
mod mutations;
mod opened;
mod pieces;
mod rechecks;
mod replace;
mod server;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::stream::{self, Stream};
use tf_plugin_sdk::{Counter, Result, Uri};

use self::attempt::Traffic;
pub use self::catalog::{Catalog, Freshness, SMALL_FILE};
use self::erased::DynStore;
pub use self::fetch::Origin;
pub use self::listed::{Listed, dot_name, hidden_name, is_reachable};
pub use self::opened::OpenedFile;
pub use self::pieces::Pieces;
use self::rechecks::Rechecks;
use self::server::Server;
use self::session::Turn;
use crate::config::Config;
use crate::store::{Capabilities, Key, Object, Query, Store};
use crate::support::lock;

/// Beyond this, what was learnt about servers that are not in use is forgotten.
const MOST_SERVERS: usize = 1024;

pub struct Requester {
    store: Box<dyn DynStore>,
    pub capabilities: Capabilities,
    pub config: Config,
    pub catalog: Catalog,
    /// By authority.
    servers: Mutex<HashMap<String, Arc<Server>>>,
    rechecks: Rechecks,
}

impl Requester {
    pub fn new(store: impl Store, config: Config) -> Result<Self> {
        let prefixes = config.immutable.iter();
        let prefixes = prefixes.map(|uri| Store::locate(&store, uri.as_uri()));
        let prefixes = prefixes.collect::<Result<_>>();
        Ok(Self {
            catalog: Catalog::new(
                prefixes.map_err(|error| error.context("in the option immutable"))?,
            ),
            capabilities: store.capabilities(),
            store: Box::new(store),
            config,
            servers: Mutex::default(),
            rechecks: Rechecks::default(),
        })
    }

    pub fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        self.store.locate(uri).map_err(|error| error.at(uri))
    }

    /// Counts an answer that the catalog gave in the store's place.
    pub fn count_hit(&self) {
        self.config.stats.add(Counter::CacheHits, 1);
    }

    /// What is at `key`, or what a link there leads to.
    pub async fn head(&self, key: &Key) -> Result<Object> {
        self.head_of_name(key).await?.followed()
    }

    /// The same, and a broken link is found too.
    pub async fn head_of_name(&self, key: &Key) -> Result<Object> {
        self.look_up(key, |_| self.store.head(key)).await
    }

    /// One page, and the query for the next unless it is the last.
    pub async fn list(&self, query: Query) -> Result<(Vec<Listed>, Option<Query>)> {
        let directory = query.directory();
        let freshness = self.catalog.freshness(directory);
        let page = self.request(directory, || self.store.list(&query)).await?;
        let next = query.after(&page)?;
        let entries = Listed::all(page, &query, &self.capabilities)?;
        (self.catalog).record_page(&freshness, &query, &entries, next.as_ref());
        Ok((entries, next))
    }

    /// Asks for each page only when it is wanted.
    pub fn pages(&self, query: Query) -> impl Stream<Item = Result<Vec<Listed>>> {
        stream::try_unfold(Some(query), move |query| async move {
            match query {
                Some(query) => self.list(query).await.map(Some),
                None => Ok(None),
            }
        })
    }

    /// A request that fails if `key` is missing.
    async fn look_up<T, F>(&self, key: &Key, request: impl Fn(Arc<Turn>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let ask = || self.request_in_turn(key, &request);
        match self.capabilities.has_atomic_rename {
            true => ask().await,
            false => self.rechecks.look_up(key, ask).await,
        }
    }

    async fn request<T, F>(&self, key: &Key, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.request_in_turn(key, |_| request()).await
    }

    async fn request_in_turn<T, F>(&self, key: &Key, request: impl Fn(Arc<Turn>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let once = |idle| self.attempt(key, (idle, Traffic::Light), &request);
        self.server(key).retry(&self.config, once).await
    }

    fn server(&self, key: &Key) -> Arc<Server> {
        let mut servers = lock(&self.servers);
        if let Some(server) = servers.get(key.authority()) {
            return Arc::clone(server);
        }
        if servers.len() >= MOST_SERVERS {
            servers.retain(|_, server| {
                Arc::strong_count(server).max(Arc::strong_count(&server.sessions)) > 1
            });
        }
        Arc::clone(servers.entry(key.authority().to_owned()).or_default())
    }
}
