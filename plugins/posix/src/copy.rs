//! Copies into a temporary file and renames it, so that a failure leaves the destination alone.
//!
//! Where that cannot be done and a plain write can, the copy is made in place.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tf_plugin_sdk::prelude::*;

use crate::{hints, os};

/// A file to copy, and what `stat` said of it.
pub struct Source<'a>(pub &'a File, pub &'a Metadata);

pub fn copy(source: &Source<'_>, to: Uri<'_>) -> Result<()> {
    let path = to.local_path()?;
    let outcome = match fs::metadata(path) {
        Ok(old) if is_same_file(&old, source.1) => Ok(()),
        Ok(old) => source.replace(path, &old),
        Err(error) if error.kind() == ErrorKind::NotFound => source.create(&follow_links(path)),
        Err(error) => Err(error),
    };
    outcome.map_err(|error| Error::from(error).at(to))
}

/// Why a copy through a temporary file failed.
enum Failure {
    /// The file could not be made or renamed: in a directory that is read-only or sticky, say, or
    /// over a mount point.
    Placing(io::Error),
    Writing(io::Error),
}

impl Source<'_> {
    fn create(&self, path: &Path) -> io::Result<()> {
        let Source(_, original) = self;
        let write =
            |file: &File| hints::with_room(file, 0, original.len(), || self.copy_into(file));
        match through_temporary(path, original, write) {
            Ok(()) => Ok(()),
            Err(Failure::Writing(error)) => Err(error),
            Err(Failure::Placing(error)) => {
                self.rewind_or(error)?;
                let mut options = OpenOptions::new();
                options.write(true).mode(original.mode() & 0o777);
                let file = options.create_new(true).open(path)?;
                let written = self.copy_into(&file).and_then(|()| close(file));
                written.inspect_err(|_| drop(fs::remove_file(path)))
            }
        }
    }

    fn replace(&self, path: &Path, old: &Metadata) -> io::Result<()> {
        // A rename alone would replace a file that the user may not write to.
        let destination = OpenOptions::new().write(true).open(path)?;
        if !old.is_file() {
            return self
                .copy_into(&destination)
                .and_then(|()| close(destination));
        }
        // A link in /proc can lead to a file that has no name.
        let target = follow_links(path);
        if !fs::metadata(&target).is_ok_and(|found| is_same_file(&found, old)) {
            return self.overwrite(path, destination, None);
        }
        // No `with_room`: ext4 writes a replacement out before the rename only if it is unallocated.
        let write = |file: &File| {
            // It keeps its owner and mode where we may set them; not every mount lets us.
            let _ = fchown(file, Some(old.uid()), Some(old.gid()));
            let _ = file.set_permissions(permissions_of(old));
            self.copy_into(file)
        };
        match through_temporary(&target, old, write) {
            Ok(()) => Ok(()),
            Err(Failure::Writing(error)) if !is_lack_of_space(&error) => Err(error),
            // There may be room for either file, and not for both.
            Err(Failure::Placing(error) | Failure::Writing(error)) => {
                let shortage = Some(self.rewind_or(error)?).filter(is_lack_of_space);
                self.overwrite(path, destination, shortage)
            }
        }
    }

    /// Makes sure of the space before it touches the old contents. Where the filesystem cannot,
    /// it goes ahead unless there has been a `shortage`.
    fn overwrite(
        &self,
        path: &Path,
        mut file: File,
        shortage: Option<io::Error>,
    ) -> io::Result<()> {
        let len = self.1.len();
        let room = os::reserve(&file, 0, len);
        if room.as_ref().is_err_and(|error| !is_lack_of_space(error)) {
            shortage.map_or(Ok(()), Err)?;
            drop(file);
            let file = File::create(path)?;
            return self.copy_into(&file).and_then(|()| close(file));
        }
        let copied = room.and_then(|()| self.copy_into(&file));
        copied.inspect_err(|_| hints::release_unwritten(&file, len))?;
        let end = file.stream_position()?;
        file.set_len(end).and_then(|()| close(file))
    }

    /// `io::copy` stays inside the kernel, through `copy_file_range`.
    fn copy_into(&self, mut destination: &File) -> io::Result<()> {
        io::copy(&mut { self.0 }, &mut destination).map(drop)
    }

    /// A pipe cannot be read twice, and then the first attempt's error stands.
    fn rewind_or(&self, error: io::Error) -> io::Result<io::Error> {
        match { self.0 }.rewind() {
            Ok(()) => Ok(error),
            Err(_) => Err(error),
        }
    }
}

fn through_temporary(
    path: &Path,
    like: &Metadata,
    write: impl FnOnce(&File) -> io::Result<()>,
) -> Result<(), Failure> {
    let (file, temporary) = tempfile::Builder::new()
        .prefix(".tf-plugin-")
        .permissions(permissions_of(like))
        .tempfile_in(path.parent().unwrap_or(path))
        .map_err(Failure::Placing)?
        .into_parts();
    let written = write(&file).and_then(|()| close(file));
    written.map_err(Failure::Writing)?;
    (temporary.persist(path)).map_err(|failure| Failure::Placing(failure.error))
}

/// Unlike `Drop`, this reports a failure.
fn close(file: File) -> io::Result<()> {
    Ok(Box::new(file).close()?)
}

fn permissions_of(file: &Metadata) -> Permissions {
    Permissions::from_mode(file.mode() & 0o777)
}

fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

fn is_lack_of_space(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// Writing to a link writes to its target, which need not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    // The kernel's limit. A longer chain has already failed in `fs::metadata`.
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_LINKS + 1).last().unwrap_or_default()
}
