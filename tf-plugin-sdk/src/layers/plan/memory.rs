//! The memory that all readers in the process share.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::budget::{Budget, Claim};
use crate::ProcessLocal;
use crate::layers::clock::{self, Clock};
use crate::layers::lock;

/// A holder that has rested this long gives up its memory when another is short. It is long,
/// because one thread can take seconds to go round its readers.
const IDLE: Duration = Duration::from_secs(30);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(1);

/// Something that holds chunks.
pub trait Holder: Send {
    /// Gives up all memory, unless it has been in use since that [moment](Memory::now).
    fn release_if_idle_since(&mut self, moment: Duration);
}

pub struct Memory {
    bytes: Budget,
    runs: Budget,
    holders: Mutex<Holders>,
    clock: Arc<dyn Clock>,
}

#[derive(Default)]
struct Holders {
    all: Vec<Weak<Mutex<dyn Holder>>>,
    next_sweep: Duration,
}

impl Memory {
    pub fn of_process() -> Arc<Self> {
        static MEMORY: ProcessLocal<Arc<Memory>> = ProcessLocal::new();
        Arc::clone(MEMORY.get_or_init(|| Self::new(clock::system())))
    }

    pub(in crate::layers) fn new(clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self {
            bytes: Budget::default(),
            runs: Budget::default(),
            holders: Mutex::default(),
            clock,
        })
    }

    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    #[cfg(test)]
    pub fn held(&self) -> u64 {
        self.bytes.used()
    }

    /// Takes `bytes`, unless the total would pass `limit` even without the idle holders.
    pub fn claim(&self, bytes: u64, limit: u64) -> Option<Claim> {
        self.bytes.claim(bytes, limit).or_else(|| {
            self.reclaim_idle();
            self.bytes.claim(bytes, limit)
        })
    }

    pub fn register<H: Holder + 'static>(&self, holder: H) -> Arc<Mutex<H>> {
        let (holder, all) = (Arc::new(Mutex::new(holder)), &mut lock(&self.holders).all);
        if all.len() == all.capacity() {
            all.retain(|holder| holder.strong_count() > 0);
            all.reserve(all.len());
        }
        all.push(Arc::<Mutex<H>>::downgrade(&holder));
        holder
    }

    /// Counts one more run of reads among those that share the memory.
    pub(super) fn join(&self) -> Option<Claim> {
        self.runs.claim(1, u64::MAX)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.runs.used() > 1
    }

    /// As much of `wanted` as is fair to the other runs. One alone leaves a fifth for the next.
    ///
    /// Among others, a run gets beyond an eighth of its share only as fast as it has `read`. More
    /// runs may be about to start, and what is fetched cannot be taken back without waste.
    pub(super) fn share(&self, wanted: u64, limit: u64, read: u64) -> u64 {
        let fair = || 4 * limit / (4 * self.runs.used() + 1);
        if !self.is_shared() {
            return wanted.min(fair());
        }
        if wanted > fair() {
            self.reclaim_idle();
        }
        // With a margin, so that the next turn finds all its bytes.
        let earned = read + read / 4;
        wanted.min(fair()).min(earned.max(fair() / 8))
    }

    fn reclaim_idle(&self) {
        let now = self.now();
        let holders: Vec<_> = {
            let mut holders = lock(&self.holders);
            if now < holders.next_sweep {
                return;
            }
            holders.next_sweep = now + BETWEEN_SWEEPS;
            holders.all.iter().filter_map(Weak::upgrade).collect()
        };
        // A holder that is locked, as the caller's is, is not idle.
        for mut holder in holders.iter().filter_map(|holder| holder.try_lock().ok()) {
            holder.release_if_idle_since(now.saturating_sub(IDLE));
        }
    }
}
