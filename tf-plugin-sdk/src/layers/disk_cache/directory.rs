//! The directory that holds one user's cache, and that nobody else may read or write.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::raw::os::private;

pub(super) struct Directory {
    path: PathBuf,
}

/// What an entry's file is called.
pub(super) type Name = u64;

/// What eviction needs to know of an entry. The least recently used sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Usage {
    pub last_used: SystemTime,
    pub name: Name,
    pub size: u64,
}

impl Directory {
    pub fn of_user(parent: &Path) -> Self {
        let path = parent.join(format!("tf-plugin-{}", private::user()));
        Self { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates the directory if it is missing, as it is whenever the user has cleared the cache.
    pub fn open_ledger(&self) -> io::Result<File> {
        let found = fs::symlink_metadata(&self.path).or_else(|_| {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            private::create_dir(&self.path)?;
            fs::symlink_metadata(&self.path)
        })?;
        private::check(&self.path, &found)?;
        Ok(self.open(&self.path.join("ledger"), true)?.0)
    }

    pub fn open_entry(&self, name: Name) -> io::Result<(File, Metadata)> {
        self.open(&self.entry_path(name), false)
    }

    /// Whoever has the old file open keeps it, so no file ever holds two versions.
    pub fn replace_entry(&self, name: Name) -> io::Result<File> {
        self.remove_entry(name)?;
        private::open(read_write().create_new(true), &self.entry_path(name))
    }

    pub fn remove_entry(&self, name: Name) -> io::Result<()> {
        match fs::remove_file(self.entry_path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn usage(&self, name: Name) -> Option<Usage> {
        let path = self.entry_path(name);
        let found = fs::symlink_metadata(&path).ok()?;
        found.is_file().then_some(Usage {
            last_used: found.modified().ok()?,
            name,
            size: private::size_on_disk(&path, &found),
        })
    }

    /// Visits every entry, in whatever format it is.
    pub fn scan(&self, mut visit: impl FnMut(Usage)) -> io::Result<()> {
        for file in fs::read_dir(&self.path)? {
            let name = Name::from_str_radix(&file?.file_name().to_string_lossy(), 16);
            if let Some(usage) = name.ok().and_then(|name| self.usage(name)) {
                visit(usage);
            }
        }
        Ok(())
    }

    fn entry_path(&self, name: Name) -> PathBuf {
        self.path.join(format!("{name:016x}"))
    }

    /// Checks the file itself, since in a shared parent another user could replace the directory.
    fn open(&self, path: &Path, create: bool) -> io::Result<(File, Metadata)> {
        let file = private::open(read_write().create(create), path)?;
        let found = file.metadata()?;
        private::check(path, &found)?;
        Ok((file, found))
    }
}

fn read_write() -> fs::OpenOptions {
    File::options().read(true).write(true).clone()
}
