//! The bytes that one request sends.

use std::fs::File;
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use tf_plugin_sdk::__private::FileExt;
use tf_plugin_sdk::{Code, Error, Result};

use super::object::Attributes;
use super::precondition::{Expected, Precondition};
use crate::progress::Progress;

/// The bytes of a file or part, as an iterator over pieces. A clone reads them again.
///
/// A large body lies in a temporary file, so send it piece by piece where the client allows.
/// Taking a piece counts as [progress](Progress).
#[derive(Clone, Default)]
pub struct Body {
    pieces: Arc<[Piece]>,
    next: usize,
    remaining: u64,
    attributes: Attributes,
    pub(crate) expected: Expected,
    progress: Progress,
}

#[derive(Clone)]
pub(crate) enum Piece {
    Memory(Bytes),
    Spilled {
        file: Arc<File>,
        offset: u64,
        len: usize,
    },
}

impl Body {
    pub(crate) fn new(pieces: Arc<[Piece]>, len: u64) -> Self {
        Self {
            pieces,
            remaining: len,
            ..Self::default()
        }
    }

    pub(crate) fn with_attributes(mut self, attributes: Attributes) -> Self {
        self.attributes = attributes;
        self
    }

    pub(crate) fn expecting(self, expected: Expected) -> Self {
        Self { expected, ..self }
    }

    /// A copy for the attempt that is running.
    pub(crate) fn for_attempt(&self) -> Self {
        Self {
            progress: Progress::current(),
            ..self.clone()
        }
    }

    /// How many bytes are left.
    pub fn len(&self) -> u64 {
        self.remaining
    }

    /// Whether no bytes are left.
    pub fn is_empty(&self) -> bool {
        self.remaining == 0
    }

    /// The [attributes](crate::Object::with_attributes) of the file that this one continues or
    /// copies. A new file has none.
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// What must be at the key, if this file continues another.
    pub fn precondition(&self) -> Option<Precondition<'_>> {
        self.expected.precondition()
    }

    /// All the bytes in memory at once, for a client that takes nothing else.
    pub fn into_bytes(self) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(self.remaining as usize);
        for piece in self {
            bytes.extend_from_slice(&piece?);
        }
        Ok(bytes.into())
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        let len = bytes.len() as u64;
        Self::new(Arc::new([Piece::Memory(bytes)]), len)
    }
}

impl Iterator for Body {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = match self.pieces.get(self.next)? {
            Piece::Memory(bytes) => bytes.clone(),
            Piece::Spilled { file, offset, len } => {
                let mut bytes = vec![0; *len];
                if let Err(error) = file.read_exact_at(&mut bytes, *offset) {
                    return Some(Err(Piece::spill_failed(error)));
                }
                bytes.into()
            }
        };
        self.next += 1;
        self.remaining -= bytes.len() as u64;
        self.progress.advance();
        Some(Ok(bytes))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut body = formatter.debug_struct("Body");
        body.field("len", &self.remaining).finish_non_exhaustive()
    }
}

impl Piece {
    /// Keeps a missing or forbidden `TMPDIR` from reading as a verdict on the remote file.
    pub fn spill_failed(error: io::Error) -> Error {
        let folder = std::env::temp_dir();
        let message = format!("cannot use a temporary file in {}", folder.display());
        Error::new(Code::ResourceExhausted, message).with_source(error)
    }
}
