//! One fetch that a window has planned.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use crate::layers::fetched::{Fetched, to_usize};
use crate::layers::lock;
use crate::layers::plan::{self, Claim};
use crate::{RandomAccessFile, Result};

pub(super) struct Chunk {
    range: Range<u64>,
    /// The fetch makes no further call once it has got this far.
    needed_end: u64,
    /// Allocated by the reader. glibc keeps freed memory for the thread that allocated it, so
    /// chunks from every thread of the pool would leave the process far above its budget.
    space: Mutex<Vec<u8>>,
    contents: OnceLock<Result<Fetched>>,
    /// Last, so that the memory is free before it is offered again.
    memory: Mutex<Claim>,
}

impl Chunk {
    pub fn new(range: Range<u64>, needed_end: u64, memory: Claim) -> Arc<Self> {
        let mut space = Vec::new();
        // If this fails, the fetch tries again and reports it.
        let _ = space.try_reserve_exact(to_usize(range.end - range.start));
        Arc::new(Self {
            range,
            needed_end,
            space: Mutex::new(space),
            contents: OnceLock::new(),
            memory: Mutex::new(memory),
        })
    }

    /// Fetches the chunk, or waits for the thread that is at it.
    ///
    /// A reader calls this too, so it never queues behind other readers' fetches.
    pub fn fetch(&self, file: &dyn RandomAccessFile) -> &Result<Fetched> {
        self.contents.get_or_init(|| {
            let Range { start, end } = self.range;
            let space = mem::take(&mut *lock(&self.space));
            let fetched = Fetched::read(file, space, start, end - start, self.needed_end - start);
            let kept = fetched.as_ref().map_or(0, Fetched::len);
            lock(&self.memory).shrink_to(kept);
            fetched
        })
    }
}

impl plan::Chunk for Chunk {
    fn start(&self) -> u64 {
        self.range.start
    }

    fn end(&self) -> u64 {
        match self.contents.get() {
            Some(Ok(fetched)) => fetched.end(),
            _ => self.range.end,
        }
    }

    fn is_done(&self) -> bool {
        self.contents.get().is_some()
    }
}
