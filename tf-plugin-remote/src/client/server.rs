//! What is known about one server, and the retries that depend on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tf_plugin_sdk::{Code, Counter, Error, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

use super::attempt::counted;
use super::session::Sessions;
use crate::config::Config;
use crate::store::LeftOut;
use crate::support::{is_outage, lock};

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
/// A refusal may be a stray one, from a proxy or one node. This doubles with each in a row.
const FIRST_WITHOUT: Duration = Duration::from_secs(30);
const LONGEST_WITHOUT: Duration = Duration::from_secs(3600);

/// A method that a store or its server may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ability {
    Copy,
    CopyPart,
    DeleteMany,
    Parts,
    Rename,
    Sink,
    Source,
}

#[derive(Default)]
pub struct Server {
    pub sessions: Arc<Sessions>,
    lacking: Mutex<HashMap<Ability, Lack>>,
    health: Mutex<Health>,
    uploads: OnceLock<Semaphore>,
}

#[derive(Clone, Copy)]
enum Lack {
    /// The store has no such method.
    LeftOut,
    Refused {
        at: Instant,
        without_for: Duration,
    },
}

#[derive(Default)]
struct Health {
    last_answer: Option<Instant>,
    down_until: Option<Instant>,
}

impl Server {
    pub fn lacks(&self, ability: Ability) -> bool {
        lock(&self.lacking).get(&ability).is_some_and(Lack::holds)
    }

    /// Gives `None` if the ability is missing, and then makes no such request for a while.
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
                let mut lacking = lock(&self.lacking);
                let lack = Lack::after(lacking.get(&ability).copied(), &error);
                lacking.insert(ability, lack);
                Ok(None)
            }
            Err(error) => Err(error),
            Ok(value) => {
                lock(&self.lacking).remove(&ability);
                Ok(Some(value))
            }
        }
    }

    /// Large uploads take turns. All at once on a slow link, each would crawl until it timed out.
    pub async fn upload_turn(&self, config: &Config) -> Option<SemaphorePermit<'_>> {
        let turns = (self.uploads).get_or_init(|| Semaphore::new(config.concurrency));
        turns.acquire().await.ok()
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
        let (mut delays, mut failures, mut timeouts) = (None, 0, 0);
        loop {
            let idle = match self.is_down() {
                true => config.idle_timeout.min(PROBE_TIMEOUT),
                false => config.idle_timeout,
            };
            config.stats.add(Counter::Retries, u64::from(failures > 0));
            let error = match counted(&config.stats, attempt(idle)).await {
                Err(error) if error.is_transient() => error,
                outcome => return self.answered(outcome),
            };
            failures += 1;
            timeouts += u32::from(error.code() == Code::DeadlineExceeded);
            if !is_outage(&error) {
                // Trouble with one file, such as a lock, shows that the server is up.
                self.note_answer();
            }
            // A probe gets a second try, since its first connection may date from the outage.
            if self.is_down() && (failures > 1 || timeouts > 0) {
                return Err(given_up(error).context("the server is still down"));
            }
            let may_repeat = timeouts < MOST_TIMEOUTS || config.retry_timeout.is_some();
            let delays = delays.get_or_insert_with(|| config.retry.delays());
            let Some(delay) = delays.next().filter(|_| may_repeat) else {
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
            self.note_answer();
        }
        outcome
    }

    fn note_answer(&self) {
        *lock(&self.health) = Health {
            last_answer: Some(Instant::now()),
            down_until: None,
        };
    }

    fn note_failure_since(&self, started: Instant) {
        let mut health = lock(&self.health);
        if started.elapsed() >= DOWN_AFTER && health.last_answer <= Some(started) {
            health.down_until = Some(Instant::now() + DOWN_FOR);
        }
    }
}

impl Lack {
    fn after(earlier: Option<Self>, refusal: &Error) -> Self {
        let without_for = match earlier {
            _ if LeftOut::is_cause_of(refusal) => return Self::LeftOut,
            // Requests that were in flight together are refused together.
            Some(earlier) if earlier.holds() => return earlier,
            Some(Self::Refused { without_for, .. }) => LONGEST_WITHOUT.min(without_for * 2),
            _ => FIRST_WITHOUT,
        };
        let at = Instant::now();
        Self::Refused { at, without_for }
    }

    fn holds(&self) -> bool {
        match *self {
            Self::LeftOut => true,
            Self::Refused { at, without_for } => at.elapsed() < without_for,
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
        attempts_with(&Options::new("test"), server, outcome).await
    }

    async fn attempts_with(
        options: &Options,
        server: &Server,
        outcome: Result<()>,
    ) -> (u32, Duration) {
        let config = Config::read(&Settings::default(), options).unwrap();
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
    async fn a_locked_file_is_no_outage() {
        let server = Server::default();
        let locked = Err(Error::failed_precondition("423").with_transient(true));
        assert_eq!(attempts(&server, locked.clone()).await.0, 10);
        assert_eq!(attempts(&server, locked).await.0, 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_retry_timeout_replaces_the_counts_and_every_attempt_is_counted() {
        for code in [Code::Unavailable, Code::DeadlineExceeded] {
            for (limit, seconds) in [("10min", 600.0), ("2s", 2.0)] {
                let options = Options::new("test").with("retry_timeout", limit);
                let failure = Err(Error::new(code, "no"));
                let (count, took) = attempts_with(&options, &Server::default(), failure).await;
                assert_eq!(took.as_secs_f64().round(), seconds);
                let counted =
                    [Counter::Requests, Counter::Retries].map(|it| options.stats().get(it));
                assert_eq!(counted, [count, count - 1].map(u64::from));
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_ability_is_tried_again_ever_more_rarely() {
        let server = Server::default();
        let refuse =
            || server.if_able::<()>(Ability::Copy, async { Err(Error::unimplemented("501")) });
        for periods in [1, 2, 4] {
            assert_eq!(refuse().await.unwrap(), None);
            sleep(FIRST_WITHOUT * periods - Duration::from_secs(1)).await;
            assert!(server.lacks(Ability::Copy));
            sleep(Duration::from_secs(1)).await;
            assert!(!server.lacks(Ability::Copy));
        }
        let accepted = server.if_able(Ability::Copy, async { Ok(7) }).await;
        assert_eq!(accepted.unwrap(), Some(7));
        assert_eq!(refuse().await.unwrap(), None);
        sleep(FIRST_WITHOUT).await;
        assert!(!server.lacks(Ability::Copy));
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_upload_still_has_its_whole_retry_timeout() {
        let options = Options::new("test").with("retry_timeout", "1min");
        let config = Config::read(&Settings::default(), &options).unwrap();
        let is_repeat = Cell::new(false);
        let upload = |_| async {
            sleep(Duration::from_secs(600)).await;
            (is_repeat.replace(true).then_some(())).ok_or_else(|| Error::unavailable("reset"))
        };
        Server::default().retry(&config, upload).await.unwrap();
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
