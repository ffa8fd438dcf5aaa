//! Bytes that wait to be uploaded: in memory up to a cap for the process, then in `TMPDIR`.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use tf_plugin_sdk::__private::FileExt;
use tf_plugin_sdk::Result;
use tf_plugin_sdk::layers::plan::Claim;

use crate::store::{Body, Piece};

/// The unit in which memory is claimed and bytes are sent.
pub const PAGE: usize = 128 << 10;

/// Returns its share of the budget when the last request that sends it is done.
struct ClaimedPage {
    bytes: Vec<u8>,
    _claim: Claim,
}

impl AsRef<[u8]> for ClaimedPage {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Collects the bytes of one request.
#[derive(Default)]
pub struct Spool {
    sealed: Vec<Piece>,
    open: Vec<u8>,
    /// The temporary file and its length.
    spill: Option<(Arc<File>, u64)>,
}

impl Spool {
    pub fn len(&self) -> u64 {
        (self.sealed.len() * PAGE + self.open.len()) as u64
    }

    /// How many more bytes fit in the open page.
    pub fn room(&self) -> usize {
        PAGE - self.open.len()
    }

    /// Adds bytes for which there is room.
    pub fn fill(&mut self, bytes: &[u8]) {
        if self.open.len() + bytes.len() > PAGE / 4 || !self.sealed.is_empty() {
            // Doubling would overshoot the page.
            self.open.reserve_exact(self.room());
        }
        self.open.extend_from_slice(bytes);
    }

    /// Puts the full page away: in memory if it has a claim, on disk otherwise.
    pub fn seal_page(&mut self, claim: Option<Claim>) -> Result<()> {
        let page = match claim {
            Some(claim) => Piece::Memory(Bytes::from_owner(ClaimedPage {
                bytes: std::mem::take(&mut self.open),
                _claim: claim,
            })),
            None => self.spill_page().map_err(Piece::spill_failed)?,
        };
        self.sealed.push(page);
        Ok(())
    }

    fn spill_page(&mut self) -> io::Result<Piece> {
        let (file, length) = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert((Arc::new(tempfile::tempfile()?), 0)),
        };
        file.write_all_at(&self.open, *length)?;
        self.open.clear();
        Ok(Piece::Spilled {
            file: Arc::clone(file),
            offset: std::mem::replace(length, *length + PAGE as u64),
            len: PAGE,
        })
    }

    pub fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    /// Everything collected so far. Full pages are shared, not copied.
    pub fn body(&self) -> Body {
        let open = Some(&self.open).filter(|open| !open.is_empty());
        let open = open.map(|open| Piece::Memory(Bytes::copy_from_slice(open)));
        Body::new(
            self.sealed.iter().cloned().chain(open).collect(),
            self.len(),
        )
    }
}
