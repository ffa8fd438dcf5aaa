//! The slots of `TF_RandomAccessFileOps`.

use std::ffi::c_char;
use std::mem::{self, MaybeUninit};
use std::slice;
use std::sync::Arc;

use tf_plugin_sys::{TF_RandomAccessFile, TF_RandomAccessFileOps, TF_Status};

use super::guard::{Call, guard, guard_and_log};
use super::mount::Mount;
use super::status::{Failure, Status};
use super::warnings;
use crate::pin::{Pin, SAMPLE_LEN};
use crate::raw::{Process, ProcessLocal};
use crate::{Code, Error, Filesystem, RandomAccessFile, ReadBuf, Result, Uri, UriBuf};

pub(super) const OPS: TF_RandomAccessFileOps = TF_RandomAccessFileOps {
    cleanup: Some(cleanup),
    read: Some(read),
};

pub(super) struct Reader {
    file: Box<dyn RandomAccessFile>,
    opener: Process,
    /// Stands in for `file` in a forked child.
    reopened: ProcessLocal<Box<dyn RandomAccessFile>>,
    /// For a file that a child must open again, and that keeps no pin itself.
    pin: Option<Pin>,
    /// Kept, because a reader that follows a growing file meets its end again and again.
    end_of_file: ProcessLocal<Failure>,
    uri: UriBuf,
    /// Last, so that the filesystem outlives its files.
    mount: Arc<Mount>,
}

impl Reader {
    pub fn open(mount: &Arc<Mount>, fs: &dyn Filesystem, uri: Uri<'_>) -> Result<Self> {
        let file = fs.open_read(uri)?;
        Ok(Self {
            pin: (!file.is_fork_safe() && file.pin().is_none()).then(|| Pin::new(SAMPLE_LEN)),
            file,
            opener: Process::current(),
            reopened: ProcessLocal::new(),
            end_of_file: ProcessLocal::new(),
            uri: uri.to_buf(),
            mount: Arc::clone(mount),
        })
    }

    pub fn into_handle(self) -> TF_RandomAccessFile {
        let plugin_file = Box::into_raw(Box::new(self)).cast();
        TF_RandomAccessFile { plugin_file }
    }

    pub fn release(self) {
        if !self.can_use_original() {
            // Its `Drop` could wait for a thread that this process does not have.
            mem::forget(self.file);
        }
    }

    #[inline]
    fn can_use_original(&self) -> bool {
        self.opener.is_current() || self.file.is_fork_safe()
    }

    #[inline]
    pub fn read(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        if !self.can_use_original() {
            return self.read_in_child(offset, buf);
        }
        self.file.read_full(offset, buf)?;
        self.pin.iter().for_each(|pin| pin.record(offset, buf));
        Ok(())
    }

    /// Goes on from what the parent process has delivered.
    #[cold]
    fn read_in_child(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let reopen = || self.mount.filesystem()?.open_read(self.uri.as_uri());
        let Some(pin) = self.file.pin().or(self.pin.as_ref()) else {
            let message = "the reader has stopped being fork-safe";
            return Err(Error::new(Code::Internal, message));
        };
        let file =
            (self.reopened).get_or_try_init(|| reopen().inspect(|_| pin.reopened_at(offset)))?;
        pin.read(&**file, &reopen, offset, buf)
    }

    #[inline]
    fn call(&self) -> Call<'_> {
        Call::On("read", self.uri.as_uri())
    }

    #[cold]
    fn end_of_file(&self) -> &Failure {
        let error = || {
            Error::new(
                Code::OutOfRange,
                "the file ends before the bytes requested do",
            )
        };
        self.end_of_file
            .get_or_init(|| self.call().failure(error()))
    }
}

/// A short count comes with OUT_OF_RANGE and with nothing else: the host's copy loop would spin
/// on a short count with OK, and would stop quietly on a failure with OUT_OF_RANGE.
unsafe extern "C" fn read(
    file: *const TF_RandomAccessFile,
    offset: u64,
    len: usize,
    buffer: *mut c_char,
    status: *mut TF_Status,
) -> i64 {
    // SAFETY: the host's promise, and `into_handle` stores a boxed `Reader`.
    let (reader, status) = unsafe { (&*(*file).plugin_file.cast::<Reader>(), Status::new(status)) };
    let bytes: &mut [MaybeUninit<u8>] = match len {
        0 => &mut [],
        // SAFETY: the host's promise. The buffer is ours for the call, and is null only if empty.
        _ => unsafe { slice::from_raw_parts_mut(buffer.cast(), len) },
    };
    let mut buf = ReadBuf::uninit(bytes);
    let outcome = guard(reader.call(), || reader.read(offset, &mut buf));
    match outcome.map_err(Failure::never_end_of_file) {
        Ok(()) if buf.remaining() == 0 => status.succeed(),
        Ok(()) => status.fail(reader.end_of_file()),
        Err(failure) => {
            // `GFile.readline` discards the status, so the log is all that its caller gets.
            warnings::failed_read(reader.uri.as_uri(), &failure);
            status.fail(&failure);
            return -1;
        }
    }
    buf.filled().len() as i64
}

unsafe extern "C" fn cleanup(file: *mut TF_RandomAccessFile) {
    // SAFETY: the host's promise, and `into_handle` stores a boxed `Reader`.
    let reader = unsafe { Box::from_raw((*file).plugin_file.cast::<Reader>()) };
    let uri = reader.uri.clone();
    guard_and_log(Call::On("drop the reader of", uri.as_uri()), || {
        reader.release();
        Ok(())
    });
}
