//! TensorFlow's status, as a Rust error.

use std::{fmt, io};

use tf_plugin_sys as sys;

/// The outcome of a call: OK, or a status with a code and a message.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! codes {
    ($($variant:ident = $constant:ident,)*) => {
        /// A status code other than OK. It prints as TensorFlow spells it, such as `NOT_FOUND`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = concat!("`", stringify!($constant), "`")] $variant,)*
        }

        impl Code {
            pub(crate) fn from_raw(code: sys::TF_Code) -> Option<Self> {
                match code {
                    $(sys::$constant => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn to_raw(self) -> sys::TF_Code {
                match self {
                    $(Self::$variant => sys::$constant,)*
                }
            }
        }

        impl fmt::Display for Code {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let constant = match self {
                    $(Self::$variant => stringify!($constant),)*
                };
                f.pad(constant.trim_start_matches("TF_"))
            }
        }
    };
}

codes! {
    Cancelled = TF_CANCELLED,
    Unknown = TF_UNKNOWN,
    InvalidArgument = TF_INVALID_ARGUMENT,
    DeadlineExceeded = TF_DEADLINE_EXCEEDED,
    NotFound = TF_NOT_FOUND,
    AlreadyExists = TF_ALREADY_EXISTS,
    PermissionDenied = TF_PERMISSION_DENIED,
    ResourceExhausted = TF_RESOURCE_EXHAUSTED,
    FailedPrecondition = TF_FAILED_PRECONDITION,
    Aborted = TF_ABORTED,
    OutOfRange = TF_OUT_OF_RANGE,
    Unimplemented = TF_UNIMPLEMENTED,
    Internal = TF_INTERNAL,
    Unavailable = TF_UNAVAILABLE,
    DataLoss = TF_DATA_LOSS,
    Unauthenticated = TF_UNAUTHENTICATED,
}

/// A status other than OK, from the plugin or from the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    code: Code,
    message: String,
    payloads: Vec<(String, String)>,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            payloads: Vec::new(),
        }
    }

    pub(crate) fn with_payloads(self, payloads: Vec<(String, String)>) -> Self {
        Self { payloads, ..self }
    }

    /// The status code.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The status message. Bytes that were not UTF-8 appear as U+FFFD.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The keys and values that the plugin attached with `TF_SetPayload`.
    pub fn payloads(&self) -> impl Iterator<Item = (&str, &str)> {
        self.payloads.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value attached under `key`.
    pub fn payload(&self, key: &str) -> Option<&str> {
        self.payloads()
            .find_map(|(name, value)| (name == key).then_some(value))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Error {}

/// Lets a test use `?` on its own file operations. The code is TensorFlow's for the errno.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let code = error.raw_os_error().map(crate::raw::errno::code);
        Self::new(
            code.and_then(Code::from_raw).unwrap_or(Code::Unknown),
            error.to_string(),
        )
    }
}

/// The code of a failure, or `None` for OK.
pub(crate) fn code_of<T>(result: &Result<T>) -> Option<Code> {
    result.as_ref().err().map(Error::code)
}
