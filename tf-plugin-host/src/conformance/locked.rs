//! A denied folder for a plugin that shows local files.

use std::{fs, io};

use tempfile::TempDir;

use crate::os;

/// Stands for the folder's path, in the URI of the denied folder.
pub(super) const LOCKED: &str = "{locked}";

/// A temporary folder that holds a file, and whose mode lets no one in.
pub(super) struct Locked(TempDir);

impl Locked {
    pub(super) fn new() -> io::Result<Self> {
        let folder = TempDir::with_prefix("tf-plugin-locked-")?;
        fs::write(folder.path().join("checkpoint"), "data")?;
        match os::set_mode(folder.path(), 0o000) {
            // With no modes, the cases that need this folder are skipped.
            Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(error),
            _ => Ok(Self(folder)),
        }
    }

    pub(super) fn path(&self) -> String {
        os::uri_path(&self.0.path().to_string_lossy())
    }
}

impl Drop for Locked {
    /// Lets the folder be removed.
    fn drop(&mut self) {
        let _ = os::set_mode(self.0.path(), 0o700);
    }
}
