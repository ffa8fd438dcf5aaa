//! Decides what the cache takes in, and what gives way to it.
//!
//! A job that reads more than fits must not evict what it will read again: that is how "least
//! recently used" gets no hits at all. So a full cache turns files away, and an entry gives way
//! only once a whole epoch has passed it by. The sign of that is a file that was turned away twice
//! since the entry's last use.

use std::collections::BinaryHeap;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::directory::{Directory, Name, Usage};
use super::entry::{BLOCK, Entry, Original};
use super::ledger::Ledger;
use crate::layers::lock;

/// Entries unused for this long when a process starts belong to a job that is over.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);
/// How long nothing is stored after a failure, such as a full disk.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How often a full cache is counted, to notice what was deleted by hand or never written.
const RECOUNT_EVERY: Duration = Duration::from_secs(60);
const MOST_CANDIDATES: usize = 1 << 16;
/// Space is claimed for this much at a time, so that a file can be kept in part.
const CLAIM: usize = 32 * BLOCK;
/// The disk allots whole pages, to the header, the checksums and both ends of the blocks.
const ROUNDING: u64 = 4 * 4096;

/// The ledger's first record holds the totals, and the others the files that were turned away.
const TOTALS: u64 = 0;
/// With one, two files that share it would erase each other's record in every epoch.
const PLACES_FOR_A_NAME: u64 = 4;

pub(super) struct Space {
    pub directory: Directory,
    capacity: u64,
    /// It also tells this process from others in the ledger.
    started: SystemTime,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The least recently used entries at the last count, the oldest last.
    candidates: Vec<Usage>,
    /// Whether candidates have run out that a new count would replace.
    needs_candidates: bool,
    next_count: Option<Instant>,
    paused_until: Option<Instant>,
}

/// How full the cache is.
struct Totals {
    used: u64,
    /// The part of `used` that is an upper bound, because it was claimed after the last count.
    estimated: u64,
}

/// How one reader's file has fared in asking for space.
#[derive(Default)]
pub(super) struct Admission {
    /// Entries last used before this give way. It is settled when the cache is first found full.
    cutoff: Option<SystemTime>,
    is_refused: bool,
}

impl Space {
    pub fn new(directory: Directory, capacity: u64) -> Self {
        Self {
            directory,
            capacity,
            started: SystemTime::now(),
            state: Mutex::default(),
        }
    }

    /// Keeps as many of these blocks as there is room for. A failure is only logged.
    pub fn store(&self, key: &Original, admission: &Mutex<Admission>, offset: u64, bytes: &[u8]) {
        let Err(error) = self.try_store(key, admission, offset, bytes) else {
            return;
        };
        let resume = Instant::now() + PAUSE_AFTER_FAILURE;
        if lock(&self.state).paused_until.replace(resume).is_none() {
            let path = self.directory.path().display();
            log::warn!("cannot add to the disk cache in {path}, so reads go on without: {error}");
        }
    }

    fn try_store(
        &self,
        key: &Original,
        admission: &Mutex<Admission>,
        offset: u64,
        bytes: &[u8],
    ) -> io::Result<()> {
        for (blocks, offset) in bytes.chunks(CLAIM).zip((offset..).step_by(CLAIM)) {
            let Some(entry) = self.admit(key, &mut lock(admission), blocks.len())? else {
                break;
            };
            entry.write(offset, blocks)?;
        }
        Ok(())
    }

