use fastrand::Rng;

use super::{
    MIB, Memory, filesystem, noise, options, outage, read_file, uri, wait_until, write_file,
};
use crate::prelude::*;

const UNBUFFERED: &[(&str, &str)] = &[("read_ahead_memory", "0"), ("preview_size", "1")];

fn open(fs: &dyn Filesystem) -> Box<dyn RandomAccessFile> {
    fs.open_read(uri("file").as_uri()).unwrap()
}

#[test]
fn any_mix_of_reads_has_the_right_bytes_whatever_the_settings_and_faults() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let store = [Memory::default, Memory::tree][random.usize(..2)]();
        let len = random.usize(..3 * MIB);
        let bytes = noise(&mut random, len);
        store.store("file", bytes.clone());
        let settings = [
            (
                "read_ahead_memory",
                ["0", "256KiB", "128MiB"][random.usize(..3)],
            ),
            (
                "read_ahead_chunk_size",
                ["20000", "128KiB", "4MiB"][random.usize(..3)],
            ),
            (
                "read_ahead_concurrency",
                ["1", "3", "16"][random.usize(..3)],
            ),
            (
                "immutable",
                ["memory://other", "memory://bucket"][random.usize(..2)],
            ),
        ];
        let mut faults = random.fork();
        store.state().fault = outage(move |_, _| faults.u8(..20) == 0);
        let file = open(&filesystem(&store, &settings));
        std::thread::scope(|scope| {
            for mut random in [random.fork(), random.fork()] {
                let (file, bytes, mut offset) = (&file, &bytes, 0);
                scope.spawn(move || {
                    for _ in 0..40 {
                        let wanted = [12, 5000, 300_000, 2 * MIB][random.usize(..4)];
                        let expected = &bytes[offset.min(len)..(offset + wanted).min(len)];
                        let read = file.read_vec(offset as u64, wanted).unwrap();
                        assert!(read == expected, "{wanted} bytes at {offset}, seed {seed}");
                        offset = match random.u8(..4) {
                            0 => random.usize(..len + 1000),
                            _ => offset + read.len(),
                        };
                    }
                });
            }
        });
    }
}

#[test]
fn a_scan_fetches_each_byte_once_in_few_requests() {
    for piece in [100, 512 << 10, 127 * MIB] {
        let (store, len) = (Memory::default(), 12 * MIB);
        store.store("file", vec![7; len]);
        let file = open(&filesystem(&store, &[]));
        let reads = (0..len)
            .step_by(piece)
            .map(|at| file.read_vec(at as u64, piece));
        assert_eq!(reads.map(|read| read.unwrap().len()).sum::<usize>(), len);
        assert_eq!(store.state().downloaded, len, "{piece}");
        assert!(store.count("get") <= 20, "{piece}: {}", store.count("get"));
    }
}

#[test]
fn a_reader_follows_a_file_that_grows() {
    for settings in [&[], UNBUFFERED] {
        let store = Memory::default();
        store.store("file", "one");
        let file = open(&filesystem(&store, settings));
        assert_eq!(file.read_vec(0, 100).unwrap(), b"one");
        assert_eq!(file.read_vec(3, 100).unwrap(), b"");
        store.store("file", "one, two");
        assert_eq!(file.read_vec(3, 100).unwrap(), b", two");
    }
}

#[test]
fn a_reader_refuses_to_go_on_in_a_file_that_was_replaced() {
    for replacement in ["", "on", "onE, two", "ONE, two, three"] {
        let store = Memory::default();
        store.store("file", "one, two");
        let file = open(&filesystem(&store, UNBUFFERED));
        assert_eq!(file.read_vec(0, 3).unwrap(), b"one");
        store.store("file", replacement);
        let error = file.read_vec(3, 100).unwrap_err();
        assert_eq!(error.code(), Code::Aborted, "{replacement}");
        assert_eq!(file.read_vec(0, 100).unwrap(), replacement.as_bytes());
    }
}

#[test]
fn the_size_from_stat_and_the_bytes_that_follow_belong_together() {
    let (older, longer, shorter) = (
        vec![b'A'; 200_000],
        vec![b'B'; 300_000],
        vec![b'C'; 100_000],
    );
    let appended = [&older[..], b"more"].concat();
    for newer in [longer, shorter, appended] {
        for opens_first in [false, true] {
            let store = Memory::default();
            store.store("file", older.clone());
            let fs = filesystem(&store, &[]);
            let early = opens_first.then(|| open(&fs));
            let len = fs.stat(uri("file").as_uri()).unwrap().len() as usize;
            store.store("file", newer.clone());
            match early.unwrap_or_else(|| open(&fs)).read_vec(0, len) {
                Ok(read) => assert!(opens_first && (read == older || read == newer)),
                Err(error) => assert_eq!(error.code(), Code::Aborted),
            }
            assert!(read_file(&fs, "file").unwrap() == newer);
        }
    }
}

#[test]
fn a_write_by_this_process_is_never_hidden_by_a_preview() {
    for is_same_thread in [true, false] {
        let store = Memory::default();
        let fs = filesystem(&store, &[]);
        store.store("file", "old");
        let mut writer = fs.open_write(uri("file").as_uri()).unwrap();
        writer.append(b"new").unwrap();
        let early = open(&fs);
        fs.stat(uri("file").as_uri()).unwrap();
        match is_same_thread {
            true => writer.close().unwrap(),
            false => std::thread::spawn(|| writer.close())
                .join()
                .unwrap()
                .unwrap(),
        }
        assert_eq!(open(&fs).read_vec(0, 9).unwrap(), b"new");
        assert_eq!(early.read_vec(0, 9).unwrap(), b"new");
    }
}

