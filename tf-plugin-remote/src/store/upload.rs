//! An upload in parts.

use super::key::Key;
use super::object::Attributes;
use super::precondition::{Expected, Precondition};

/// An upload that [`Store::begin_upload`](crate::Store::begin_upload) has started.
#[derive(Clone, Debug)]
pub struct Upload {
    key: Key,
    id: String,
    attributes: Attributes,
    pub(crate) kept: Vec<Part>,
    pub(crate) expected: Expected,
}

impl Upload {
    /// An upload to `key`, which the store knows by `id`.
    pub fn new(key: &Key, id: impl Into<String>) -> Self {
        Self {
            key: key.clone(),
            id: id.into(),
            attributes: Attributes::new(),
            kept: Vec::new(),
            expected: Expected::Anything,
        }
    }

    /// Says that the whole of the base file is in these parts already, as with a store that keeps
    /// the blocks of its files. The kit then copies nothing.
    #[must_use]
    pub fn starting_with(mut self, parts: Vec<Part>) -> Self {
        self.kept = parts;
        self
    }

    /// Keeps attributes, for a store that sets them only as it completes an upload.
    #[must_use]
    pub fn with_attributes(mut self, attributes: Attributes) -> Self {
        self.attributes = attributes;
        self
    }

    /// Where the file will be.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The store's name for the upload.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What was given to [`with_attributes`](Self::with_attributes).
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// What must be at the key when the upload is completed, if this file continues another.
    pub fn precondition(&self) -> Option<Precondition<'_>> {
        self.expected.precondition()
    }
}

/// One stored part of an [`Upload`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part(String);

impl Part {
    /// The part that the store knows by `id`, such as an ETag or a block's name.
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// The store's name for the part.
    pub fn id(&self) -> &str {
        &self.0
    }
}
