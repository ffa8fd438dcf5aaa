//! Gives an author's writer one orderly life, whatever order the host calls in.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::guard::{Call, guard, guard_and_log, quietly};
use super::mount::Mount;
use super::queries::signed_length;
use super::status::Failure;
use crate::caller::WRITE_MODE;
use crate::raw::Process;
use crate::{Code, Error, Result, Uri, UriBuf, WritableFile};

/// How long exit waits for another thread's call, which may never return.
const BUSY_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    /// The host promises one thread at a time, but Python can share a `GFile`, and exit races.
    state: Mutex<State>,
    opener: Process,
    /// False if its opener would rather lose the file than store a part of it.
    stores_unclosed: bool,
    uri: UriBuf,
    /// Last, so that the filesystem outlives its files.
    _mount: Arc<Mount>,
}

enum State {
    Open(OpenFile),
    Closed,
    /// What is stored is unknown, so no later call may succeed.
    Failed(Failure),
}

struct OpenFile {
    file: Box<dyn WritableFile>,
    durability: Durability,
}

/// How far the file's contents have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    Buffered,
    Flushed,
    Synced,
}

impl State {
    fn has_more_to_store(&self) -> bool {
        matches!(self, Self::Open(open) if open.durability != Durability::Synced)
    }
}

impl Writer {
    pub fn new(
        mount: &Arc<Mount>,
        uri: Uri<'_>,
        file: Box<dyn WritableFile>,
        durability: Durability,
    ) -> Self {
        Self {
            state: Mutex::new(State::Open(OpenFile { file, durability })),
            opener: Process::current(),
            stores_unclosed: !WRITE_MODE.get().requires_close,
            uri: uri.to_buf(),
            _mount: Arc::clone(mount),
        }
    }

