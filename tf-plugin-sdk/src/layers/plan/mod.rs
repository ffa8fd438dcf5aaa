//! Decides what to fetch ahead of a reader, and in whose memory. It does no I/O.
//!
//! The layer `ReadAhead` carries the plan out on threads, and the remote kit in tasks.

mod budget;
mod memory;
mod run;
mod window;

use std::ops::Range;
use std::sync::Arc;

pub use budget::{Budget, Claim};
pub use memory::{Holder, Memory};
pub use window::{Source, Window};

/// Less than this takes a network hardly less time, so it is not worth a fetch in parallel.
const SMALLEST_CHUNK: u64 = 1 << 20;
/// No machine has this much, and within it no sum of sizes and an offset overflows.
const LARGEST_SIZE: u64 = 1 << 50;

/// The sizes to plan with. The first three are in rising order.
#[derive(Clone, Copy)]
pub struct Limits {
    pub min_fetch: u64,
    pub min_chunk: u64,
    pub chunk_size: u64,
    pub concurrency: u64,
    /// For all readers together.
    pub memory: u64,
}

impl Limits {
    pub fn new(min_fetch: u64, chunk_size: u64, concurrency: usize, memory: u64) -> Self {
        let chunk_size = chunk_size.min(LARGEST_SIZE);
        let min_fetch = min_fetch.min(chunk_size);
        Self {
            min_fetch,
            min_chunk: SMALLEST_CHUNK.clamp(min_fetch, chunk_size),
            chunk_size,
            concurrency: concurrency.min(1 << 12) as u64,
            memory: memory.min(LARGEST_SIZE),
        }
    }

    pub fn fetches_ahead(&self) -> bool {
        self.concurrency > 1 && self.memory > 0
    }

    /// The last eighth is kept for readers that would otherwise go a few bytes at a time.
    pub fn ahead_memory(&self) -> u64 {
        self.memory / 8 * 7
    }
}

/// One range of a file, which is being fetched or has been.
pub trait Chunk: Send + Sync + 'static {
    fn start(&self) -> u64;

    /// Where the bytes end, or are planned to.
    fn end(&self) -> u64;

    fn is_done(&self) -> bool;
}

/// Starts the fetches that a [`Window`] plans.
pub trait Fetch<C> {
    fn limits(&self) -> Limits;

    /// Gives `None` if the chunk would take all readers beyond `limit`. If it is for a reader that
    /// is about to wait for it, `needed_end` is where that read ends.
    fn start(&self, range: Range<u64>, needed_end: Option<u64>, limit: u64) -> Option<Arc<C>>;
}
