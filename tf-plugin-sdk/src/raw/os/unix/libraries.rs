//! The libraries that this process has loaded.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

#[cfg(target_os = "linux")]
pub fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn note(it: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> i32 {
        // SAFETY: the loader describes one library, and passes on the pointer given below.
        unsafe { (*paths.cast::<Vec<PathBuf>>()).extend(path_at((*it).dlpi_name)) };
        0
    }

    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `note` takes the pointer for what it is, and keeps it no longer than the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths
}

#[cfg(target_os = "macos")]
pub fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" {
        safe fn _dyld_image_count() -> u32;
        safe fn _dyld_get_image_name(index: u32) -> *const c_char;
    }

    // SAFETY: the loader gives a library's name, or null for an index that is too high by now.
    let path_of = |index| unsafe { path_at(_dyld_get_image_name(index)) };
    (0.._dyld_image_count()).filter_map(path_of).collect()
}

/// # Safety
///
/// `name` is null or ends in NUL.
unsafe fn path_at(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(NonNull::new(name.cast_mut())?.as_ptr()) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Loads nothing. A library in which the symbol is found stays loaded for good.
pub fn symbol_in(library: &Path, name: &CStr) -> Option<NonNull<c_void>> {
    let library = CString::new(library.as_os_str().as_bytes()).ok()?;
    // SAFETY: the names end in NUL, and `RTLD_NOLOAD` runs no code.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let library = NonNull::new(library)?.as_ptr();
        let symbol = NonNull::new(libc::dlsym(library, name.as_ptr()));
        if symbol.is_none() {
            libc::dlclose(library);
        }
        symbol
    }
}

pub fn global_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name ends in NUL.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}
