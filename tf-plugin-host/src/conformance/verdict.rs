//! How a case ends, and ways to state what it expects.

use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::io;

use serde::{Deserialize, Serialize};

use crate::error::code_of;
use crate::{Code, Error, Reader, Result, Violation};

/// Why a case ended early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Stop {
    Skip(String),
    Fail { expected: String, got: String },
}

pub(super) type Verdict<T = ()> = Result<T, Stop>;

impl Stop {
    pub(super) fn fail(expected: impl Display, got: impl Display) -> Self {
        Self::Fail {
            expected: expected.to_string(),
            got: got.to_string(),
        }
    }

    pub(super) fn skip(reason: &str) -> Self {
        Self::Skip(reason.into())
    }

    pub(super) fn broke(violation: &Violation) -> Self {
        Self::fail("calls that keep the C contract", violation)
    }

    /// Says where the expectation arose.
    pub(super) fn during(self, context: impl Display) -> Self {
        match self {
            Self::Fail { expected, got } => Self::fail(format!("{expected}, {context}"), got),
            skip => skip,
        }
    }
}

/// Lets `?` mean "this must be OK".
impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.code() {
            Code::Unimplemented => Self::Skip(error.to_string()),
            _ => Self::fail("OK", error),
        }
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::Unsupported => Self::Skip(error.to_string()),
            _ => Self::fail("the suite's own work on the local disk to succeed", error),
        }
    }
}

/// A mistake in the set-up, for which no case is to blame.
pub(super) fn cannot_run(message: impl Display) -> Error {
    Error::new(Code::InvalidArgument, message.to_string())
}

pub(super) fn describe<T>(result: &Result<T>) -> String {
    result
        .as_ref()
        .map_or_else(Error::to_string, |_| "OK".into())
}

/// Skips on UNIMPLEMENTED, and passes every other result on.
pub(super) fn implemented<T>(result: Result<T>) -> Verdict<Result<T>> {
    match result {
        Err(error) if error.code() == Code::Unimplemented => Err(error.into()),
        result => Ok(result),
    }
}

/// Refuses the codes that TensorFlow takes for a fact about the file, and not for a failure.
pub(super) fn honest<T>(result: Result<T>) -> Verdict<Result<T>> {
    let meaning = match result.as_ref().map_err(Error::code) {
        Err(Code::NotFound) => "a false \"not found\"",
        Err(Code::OutOfRange) => "a false end of file",
        Err(Code::Unimplemented) => "a false \"not supported\"",
        _ => return Ok(result),
    };
    result.map(Ok).map_err(|error| lie(meaning, &error))
}

pub(super) fn lie(meaning: &str, error: &Error) -> Stop {
    let expected = "the right result or an honest error, such as UNAVAILABLE";
    Stop::fail(expected, format!("{meaning}: {error}"))
}

/// For a call that would succeed on a local disk, whatever another process does: its value, or
/// `None` if it says ABORTED.
pub(super) fn unless_aborted<T>(result: Result<T>) -> Verdict<Option<T>> {
    match implemented(result)? {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code() == Code::Aborted => Ok(None),
        Err(error) => Err(Stop::fail("OK as on a local disk, or else ABORTED", error)),
    }
}

/// For a check that only supports the case: its being skipped does not skip the case.
pub(super) fn if_supported(verdict: Verdict) -> Verdict {
    match verdict {
        Err(Stop::Skip(_)) => Ok(()),
        verdict => verdict,
    }
}

pub(super) fn ensure(holds: bool, expected: impl Display, got: impl Display) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(Stop::fail(expected, got))
    }
}

pub(super) fn expect_eq<T: PartialEq + Debug>(what: &str, got: T, expected: T) -> Verdict {
    let holds = got == expected;
    ensure(
        holds,
        format_args!("{what} {expected:?}"),
        format_args!("{got:?}"),
    )
}

pub(super) fn expect_bytes(got: &[u8], expected: &[u8]) -> Verdict {
    if got == expected {
        return Ok(());
    }
    let first = got.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let show = |bytes: &[u8]| match &bytes[first..bytes.len().min(first + 8)] {
        [] => format!("{} bytes", bytes.len()),
        window => format!(
            "{} bytes, with {window:02x?} from byte {first}",
            bytes.len()
        ),
    };
    Err(Stop::fail(show(expected), show(got)))
}

/// Checks the bytes and the status of one read of a file that holds `contents`.
pub(super) fn expect_read(reader: &Reader, contents: &[u8], offset: u64, length: usize) -> Verdict {
    let rest = contents.get(offset as usize..).unwrap_or_default();
    let expected = &rest[..length.min(rest.len())];
    let reply = reader.read(offset, length);
    let status = implemented(reply.status)?;
    let (code, name) = if expected.len() == length {
        (None, "OK")
    } else {
        (Some(Code::OutOfRange), "OUT_OF_RANGE")
    };
    let checked = if code_of(&status) == code {
        expect_bytes(&reply.value, expected)
    } else if code.is_some() && status.is_err() {
        let advice = "(with the Rust SDK, add no more bytes and return Ok)";
        Err(Stop::fail(format!("{name} {advice}"), describe(&status)))
    } else {
        Err(Stop::fail(name, describe(&status)))
    };
    checked.map_err(|stop| {
        let size = contents.len();
        stop.during(format!(
            "on reading {length} bytes at offset {offset} of {size}"
        ))
    })
}

/// Compares two sets of names. A name that comes twice is a difference.
pub(super) fn expect_names(
    got: Vec<OsString>,
    expected: impl IntoIterator<Item = impl Into<OsString>>,
) -> Verdict {
    let mut expected: Vec<OsString> = expected.into_iter().map(Into::into).collect();
    expected.sort();
    if got == expected {
        return Ok(());
    }
    let first = got
        .iter()
        .zip(&expected)
        .take_while(|(a, b)| a == b)
        .count();
    let show = |names: &[OsString]| match names.len() {
        0..=12 => format!("{names:?}"),
        count => format!(
            "{count} names, with {:?} at index {first}",
            names.get(first)
        ),
    };
    Err(Stop::fail(show(&expected), show(&got)))
}
