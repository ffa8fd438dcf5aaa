//! What macOS and Windows have in place of `linux`, which says what each item is for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

use tempfile::NamedTempFile;

use super::family::require_binding_modes;
use super::unsupported;

pub(crate) const HAS_LONG_PATHS: bool = false;
pub(crate) const HAS_EXACT_UNLINK: bool = false;
pub(crate) const CAN_HOLD_PORTS: bool = false;

pub(crate) fn heap_checker() -> io::Result<[(&'static str, &'static str); 0]> {
    unsupported("only Linux has the heap checker, and counts of memory")
}

pub(crate) fn heap_in_use() -> Option<usize> {
    None
}

pub(crate) fn mappings() -> Option<usize> {
    None
}

/// Here it ends at its next call that needs its parent.
pub(crate) fn end_with_parent() {}

pub(crate) fn without_privileges<T: Send>(action: impl FnOnce() -> T + Send) -> io::Result<T> {
    require_binding_modes().map(|()| action())
}

pub(crate) fn spoil(_descriptor: i32) -> io::Result<()> {
    unsupported("only Linux can make an open file fail")
}

/// The file is kept for later runs, as a system may scan each new library and lock a loaded one.
/// On both systems the temporary folder is the user's own.
pub(crate) fn library_file(name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let folder = env::temp_dir().join(format!("tf-plugin-host-{:016x}", hasher.finish()));
    let path = folder.join(name);
    let is_there = || fs::read(&path).is_ok_and(|found| found == bytes);
    if !is_there() {
        fs::create_dir_all(&folder)?;
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        // Another process may have been first.
        if let Err(failure) = file.persist(&path)
            && !is_there()
        {
            return Err(failure.error);
        }
    }
    Ok(path)
}
