use std::thread;

use super::*;

/// Four blocks of 1 KiB.
fn layer(rig: &Rig) -> Arc<dyn Filesystem> {
    let settings = BlockCache::new().block_size(ByteSize::kib(1));
    let settings = settings
        .capacity(ByteSize::kib(4))
        .max_staleness(10 * SECOND);
    settings
        .build(rig.store.clone(), rig.clock.clone(), Default::default())
        .into()
}

/// The blocks that had to be fetched to read from each of `blocks`.
fn fetched(rig: &Rig, file: &dyn RandomAccessFile, blocks: &[usize]) -> Vec<usize> {
    rig.store.take_calls();
    blocks
        .iter()
        .for_each(|block| drop(read(file, block * KIB + 5, 5)));
    let reads = rig.store.take_reads().into_iter();
    reads.map(|(offset, _)| offset / KIB).collect()
}

#[test]
fn a_later_reader_gets_the_blocks_of_an_earlier_one() {
    for behaviour in [Behaviour::HELPFUL, Behaviour::TERSE] {
        let (rig, bytes) = Rig::with_file(behaviour, 1500);
        let fs = layer(&rig);
        assert_eq!(read(&*open(&*fs, "/f"), 1000, 100), bytes[1000..1100]);
        assert_eq!(rig.store.take_reads(), [(0, KIB), (KIB, KIB)]);
        assert_eq!(read(&*open(&*fs, "/f"), 0, 1500), bytes);
        assert_eq!(rig.store.take_reads(), []);
    }
}

#[test]
fn all_files_share_the_budget_and_the_least_recently_used_block_goes() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 10 * KIB);
    rig.store.put("/g", &bytes);
    let fs = layer(&rig);
    let (file, other) = (open(&*fs, "/f"), open(&*fs, "/g"));
    assert_eq!(fetched(&rig, &*file, &[0, 1, 2, 3, 0]), [0, 1, 2, 3]);
    assert_eq!(fetched(&rig, &*other, &[0]), [0]);
    assert_eq!(fetched(&rig, &*file, &[0, 2, 3, 1]), [1]);
}

#[test]
fn a_read_larger_than_the_cache_bypasses_it() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 10 * KIB);
    let file = open(&*layer(&rig), "/f");
    assert_eq!(fetched(&rig, &*file, &[9]), [9]);
    assert_eq!(read(&*file, 3, 5 * KIB), bytes[3..][..5 * KIB]);
    assert_eq!(rig.store.take_reads(), [(3, 5 * KIB)]);
    assert_eq!(fetched(&rig, &*file, &[9]), []);
}

#[test]
fn a_read_beyond_the_end_spoils_nothing() {
    let (rig, bytes) = Rig::with_file(Behaviour::TERSE, 1500);
    let file = open(&*layer(&rig), "/f");
    assert_eq!(read(&*file, 9000, 10), b"");
    assert_eq!(read(&*file, 1400, 500), bytes[1400..]);
}

#[test]
fn readers_of_one_block_share_a_fetch_while_other_blocks_load_in_parallel() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 2 * KIB);
    let (fs, meeting) = (layer(&rig), Arc::new(Meeting::default()));
    let files = [(); 8].map(|()| open(&*fs, "/f"));
    let in_store = meeting.clone();
    rig.store.on_reply(move |_| in_store.wait_for(8 + 2));
    thread::scope(|scope| {
        for (file, offset) in files.iter().zip([0, KIB].into_iter().cycle()) {
            let (meeting, bytes) = (&meeting, &bytes);
            scope.spawn(move || {
                meeting.wait_for(0).unwrap();
                assert_eq!(read(&**file, offset, 10), bytes[offset..][..10]);
            });
        }
    });
    assert_eq!(rig.store.take_count("read"), 2);
}

#[test]
fn neither_an_error_nor_a_panic_is_kept() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, KIB);
    let file = open(&*layer(&rig), "/f");
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    assert_eq!(file.read_vec(0, 10).unwrap_err().code(), Code::Unavailable);
    rig.store.on_reply(|_| panic!("bug"));
    assert_eq!(file.read_vec(0, 10).unwrap_err().code(), Code::Internal);
    rig.store.on_reply(|_| Ok(()));
    assert_eq!(read(&*file, 0, 10), bytes[..10]);
}

#[test]
fn opening_a_new_version_retires_the_old_one_for_every_reader() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 10);
    let fs = layer(&rig);
    let old = open(&*fs, "/f");
    read(&*old, 0, 10);
    rig.store.put("/f", b"0123456789");
    assert_eq!(read(&*open(&*fs, "/f"), 0, 10), b"0123456789");
    assert_eq!(read(&*old, 0, 10), b"0123456789");
}

#[test]
fn a_change_goes_unseen_for_no_longer_than_the_staleness() {
    for behaviour in [Behaviour::HELPFUL, Behaviour::TERSE] {
        let (rig, bytes) = Rig::with_file(behaviour, 10);
        let fs = layer(&rig);
        let file = open(&*fs, "/f");
        read(&*file, 0, 10);
        rig.store.put("/f", b"0123456789");
        rig.clock.sleep(9 * SECOND);
        assert_eq!(read(&*file, 0, 10), bytes);
        rig.clock.sleep(SECOND);
        assert_eq!(read(&*file, 0, 10), b"0123456789");
        assert_eq!(read(&*open(&*fs, "/f"), 0, 10), b"0123456789");
    }
}

#[test]
fn one_stat_renews_the_blocks_of_an_unchanged_version() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 2 * KIB);
    let file = open(&*layer(&rig), "/f");
    fetched(&rig, &*file, &[0, 1]);
    rig.clock.sleep(100 * SECOND);
    read(&*file, 0, 2 * KIB);
    assert_eq!(rig.store.take_calls(), [Call::Other("stat")]);
}

#[test]
fn a_file_that_keeps_its_old_contents_does_not_pass_them_on() {
    let pins = true;
    let (rig, bytes) = Rig::with_file(
        Behaviour {
            pins,
            ..Behaviour::TERSE
        },
        10,
    );
    let fs = layer(&rig);
    let old = open(&*fs, "/f");
    write(&*fs, "/f", b"0123456789");
    let new = open(&*fs, "/f");
    assert_eq!(read(&*old, 0, 10), bytes);
    assert_eq!(read(&*new, 0, 10), b"0123456789");
}

#[test]
fn a_block_that_was_in_flight_during_a_write_is_not_used_again() {
    let (rig, _) = Rig::with_file(Behaviour::TERSE, 10);
    let fs = layer(&rig);
    let (file, writer) = (open(&*fs, "/f"), fs.clone());
    rig.store
        .during_next("read", move || write(&*writer, "/f", b"0123456789"));
    read(&*file, 0, 10);
    assert_eq!(read(&*file, 0, 10), b"0123456789");
    assert_eq!(read(&*open(&*fs, "/f"), 0, 10), b"0123456789");
}
