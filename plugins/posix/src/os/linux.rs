//! Listings in the kernel's own buffer, and its hints.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::fs::{Advice, FallocateFlags, FileType, RawDir, fadvise, fallocate, fstatfs};
use rustix::io::Errno;

/// Visits `.` and `..` too.
pub fn for_each_entry(
    directory: &OwnedFd,
    buffer: &mut [MaybeUninit<u8>],
    mut visit: impl FnMut(&CStr, FileType),
) -> Result<(), Errno> {
    let mut entries = RawDir::new(directory, buffer);
    while let Some(entry) = entries.next().transpose()? {
        visit(entry.file_name(), entry.file_type());
    }
    Ok(())
}

/// Widens the kernel's read-ahead.
pub fn advise_sequential(file: &File) {
    let _ = fadvise(file, 0, None, Advice::Sequential);
}

/// Allocates a range, and leaves the file's length alone.
pub fn reserve(file: &File, offset: u64, len: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::KEEP_SIZE, offset, len)?)
}

pub fn is_on_ext4(file: &File) -> bool {
    fstatfs(file).is_ok_and(|filesystem| filesystem.f_type == 0xEF53)
}
