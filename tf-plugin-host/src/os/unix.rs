//! What Linux and macOS share.

use std::ffi::{CString, OsString, c_int, c_void};
use std::fs::{self, File, Permissions};
use std::io;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
pub(crate) use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
pub(crate) use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use libloading::Library;
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use tf_plugin_sys::*;

use super::system::end_with_parent;
use super::unsupported;

/// Whether the local disk says that a name is of the wrong kind, and not "denied" or "not found".
pub(crate) const HAS_EXACT_ERRORS: bool = true;

/// Whether the name of an open file is always free once it is deleted.
pub(crate) const DELETES_OPEN_FILES: bool = true;

/// Whether TensorFlow takes a backslash for a slash.
pub(crate) const SEPARATES_BY_BACKSLASH: bool = false;

pub(super) fn check(result: c_int) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

pub(crate) fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// How a local path is written in a URI.
pub(crate) fn uri_path(path: &str) -> String {
    path.into()
}

/// The inverse of [`uri_path`].
pub(crate) fn local_path(uri_path: &str) -> PathBuf {
    uri_path.into()
}

/// Matches a path against a glob with the C library's function, as TensorFlow does.
pub(crate) fn fnmatch(pattern: &[u8], path: &[u8]) -> bool {
    let (Ok(pattern), Ok(path)) = (CString::new(pattern), CString::new(path)) else {
        return false;
    };
    // SAFETY: both strings are terminated and outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), path.as_ptr(), libc::FNM_PATHNAME) == 0 }
}

/// The codes of the error numbers that Windows lacks.
pub(crate) fn code_of_own_errno(errno: c_int) -> TF_Code {
    use libc::*;
    match errno {
        EDQUOT | EUSERS => TF_RESOURCE_EXHAUSTED,
        ENOTBLK | ESHUTDOWN => TF_FAILED_PRECONDITION,
        ESTALE => TF_ABORTED,
        EPFNOSUPPORT | ESOCKTNOSUPPORT => TF_UNIMPLEMENTED,
        EHOSTDOWN => TF_UNAVAILABLE,
        #[cfg(target_os = "linux")]
        ENONET => TF_UNAVAILABLE,
        _ => TF_UNKNOWN,
    }
}

/// Loads a library as TensorFlow does, or with its symbols global.
///
/// # Safety
///
/// The library's constructors are sound.
pub(crate) unsafe fn load(path: &Path, is_global: bool) -> Result<Library, libloading::Error> {
    let scope = if is_global { RTLD_GLOBAL } else { RTLD_LOCAL };
    // SAFETY: the caller's promise.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | scope) }.map(Library::from)
}

/// Whether TensorFlow is loaded. Most releases keep its functions out of the global scope.
pub(crate) fn has_tensorflow() -> bool {
    let names = [
        "libtensorflow_framework",
        "libtensorflow_cc",
        "libtensorflow",
    ];
    let spellings = |name| [format!("{name}.so.2"), format!("@rpath/{name}.2.dylib")];
    // SAFETY: the flag opens only what is loaded already, so no constructor runs.
    let open = |name| unsafe { unix::Library::open(Some(name), RTLD_NOW | libc::RTLD_NOLOAD) };
    // SAFETY: the symbol is only looked up, never used.
    let is_global = unsafe { unix::Library::this().get::<*const ()>(b"TF_SetStatus") }.is_ok();
    is_global || (names.into_iter().flat_map(spellings)).any(|name| open(name).is_ok())
}

