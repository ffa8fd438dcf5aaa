//! Names and files.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr};
use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io;
use std::mem::MaybeUninit;
pub use std::os::fd::AsFd as AsFile;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub fn os_str(bytes: &[u8]) -> Option<&OsStr> {
    Some(OsStr::from_bytes(bytes))
}

/// What the path of a URI names on this machine.
pub fn local_path(path: &[u8]) -> Option<&Path> {
    os_str(path).map(Path::new)
}

/// A name from TensorFlow, with only slashes between its parts.
#[inline]
pub fn with_slashes(name: &[u8]) -> Cow<'_, [u8]> {
    name.into()
}

pub fn fnmatch(pattern: &CStr, name: &[u8]) -> bool {
    CString::new(name).is_ok_and(|name| {
        // SAFETY: both strings end in NUL.
        unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), libc::FNM_PATHNAME) == 0 }
    })
}

/// What differs once a file has been changed or replaced.
pub fn state_of(file: &Metadata) -> impl Hash + use<> {
    let changed = (file.ctime(), file.ctime_nsec());
    (file.dev(), file.ino(), file.len(), changed)
}

/// Writes as many leading bytes as it returns, which is 0 at the end of the file.
#[inline]
pub fn pread(file: &impl AsFile, buffer: &mut [MaybeUninit<u8>], offset: u64) -> io::Result<usize> {
    let Ok(offset) = libc::off_t::try_from(offset) else {
        return Ok(0);
    };
    // Linux refuses a range whose end overflows, and macOS one of 2 GiB.
    let most = (libc::off_t::MAX - offset).min(i32::MAX.into()) as usize;
    let (descriptor, len) = (file.as_fd().as_raw_fd(), buffer.len().min(most));
    // SAFETY: `buffer` has room for `len` bytes.
    let count = unsafe { libc::pread(descriptor, buffer.as_mut_ptr().cast(), len, offset) };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

/// Unlike `Drop`, this reports a failure.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: we own the descriptor, and nothing uses it afterwards.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
