//! The arguments that the filesystem's slots share.

use std::ffi::c_char;
use std::sync::Arc;

use tf_plugin_sys::{TF_Filesystem, TF_Status};

use super::guard::{Call, guard};
use super::memory::borrow_string;
use super::mount::Mount;
use super::status::{Failure, Status};
use super::{exit_jobs, warnings};
use crate::{Filesystem, Result, Uri};

pub(super) type Fs = *const TF_Filesystem;
pub(super) type Path = *const c_char;

/// # Safety
///
/// `init` filled in `filesystem`, and it has no cleanup during `'a`.
pub(super) unsafe fn mount<'a>(filesystem: Fs) -> &'a Arc<Mount> {
    // SAFETY: the caller's promise, and `init` stores a boxed `Arc<Mount>`.
    unsafe { &*(*filesystem).plugin_filesystem.cast() }
}

/// One call on a path, with the `unsafe` done.
pub(super) struct Request<'a> {
    pub mount: &'a Arc<Mount>,
    pub path: &'a [u8],
    pub status: Status,
}

impl Request<'_> {
    /// # Safety
    ///
    /// The host's promise holds for all three.
    pub unsafe fn new(filesystem: Fs, path: Path, status: *mut TF_Status) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                mount: mount(filesystem),
                path: borrow_string(path),
                status: Status::new(status),
            }
        }
    }

    /// A program may look at a file that it has just dropped, also as Python shuts down.
    fn filesystem(&self) -> Result<&dyn Filesystem> {
        exit_jobs::wait();
        self.mount.filesystem()
    }

    pub fn attempt<T>(
        &self,
        operation: &'static str,
        body: impl FnOnce(&dyn Filesystem, Uri<'_>) -> Result<T>,
    ) -> Result<T, Failure> {
        let uri = self.mount.parse_uri(operation, self.path)?;
        let uri = uri.as_uri();
        guard(Call::On(operation, uri), || body(self.filesystem()?, uri))
    }

    pub fn run<T>(
        &self,
        operation: &'static str,
        body: impl FnOnce(&dyn Filesystem, Uri<'_>) -> Result<T>,
    ) -> Option<T> {
        self.status.report(self.attempt(operation, body))
    }

    /// The same for a slot whose failure TensorFlow is known to drop.
    pub fn run_and_warn<T>(
        &self,
        operation: &'static str,
        body: impl FnOnce(&dyn Filesystem, Uri<'_>) -> Result<T>,
    ) -> Option<T> {
        let outcome = self.attempt(operation, body);
        warnings::take_latest();
        self.status
            .report(outcome.inspect_err(|failure| self.warn(failure)))
    }

    pub fn warn(&self, failure: &Failure) {
        if !failure.is_routine()
            && let Ok(uri) = self.mount.parse_uri("warn of", self.path)
        {
            warnings::dropped(uri.as_uri(), failure);
        }
    }

    pub fn run_between(
        &self,
        operation: &'static str,
        to: &[u8],
        body: impl FnOnce(&dyn Filesystem, Uri<'_>, Uri<'_>) -> Result<()>,
    ) {
        let parse = |text| self.mount.parse_uri(operation, text);
        self.status.report(parse(self.path).and_then(|from| {
            let to = parse(to)?;
            let (from, to) = (from.as_uri(), to.as_uri());
            guard(Call::Between(operation, from, to), || {
                body(self.filesystem()?, from, to)
            })
        }));
    }
}
