//! Hashes of the ranges that a reader has delivered.

use std::ops::Range;
use std::sync::Arc;

use crate::read::{Hasher, hash_range};
use crate::{RandomAccessFile, Result};

/// A reader that seeks more often than this forgets the oldest ranges.
const MOST_RANGES: usize = 256;

/// It is cloned for each read, so that a fork never finds it half changed.
#[derive(Clone, Default)]
pub(super) struct Delivered {
    earlier: Arc<[(Range<u64>, u64)]>,
    earlier_len: u64,
    is_incomplete: bool,
    /// The range that reads in sequence extend.
    run: Range<u64>,
    hasher: Hasher,
    /// The run's last bytes.
    sample: Vec<u8>,
}

impl Delivered {
    pub fn len(&self) -> u64 {
        self.earlier_len + (self.run.end - self.run.start)
    }

    pub fn end(&self) -> u64 {
        self.run.end
    }

    /// Where the one range starts, if there are no others.
    pub fn single_start(&self) -> Option<u64> {
        self.earlier.is_empty().then_some(self.run.start)
    }

    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// With `is_seen`, bytes before the run were delivered earlier, and begin no new one.
    pub fn add(&mut self, offset: u64, bytes: &[u8], is_seen: bool, sample_len: usize) {
        let continues = offset <= self.run.end && (is_seen || offset >= self.run.start);
        if !continues && (!bytes.is_empty() || self.len() == 0) {
            self.start_run_at(offset);
        }
        let known = usize::try_from(self.run.end.saturating_sub(offset)).unwrap_or(usize::MAX);
        let new = bytes.get(known..).unwrap_or_default();
        self.hasher.update(new);
        self.run.end += new.len() as u64;
        (self.sample).extend_from_slice(&new[new.len().saturating_sub(sample_len)..]);
        self.sample
            .drain(..self.sample.len().saturating_sub(sample_len));
    }

    pub fn keep_only_sample(&mut self) {
        (self.run, self.hasher) = (self.sample_range(), Hasher::default());
        self.hasher.update(&self.sample);
    }

    pub fn sample_is_in(&self, file: &dyn RandomAccessFile) -> Result<bool> {
        Ok(file.read_vec(self.sample_range().start, self.sample.len())? == self.sample)
    }

    pub fn is_in(&self, file: &dyn RandomAccessFile) -> Result<bool> {
        let run = (self.run.clone(), self.hasher.digest());
        for (range, hash) in self.earlier.iter().chain([&run]) {
            if hash_range(file, range.clone())? != Some(*hash) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn start_run_at(&mut self, offset: u64) {
        if !self.run.is_empty() {
            let is_full = self.earlier.len() == MOST_RANGES;
            let kept = self.earlier[usize::from(is_full)..].iter().cloned();
            self.earlier = kept
                .chain([(self.run.clone(), self.hasher.digest())])
                .collect();
            self.earlier_len = self.len();
            self.is_incomplete |= is_full;
        }
        (self.run, self.hasher) = (offset..offset, Hasher::default());
        self.sample.clear();
    }

    fn sample_range(&self) -> Range<u64> {
        self.run.end - self.sample.len() as u64..self.run.end
    }
}
