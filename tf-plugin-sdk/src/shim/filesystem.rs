//! The table `TF_FilesystemOps`, and its slots that work on names.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::Arc;

use tf_plugin_sys::{TF_FileStatistics, TF_Filesystem, TF_FilesystemOps, TF_Status};

use super::guard::{Call, guard, guard_and_log};
use super::memory::{self, borrow_array, borrow_string, hand_over_string, hand_over_strings};
use super::mount::Mount;
use super::request::{Fs, Path, Request, mount};
use super::{opening, queries};
use crate::{Entry, Error, Filesystem, Uri, defaults};

/// Every slot that the host calls is filled, so that none of its defaults applies.
pub(super) fn ops() -> TF_FilesystemOps {
    TF_FilesystemOps {
        cleanup: Some(cleanup),
        new_random_access_file: Some(opening::read),
        new_writable_file: Some(opening::write),
        new_appendable_file: Some(opening::append),
        new_read_only_memory_region_from_file: Some(opening::region),
        create_dir: Some(create_dir),
        recursively_create_dir: Some(create_dir_all),
        delete_file: Some(delete_file),
        delete_dir: Some(delete_dir),
        delete_recursively: Some(delete_all),
        rename_file: Some(rename),
        copy_file: Some(copy),
        path_exists: Some(path_exists),
        paths_exist: Some(paths_exist),
        stat: Some(stat),
        is_directory: Some(is_directory),
        get_file_size: Some(file_size),
        translate_name: Some(translate_name),
        get_children: Some(list),
        get_matching_paths: Some(glob),
        flush_caches: Some(flush_caches),
        ..Default::default()
    }
}

/// The host calls this only when the scheme turns out to be taken.
unsafe extern "C" fn cleanup(filesystem: *mut TF_Filesystem) {
    // SAFETY: the host's promise, and `init` stores a boxed `Arc<Mount>`.
    let mount = unsafe { Box::from_raw((*filesystem).plugin_filesystem.cast::<Arc<Mount>>()) };
    guard_and_log(Call::Named("drop the filesystem"), || {
        drop(mount);
        Ok(())
    });
}

/// Unlike the host's default, this keeps the scheme and the authority. It cannot fail, and a null
/// result would abort the host, so what is no URI goes on unchanged for the operation to refuse.
unsafe extern "C" fn translate_name(filesystem: Fs, name: Path) -> *mut c_char {
    // SAFETY: the host's promise.
    let (mount, name) = unsafe { (mount(filesystem), borrow_string(name)) };
    match mount.parse_uri("translate", name) {
        Ok(uri) => hand_over_string(&mount.spell(uri.as_uri().as_bytes())),
        Err(_) => hand_over_string(name),
    }
}

unsafe extern "C" fn flush_caches(filesystem: Fs) {
    // SAFETY: the host's promise.
    let mount = unsafe { mount(filesystem) };
    guard_and_log(Call::Named("flush the caches"), || {
        mount.provider.flush_caches();
        Ok(())
    });
}

unsafe extern "C" fn create_dir(filesystem: Fs, path: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    request.run("create the directory", Filesystem::create_dir);
}

unsafe extern "C" fn create_dir_all(filesystem: Fs, path: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    request.run("create the directories", Filesystem::create_dir_all);
}

unsafe extern "C" fn delete_file(filesystem: Fs, path: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    request.run_and_warn("delete", Filesystem::delete_file);
}

unsafe extern "C" fn delete_dir(filesystem: Fs, path: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    request.run_and_warn("delete the directory", Filesystem::delete_dir);
}

/// The host copies out both counters, which arrive uninitialised, so every path writes them.
unsafe extern "C" fn delete_all(
    filesystem: Fs,
    path: Path,
    undeleted_files: *mut u64,
    undeleted_dirs: *mut u64,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let mut left_by_failure = (0, 1);
    let deleted = request.run("delete the tree", |fs, uri| {
        fs.delete_all(uri).map_err(|failure| {
            left_by_failure = (failure.undeleted_files, failure.undeleted_dirs);
            failure.error
        })
    });
    let (files, dirs) = deleted.map_or(left_by_failure, |()| (0, 0));
    // SAFETY: the host's promise.
    unsafe {
        memory::set(undeleted_files, files);
        memory::set(undeleted_dirs, dirs);
    }
}

unsafe extern "C" fn rename(filesystem: Fs, from: Path, to: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let (request, to) = unsafe { (Request::new(filesystem, from, status), borrow_string(to)) };
    request.run_between("rename", to, queries::rename);
}

