//! What is served, what it costs, and how fresh it is.

use super::*;

fn names(rig: &Rig) -> Vec<&'static str> {
    rig.store.take_calls().into_iter().map(Call::name).collect()
}

#[test]
fn a_second_job_only_asks_for_the_version() {
    for behaviour in [
        Behaviour::HELPFUL,
        Behaviour {
            tells_len: false,
            tells_end: false,
            ..Behaviour::HELPFUL
        },
    ] {
        for (len, piece) in [
            (0, 9),
            (1, 9),
            (16 * KIB, 12),
            (70_001, 1_000),
            (MIB + 5, 256 * KIB),
        ] {
            let (disk, (rig, bytes)) = (Disk::new(), Rig::with_file(behaviour, len));
            assert_eq!(scan(&*open(&*disk.job(&rig, 8), "/f"), piece), bytes);
            assert_eq!(fetched(&rig), len);
            assert_eq!(scan(&*open(&*disk.job(&rig, 8), "/f"), piece), bytes);
            // At the open, and for a read that starts at the end.
            let stats = if len % piece == 0 { 2 } else { 1 };
            assert_eq!(names(&rig), vec!["stat"; stats]);
        }
    }
}

#[test]
fn an_open_asks_whatever_stat_has_said_and_only_a_second_end_asks_again() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 6));
    let fs = disk.job(&rig, 8);
    whole(&*fs, "/f");
    fs.stat(at("/f").as_uri()).unwrap();
    rig.store.put("/f", b"theirs");
    assert_eq!(whole(&*fs, "/f"), b"theirs");

    names(&rig);
    let file = open(&*fs, "/f");
    for _ in 0..2 {
        assert_eq!(read(&*file, 0, MIB), b"theirs");
        assert_eq!(names(&rig), ["stat"]);
    }
}

#[test]
fn an_entry_holds_no_query_and_no_password() {
    let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
    let cache = settings(disk.0.path(), 8).endpoint("https://user:s3cr3t@server");
    let fs = cache.build(rig.store.clone(), Default::default());
    for path in ["/f?signature=s3cr3t", "/f?signature=other"] {
        rig.store
            .put(path, path.as_bytes()[13..].to_ascii_uppercase().as_slice());
        whole(&*fs, path);
    }
    assert_eq!(disk.entries().len(), 2);
    for entry in disk.entries() {
        assert!(!String::from_utf8_lossy(&fs::read(entry).unwrap()).contains("s3cr3t"));
    }
}

#[test]
fn a_backend_that_names_no_endpoint_shares_nothing_across_settings() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, KIB));
    for (server, expected) in [("one", KIB), ("two", KIB), ("one", 0)] {
        let options = Options::new("test").with("server", server);
        let fs = settings(disk.0.path(), 8).wrap(rig.store.clone(), &options);
        whole(&*fs.unwrap(), "/f");
        assert_eq!(fetched(&rig), expected);
    }
}

#[test]
fn misses_are_large_in_sequence_and_small_at_random() {
    let (disk, (rig, bytes)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 4 * MIB));
    let file = open(&*disk.job(&rig, 8), "/f");
    assert_eq!(read(&*file, MIB + 5, 10), bytes[MIB + 5..][..10]);
    assert_eq!(rig.store.take_reads(), [(MIB, 16 * KIB)]);

    assert_eq!(read(&*file, 0, 2 * MIB), bytes[..2 * MIB]);
    let around = [(0, MIB), (MIB + 16 * KIB, MIB - 16 * KIB)];
    assert_eq!(rig.store.take_reads(), around);

    for offset in (2 * MIB..3 * MIB).step_by(100) {
        assert_eq!(read(&*file, offset, 100), bytes[offset..][..100]);
    }
    assert!(rig.store.take_reads().len() <= 12);
}

#[test]
fn random_reads_of_changing_files_agree_with_the_store() {
    for seed in 0..12 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (disk, rig) = (
            Disk::new(),
            Rig::new(Behaviour {
                longest_read: 5_000,
                ..Behaviour::random(random)
            }),
        );
        let jobs = [disk.job(&rig, 1), disk.job(&rig, 1)];
        for _ in 0..30 {
            let path = format!("/{}", random.u8(..5));
            if rig.store.get(&path).is_none() || random.u8(..4) == 0 {
                let len = [random.usize(..400 * KIB), 16 * KIB * random.usize(..9)];
                rig.store
                    .put(&path, &noise(len[random.usize(..2)], random.u64(..)));
            }
            let bytes = rig.store.get(&path).unwrap();
            let file = open(&*jobs[random.usize(..2)], &path);
            for _ in 0..5 {
                let offset = random.usize(..bytes.len() + 9) & [!0, !0x3fff][random.usize(..2)];
                let most = [20, 40 * KIB, 300 * KIB][random.usize(..3)];
                let len = random.usize(..most);
                let rest = bytes.get(offset..).unwrap_or_default();
                assert!(
                    read(&*file, offset, len) == rest[..len.min(rest.len())],
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn a_replaced_file_takes_the_place_of_its_entry() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 50 * KIB));
    let fs = disk.job(&rig, 8);
    whole(&*fs, "/f");
    let new = noise(50 * KIB, 1);
    rig.store.put("/f", &new);
    assert_eq!(whole(&*fs, "/f"), new);
    assert_eq!(disk.entries().len(), 1);

    fs.delete_file(at("/f").as_uri()).unwrap();
    let error = fs.open_read(at("/f").as_uri()).err().unwrap();
    assert_eq!(error.code(), Code::NotFound);
}

/// Like a local file: `stat` tells the version, and reads do not.
struct Silent(Arc<Store>);

impl Filesystem for Silent {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.0.stat(uri)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(self.0.get(uri.path_str()?).unwrap()))
    }
}

