use fastrand::Rng;

use super::memory::PAGE_LEN;
use super::{MIB, Memory, filesystem, options, read_file, uri, wait_until, write_file};
use crate::prelude::*;

fn dataset(count: usize, len: usize) -> (Memory, Box<dyn Filesystem>) {
    let store = Memory::default();
    (0..count).for_each(|index| store.store(&path(index), vec![index as u8; len]));
    let fs = filesystem(
        &store,
        &[(
            "immutable",
            "'memory://bucket/train/*', memory://bucket/eval/",
        )],
    );
    (store, fs)
}

fn path(index: usize) -> String {
    format!("train/{index:04}")
}

fn read(fs: &dyn Filesystem, index: usize) {
    let bytes = read_file(fs, &path(index)).unwrap();
    assert!(bytes == vec![index as u8; bytes.len().max(1)]);
}

fn glob(fs: &dyn Filesystem) {
    fs.glob(&Pattern::parse("memory://bucket/train/*").unwrap())
        .unwrap();
}

fn is_fetched(store: &Memory, index: usize) -> bool {
    store.state().requests.contains(&("get", path(index)))
}

fn wait_for_fetch(store: &Memory, index: usize) {
    wait_until(|| is_fetched(store, index));
}

#[test]
fn one_listing_answers_every_stat() {
    let (store, fs) = dataset(50, 10);
    glob(&fs);
    store.state().requests.clear();
    (0..50).for_each(|index| assert_eq!(fs.stat(uri(&path(index)).as_uri()).unwrap().len(), 10));
    assert_eq!(
        fs.exists(uri("train/none").as_uri()).unwrap_err().code(),
        Code::NotFound
    );
    assert_eq!(store.state().requests, []);
}

#[test]
fn one_file_of_many_costs_one_request_and_a_few_cost_a_page_each() {
    let (store, fs) = dataset(100 * PAGE_LEN, 10);
    read(&fs, 1500);
    assert_eq!(store.count("list"), 0);
    assert!(store.state().requests.len() <= 2);
    [900, 1200, 1900]
        .into_iter()
        .for_each(|index| read(&fs, index));
    assert_eq!(store.count("list"), 3);
    assert!(store.count("get") <= 14, "{}", store.count("get"));
}

#[test]
fn shuffled_small_files_are_fetched_ahead_once_in_each_epoch() {
    let (store, fs) = dataset(200, 1000);
    glob(&fs);
    let mut order: Vec<_> = (0..200).collect();
    Rng::with_seed(0).shuffle(&mut order);
    order[..40].iter().for_each(|&index| read(&fs, index));
    order
        .iter()
        .for_each(|&index| wait_for_fetch(&store, index));
    order[40..].iter().for_each(|&index| read(&fs, index));
    assert_eq!((store.count("get"), store.count("head")), (200, 0));
    order.iter().for_each(|&index| read(&fs, index));
    assert_eq!(store.count("get"), 400);
}

#[test]
fn shards_are_fetched_ahead_in_name_order_until_the_guesses_go_unread() {
    let (store, fs) = dataset(60, MIB + 1);
    glob(&fs);
    (0..3).for_each(|index| read(&fs, index));
    wait_for_fetch(&store, 3);
    (10..60).step_by(5).for_each(|index| read(&fs, index));
    assert!(!(21..60).any(|index| index % 5 != 0 && is_fetched(&store, index)));
}

#[test]
fn the_process_sees_its_own_changes() {
    let (store, fs) = dataset(10, 10);
    glob(&fs);
    (0..5).for_each(|index| read(&fs, index));
    wait_for_fetch(&store, 6);
    write_file(&fs, &path(6), b"rewritten").unwrap();
    write_file(&fs, "train/deep/new", b"new").unwrap();
    fs.delete_file(uri(&path(7)).as_uri()).unwrap();
    assert_eq!(read_file(&fs, &path(6)).unwrap(), b"rewritten");
    assert!(fs.is_dir(uri("train/deep").as_uri()).unwrap());
    assert_eq!(read_file(&fs, &path(7)).unwrap_err().code(), Code::NotFound);
    fs.delete_all(uri("train").as_uri()).unwrap();
    assert_eq!(read_file(&fs, &path(8)).unwrap_err().code(), Code::NotFound);
}

#[test]
fn a_name_that_only_starts_like_the_prefix_stays_fresh() {
    let (store, fs) = dataset(1, 10);
    for bytes in ["old", "newer"] {
        store.store("train-2/file", bytes);
        fs.glob(&Pattern::parse("memory://bucket/*/*").unwrap())
            .unwrap();
        store.store("train-2/file", bytes.repeat(2));
        assert_eq!(
            read_file(&fs, "train-2/file").unwrap(),
            bytes.repeat(2).as_bytes()
        );
    }
}

#[test]
fn a_second_process_with_a_disk_cache_downloads_next_to_nothing() {
    for immutable in ["memory://bucket/train", "memory://other"] {
        let ((store, _), folder) = (dataset(30, 16 << 10), tempfile::tempdir().unwrap());
        let settings = [
            ("immutable", immutable),
            ("disk_cache_dir", folder.path().to_str().unwrap()),
        ];
        let epoch = || {
            let (fs, before) = (filesystem(&store, &settings), store.state().downloaded);
            glob(&fs);
            (0..30).for_each(|index| read(&fs, index));
            store.state().downloaded - before
        };
        assert!(epoch() >= 30 * (16 << 10));
        assert!(epoch() <= if immutable.ends_with("train") { 0 } else { 60 });
    }
}

#[test]
fn tiny_files_are_charged_what_their_fetches_hold() {
    let store = Memory::default();
    (0..500).for_each(|index| store.store(&path(index), vec![index as u8]));
    let settings = [
        ("immutable", "memory://bucket/train"),
        ("read_ahead_memory", "128KiB"),
    ];
    let fs = filesystem(&store, &settings);
    glob(&fs);
    (0..100).for_each(|index| read(&fs, index));
    // By their bytes alone, all would fit many times over.
    assert!(store.count("get") < 200, "{}", store.count("get"));
}

#[test]
fn each_cache_counts_its_hits() {
    let folder = tempfile::tempdir().unwrap();
    for (setting, has_hits) in [
        (("concurrency", "1"), false),
        (("immutable", "memory://bucket/train"), true),
        (("stat_cache_max_age", "1h"), true),
        (("block_cache_capacity", "8MiB"), true),
        (("disk_cache_dir", folder.path().to_str().unwrap()), true),
    ] {
        let (store, options) = (dataset(1, 10).0, options(&[setting]));
        let fs = crate::filesystem(store, &options).unwrap();
        for _ in 0..2 {
            fs.stat(uri(&path(0)).as_uri()).unwrap();
            read(&fs, 0);
        }
        let hits = options.stats().get(tf_plugin_sdk::Counter::CacheHits);
        assert_eq!(hits > 0, has_hits, "{setting:?}");
    }
}