unsafe extern "C" fn copy(filesystem: Fs, from: Path, to: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let (request, to) = unsafe { (Request::new(filesystem, from, status), borrow_string(to)) };
    request.run_between("copy", to, queries::copy);
}

/// Many of the host's callers take any failure for "no", and one then overwrites the file.
unsafe extern "C" fn path_exists(filesystem: Fs, path: Path, status: *mut TF_Status) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    request.run_and_warn("stat", Filesystem::exists);
}

/// `statuses` is null if the caller wants only the overall answer.
unsafe extern "C" fn paths_exist(
    filesystem: Fs,
    paths: *mut *mut c_char,
    count: c_int,
    statuses: *mut *mut TF_Status,
) -> bool {
    let count = usize::try_from(count).unwrap_or(0);
    // SAFETY: the host's promise.
    let (paths, statuses) = unsafe { (borrow_array(paths, count), borrow_array(statuses, count)) };
    let mut answers = paths.iter().enumerate().map(|(index, &path)| {
        let status = statuses.get(index).copied().unwrap_or(ptr::null_mut());
        // SAFETY: the host's promise.
        let request = unsafe { Request::new(filesystem, path, status) };
        request.run_and_warn("stat", Filesystem::exists).is_some()
    });
    if statuses.is_empty() {
        answers.all(|exists| exists)
    } else {
        answers.filter(|exists| !exists).count() == 0
    }
}

unsafe extern "C" fn stat(
    filesystem: Fs,
    path: Path,
    statistics: *mut TF_FileStatistics,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    if let Some(found) = request.run("stat", |fs, uri| queries::statistics(&fs.stat(uri)?)) {
        // SAFETY: the host's promise.
        unsafe { memory::set(statistics, found) };
    }
}

/// The host ignores the result and reads the status alone, so a file must be an error. With the
/// header's OK and false, every file would pass for a directory.
unsafe extern "C" fn is_directory(filesystem: Fs, path: Path, status: *mut TF_Status) -> bool {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let check = |fs: &dyn Filesystem, uri: Uri<'_>| match fs.is_dir(uri)? {
        true => Ok(()),
        false => Err(Error::not_a_directory(uri)),
    };
    request.run_and_warn("stat", check).is_some()
}

/// The host keeps the result even after an error, as an unsigned size, so that is 0 and not -1.
unsafe extern "C" fn file_size(filesystem: Fs, path: Path, status: *mut TF_Status) -> i64 {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let size = request.run("get the size of", |fs, uri| {
        queries::signed_length(defaults::stat_file(fs, uri)?.len())
    });
    size.unwrap_or(0)
}

type Names = *mut *mut c_char;

unsafe extern "C" fn list(
    filesystem: Fs,
    path: Path,
    out: *mut Names,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let names = request.run("list", |fs, uri| {
        hand_over_strings(defaults::list(fs, uri)?.iter().map(Entry::name))
    });
    // SAFETY: the host's promise.
    unsafe { return_names(names, out) }
}

/// This is the one slot whose argument the host does not translate.
unsafe extern "C" fn glob(
    filesystem: Fs,
    pattern: Path,
    out: *mut Names,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, pattern, status) };
    let names = if request.path.is_empty() {
        request.status.report(guard(Call::Named("glob"), || {
            hand_over_strings([].into_iter())
        }))
    } else {
        request.run("glob", |fs, uri| {
            let matches = match queries::glob(fs, &request.mount.parse_pattern(request.path)?) {
                // Like a missing directory it holds no matches, but the user should know why.
                Err(error) if error.is_missing_store() => {
                    request.warn(&Call::On("glob", uri).failure(error));
                    Vec::new()
                }
                matches => matches?,
            };
            let matches: Vec<_> = matches.iter().map(|uri| request.mount.spell(uri)).collect();
            hand_over_strings(matches.iter().map(|uri| &**uri))
        })
    };
    // SAFETY: the host's promise.
    unsafe { return_names(names, out) }
}

/// The host frees a list whenever the count is not negative, whatever the status.
///
/// # Safety
///
/// `out` is valid for writes.
unsafe fn return_names(names: Option<(Names, c_int)>, out: *mut Names) -> c_int {
    let (names, count) = names.unwrap_or((ptr::null_mut(), -1));
    // SAFETY: the caller's promise.
    unsafe { memory::set(out, names) };
    count
}
