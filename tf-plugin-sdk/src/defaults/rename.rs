//! Renaming by copying first and deleting afterwards, so that the data is always somewhere.

use super::checks::{Transfer, check_rename};
use super::copy::{discard, temporary_beside};
use super::delete::{delete_unless_directory, unless_missing};
use super::steps::list;
use crate::{Code, Entry, EntryKind, Error, Filesystem, Result, Uri, UriBuf};

/// The default of [`Filesystem::rename`].
pub fn rename(fs: &(impl Filesystem + ?Sized), from: Uri<'_>, to: Uri<'_>) -> Result<()> {
    let Some(Transfer {
        source,
        destination,
    }) = check_rename(fs, from, to)?
    else {
        return Ok(());
    };
    if source.is_dir() {
        rename_directory(fs, from, to, destination.is_some())
    } else if destination == Some(source) {
        rename_through_temporary(fs, from, to)
    } else {
        fs.copy(from, to)?;
        fs.delete_file(from).map_err(|error| error.at(from))
    }
}

/// For two names that may be one file, where deleting the source would delete the copy too.
fn rename_through_temporary(
    fs: &(impl Filesystem + ?Sized),
    from: Uri<'_>,
    to: Uri<'_>,
) -> Result<()> {
    let temporary = temporary_beside(to);
    let temporary = temporary.as_uri();
    fs.copy(from, temporary)?;
    let moved = fs.delete_file(from).and_then(|()| fs.copy(temporary, to));
    if let Err(error) = &moved
        && fs.stat(from).is_err()
        && fs.copy(temporary, from).is_err()
    {
        let message = format!("the file could not be put back, and is in {temporary}");
        return Err(error.clone().context(message));
    }
    discard(fs, temporary);
    moved
}

fn rename_directory(
    fs: &(impl Filesystem + ?Sized),
    from: Uri<'_>,
    to: Uri<'_>,
    replaces: bool,
) -> Result<()> {
    let moves = plan(fs, from, to)?;
    let to_copy = &moves[usize::from(replaces)..];
    for (copied, step) in to_copy.iter().enumerate() {
        if let Err(error) = step.copy(fs) {
            // Another process that makes the same rename may have left these as the only copies.
            let check = |step: &Move| fs.stat(step.from.as_uri()).map(drop);
            match moves.iter().try_for_each(check).map_err(|it| it.code()) {
                Ok(()) => {}
                Err(Code::NotFound) => {
                    let message = format!("part of the source has gone, so {to} is kept");
                    return Err(Error::new(Code::Aborted, message).with_source(error));
                }
                Err(_) => return Err(error.context(format!("part of {to} may remain"))),
            }
            for step in to_copy[..copied].iter().rev() {
                if let Err(error) = delete(fs, step.to.as_uri(), step.is_dir) {
                    log::warn!("could not undo part of a failed rename: {error:#}");
                }
            }
            return Err(error);
        }
    }
    // A rival whose rename failed may have taken back its copies, which have the same names.
    for Move { to: copy, .. } in &moves {
        fs.stat(copy.as_uri()).map_err(|error| match error.code() {
            Code::NotFound => {
                Error::new(Code::Aborted, format!("{copy} has gone, so {from} is kept"))
            }
            _ => error.at(copy.as_uri()),
        })?;
    }
    // A directory that may be a link is first tried as one, so that its target is left alone.
    let mut is_gone = vec![false; moves.len()];
    for (index, step) in moves.iter().enumerate() {
        is_gone[index] = step.parent.is_some_and(|parent| is_gone[parent])
            || step.may_be_link && delete_unless_directory(fs, step.from.as_uri())?;
    }
    // Only what was copied goes. A file that appeared meanwhile stays, and fails its directory.
    let mut children_first = moves.iter().zip(is_gone).rev().filter(|(_, gone)| !gone);
    children_first.try_for_each(|(step, _)| delete(fs, step.from.as_uri(), step.is_dir))
}

struct Move {
    from: UriBuf,
    to: UriBuf,
    is_dir: bool,
    /// `stat` says that it is a directory, and no listing says that it is a real one.
    may_be_link: bool,
    /// The index of the directory's move.
    parent: Option<usize>,
}

impl Move {
    fn new(
        fs: &(impl Filesystem + ?Sized),
        (from, to): (UriBuf, UriBuf),
        kind: EntryKind,
        parent: Option<usize>,
    ) -> Result<Self> {
        let is_dir = match kind {
            EntryKind::File => false,
            EntryKind::Directory => true,
            EntryKind::Unknown => fs.stat(from.as_uri())?.is_dir(),
            EntryKind::Symlink => {
                return Err(Error::unimplemented("a link cannot be moved").at(from.as_uri()));
            }
        };
        let may_be_link = is_dir && kind == EntryKind::Unknown;
        Ok(Self {
            from,
            to,
            is_dir,
            may_be_link,
            parent,
        })
    }

    fn copy(&self, fs: &(impl Filesystem + ?Sized)) -> Result<()> {
        let (from, to) = (self.from.as_uri(), self.to.as_uri());
        match self.is_dir {
            true => fs.create_dir(to).map_err(|error| error.at(to)),
            false => fs.copy(from, to).map_err(|error| error.at(from)),
        }
    }
}

/// Everything to move, each directory before its entries.
fn plan(fs: &(impl Filesystem + ?Sized), from: Uri<'_>, to: Uri<'_>) -> Result<Vec<Move>> {
    let ends = (from.to_buf(), to.to_buf());
    let mut moves = vec![Move::new(fs, ends, kind_of_directory(fs, from), None)?];
    let mut next = 0;
    while let Some(parent) = moves.get(next) {
        next += 1;
        if !parent.is_dir {
            continue;
        }
        let entries = list(fs, parent.from.as_uri())?;
        let children = entries.iter().map(|entry| {
            let ends = [&parent.from, &parent.to].map(|uri| uri.as_uri().join(entry.name()));
            Move::new(fs, ends.into(), entry.kind(), Some(next - 1))
        });
        let children = children.collect::<Result<Vec<_>>>()?;
        moves.extend(children);
    }
    Ok(moves)
}

/// `stat` follows links, so only the parent's listing can show one. It may be closed to us.
fn kind_of_directory(fs: &(impl Filesystem + ?Sized), uri: Uri<'_>) -> EntryKind {
    let siblings = uri.parent().and_then(|parent| fs.list(parent).ok());
    // An object store can hold a key and a prefix with the same name.
    let is_it =
        |entry: &&Entry| Some(entry.name()) == uri.file_name() && entry.kind() != EntryKind::File;
    let entry = siblings.iter().flatten().find(is_it);
    entry.map_or(EntryKind::Unknown, Entry::kind)
}

fn delete(fs: &(impl Filesystem + ?Sized), uri: Uri<'_>, is_dir: bool) -> Result<()> {
    let deleted = match is_dir {
        true => fs.delete_dir(uri),
        false => fs.delete_file(uri),
    };
    unless_missing(deleted).map_err(|error| error.at(uri))
}