#[test]
fn an_open_asks_whatever_stat_has_said_and_a_small_file_is_that_one_request() {
    let store = Memory::default();
    let fs = filesystem(&store, &[]);
    store.store("file", "old");
    fs.stat(uri("file").as_uri()).unwrap();
    store.store("file", "new");
    store.state().requests.clear();
    assert_eq!(read_file(&fs, "file").unwrap(), b"new");
    assert_eq!(store.state().requests.len(), 1);
}

#[test]
fn asking_about_a_file_downloads_one_byte_at_most() {
    for store in [Memory::default(), Memory::tree()] {
        store.store("file", vec![0; MIB]);
        let fs = filesystem(&store, &[]);
        fs.stat(uri("file").as_uri()).unwrap();
        assert!(!fs.is_dir(uri("file").as_uri()).unwrap());
        assert!(store.state().downloaded <= 1);
    }
}

#[test]
fn a_job_that_scans_its_shards_has_each_asked_for_at_its_open() {
    let store = Memory::default();
    (0..4).for_each(|index| store.store(&format!("{index}"), vec![index; 3 * MIB]));
    let fs = filesystem(&store, &[]);
    (0..3).for_each(|index| {
        assert!(read_file(&fs, &format!("{index}")).unwrap() == vec![index; 3 * MIB])
    });
    let before = store.state().downloaded;
    let _file = fs.open_read(uri("3").as_uri()).unwrap();
    assert!(store.state().downloaded - before >= MIB);
}

#[test]
fn a_real_directory_is_not_read_as_its_web_page() {
    let fs = filesystem(&Memory::tree(), &[]);
    fs.create_dir(uri("file").as_uri()).unwrap();
    assert!(fs.stat(uri("file").as_uri()).unwrap().is_dir());
    let error = fs.open_read(uri("file").as_uri()).err().unwrap();
    assert_eq!(error.code(), Code::FailedPrecondition);
}

#[test]
fn a_panic_in_a_background_fetch_is_an_error() {
    struct Panicking;
    impl Store for Panicking {
        async fn head(&self, _: &Key) -> Result<Object> {
            panic!("in head")
        }
        async fn get(&self, _: &Key, _: Range<u64>) -> Result<Download> {
            panic!("in get")
        }
    }
    let fs = crate::filesystem(Panicking, &options(&[])).unwrap();
    let error = fs.stat(uri("file").as_uri()).unwrap_err();
    assert_eq!(error.code(), Code::Internal);
    assert!(error.to_string().contains("in get"), "{error}");
    assert_eq!(
        write_file(&fs, "file", b"x").unwrap_err().code(),
        Code::Unimplemented
    );
}

#[test]
fn a_size_that_was_meant_in_another_unit_is_refused_with_a_hint() {
    for name in [
        "read_ahead_memory",
        "upload_memory",
        "read_ahead_chunk_size",
    ] {
        let refusal = crate::filesystem(Memory::default(), &options(&[(name, "128")]));
        let message = refusal.err().unwrap().to_string();
        assert!(
            message.contains(name) && message.contains("128MiB"),
            "{message}"
        );
    }
}

#[test]
fn a_run_of_restores_fetches_each_checkpoint_once() {
    const LEN: usize = 24 * MIB;
    for immutable in ["memory://other", "memory://bucket/run"] {
        let (store, bytes) = (Memory::default(), Bytes::from(vec![2; LEN]));
        let index = |step| format!("run/ckpt-{step}.index");
        let data = |step| format!("run/ckpt-{step}.data-00000-of-00001");
        for step in 0..8 {
            store.store(&index(step), vec![1; 7000]);
            store.store(&data(step), bytes.clone());
        }
        let fs = filesystem(&store, &[("immutable", immutable)]);
        fs.list(uri("run").as_uri()).unwrap();
        for step in 0..6 {
            read_file(&fs, &index(step)).unwrap();
            let graph = fs.open_read(uri(&data(step)).as_uri()).unwrap();
            graph.read_vec(LEN as u64 - 900, 900).unwrap();
            read_file(&fs, &index(step)).unwrap();
            assert_eq!(read_file(&fs, &data(step)).unwrap().len(), LEN);
        }
        let downloaded = store.state().downloaded;
        assert!(
            downloaded < 6 * LEN / 100 * 101,
            "{immutable}: {downloaded}"
        );
    }
}

#[test]
fn the_next_shard_is_fetched_on_a_guess_and_confirmed_at_its_open() {
    let (store, path) = (Memory::default(), |index: usize| {
        format!("data/{index:02}.rec")
    });
    (0..12).for_each(|index| store.store(&path(index), vec![1; MIB + 1]));
    let fs = filesystem(&store, &[]);
    fs.glob(&Pattern::parse("memory://bucket/data/*").unwrap())
        .unwrap();
    (0..10).for_each(|index| drop(read_file(&fs, &path(index)).unwrap()));
    wait_until(|| store.state().requests.contains(&("get", path(10))));
    assert!(store.state().downloaded <= 10 * (MIB + 1) * 115 / 100);
    store.store(&path(10), vec![2; MIB + 1]);
    assert!(read_file(&fs, &path(10)).unwrap() == vec![2; MIB + 1]);
}
