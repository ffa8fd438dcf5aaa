//! Files that only this user may see, and that its processes share.
//!
//! They inherit the access rules of the user's profile, and so must lie in it.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::{env, ptr};

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    GetCompressedFileSizeW, INVALID_FILE_SIZE, LockFile, UnlockFile,
};
use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::FSCTL_SET_SPARSE;

use super::libraries::wide;

/// The high half of an offset that no file reaches. A lock keeps others from the bytes it covers.
const BEYOND_THE_END: u32 = 1 << 30;

pub fn user() -> &'static str {
    "cache"
}

pub fn create_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let (file, none) = (options.open(path)?, ptr::null_mut());
    // SAFETY: the handle is open, and this request has no buffers. A disk may refuse it.
    unsafe {
        let handle = file.as_raw_handle();
        DeviceIoControl(
            handle,
            FSCTL_SET_SPARSE,
            none,
            0,
            none,
            0,
            &mut 0,
            none.cast(),
        );
    }
    Ok(file)
}

pub fn check(path: &Path, _: &Metadata) -> io::Result<()> {
    let profile = env::home_dir().ok_or(ErrorKind::NotFound)?;
    if fs::canonicalize(path)?.starts_with(fs::canonicalize(profile)?) {
        return Ok(());
    }
    let message = "it is outside %USERPROFILE%, so other users may have access to it";
    Err(io::Error::new(ErrorKind::PermissionDenied, message))
}

pub fn size_on_disk(path: &Path, found: &Metadata) -> u64 {
    let mut high = 0;
    // SAFETY: the name ends in NUL.
    match unsafe { GetCompressedFileSizeW(wide(path).as_ptr(), &mut high) } {
        INVALID_FILE_SIZE => found.len(),
        low => u64::from(high) << 32 | u64::from(low),
    }
}

pub fn try_lock(file: &File) -> io::Result<bool> {
    // SAFETY: the handle is open, and the call touches no memory.
    if unsafe { LockFile(file.as_raw_handle(), 0, BEYOND_THE_END, 1, 0) } != 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        error if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        error => Err(error),
    }
}

pub fn unlock(file: &File) {
    // SAFETY: as above. Closing the file releases the lock too.
    unsafe { UnlockFile(file.as_raw_handle(), 0, BEYOND_THE_END, 1, 0) };
}
