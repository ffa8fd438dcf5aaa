//! The slots that open a file. The host cleans up a handle only if its slot succeeded.

use tf_plugin_sys::{TF_RandomAccessFile, TF_ReadOnlyMemoryRegion, TF_Status, TF_WritableFile};

use super::reader::Reader;
use super::region::Region;
use super::request::{Fs, Path, Request};
use super::status::Failure;
use super::writer::{Durability, Writer};
use super::{memory, writer_slots};
use crate::{Filesystem, Result, Uri, WritableFile};

pub(super) unsafe extern "C" fn read(
    filesystem: Fs,
    path: Path,
    file: *mut TF_RandomAccessFile,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let handle = to_read(&request, "open", |fs, uri| {
        Reader::open(request.mount, fs, uri)
    });
    // SAFETY: the host's promise.
    unsafe { memory::set(file, handle.map(Reader::into_handle).unwrap_or_default()) };
}

pub(super) unsafe extern "C" fn region(
    filesystem: Fs,
    path: Path,
    region: *mut TF_ReadOnlyMemoryRegion,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    let request = unsafe { Request::new(filesystem, path, status) };
    let handle = to_read(&request, "map", |fs, uri| {
        Region::open(request.mount, fs, uri)
    });
    // SAFETY: the host's promise.
    unsafe { memory::set(region, handle.map(Region::into_handle).unwrap_or_default()) };
}

pub(super) unsafe extern "C" fn write(
    filesystem: Fs,
    path: Path,
    file: *mut TF_WritableFile,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    unsafe {
        let request = Request::new(filesystem, path, status);
        memory::set(
            file,
            to_write(
                &request,
                "create",
                Filesystem::open_write,
                Durability::Flushed,
            ),
        );
    }
}

pub(super) unsafe extern "C" fn append(
    filesystem: Fs,
    path: Path,
    file: *mut TF_WritableFile,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    unsafe {
        let request = Request::new(filesystem, path, status);
        memory::set(
            file,
            to_write(
                &request,
                "append to",
                Filesystem::open_append,
                Durability::Buffered,
            ),
        );
    }
}

fn to_read<T>(
    request: &Request<'_>,
    operation: &'static str,
    open: impl FnOnce(&dyn Filesystem, Uri<'_>) -> Result<T>,
) -> Option<T> {
    let opened = request.attempt(operation, open);
    request
        .status
        .report(opened.map_err(Failure::never_end_of_file))
}

/// A new file has nothing to lose yet, but a writer that appends may hold the old contents.
fn to_write(
    request: &Request<'_>,
    operation: &'static str,
    open: fn(&dyn Filesystem, Uri<'_>) -> Result<Box<dyn WritableFile>>,
    durability: Durability,
) -> TF_WritableFile {
    let writer = request.run(operation, |fs, uri| {
        Ok(Writer::new(request.mount, uri, open(fs, uri)?, durability))
    });
    writer.map(writer_slots::into_handle).unwrap_or_default()
}
