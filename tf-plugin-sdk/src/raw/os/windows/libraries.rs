//! The libraries that this process has loaded.

use std::ffi::{CStr, OsString, c_void};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use windows_sys::Win32::Foundation::{FreeLibrary, HMODULE};
use windows_sys::Win32::System::LibraryLoader::{
    GetModuleFileNameW, GetModuleHandleExW, GetProcAddress,
};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

const LONGEST_PATH: usize = 32_768;

pub fn loaded_libraries() -> Vec<PathBuf> {
    let (mut modules, mut needed) = (Vec::<HMODULE>::new(), 0);
    loop {
        let size = size_of_val(&modules[..]) as u32;
        // SAFETY: the array has `size` bytes.
        unsafe {
            K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), size, &mut needed)
        };
        modules.resize(needed as usize / size_of::<HMODULE>(), ptr::null_mut());
        if needed <= size {
            break;
        }
    }
    let mut name = vec![0; LONGEST_PATH];
    let path_of = |module| {
        // SAFETY: the buffer has that length. A module that is gone by now gives no name.
        let len = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), LONGEST_PATH as u32) };
        OsString::from_wide(&name[..len as usize]).into()
    };
    modules.into_iter().map(path_of).collect()
}

pub fn symbol_in(library: &Path, name: &CStr) -> Option<NonNull<c_void>> {
    let mut module = ptr::null_mut();
    // SAFETY: the names end in NUL, and we give back only the reference that we took.
    unsafe {
        if GetModuleHandleExW(0, wide(library).as_ptr(), &mut module) == 0 {
            return None;
        }
        let symbol = GetProcAddress(module, name.as_ptr().cast());
        if symbol.is_none() {
            FreeLibrary(module);
        }
        NonNull::new(symbol? as *mut c_void)
    }
}

/// Windows has no global scope, so every library is asked.
pub fn global_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    (loaded_libraries().iter()).find_map(|library| symbol_in(library, name))
}

pub(super) fn wide(path: &Path) -> Vec<u16> {
    path.as_os_str().encode_wide().chain([0]).collect()
}
