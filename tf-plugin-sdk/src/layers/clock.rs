//! Time, in a form that tests can replace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::caller;

pub(super) trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Ctrl-C ends it early.
    fn sleep(&self, duration: Duration);
}

pub(super) fn system() -> Arc<dyn Clock> {
    Arc::new(Instant::now())
}

impl Clock for Instant {
    fn now(&self) -> Duration {
        self.elapsed()
    }

    fn sleep(&self, duration: Duration) {
        let start = Instant::now();
        let _interrupted = caller::wait(|tick| {
            std::thread::sleep(duration.saturating_sub(start.elapsed()).min(tick));
            (start.elapsed() >= duration).then_some(())
        });
    }
}
