//! The checks that only Linux with glibc allows.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::thread;

use super::family::check;

/// Whether a path may have over 1,024 bytes.
pub(crate) const HAS_LONG_PATHS: bool = true;

/// Whether deleting a directory as a file says that it is one, and not "denied".
pub(crate) const HAS_EXACT_UNLINK: bool = true;

/// Whether a socket that is bound and does not listen keeps its port, and lets another listen.
pub(crate) const CAN_HOLD_PORTS: bool = true;

/// Variables that turn on glibc's heap checker, and fill fresh and freed memory with junk.
///
/// It catches overruns of one byte, and frees of what it never handed out.
pub(crate) fn heap_checker() -> io::Result<[(&'static str, &'static str); 2]> {
    let settings = "glibc.malloc.check=3:glibc.malloc.perturb=90:glibc.malloc.tcache_count=0";
    Ok([
        ("LD_PRELOAD", "libc_malloc_debug.so.0"),
        ("GLIBC_TUNABLES", settings),
    ])
}

/// The bytes that malloc has handed out and not had back.
pub(crate) fn heap_in_use() -> Option<usize> {
    // SAFETY: takes no arguments, and locks the allocator while it counts.
    let info = unsafe { libc::mallinfo() };
    Some(info.uordblks as u32 as usize + info.hblkhd as u32 as usize)
}

pub(crate) fn mappings() -> Option<usize> {
    Some(fs::read_to_string("/proc/self/maps").ok()?.lines().count())
}

/// Has this process die with the thread that started it.
pub(crate) fn end_with_parent() {
    // SAFETY: touches no memory.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
}

/// Runs `action` on a new thread that has no capabilities, so that file modes bind even root.
pub(crate) fn without_privileges<T: Send>(action: impl FnOnce() -> T + Send) -> io::Result<T> {
    const VERSION_3: u32 = 0x2008_0522;
    let run = || {
        let (mut header, none) = ([VERSION_3, 0], [0_u32; 6]);
        // SAFETY: the arrays have the kernel's layout: a header for this thread, and two empty
        // sets.
        check(unsafe { libc::syscall(libc::SYS_capset, &mut header, &none) } as i32)?;
        Ok(action())
    };
    let joined = thread::scope(|scope| scope.spawn(run).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Makes every read, write and sync of a descriptor fail. It still names its file, and closes.
pub(crate) fn spoil(descriptor: RawFd) -> io::Result<()> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_PATH);
    let useless = options.open(format!("/proc/self/fd/{descriptor}"))?;
    // SAFETY: the number stays open and stays its owner's, who sees only errors.
    check(unsafe { libc::dup2(useless.as_raw_fd(), descriptor) })
}

/// Gives `bytes` a path from which a library can be loaded, for as long as this process lives.
pub(crate) fn library_file(_name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    // SAFETY: the name is terminated.
    let descriptor = unsafe { libc::memfd_create(c"tf-plugin-host".as_ptr(), libc::MFD_CLOEXEC) };
    check(descriptor)?;
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    // A debugger opens this name too, and `/proc/self` would mean the debugger.
    Ok(fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.into_raw_fd())))
}
