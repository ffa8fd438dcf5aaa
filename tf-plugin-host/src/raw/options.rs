//! Options, in the shape that `Env::SetOption` gives them.

use std::ffi::c_int;
use std::ptr;

use tf_plugin_sys::*;

use super::call::Call;
use super::{Filesystem, Slot};
use crate::os;
use crate::{Result, Setting};

type Element = TF_Filesystem_Option_Value_Union;

impl Filesystem {
    /// Calls `set_filesystem_configuration`, at its index in the host's layout.
    ///
    /// TensorFlow sends exactly one option with at least one value; this sends what it is given.
    /// Descriptions are null, and strings are wiped when the call returns.
    pub fn set_filesystem_configuration(&self, options: &[(&str, Setting)]) -> Result<()> {
        let slot = Slot::SetFilesystemConfiguration;
        let set = self.table().set_filesystem_configuration;
        let set = set.ok_or_else(|| slot.is_null())?;
        let mut call = self
            .0
            .monitor
            .begin(slot.name(), format_args!("{options:?}"));

        let mut lists: Vec<_> = options
            .iter()
            .map(|(_, value)| elements(&mut call, value))
            .collect();
        let mut values: Vec<_> = lists
            .iter_mut()
            .map(|(tag, elements)| TF_Filesystem_Option_Value {
                type_tag: *tag as c_int,
                num_values: elements.len() as c_int,
                values: elements.as_mut_ptr(),
            })
            .collect();
        let options: Vec<_> = (options.iter().zip(&mut values))
            .map(|((name, _), value)| TF_Filesystem_Option {
                name: call.lend(name.as_ref()),
                description: ptr::null_mut(),
                per_file: 0,
                value,
            })
            .collect();
        let count = options.len() as c_int;
        // SAFETY: every pointer leads into `lists`, `values` or `call`, which outlive the call.
        unsafe { set(self.0.pointer, options.as_ptr(), count, call.status()) };
        call.finish()
    }
}

fn elements(call: &mut Call, value: &Setting) -> (TF_Filesystem_Option_Type, Vec<Element>) {
    match value {
        Setting::Integers(values) => (
            TF_Filesystem_Option_Type_Int,
            Vec::from_iter(values.iter().map(|&int_val| Element { int_val })),
        ),
        Setting::Reals(values) => (
            TF_Filesystem_Option_Type_Real,
            Vec::from_iter(values.iter().map(|&real_val| Element { real_val })),
        ),
        Setting::Buffers(values) => (
            TF_Filesystem_Option_Type_Buffer,
            Vec::from_iter(values.iter().map(|bytes| {
                let mut element = Element::default();
                element.buffer_val.buf = call.lend(&os::os_string(bytes.to_vec()));
                element.buffer_val.buf_length = bytes.len() as c_int;
                element
            })),
        ),
    }
}
