//! The local copy of one version of one file: a header, a checksum for each block, and the blocks.
//!
//! Each block has a fixed place, and all who write it write the same bytes, so no lock is needed.
//! Bytes are checked after they are read, so neither is `fsync` nor any order of writes.

use std::fs::File;
use std::io;
use std::time::SystemTime;

use super::directory::{Directory, Name};
use crate::layers::fetched::to_usize;
use crate::raw::os::FileExt;
use crate::{ReadBuf, Uri, Version};

const MAGIC: &[u8; 8] = b"tfplugin";
const FORMAT: u64 = 2;
pub(super) const BLOCK: usize = 16 << 10;
/// How much is read before it is checked, so that it is still in the processor's cache.
const STRIDE: usize = 16 * BLOCK;

type Checksum = [u8; 4];
/// What a hole in the file reads as.
const ABSENT: Checksum = [0; 4];

/// What an entry is a copy of.
pub(super) struct Original {
    /// The same for every version, so that a new one takes the old one's place.
    pub name: Name,
    pub version: Version,
    pub len: u64,
    header: Vec<u8>,
    header_checksum: u32,
}

impl Original {
    pub fn new(endpoint: &str, uri: Uri<'_>, version: Version, len: u64) -> Self {
        // A query can be a signature, and an endpoint can hold a password. Only their hash is kept.
        let name = Version::new((endpoint, uri.as_bytes())).bits();
        let path = uri
            .path()
            .split(|&byte| byte == b'?')
            .next()
            .unwrap_or_default();
        let host = uri
            .authority()
            .rsplit(|&byte| byte == b'@')
            .next()
            .unwrap_or_default();
        let shown = (host.len() + path.len()) as u64;
        let numbers = [FORMAT, version.bits(), len, name, shown].map(u64::to_le_bytes);
        let header = [MAGIC, numbers.as_flattened(), host, path].concat();
        Self {
            name,
            version,
            len,
            header_checksum: crc32fast::hash(&header),
            header,
        }
    }

    /// The bytes that storing `len` bytes writes, at most.
    pub fn stored_len(&self, len: usize) -> u64 {
        (self.header.len() + len.div_ceil(BLOCK) * size_of::<Checksum>() + len) as u64
    }

    /// It also covers the header and the offset, so a block in the wrong place is a damaged one.
    fn checksum(&self, offset: u64, block: &[u8]) -> Checksum {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.header_checksum);
        hasher.update(&offset.to_le_bytes());
        hasher.update(block);
        hasher.finalize().max(1).to_le_bytes()
    }

    fn checksum_position(&self, offset: u64) -> u64 {
        self.header.len() as u64 + offset.div_ceil(BLOCK as u64) * size_of::<Checksum>() as u64
    }

    fn block_position(&self, offset: u64) -> u64 {
        self.checksum_position(self.len).saturating_add(offset)
    }
}

/// Every offset here starts a block, and every length ends one. The file's last block is short.
pub(super) struct Entry<'a> {
    file: File,
    key: &'a Original,
}

impl<'a> Entry<'a> {
    /// Finds the entry, and notes its use unless that was done after `noted_since`.
    pub fn open(directory: &Directory, key: &'a Original, noted_since: SystemTime) -> Option<Self> {
        let (file, found) = directory.open_entry(key.name).ok()?;
        let mut header = vec![0; key.header.len()];
        file.read_exact_at(&mut header, 0).ok()?;
        let entry = (header == key.header).then_some(Self { file, key })?;
        if found.modified().is_ok_and(|noted| noted < noted_since) {
            entry.note_use();
        }
        Some(entry)
    }

    /// Replaces an entry of any other version or format.
    pub fn create(directory: &Directory, key: &'a Original) -> io::Result<Self> {
        let file = directory.replace_entry(key.name)?;
        file.write_all_at(&key.header, 0)?;
        Ok(Self { file, key })
    }

    /// Adds up to `len` bytes, as far as the blocks are there and sound. It returns how many.
    pub fn read(&self, offset: u64, len: usize, buf: &mut ReadBuf<'_>) -> usize {
        let mut added = 0;
        for stride in self.checksums(offset, len).chunks(STRIDE / BLOCK) {
            let present = stride.iter().take_while(|&&sum| sum != ABSENT).count();
            let (at, start) = (offset + added as u64, buf.filled().len());
            let position = self.key.block_position(at);
            // Whatever did not arrive fails the check.
            let _ = buf.limit((present * BLOCK).min(len - added) as u64, |part| {
                Ok(part.pread(&self.file, position).map(drop)?)
            });
            let blocks = buf.filled()[start..].chunks(BLOCK);
            let sound: usize = (blocks.zip((at..).step_by(BLOCK)).zip(stride))
                .take_while(|&((block, at), &sum)| self.key.checksum(at, block) == sum)
                .map(|((block, _), _)| block.len())
                .sum();
            buf.truncate(start + sound);
            added += sound;
            if sound < STRIDE {
                break;
            }
        }
        added
    }

    /// How many of `len` bytes to fetch, where the block at `offset` could not be read.
    pub fn gap(&self, offset: u64, len: usize) -> usize {
        let checksums = self.checksums(offset, len);
        match checksums.iter().position(|&sum| sum != ABSENT) {
            Some(absent @ 1..) => absent * BLOCK,
            // Damage seldom stops at one block, and each fetch may be a round trip.
            _ => len,
        }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let blocks = bytes.chunks(BLOCK).zip((offset..).step_by(BLOCK));
        let checksums = blocks.flat_map(|(block, at)| self.key.checksum(at, block));
        let (checksums, key) = (Vec::from_iter(checksums), self.key);
        self.file.write_all_at(bytes, key.block_position(offset))?;
        (self.file).write_all_at(&checksums, key.checksum_position(offset))?;
        // The time that a write leaves is a coarse one.
        self.note_use();
        Ok(())
    }

    fn checksums(&self, offset: u64, len: usize) -> Vec<Checksum> {
        debug_assert!(len <= to_usize(self.key.len - offset));
        let mut checksums = vec![ABSENT; len.div_ceil(BLOCK)];
        // Those that do not arrive stay absent.
        let position = self.key.checksum_position(offset);
        let _ = FileExt::read_at(&self.file, checksums.as_flattened_mut(), position);
        checksums
    }

    /// Failing to can only make the entry go sooner.
    fn note_use(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }
}
