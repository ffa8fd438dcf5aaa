//! What is known about keys without asking, and how far each fact is trusted.
//!
//! | Fact | It answers |
//! |---|---|
//! | An entry under an immutable prefix | `stat` and open |
//! | A large file that was listed elsewhere | Nothing. It suggests which file is read next |
//! | The kind of an entry that has just been listed | One `is_dir` |
//!
//! A [`Freshness`] is taken before the request whose answer it guards, and a change by this process
//! expires it both as it begins and as it ends. So no answer that was in flight then is kept.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tf_plugin_sdk::{Entry, EntryKind};

use super::listed::Listed;
use crate::store::{Key, Object, Query};
use crate::support::lock;

/// For each immutable prefix, and for all else together. That is about 25 MiB.
const MOST_OBJECTS: usize = 100_000;
/// A file of up to this size is one request, and so is slow only for its round trip.
pub const SMALL_FILE: u64 = 1 << 20;
/// `gfile.walk` asks of each entry that it has listed whether it is a directory.
const KINDS_LAST: Duration = Duration::from_secs(1);
const KINDS_LAST_PER_ENTRY: Duration = Duration::from_micros(100);

pub struct Catalog {
    immutable: Vec<Key>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By [`name`], so that a directory's contents lie together.
    nodes: BTreeMap<String, Node>,
    /// For each immutable prefix, and then for all else.
    totals: Vec<Totals>,
    /// How much has been added since the last sweep, and how much that left.
    added: usize,
    left_by_sweep: usize,
}

#[derive(Default)]
struct Node {
    /// The object, and the index of the totals that count it.
    object: Option<(Object, usize)>,
    listing: Option<Box<Listing>>,
    kinds: Option<Box<Kinds>>,
    freshness: Weak<Freshness>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    objects: usize,
    misses: u64,
    pub small_files: u64,
    pub small_bytes: u64,
}

/// How far an immutable directory is known.
enum Listing {
    Partial(Query),
    /// The page with this cursor has been asked for. If that fails, the listing stays so.
    Asked(Option<String>),
    Complete,
}

struct Kinds {
    thread: ThreadId,
    until: Instant,
    is_dir: HashMap<Vec<u8>, bool>,
}

/// The time between two changes of a key, or of one above or beneath it.
#[derive(Default)]
pub struct Freshness(AtomicBool);

impl Freshness {
    pub fn is_current(&self) -> bool {
        !self.0.load(SeqCst)
    }
}

impl Catalog {
    pub fn new(immutable: Vec<Key>) -> Self {
        let table = Mutex::new(Table {
            totals: vec![Totals::default(); immutable.len() + 1],
            ..Table::default()
        });
        Self { immutable, table }
    }

    /// The prefix above `key` in which, by the user's word, nothing changes.
    pub fn immutable_prefix(&self, key: &Key) -> Option<&Key> {
        self.immutable.get(self.region(key))
    }

    pub fn totals(&self, key: &Key) -> Totals {
        lock(&self.table).totals[self.region(key)]
    }

    pub fn freshness(&self, key: &Key) -> Arc<Freshness> {
        let mut table = lock(&self.table);
        let node = table.node(key, 1);
        let freshness = node.freshness.upgrade().unwrap_or_default();
        node.freshness = Arc::downgrade(&freshness);
        freshness
    }

    /// Forgets `key`, all beneath it and the directories above it, which a store may imply.
    pub fn forget(&self, key: &Key) {
        let (inside, mut table) = (name(&key.marker()), lock(&self.table));
        let beneath = table.nodes.range::<str, _>((Included(&*inside), Unbounded));
        let beneath =
            beneath.map_while(|(name, _)| name.starts_with(&inside).then(|| name.clone()));
        let above = std::iter::successors(Some(key.clone()), Key::parent);
        for name in Vec::from_iter(beneath.chain(above.map(|key| name(&key)))) {
            table.remove(&name);
        }
    }

    pub fn forget_all(&self) {
        let mut table = lock(&self.table);
        for name in Vec::from_iter(table.nodes.keys().cloned()) {
            table.remove(&name);
        }
    }

