//! Directories, globs, deletes and renames, on either shape of store.

pub mod delete;
pub mod directories;
pub mod glob;
pub mod lookup;
pub mod recent;
mod remnants;
pub mod rename;
pub mod tree;
