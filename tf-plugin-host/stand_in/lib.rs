//! Exports TensorFlow's status functions and forwards each one to the host.
//!
//! A program exports no symbols unless it is linked with special flags, and a dependency cannot
//! add any. So the host loads this library into the global scope, and fills in its pointers.

#![allow(non_snake_case, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::process::abort;

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("tf_plugin_host_", stringify!($name)))]
            static mut TARGET: Option<unsafe extern "C" fn($($type),*) $(-> $result)?> = None;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
                // SAFETY: the host sets every target before it loads a plugin, and never again.
                unsafe { TARGET.unwrap_or_else(|| abort())($($argument),*) }
            }
        };
    )*};
}

forward! {
    TF_NewStatus() -> *mut c_void;
    TF_DeleteStatus(status: *mut c_void);
    TF_SetStatus(status: *mut c_void, code: c_uint, message: *const c_char);
    TF_SetPayload(status: *mut c_void, key: *const c_char, value: *const c_char);
    TF_ForEachPayload(status: *const c_void, visitor: *const c_void, capture: *mut c_void);
    TF_SetStatusFromIOError(status: *mut c_void, errno: c_int, context: *const c_char);
    TF_GetCode(status: *const c_void) -> c_uint;
    TF_Message(status: *const c_void) -> *const c_char;
}
