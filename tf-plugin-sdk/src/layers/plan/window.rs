//! Decides what to fetch for one reader.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::memory::{Holder, Memory};
use super::run::{GROWTH, Run};
use super::{Chunk, Fetch, Limits};

/// A run is forgotten, with its chunks, once the others have had this many turns.
const TURNS: u64 = 32;

pub struct Window<C> {
    /// By their starts.
    chunks: BTreeMap<u64, Arc<C>>,
    /// The latest first.
    runs: VecDeque<Run>,
    turn: u64,
    /// Where the file's first read ends. It can take several steps.
    first_end: Option<u64>,
    /// The file's length when last seen. It limits fetching, and never ends a read.
    len: Option<u64>,
    last_use: Duration,
    memory: Arc<Memory>,
}

/// Where the first bytes of a read come from.
pub enum Source<C> {
    /// A chunk that was started for this read.
    Fresh(Arc<C>),
    Earlier(Arc<C>),
    /// The backend, straight into the caller's buffer, up to this offset.
    Direct(u64),
    /// Nowhere, unless the file has grown.
    End,
}

impl<C: Chunk> Window<C> {
    /// `chunks` follow one another from the start of the file.
    pub fn new(memory: &Arc<Memory>, len: Option<u64>, chunks: Vec<Arc<C>>) -> Arc<Mutex<Self>> {
        let mut window = Self {
            chunks: chunks.into_iter().map(|it| (it.start(), it)).collect(),
            runs: VecDeque::from([Run::at(0)]),
            turn: 0,
            first_end: None,
            len: None,
            last_use: memory.now(),
            memory: Arc::clone(memory),
        };
        window.set_len(len);
        window.runs[0].planned_to = window.chunks.values().last().map_or(0, |it| it.end());
        memory.register(window)
    }

    /// Finds a source for `request`, and starts the fetches that should follow it.
    pub fn step(&mut self, request: Range<u64>, fetch: &impl Fetch<C>) -> Source<C> {
        let limits = &fetch.limits();
        let is_first = *self.first_end.get_or_insert(request.end) == request.end;
        let known = (self.runs.iter()).position(|run| run.is_continued_at(request.start));
        let run = known.and_then(|index| self.runs.remove(index));
        if self.len.is_some_and(|len| request.start >= len) {
            // One that follows a growing file starts small each time.
            return Source::End;
        }
        let mut run = run.unwrap_or_else(|| Run::at(request.start));
        let hit = self.chunk_at(request.start).cloned();
        let is_ready = hit.as_ref().is_some_and(|chunk| chunk.is_done());
        run.take_up(&request, !is_ready, limits);
        run.planned_to = match &hit {
            Some(chunk) => run.planned_to.max(chunk.end()),
            None => request.start,
        };

        // Most small reads fall inside a chunk, and leave nothing to drop.
        let is_inside = |chunk: &Arc<C>| chunk.start() < request.start && request.end < chunk.end();
        if !(is_ready && known.is_some() && hit.as_ref().is_some_and(is_inside)) || is_first {
            self.end_turn(&mut run, limits);
        }
        // Among many readers, this one's next turn may be long in coming. Until then its share
        // should hold bytes that it has yet to read.
        let is_last_use = |memory: &Memory, it: &C| memory.is_shared() && request.end >= it.end();
        let held_from = match &hit {
            Some(chunk) if is_last_use(&self.memory, chunk) => chunk.end(),
            Some(chunk) => chunk.start(),
            None => request.start,
        };
        self.plan(&mut run, held_from, request.end, fetch);

        let source = hit.map(Source::Earlier).unwrap_or_else(|| {
            let planned = self.chunk_at(request.start).cloned();
            match planned.or_else(|| self.widen(&request, &run, is_first, fetch)) {
                Some(chunk) => Source::Fresh(chunk),
                None => Source::Direct(self.direct_end(&request, &run, limits)),
            }
        });
        let (end, chunk) = match &source {
            Source::Fresh(chunk) | Source::Earlier(chunk) => (chunk.end(), Some(chunk)),
            Source::Direct(end) => (*end, None),
            Source::End => (request.start, None),
        };
        run.planned_to = run.planned_to.max(end);
        // A chunk that was pending can have ended short of the read since.
        run.advance_to(end.clamp(request.start, request.end), limits);
        if run.ahead > 0 && chunk.is_some_and(|chunk| is_last_use(&self.memory, chunk)) {
            self.drop_unused(&run, limits);
        }
        let is_planned = run.ahead == 0 && run.planned_to >= request.end;
        if is_planned || self.len.is_some_and(|len| run.planned_to >= len) {
            run.share = None;
        }
        self.runs.push_front(run);
        source
    }

    pub fn known_len(&self) -> Option<u64> {
        self.len
    }

    pub fn set_len(&mut self, len: Option<u64>) {
        if let Some(len) = len.filter(|_| len != self.len) {
            self.chunks.split_off(&len);
        }
        self.len = len;
    }

    /// Forgets the file's contents, but not how it is being read.
    pub fn discard(&mut self) {
        self.chunks.clear();
        (self.runs.iter_mut()).for_each(|run| run.planned_to = run.next);
    }

