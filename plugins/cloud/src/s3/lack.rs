//! A header that a store has refused.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// The refusal may have been a stray one, from a proxy or one node.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Lack(Mutex<Option<Instant>>);

impl Lack {
    /// Whether requests should go without the header for now.
    pub fn holds(&self) -> bool {
        (self.refused_at()).is_some_and(|time| time.elapsed() < TRY_AGAIN_AFTER)
    }

    /// Returns whether this refusal is the first.
    pub fn note(&self) -> bool {
        self.refused_at().replace(Instant::now()).is_none()
    }

    fn refused_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refused_header_is_tried_again_later() {
        let lack = Lack::default();
        assert!(!lack.holds());
        assert!(lack.note() && lack.holds());
        tokio::time::sleep(TRY_AGAIN_AFTER).await;
        assert!(!lack.holds());
        assert!(!lack.note() && lack.holds());
    }
}
