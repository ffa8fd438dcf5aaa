//! Tells the kernel what is coming. A hint that fails costs only speed, so none is reported.

use std::fs::File;

use crate::os;

/// Below this, a hint costs more than it saves.
const LARGE: u64 = 1 << 20;

/// Widens the kernel's read-ahead, as TensorFlow reads nearly every large file from front to back.
pub fn will_read(file: &File, len: u64) {
    if len >= LARGE {
        os::advise_sequential(file);
    }
}

/// Runs `write`, which should fill a range of a file that nobody else appends to.
///
/// On ext4, one allocation for the whole range is cheaper than accounting for each block as it
/// comes. Other filesystems are left alone: on Btrfs, for one, this would turn compression off.
pub fn with_room<T>(file: &File, offset: u64, len: u64, write: impl FnOnce() -> T) -> T {
    if len < LARGE || !os::is_on_ext4(file) {
        return write();
    }
    let _ = os::reserve(file, offset, len);
    let outcome = write();
    release_unwritten(file, offset + len);
    outcome
}

/// Gives back what was allocated up to `end` and lies beyond the end of the file. Even an
/// allocation that failed keeps all that it could get.
pub fn release_unwritten(file: &File, end: u64) {
    if let Some(short) = file.metadata().ok().filter(|found| found.len() < end) {
        let _ = file.set_len(short.len());
    }
}
