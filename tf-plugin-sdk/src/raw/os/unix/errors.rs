//! What the system's error numbers mean.

use std::io;

use crate::Code;

/// TensorFlow's own table, except that 0 is no success here.
pub fn code_of(errno: i32) -> Option<Code> {
    use libc::*;
    Some(match errno {
        ECANCELED => Code::Cancelled,
        E2BIG | EDESTADDRREQ | EDOM | EFAULT | EILSEQ | EINVAL | ENAMETOOLONG | ENOPROTOOPT
        | ENOSTR | ENOTSOCK | ENOTTY | EPROTOTYPE | ESPIPE => Code::InvalidArgument,
        ETIME | ETIMEDOUT => Code::DeadlineExceeded,
        ENODEV | ENOENT | ENXIO | ESRCH => Code::NotFound,
        EADDRNOTAVAIL | EALREADY | EEXIST => Code::AlreadyExists,
        EACCES | EPERM | EROFS => Code::PermissionDenied,
        EDQUOT | EMFILE | EMLINK | ENFILE | ENOBUFS | ENODATA | ENOMEM | ENOSPC | ENOSR
        | EUSERS => Code::ResourceExhausted,
        EADDRINUSE | EBADF | EBUSY | ECHILD | EISCONN | EISDIR | ENOTBLK | ENOTCONN | ENOTDIR
        | ENOTEMPTY | EPIPE | ESHUTDOWN | ETXTBSY => Code::FailedPrecondition,
        EDEADLK | ESTALE => Code::Aborted,
        EFBIG | EOVERFLOW | ERANGE => Code::OutOfRange,
        EAFNOSUPPORT | ENOSYS | ENOTSUP | EPFNOSUPPORT | EPROTONOSUPPORT | ESOCKTNOSUPPORT
        | EXDEV => Code::Unimplemented,
        EAGAIN | ECONNABORTED | ECONNREFUSED | ECONNRESET | EHOSTDOWN | EHOSTUNREACH | EINTR
        | ENETDOWN | ENETRESET | ENETUNREACH | ENOLCK | ENOLINK => Code::Unavailable,
        #[cfg(target_os = "linux")]
        ENONET => Code::Unavailable,
        _ => Code::Unknown,
    })
}

pub fn is_link_loop(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::ELOOP)
}
