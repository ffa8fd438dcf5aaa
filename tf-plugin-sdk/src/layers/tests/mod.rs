//! The layers over a store in memory, with its calls counted, its faults injected and a clock that
//! moves only when told.

mod block_cache;
mod continuity;
#[cfg(unix)]
mod disk_cache;
mod model;
mod read_ahead;
mod retry;
mod settings;
mod stat_cache;
mod store;
mod threads;
mod write_buffer;

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use self::store::{Behaviour, Call, Store};
use super::clock::Clock;
use super::plan::Memory;
use super::{BlockCache, Continuity, Derive, ReadAhead, Retry, StatCache, WriteBuffer, lock};
use crate::ByteSize;
use crate::prelude::*;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct ManualClock(Mutex<Duration>);

impl Clock for ManualClock {
    fn now(&self) -> Duration {
        *lock(&self.0)
    }

    fn sleep(&self, duration: Duration) {
        *lock(&self.0) += duration;
    }
}

/// Holds threads until enough have come, which proves that they ran at once.
#[derive(Default)]
struct Meeting {
    arrived: Mutex<usize>,
    has_grown: Condvar,
}

impl Meeting {
    fn wait_for(&self, count: usize) -> Result<()> {
        let mut arrived = lock(&self.arrived);
        *arrived += 1;
        self.has_grown.notify_all();
        let too_few = |arrived: &mut usize| *arrived < count;
        let waited = self
            .has_grown
            .wait_timeout_while(arrived, 20 * SECOND, too_few);
        match waited.unwrap().1.timed_out() {
            true => Err(Error::failed_precondition("the other threads never came")),
            false => Ok(()),
        }
    }
}

/// A store, and what the layers over it are built with.
struct Rig {
    store: Arc<Store>,
    clock: Arc<ManualClock>,
    budget: Arc<Memory>,
}

impl Rig {
    fn new(behaviour: Behaviour) -> Self {
        let clock = Arc::<ManualClock>::default();
        Self {
            store: Arc::new(Store::new(behaviour)),
            budget: Memory::new(clock.clone()),
            clock,
        }
    }

    /// With the file `/f`, whose bytes it returns too.
    fn with_file(behaviour: Behaviour, len: usize) -> (Self, Vec<u8>) {
        let (rig, bytes) = (Self::new(behaviour), noise(len, len as u64));
        rig.store.put("/f", &bytes);
        (rig, bytes)
    }

    /// The layers whose bits are set in `choice`, with sizes small enough to meet every edge.
    fn stack(&self, choice: u8, random: &mut fastrand::Rng) -> Arc<dyn Filesystem> {
        let concurrency = random.usize(1..5);
        let mut size = |most| ByteSize::new(random.u64(1..=most));
        let retry = Retry::new().attempts(50).max_delay(Duration::ZERO);
        let read_ahead = ReadAhead::new().concurrency(concurrency).memory(size(900));
        let read_ahead = read_ahead.min_fetch(size(30)).chunk_size(size(60));
        let blocks = BlockCache::new().block_size(size(50));
        let blocks = blocks.capacity(ByteSize::new(50 + size(900).bytes()));
        let buffer = WriteBuffer::new().size(size(60));

        let mut fs: Box<dyn Filesystem> = Box::new(self.store.clone());
        for layer in (0..5).filter(|layer| choice >> layer & 1 == 1) {
            fs = match layer {
                0 => retry.build(fs, self.clock.clone()),
                1 => read_ahead.build(fs, self.budget.clone()),
                2 => blocks.build(fs, self.clock.clone(), Default::default()),
                3 => StatCache::new().max_entries(4).build(
                    fs,
                    self.clock.clone(),
                    Default::default(),
                ),
                _ => buffer.wrap(fs, &Options::new("test")).unwrap(),
            };
        }
        fs.into()
    }
}

fn at(path: &str) -> UriBuf {
    UriBuf::parse(format!("test://bucket{path}")).unwrap()
}

fn open(fs: &dyn Filesystem, path: &str) -> Box<dyn RandomAccessFile> {
    fs.open_read(at(path).as_uri()).unwrap()
}

fn read(file: &dyn RandomAccessFile, offset: usize, len: usize) -> Vec<u8> {
    file.read_vec(offset as u64, len).unwrap()
}

/// Reads to the end in pieces of `len`.
fn scan(file: &dyn RandomAccessFile, len: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let piece = read(file, bytes.len(), len);
        bytes.extend_from_slice(&piece);
        if piece.len() < len {
            return bytes;
        }
    }
}

fn write(fs: &dyn Filesystem, path: &str, bytes: &[u8]) {
    let mut file = fs.open_write(at(path).as_uri()).unwrap();
    file.append(bytes).unwrap();
    file.close().unwrap();
}

fn noise(len: usize, seed: u64) -> Vec<u8> {
    // A prime length, so that no misplaced block or chunk matches.
    let mut pattern = vec![0; len.min(65_521)];
    fastrand::Rng::with_seed(seed).fill(&mut pattern);
    let mut bytes = pattern.repeat(len.div_ceil(65_521));
    bytes.truncate(len);
    bytes
}
