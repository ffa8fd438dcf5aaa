//! One attempt at a request, abandoned when nothing moves for too long.

use std::pin::pin;
use std::time::Duration;

use tf_plugin_sdk::{Code, Counter, Error, Result, Stats};
use tokio::time::timeout;

use crate::os::SendQueues;
use crate::progress::Progress;
use crate::runtime::guarded;
use crate::store::LeftOut;

/// How often an attempt is looked at within one idle timeout.
const CHECKS: u32 = 4;
/// A socket that drains may be another request's, so it cannot excuse this one for ever.
const MOST_CHECKS_ON_DRAINING: u32 = 30 * CHECKS;

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Light,
    /// A body that can wait in the kernel for long.
    Upload,
}

pub async fn attempt<T>(
    idle: Duration,
    traffic: Traffic,
    request: impl Future<Output = Result<T>>,
) -> Result<T> {
    let progress = Progress::default();
    let mut request = pin!(progress.scope(guarded(request)));
    let mut queues = SendQueues::default();
    let (mut since_progress, mut since_movement) = (0, 0);
    while since_movement < CHECKS {
        if let Ok(outcome) = timeout(idle / CHECKS, &mut request).await {
            return outcome;
        }
        since_progress = if progress.take() {
            0
        } else {
            since_progress + 1
        };
        let may_drain = traffic == Traffic::Upload && since_progress < MOST_CHECKS_ON_DRAINING;
        let has_moved = since_progress == 0 || may_drain && queues.have_drained();
        since_movement = if has_moved { 0 } else { since_movement + 1 };
    }
    Err(stalled(idle))
}

/// Counts one request, also if it is abandoned. A method that the store left out makes none.
pub async fn counted<T>(stats: &Stats, request: impl Future<Output = Result<T>>) -> Result<T> {
    struct Tally<'a>(&'a Stats, u64);
    impl Drop for Tally<'_> {
        fn drop(&mut self) {
            self.0.add(Counter::Requests, self.1);
        }
    }

    let mut tally = Tally(stats, 1);
    let outcome = request.await;
    tally.1 = u64::from(!outcome.as_ref().is_err_and(LeftOut::is_cause_of));
    drop(tally);
    outcome
}

pub fn stalled(idle: Duration) -> Error {
    let message = format!("timed out: no byte moved for {idle:?}");
    Error::new(Code::DeadlineExceeded, message)
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const IDLE: Duration = Duration::from_secs(20);

    #[tokio::test(start_paused = true)]
    async fn only_a_request_that_shows_no_progress_times_out() {
        for (shows_progress, is_paused) in [(false, false), (true, false), (false, true)] {
            let request = async {
                let _pause = is_paused.then(|| Progress::current().pause());
                for _ in 0..10 {
                    sleep(IDLE * 9 / 10).await;
                    shows_progress.then(|| Progress::current().advance());
                }
                Ok(())
            };
            let code = attempt(IDLE, Traffic::Light, request)
                .await
                .err()
                .map(|it| it.code());
            assert_eq!(
                code,
                (!shows_progress && !is_paused).then_some(Code::DeadlineExceeded)
            );
        }
    }
}
