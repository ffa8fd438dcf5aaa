use super::*;

fn stack(store: &Arc<impl Filesystem>, options: Options) -> Result<Box<dyn Filesystem>> {
    let fs = Retry::new().wrap(store.clone(), &options)?;
    let fs = ReadAhead::new().wrap(fs, &options)?;
    let fs = BlockCache::new().wrap(fs, &options)?;
    let fs = StatCache::new().wrap(fs, &options)?;
    let fs = Continuity::new().wrap(fs, &options)?;
    let fs = WriteBuffer::new().wrap(fs, &options)?;
    options.finish().map(|_| fs)
}

const POSITIVE: [&str; 4] = [
    "retry_attempts",
    "read_ahead_chunk_size",
    "read_ahead_concurrency",
    "block_cache_block_size",
];
const OTHERS: [&str; 11] = [
    "retry_initial_delay",
    "retry_max_delay",
    "retry_timeout",
    "read_ahead_min_fetch",
    "read_ahead_memory",
    "block_cache_capacity",
    "block_cache_max_staleness",
    "stat_cache_max_age",
    "stat_cache_max_entries",
    "continuity_sample_size",
    "write_buffer_size",
];

#[test]
fn an_extreme_setting_works_or_is_refused_by_name() {
    for name in POSITIVE.into_iter().chain(OTHERS) {
        for value in ["0", "1", "18446744073709551615"] {
            let (rig, bytes) = (Rig::new(Behaviour::TERSE), noise(300, 0));
            match stack(&rig.store, Options::new("test").with(name, value)) {
                Ok(fs) => {
                    assert!(value != "0" || OTHERS.contains(&name));
                    write(&*fs, "/f", &bytes);
                    assert_eq!(scan(&*open(&*fs, "/f"), 7), bytes, "{name}={value}");
                }
                Err(error) => {
                    assert!(value != "0" || POSITIVE.contains(&name), "{error}");
                    assert_eq!(error.code(), Code::InvalidArgument);
                    assert!(error.to_string().contains(name), "{error}");
                    assert!(!error.to_string().contains("unknown"), "{error}");
                }
            }
        }
    }
}

#[test]
fn zero_turns_each_cache_off() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 100);
    let off = [
        "read_ahead_memory",
        "block_cache_capacity",
        "stat_cache_max_age",
    ];
    let options = Options::new("test");
    let options = off.iter().fold(options, |all, name| all.with(name, "0"));
    let fs = stack(&rig.store, options).unwrap();
    for _ in 0..2 {
        fs.stat(at("/f").as_uri()).unwrap();
        read(&*open(&*fs, "/f"), 5, 1);
        let (stat, open) = (Call::Other("stat"), Call::Other("open_read"));
        assert_eq!(
            rig.store.take_calls(),
            [stat, open, Call::Read { offset: 5, len: 1 }]
        );
    }
}

#[test]
fn a_size_that_lacks_its_unit_is_refused_with_a_hint() {
    let store = Rig::new(Behaviour::TERSE).store;
    for (name, value) in [
        ("read_ahead_memory", "128"),
        ("read_ahead_memory", "16384"),
        ("read_ahead_chunk_size", "8"),
        ("block_cache_capacity", "4096"),
        ("block_cache_block_size", "16"),
    ] {
        let error = stack(&store, Options::new("test").with(name, value))
            .err()
            .unwrap();
        let message = error.to_string();
        assert!(
            message.contains(name) && message.contains("as in 128MiB"),
            "{message}"
        );
    }
    let small = Options::new("test").with("read_ahead_chunk_size", "4096");
    assert!(stack(&store, small.with("read_ahead_memory", "16384")).is_ok());
}

#[test]
fn only_the_stat_cache_answers_exists_and_is_dir_itself() {
    struct Quick;
    impl Filesystem for Quick {
        fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
            Err(Error::not_found(uri))
        }
        fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
            Err(Error::not_found(uri))
        }
        fn exists(&self, _: Uri<'_>) -> Result<()> {
            Ok(())
        }
        fn is_dir(&self, _: Uri<'_>) -> Result<bool> {
            Ok(true)
        }
    }
    for (max_age, is_forwarded) in [("0", true), ("5", false)] {
        let options = Options::new("test").with("stat_cache_max_age", max_age);
        let (fs, uri) = (stack(&Arc::new(Quick), options).unwrap(), at("/f"));
        assert_eq!(fs.exists(uri.as_uri()).is_ok(), is_forwarded);
        assert_eq!(fs.is_dir(uri.as_uri()).is_ok(), is_forwarded);
    }
}
