//! `TF_InitPlugin`: hands the host one set of tables for each scheme.

use std::ffi::c_int;
use std::mem::{offset_of, transmute};

use tf_plugin_sys::{
    TF_Filesystem, TF_Filesystem_Option, TF_FilesystemOps, TF_FilesystemPluginInfo,
    TF_FilesystemPluginOps, TF_SetFilesystemVersionMetadata, TF_Status, TF_TransactionToken, v2_22,
};

use super::guard::{Call, guard};
use super::memory::{self, hand_over, hand_over_string};
use super::mount::{self, Mount};
use super::plugin::{Declaration, Plugin, Registration};
use super::status::{self, Status};
use super::{exit, filesystem, options, reader, region, writer_slots};
use crate::{Error, catch_panic, logging, panic};

impl Registration {
    /// The registration for `D`.
    pub const fn of<D: Declaration>() -> Self {
        Self {
            name: D::NAME,
            scheme: D::scheme,
            init: init::<D>,
        }
    }

    /// The host frees the name and each table, so none is static or shared between schemes.
    fn ops(&self) -> TF_FilesystemPluginOps {
        let filesystem_ops = TF_FilesystemOps {
            init: Some(self.init),
            set_filesystem_configuration: Some(options::set),
            end_transaction: Some(SETTER_FOR_2_22),
            ..filesystem::ops()
        };
        let mut ops = TF_FilesystemPluginOps {
            scheme: hand_over_string(self.name.as_bytes()),
            filesystem_ops: hand_over(&[filesystem_ops]),
            random_access_file_ops: hand_over(&[reader::OPS]),
            writable_file_ops: hand_over(&[writer_slots::OPS]),
            read_only_memory_region_ops: hand_over(&[region::OPS]),
            ..Default::default()
        };
        TF_SetFilesystemVersionMetadata(&mut ops);
        ops
    }
}

type Setter =
    unsafe extern "C" fn(*const TF_Filesystem, *const TF_Filesystem_Option, c_int, *mut TF_Status);
type EndTransaction =
    unsafe extern "C" fn(*const TF_Filesystem, *mut TF_TransactionToken, *mut TF_Status) -> c_int;

/// TensorFlow 2.22 looks for the option setter where earlier releases have `end_transaction`.
const SETTER_FOR_2_22: EndTransaction = {
    let setter = offset_of!(v2_22::TF_FilesystemOps, set_filesystem_configuration);
    assert!(setter == offset_of!(TF_FilesystemOps, end_transaction));
    // SAFETY: no host calls the slot as `end_transaction`, and 2.22 calls it as a `Setter`.
    unsafe { transmute::<Setter, EndTransaction>(options::set) }
};

/// Describes the plugin's schemes to the host.
///
/// # Safety
///
/// `info` must be valid for writes.
pub unsafe fn register(info: *mut TF_FilesystemPluginInfo, plugin: Plugin) {
    let schemes = plugin.schemes;
    let described = catch_panic(|| {
        status::connect().map_err(Error::failed_precondition)?;
        logging::install(plugin.module);
        panic::install_hook();
        exit::watch_python();
        mount::begin_registration();
        let ops: Vec<_> = schemes.iter().map(Registration::ops).collect();
        Ok(TF_FilesystemPluginInfo {
            num_schemes: ops.len(),
            ops: hand_over(&ops),
            plugin_memory_allocate: Some(memory::allocate),
            plugin_memory_free: Some(memory::free),
        })
    });
    // There is no status here. The host refuses a plugin that leaves out the memory hooks.
    let described = described.unwrap_or_else(|error| {
        let names: Vec<_> = schemes.iter().map(|scheme| scheme.name).collect();
        logging::print(format_args!(
            "refusing to register {}: {error}",
            names.join(", ")
        ));
        TF_FilesystemPluginInfo::default()
    });
    // SAFETY: the caller's promise.
    unsafe { memory::set(info, described) };
}

unsafe extern "C" fn init<D: Declaration>(filesystem: *mut TF_Filesystem, status: *mut TF_Status) {
    let operation = format!("register {}://", D::NAME);
    let mount = guard(Call::Named(&operation), || {
        Mount::new(D::plugin(), D::NAME, D::scheme())
    });
    // SAFETY: the host's promise.
    unsafe {
        if let Some(mount) = Status::new(status).report(mount) {
            let plugin_filesystem = Box::into_raw(Box::new(mount.publish())).cast();
            memory::set(filesystem, TF_Filesystem { plugin_filesystem });
        }
    }
}
