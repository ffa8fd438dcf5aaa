//! The files of one kind that a job has opened, and the guesses that follow from them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tf_plugin_sdk::layers::plan::{Fetch, Holder};

use super::Prediction;
use crate::client::{Catalog, Freshness, OpenedFile, SMALL_FILE};
use crate::read::chunk::{Chunk, Fetcher, FileFetcher, OVERHEAD};
use crate::store::{Key, Object};

/// How much of a file is fetched before its open. The reader's window takes over from there.
const HEAD_START: u64 = 16 << 20;
/// TensorFlow's buffer for a checkpoint's data, and the small variable that may come before it.
const CHECKPOINT_FIRST_READ: u64 = (1 << 20) + (4 << 10);
const CHECKPOINT_DATA: &str = "data--of-";
const DEEPEST: usize = 64;
/// Threads that read shards side by side open them only roughly in order.
const RECENT: usize = 8;
/// How many files the next one is expected to be like.
const HISTORY: usize = 4;
/// Without the user's word, a job reads this many times the bytes that may be guessed for it.
const READ_PER_GUESSED: u64 = 7;
/// How many files one open considers, so that it takes little time.
const SWEEP: usize = 128;
const MOST_REMEMBERED: usize = 100_000;

/// Which files make one series.
#[derive(Clone, PartialEq)]
pub struct Similar {
    directory: Key,
    /// `None` under an immutable prefix, all of which but its checkpoints is one series.
    extension: Option<String>,
}

#[derive(Default)]
pub struct Series {
    /// The latest first, each with how far it has been read from its start.
    recent: VecDeque<(Key, Arc<AtomicU64>)>,
    /// How much was read of the files before those, since they began to come in name order.
    read_in_order: u64,
    guesses: HashMap<String, Guess>,
    /// The files that were opened in this pass over the data.
    opened: HashSet<String>,
    opens: usize,
    /// How many files to stay ahead, in name order.
    depth: usize,
    /// How far the search for small files has got.
    swept_to: Option<Key>,
    last_use: Duration,
}

/// The start of a file that has not been opened yet.
pub struct Guess {
    pub fetcher: FileFetcher,
    pub chunks: Vec<Arc<Chunk>>,
    /// As it was listed, before any of it was fetched.
    object: Object,
    freshness: Arc<Freshness>,
    len: u64,
    /// The count of opens at which it was a wrong guess.
    due: usize,
}

impl Similar {
    /// Those with one extension, in one directory or in several side by side, as a dataset's are.
    pub fn to(key: &Key, catalog: &Catalog) -> Self {
        let extension = extension(key);
        let is_checkpoint = [CHECKPOINT_DATA, "index"].contains(&&*extension);
        let prefix = catalog.immutable_prefix(key).filter(|_| !is_checkpoint);
        let grandparent = key.path().rsplitn(3, '/').nth(2).unwrap_or_default();
        Self {
            directory: prefix
                .unwrap_or(&key.with_path(grandparent))
                .without_state(),
            extension: prefix.is_none().then_some(extension),
        }
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.directory == other.directory && self.extension.is_some()
    }

    fn is_checkpoint_data(&self) -> bool {
        self.extension.as_deref() == Some(CHECKPOINT_DATA)
    }

    /// The next `count` files that are known.
    fn after(&self, key: &Key, count: usize, catalog: &Catalog) -> Vec<(Key, Object)> {
        let mut files = catalog.files_after(key, &self.directory, count);
        files.retain(|(key, _)| (self.extension.as_ref()).is_none_or(|it| *it == extension(key)));
        files
    }
}

/// Without digits, so that `data-00001-of-00004` is like the others.
fn extension(key: &Key) -> String {
    let name = &key.path()[key.parent_path().len()..];
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    extension.replace(|it: char| it.is_ascii_digit(), "")
}

impl Guess {
    /// A file that is the same before and after a fetch was the same during it.
    pub fn is_of(&self, found: &Object) -> bool {
        self.freshness.is_current() && self.object.is_same_version(found)
    }
}

impl Series {
    pub fn open(
        &mut self,
        key: &Key,
        known: Option<&Object>,
        similar: &Similar,
        fetcher: &Arc<Fetcher>,
    ) -> Prediction {
        self.last_use = fetcher.memory.now();
        let guess = self.guesses.remove(key.path());
        let mut lengths: Vec<_> = self.scans().take(HISTORY).collect();
        lengths.sort_unstable();
        let mut prediction = Prediction {
            // From the second-longest scan, so that one outlier starts no large fetch.
            expected_len: lengths.into_iter().nth_back(1).unwrap_or(0),
            guess,
            scanned: Arc::default(),
        };
        if let Some((_, scanned)) = self.recent.front().filter(|(latest, _)| latest == key) {
            // A file that is opened again says nothing about the next.
            prediction.scanned = Arc::clone(scanned);
            prediction.expected_len = match (similar.is_checkpoint_data(), scanned.load(Relaxed)) {
                (true, 0) => prediction.expected_len.max(CHECKPOINT_FIRST_READ),
                (true, _) => CHECKPOINT_FIRST_READ,
                (false, _) => 0,
            };
            return prediction;
        }
        if similar.is_checkpoint_data() {
            // A restore opens it for the object graph at its end, and then again for the variables.
            prediction.expected_len = 0;
        } else if fetcher.client.config.reading.fetches_ahead() {
            self.guess_next(key, known, &prediction, similar, fetcher);
        }
        self.recent
            .push_front((key.without_state(), Arc::clone(&prediction.scanned)));
        let oldest = self.scans().nth(RECENT);
        self.read_in_order += oldest.unwrap_or(0);
        self.recent.truncate(RECENT);
        prediction
    }

