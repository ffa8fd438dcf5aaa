//! Totals that many files share, such as memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicU64>);

/// A part of a budget, which goes back when this is dropped.
pub struct Claim {
    budget: Budget,
    amount: u64,
}

impl Budget {
    /// Takes `amount`, unless the total would pass `limit`.
    pub fn claim(&self, amount: u64, limit: u64) -> Option<Claim> {
        let add = |sum: u64| sum.checked_add(amount).filter(|&sum| sum <= limit);
        self.0.fetch_update(Relaxed, Relaxed, add).ok()?;
        let budget = self.clone();
        Some(Claim { budget, amount })
    }

    pub fn used(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Claim {
    pub fn shrink_to(&mut self, amount: u64) {
        let freed = self.amount.saturating_sub(amount);
        self.amount -= freed;
        self.budget.0.fetch_sub(freed, Relaxed);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
