//! What TensorFlow does in place of a null slot, call for call, with its faults kept.
//!
//! Each default works on the caller's URI, and each primitive translates its own argument.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use crate::error::code_of;
use crate::raw::Slot;
use crate::{Code, Error, Host, Reply, Result, Undeleted, os, uri};

const COPY_CHUNK: usize = 128 * 1024;

/// How often a copy makes sure that it has not run past the end of its source.
const COPY_AUDIT: u64 = 256 * 1024 * 1024;

pub(crate) fn is_directory(host: &Host, uri: &OsStr) -> Result<()> {
    host.path_exists(uri)?;
    if host.stat(uri)?.is_directory {
        Ok(())
    } else {
        Err(not_a_directory(uri))
    }
}

fn not_a_directory(uri: &OsStr) -> Error {
    let message = format!("{uri:?} is not a directory");
    Error::new(Code::FailedPrecondition, message)
}

pub(crate) fn file_size(host: &Host, uri: &OsStr) -> Result<u64> {
    let stat = host.stat(uri)?;
    if stat.is_directory {
        let message = format!("{uri:?} is a directory");
        return Err(Error::new(Code::FailedPrecondition, message));
    }
    Ok(stat.length as u64)
}

/// Asks each scheme about its own URIs, and restores their order.
pub(crate) fn paths_exist(
    host: &Host,
    uris: &[impl AsRef<OsStr>],
    with_statuses: bool,
) -> (bool, Vec<Result<()>>) {
    let mut by_scheme: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, uri) in uris.iter().map(AsRef::as_ref).enumerate() {
        let scheme = uri::scheme(uri.as_encoded_bytes());
        by_scheme.entry(scheme).or_default().push((index, uri));
    }
    let mut all = true;
    let mut statuses = BTreeMap::new();
    for group in by_scheme.into_values() {
        let (indices, uris): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let (exist, answers) = paths_exist_in_scheme(host, &uris, with_statuses)
            .unwrap_or_else(|error| (false, vec![Err(error); uris.len()]));
        all &= exist;
        if with_statuses {
            statuses.extend(indices.into_iter().zip(answers));
        } else if !all {
            break;
        }
    }
    (all, statuses.into_values().collect())
}

fn paths_exist_in_scheme(
    host: &Host,
    uris: &[&OsStr],
    with_statuses: bool,
) -> Result<(bool, Vec<Result<()>>)> {
    let filesystem = host.route(uris[0])?;
    if filesystem.has(Slot::PathsExist) {
        let paths = uris.iter().map(|uri| host.translate(uri));
        return filesystem.paths_exist(&paths.collect::<Result<Vec<_>>>()?, with_statuses);
    }
    let mut answers = uris.iter().map(|uri| host.path_exists(uri));
    if with_statuses {
        let answers: Vec<_> = answers.collect();
        Ok((answers.iter().all(Result::is_ok), answers))
    } else {
        Ok((answers.all(|answer| answer.is_ok()), Vec::new()))
    }
}

