//! Files that only this user may see, and that its processes share.

use std::ffi::c_int;
use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

pub fn user() -> u32 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Follows no link. What is never written takes no room.
pub fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(path)
}

pub fn check(_: &Path, found: &Metadata) -> io::Result<()> {
    if found.uid() == user() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    let message = "it is a link, or other users have access to it";
    Err(io::Error::new(ErrorKind::PermissionDenied, message))
}

pub fn size_on_disk(_: &Path, found: &Metadata) -> u64 {
    found.blocks() * 512
}

/// Takes an exclusive lock, or returns false if another open file holds it.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match flock(file, libc::LOCK_EX | libc::LOCK_NB) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

pub fn unlock(file: &File) {
    // Closing the file releases the lock too.
    let _ = flock(file, libc::LOCK_UN);
}

fn flock(file: &File, operation: c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open, and the call touches no memory.
    match unsafe { libc::flock(file.as_raw_fd(), operation) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
