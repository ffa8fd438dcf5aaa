//! Status codes, and the mapping from operating system errors to them.

use std::{fmt, io};

use crate::raw::os;

use tf_plugin_sys as sys;

/// The kind of a failure: every TensorFlow status code except OK.
///
/// Python raises the `tf.errors` exception of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum Code {
    /// The caller gave up.
    Cancelled = sys::TF_CANCELLED,
    /// No other code fits.
    Unknown = sys::TF_UNKNOWN,
    /// The request is wrong whatever the store holds, such as a malformed name.
    InvalidArgument = sys::TF_INVALID_ARGUMENT,
    /// The store did not answer in time.
    DeadlineExceeded = sys::TF_DEADLINE_EXCEEDED,
    /// The store answered, and the path is not there.
    ///
    /// TensorFlow acts on this: a training job that finds no checkpoint starts from scratch.
    /// Never use it when the store could not be asked.
    NotFound = sys::TF_NOT_FOUND,
    /// The path is taken. `gfile.mkdir` treats this as success.
    AlreadyExists = sys::TF_ALREADY_EXISTS,
    /// The caller is known, and may not do this.
    PermissionDenied = sys::TF_PERMISSION_DENIED,
    /// Space, quota, memory or descriptors ran out.
    ResourceExhausted = sys::TF_RESOURCE_EXHAUSTED,
    /// The store is in the wrong state, such as a file where a directory is needed.
    FailedPrecondition = sys::TF_FAILED_PRECONDITION,
    /// Someone else's change got in the way.
    Aborted = sys::TF_ABORTED,
    /// A size or offset is too large.
    ///
    /// TensorFlow takes this for the end of a file, so on the way to reading one it is reported
    /// as [`Unknown`](Self::Unknown).
    OutOfRange = sys::TF_OUT_OF_RANGE,
    /// The filesystem does not have this operation.
    Unimplemented = sys::TF_UNIMPLEMENTED,
    /// The plugin has a bug. Panics are reported with this code.
    Internal = sys::TF_INTERNAL,
    /// The store cannot be reached now.
    Unavailable = sys::TF_UNAVAILABLE,
    /// Data is missing or corrupt.
    DataLoss = sys::TF_DATA_LOSS,
    /// Credentials are missing or were refused.
    Unauthenticated = sys::TF_UNAUTHENTICATED,
}

impl Code {
    /// The code that another library reports by its number.
    pub(crate) fn from_number(number: i32) -> Self {
        use Code::*;
        #[rustfmt::skip]
        let all = [
            Cancelled, InvalidArgument, DeadlineExceeded, NotFound, AlreadyExists, PermissionDenied,
            ResourceExhausted, FailedPrecondition, Aborted, OutOfRange, Unimplemented, Internal,
            Unavailable, DataLoss, Unauthenticated,
        ];
        let found = all.into_iter().find(|&code| code as i32 == number);
        found.unwrap_or(Unknown)
    }

    pub(crate) fn of_io_error(error: &io::Error) -> Self {
        let known = error.raw_os_error().and_then(os::code_of);
        known.unwrap_or_else(|| Self::of_io_kind(error.kind()))
    }

    /// The kind that says no more than the code does.
    pub(crate) fn io_kind(self) -> io::ErrorKind {
        use io::ErrorKind::*;
        match self {
            Self::InvalidArgument => InvalidInput,
            Self::DeadlineExceeded => TimedOut,
            Self::NotFound => NotFound,
            Self::AlreadyExists => AlreadyExists,
            Self::PermissionDenied | Self::Unauthenticated => PermissionDenied,
            Self::Unimplemented => Unsupported,
            Self::DataLoss => InvalidData,
            _ => Other,
        }
    }

    /// Each kind gets the code of the errno behind it.
    fn of_io_kind(kind: io::ErrorKind) -> Self {
        use io::ErrorKind::*;
        match kind {
            ArgumentListTooLong | InvalidFilename | InvalidInput | NotSeekable => {
                Self::InvalidArgument
            }
            TimedOut => Self::DeadlineExceeded,
            NotFound => Self::NotFound,
            AddrNotAvailable | AlreadyExists => Self::AlreadyExists,
            PermissionDenied | ReadOnlyFilesystem => Self::PermissionDenied,
            OutOfMemory | QuotaExceeded | StorageFull | TooManyLinks => Self::ResourceExhausted,
            AddrInUse | BrokenPipe | DirectoryNotEmpty | ExecutableFileBusy | IsADirectory
            | NotADirectory | NotConnected | ResourceBusy => Self::FailedPrecondition,
            Deadlock | StaleNetworkFileHandle => Self::Aborted,
            FileTooLarge => Self::OutOfRange,
            CrossesDevices | Unsupported => Self::Unimplemented,
            ConnectionAborted | ConnectionRefused | ConnectionReset | HostUnreachable
            | Interrupted | NetworkDown | NetworkUnreachable | WouldBlock => Self::Unavailable,
            InvalidData | UnexpectedEof | WriteZero => Self::DataLoss,
            _ => Self::Unknown,
        }
    }
}

/// Prints TensorFlow's name for the code, such as `NOT_FOUND`.
impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cancelled => "CANCELLED",
            Self::Unknown => "UNKNOWN",
            Self::InvalidArgument => "INVALID_ARGUMENT",
            Self::DeadlineExceeded => "DEADLINE_EXCEEDED",
            Self::NotFound => "NOT_FOUND",
            Self::AlreadyExists => "ALREADY_EXISTS",
            Self::PermissionDenied => "PERMISSION_DENIED",
            Self::ResourceExhausted => "RESOURCE_EXHAUSTED",
            Self::FailedPrecondition => "FAILED_PRECONDITION",
            Self::Aborted => "ABORTED",
            Self::OutOfRange => "OUT_OF_RANGE",
            Self::Unimplemented => "UNIMPLEMENTED",
            Self::Internal => "INTERNAL",
            Self::Unavailable => "UNAVAILABLE",
            Self::DataLoss => "DATA_LOSS",
            Self::Unauthenticated => "UNAUTHENTICATED",
        })
    }
}