    /// What is at an immutable `key`, if that is known. The inner `None` is a missing path.
    pub fn recall(&self, key: &Key) -> Option<Option<Object>> {
        self.immutable_prefix(key)?;
        let table = lock(&self.table);
        let node = |key: &Key| table.nodes.get(&name(key));
        if let Some((object, _)) = node(key).and_then(|node| node.object.as_ref()) {
            return Some(Some(object.clone()));
        }
        let listing = node(&key.parent()?)?.listing.as_deref();
        matches!(listing, Some(Listing::Complete)).then_some(None)
    }

    /// Counts a miss under an immutable prefix, and gives the page of a listing that it has earned.
    ///
    /// The first miss earns none and each later one a single page, so a job that reads a few files
    /// of a million never lists them all.
    pub fn page_for_miss(&self, key: &Key) -> Option<Query> {
        let prefix = self.immutable_prefix(key)?;
        let (directory, mut table) = (key.parent().filter(|_| key != prefix)?, lock(&self.table));
        let totals = &mut table.totals[self.region(key)];
        totals.misses += 1;
        if totals.misses == 1 || totals.objects >= MOST_OBJECTS {
            return None;
        }
        let listing = &mut table.node(&directory, 1).listing;
        let query = match listing.as_deref() {
            None => Query::new(&directory, ""),
            Some(Listing::Partial(next)) => next.clone(),
            Some(Listing::Asked(_) | Listing::Complete) => return None,
        };
        *listing = Some(Box::new(Listing::Asked(query.cursor.clone())));
        Some(query)
    }

    pub fn record(&self, freshness: &Freshness, key: &Key, object: &Object) {
        let (region, mut table) = (self.region(key), lock(&self.table));
        let is_listed = || {
            table
                .nodes
                .get(&name(key))
                .is_some_and(|it| it.object.is_some())
        };
        if freshness.is_current() && (region < self.immutable.len() || is_listed()) {
            table.insert(key, object.clone(), region);
        }
    }

    /// Keeps a page, whoever asked for it. `freshness` is on its directory.
    pub fn record_page(
        &self,
        freshness: &Freshness,
        query: &Query,
        page: &[Listed],
        next: Option<&Query>,
    ) {
        let (directory, mut table) = (query.directory(), lock(&self.table));
        if !freshness.is_current() {
            return;
        }
        let mut is_whole = !query.is_recursive() && query.prefix() == directory.prefix();
        for entry in page.iter().filter(|entry| !entry.is_hidden()) {
            let key = directory.with_path(entry.path());
            let (region, object) = (self.region(&key), &entry.object);
            if region == self.immutable.len() && object.len() <= SMALL_FILE {
                continue;
            }
            // A name can be both an object and a prefix, and the object wins.
            is_whole &= match entry.is_dir() {
                true if table
                    .nodes
                    .get(&name(&key))
                    .is_some_and(|it| it.object.is_some()) =>
                {
                    true
                }
                true => table.insert(&key, Object::dir(), region),
                false => object.is_described() && table.insert(&key, object.clone(), region),
            };
        }
        if is_whole && self.immutable_prefix(directory).is_some() {
            let listing = &mut table.node(directory, 1).listing;
            let follows_on = match listing.as_deref() {
                None => query.cursor.is_none(),
                Some(Listing::Partial(Query { cursor, .. }) | Listing::Asked(cursor)) => {
                    query.cursor == *cursor
                }
                Some(Listing::Complete) => false,
            };
            if follows_on {
                *listing = Some(Box::new(
                    next.cloned().map_or(Listing::Complete, Listing::Partial),
                ));
            }
        }
    }

    /// The next `count` files that are known, in the order of their names.
    pub fn files_after(&self, key: &Key, within: &Key, count: usize) -> Vec<(Key, Object)> {
        let (table, after, inside) = (lock(&self.table), name(key), name(&within.marker()));
        let later = table.nodes.range::<str, _>((Excluded(&*after), Unbounded));
        let later = later.take_while(|(name, _)| name.starts_with(&inside));
        let files = later.filter_map(|(name, node)| {
            let (file, _) = node.object.as_ref().filter(|(file, _)| file.len() > 0)?;
            Some((
                key.with_path(&name[key.authority().len() + 1..]),
                file.clone(),
            ))
        });
        files.take(count).collect()
    }

