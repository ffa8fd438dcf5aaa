//! Recursive deletion through directory descriptors.
//!
//! Each directory is opened relative to its parent with `O_NOFOLLOW`, so the walk stays inside the
//! tree even if a directory is swapped for a link meanwhile, and no path outgrows `PATH_MAX`.

use std::ffi::{CStr, CString};
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, fstat, openat, unlinkat};
use rustix::io::Errno;
use rustix::path::Arg;
use tf_plugin_sdk::prelude::*;

use crate::os;
use crate::parallel::{LEAST_SHARE, in_shares};

/// How many levels keep their descriptor. Higher ones are opened again on the way back up.
///
/// With one, a directory that can be read but not searched would have no way back.
const OPEN_LEVELS: usize = 2;

pub fn delete_all(uri: Uri<'_>) -> Result<(), DeleteError> {
    let path = uri.local_path()?;
    if !std::fs::symlink_metadata(path)?.is_dir() {
        return std::fs::remove_file(path).map_err(|error| DeleteError::new(error.into(), 1, 0));
    }
    let mut walk = Walk::new(uri, CWD);
    walk.enter(path.into_c_str().map_err(io::Error::from)?.into_owned());
    let mut uses_threads = true;
    while let Some(level) = walk.levels.last() {
        if uses_threads && level.subdirectories.len() >= 2 * LEAST_SHARE {
            uses_threads = walk.share_out();
        }
        walk.step();
    }
    walk.failure.map_or(Ok(()), Err)
}

struct Walk<'a> {
    root: Uri<'a>,
    /// The directory that holds the first level.
    base: BorrowedFd<'a>,
    /// The directories from the root down to the present one.
    levels: Vec<Level>,
    buffer: Box<[MaybeUninit<u8>]>,
    failure: Option<DeleteError>,
}

struct Level {
    /// Relative to the level above. That of the tree's root is absolute.
    name: CString,
    directory: Directory,
    subdirectories: Vec<CString>,
}

enum Directory {
    Open(OwnedFd),
    /// With its device and inode, to know it again.
    Closed(Box<Stat>),
}

impl<'a> Walk<'a> {
    fn new(root: Uri<'a>, base: BorrowedFd<'a>) -> Self {
        Self {
            root,
            base,
            levels: Vec::new(),
            buffer: Box::new_uninit_slice(32 << 10),
            failure: None,
        }
    }

    fn step(&mut self) {
        let next = self
            .levels
            .last_mut()
            .map(|level| &mut level.subdirectories);
        match next.and_then(Vec::pop) {
            Some(name) => self.enter(name),
            None => self.leave(),
        }
    }

    /// Deletes the present level's subdirectories on several threads, with a walk for each.
    ///
    /// It returns whether all went. The rest are left for this walk, which counts what cannot go,
    /// and which may succeed alone where the threads ran out of descriptors.
    fn share_out(&mut self) -> bool {
        let level = self.levels.last_mut();
        let names = level.map_or_else(Vec::new, |level| mem::take(&mut level.subdirectories));
        let (root, base) = (self.root, self.present());
        let resists = |name: &&CString| {
            let mut walk = Walk::new(root, base);
            walk.enter((*name).clone());
            while !walk.levels.is_empty() && walk.failure.is_none() {
                walk.step();
            }
            walk.failure.is_some()
        };
        let delete = |share: &[CString]| Vec::from_iter(share.iter().filter(resists).cloned());
        let left = in_shares(&names, delete).concat();
        let is_done = left.is_empty();
        if let Some(level) = self.levels.last_mut() {
            level.subdirectories = left;
        }
        is_done
    }

