//! Answers `is_dir` for an entry that has just been listed.
//!
//! `gfile.walk` lists a directory and then asks of each entry whether it is one.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tf_plugin_sdk::{Entry, EntryKind};

use crate::client::Watch;
use crate::store::Key;
use crate::support::lock;

/// An answer is used once, by the thread that listed it, within this time.
const WINDOW: Duration = Duration::from_secs(1);
/// Asking takes Python some time too.
const WINDOW_PER_ENTRY: Duration = Duration::from_micros(100);
const MOST_LISTINGS: usize = 256;

#[derive(Default)]
pub struct RecentListings(Mutex<VecDeque<Listing>>);

struct Listing {
    thread: ThreadId,
    directory: Key,
    watch: Arc<Watch>,
    until: Instant,
    is_dir: HashMap<Vec<u8>, bool>,
}

impl RecentListings {
    /// `watch` was taken before the listing was asked for.
    pub fn keep(&self, directory: &Key, watch: Arc<Watch>, entries: &[Entry]) {
        let kind = |entry: &Entry| (entry.name().to_vec(), entry.kind() == EntryKind::Directory);
        let is_dir = entries
            .iter()
            .filter(|it| it.kind() != EntryKind::Symlink)
            .map(kind)
            .collect();
        let count = entries.len().try_into().unwrap_or(u32::MAX);
        let (thread, now, mut listings) = (thread::current().id(), Instant::now(), lock(&self.0));
        listings.retain(|listing| listing.thread != thread && now < listing.until);
        listings.truncate(MOST_LISTINGS - 1);
        listings.push_front(Listing {
            thread,
            directory: directory.without_state(),
            watch,
            until: now + WINDOW + WINDOW_PER_ENTRY * count,
            is_dir,
        });
    }

    pub fn take_is_dir(&self, key: &Key) -> Option<bool> {
        let (thread, parent, mut listings) = (thread::current().id(), key.parent()?, lock(&self.0));
        let is_wanted = |it: &Listing| it.thread == thread && it.directory == parent;
        let index = listings.iter().position(is_wanted)?;
        let listing = &mut listings[index];
        let is_usable = listing.watch.is_current() && Instant::now() < listing.until;
        let answer = listing
            .is_dir
            .remove(&key.path().as_bytes()[parent.prefix().len()..]);
        if !is_usable || listing.is_dir.is_empty() {
            listings.remove(index);
        }
        answer.filter(|_| is_usable)
    }
}