    /// Starts parallel fetches for the rest of the read, and then for what the run has earned.
    fn plan(&mut self, run: &mut Run, held_from: u64, read_end: u64, fetch: &impl Fetch<C>) {
        let limits = &fetch.limits();
        // A read can be far longer than its file, so while the end is unknown, go by what was read.
        let file_end = (self.len).unwrap_or(run.next + GROWTH * run.covered());
        let wanted_end = read_end.saturating_add(run.ahead).min(file_end);
        let wanted = wanted_end.saturating_sub(run.next);
        if run.planned_to >= wanted_end || wanted <= limits.min_chunk || !limits.fetches_ahead() {
            return;
        }
        run.share = run.share.take().or_else(|| self.memory.join());
        // Twice what can be in flight, so that one slow fetch idles no connection.
        let widest = limits.chunk_size.saturating_mul(2 * limits.concurrency);
        let span = self.memory.share(widest, limits.ahead_memory(), run.len());
        // Enough chunks to keep every connection busy must fit in the read, and in the memory.
        let len = wanted.min(span / 3 * 2).div_ceil(limits.concurrency);
        let len = len.clamp(limits.min_chunk, limits.chunk_size);
        // With room for fewer than three, a chunk would be planned only as it is needed.
        let len = len.min((span / 3).max(limits.min_chunk.div_ceil(4)));

        while run.planned_to < wanted_end {
            let start = run.planned_to;
            if let Some(chunk) = self.chunk_at(start) {
                run.planned_to = chunk.end();
                continue;
            }
            // Waiting until a chunk fits keeps the fetches from shrinking to the reads.
            if start + len / 2 > held_from + span.max(len) {
                break;
            }
            // The first are short, so that the reader has bytes soon and the link is measured soon.
            let len = len.min((2 * run.planned_len() / limits.concurrency).max(limits.min_chunk));
            let most = if run.ahead == 0 { read_end } else { u64::MAX };
            let end = (start + len).min(most).min(self.gap_end(start));
            let Some(chunk) = fetch.start(start..end, None, limits.ahead_memory()) else {
                break;
            };
            self.chunks.insert(start, chunk);
            run.planned_to = end;
        }
    }

    /// Fetches more than a small read asks for, where the next read is likely to want it.
    fn widen(
        &mut self,
        request: &Range<u64>,
        run: &Run,
        is_first: bool,
        fetch: &impl Fetch<C>,
    ) -> Option<Arc<C>> {
        let (limits, &Range { start, end }) = (&fetch.limits(), request);
        let wider = if run.ahead > 0 {
            start..start + run.ahead.clamp(limits.min_fetch, limits.min_chunk)
        } else if is_first {
            // A first read that is not at the top is likely a footer, with its index before it.
            let from = end.saturating_sub(limits.min_fetch).min(start);
            let from = self.chunk_at(from).map_or(from, |chunk| chunk.end());
            from..from + limits.min_fetch
        } else {
            return None;
        };
        let wider = wider.start..wider.end.min(self.gap_end(start));
        if !wider.contains(&start) || wider.end - wider.start <= end - start {
            return None;
        }
        let chunk = fetch.start(wider.clone(), Some(end.min(wider.end)), limits.memory)?;
        self.chunks.insert(wider.start, Arc::clone(&chunk));
        Some(chunk)
    }

    fn direct_end(&self, request: &Range<u64>, run: &Run, limits: &Limits) -> u64 {
        let is_long = request.end - request.start > limits.chunk_size;
        let most = match limits.fetches_ahead() {
            // One piece shows whether the file is long enough to split the read.
            true if is_long && self.len.is_none() && run.covered() == 0 => limits.min_chunk,
            // With no memory to split a read, large pieces at least cost few round trips.
            true => GROWTH * limits.chunk_size,
            false => u64::MAX,
        };
        let end = request.start.saturating_add(most).min(request.end);
        end.min(self.next_start(request.start))
    }

    fn end_turn(&mut self, current: &mut Run, limits: &Limits) {
        self.turn += 1;
        (current.last_turn, self.last_use) = (self.turn, self.memory.now());
        let turn = self.turn;
        self.runs.retain(|run| turn - run.last_turn <= TURNS);
        self.drop_unused(current, limits);
    }

    /// Drops the chunks that neither `current` nor another run will use.
    fn drop_unused(&mut self, current: &Run, limits: &Limits) {
        let runs = || self.runs.iter().chain([current]);
        (self.chunks).retain(|_, chunk| runs().any(|run| run.may_use(&**chunk, limits)));
    }

    fn chunk_at(&self, offset: u64) -> Option<&Arc<C>> {
        let (_, chunk) = self.chunks.range(..=offset).next_back()?;
        (offset < chunk.end()).then_some(chunk)
    }

    /// The start of the first chunk after `offset`.
    fn next_start(&self, offset: u64) -> u64 {
        let next = self.chunks.range(offset + 1..).next();
        next.map_or(u64::MAX, |(&start, _)| start)
    }

    fn gap_end(&self, offset: u64) -> u64 {
        self.next_start(offset).min(self.len.unwrap_or(u64::MAX))
    }
}

impl<C: Chunk> Holder for Window<C> {
    /// Waiting for a slow store is not idleness.
    fn release_if_idle_since(&mut self, moment: Duration) {
        if self.last_use < moment && self.chunks.values().all(|chunk| chunk.is_done()) {
            self.chunks.clear();
            self.runs.clear();
        }
    }
}