    /// Opens a directory and deletes all but its subdirectories.
    fn enter(&mut self, name: CString) {
        let directory = match open_directory(self.present(), &name) {
            Ok(directory) => directory,
            // It has become a file or a link since it was listed.
            Err(Errno::NOTDIR | Errno::LOOP) => {
                let result = unlinkat(self.present(), &name, AtFlags::empty());
                return self.record(result, &name, (1, 0));
            }
            // An empty directory can go even if it cannot be read.
            Err(error) => {
                let result = unlinkat(self.present(), &name, AtFlags::REMOVEDIR).or(Err(error));
                return self.record(result, &name, (0, 1));
            }
        };
        let (mut subdirectories, mut failures) = (Vec::new(), Vec::new());
        let listed = os::for_each_entry(&directory, &mut self.buffer, |name, kind| {
            let result = match kind {
                _ if name == c"." || name == c".." => Ok(()),
                FileType::Directory => Err(Errno::ISDIR),
                _ => unlinkat(&directory, name, AtFlags::empty()),
            };
            match result {
                Ok(()) => {}
                Err(Errno::ISDIR) => subdirectories.push(name.to_owned()),
                // macOS says this of a directory.
                Err(Errno::PERM) if kind == FileType::Unknown => subdirectories.push(name.into()),
                Err(error) => failures.push((error, name.to_owned(), 1)),
            }
        });
        failures.extend(listed.err().map(|error| (error, CString::default(), 0)));
        self.levels.push(Level {
            name,
            directory: Directory::Open(directory),
            subdirectories,
        });
        for (error, name, files) in failures {
            self.record(Err(error), &name, (files, 0));
        }
        if let Some(high) = self.levels.iter_mut().nth_back(OPEN_LEVELS) {
            high.directory.close();
        }
    }

    /// Goes up a level and removes the directory that it left.
    fn leave(&mut self) {
        if let [.., parent, child] = &mut *self.levels
            && let Err(error) = parent.directory.reopen_above(&child.directory)
        {
            let left = self.levels.len() as u64;
            self.record(Err(error), c"", (0, left));
            return self.levels.clear();
        }
        if let Some(Level { name, .. }) = self.levels.pop() {
            let result = unlinkat(self.present(), &name, AtFlags::REMOVEDIR);
            self.record(result, &name, (0, 1));
        }
    }

    fn present(&self) -> BorrowedFd<'_> {
        match self.levels.last().map(|level| &level.directory) {
            Some(Directory::Open(directory)) => directory.as_fd(),
            Some(Directory::Closed(..)) => unreachable!("the deepest level is always open"),
            None => self.base,
        }
    }

    fn record(&mut self, result: Result<(), Errno>, name: &CStr, (files, dirs): (u64, u64)) {
        // What someone else deleted is gone all the same.
        let Some(error) = result.err().filter(|&error| error != Errno::NOENT) else {
            return;
        };
        let mut failure = self.failure.take().unwrap_or_else(|| {
            let error = Error::from(io::Error::from(error)).at(self.uri_of(name).as_uri());
            DeleteError::new(error, 0, 0)
        });
        failure.undeleted_files += files;
        failure.undeleted_dirs += dirs;
        self.failure = Some(failure);
    }

    fn uri_of(&self, name: &CStr) -> UriBuf {
        let names = self.levels.iter().map(|level| &*level.name).chain([name]);
        let relative: Vec<_> = names.skip(1).map(CStr::to_bytes).collect();
        self.root.join(relative.join(&b'/'))
    }
}

impl Directory {
    fn close(&mut self) {
        if let Self::Open(directory) = self
            && let Ok(stat) = fstat(directory)
        {
            *self = Self::Closed(Box::new(stat));
        }
    }

    fn reopen_above(&mut self, child: &Self) -> Result<(), Errno> {
        if let (Self::Closed(known), Self::Open(child)) = (&*self, child) {
            let directory = open_directory(child, c"..").or(Err(Errno::STALE))?;
            let stat = fstat(&directory)?;
            // The subtree was moved, and what is above it now is not ours to delete.
            if (stat.st_dev, stat.st_ino) != (known.st_dev, known.st_ino) {
                return Err(Errno::STALE);
            }
            *self = Self::Open(directory);
        }
        Ok(())
    }
}

fn open_directory(parent: impl AsFd, name: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}
