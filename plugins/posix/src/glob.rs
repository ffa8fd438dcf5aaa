//! Globs a level at a time, on several threads, and matches names in the kernel's own buffer.

use std::io;
use std::mem::MaybeUninit;

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;
use tf_plugin_sdk::Segment;
use tf_plugin_sdk::prelude::*;

use crate::os;
use crate::parallel::in_shares;

pub fn glob(pattern: &Pattern) -> Result<Vec<UriBuf>> {
    let segments = pattern.segments();
    let mut found = vec![pattern.base().to_buf()];
    for (level, segment) in segments.iter().enumerate() {
        let is_last = level + 1 == segments.len();
        let shares = in_shares(&found, |directories| search(directories, segment, is_last));
        found.clear();
        for share in shares {
            found.append(&mut share?);
        }
    }
    Ok(found)
}

fn search(directories: &[UriBuf], segment: &Segment, is_last: bool) -> Result<Vec<UriBuf>> {
    let mut buffer = Box::new_uninit_slice(32 << 10);
    let mut found = Vec::new();
    for directory in directories.iter().map(UriBuf::as_uri) {
        // The next listing shows whether this directory is there, so its parent can be unreadable.
        if let Some(name) = segment.as_literal().filter(|_| !is_last) {
            found.push(directory.join(name));
            continue;
        }
        let start = found.len();
        let visit = |name: &[u8], kind| {
            let may_lead_on = matches!(
                kind,
                FileType::Directory | FileType::Symlink | FileType::Unknown
            );
            if (is_last || may_lead_on) && segment.matches(name) {
                found.push(directory.join(name));
            }
        };
        for_each_entry(directory, &mut buffer, visit).map_err(|error| error.at(directory))?;
        // The SDK sorts the whole result, which is quick if each part is in order already.
        found[start..].sort_unstable();
    }
    Ok(found)
}

/// What is missing, no directory or a loop of links has no entries. Any other failure is an error.
fn for_each_entry(
    uri: Uri<'_>,
    buffer: &mut [MaybeUninit<u8>],
    mut visit: impl FnMut(&[u8], FileType),
) -> Result<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let listed = rustix::fs::open(uri.local_path()?, flags, Mode::empty()).and_then(|directory| {
        os::for_each_entry(&directory, buffer, |name, kind| match name.to_bytes() {
            b"." | b".." => {}
            name => visit(name, kind),
        })
    });
    match listed {
        Ok(()) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(()),
        Err(error) => Err(io::Error::from(error).into()),
    }
}