    pub fn uri(&self) -> Uri<'_> {
        self.uri.as_uri()
    }

    #[inline]
    pub fn append(&self, bytes: &[u8]) -> Result<(), Failure> {
        let mut state = self.lock("write")?;
        let open = self.open_file("write", &mut state)?;
        if bytes.is_empty() {
            return Ok(());
        }
        open.durability = Durability::Buffered;
        let outcome = guard(self.call("write"), || open.file.append(bytes));
        outcome.inspect_err(|failure| self.abandon(&mut state, failure))
    }

    pub fn tell(&self) -> Result<i64, Failure> {
        let operation = "get the position in";
        let mut state = self.lock(operation)?;
        let open = self.open_file(operation, &mut state)?;
        guard(self.call(operation), || signed_length(open.file.tell()?))
    }

    /// A checkpoint is flushed, closed, flushed again and closed again.
    pub fn flush(&self) -> Result<(), Failure> {
        match &mut *self.lock("flush")? {
            State::Closed => Ok(()),
            state => self.flush_open(state),
        }
    }

    /// After a close this fails, since nothing can make the file durable any more.
    pub fn sync(&self) -> Result<(), Failure> {
        self.sync_open(&mut *self.lock("sync")?)
    }

    pub fn close(&self) -> Result<(), Failure> {
        self.close_open(&mut *self.lock("close")?)
    }

    pub fn needs_close(&self) -> bool {
        let state = self.lock("close");
        self.stores_unclosed && state.is_ok_and(|state| matches!(*state, State::Open(_)))
    }

    /// A dropped `GFile` gets cleanup with no close, and its data must still be stored.
    pub fn clean_up(self: Arc<Self>) {
        if !self.opener.is_current() {
            // The buffers and any upload are the parent's, to finish or abandon.
            return mem::forget(self);
        }
        if self.needs_close()
            && let Err(failure) = self.close()
        {
            report_lost(&failure);
        }
        guard_and_log(Call::Named("drop the filesystem"), || {
            drop(self);
            Ok(())
        });
    }

    /// Never waits, and so is true of a writer that another thread is using.
    pub fn may_have_more_to_store(&self) -> bool {
        let state = self.state.try_lock().ok();
        self.stores_unclosed && state.is_none_or(|state| state.has_more_to_store())
    }

    /// Stores what was written. The file stays open if it can, as a C++ destructor may yet add to it.
    ///
    /// Returns false, and says so, if another thread is stuck inside a call.
    pub fn store_at_exit(&self) -> bool {
        let start = Instant::now();
        let state = &mut *loop {
            match self.state.try_lock() {
                Ok(state) => break state,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(_) if start.elapsed() < BUSY_WAIT => thread::sleep(Duration::from_millis(1)),
                Err(_) => {
                    report_lost(&self.refuse("store", "another thread is still writing to it"));
                    return false;
                }
            }
        };
        if state.has_more_to_store() {
            // A backend may put off a flush, and never a sync.
            let stored = match self.flush_open(state) {
                Ok(()) => self.sync_open(state),
                Err(failure) if failure.is_cannot_flush() => self.close_open(state),
                failed => failed,
            };
            if let (Err(failure), State::Failed(_)) = (stored, state) {
                report_lost(&failure);
            }
        }
        true
    }

    /// A server can answer UNIMPLEMENTED half way through an upload, so the code proves nothing.
    fn flush_open(&self, state: &mut State) -> Result<(), Failure> {
        let open = self.open_file("flush", state)?;
        let outcome = guard(self.call("flush"), || open.file.flush());
        match &outcome {
            Ok(()) if open.durability == Durability::Buffered => {
                open.durability = Durability::Flushed
            }
            Err(failure) if !failure.is_cannot_flush() => self.abandon(state, failure),
            _ => {}
        }
        outcome
    }

    /// With everything flushed first, a writer that has no sync has lost nothing.
    fn sync_open(&self, state: &mut State) -> Result<(), Failure> {
        if self.open_file("sync", state)?.durability == Durability::Buffered {
            self.flush_open(state)?;
        }
        let open = self.open_file("sync", state)?;
        let outcome = guard(self.call("sync"), || open.file.sync());
        match &outcome {
            Ok(()) => open.durability = Durability::Synced,
            Err(failure) if failure.code() != Code::Unimplemented => self.abandon(state, failure),
            Err(_) => {}
        }
        outcome
    }

    /// Python closes again after a failed close, and must get the same answer.
    fn close_open(&self, state: &mut State) -> Result<(), Failure> {
        let outcome = match mem::replace(state, State::Closed) {
            State::Open(open) => guard(self.call("close"), || open.file.close()),
            State::Closed => Ok(()),
            State::Failed(failure) => Err(failure),
        };
        outcome.inspect_err(|failure| *state = State::Failed(failure.clone()))
    }

    #[cold]
    fn abandon(&self, state: &mut State, failure: &Failure) {
        let file = mem::replace(state, State::Failed(failure.clone()));
        guard_and_log(self.call("drop the writer of"), || {
            drop(file);
            Ok(())
        });
    }

    /// A forked child is turned away first, as it could find the lock held for ever.
    #[inline]
    fn lock(&self, operation: &'static str) -> Result<MutexGuard<'_, State>, Failure> {
        if !self.opener.is_current() {
            let cause = "the file was opened before a fork, and only the parent can write to it";
            return Err(self.refuse(operation, cause));
        }
        Ok(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    #[inline]
    fn open_file<'a>(
        &self,
        operation: &'static str,
        state: &'a mut State,
    ) -> Result<&'a mut OpenFile, Failure> {
        match state {
            State::Open(open) => Ok(open),
            State::Closed => Err(self.refuse(operation, "the file is closed")),
            State::Failed(failure) => Err(failure.clone()),
        }
    }

    #[cold]
    fn refuse(&self, operation: &'static str, cause: &str) -> Failure {
        self.call(operation)
            .failure(Error::failed_precondition(cause))
    }

    #[inline]
    fn call(&self, operation: &'static str) -> Call<'_> {
        Call::On(operation, self.uri.as_uri())
    }
}

fn report_lost(failure: &Failure) {
    quietly(|| log::error!("{failure} (the file was left open, and its data may be lost)"));
}
