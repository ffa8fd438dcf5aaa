//! Memory that crosses the boundary: what the host lends us, and what we hand to it.

use std::alloc::{Layout, handle_alloc_error};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use crate::{Code, Error, Result};

/// `plugin_memory_allocate`. No host calls it, but registration requires it.
pub(super) extern "C" fn allocate(size: usize) -> *mut c_void {
    // SAFETY: `calloc` has no preconditions.
    unsafe { libc::calloc(1, size.max(1)) }
}

/// `plugin_memory_free`. The host passes null for a table that is absent.
pub(super) unsafe extern "C" fn free(memory: *mut c_void) {
    // SAFETY: the host passes null or what `allocate` returned, once.
    unsafe { libc::free(memory) }
}

/// Moves `items` into an array that the host frees, followed by a zeroed item.
fn hand_over_all<T: Copy>(items: impl ExactSizeIterator<Item = T>) -> *mut T {
    const { assert!(align_of::<T>() <= align_of::<u64>()) };
    let len = items.len();
    let layout = Layout::array::<T>(len + 1).expect("the items are in memory already");
    let array = allocate(layout.size()).cast::<T>();
    if array.is_null() {
        handle_alloc_error(layout);
    }
    for (index, item) in (0..len).zip(items) {
        // SAFETY: the array is aligned for `T` and has room for `len` of them.
        unsafe { array.add(index).write(item) };
    }
    array
}

/// A copy of `items` for the host to free.
pub(super) fn hand_over<T: Copy>(items: &[T]) -> *mut T {
    hand_over_all(items.iter().copied())
}

/// A C string for the host to free.
pub(super) fn hand_over_string(bytes: &[u8]) -> *mut c_char {
    hand_over(bytes).cast()
}

/// A list of C strings for the host to free, and its length.
pub(super) fn hand_over_strings<'a>(
    strings: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
) -> Result<(*mut *mut c_char, c_int)> {
    let count = c_int::try_from(strings.len()).map_err(|_| {
        let message = format!("TensorFlow takes at most {} names", c_int::MAX);
        Error::new(Code::ResourceExhausted, message)
    })?;
    if strings.clone().any(|string| string.contains(&0)) {
        let message = "a name holds a NUL, and would reach TensorFlow as another name";
        return Err(Error::new(Code::Internal, message));
    }
    Ok((hand_over_all(strings.map(hand_over_string)), count))
}

/// # Safety
///
/// `string` is null, or ends in NUL and is valid for `'a`.
pub(super) unsafe fn borrow_string<'a>(string: *const c_char) -> &'a [u8] {
    if string.is_null() {
        return b"";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_bytes()
}

/// Unlike a slice, the host's empty array can be null.
///
/// # Safety
///
/// `items` is null, or points to `len` items that are valid for `'a`.
#[inline]
pub(super) unsafe fn borrow_array<'a, T>(items: *const T, len: usize) -> &'a [T] {
    if items.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(items, len) }
}

/// Fills in an out-parameter without reading what is there.
///
/// # Safety
///
/// `out` is null or valid for writes.
pub(super) unsafe fn set<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { ptr::write(out, value) };
    }
}
