//! The slot behind `Env::SetOption`.

use std::ffi::c_int;

use tf_plugin_sys::{
    TF_Filesystem, TF_Filesystem_Option, TF_Filesystem_Option_Type_Buffer as BUFFER,
    TF_Filesystem_Option_Type_Int as INTEGER, TF_Filesystem_Option_Type_Real as REAL,
    TF_Filesystem_Option_Value, TF_Status,
};

use super::guard::{Call, guard};
use super::memory::{borrow_array, borrow_string};
use super::request::mount;
use super::status::Status;
use crate::options::{Given, Item, Name};
use crate::{Error, Result};

/// Everything passed in stays the host's, despite the header: it is copied and never freed.
pub(super) unsafe extern "C" fn set(
    filesystem: *const TF_Filesystem,
    options: *const TF_Filesystem_Option,
    count: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: the host's promise.
    let (mount, options, status) = unsafe {
        (
            mount(filesystem),
            borrow_array(options, length(count)),
            Status::new(status),
        )
    };
    let operation = format!("set an option of {}://", mount.name);
    status.report(guard(Call::Named(&operation), || {
        options.iter().try_for_each(|option| {
            // SAFETY: the host's promise. The description is null, and is not read.
            let (name, items) = unsafe { (borrow_string(option.name), items(option.value)?) };
            let name = Name::new(&String::from_utf8_lossy(name));
            (mount.provider).configure(&None, &[(name, Some(Given::List(items)))])
        })
    }));
}

/// # Safety
///
/// `value` is null, or valid together with all that it points to.
unsafe fn items(value: *const TF_Filesystem_Option_Value) -> Result<Vec<Item>> {
    // SAFETY: the caller's promise.
    let value = unsafe { value.as_ref() }.filter(|value| value.num_values > 0);
    let value = value.ok_or_else(|| Error::invalid_argument("the option has no value"))?;
    // SAFETY: the caller's promise.
    let elements = unsafe { borrow_array(value.values, length(value.num_values)) };
    let items = elements.iter().map(|element| {
        // SAFETY: the tag says which field of the union is set. A buffer can hold NULs, and its
        // length leaves out the terminator.
        unsafe {
            match u32::try_from(value.type_tag) {
                Ok(INTEGER) => Ok(Item::Integer(element.int_val)),
                Ok(REAL) => Ok(Item::Real(element.real_val)),
                Ok(BUFFER) => {
                    let buffer = element.buffer_val;
                    let text = borrow_array(buffer.buf.cast::<u8>(), length(buffer.buf_length));
                    Ok(Item::Text(text.to_vec()))
                }
                _ => Err(Error::invalid_argument(format!(
                    "unknown type tag {}",
                    value.type_tag
                ))),
            }
        }
    });
    items.collect()
}

fn length(count: c_int) -> usize {
    usize::try_from(count).unwrap_or(0)
}
