//! A value that a forked child can read and change, whatever its parent's threads were doing.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::fork::ProcessLocal;

/// Each process has its own lock, and the value changes in one step. So a child finds neither the
/// lock held nor the value half written.
pub(crate) struct Inherited<T> {
    lock: ProcessLocal<Mutex<()>>,
    /// Always a leaked `Box`.
    value: AtomicPtr<T>,
    owns: PhantomData<Mutex<T>>,
}

pub(crate) struct Locked<'a, T> {
    value: &'a AtomicPtr<T>,
    _lock: MutexGuard<'a, ()>,
    lends: PhantomData<&'a mut T>,
}

impl<T> Inherited<T> {
    pub fn new(value: T) -> Self {
        Self {
            lock: ProcessLocal::new(),
            value: AtomicPtr::new(Box::into_raw(Box::new(value))),
            owns: PhantomData,
        }
    }

    pub fn lock(&self) -> Locked<'_, T> {
        let lock = self.lock.get_or_init(Mutex::default);
        Locked {
            value: &self.value,
            _lock: lock.lock().unwrap_or_else(PoisonError::into_inner),
            lends: PhantomData,
        }
    }
}

impl<T> Drop for Inherited<T> {
    fn drop(&mut self) {
        // SAFETY: the value came from a `Box`, and `&mut self` shows that nothing borrows it.
        drop(unsafe { Box::from_raw(*self.value.get_mut()) });
    }
}

impl<T> Locked<'_, T> {
    pub fn set(&mut self, value: T) {
        let fresh = Box::into_raw(Box::new(value));
        // SAFETY: the old value came from a `Box`. The lock and `&mut self` rule out a borrow.
        drop(unsafe { Box::from_raw(self.value.swap(fresh, Ordering::AcqRel)) });
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the value is a live `Box`, which only `set` frees, through this same guard.
        unsafe { &*self.value.load(Ordering::Acquire) }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_child_forked_under_the_lock_gets_the_value() {
        let shared = Inherited::new(1);
        let mut held = shared.lock();
        held.set(2);
        // SAFETY: the child only takes its own lock, and ends without unwinding.
        let status = unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::alarm(60);
                libc::_exit(*shared.lock());
            }
            libc::waitpid(child, &raw mut status, 0);
            status
        };
        assert_eq!(
            (libc::WIFEXITED(status), libc::WEXITSTATUS(status)),
            (true, 2)
        );
    }
}
