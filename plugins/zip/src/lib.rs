//! `zip:///data/a.zip/cat/1.png` and `zip://s3/bucket/a.zip/cat/1.png`: the members of archives.
//!
//! This is the example of a plugin that stands on other schemes. The SDK finds, opens and keeps the
//! archives, so all that is here is the format.

#![forbid(unsafe_code)]

mod member;

use tf_plugin_sdk::{Archives, FileCursor, Tree, prelude::*};
use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{System, ZipArchive};

use crate::member::Member;

export_plugin! { "zip" => |options: &Options| Archives::new(".zip", index, options) }

fn index(file: FileCursor) -> Result<Tree> {
    let archive = ZipArchive::new(file.clone()).map_err(failure)?;
    let entries = (0..archive.len()).map(|index| archive.by_index_data(index));
    let entries = entries.collect::<Result<Vec<_>, _>>().map_err(failure)?;
    let mut starts = Vec::from_iter(entries.iter().map(ZipFileEntry::header_start));
    starts.sort_unstable();

    let mut tree = Tree::new();
    for entry in &entries {
        let name = name(entry)?;
        if name.ends_with(b"/") {
            tree.add_dir(name)?;
            continue;
        }
        // Only a member's own header says how long that header is. With all the bytes up to the
        // next one, a small member is one read, and members in order are reads in sequence.
        let next = starts.get(starts.partition_point(|&start| start <= entry.header_start()));
        let end = next.copied().unwrap_or(archive.central_directory_start());
        let (member, file) = (Member::new(entry, end), file.clone());
        let metadata = Metadata::file(entry.size());
        tree.add_file(name, metadata, move || member.open(&file))?;
    }
    Ok(tree)
}

/// A name from Unix is bytes. Windows' tools may use an old code page, and backslashes.
fn name(entry: &ZipFileEntry<'_>) -> Result<Vec<u8>> {
    Ok(match entry.system() {
        System::Unix | System::OsDarwin => entry.name_raw().into(),
        _ => entry.name().map_err(failure)?.replace('\\', "/").into(),
    })
}

fn failure(error: ZipError) -> Error {
    match error {
        ZipError::UnsupportedArchive(_) => Error::wrap(Code::Unimplemented, error),
        _ => Error::wrap(Code::DataLoss, error),
    }
}
