//! Open files and memory regions.
//!
//! Every `unsafe` block here calls a slot on a handle whose constructor succeeded and whose
//! `cleanup` has not run, with a status that the surrounding [`Call`] keeps alive.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::{fmt, ptr, slice};

use tf_plugin_sys::{TF_RandomAccessFile, TF_ReadOnlyMemoryRegion, TF_Status, TF_WritableFile};

use super::buffer::Guarded;
use super::call::Call;
use super::instance::Instance;
use super::{failed, null_slot};
use crate::error::code_of;
use crate::{Code, Error, Reply, Result};

/// The host's half of an open file: the C structure, and what must outlive it.
pub(super) struct Handle<T> {
    pointer: *mut T,
    instance: Arc<Instance>,
    path: OsString,
    wiped_arguments: Vec<Guarded>,
}

// SAFETY: the header lets any thread use a handle. Readers and regions may be shared, and every
// call on a writer takes `&mut`.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T: Default> Handle<T> {
    pub(super) fn new(instance: Arc<Instance>, path: &OsStr) -> Self {
        Self {
            pointer: Box::into_raw(Box::default()),
            instance,
            path: path.into(),
            wiped_arguments: Vec::new(),
        }
    }

    pub(super) fn pointer(&self) -> *mut T {
        self.pointer
    }

    pub(super) fn keep(&mut self, wiped_arguments: Vec<Guarded>) {
        self.wiped_arguments = wiped_arguments;
    }

    fn begin(&self, slot: &str, rest: fmt::Arguments<'_>) -> Call<'_> {
        let mut call = self
            .instance
            .monitor
            .begin(slot, format_args!("{:?}{rest}", self.path));
        call.note_subject(&self.path);
        call
    }

    /// For `Drop` alone.
    fn clean_up(&mut self, slot: &str, cleanup: Option<unsafe extern "C" fn(*mut T)>) {
        let _call = self.begin(slot, format_args!(""));
        if let Some(cleanup) = cleanup {
            // SAFETY: see the module's note. This is the last call on the handle.
            unsafe { cleanup(self.pointer) };
        }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: made by `Box::into_raw` in `new`.
        drop(unsafe { Box::from_raw(self.pointer) });
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// A file open for reading, which threads may share. Dropping it calls `cleanup`.
#[derive(Debug)]
pub struct Reader(Handle<TF_RandomAccessFile>);

impl Reader {
    pub(super) fn new(handle: Handle<TF_RandomAccessFile>) -> Self {
        Self(handle)
    }

    /// Up to `length` bytes from `offset`. There are fewer only at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let reply = self.read(offset, length);
        match code_of(&reply.status) {
            Some(Code::OutOfRange) => Ok(reply.value),
            _ => reply.into_result(),
        }
    }

    /// Calls `read` once. A read that meets the end of the file has bytes and OUT_OF_RANGE.
    pub fn read(&self, offset: u64, length: usize) -> Reply<Vec<u8>> {
        self.read_counted(offset, length).1
    }

    /// As [`read`](Self::read), with the count that the plugin returned: -1 for an error.
    pub fn read_counted(&self, offset: u64, length: usize) -> (i64, Reply<Vec<u8>>) {
        let Some(read) = self.0.instance.tables.reader.read else {
            return (-1, failed(null_slot("read")));
        };
        // No plugin could fill this much, so a wrong size must have led here.
        if length >= 1 << 40 {
            let message = format!("cannot allocate {length} bytes to read {:?}", self.0);
            return (-1, failed(Error::new(Code::ResourceExhausted, message)));
        }
        let mut buffer = Guarded::junk(length);
        let mut call = self
            .0
            .begin("read", format_args!(", offset {offset}, {length} bytes"));
        // SAFETY: see the module's note. The buffer has `length` bytes.
        let count = unsafe {
            read(
                self.0.pointer,
                offset,
                length,
                buffer.pointer(),
                call.status(),
            )
        };
        let status = call.finish();
        call.returned(count);
        if !buffer.guards_are_intact() {
            call.violation("wrote outside the buffer, which corrupts TensorFlow's memory");
        }
        if let Some(problem) = miscount(count, length as i64, code_of(&status)) {
            call.violation(format!("returned {count} {problem}"));
        }
        let value = buffer.contents()[..count.clamp(0, length as i64) as usize].to_vec();
        (count, Reply { value, status })
    }
}

fn miscount(count: i64, wanted: i64, code: Option<Code>) -> Option<&'static str> {
    Some(match code {
        _ if count > wanted => "bytes, more than the buffer holds. TensorFlow would use them all",
        None if count < wanted => {
            "with OK. A short read must be OUT_OF_RANGE, or TensorFlow takes it for a whole one or \
             loops forever"
        }
        Some(Code::OutOfRange) if count < 0 => {
            "with OUT_OF_RANGE. TensorFlow takes that code for the end of the file, so it needs a \
             true count, and a failure needs another code"
        }
        Some(Code::OutOfRange) if count == wanted && wanted > 0 => {
            "with OUT_OF_RANGE. A full read must be OK even at the end of the file, or \
             checkpoint restores fail"
        }
        Some(code) if code != Code::OutOfRange && count != -1 => {
            "with an error, where the header requires -1"
        }
        _ => return None,
    })
}

