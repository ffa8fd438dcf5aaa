//! `tf_plugin_control`: the C entry for what TensorFlow's tables cannot carry.
//!
//! The wheel's Python calls it, and so do other plugins in the process. They may come from other
//! releases, so a version's table and [commands](super::commands) never change their meaning.

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::path::PathBuf;
use std::ptr::{self, NonNull};

use super::guard::{Call, guard};
use super::memory::{self, borrow_array, borrow_string, hand_over};
use super::{commands, relay};
use crate::raw::os;
use crate::{Code, Error, Result};

/// The latest version. A later one may add fields to the end of [`Control`].
const VERSION: u32 = 1;

/// What `tf_plugin_control` returns.
#[repr(C)]
pub struct Control {
    /// Runs the command `arguments[0]`, and returns a TensorFlow status code.
    ///
    /// The reply is a run of fields, each ending in NUL. After a failure it is the message.
    call: unsafe extern "C" fn(
        arguments: *const *const c_char,
        count: usize,
        reply: *mut *mut u8,
        reply_len: *mut usize,
    ) -> c_int,
    /// Frees a reply.
    free: unsafe extern "C" fn(*mut c_void),
    /// The schemes' files, for a plugin that stands on them.
    pub(super) relay: relay::Table,
}

pub(super) static CONTROL: Control = Control {
    call,
    free: memory::free,
    relay: relay::TABLE,
};

/// This library's table, unless it is too old for `version`.
pub fn control(version: u32) -> Option<&'static Control> {
    (1..=VERSION).contains(&version).then_some(&CONTROL)
}

unsafe extern "C" fn call(
    arguments: *const *const c_char,
    count: usize,
    reply: *mut *mut u8,
    reply_len: *mut usize,
) -> c_int {
    // SAFETY: the caller keeps the host's promise.
    let arguments: Vec<_> = unsafe {
        let pointers = borrow_array(arguments, count).iter();
        pointers.map(|&text| borrow_string(text)).collect()
    };
    let name = String::from_utf8_lossy(arguments.first().copied().unwrap_or_default());
    let (code, fields) = match guard(Call::Named(&name), || commands::run(&arguments)) {
        Ok(fields) => (0, fields),
        Err(failure) => (failure.code() as c_int, vec![failure.message().into()]),
    };
    let ended = |field: Vec<u8>| field.into_iter().filter(|&byte| byte != 0).chain([0]);
    let bytes: Vec<u8> = fields.into_iter().flat_map(ended).collect();
    // SAFETY: the caller keeps the host's promise.
    unsafe {
        memory::set(reply, hand_over(&bytes));
        memory::set(reply_len, bytes.len());
    }
    code
}

impl Control {
    /// Those of the libraries in this process.
    pub(super) fn loaded() -> Vec<&'static Self> {
        type Entry = extern "C" fn(u32) -> Option<&'static Control>;
        let table_of = |library: PathBuf| {
            let entry = os::symbol_in(&library, c"tf_plugin_control")?;
            // SAFETY: a symbol with this name has that signature, and its library stays loaded.
            let entry = unsafe { transmute::<NonNull<c_void>, Entry>(entry) };
            entry(VERSION)
        };
        let libraries = os::loaded_libraries().into_iter();
        libraries.filter_map(table_of).collect()
    }

    /// Runs a command in the library that this table belongs to.
    pub(super) fn ask(&self, arguments: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let arguments = arguments.iter().map(|&text| CString::new(text));
        let arguments = arguments.collect::<Result<Vec<_>, _>>();
        let arguments = arguments.map_err(|_| Error::invalid_argument("a name holds a NUL"))?;
        let pointers: Vec<_> = arguments.iter().map(|text| text.as_ptr()).collect();
        let (mut reply, mut len) = (ptr::null_mut(), 0);
        // SAFETY: the strings last for the call, and the reply is ours until we free it.
        let (code, bytes) = unsafe {
            let code = (self.call)(pointers.as_ptr(), pointers.len(), &mut reply, &mut len);
            let bytes = borrow_array(reply, len).to_vec();
            (self.free)(reply.cast());
            (code, bytes)
        };
        let fields = bytes.split_inclusive(|&byte| byte == 0);
        let fields: Vec<_> = fields.map(|it| it[..it.len() - 1].to_vec()).collect();
        match code {
            0 => Ok(fields),
            code => Err(Error::new(
                Code::from_number(code),
                String::from_utf8_lossy(&fields.concat()),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_versions_and_commands_are_served() {
        assert!(control(0).is_none() && control(VERSION + 1).is_none());
        let table = control(1).unwrap();
        assert_eq!(table.ask(&[b"schemes"]).unwrap(), Vec::<Vec<u8>>::new());
        for command in [&[][..], &[&b"sing"[..]], &[b"stats", b"extra"]] {
            assert_eq!(table.ask(command).unwrap_err().code(), Code::Unimplemented);
        }
    }
}
