//! Recognises reads that follow one another.

use std::ops::Range;

use super::budget::Claim;
use super::{Chunk, LARGEST_SIZE, Limits};

/// How far a run may fetch ahead, as a multiple of what it has read. This bounds the waste.
pub const GROWTH: u64 = 4;

/// A run of reads through a file. Threads that share a reader have one each.
pub struct Run {
    start: u64,
    /// Where the next read is expected.
    pub next: u64,
    /// Where the latest read ends. A long one takes several steps.
    request_end: u64,
    /// How far a read can miss `next` and still belong to the run.
    slack: u64,
    is_sequential: bool,
    /// How far to fetch beyond the read in hand.
    pub ahead: u64,
    pub planned_to: u64,
    pub last_turn: u64,
    /// Held while the run fetches ahead.
    pub share: Option<Claim>,
}

impl Run {
    pub fn at(offset: u64) -> Self {
        Self {
            start: offset,
            next: offset,
            request_end: offset,
            slack: 0,
            is_sequential: false,
            ahead: 0,
            planned_to: offset,
            last_turn: 0,
            share: None,
        }
    }

    pub fn is_continued_at(&self, offset: u64) -> bool {
        let furthest = self.planned_to.max(self.next + self.slack);
        (self.next.saturating_sub(self.slack)..=furthest).contains(&offset)
    }

    /// `has_to_wait` says that the first bytes of `request` are not there yet.
    pub fn take_up(&mut self, request: &Range<u64>, has_to_wait: bool, limits: &Limits) {
        if self.request_end == self.start {
            // A long read from the top is the start of a scan.
            self.is_sequential = request.start == 0 && request.end > limits.chunk_size;
            self.start = request.start;
        } else {
            self.is_sequential |= request.end > self.request_end;
            self.start = self.start.min(request.start);
        }
        (self.next, self.request_end) = (request.start, request.end);
        if self.is_sequential {
            // Beyond one chunk, only waiting widens the window, so a slow reader holds little.
            let most = if has_to_wait {
                u64::MAX
            } else {
                limits.chunk_size
            };
            let earned = GROWTH * self.len().min(LARGEST_SIZE);
            self.ahead = self.ahead.max(earned.min(most));
        }
    }

    /// How much the run has read, with the read in hand.
    pub fn len(&self) -> u64 {
        self.request_end - self.start
    }

    pub fn planned_len(&self) -> u64 {
        self.planned_to.saturating_sub(self.start).min(LARGEST_SIZE)
    }

    /// How much lies behind it.
    pub fn covered(&self) -> u64 {
        (self.next - self.start).min(LARGEST_SIZE)
    }

    pub fn advance_to(&mut self, offset: u64, limits: &Limits) {
        self.next = offset;
        self.slack = (offset - self.start).min(limits.min_chunk);
    }

    /// A small chunk is kept a little longer, since an index is read backwards.
    pub fn may_use(&self, chunk: &impl Chunk, limits: &Limits) -> bool {
        let is_small = chunk.end() - chunk.start() <= limits.min_fetch;
        chunk.start() < self.planned_to && chunk.end() + u64::from(is_small) > self.next
    }
}
