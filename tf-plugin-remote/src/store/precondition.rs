//! What a write must find at its key.

use tf_plugin_sdk::{Code, Error, Result};

use super::object::Object;

/// What must be at a key for a write to take place, so that one append does not erase another.
///
/// The kit checks it just before the write. A store that can check it in the same step as the write
/// closes the gap between the two. It then fails with `ABORTED` if the precondition does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition<'a> {
    /// No file, as with `If-None-Match: *`.
    Absent,
    /// The file with this [tag](Object::tag), as with `If-Match`.
    Tag(&'a str),
}

impl Precondition<'_> {
    /// The HTTP header that states it, as a name and a value.
    pub fn header(self) -> (&'static str, String) {
        match self {
            Self::Absent => ("if-none-match", "*".to_owned()),
            Self::Tag(tag) => ("if-match", format!("\"{}\"", tag.trim_matches('"'))),
        }
    }
}

/// The file that a write continues.
#[derive(Clone, Debug, Default)]
pub(crate) enum Expected {
    #[default]
    Anything,
    Nothing,
    File(Object),
}

impl Expected {
    pub fn precondition(&self) -> Option<Precondition<'_>> {
        match self {
            Self::Nothing => Some(Precondition::Absent),
            // A server never lets a weak tag match.
            Self::File(file) if !file.tag().is_empty() && !file.tag().starts_with("W/") => {
                Some(Precondition::Tag(file.tag()))
            }
            Self::File(_) | Self::Anything => None,
        }
    }

    /// Fails with `ABORTED` unless `found` is what was expected.
    pub fn check(&self, found: Option<&Object>) -> Result<()> {
        match (self, found) {
            (Self::Anything, _) | (Self::Nothing, None) => Ok(()),
            (Self::File(file), Some(found)) if file.is_same_version(found) => Ok(()),
            _ => Err(replaced()),
        }
    }
}

pub(crate) fn replaced() -> Error {
    let message = "another writer changed the file that is being copied or appended to";
    Error::new(Code::Aborted, message)
}
