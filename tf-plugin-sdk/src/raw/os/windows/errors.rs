//! What the system's error numbers mean, where the standard library's kinds would mislead.

use std::io;

use windows_sys::Win32::Foundation::*;

use crate::Code;

pub fn code_of(number: i32) -> Option<Code> {
    match number as u32 {
        // A share whose server is down has not lost its files.
        ERROR_BAD_NETPATH | ERROR_BAD_NET_NAME | ERROR_NETNAME_DELETED | ERROR_NOT_READY => {
            Some(Code::Unavailable)
        }
        ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION => Some(Code::FailedPrecondition),
        // `local_path` lets no invalid name through, so this one goes on after a file's.
        ERROR_INVALID_NAME => Some(Code::FailedPrecondition),
        ERROR_TOO_MANY_OPEN_FILES => Some(Code::ResourceExhausted),
        _ => None,
    }
}

pub fn is_link_loop(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_CANT_RESOLVE_FILENAME as i32)
}
