//! The C side of the relay: the functions that a library offers, and safe ways to call another's.
//!
//! Each function's caller keeps the host's promise, and each gives an encoded `Result`.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::answers::{self, OpenFile, answer};
use super::wire::{self, Wire};
use crate::raw::ReadMetadata;
use crate::shim::guard::{Call, guard_and_log};
use crate::shim::memory::{self, borrow_array, hand_over};
use crate::{Code, Error, ReadBuf, Result};

#[repr(C)]
pub(in crate::shim) struct Table {
    /// Takes an [`answers::Request`]. If that opens a file, it sets `opened`.
    on_names: unsafe extern "C" fn(request: Bytes, opened: *mut *mut c_void) -> Bytes,
    /// Fills the front of `buffer`, and says how much of it.
    read: unsafe extern "C" fn(file: *mut c_void, offset: u64, buffer: Bytes) -> Bytes,
    write: unsafe extern "C" fn(file: *mut c_void, operation: Bytes, bytes: Bytes) -> Bytes,
    release: unsafe extern "C" fn(file: *mut c_void),
    /// Frees what the others return.
    free: unsafe extern "C" fn(*mut c_void),
}

pub(in crate::shim) const TABLE: Table = Table {
    on_names,
    read,
    write,
    release,
    free: memory::free,
};

#[repr(C)]
struct Bytes {
    start: *mut u8,
    len: usize,
}

impl Bytes {
    fn lent(bytes: &[u8]) -> Self {
        let (start, len) = (bytes.as_ptr().cast_mut(), bytes.len());
        Self { start, len }
    }

    fn handed_over(bytes: &[u8]) -> Self {
        let (start, len) = (hand_over(bytes), bytes.len());
        Self { start, len }
    }

    /// # Safety
    ///
    /// The bytes are initialised, and last as long as `self`.
    unsafe fn borrow(&self) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe { borrow_array(self.start, self.len) }
    }
}

unsafe extern "C" fn on_names(request: Bytes, opened: *mut *mut c_void) -> Bytes {
    // SAFETY: the caller keeps the host's promise.
    let (request, mut file) = (unsafe { request.borrow() }, None);
    let reply = answer(|| answers::on_names(request, &mut file));
    if let Some(file) = file {
        // SAFETY: the caller keeps the host's promise.
        unsafe { memory::set(opened, Box::into_raw(Box::new(file)).cast()) };
    }
    Bytes::handed_over(&reply)
}

unsafe extern "C" fn read(file: *mut c_void, offset: u64, buffer: Bytes) -> Bytes {
    let space = ptr::slice_from_raw_parts_mut(buffer.start.cast::<MaybeUninit<u8>>(), buffer.len);
    // SAFETY: `on_names` made the handle. The buffer is ours for the call, and is never null.
    let (file, space) = unsafe { (&*file.cast::<OpenFile>(), &mut *space) };
    Bytes::handed_over(&answer(|| file.read(offset, &mut ReadBuf::uninit(space))))
}

unsafe extern "C" fn write(file: *mut c_void, operation: Bytes, bytes: Bytes) -> Bytes {
    // SAFETY: `on_names` made the handle, and the caller keeps the host's promise.
    let (file, operation, bytes) = unsafe {
        (
            &*file.cast::<OpenFile>(),
            operation.borrow(),
            bytes.borrow(),
        )
    };
    Bytes::handed_over(&answer(|| file.write(operation, bytes)))
}

unsafe extern "C" fn release(file: *mut c_void) {
    // SAFETY: `on_names` made the handle from a `Box`, and this is its last use.
    let file = unsafe { Box::from_raw(file.cast::<OpenFile>()) };
    guard_and_log(Call::Named("drop another plugin's file"), || {
        file.release();
        Ok(())
    });
}

impl Table {
    pub(super) fn on_names<T: Wire>(&'static self, request: &[u8]) -> Result<(T, Option<Handle>)> {
        let mut opened = ptr::null_mut();
        // SAFETY: both arguments last for the call, and the reply is this table's.
        let outcome = unsafe { self.take((self.on_names)(Bytes::lent(request), &mut opened)) };
        let handle = NonNull::new(opened).map(|file| Handle { table: self, file });
        Ok((outcome?, handle))
    }

    /// # Safety
    ///
    /// One of this table's functions has just returned `reply`.
    unsafe fn take<T: Wire>(&self, reply: Bytes) -> Result<T> {
        // SAFETY: the caller's promise. What is decoded borrows nothing.
        unsafe {
            let outcome = wire::decode::<Result<T>>(reply.borrow());
            (self.free)(reply.start.cast());
            outcome?
        }
    }
}

/// A file that is open in the library which `table` belongs to.
pub(super) struct Handle {
    table: &'static Table,
    file: NonNull<c_void>,
}

// SAFETY: it stands for an `OpenFile`, which is `Send`.
unsafe impl Send for Handle {}
// SAFETY: it stands for an `OpenFile`, which is `Sync`.
unsafe impl Sync for Handle {}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<OpenFile>();
};

impl Handle {
    pub fn read(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let mut metadata = ReadMetadata::default();
        let fill = |space: &mut [MaybeUninit<u8>]| {
            let (start, len) = (space.as_mut_ptr().cast(), space.len());
            let (file, filled) = (self.file.as_ptr(), Bytes { start, len });
            // SAFETY: the handle is live, the space lasts for the call, and the reply is the table's.
            let filled: (u64, _) =
                unsafe { self.table.take((self.table.read)(file, offset, filled)) }?;
            metadata = filled.1;
            let count = usize::try_from(filled.0).ok().filter(|&count| count <= len);
            count.ok_or_else(|| Error::new(Code::Internal, "another plugin overran a buffer"))
        };
        // SAFETY: the other library fills the space through a `ReadBuf`, and reports its count.
        unsafe { buf.fill_uninit(fill) }?;
        buf.set_metadata(metadata);
        Ok(())
    }

    pub fn write<T: Wire>(&self, operation: &str, bytes: &[u8]) -> Result<T> {
        let (operation, bytes) = (Bytes::lent(operation.as_bytes()), Bytes::lent(bytes));
        let Self { table, file } = self;
        // SAFETY: the handle is live, the bytes last for the call, and the reply is the table's.
        unsafe { table.take((table.write)(file.as_ptr(), operation, bytes)) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and this is its last use.
        unsafe { (self.table.release)(self.file.as_ptr()) };
    }
}
