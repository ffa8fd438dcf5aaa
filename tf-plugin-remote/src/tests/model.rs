//! Several clients of one store. A reader gets one whole version or `ABORTED`, and nothing that was
//! acknowledged disappears.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use fastrand::Rng;
use tempfile::TempDir;

use super::racing::{ALL_VERSIONS, Racing, Versions};
use super::{Memory, noise, options, read_to_end, uri, write_file};
use crate::prelude::*;

const CACHES: [Option<(&str, &str)>; 4] = [
    None,
    Some(("block_cache_capacity", "1MiB")),
    Some(("stat_cache_max_age", "1h")),
    Some(("disk_cache_capacity", "8MiB")),
];
const PIECE: usize = 8 << 10;

struct Trial {
    name: String,
    random: Rng,
    versions: Versions,
    store: Racing,
    cache: Option<(&'static str, &'static str)>,
    folder: TempDir,
}

/// Each kind of version with each cache, on both shapes of store.
fn trials() -> impl Iterator<Item = Trial> {
    (0..40).map(|seed| {
        let (versions, cache) = (ALL_VERSIONS[seed % 5], CACHES[seed / 5 % 4]);
        let memory = [Memory::default, Memory::tree][seed / 20]();
        Trial {
            name: format!("seed {seed}: {versions:?} with {cache:?}"),
            random: Rng::with_seed(seed as u64),
            store: Racing::new(memory, versions, seed as u64),
            versions,
            cache,
            folder: TempDir::new().unwrap(),
        }
    })
}

impl Trial {
    fn client(&self) -> Box<dyn Filesystem> {
        let mut settings = vec![
            ("preview_size", "2KiB"),
            ("read_ahead_min_fetch", "2KiB"),
            ("read_ahead_chunk_size", "6KiB"),
            ("block_cache_block_size", "4KiB"),
            ("disk_cache_dir", self.folder.path().to_str().unwrap()),
            ("disk_cache_capacity", "0"),
        ];
        settings.extend(self.cache);
        crate::filesystem(self.store.clone(), &options(&settings)).unwrap()
    }
}

/// The calls of `read_file`, of `GFile.read`, of `ReadFileToString`, and of a reader that seeks.
fn read_whole(fs: &dyn Filesystem, way: usize) -> Result<Vec<u8>> {
    let name = uri("file");
    let (open, len) = (
        || fs.open_read(name.as_uri()),
        || fs.stat(name.as_uri()).map(|it| it.len()),
    );
    match way % 4 {
        0 => read_to_end(&*open()?, 0, PIECE),
        1 => {
            let (file, len, mut bytes) = (open()?, len()? as usize, Vec::new());
            while bytes.len() < len && bytes.len().is_multiple_of(PIECE) {
                match file.read_vec(bytes.len() as u64, PIECE)? {
                    piece if piece.is_empty() => break,
                    piece => bytes.extend(piece),
                }
            }
            bytes.truncate(len);
            Ok(bytes)
        }
        2 => {
            let len = len()? as usize;
            open()?
                .read_vec(0, len)
                .inspect(|bytes| assert_eq!(bytes.len(), len))
        }
        _ => {
            let file = open()?;
            let (middle, start) = (file.read_vec(500, 500)?, file.read_vec(0, 500)?);
            Ok([start, middle, read_to_end(&*file, 1000, PIECE)?].concat())
        }
    }
}

/// Mostly zeros like the last, so that no sample tells the two apart. It may be longer or shorter.
fn next_version(last: &[u8], number: u8, random: &mut Rng) -> Vec<u8> {
    let mut bytes = last.to_vec();
    let lengths = [
        last.len(),
        last.len(),
        random.usize(1000..6 * PIECE),
        PIECE * random.usize(1..6),
    ];
    bytes.resize(lengths[random.usize(..4)], 0);
    for at in [random.usize(..1000), random.usize(..bytes.len())] {
        bytes[at] = number;
    }
    bytes
}

#[test]
fn a_reader_gets_one_whole_version_or_aborted() {
    let (mut whole, mut aborted) = (0, 0);
    for mut trial in trials() {
        let (writer, reader, is_done) = (trial.client(), trial.client(), AtomicBool::new(false));
        let versions = Mutex::new(vec![vec![0; 3 * PIECE]]);
        trial.store.memory.store("file", vec![0; 3 * PIECE]);
        thread::scope(|scope| {
            scope.spawn(|| {
                for number in 1..=20 {
                    let mut versions = versions.lock().unwrap();
                    let bytes =
                        next_version(&versions[number - 1], number as u8, &mut trial.random);
                    versions.push(bytes.clone());
                    drop(versions);
                    write_file(&writer, "file", &bytes).unwrap();
                    // One pass of its own leaves the reader time for about one too.
                    read_whole(&writer, 0).unwrap();
                }
                is_done.store(true, SeqCst);
            });
            for way in (0..10_000).take_while(|_| !is_done.load(SeqCst)) {
                match read_whole(&reader, way) {
                    Ok(bytes) => {
                        let is_whole = versions.lock().unwrap().contains(&bytes);
                        assert!(is_whole, "{}: way {}", trial.name, way % 4);
                        whole += 1;
                    }
                    Err(error) => {
                        assert_eq!(error.code(), Code::Aborted, "{}: {error}", trial.name);
                        aborted += 1;
                    }
                }
            }
        });
    }
    assert!(whole > 0 && aborted > 0, "{whole} whole, {aborted} aborted");
}