impl Drop for Reader {
    fn drop(&mut self) {
        let cleanup = self.0.instance.tables.reader.cleanup;
        self.0.clean_up("reader cleanup", cleanup);
    }
}

/// A file open for writing.
///
/// As in TensorFlow, nothing stops a call after [`close`](Self::close), and dropping the writer
/// calls `cleanup` whether or not it was closed.
pub struct Writer {
    handle: Handle<TF_WritableFile>,
    /// Reused for each append and wiped after it, so that a plugin which keeps the pointer shows.
    lent: Guarded,
}

type WriterSlot = unsafe extern "C" fn(*const TF_WritableFile, *mut TF_Status);

impl Writer {
    pub(super) fn new(handle: Handle<TF_WritableFile>) -> Self {
        let lent = Guarded::default();
        Self { handle, lent }
    }

    /// Calls `append`.
    pub fn append(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        let (append, bytes) = (self.table().append, bytes.as_ref());
        let append = append.ok_or_else(|| null_slot("append"))?;
        self.lent.fill(bytes);
        let (file, length) = (self.handle.pointer, bytes.len());
        let mut call = self
            .handle
            .begin("append", format_args!(", {length} bytes"));
        // SAFETY: see the module's note. The buffer has `length` bytes.
        unsafe { append(file, self.lent.pointer(), length, call.status()) };
        if !self.lent.holds(bytes) {
            call.violation("changed the buffer, which may be a tensor that is still in use");
        }
        self.lent.wipe();
        call.finish()
    }

    /// Calls `append` with a null buffer and no bytes, as the end of TensorFlow's copy can.
    pub fn append_null(&mut self) -> Result<()> {
        let append = self.table().append.ok_or_else(|| null_slot("append"))?;
        let mut call = self.handle.begin("append", format_args!(", NULL, 0 bytes"));
        // SAFETY: see the module's note. TensorFlow makes this very call.
        unsafe { append(self.handle.pointer, ptr::null(), 0, call.status()) };
        call.finish()
    }

    /// Calls `tell`.
    pub fn tell(&mut self) -> Result<u64> {
        let tell = self.table().tell.ok_or_else(|| null_slot("tell"))?;
        let mut call = self.handle.begin("tell", format_args!(""));
        // SAFETY: see the module's note.
        let position = unsafe { tell(self.handle.pointer, call.status()) };
        let status = call.finish();
        call.returned(position);
        if status.is_ok() != (position >= 0) {
            call.violation(format!(
                "returned {position}. The header requires -1 exactly when the call fails"
            ));
        }
        status.map(|()| position as u64)
    }

    /// Calls `flush`. A null slot is OK.
    pub fn flush(&mut self) -> Result<()> {
        let flush = self.table().flush;
        flush.map_or(Ok(()), |flush| self.call("flush", flush))
    }

    /// Calls `sync`, or `flush` if that slot is null.
    pub fn sync(&mut self) -> Result<()> {
        match self.table().sync {
            Some(sync) => self.call("sync", sync),
            None => self.flush(),
        }
    }

    /// Calls `close`.
    pub fn close(&mut self) -> Result<()> {
        let close = self.table().close.ok_or_else(|| null_slot("close"))?;
        self.call("close", close)
    }

    fn table(&self) -> &tf_plugin_sys::TF_WritableFileOps {
        &self.handle.instance.tables.writer
    }

    fn call(&mut self, name: &str, slot: WriterSlot) -> Result<()> {
        let mut call = self.handle.begin(name, format_args!(""));
        // SAFETY: see the module's note.
        unsafe { slot(self.handle.pointer, call.status()) };
        call.finish()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.handle.clean_up("writer cleanup", self.table().cleanup);
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Writer").field(&self.handle).finish()
    }
}

/// A file's contents in the plugin's memory. Dropping it calls `cleanup`.
#[derive(Debug)]
pub struct Region(Handle<TF_ReadOnlyMemoryRegion>);

impl Region {
    pub(super) fn new(handle: Handle<TF_ReadOnlyMemoryRegion>) -> Self {
        Self(handle)
    }

    /// Calls `data` and `length`.
    pub fn bytes(&self) -> &[u8] {
        let table = &self.0.instance.tables.region;
        let (Some(data), Some(length)) = (table.data, table.length) else {
            unreachable!("registration requires both slots");
        };
        let mut call = self.0.begin("region data and length", format_args!(""));
        // SAFETY: see the module's note.
        let (data, length) = unsafe { (data(self.0.pointer), length(self.0.pointer)) };
        call.returned(length);
        if length == 0 {
            return &[];
        }
        if data.is_null() || length > isize::MAX as u64 {
            call.violation(format!(
                "gave {length} bytes at {data:?}, which crashes TensorFlow"
            ));
            return &[];
        }
        // SAFETY: the header makes these bytes readable until `cleanup`, which needs `&mut self`.
        unsafe { slice::from_raw_parts(data.cast(), length as usize) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let cleanup = self.0.instance.tables.region.cleanup;
        self.0.clean_up("region cleanup", cleanup);
    }
}
