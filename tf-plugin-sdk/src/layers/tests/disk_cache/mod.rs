//! The disk cache. A "job" is a new layer over the same directory, as a new process would build.

mod eviction;
mod faults;
mod processes;
mod reads;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;
use crate::layers::DiskCache;

struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn job(&self, rig: &Rig, mib: u64) -> Box<dyn Filesystem> {
        settings(self.0.path(), mib).build(rig.store.clone(), Default::default())
    }

    fn private_dir(&self) -> PathBuf {
        let user = self.0.path().metadata().unwrap().uid();
        self.0.path().join(format!("tf-plugin-{user}"))
    }

    fn files(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.private_dir()).unwrap();
        files.map(|file| file.unwrap().path()).collect()
    }

    fn entries(&self) -> Vec<PathBuf> {
        let files = self.files().into_iter();
        files.filter(|path| !path.ends_with("ledger")).collect()
    }

    fn used(&self) -> usize {
        let size = |path: &PathBuf| path.metadata().unwrap().blocks() as usize * 512;
        self.files().iter().map(size).sum()
    }
}

fn settings(dir: &Path, mib: u64) -> DiskCache {
    DiskCache::new().dir(dir).capacity(ByteSize::mib(mib))
}

/// The bytes that the store was asked for since the last look.
fn fetched(rig: &Rig) -> usize {
    rig.store.take_reads().iter().map(|(_, len)| len).sum()
}

fn whole(fs: &dyn Filesystem, path: &str) -> Vec<u8> {
    scan(&*open(fs, path), 256 * KIB)
}
