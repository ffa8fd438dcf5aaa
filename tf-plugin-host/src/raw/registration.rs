//! `TF_InitPlugin`, and the checks that TensorFlow makes on its answer.

use std::ffi::c_int;
use std::sync::Arc;
use std::{ptr, slice};

use tf_plugin_sys::*;

use super::Filesystem;
use super::call::Monitor;
use super::handover::{Handover, Hooks};
use super::instance::Tables;
use crate::{Code, Error, Layout, Result};

/// Calls `entry`, and offers each scheme that is valid and initialises to `insert`.
pub(crate) fn register(
    entry: signature::TF_InitPlugin,
    layout: Layout,
    monitor: &Arc<Monitor>,
    mut insert: impl FnMut(String, Filesystem) -> Result<()>,
) -> Result<()> {
    let mut info = TF_FilesystemPluginInfo::default();
    let call = monitor.begin("TF_InitPlugin", format_args!(""));
    // SAFETY: the header's entry point, given a zeroed structure as TensorFlow gives it.
    unsafe { entry(&mut info) };

    let allocate = info.plugin_memory_allocate;
    let allocate = allocate.ok_or_else(|| refusal("plugin_memory_allocate is null"))?;
    let free = info.plugin_memory_free;
    let free = free.ok_or_else(|| refusal("plugin_memory_free is null"))?;
    let schemes = match (info.num_schemes, info.ops.is_null()) {
        (0, _) => &[][..],
        (_, true) => return Err(refusal("`ops` is null, which crashes TensorFlow")),
        // SAFETY: the header requires exactly `num_schemes` elements.
        (count, false) => unsafe { slice::from_raw_parts(info.ops, count) },
    };

    let hooks = Hooks::new(allocate, free, monitor);
    let mut handover = Handover::new(hooks);
    let mut offers = Vec::new();
    for ops in schemes {
        let name = if ops.scheme.is_null() {
            handover.accept(&call, "a scheme's name", ops.scheme);
            Err(Error::new(Code::InvalidArgument, "a scheme's name is null"))
        } else {
            // SAFETY: a scheme that is not null is terminated.
            let name = unsafe { handover.string(&call, "a scheme's name", ops.scheme) };
            Ok(name.to_string_lossy().into_owned())
        };
        offers.push(name.and_then(|name| {
            // SAFETY: `ops` is as the plugin filled it, and nothing has been freed.
            match unsafe { validate(ops, layout) } {
                Ok(tables) => Ok((name, tables)),
                Err(reason) => Err(refusal(&format!("the scheme {name:?} {reason}"))),
            }
        }));
        handover.accept(&call, "a filesystem table", ops.filesystem_ops);
        handover.accept(&call, "a reader table", ops.random_access_file_ops);
        handover.accept(&call, "a writer table", ops.writable_file_ops);
        handover.accept(&call, "a region table", ops.read_only_memory_region_ops);
    }
    handover.accept(&call, "the array of schemes", info.ops);
    drop(call);

    let mut first_error = Ok(());
    for offer in offers {
        let outcome = offer.and_then(|(name, tables)| {
            let filesystem = Filesystem::init(&name, tables, hooks, Arc::clone(monitor))?;
            insert(name, filesystem)
        });
        first_error = first_error.and(outcome);
    }
    handover.free(monitor, "TF_InitPlugin");
    first_error
}

fn refusal(reason: &str) -> Error {
    Error::new(Code::FailedPrecondition, reason)
}

/// # Safety
/// Each table of `ops` is null or has the size that `ops` states.
unsafe fn validate(ops: &TF_FilesystemPluginOps, layout: Layout) -> Result<Tables, String> {
    let (table, size) = (ops.filesystem_ops, ops.filesystem_ops_size);
    // SAFETY: the caller's promise. Every table is a structure of optional function pointers.
    let (filesystem, older, reader, writer, region) = unsafe {
        (
            copy(table.cast::<v2_22::TF_FilesystemOps>(), size),
            (layout == Layout::V2_21)
                .then(|| copy(table, size))
                .flatten(),
            copy(ops.random_access_file_ops, ops.random_access_file_ops_size),
            copy(ops.writable_file_ops, ops.writable_file_ops_size),
            copy(
                ops.read_only_memory_region_ops,
                ops.read_only_memory_region_ops_size,
            ),
        )
    };
    let mut filesystem = filesystem.ok_or("has no filesystem table")?;
    // Of the slots that TensorFlow calls, only this one moved.
    if let Some(older) = older {
        filesystem.set_filesystem_configuration = older.set_filesystem_configuration;
    }

    check_abi("filesystem", ops.filesystem_ops_abi, TF_FILESYSTEM_OPS_ABI)?;
    require(filesystem.init, "init", size)?;
    require(filesystem.cleanup, "cleanup", size)?;
    if let Some(table) = reader {
        let (abi, size) = (
            ops.random_access_file_ops_abi,
            ops.random_access_file_ops_size,
        );
        check_abi("reader", abi, TF_RANDOM_ACCESS_FILE_OPS_ABI)?;
        require(table.cleanup, "reader's cleanup", size)?;
    } else if filesystem.new_random_access_file.is_some() {
        return Err("opens files for reading but has no reader table".into());
    }
    if let Some(table) = writer {
        check_abi(
            "writer",
            ops.writable_file_ops_abi,
            TF_WRITABLE_FILE_OPS_ABI,
        )?;
        require(
            table.cleanup,
            "writer's cleanup",
            ops.writable_file_ops_size,
        )?;
    } else if filesystem.new_writable_file.is_some() || filesystem.new_appendable_file.is_some() {
        return Err("opens files for writing but has no writer table".into());
    }
    if let Some(table) = region {
        let abi = ops.read_only_memory_region_ops_abi;
        let size = ops.read_only_memory_region_ops_size;
        check_abi("region", abi, TF_READ_ONLY_MEMORY_REGION_OPS_ABI)?;
        require(table.cleanup, "region's cleanup", size)?;
        require(table.data, "region's data", size)?;
        require(table.length, "region's length", size)?;
    } else if filesystem.new_read_only_memory_region_from_file.is_some() {
        return Err("makes memory regions but has no region table".into());
    }

    Ok(Tables {
        filesystem,
        reader: reader.unwrap_or_default(),
        writer: writer.unwrap_or_default(),
        region: region.unwrap_or_default(),
    })
}

fn check_abi(table: &str, given: c_int, expected: c_int) -> Result<(), String> {
    if given == expected {
        return Ok(());
    }
    Err(format!(
        "gives its {table} table the ABI number {given}, and TensorFlow's is {expected}"
    ))
}

fn require<F>(slot: Option<F>, name: &str, size: usize) -> Result<(), String> {
    let missing = || format!("lacks the required {name} slot, in a table of {size} bytes");
    slot.map(drop).ok_or_else(missing)
}

/// Copies as much of a table as both sides know, and leaves the rest null.
///
/// # Safety
/// `table` is null or has `size` readable bytes, and any bytes are a valid `T`.
unsafe fn copy<T: Default>(table: *const T, size: usize) -> Option<T> {
    if table.is_null() {
        return None;
    }
    let mut copy = T::default();
    let length = size.min(size_of::<T>());
    // SAFETY: `length` fits both sides.
    unsafe { ptr::copy_nonoverlapping(table.cast::<u8>(), (&raw mut copy).cast(), length) };
    Some(copy)
}
