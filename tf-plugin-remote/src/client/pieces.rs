//! One version of a file, piece by piece, for a copy or an append.

use std::hash::{DefaultHasher, Hasher};

use tf_plugin_sdk::Result;

use super::Requester;
use super::opened::OpenedFile;
use crate::store::{Key, Object, replaced};
use crate::support::if_found;

/// The most bytes that are in memory at once.
const PIECE: u64 = 4 << 20;

pub struct Pieces<'a> {
    client: &'a Requester,
    file: OpenedFile,
    object: &'a Object,
    start: u64,
    offset: u64,
    /// Of all pieces, once a weak version has left it open whether they belong together.
    hash: Option<DefaultHasher>,
}

impl<'a> Pieces<'a> {
    /// The bytes of `object` from `start` on.
    pub fn new(client: &'a Requester, key: &Key, object: &'a Object, start: u64) -> Self {
        Self {
            client,
            file: OpenedFile::new(key),
            object,
            start,
            offset: start,
            hash: None,
        }
    }

    /// Fails with `ABORTED` if the version is gone, at the latest in place of giving `None`.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        if self.offset < self.object.len() {
            return self.fetch().await.map(Some);
        }
        if let Some(first) = self.hash.take() {
            (self.offset, self.hash) = (self.start, Some(DefaultHasher::new()));
            while self.offset < self.object.len() {
                self.fetch().await?;
            }
            if self.hash.take().map(|it| it.finish()) != Some(first.finish()) {
                return Err(replaced());
            }
        }
        Ok(None)
    }

    async fn fetch(&mut self) -> Result<Vec<u8>> {
        let range = self.offset..self.object.len().min(self.offset + PIECE);
        let mut piece = Vec::with_capacity((range.end - range.start) as usize);
        let origin = (self.client).fetch(&self.file, range, |bytes| piece.extend_from_slice(bytes));
        let origin = if_found(origin.await)?.filter(|it| it.object.is_same_version(self.object));
        let origin = origin.ok_or_else(replaced)?;
        if self.offset == self.start && !origin.is_strong && !origin.is_whole {
            self.hash.get_or_insert_default();
        }
        self.hash.iter_mut().for_each(|hash| hash.write(&piece));
        self.offset += piece.len() as u64;
        Ok(piece)
    }
}
