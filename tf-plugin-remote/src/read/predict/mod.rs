//! Predicts how much of a file will be read, and which files will be opened next.
//!
//! A prediction only starts fetches. Whether their bytes are the file's is settled at its open.

mod advice;
mod series;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tf_plugin_sdk::Uri;

use self::advice::Advice;
pub use self::series::Guess;
use self::series::{Series, Similar};
use super::chunk::Fetcher;
use crate::store::{Key, Object};
use crate::support::lock;

const MOST_SERIES: usize = 32;

pub struct Predictor {
    fetcher: Arc<Fetcher>,
    /// The latest first.
    series: Mutex<VecDeque<(Similar, Arc<Mutex<Series>>)>>,
    advice: Advice,
}

pub struct Prediction {
    /// How much is likely to be read from the file's start.
    pub expected_len: u64,
    /// What was fetched before the open.
    pub guess: Option<Guess>,
    /// Where to record how much is read.
    pub scanned: Arc<AtomicU64>,
}

impl Predictor {
    pub fn new(fetcher: &Arc<Fetcher>) -> Self {
        Self {
            fetcher: Arc::clone(fetcher),
            series: Mutex::default(),
            advice: Advice::default(),
        }
    }

    /// `known` is the file, if it is immutable and has been listed.
    pub fn open(&self, key: &Key, known: Option<&Object>) -> Prediction {
        let similar = Similar::to(key, &self.fetcher.client.catalog);
        let mut all = lock(&self.series);
        let found = all.iter().position(|(other, _)| *other == similar);
        let (similar, series) = found
            .and_then(|index| all.remove(index))
            .unwrap_or_else(|| {
                let series = self.fetcher.memory.register(Series::default());
                (similar, series)
            });
        // A restore reads an index between two data files, and a scan of shards does not.
        let beside = (all.iter()).filter(|(other, _)| other.is_beside(&similar));
        beside.for_each(|(_, series)| lock(series).interrupt());
        all.truncate(MOST_SERIES - 1);
        all.push_front((similar.clone(), Arc::clone(&series)));
        drop(all);
        lock(&series).open(key, known, &similar, &self.fetcher)
    }

    /// Counts an open that had to wait for the server.
    pub fn note_wait(&self, key: &Key, uri: Uri<'_>, waited: Duration) {
        let client = &self.fetcher.client;
        if !client.capabilities.is_read_only
            && client.catalog.immutable_prefix(key).is_none()
            && let Some(advice) = self.advice.note_open(uri, waited)
        {
            log::warn!("{advice}");
        }
    }
}