pub(crate) fn create_dir_all(host: &Host, uri: &[u8]) -> Result<()> {
    let mut level = uri;
    let mut missing = Vec::new();
    while !uri::split(level).1.is_empty() {
        let entry = &text(level);
        if host.exists(entry)? {
            match host.is_directory(entry) {
                Ok(()) => break,
                Err(error) if error.code() == Code::Unimplemented => return Err(error),
                Err(_) => return Err(not_a_directory(entry)),
            }
        }
        let (parent, name) = uri::parent_and_name(level);
        if parent == level {
            let call = format!("path_exists({entry:?})");
            return Err(host.endless(call, "denied that the root exists, in a recursive create"));
        }
        missing.extend((!name.is_empty()).then_some(name));
        level = parent;
    }
    let mut built = level.to_vec();
    for name in missing.into_iter().rev() {
        built = uri::join(&built, name);
        match host.create_dir(text(&built)) {
            Err(error) if error.code() != Code::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn delete_all(host: &Host, root: &OsStr) -> Reply<Undeleted> {
    let mut status = Ok(());
    // Keeps the first error, and says how much to add to a counter.
    let mut count = |outcome: Result<()>| {
        let failed = outcome.is_err();
        if status.is_ok() {
            status = outcome;
        }
        u64::from(failed)
    };
    let mut value = Undeleted {
        files: 0,
        dirs: count(host.path_exists(root)),
    };
    if value.dirs > 0 {
        return Reply { value, status };
    }
    if host.is_directory(root).is_err() {
        value.files = count(host.delete_file(root));
        return Reply { value, status };
    }

    let mut directories = vec![root.to_owned()];
    let mut visited = 0;
    while let Some(directory) = directories.get(visited).cloned() {
        visited += 1;
        let Ok(names) = host.children(&directory).into_result().map_err(|error| {
            value.dirs += count(Err(error));
        }) else {
            continue;
        };
        for name in names {
            let child = join(&directory, &name);
            if host.is_directory(&child).is_ok() {
                directories.push(child);
            } else {
                value.files += count(host.delete_file(&child));
            }
        }
    }
    for directory in directories.iter().rev() {
        value.dirs += count(host.delete_dir(directory));
    }
    Reply { value, status }
}

pub(crate) fn copy(host: &Host, from: &OsStr, to: &OsStr) -> Result<()> {
    let reader = host.open_read(from)?;
    let mut writer = if host.is_directory(to).is_ok() {
        let name = uri::parent_and_name(from.as_encoded_bytes()).1;
        host.open_write(join(to, &text(name)))?
    } else {
        host.open_write(to)?
    };
    let mut offset = 0;
    loop {
        let Reply { value, status } = reader.read(offset, COPY_CHUNK);
        let at_end = code_of(&status) == Some(Code::OutOfRange);
        if !at_end {
            status?;
        }
        if value.is_empty() {
            writer.append_null()?;
        } else {
            writer.append(&value)?;
        }
        if at_end {
            return writer.close();
        }
        offset += value.len() as u64;
        if value.is_empty()
            || offset % COPY_AUDIT == 0 && host.file_size(from).is_ok_and(|size| size < offset)
        {
            let call = format!("read of {from:?}");
            return Err(host.endless(call, "never reported the end of the file, in a copy"));
        }
    }
}

pub(crate) fn glob(host: &Host, pattern: &[u8]) -> Vec<OsString> {
    let has_wildcard = |part: &[u8]| part.iter().any(|byte| b"*?[\\".contains(byte));
    if !has_wildcard(pattern) {
        let uri = &text(pattern);
        return Vec::from_iter(host.path_exists(uri).is_ok().then(|| uri.to_owned()));
    }

    // The pattern and its ancestors, up to the deepest one without a wildcard.
    let mut levels = Vec::new();
    let mut base = pattern.strip_suffix(b"/").unwrap_or(pattern);
    while has_wildcard(base) {
        let parent = uri::parent_and_name(base).0;
        if parent == base {
            return Vec::new();
        }
        levels.push(base);
        base = parent;
    }

    let mut found = vec![text(base)];
    while let Some(level) = levels.pop() {
        let children = found.iter().flat_map(|parent| {
            let listing = host.children(parent);
            let denied = code_of(&listing.status) == Some(Code::PermissionDenied);
            let names = if denied { Vec::new() } else { listing.value };
            names.into_iter().map(move |name| join(parent, &name))
        });
        found = children
            .filter(|child| os::fnmatch(level, child.as_encoded_bytes()))
            .filter(|child| match code_of(&host.is_directory(child)) {
                None => true,
                Some(Code::Cancelled) => false,
                Some(_) => levels.is_empty(),
            })
            .collect();
    }
    found
}

fn join(parent: &OsStr, name: &OsStr) -> OsString {
    os::os_string(uri::join(
        parent.as_encoded_bytes(),
        name.as_encoded_bytes(),
    ))
}

fn text(bytes: &[u8]) -> OsString {
    os::os_string(bytes.to_vec())
}
