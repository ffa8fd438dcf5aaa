//! The filesystem over a store in memory, for what would take a real server too long.

mod globs;
mod immutable;
#[cfg(unix)]
mod links;
mod memory;
mod model;
mod names;
mod racing;
mod reads;
mod rivals;
mod sessions;
mod sources;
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

/// As `tf.io.read_file` does it: with no `stat`, until a read is short.
fn read_file(fs: &dyn Filesystem, path: &str) -> Result<Vec<u8>> {
    read_to_end(&*fs.open_read(uri(path).as_uri())?, 0, MIB)
}

fn read_to_end(file: &dyn RandomAccessFile, offset: usize, piece: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let read = file.read_vec((offset + bytes.len()) as u64, piece)?;
        bytes.extend_from_slice(&read);
        if read.len() < piece {
            return Ok(bytes);
        }
    }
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

/// Fetches ahead run on their own threads.
fn wait_until(condition: impl Fn() -> bool) {
    let mut pauses = (0..6000).map(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    while !condition() {
        pauses.next().expect("it never happens");
    }
}
