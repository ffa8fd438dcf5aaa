//! The file in which processes agree on how full the cache is, and on what it has turned away.
//!
//! No byte that a reader gets depends on it. A record that is missing or damaged is made anew.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::Duration;

use super::directory::Directory;
use crate::raw::os::FileExt;
use crate::raw::os::private::{try_lock, unlock};

/// A process can be stopped while it holds the lock, and reads must go on.
const LOCK_TRIES: u32 = 1_000;
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// Seeds the checksums, so that records of another format count as damaged.
const FORMAT: u32 = 1;
/// Four numbers and their checksum.
const RECORD_LEN: usize = 40;

pub(super) type Record = [u64; 4];

/// The ledger, locked against all other processes. The kernel unlocks it if this one is killed.
pub(super) struct Ledger(File);

impl Ledger {
    pub fn lock(directory: &Directory) -> io::Result<Self> {
        let file = directory.open_ledger()?;
        for _ in 0..LOCK_TRIES {
            if try_lock(&file)? {
                return Ok(Self(file));
            }
            thread::sleep(LOCK_PAUSE);
        }
        let message = "another process keeps it locked";
        Err(io::Error::new(ErrorKind::TimedOut, message))
    }

    pub fn get(&self, index: u64) -> Option<Record> {
        let mut words = [[0; 8]; RECORD_LEN / 8];
        let position = index * RECORD_LEN as u64;
        (self.0.read_exact_at(words.as_flattened_mut(), position)).ok()?;
        let [record @ .., checksum] = words.map(u64::from_le_bytes);
        (checksum == checksum_of(record)).then_some(record)
    }

    pub fn set(&self, index: u64, record @ [a, b, c, d]: Record) -> io::Result<()> {
        let words = [a, b, c, d, checksum_of(record)].map(u64::to_le_bytes);
        (self.0).write_all_at(words.as_flattened(), index * RECORD_LEN as u64)
    }
}

impl Drop for Ledger {
    /// Closing is not enough: a child that was forked meanwhile would keep the lock.
    fn drop(&mut self) {
        unlock(&self.0);
    }
}

fn checksum_of(record: Record) -> u64 {
    let mut hasher = crc32fast::Hasher::new_with_initial(FORMAT);
    hasher.update(record.map(u64::to_le_bytes).as_flattened());
    hasher.finalize().into()
}