    /// Lets this thread ask once about each of `entries`. `freshness` is on their directory.
    pub fn record_kinds(&self, freshness: &Freshness, directory: &Key, entries: &[Entry]) {
        let kind = |entry: &Entry| match entry.kind() {
            EntryKind::Symlink => None,
            kind => Some((entry.name().to_vec(), kind == EntryKind::Directory)),
        };
        let count = entries.len().try_into().unwrap_or(u32::MAX);
        let kinds = Box::new(Kinds {
            is_dir: entries.iter().filter_map(kind).collect(),
            thread: thread::current().id(),
            until: Instant::now() + KINDS_LAST + KINDS_LAST_PER_ENTRY * count,
        });
        let mut table = lock(&self.table);
        if freshness.is_current() {
            table.node(directory, 1 + entries.len()).kinds = Some(kinds);
        }
    }

    pub fn take_is_dir(&self, key: &Key) -> Option<bool> {
        let (parent, mut table) = (key.parent()?, lock(&self.table));
        let kinds = &mut table.nodes.get_mut(&name(&parent))?.kinds;
        kinds.take_if(|kinds| kinds.until <= Instant::now());
        let own = kinds
            .as_mut()
            .filter(|it| it.thread == thread::current().id())?;
        let answer = own
            .is_dir
            .remove(&key.path().as_bytes()[parent.prefix().len()..]);
        kinds.take_if(|kinds| kinds.is_dir.is_empty());
        answer
    }

    fn region(&self, key: &Key) -> usize {
        let found = (self.immutable.iter()).position(|prefix| key.starts_with(prefix));
        found.unwrap_or(self.immutable.len())
    }
}

impl Table {
    /// Adds the node if need be. `weight` is how many things the caller is about to put in it.
    fn node(&mut self, key: &Key, weight: usize) -> &mut Node {
        self.added += weight;
        if self.added > self.left_by_sweep + 256 {
            self.sweep();
        }
        self.nodes.entry(name(key)).or_default()
    }

    fn sweep(&mut self) {
        let now = Instant::now();
        self.nodes.retain(|_, node| {
            node.kinds.take_if(|kinds| kinds.until <= now);
            let is_known = node.object.is_some() || node.listing.is_some() || node.kinds.is_some();
            is_known || node.freshness.strong_count() > 0
        });
        (self.added, self.left_by_sweep) = (0, self.nodes.len());
    }

    /// Returns false if there is no room.
    fn insert(&mut self, key: &Key, object: Object, region: usize) -> bool {
        if let Some((old, region)) = self.node(key, 1).object.take() {
            self.totals[region].subtract(&old);
        }
        let has_room = self.totals[region].objects < MOST_OBJECTS;
        if has_room {
            self.totals[region].add(&object);
            self.node(key, 0).object = Some((object, region));
        }
        has_room
    }

    fn remove(&mut self, name: &str) {
        let node = self.nodes.remove(name).unwrap_or_default();
        node.freshness
            .upgrade()
            .inspect(|freshness| freshness.0.store(true, SeqCst));
        if let Some((object, region)) = node.object {
            self.totals[region].subtract(&object);
        }
    }
}

impl Totals {
    fn add(&mut self, object: &Object) {
        self.objects += 1;
        if object.len() <= SMALL_FILE {
            self.small_files += 1;
            self.small_bytes += object.len();
        }
    }

    fn subtract(&mut self, object: &Object) {
        self.objects -= 1;
        if object.len() <= SMALL_FILE {
            self.small_files -= 1;
            self.small_bytes -= object.len();
        }
    }
}

/// No URI holds a NUL.
fn name(key: &Key) -> String {
    format!("{}\0{}", key.authority(), key.path())
}
