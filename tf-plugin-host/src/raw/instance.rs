//! A filesystem that `init` has accepted, which its slots and its open files share.

use std::sync::Arc;

use tf_plugin_sys::{
    TF_Filesystem, TF_RandomAccessFileOps, TF_ReadOnlyMemoryRegionOps, TF_WritableFileOps, v2_22,
};

use super::call::Monitor;
use super::handover::Hooks;

/// The host's copies of one scheme's tables. An absent table is all null.
pub(super) struct Tables {
    pub(super) filesystem: v2_22::TF_FilesystemOps,
    pub(super) reader: TF_RandomAccessFileOps,
    pub(super) writer: TF_WritableFileOps,
    pub(super) region: TF_ReadOnlyMemoryRegionOps,
}

pub(super) struct Instance {
    pub(super) pointer: *mut TF_Filesystem,
    pub(super) tables: Tables,
    pub(super) monitor: Arc<Monitor>,
    pub(super) hooks: Hooks,
    pub(super) scheme: String,
}

// SAFETY: TensorFlow calls one filesystem from many threads, and only `init` and `cleanup` may
// change the structure behind the pointer.
unsafe impl Send for Instance {}
// SAFETY: as above.
unsafe impl Sync for Instance {}

impl Drop for Instance {
    fn drop(&mut self) {
        let _call = self
            .monitor
            .begin("cleanup", format_args!("{:?}", self.scheme));
        // SAFETY: every handle holds the instance, so this is the last call. The box is `init`'s.
        unsafe {
            if let Some(cleanup) = self.tables.filesystem.cleanup {
                cleanup(self.pointer);
            }
            drop(Box::from_raw(self.pointer));
        }
    }
}