#[test]
fn an_unchanged_file_is_never_aborted() {
    for mut trial in trials() {
        for len in [1000, PIECE, 4 * PIECE + 1] {
            let bytes = noise(&mut trial.random, len);
            trial.store.memory.store("file", bytes.clone());
            let fs = trial.client();
            for way in 0..4 {
                let read = read_whole(&fs, way).map_err(|error| error.to_string());
                assert!(
                    read.as_ref() == Ok(&bytes),
                    "{}: way {way}, {:?}",
                    trial.name,
                    read.err()
                );
            }
        }
    }
}

#[test]
fn a_follower_gets_a_file_that_grows_at_every_read_at_a_linear_cost() {
    for mut trial in trials() {
        let passes = downloads_of_a_follower(&mut trial, 60) / (60 * PIECE);
        // To read all again at each append would take about 60 passes.
        assert!(passes < 24, "{}: {passes}", trial.name);
    }
}

fn downloads_of_a_follower(trial: &mut Trial, pieces: usize) -> usize {
    let (all, memory) = (
        noise(&mut trial.random, pieces * PIECE),
        trial.store.memory.clone(),
    );
    let (mut written, before) = (all.len() / 3 * 2, memory.state().downloaded);
    memory.store("file", all[..written].to_vec());
    let (file, mut read) = (
        trial.client().open_read(uri("file").as_uri()).unwrap(),
        Vec::new(),
    );
    for _ in 0..12 * pieces {
        // TensorFlow's record reader seeks by reading the byte before.
        let piece = (file.read_vec(read.len().saturating_sub(1) as u64, 1))
            .and_then(|_| file.read_vec(read.len() as u64, PIECE / 2));
        read.extend(piece.unwrap_or_else(|error| panic!("{}: {error}", trial.name)));
        if read.len() == all.len() {
            break;
        }
        written = all.len().min(written + trial.random.usize(..PIECE / 4));
        memory.store("file", all[..written].to_vec());
    }
    assert!(read == all, "{}", trial.name);
    memory.state().downloaded - before
}

#[test]
fn a_cache_never_gives_an_earlier_file_of_the_same_length() {
    let asks = |trial: &Trial| {
        trial
            .cache
            .is_none_or(|(name, _)| name != "stat_cache_max_age")
    };
    for trial in trials().filter(asks) {
        let fs = trial.client();
        for byte in 0..3 {
            trial.store.memory.store("file", vec![byte; 3 * PIECE]);
            let is_fresh = read_whole(&fs, 0).unwrap() == [byte; 3 * PIECE];
            assert!(is_fresh, "{}", trial.name);
        }
    }
}

#[test]
fn no_acknowledged_append_disappears() {
    // Only a strong version can be the condition of a write.
    for trial in trials().filter(|trial| trial.versions == Versions::Strong) {
        let append_lines = |worker: u8| {
            let fs = trial.client();
            let is_acknowledged = |line: &u8| {
                let mut file = fs.open_append(uri("log").as_uri())?;
                file.append(&[*line])?;
                file.close()
            };
            let lines = (10 * worker..10 * worker + 10).filter(|line| {
                (is_acknowledged(line).inspect_err(|it| assert_eq!(it.code(), Code::Aborted)))
                    .is_ok()
            });
            Vec::from_iter(lines)
        };
        let acknowledged = in_parallel(append_lines).concat();
        let mut stored = trial.store.memory.load("log");
        stored.sort_unstable();
        assert_eq!(stored, acknowledged, "{}", trial.name);
    }
}

#[test]
fn workers_that_rename_one_directory_lose_no_file() {
    for seed in 0..60 {
        let store = Racing::new(Memory::default(), ALL_VERSIONS[seed as usize % 5], seed);
        (0..6).for_each(|name| store.memory.store(&format!("tmp/{name}"), vec![name]));
        let outcomes = in_parallel(|worker| {
            let concurrency = ["1", "2", "16"][worker as usize];
            let fs = crate::filesystem(store.clone(), &options(&[("concurrency", concurrency)]));
            fs.unwrap()
                .rename(uri("tmp").as_uri(), uri("final").as_uri())
        });
        assert!(
            outcomes.iter().any(Result::is_ok),
            "seed {seed}: {outcomes:?}"
        );
        let expected = Vec::from_iter((0..6).map(|name| format!("final/{name}")));
        assert_eq!(store.memory.paths(), expected, "seed {seed}");
    }
}

fn in_parallel<T: Send>(work: impl Fn(u8) -> T + Sync) -> [T; 3] {
    let work = &work;
    thread::scope(|scope| {
        let workers = [0, 1, 2].map(|worker| scope.spawn(move || work(worker)));
        workers.map(|worker| worker.join().unwrap())
    })
}
