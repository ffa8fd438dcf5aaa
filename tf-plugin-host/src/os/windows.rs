//! What Windows has in place of `unix`, which says what each item is for.

use std::convert::Infallible;
use std::ffi::{OsString, c_int, c_void};
pub(crate) use std::net::TcpStream as Socket;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io, ptr, thread};

use libloading::Library;
use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
use tf_plugin_sys::{TF_Code, TF_UNKNOWN};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
    GetModuleHandleExW,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessHandleCount};

use super::unsupported;

pub(crate) const HAS_EXACT_ERRORS: bool = false;
pub(crate) const DELETES_OPEN_FILES: bool = false;
pub(crate) const SEPARATES_BY_BACKSLASH: bool = true;

/// The loopback port on which a worker finds the process that started it.
const PORT: &str = "TF_PLUGIN_WORKER_PORT";
const NO_MODES: &str = "Windows has no file modes";
const NO_FORK: &str = "Windows has no fork";
const NO_LIMITS: &str = "Windows has no limits on a process's files";

/// Python's C runtime, whose `exit` runs a plugin's exit handlers.
// SAFETY: it is the system's own library.
static RUNTIME: LazyLock<Option<Library>> =
    LazyLock::new(|| unsafe { Library::new("ucrtbase.dll") }.ok());

pub(crate) fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

pub(crate) fn uri_path(path: &str) -> String {
    format!("/{}", path.replace('\\', "/"))
}

pub(crate) fn local_path(uri_path: &str) -> PathBuf {
    let has_drive = uri_path.as_bytes().get(2) == Some(&b':');
    uri_path[usize::from(has_drive)..].replace('/', "\\").into()
}

pub(crate) fn fnmatch(pattern: &[u8], path: &[u8]) -> bool {
    let [pattern, path] = [pattern, path].map(String::from_utf8_lossy);
    let pattern = pattern.replace("[^", "[!").replace("**", "*");
    let options = glob::MatchOptions {
        require_literal_separator: true,
        ..glob::MatchOptions::new()
    };
    glob::Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches_with(&path, options))
}

pub(crate) fn code_of_own_errno(_: c_int) -> TF_Code {
    TF_UNKNOWN
}

/// # Safety
///
/// The library's constructors are sound.
pub(crate) unsafe fn load(path: &Path, _is_global: bool) -> Result<Library, libloading::Error> {
    LazyLock::force(&RUNTIME);
    // SAFETY: the caller's promise.
    unsafe { windows::Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }
        .map(Into::into)
}

pub(crate) fn has_tensorflow() -> bool {
    let is_loaded = |name| windows::Library::open_already_loaded(name).is_ok();
    is_loaded("_pywrap_tensorflow_common.dll") || is_loaded("tensorflow.dll")
}

pub(crate) fn is_static(pointer: *const c_void) -> bool {
    let flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    // SAFETY: with that flag the address is compared, and not read through.
    !pointer.is_null()
        && unsafe { GetModuleHandleExW(flags, pointer.cast(), &mut ptr::null_mut()) } != 0
}

pub(crate) fn spawn_worker(mut command: Command) -> io::Result<(Child, Socket)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    command.env(PORT, listener.local_addr()?.port().to_string());
    let mut child = command.stdin(Stdio::null()).spawn()?;
    loop {
        if let Ok((socket, _)) = listener.accept() {
            socket.set_nonblocking(false)?;
            socket.set_nodelay(true)?;
            return Ok((child, socket));
        }
        if let Some(status) = child.try_wait()? {
            return Err(io::Error::other(format!(
                "it ended as it started ({status})"
            )));
        }
        thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) fn become_worker() -> io::Result<Socket> {
    // SAFETY: touches no memory. A crash then shows no dialog.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    let port: Option<u16> = env::var(PORT).ok().and_then(|port| port.parse().ok());
    let socket = Socket::connect((Ipv4Addr::LOCALHOST, port.ok_or(io::ErrorKind::NotFound)?))?;
    socket.set_nodelay(true)?;
    super::system::end_with_parent();
    Ok(socket)
}

pub(crate) fn exit() -> ! {
    type Exit = unsafe extern "C" fn(c_int) -> !;
    // SAFETY: that is the signature of `exit`.
    unsafe {
        if let Some(Ok(exit)) = RUNTIME.as_ref().map(|it| it.get::<Exit>(b"exit")) {
            exit(0);
        }
    }
    std::process::exit(0)
}

pub(crate) fn require_resets() -> io::Result<()> {
    unsupported("on Windows the proxy cannot reset a connection")
}

pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    unsupported(NO_FORK)
}

pub(crate) struct Forked(Infallible);

pub(crate) fn fork() -> io::Result<Option<Forked>> {
    unsupported(NO_FORK)
}

impl Forked {
    pub(crate) fn wait(self) -> io::Result<ExitStatus> {
        match self.0 {}
    }
}

pub(crate) struct Limit(());

impl Limit {
    pub(crate) fn file_size(_bytes: u64) -> io::Result<Self> {
        unsupported(NO_LIMITS)
    }

    pub(crate) fn descriptors(_count: u64) -> io::Result<Self> {
        unsupported(NO_LIMITS)
    }
}

impl Drop for Limit {
    fn drop(&mut self) {}
}

pub(crate) fn symlink(_target: &str, _link: PathBuf) -> io::Result<()> {
    unsupported("Windows lets few users make links")
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

pub(crate) fn mode(_: &Path) -> io::Result<u32> {
    unsupported(NO_MODES)
}

pub(crate) fn set_mode(_: &Path, _mode: u32) -> io::Result<()> {
    unsupported(NO_MODES)
}

pub(super) fn require_binding_modes() -> io::Result<()> {
    unsupported(NO_MODES)
}

pub(crate) fn require_sparse_files() -> io::Result<()> {
    unsupported("on Windows the gaps in a file take room")
}

/// Wine counts none.
pub(crate) fn descriptor_count() -> Option<usize> {
    let mut count = 0;
    // SAFETY: it only writes the count.
    unsafe { GetProcessHandleCount(GetCurrentProcess(), &mut count) };
    (count > 0).then_some(count as usize)
}

pub(crate) fn descriptors_in(_: &Path) -> io::Result<Vec<i32>> {
    unsupported("Windows does not list a process's open files")
}

pub(crate) fn identity(_descriptor: i32) -> Option<(u64, u64)> {
    None
}

pub(crate) fn survives_exec(_descriptor: i32) -> bool {
    false
}
