//! Directories, globs, deletes and renames, on either shape of store.

pub mod delete;
pub mod directories;
mod empty_dirs;
pub mod glob;
pub mod lookup;
pub mod rename;
pub mod rmdir;
pub mod tree;
