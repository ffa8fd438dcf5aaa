//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning. A plugin's panic becomes an error, and the calls after it must still work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