    /// Says that the job is not scanning these files one after another.
    pub fn interrupt(&mut self) {
        (self.depth, self.read_in_order) = (0, 0);
        self.recent.truncate(HISTORY);
    }

    fn scans(&self) -> impl Iterator<Item = u64> {
        (self.recent.iter()).map(|(_, scanned)| scanned.load(Relaxed))
    }

    fn guess_next(
        &mut self,
        key: &Key,
        known: Option<&Object>,
        prediction: &Prediction,
        similar: &Similar,
        fetcher: &Arc<Fetcher>,
    ) {
        let (catalog, limits) = (&fetcher.client.catalog, &fetcher.client.config.reading);
        let is_immutable = similar.extension.is_none();
        if !is_immutable && prediction.expected_len < SMALL_FILE && self.guesses.is_empty() {
            return;
        }
        self.opens += 1;
        if self.opened.contains(key.path()) || self.opened.len() >= MOST_REMEMBERED {
            self.opened.clear();
        }
        self.opened.insert(key.path().to_owned());

        let totals = catalog.totals(key);
        let all_fit = totals.small_bytes + totals.small_files * OVERHEAD <= limits.ahead_memory();
        if all_fit && known.is_some_and(|file| file.len() <= SMALL_FILE) {
            return self.guess_in_any_order(key, similar, fetcher);
        }
        let is_next = |(earlier, _): &(Key, _)| {
            (similar.after(earlier, 1, catalog).first()).is_some_and(|(next, _)| next == key)
        };
        self.depth = match prediction.guess.is_some() || self.recent.iter().any(is_next) {
            true => (2 * self.depth).clamp(1, DEEPEST),
            false => self.depth / 2,
        };
        // The readers of the files that are open need the other half.
        let (mut room, mut most) = (limits.ahead_memory() / 2, HEAD_START);
        if !is_immutable {
            self.read_in_order *= u64::from(self.depth > 0);
            let read = self.read_in_order + self.scans().take(self.depth).sum::<u64>();
            room = room.min(read / READ_PER_GUESSED);
            most = most.min(prediction.expected_len.next_power_of_two());
        }
        self.guess_in_name_order(key, (room, most), similar, fetcher);
    }

    /// An epoch reads every file, so any guess will do. The unread ones grow with the square of the
    /// opens: a job that reads a few files wastes few, and one that reads them all soon has them.
    fn guess_in_any_order(&mut self, key: &Key, similar: &Similar, fetcher: &Arc<Fetcher>) {
        let allowed = self.opens.saturating_mul(self.opens - 1) / 2;
        let from = self.swept_to.get_or_insert_with(|| key.clone());
        if self.guesses.len() >= allowed {
            return;
        }
        let files = similar.after(from, SWEEP, &fetcher.client.catalog);
        let is_at_end = files.len() < SWEEP;
        for (key, file) in files {
            let (len, is_full) = (file.len(), self.guesses.len() >= allowed);
            if is_full || len <= SMALL_FILE && !self.guess(&key, file, len, usize::MAX, fetcher) {
                return;
            }
            self.swept_to = Some(key);
        }
        if is_at_end {
            self.swept_to = Some(key.with_path(similar.directory.prefix()));
        }
    }

    /// Holds `room` bytes in all, and `most` of one file.
    fn guess_in_name_order(
        &mut self,
        key: &Key,
        (room, most): (u64, u64),
        similar: &Similar,
        fetcher: &Arc<Fetcher>,
    ) {
        let (count, opens) = (self.guesses.len(), self.opens);
        self.guesses.retain(|_, guess| guess.due > opens);
        if self.guesses.len() < count {
            self.depth /= 2;
        }
        let mut held: u64 = self.guesses.values().map(|guess| guess.len).sum();
        for (key, file) in similar.after(key, self.depth, &fetcher.client.catalog) {
            let (len, due) = (file.len().min(most), opens + self.depth + RECENT);
            // A weak version could hide a change between the fetch and the open.
            let can_confirm = similar.extension.is_none() || file.is_strong();
            if can_confirm && !self.is_taken(&key) {
                held += len;
                if held > room || !self.guess(&key, file, len, due, fetcher) {
                    return;
                }
            }
        }
    }

    fn is_taken(&self, key: &Key) -> bool {
        self.opened.contains(key.path()) || self.guesses.contains_key(key.path())
    }

    /// Returns false if there is no memory for it.
    fn guess(
        &mut self,
        key: &Key,
        object: Object,
        len: u64,
        due: usize,
        shared: &Arc<Fetcher>,
    ) -> bool {
        if self.is_taken(key) || len == 0 {
            return true;
        }
        let freshness = shared.client.catalog.freshness(key);
        let fetcher = FileFetcher::new(shared, OpenedFile::new(key));
        // A few more chunks than connections must fit in the guesses' half of the memory.
        let limits = fetcher.limits();
        let size = limits.ahead_memory() * 2 / 5 / limits.concurrency;
        let size = len.div_ceil(len.div_ceil(size.clamp(limits.min_chunk, limits.chunk_size)));
        let start = |at: u64| fetcher.start_ahead(at..len.min(at + size));
        let chunks: Vec<_> = (0..len).step_by(size as usize).map_while(start).collect();
        let has_started = !chunks.is_empty();
        if has_started {
            let guess = Guess {
                fetcher,
                chunks,
                object,
                freshness,
                len,
                due,
            };
            self.guesses.insert(key.path().to_owned(), guess);
        }
        has_started
    }
}

impl Holder for Series {
    fn release_if_idle_since(&mut self, moment: Duration) {
        if self.last_use < moment {
            *self = Self::default();
        }
    }
}
