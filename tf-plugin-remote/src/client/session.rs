//! Bounds the requests in flight to one server, and tells the store when its session has failed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tf_plugin_sdk::{Error, Result, catch_panic};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Requester;
use super::attempt::{Traffic, attempt};
use crate::store::Key;
use crate::support::{is_outage, lock};

/// One server's sessions, which are numbered by how many resets came before.
#[derive(Default)]
pub struct Sessions {
    current: Mutex<u64>,
    /// `None` if there is no limit.
    turns: OnceLock<Option<Arc<Semaphore>>>,
}

/// One request in flight. A download keeps it until its body has ended.
pub struct Turn {
    sessions: Arc<Sessions>,
    session: AtomicU64,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Turn {
    pub fn session(&self) -> u64 {
        self.session.load(Relaxed)
    }

    /// Says that the request goes through a handle, whose session may have been replaced since.
    pub fn set_session(&self, session: u64) {
        self.session.store(session, Relaxed);
    }
}

impl Requester {
    /// Makes one attempt, once there is room for it. Its idle timeout starts only then.
    pub(super) async fn attempt<T, F>(
        &self,
        key: &Key,
        (idle, traffic): (Duration, Traffic),
        request: impl FnOnce(Arc<Turn>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let turn = Arc::new(self.turn(key).await);
        // Called within the attempt, so that it has the attempt's progress and panic guard.
        let request = async { request(Arc::clone(&turn)).await };
        let outcome = attempt(idle, traffic, request).await;
        outcome.inspect_err(|error| self.note_failure(key, &turn, error))
    }

    /// Requests that fail together cause one reset, and none ends the session that follows.
    pub(super) fn note_failure(&self, key: &Key, turn: &Turn, error: &Error) {
        let mut current = lock(&turn.sessions.current);
        if is_outage(error) && *current == turn.session() {
            *current += 1;
            let reset = catch_panic(|| {
                self.store.reset_session(key);
                Ok(())
            });
            reset.unwrap_or_else(|panic| log::error!("could not reset a session: {panic}"));
        }
    }

    async fn turn(&self, key: &Key) -> Turn {
        let (sessions, most) = (
            Arc::clone(&self.server(key).sessions),
            self.config.max_requests,
        );
        let limit = || (most > 0).then(|| Arc::new(Semaphore::new(most)));
        let permit = match sessions.turns.get_or_init(limit).clone() {
            Some(turns) => turns.acquire_owned().await.ok(),
            None => None,
        };
        let session = AtomicU64::new(*lock(&sessions.current));
        Turn {
            sessions,
            session,
            _permit: permit,
        }
    }
}
