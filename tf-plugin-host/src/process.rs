//! Safe wrappers around the few C library calls that the standard library lacks.

use std::ffi::{CString, OsStr, OsString, c_int};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::{env, io, mem, thread};

use tf_plugin_sys::signature::TF_InitPlugin;

fn check(result: c_int) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// Sets up a worker process, and returns the socket that came as its standard input.
pub(crate) fn become_worker() -> io::Result<OwnedFd> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: none of these touches memory, and standard input stays open.
    unsafe {
        check(libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO))?;
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))?;
        // Python ignores both, so that the failed call returns an error.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    mem::forget(Limit::new(libc::RLIMIT_CORE, 0)?);
    Ok(socket)
}

/// A child made by [`fork`].
pub(crate) struct Forked(libc::pid_t);

/// Returns twice: with the child in the parent, and with `None` in the child, which must end in
/// `exit`. The child dies with the thread that forked it.
pub(crate) fn fork() -> io::Result<Option<Forked>> {
    // SAFETY: only a worker calls this, and Python does the same to the plugin. glibc keeps its
    // allocator usable in the child, and a lock that stays held can only make the child hang.
    let child = unsafe { libc::fork() };
    check(child)?;
    if child == 0 {
        // SAFETY: touches no memory.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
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

/// Any function will do. In a static, it has one address wherever it is named.
static LANDMARK: fn(c_int) -> io::Result<()> = check;

/// Where a function of this program is, in terms that hold for every copy of the program.
pub(crate) fn offset_of(entry: TF_InitPlugin) -> usize {
    (entry as usize).wrapping_sub(LANDMARK as usize)
}

/// The inverse of [`offset_of`], for an offset that a copy of this program sent.
pub(crate) fn entry_at(offset: usize) -> TF_InitPlugin {
    let address = (LANDMARK as *const ()).wrapping_byte_add(offset);
    // SAFETY: a program is loaded in one piece, so the same function lies at the same distance.
    unsafe { mem::transmute::<*const (), TF_InitPlugin>(address) }
}

/// A lowered resource limit, which is restored on drop.
pub(crate) struct Limit {
    resource: libc::__rlimit_resource_t,
    before: libc::rlimit,
}

impl Limit {
    pub(crate) fn file_size(bytes: u64) -> io::Result<Self> {
        Self::new(libc::RLIMIT_FSIZE, bytes)
    }

    pub(crate) fn descriptors(count: u64) -> io::Result<Self> {
        Self::new(libc::RLIMIT_NOFILE, count)
    }

    fn new(resource: libc::__rlimit_resource_t, rlim_cur: u64) -> io::Result<Self> {
        let mut before = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: each call gets a valid structure.
        unsafe {
            check(libc::getrlimit(resource, &mut before))?;
            check(libc::setrlimit(
                resource,
                &libc::rlimit { rlim_cur, ..before },
            ))?;
        }
        Ok(Self { resource, before })
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        // SAFETY: the structure is valid.
        unsafe { libc::setrlimit(self.resource, &self.before) };
    }
}

/// Environment variables of this process, which get their old values back on drop.
pub(crate) struct Variables(Vec<(OsString, Option<OsString>)>);

impl Variables {
    /// Only for `TF_PLUGIN_DEBUG`, between two cases.
    pub(crate) fn set(variables: Vec<(OsString, OsString)>) -> Self {
        let replace = |(name, value): (OsString, OsString)| {
            let old = env::var_os(&name);
            set_variable(&name, Some(&value));
            (name, old)
        };
        Self(variables.into_iter().map(replace).collect())
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        for (name, old) in self.0.iter().rev() {
            set_variable(name, old.as_deref());
        }
    }
}

fn set_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: this program's own threads read the environment under the standard library's lock.
    // The plugin does not share that lock, and no call into it is under way.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
}

/// Runs `action` on a new thread that has no capabilities, so that file modes bind even root.
pub(crate) fn without_privileges<T: Send>(action: impl FnOnce() -> T + Send) -> io::Result<T> {
    const VERSION_3: u32 = 0x2008_0522;
    let run = || {
        let (mut header, none) = ([VERSION_3, 0], [0_u32; 6]);
        // SAFETY: the arrays have the kernel's layout: a header for this thread, and two empty
        // sets.
        check(unsafe { libc::syscall(libc::SYS_capset, &mut header, &none) } as c_int)?;
        Ok(action())
    };
    let joined = thread::scope(|scope| scope.spawn(run).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// This process's descriptors for files beneath `folder`.
pub(crate) fn descriptors_under(folder: &Path) -> Vec<RawFd> {
    let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| {
            fs::read_link(entry.path()).is_ok_and(|it| it.starts_with(&folder) && it.is_file())
        })
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

pub(crate) fn survives_exec(descriptor: RawFd) -> bool {
    // SAFETY: only reads the descriptor's flags.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) & libc::FD_CLOEXEC == 0 }
}

/// Makes every read, write and sync of a descriptor fail. It still names its file, and closes.
pub(crate) fn spoil(descriptor: RawFd) -> io::Result<()> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_PATH);
    let useless = options.open(format!("/proc/self/fd/{descriptor}"))?;
    // SAFETY: the number stays open and stays its owner's, who sees only errors.
    check(unsafe { libc::dup2(useless.as_raw_fd(), descriptor) })
}

/// The bytes that malloc has handed out and not had back.
pub(crate) fn heap_in_use() -> usize {
    // SAFETY: takes no arguments, and locks the allocator while it counts.
    let info = unsafe { libc::mallinfo() };
    info.uordblks as u32 as usize + info.hblkhd as u32 as usize
}

/// Matches a path against a glob with the C library's function, as TensorFlow does.
pub(crate) fn fnmatch(pattern: &[u8], path: &[u8]) -> bool {
    let (Ok(pattern), Ok(path)) = (CString::new(pattern), CString::new(path)) else {
        return false;
    };
    // SAFETY: both strings are terminated and outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), path.as_ptr(), libc::FNM_PATHNAME) == 0 }
}
