//! The filesystem over a store in memory, for what would take a real server too long.

mod globs;
mod immutable;
mod links;
mod memory;
mod names;
mod reads;
mod rivals;
mod trees;
mod troubles;
mod writes;

use self::memory::{Fault, Memory};
use crate::prelude::*;

const MIB: usize = 1 << 20;

fn options(settings: &[(&str, &str)]) -> Options {
    let quick = Options::new("memory").with("retry_initial_delay", "1us");
    (settings.iter()).fold(quick, |options, &(name, value)| options.with(name, value))
}

fn filesystem(store: &Memory, settings: &[(&str, &str)]) -> Box<dyn Filesystem> {
    crate::filesystem(store.clone(), &options(settings)).unwrap()
}

fn uri(path: &str) -> UriBuf {
    UriBuf::parse(format!("memory://bucket/{path}")).unwrap()
}

fn noise(random: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    // A repeated block of odd length is quick to make, and still shows any misplaced byte.
    let mut block = vec![0; 10_007];
    random.fill(&mut block);
    let mut bytes = block.repeat(len / block.len() + 1);
    bytes.truncate(len);
    bytes
}

/// As `tf.io.read_file` does it.
fn read_file(fs: &dyn Filesystem, path: &str) -> Result<Vec<u8>> {
    let len = fs.stat(uri(path).as_uri())?.len();
    fs.open_read(uri(path).as_uri())?.read_vec(0, len as usize)
}

fn write_file(fs: &dyn Filesystem, path: &str, bytes: &[u8]) -> Result<()> {
    let mut file = fs.open_write(uri(path).as_uri())?;
    file.append(bytes)?;
    file.close()
}

fn names(fs: &dyn Filesystem, path: &str) -> Vec<String> {
    let entries = fs.list(uri(path).as_uri()).unwrap();
    let name = |entry: &Entry| {
        let slash = if entry.kind() == EntryKind::Directory {
            "/"
        } else {
            ""
        };
        format!("{}{slash}", str::from_utf8(entry.name()).unwrap())
    };
    entries.iter().map(name).collect()
}

/// Fails each request that `is_hit` picks, in a way that may pass.
fn outage(mut is_hit: impl FnMut(&str, &str) -> bool + Send + 'static) -> Option<Fault> {
    Some(Box::new(move |method, path| {
        is_hit(method, path).then(|| Error::unavailable("503"))
    }))
}
