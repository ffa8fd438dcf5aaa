//! What is known about the prefixes in which, by the user's word, nothing changes.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Mutex;

use super::listed::Listed;
use crate::store::{Key, Object, Query};
use crate::support::lock;

/// About 25 MiB. Files beyond these are asked for one by one.
const MOST_ENTRIES: usize = 100_000;
/// A file of up to this size is one request, and so is slow only for its round trip.
pub const SMALL_FILE: u64 = 1 << 20;

/// One for each prefix.
pub struct Catalog {
    pub prefix: Key,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, Object>,
    /// By the path of the directory.
    listings: HashMap<String, Listing>,
    small_bytes: u64,
    misses: u64,
    /// Counts this process's changes, to reject an answer that was in flight during one.
    generation: u64,
}

#[derive(PartialEq)]
enum Listing {
    /// Listed up to this cursor.
    Partial(String),
    /// The page after this cursor has been asked for. If that fails, the listing stays so.
    Asked(Option<String>),
    Complete,
}

impl Catalog {
    pub fn new(prefix: Key) -> Self {
        let state = Mutex::default();
        Self { prefix, state }
    }

    /// What is at `key`, if that is known. The inner `None` is a path that does not exist.
    pub fn answer(&self, key: &Key) -> Option<Option<Object>> {
        let state = lock(&self.state);
        let object = state.entries.get(key.path()).cloned();
        let is_complete = || state.listings.get(key.parent_path()) == Some(&Listing::Complete);
        (object.is_some() || !key.is_root() && is_complete()).then_some(object)
    }

    /// Counts a miss, and gives the page of a listing that it has earned.
    ///
    /// The first miss earns none and each later one a single page, so a job that reads a few files
    /// of a million never lists them all.
    pub fn page_for_miss(&self, key: &Key) -> Option<Query> {
        let directory = key.parent().filter(|_| *key != self.prefix)?;
        let mut state = lock(&self.state);
        state.misses += 1;
        let cursor = match state.listings.get(directory.path()) {
            _ if state.misses == 1 || state.entries.len() >= MOST_ENTRIES => return None,
            None => None,
            Some(Listing::Partial(cursor)) => Some(cursor.clone()),
            Some(Listing::Asked(_) | Listing::Complete) => return None,
        };
        let asked = Listing::Asked(cursor.clone());
        state.listings.insert(directory.path().to_owned(), asked);
        let mut query = Query::new(&directory, "");
        query.cursor = cursor;
        Some(query)
    }

    pub fn generation(&self) -> u64 {
        lock(&self.state).generation
    }

    pub fn record(&self, generation: u64, key: &Key, object: &Object) {
        let mut state = lock(&self.state);
        if state.generation == generation {
            state.insert(key.path(), object);
        }
    }

    /// Keeps a page, whoever asked for it. `next` is the cursor that came with it.
    pub fn record_page(&self, generation: u64, query: &Query, page: &[Listed], next: Option<&str>) {
        let (directory, mut state) = (query.directory(), lock(&self.state));
        if state.generation != generation {
            return;
        }
        let mut is_whole = !query.is_recursive() && query.prefix() == directory.prefix();
        for entry in page.iter().filter(|entry| !entry.is_hidden()) {
            let (path, dir) = (entry.path(), Object::dir());
            // A name can be both an object and a prefix, and the object wins.
            let is_known = entry.is_dir() && state.entries.contains_key(path);
            if !entry.is_dir() && !entry.object.is_described() {
                is_whole = false;
            } else if !is_known && directory.with_path(path).starts_with(&self.prefix) {
                is_whole &= state.insert(path, if entry.is_dir() { &dir } else { &entry.object });
            }
        }
        let follows_on = match state.listings.get(directory.path()) {
            None => query.cursor().is_none(),
            Some(Listing::Partial(cursor)) => query.cursor() == Some(cursor),
            Some(Listing::Asked(cursor)) => query.cursor == *cursor,
            Some(Listing::Complete) => false,
        };
        if is_whole && follows_on && directory.starts_with(&self.prefix) {
            let listing = next.map_or(Listing::Complete, |next| Listing::Partial(next.to_owned()));
            state.listings.insert(directory.path().to_owned(), listing);
        }
    }

    /// Forgets `key`, all beneath it and the directories above it, which a store may imply.
    pub fn forget(&self, key: &Key) {
        let mut state = lock(&self.state);
        state.generation += 1;
        let prefix = key.prefix();
        let beneath = state
            .entries
            .range::<str, _>((Included(&*prefix), Unbounded));
        let beneath = beneath.take_while(|(path, _)| path.starts_with(&prefix));
        let mut paths: Vec<_> = beneath.map(|(path, _)| path.clone()).collect();
        let above = std::iter::successors(Some(key.clone()), Key::parent);
        paths.extend(above.map(|key| key.path().to_owned()));
        for path in paths {
            let removed = state.entries.remove(&path);
            state.small_bytes -= removed.as_ref().map_or(0, small_len);
        }
        (state.listings).retain(|path, _| !key.with_path(path).overlaps(key));
    }

    /// The size of all the small files that are known.
    pub fn small_bytes(&self) -> u64 {
        lock(&self.state).small_bytes
    }

    /// The paths and lengths of the files among the next `count` entries after `path`.
    pub fn files_after(&self, path: &str, count: usize) -> Vec<(String, u64)> {
        let state = lock(&self.state);
        let later = state.entries.range::<str, _>((Excluded(path), Unbounded));
        let files = later.filter(|(_, object)| object.len() > 0).take(count);
        files
            .map(|(path, file)| (path.clone(), file.len()))
            .collect()
    }
}

impl State {
    /// Returns false if there is no room.
    fn insert(&mut self, path: &str, object: &Object) -> bool {
        if self.entries.len() >= MOST_ENTRIES && !self.entries.contains_key(path) {
            return false;
        }
        let replaced = self.entries.insert(path.to_owned(), object.clone());
        self.small_bytes += small_len(object);
        self.small_bytes -= replaced.as_ref().map_or(0, small_len);
        true
    }
}

fn small_len(object: &Object) -> u64 {
    Some(object.len())
        .filter(|&len| len <= SMALL_FILE)
        .unwrap_or(0)
}
