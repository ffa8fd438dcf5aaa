//! What a `stat` or an open found, kept for the calls that follow it.
//!
//! TensorFlow reads a file by asking for its size, opening it and reading it. The first of these
//! fetches the file's first bytes along with its size, and leaves them for the other two.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tf_plugin_sdk::Result;

use super::chunk::Chunk;
use crate::client::{Client, Watch};
use crate::runtime::block_on;
use crate::store::{Key, Object};
use crate::support::lock;

/// For this long, a `stat` may be what gave a caller the length that it goes on to read.
const KEPT_FOR: Duration = Duration::from_secs(1);
const MOST_LOOKS: usize = 64;
/// How many files the next one is expected to be like.
const HISTORY: usize = 4;

#[derive(Clone)]
pub struct Look {
    pub key: Key,
    pub object: Object,
    /// From the start of the file on. They may be under way, or have failed.
    pub chunks: Vec<Arc<Chunk>>,
    pub watch: Arc<Watch>,
    pub taken: Instant,
    /// How far the file has been read from its start.
    pub scanned: Arc<AtomicU64>,
}

impl Look {
    /// Whether `later` is longer and starts as the file did then. Without previews, longer will do.
    pub fn has_grown_into(&self, later: &Object, client: &Client) -> Result<bool> {
        let compared = self.object.len().min(client.config.preview_size);
        if later.len() < self.object.len() || compared == 0 {
            return Ok(later.len() > self.object.len());
        }
        let start = self.chunks.first().and_then(|chunk| chunk.wait().ok());
        let start = start.filter(|start| start.object.version() == self.object.version());
        let Some(start) = start.and_then(|start| start.bytes.get(..compared as usize)) else {
            return Ok(false);
        };
        let now = block_on(crate::client::Pieces::new(client, &self.key, later, 0).next())?;
        Ok(now.is_some_and(|now| now.starts_with(start)))
    }
}

/// The latest `stat` of each thread. Another thread's may have been sent before a change that this
/// thread knows of, so it is of no use.
#[derive(Default)]
pub struct RecentStats(Mutex<VecDeque<(ThreadId, Look)>>);

impl RecentStats {
    pub fn keep(&self, look: Look) {
        let (thread, mut looks) = (thread::current().id(), lock(&self.0));
        looks.retain(|(owner, look)| *owner != thread && look.taken.elapsed() < KEPT_FOR);
        looks.truncate(MOST_LOOKS - 1);
        looks.push_front((thread, look));
    }

    pub fn take(&self, key: &Key) -> Option<Look> {
        let (thread, mut looks) = (thread::current().id(), lock(&self.0));
        let is_wanted = |(owner, look): &(_, Look)| *owner == thread && look.key == *key;
        let index = looks.iter().position(is_wanted)?;
        let (_, look) = looks.remove(index)?;
        (look.taken.elapsed() < KEPT_FOR && !look.watch.was_changed_by_owner()).then_some(look)
    }
}

/// How far the last few files were read. A job that scans one shard will scan the next, so its
/// open can ask for that much at once, and spare the round trip that would find out the length.
#[derive(Default)]
pub struct Habit(Mutex<VecDeque<(Key, Arc<AtomicU64>)>>);

impl Habit {
    /// How much of the file will likely be read, and where to record how much is.
    pub fn expect(&self, key: &Key) -> (u64, Arc<AtomicU64>) {
        let mut files = lock(&self.0);
        // A `GFile` opens a file and then asks for its size.
        if let Some((_, scanned)) = files.iter().find(|(known, _)| known == key) {
            return (0, Arc::clone(scanned));
        }
        let alike = files.iter().filter(|(known, _)| are_neighbours(known, key));
        let mut lengths: Vec<_> = alike.map(|(_, scanned)| scanned.load(Relaxed)).collect();
        lengths.sort_unstable();
        // One long read is no habit.
        let expected = lengths.into_iter().nth_back(1).unwrap_or(0);
        let scanned = Arc::<AtomicU64>::default();
        files.truncate(HISTORY - 1);
        files.push_front((key.without_state(), Arc::clone(&scanned)));
        (expected, scanned)
    }
}

/// Whether two files are in one directory, or in two side by side, as the classes of a dataset are.
fn are_neighbours(one: &Key, other: &Key) -> bool {
    fn grandparent(key: &Key) -> Option<&str> {
        key.path().rsplitn(3, '/').nth(2)
    }
    one.authority() == other.authority() && grandparent(one) == grandparent(other)
}