#[test]
fn a_read_never_joins_cached_bytes_to_those_of_a_replacement() {
    for is_silent in [false, true] {
        let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, MIB));
        let fs = match is_silent {
            true => settings(disk.0.path(), 8).build(Silent(rig.store.clone()), Default::default()),
            false => disk.job(&rig, 8),
        };
        read(&*open(&*fs, "/f"), 0, 256 * KIB);
        assert_eq!(disk.entries().len(), 1);
        let (file, used, new) = (open(&*fs, "/f"), disk.used(), noise(MIB, 1));
        rig.store.put("/f", &new);
        assert!(read(&*file, 0, MIB) == new);
        assert_eq!(disk.used(), used, "nothing went under the old version");
    }
}

#[test]
fn an_open_reader_sees_growth_its_own_writes_and_what_stat_has_seen() {
    let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
    let fs = disk.job(&rig, 8);
    let after = |change: &dyn Fn()| {
        rig.store.put("/f", b"first");
        whole(&*fs, "/f");
        let file = open(&*fs, "/f");
        assert_eq!(read(&*file, 0, 99), b"first");
        change();
        file
    };
    let file = after(&|| rig.store.put("/f", b"first, second"));
    assert_eq!(read(&*file, 5, 99), b", second");

    let file = after(&|| write(&*fs, "/f", b"other"));
    assert_eq!(read(&*file, 0, 5), b"other");

    let file = after(&|| rig.store.put("/f", b"new"));
    assert_eq!(fs.stat(at("/f").as_uri()).unwrap().len(), 3);
    assert_eq!(read(&*file, 0, 3), b"new");

    let file = after(&|| rig.store.put("/f", b"other"));
    fs.flush_caches();
    assert_eq!(read(&*file, 0, 5), b"other");
}

#[test]
fn a_failure_of_the_backend_is_an_error_and_is_not_kept() {
    let (disk, (rig, bytes)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 50 * KIB));
    let file = open(&*disk.job(&rig, 8), "/f");
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    for offset in [0, 50 * KIB as u64] {
        assert_eq!(
            file.read_vec(offset, 9).unwrap_err().code(),
            Code::Unavailable
        );
    }
    rig.store.on_reply(|_| Ok(()));
    assert_eq!(scan(&*file, 999), bytes);
}

#[test]
fn entries_are_kept_apart_by_endpoint_and_need_a_version() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, KIB));
    for (endpoint, expected) in [("one", KIB), ("two", KIB), ("one", 0)] {
        let cache = settings(disk.0.path(), 8).endpoint(endpoint);
        whole(&*cache.build(rig.store.clone(), Default::default()), "/f");
        assert_eq!(fetched(&rig), expected);
    }
    let (disk, (rig, bytes)) = (Disk::new(), Rig::with_file(Behaviour::TERSE, KIB));
    assert_eq!(whole(&*disk.job(&rig, 8), "/f"), bytes);
    assert!(!disk.private_dir().exists());
}

#[test]
fn options_turn_it_on_and_explain_mistakes() {
    let with = |dir: &str, capacity: &str| {
        let options = Options::new("test").with("disk_cache_dir", dir);
        DiskCache::new().with_options(&options.with("disk_cache_capacity", capacity))
    };
    assert!(
        !DiskCache::new()
            .with_options(&Options::new("test"))
            .unwrap()
            .is_on()
    );
    assert!(!with("/cache", "0").unwrap().is_on());
    assert!(with("/cache", "1MiB").unwrap().is_on());
    for (dir, capacity, hint) in [
        ("/cache", "100", "no unit"),
        ("s3://b/c", "1G", "local path"),
    ] {
        assert!(with(dir, capacity).unwrap_err().to_string().contains(hint));
    }
    let (home, here) = (std::env::home_dir(), std::env::current_dir().ok());
    for (typed, meant) in [("~/cache", home), ("cache", here)] {
        let meant = settings(&meant.unwrap().join("cache"), 1);
        assert_eq!(
            format!("{:?}", with(typed, "1M").unwrap()),
            format!("{meant:?}")
        );
    }
}
