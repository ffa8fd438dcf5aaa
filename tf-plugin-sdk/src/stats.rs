//! The counters behind the wheel's `stats()` and the operation log.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Something that [`Stats`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counter {
    /// Requests made of the store, repeats included. The remote kit counts them.
    Requests,
    /// Requests or calls that were repeats of one that failed.
    Retries,
    /// Bytes that readers delivered. The SDK counts them.
    BytesRead,
    /// Bytes that writers took. The SDK counts them.
    BytesWritten,
    /// Time that callers spent in [`caller::wait`](crate::caller::wait), summed over their threads.
    WaitNanos,
    /// Answers that a cache gave in place of the store.
    CacheHits,
}

impl Counter {
    pub(crate) const NAMED: [(Self, &str); 6] = [
        (Self::Requests, "requests"),
        (Self::Retries, "retries"),
        (Self::BytesRead, "bytes_read"),
        (Self::BytesWritten, "bytes_written"),
        (Self::WaitNanos, "wait_nanos"),
        (Self::CacheHits, "cache_hits"),
    ];
}

/// One scheme's counters in this process, from [`Options::stats`](crate::Options::stats).
///
/// Clones share the counts.
///
/// ```
/// use tf_plugin_sdk::{Counter, Options};
///
/// let options = Options::new("demo");
/// options.stats().add(Counter::Requests, 1);
/// assert_eq!(options.stats().get(Counter::Requests), 1);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Stats(Arc<[AtomicU64; Counter::NAMED.len()]>);

impl Stats {
    /// Raises a counter.
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        if amount > 0 {
            self.0[counter as usize].fetch_add(amount, Relaxed);
        }
    }

    /// A counter's present value.
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }
}
