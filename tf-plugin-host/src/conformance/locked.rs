//! A denied folder for a plugin that shows local files.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

/// Stands for the folder's path, in the URI of the denied folder.
pub(super) const LOCKED: &str = "{locked}";

/// A temporary folder that holds a file, and whose mode lets no one in.
pub(super) struct Locked(TempDir);

impl Locked {
    pub(super) fn new() -> io::Result<Self> {
        let folder = TempDir::with_prefix("tf-plugin-locked-")?;
        fs::write(folder.path().join("checkpoint"), "data")?;
        fs::set_permissions(folder.path(), Permissions::from_mode(0o000))?;
        Ok(Self(folder))
    }

    pub(super) fn path(&self) -> String {
        self.0.path().to_string_lossy().into_owned()
    }
}

impl Drop for Locked {
    /// Lets the folder be removed.
    fn drop(&mut self) {
        let _ = fs::set_permissions(self.0.path(), Permissions::from_mode(0o700));
    }
}
