//! Keeps a forked child away from its parent's threads, locks and connections.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{fmt, ptr};

use super::os;

/// How many forks lie between the first process and this one. Unlike `getpid`, it is free to read.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a process from its ancestors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Process(u64);

impl Process {
    pub fn current() -> Self {
        static COUNTING: AtomicBool = AtomicBool::new(false);

        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }

        // A `Once` could be forked half done. Two threads that both register do no harm.
        if !COUNTING.load(Ordering::Acquire) {
            // SAFETY: the handler only touches an atomic, which is allowed in a forked child.
            COUNTING.store(unsafe { os::after_fork(count_fork) }, Ordering::Release);
        }
        Self(FORKS.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}

/// A value that each process makes for itself on first use, such as a runtime or a thread pool.
///
/// Python programs fork, and the child has none of its parent's threads. The SDK gives the child
/// its own [`Filesystem`](crate::Filesystem); this does the same for a `static`. The child never
/// sees or drops its parent's value.
///
/// ```
/// use std::sync::Mutex;
/// use tf_plugin_sdk::ProcessLocal;
///
/// static CONNECTIONS: ProcessLocal<Mutex<Vec<String>>> = ProcessLocal::new();
///
/// let connections = CONNECTIONS.get_or_init(Mutex::default);
/// assert!(connections.lock().unwrap().is_empty());
/// ```
pub struct ProcessLocal<T> {
    /// Null, or a leaked `Box` that is freed only by `drop`.
    slot: AtomicPtr<Slot<T>>,
    owns: PhantomData<Slot<T>>,
}

struct Slot<T> {
    owner: Process,
    making: Mutex<()>,
    value: OnceLock<T>,
}

impl<T> ProcessLocal<T> {
    /// Holds nothing yet.
    pub const fn new() -> Self {
        Self {
            slot: AtomicPtr::new(ptr::null_mut()),
            owns: PhantomData,
        }
    }

    /// This process's value, if it has made one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: a published slot lives as long as `self`.
        let slot = unsafe { self.slot.load(Ordering::Acquire).as_ref() }?;
        slot.owner.is_current().then(|| slot.value.get())?
    }

    /// This process's value. One thread makes it while any others wait.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.get_or_try_init(|| Ok::<_, Infallible>(make()));
        value
    }

    /// Like [`get_or_init`](Self::get_or_init), but after an error the next call tries again.
    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let slot = self.own_slot();
        let _making = slot.making.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = slot.value.get() {
            return Ok(value);
        }
        let value = make()?;
        Ok(slot.value.get_or_init(|| value))
    }

    fn own_slot(&self) -> &Slot<T> {
        loop {
            let present = self.slot.load(Ordering::Acquire);
            // SAFETY: a published slot lives as long as `self`; one that is replaced is leaked.
            match unsafe { present.as_ref() } {
                Some(slot) if slot.owner.is_current() => return slot,
                _ => {}
            }
            let fresh = Box::into_raw(Box::new(Slot {
                owner: Process::current(),
                making: Mutex::new(()),
                value: OnceLock::new(),
            }));
            let (success, failure) = (Ordering::AcqRel, Ordering::Acquire);
            if self
                .slot
                .compare_exchange(present, fresh, success, failure)
                .is_err()
            {
                // SAFETY: `fresh` came from a `Box` and was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        let slot = *self.slot.get_mut();
        // SAFETY: a published slot lives as long as `self`.
        if unsafe { slot.as_ref() }.is_some_and(|slot| slot.owner.is_current()) {
            // SAFETY: the slot came from a `Box`, and `&mut self` shows that nothing borrows it.
            drop(unsafe { Box::from_raw(slot) });
        }
    }
}

impl<T> Default for ProcessLocal<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for ProcessLocal<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("ProcessLocal")
            .field(&self.get())
            .finish()
    }
}
