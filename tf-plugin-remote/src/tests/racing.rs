//! The store in memory, with its requests held and reordered, and versions as real servers give them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;

use super::Memory;
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Versions {
    Strong,
    /// A time in seconds, all within one second.
    Seconds,
    /// As nginx has them: a tag made of that time, and only with a download.
    TimeForTag,
    LengthOnly,
    /// Another tag in each reply.
    Fickle,
}

pub const ALL_VERSIONS: [Versions; 5] = [
    Versions::Strong,
    Versions::Seconds,
    Versions::TimeForTag,
    Versions::LengthOnly,
    Versions::Fickle,
];

#[derive(Clone)]
pub struct Racing {
    pub memory: Memory,
    versions: Versions,
    seconds: u64,
    random: Arc<Mutex<Rng>>,
}

impl Racing {
    pub fn new(memory: Memory, versions: Versions, seed: u64) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        Self {
            memory,
            versions,
            // However slow the test, that second does not pass.
            seconds: now.as_secs() + 3600,
            random: Arc::new(Mutex::new(Rng::with_seed(seed))),
        }
    }

    /// Holds a request on its way there, and its reply on the way back.
    async fn race<T>(&self, request: impl Future<Output = T>) -> T {
        self.hold().await;
        let reply = request.await;
        self.hold().await;
        reply
    }

    async fn hold(&self) {
        let dice = self.random.lock().unwrap().u64(..12);
        match dice {
            0..2 => tokio::time::sleep(Duration::from_millis(dice)).await,
            turns => {
                for _ in 0..turns {
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    fn describe(&self, object: Object, is_download: bool) -> Object {
        let (len, time) = (object.len(), UNIX_EPOCH + Duration::from_secs(self.seconds));
        let dated = Object::file(len).with_modified(time);
        match self.versions {
            _ if object.is_dir() => object,
            Versions::Strong => object,
            Versions::TimeForTag if is_download => {
                dated.with_tag(format!("{:x}-{len:x}", self.seconds))
            }
            Versions::Seconds | Versions::TimeForTag => dated,
            Versions::LengthOnly => Object::file(len),
            Versions::Fickle => dated.with_tag(self.random.lock().unwrap().u64(..).to_string()),
        }
    }
}

impl Store for Racing {
    fn capabilities(&self) -> Capabilities {
        self.memory.capabilities().atomic_writes()
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        Ok(self.describe(self.race(self.memory.head(key)).await?, false))
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        let mut download = self.race(self.memory.get(key, range)).await?;
        download.object = self.describe(download.object, true);
        Ok(download)
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        self.race(self.memory.list(query)).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        self.race(self.memory.put(key, body)).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.race(self.memory.delete(key)).await
    }

    async fn copy(&self, from: &Key, object: &Object, to: &Key) -> Result<()> {
        self.race(self.memory.copy(from, object, to)).await
    }
}
