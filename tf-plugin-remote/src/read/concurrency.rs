//! How many fetches run ahead at once: as many as the link rewards.
//!
//! Where each connection is slow and the link is not, twice as many fetches move twice the bytes.
//! So the count doubles for as long as that pays, and halves when a request has to be repeated.

use std::sync::Mutex;

use tf_plugin_sdk::{Counter, Stats};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::support::lock;

const AT_FIRST: u64 = 16;
const FEWEST: u64 = 4;
/// How much faster twice the fetches must be, to be kept.
const LEAST_GAIN: f64 = 1.3;
const ROUNDS_AFTER_NO_GAIN: u32 = 32;
const ROUNDS_AFTER_RETRY: u32 = 4;

pub struct AdaptiveLimit {
    free: Semaphore,
    most: u64,
    stats: Stats,
    state: Mutex<State>,
}

struct State {
    count: u64,
    /// Permits that are in use, and are not to be given out again.
    owed: u64,
    round: Round,
    /// The count before it was last raised, and the bytes a second that it gave.
    before: Option<(u64, f64)>,
    rounds_to_rest: u32,
}

/// The fetches that began with one count, and ended with every permit taken.
#[derive(Default)]
struct Round {
    number: u64,
    fetches: u64,
    bytes: u64,
    seconds: f64,
}

pub struct Permit<'a> {
    limit: &'a AdaptiveLimit,
    permit: Option<SemaphorePermit<'a>>,
    round: u64,
    retries: u64,
    began: Instant,
}

impl AdaptiveLimit {
    pub fn new(most: u64, stats: Stats) -> Self {
        let count = most.min(AT_FIRST);
        Self {
            free: Semaphore::new(count as usize),
            most,
            stats,
            state: Mutex::new(State {
                count,
                owed: 0,
                round: Round::default(),
                before: None,
                rounds_to_rest: 0,
            }),
        }
    }

    pub fn count(&self) -> u64 {
        lock(&self.state).count
    }

    pub async fn take(&self) -> Permit<'_> {
        Permit {
            limit: self,
            permit: self.free.acquire().await.ok(),
            round: lock(&self.state).round.number,
            retries: self.stats.get(Counter::Retries),
            began: Instant::now(),
        }
    }

    fn begin_round(&self, state: &mut State, count: u64) {
        let in_being = state.count + state.owed;
        self.free
            .add_permits(count.saturating_sub(in_being) as usize);
        let excess = in_being.saturating_sub(count);
        state.owed = excess - self.free.forget_permits(excess as usize) as u64;
        state.count = count;
        state.round = Round {
            number: state.round.number + 1,
            ..Round::default()
        };
    }
}

impl Permit<'_> {
    /// Ends a fetch that brought `bytes`.
    pub fn finish(self, bytes: u64) {
        let (limit, state) = (self.limit, &mut *lock(&self.limit.state));
        if self.round != state.round.number {
            return;
        }
        if limit.stats.get(Counter::Retries) > self.retries {
            (state.before, state.rounds_to_rest) = (None, ROUNDS_AFTER_RETRY);
            let count = (state.count / 2).max(FEWEST.min(limit.most));
            return limit.begin_round(state, count);
        }
        if limit.free.available_permits() > 0 {
            return;
        }
        state.round.fetches += 1;
        state.round.bytes += bytes;
        state.round.seconds += self.began.elapsed().as_secs_f64();
        if 2 * state.round.fetches >= state.count {
            let count = state.next_count(limit.most);
            limit.begin_round(state, count);
        }
    }
}

impl State {
    fn next_count(&mut self, most: u64) -> u64 {
        let rate = (self.count * self.round.bytes) as f64 / self.round.seconds;
        match self.before.take() {
            Some((count, before)) if rate < LEAST_GAIN * before => {
                self.rounds_to_rest = ROUNDS_AFTER_NO_GAIN;
                count
            }
            _ if self.rounds_to_rest > 0 || self.count == most => {
                self.rounds_to_rest = self.rounds_to_rest.saturating_sub(1);
                self.count
            }
            _ => {
                self.before = Some((self.count, rate));
                most.min(2 * self.count)
            }
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.limit.state);
        if let Some(permit) = self.permit.take_if(|_| state.owed > 0) {
            state.owed -= 1;
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};
    use std::time::Duration;

    use futures::future::join_all;

    use super::*;

    /// The fetches in flight, as each of many begins. `link` gives the time that one then takes,
    /// and whether it is throttled.
    async fn in_flight(most: u64, link: impl Fn(u64) -> (u64, bool)) -> Vec<u64> {
        let limit = AdaptiveLimit::new(most, Stats::default());
        let (running, seen) = (Cell::new(0), RefCell::new(Vec::new()));
        let fetch = |_| async {
            let permit = limit.take().await;
            running.set(running.get() + 1);
            // The others of its batch have begun by then.
            tokio::time::sleep(Duration::from_millis(1)).await;
            seen.borrow_mut().push(running.get());
            let (millis, is_throttled) = link(running.get());
            limit.stats.add(Counter::Retries, u64::from(is_throttled));
            tokio::time::sleep(Duration::from_millis(millis)).await;
            running.set(running.get() - 1);
            permit.finish(1 << 20);
        };
        join_all((0..2000).map(fetch)).await;
        seen.into_inner()
    }

    fn median(mut counts: Vec<u64>) -> u64 {
        counts.sort_unstable();
        counts[counts.len() / 2]
    }

    #[tokio::test(start_paused = true)]
    async fn slow_connections_get_as_many_as_the_link_is_worth_and_the_user_allows() {
        for (worth, most, expected) in [(1, 128, 16), (64, 128, 64), (999, 128, 128), (999, 6, 6)] {
            let counts = in_flight(most, |running| (300 * running.max(worth) / worth, false)).await;
            assert!(counts.iter().all(|&count| count <= most));
            assert_eq!(median(counts), expected, "{worth} {most}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_throttles_gets_fewer() {
        let counts = in_flight(128, |running| (300, running > 8)).await;
        assert_eq!(median(counts), 8);
    }
}
