//! What is known about one server, and the retries that depend on it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tf_plugin_sdk::{Code, Error, Result};
use tokio::time::{Instant, sleep};

use crate::config::Config;
use crate::support::lock;

/// A timeout costs so much more than another failure that it has a limit of its own.
const MOST_TIMEOUTS: u32 = 3;
/// From this pause on, the user is told why the job stands still.
const LONG_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A server is down once a request has given up after this long, with no other one answered.
const DOWN_AFTER: Duration = Duration::from_secs(10);
/// After this it gets the usual patience again, in case it is only slow.
const DOWN_FOR: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

/// A method that a store or its server may lack.
#[derive(Clone, Copy, Debug)]
pub enum Ability {
    Copy,
    CopyPart,
    DeleteMany,
    DeleteTree,
    Parts,
    Rename,
    Sink,
    Source,
}

#[derive(Default)]
pub struct Server {
    lacking: AtomicU32,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    last_answer: Option<Instant>,
    down_until: Option<Instant>,
}

impl Server {
    pub fn lacks(&self, ability: Ability) -> bool {
        self.lacking.load(Relaxed) & 1 << ability as u32 != 0
    }

    /// Gives `None` if the ability is missing, and then never makes such a request again.
    pub async fn if_able<T>(
        &self,
        ability: Ability,
        request: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        if self.lacks(ability) {
            return Ok(None);
        }
        match request.await {
            Err(error) if error.code() == Code::Unimplemented => {
                log::debug!("doing without {ability:?}: {error:#}");
                self.lacking.fetch_or(1 << ability as u32, Relaxed);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Repeats `attempt`, which is given its idle timeout, while it fails in a way that may pass.
    ///
    /// While the server is down each request is a probe: it ends the outage, or fails fast. The
    /// final error is not transient, so nested calls do not multiply the attempts.
    pub async fn retry<T, F>(
        &self,
        config: &Config,
        mut attempt: impl FnMut(Duration) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let started = Instant::now();
        let (mut delays, mut failures, mut timeouts) = (config.retry.delays(), 0, 0);
        loop {
            let idle = match self.is_down() {
                true => config.idle_timeout.min(PROBE_TIMEOUT),
                false => config.idle_timeout,
            };
            let error = match attempt(idle).await {
                Err(error) if error.is_transient() => error,
                outcome => return self.answered(outcome),
            };
            failures += 1;
            timeouts += u32::from(error.code() == Code::DeadlineExceeded);
            // A probe gets a second try, since its first connection may date from the outage.
            if self.is_down() && (failures > 1 || timeouts > 0) {
                return Err(given_up(error).context("the server is still down"));
            }
            let Some(delay) = delays.next().filter(|_| timeouts < MOST_TIMEOUTS) else {
                self.note_failure_since(started);
                return Err(given_up(error));
            };
            let asked = error.retry_after().unwrap_or_default();
            let delay = delay.max(asked.min(LONGEST_RETRY_AFTER));
            let level = match delay < LONG_PAUSE {
                true => log::Level::Info,
                false => log::Level::Warn,
            };
            log::log!(level, "trying again in {delay:.0?}: {error:#}");
            sleep(delay).await;
        }
    }

    fn is_down(&self) -> bool {
        lock(&self.health).down_until > Some(Instant::now())
    }

    fn answered<T>(&self, outcome: Result<T>) -> Result<T> {
        // A method that is left out fails without asking the server.
        if !matches!(&outcome, Err(error) if error.code() == Code::Unimplemented) {
            *lock(&self.health) = Health {
                last_answer: Some(Instant::now()),
                down_until: None,
            };
        }
        outcome
    }

    fn note_failure_since(&self, started: Instant) {
        let mut health = lock(&self.health);
        if started.elapsed() >= DOWN_AFTER && health.last_answer <= Some(started) {
            health.down_until = Some(Instant::now() + DOWN_FOR);
        }
    }
}

fn given_up(error: Error) -> Error {
    error.with_transient(false)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tf_plugin_sdk::Options;

    use super::*;
    use crate::settings::Settings;

    /// How many attempts a request gets, and how long they take, if each has this outcome.
    async fn attempts(server: &Server, outcome: Result<()>) -> (u32, Duration) {
        let config = Config::read(&Settings::default(), &Options::new("test")).unwrap();
        let (count, started) = (Cell::new(0), Instant::now());
        let attempt = |_| async {
            count.set(count.get() + 1);
            outcome.clone()
        };
        let result = server.retry(&config, attempt).await;
        assert_eq!(
            result.map_err(|it| it.is_transient()),
            outcome.map_err(|_| false)
        );
        (count.get(), started.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_is_down_fails_fast_until_a_probe_succeeds() {
        let (server, refused) = (Server::default(), || Err(Error::unavailable("refused")));
        assert_eq!(attempts(&server, refused()).await.0, 10);
        assert_eq!(attempts(&server, refused()).await.0, 2);
        assert_eq!(attempts(&server, Ok(())).await.0, 1);
        assert_eq!(attempts(&server, refused()).await.0, 10);
        sleep(DOWN_FOR).await;
        assert_eq!(attempts(&server, refused()).await.0, 10);
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_is_obeyed_within_its_cap() {
        for (asked, pause) in [(15, 15), (86_400, 60)] {
            let busy = Error::unavailable("429").with_retry_after(Duration::from_secs(asked));
            let (count, took) = attempts(&Server::default(), Err(busy)).await;
            assert_eq!((count, took.as_secs()), (10, 9 * pause));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn timeouts_have_a_lower_limit_and_a_refusal_gets_no_retry() {
        for (code, expected) in [(Code::DeadlineExceeded, 3), (Code::PermissionDenied, 1)] {
            let failure = Err(Error::new(code, "no"));
            assert_eq!(attempts(&Server::default(), failure).await.0, expected);
        }
    }
}