    /// Claims space for `len` more bytes of the file, and returns the entry to write them to.
    fn admit<'a>(
        &self,
        key: &'a Original,
        admission: &mut Admission,
        len: usize,
    ) -> io::Result<Option<Entry<'a>>> {
        let state = &mut *lock(&self.state);
        if admission.is_refused || state.paused_until.is_some_and(is_future) {
            return Ok(None);
        }
        let (ledger, needed) = (
            Ledger::lock(&self.directory)?,
            key.stored_len(len) + ROUNDING,
        );
        let mut totals = match ledger.get(TOTALS) {
            Some([used, estimated, ..]) => Totals { used, estimated },
            None => self.count(state)?,
        };
        let is_full = |totals: &Totals| totals.used.saturating_add(needed) > self.room();
        while is_full(&totals) && !admission.is_refused {
            if totals.estimated > self.capacity / 32
                || state.needs_candidates
                || !state.next_count.is_some_and(is_future)
            {
                totals = self.count(state)?;
                continue;
            }
            let cutoff = match admission.cutoff {
                Some(cutoff) => cutoff,
                None => *admission.cutoff.insert(self.cutoff(&ledger, key.name)?),
            };
            match self.evict(state, cutoff)? {
                Some(freed) => totals.used = totals.used.saturating_sub(freed),
                None => admission.is_refused = true,
            }
        }
        let claimed = if admission.is_refused { 0 } else { needed };
        ledger.set(
            TOTALS,
            [totals.used + claimed, totals.estimated + claimed, 0, 0],
        )?;
        if admission.is_refused {
            return Ok(None);
        }
        // Under the lock, so that two workers who miss the same file do not replace each other's.
        let entry = Entry::open(&self.directory, key, UNIX_EPOCH);
        entry
            .map_or_else(|| Entry::create(&self.directory, key), Ok)
            .map(Some)
    }

    /// What is left for entries beside the ledger.
    fn room(&self) -> u64 {
        self.capacity - self.capacity / 256
    }

    /// Records that the file finds the cache full, and says which entries give way to it.
    fn cutoff(&self, ledger: &Ledger, name: Name) -> io::Result<SystemTime> {
        let places = self.capacity.div_ceil(BLOCK as u64);
        let place = |step| 1 + (name % places + step) % places;
        // The file's own record, or else the one that has gone unused for longest.
        let rank = |&index: &u64| {
            ledger
                .get(index)
                .map_or((true, 0), |it| (it[0] != name, it[3]))
        };
        let index = (0..PLACES_FOR_A_NAME)
            .map(place)
            .min_by_key(rank)
            .unwrap_or(place(0));
        let this_process = to_nanos(self.started);
        let abandoned = this_process.saturating_sub(ABANDONED_AFTER.as_nanos() as u64);
        let (before_last, last) = match ledger.get(index).filter(|record| record[0] == name) {
            // Workers that read a file side by side are not in different epochs.
            Some([_, process, _, last]) if process != this_process && last > this_process => {
                return Ok(from_nanos(abandoned));
            }
            Some([_, _, before_last, last]) => (before_last, last),
            None => (abandoned, this_process),
        };
        ledger.set(
            index,
            [name, this_process, last, to_nanos(SystemTime::now())],
        )?;
        Ok(from_nanos(before_last.max(abandoned)))
    }

    /// Takes the next candidate from before `cutoff`, if any, and returns the space that it frees.
    fn evict(&self, state: &mut State, cutoff: SystemTime) -> io::Result<Option<u64>> {
        let is_idle = |usage: &Usage| usage.last_used < cutoff;
        let Some(candidate) = state.candidates.pop_if(|usage| is_idle(usage)) else {
            return Ok(None);
        };
        state.needs_candidates = state.candidates.is_empty();
        // It may have been used or evicted since the count.
        let Some(idle) = self.directory.usage(candidate.name).filter(is_idle) else {
            return Ok(Some(0));
        };
        self.directory.remove_entry(idle.name)?;
        Ok(Some(idle.size))
    }

    fn count(&self, state: &mut State) -> io::Result<Totals> {
        let (start, mut used, mut oldest) = (Instant::now(), 0, BinaryHeap::new());
        self.directory.scan(|usage| {
            used += usage.size;
            oldest.push(usage);
            if oldest.len() > MOST_CANDIDATES {
                oldest.pop();
            }
        })?;
        state.candidates = oldest.into_sorted_vec();
        state.candidates.reverse();
        state.needs_candidates = false;
        // Millions of entries take seconds.
        state.next_count = Some(Instant::now() + RECOUNT_EVERY.max(100 * start.elapsed()));
        Ok(Totals { used, estimated: 0 })
    }
}

fn is_future(instant: Instant) -> bool {
    Instant::now() < instant
}

fn to_nanos(time: SystemTime) -> u64 {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_nanos() as u64
}

fn from_nanos(nanos: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanos)
}