/// Whether `pointer` lies inside a loaded program or library.
pub(crate) fn is_static(pointer: *const c_void) -> bool {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` compares the address without reading through it, and only writes `info`.
    unsafe { libc::dladdr(pointer, info.as_mut_ptr()) != 0 }
}

/// Starts a worker. It takes the command, which holds the worker's end of the socket.
pub(crate) fn spawn_worker(mut command: Command) -> io::Result<(Child, Socket)> {
    let (socket, theirs) = Socket::pair()?;
    Ok((command.stdin(OwnedFd::from(theirs)).spawn()?, socket))
}

/// Sets up a worker process, and returns its end of the socket.
pub(crate) fn become_worker() -> io::Result<Socket> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: none of these touches memory, and standard input stays open.
    unsafe {
        check(libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO))?;
        // Python ignores both, so that the failed call returns an error.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    end_with_parent();
    mem::forget(Limit::new(libc::RLIMIT_CORE as _, 0)?);
    Ok(socket.into())
}

/// Ends this process through its exit handlers.
pub(crate) fn exit() -> ! {
    std::process::exit(0)
}

/// Succeeds if shutting a socket for reading wakes a thread that waits on it.
pub(crate) fn require_resets() -> io::Result<()> {
    Ok(())
}

pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    Socket::pair()
}

/// A child made by [`fork`].
pub(crate) struct Forked(libc::pid_t);

/// Returns twice: with the child in the parent, and with `None` in the child, which must end in
/// `exit`.
pub(crate) fn fork() -> io::Result<Option<Forked>> {
    // SAFETY: only a worker calls this, and Python does the same to the plugin. The C library keeps
    // its allocator usable in the child, and a lock that stays held can only make the child hang.
    let child = unsafe { libc::fork() };
    check(child)?;
    if child == 0 {
        end_with_parent();
    }
    Ok((child != 0).then_some(Forked(child)))
}

impl Forked {
    pub(crate) fn wait(self) -> io::Result<ExitStatus> {
        let mut status = 0;
        loop {
            // SAFETY: the status is a valid integer.
            match check(unsafe { libc::waitpid(self.0, &mut status, 0) }) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                waited => return waited.map(|()| ExitStatus::from_raw(status)),
            }
        }
    }
}

/// A lowered resource limit, which is restored on drop.
pub(crate) struct Limit {
    resource: c_int,
    before: libc::rlimit,
}

impl Limit {
    pub(crate) fn file_size(bytes: u64) -> io::Result<Self> {
        Self::new(libc::RLIMIT_FSIZE as _, bytes)
    }

    pub(crate) fn descriptors(count: u64) -> io::Result<Self> {
        Self::new(libc::RLIMIT_NOFILE as _, count)
    }

    fn new(resource: c_int, rlim_cur: u64) -> io::Result<Self> {
        let mut before = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: each call gets a valid structure.
        unsafe {
            check(libc::getrlimit(resource as _, &mut before))?;
            check(libc::setrlimit(
                resource as _,
                &libc::rlimit { rlim_cur, ..before },
            ))?;
        }
        Ok(Self { resource, before })
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        // SAFETY: the structure is valid.
        unsafe { libc::setrlimit(self.resource as _, &self.before) };
    }
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)
}

pub(crate) fn mode(path: &Path) -> io::Result<u32> {
    Ok(fs::metadata(path)?.mode() & 0o7777)
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

#[allow(dead_code, reason = "on Linux, root can give up its privileges")]
pub(super) fn require_binding_modes() -> io::Result<()> {
    // SAFETY: the call takes nothing and cannot fail.
    match unsafe { libc::geteuid() } {
        0 => unsupported("file modes do not bind root"),
        _ => Ok(()),
    }
}

/// Succeeds if the gaps in a file take no room.
pub(crate) fn require_sparse_files() -> io::Result<()> {
    Ok(())
}

pub(crate) fn descriptor_count() -> Option<usize> {
    Some(fs::read_dir("/dev/fd").ok()?.count())
}

/// This process's descriptors for the files in `folder`.
pub(crate) fn descriptors_in(folder: &Path) -> io::Result<Vec<RawFd>> {
    let files = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.metadata().ok());
    let files = Vec::from_iter(
        files
            .filter(|it| it.is_file())
            .map(|it| (it.dev(), it.ino())),
    );
    let number = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    let all = fs::read_dir("/dev/fd")?.filter_map(number);
    Ok(Vec::from_iter(all.filter(|&it| {
        identity(it).is_some_and(|it| files.contains(&it))
    })))
}

/// The device and inode that a descriptor is open on.
pub(crate) fn identity(descriptor: RawFd) -> Option<(u64, u64)> {
    // SAFETY: the `File` is never dropped, and only asked about. A closed number gives an error.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
    file.metadata().ok().map(|it| (it.dev(), it.ino()))
}

pub(crate) fn survives_exec(descriptor: RawFd) -> bool {
    // SAFETY: only reads the descriptor's flags.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) & libc::FD_CLOEXEC == 0 }
}
