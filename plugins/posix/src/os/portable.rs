//! What any Unix has in place of `linux`.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::fs::{Dir, FileType};
use rustix::io::Errno;

/// The listing is read whole first, since some disks skip names while a directory changes.
pub fn for_each_entry(
    directory: &OwnedFd,
    _buffer: &mut [MaybeUninit<u8>],
    mut visit: impl FnMut(&CStr, FileType),
) -> Result<(), Errno> {
    let copy = rustix::io::fcntl_dupfd_cloexec(directory, 0)?;
    for entry in Dir::new(copy)?.collect::<Result<Vec<_>, _>>()? {
        visit(entry.file_name(), entry.file_type());
    }
    Ok(())
}

pub fn advise_sequential(_: &File) {}

pub fn reserve(_: &File, _offset: u64, _len: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_on_ext4(_: &File) -> bool {
    false
}
