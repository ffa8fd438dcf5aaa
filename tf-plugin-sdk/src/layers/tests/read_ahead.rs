use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

fn layer(rig: &Rig, settings: ReadAhead) -> Box<dyn Filesystem> {
    settings.build(rig.store.clone(), rig.budget.clone())
}

fn reader(behaviour: Behaviour, len: usize) -> (Rig, Vec<u8>, Box<dyn RandomAccessFile>) {
    let (rig, bytes) = Rig::with_file(behaviour, len);
    let file = open(&*layer(&rig, ReadAhead::new()), "/f");
    assert_eq!(rig.store.take_calls(), [Call::Other("open_read")]);
    (rig, bytes, file)
}

fn total(reads: &[(usize, usize)]) -> usize {
    reads.iter().map(|(_, len)| len).sum()
}

/// Chunks of 1 KiB.
fn small(memory_kib: u64) -> ReadAhead {
    let settings = ReadAhead::new().memory(ByteSize::kib(memory_kib));
    settings
        .min_fetch(ByteSize::new(64))
        .chunk_size(ByteSize::kib(1))
}

#[test]
fn a_small_file_read_whole_costs_one_request() {
    for (behaviour, len, asked) in [
        (Behaviour::TERSE, 16 * KIB, 16 * KIB),
        (Behaviour::TERSE, 3 * MIB, 3 * MIB),
        (Behaviour::HELPFUL, 16 * KIB, 512 * KIB),
        (Behaviour::HELPFUL, 16 * KIB, 127 * MIB),
    ] {
        let (rig, bytes, file) = reader(behaviour, len);
        assert!(read(&*file, 0, asked) == bytes);
        assert_eq!(rig.store.take_calls().len(), 1, "{asked} of {len}");
    }
}

#[test]
fn an_index_read_backwards_costs_one_request() {
    for len in [3000, 5 * MIB + 10] {
        let (rig, bytes, file) = reader(Behaviour::TERSE, len);
        for (back, asked) in [(48, 48), (300, 252), (2900, 2000)] {
            assert_eq!(
                read(&*file, len - back, asked),
                bytes[len - back..][..asked]
            );
        }
        assert_eq!(rig.store.take_calls().len(), 1);
    }
}

#[test]
fn two_tiny_reads_a_record_become_a_few_fetches() {
    let (rig, bytes, file) = reader(Behaviour::HELPFUL, 10_000 * 100);
    for offset in (0..bytes.len()).step_by(100) {
        assert_eq!(read(&*file, offset, 12), bytes[offset..][..12]);
        assert_eq!(read(&*file, offset + 12, 88), bytes[offset + 12..][..88]);
    }
    let reads = rig.store.take_reads();
    assert!(reads.len() <= 4, "{reads:?}");
}

#[test]
fn a_small_random_read_stays_small() {
    let (rig, bytes, file) = reader(Behaviour::HELPFUL, 16 * MIB);
    read(&*file, 0, 1);
    rig.store.take_calls();
    let asked: Vec<_> = (1..101)
        .map(|n| ((n * 37 % 101) * 128 * KIB, 4 * KIB))
        .collect();
    for &(offset, len) in &asked {
        assert_eq!(read(&*file, offset, len), bytes[offset..][..len]);
    }
    assert_eq!(rig.store.take_reads(), asked);
}

#[test]
fn a_scan_fetches_each_byte_once_in_large_pieces() {
    for len in [256 * KIB, MIB, 127 * MIB] {
        let (rig, bytes, file) = reader(Behaviour::HELPFUL, 24 * MIB + 5);
        assert!(scan(&*file, len) == bytes);
        let mut reads = rig.store.take_reads();
        // What was fetched ahead cannot say where the file ends now.
        reads.retain(|&(offset, _)| offset < bytes.len());
        assert_eq!(total(&reads), bytes.len(), "{reads:?}");
        assert!(reads.len() <= 27, "{reads:?}");
    }
}

#[test]
fn gaps_and_overlaps_still_count_as_a_scan() {
    let (rig, bytes, file) = reader(Behaviour::HELPFUL, 24 * MIB);
    for tensor in 0..180 {
        let offset = tensor * 128 * KIB + [0, 900, 300][tensor % 3];
        assert!(read(&*file, offset, 128 * KIB) == bytes[offset..][..128 * KIB]);
    }
    let reads = rig.store.take_reads();
    assert!(reads.len() <= 30, "{reads:?}");
}

#[test]
fn two_scans_through_one_reader_each_get_a_window() {
    let (rig, bytes, file) = reader(Behaviour::HELPFUL, 24 * MIB);
    for offset in (0..12 * MIB).step_by(64 * KIB) {
        for offset in [offset, offset + 12 * MIB] {
            assert!(read(&*file, offset, 64 * KIB) == bytes[offset..][..64 * KIB]);
        }
    }
    let reads = rig.store.take_reads();
    assert!(reads.len() <= 50, "{reads:?}");
}

#[test]
fn a_large_read_is_split_into_parallel_ranges_and_no_more() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 100 * KIB);
    let meeting = Meeting::default();
    rig.store.on_reply(move |call| match call {
        Call::Read { offset, .. } if offset > 10 * KIB => meeting.wait_for(8),
        _ => Ok(()),
    });
    let file = open(&*layer(&rig, small(1024)), "/f");
    assert!(read(&*file, 10 * KIB, 20_000) == bytes[10 * KIB..][..20_000]);
    assert_eq!(total(&rig.store.take_reads()), 20_000);
}

#[test]
fn large_random_reads_do_not_crowd_out_later_ones() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 1000 * KIB);
    let file = open(&*layer(&rig, small(32)), "/f");
    for index in (1..20).rev() {
        read(&*file, index * 40 * KIB, 4 * KIB);
    }
    let meeting = Meeting::default();
    rig.store.on_reply(move |_| meeting.wait_for(8));
    assert_eq!(read(&*file, 900 * KIB, 10 * KIB).len(), 10 * KIB);
}

#[test]
fn a_scan_fetches_in_parallel_without_knowing_the_length() {
    let (rig, bytes) = Rig::with_file(Behaviour::TERSE, 100 * KIB);
    let meeting = Meeting::default();
    rig.store.on_reply(move |call| match call {
        Call::Read { offset, .. } if offset > 0 => meeting.wait_for(4),
        _ => Ok(()),
    });
    assert!(scan(&*open(&*layer(&rig, small(1024)), "/f"), KIB) == bytes);
}

#[test]
fn a_concurrency_of_one_splits_nothing_and_starts_no_thread() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 100 * KIB);
    let caller = std::thread::current().id();
    rig.store.on_reply(move |_| {
        assert_eq!(std::thread::current().id(), caller);
        Ok(())
    });
    let fs = layer(&rig, small(1024).concurrency(1));
    assert!(scan(&*open(&*fs, "/f"), 40 * KIB) == bytes);
    assert_eq!(rig.store.take_count("read"), 3);
    assert!(scan(&*open(&*fs, "/f"), 16) == bytes);
    assert!(rig.store.take_count("read") < 110);
}

#[test]
fn many_readers_stay_within_the_memory_and_give_it_back() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 64 * KIB);
    let (peak, budget) = (Arc::new(AtomicU64::new(0)), rig.budget.clone());
    let highest = peak.clone();
    rig.store.on_reply(move |_| {
        highest.fetch_max(budget.held(), Relaxed);
        Ok(())
    });
    let schemes = [(); 2].map(|()| layer(&rig, small(64)));
    let files: Vec<_> = (0..64).map(|n| open(&*schemes[n % 2], "/f")).collect();
    for offset in (0..bytes.len()).step_by(512) {
        for file in &files {
            assert_eq!(read(&**file, offset, 512), bytes[offset..][..512]);
        }
    }
    assert!(
        (32 << 10..=64 << 10).contains(&peak.load(Relaxed)),
        "{peak:?}"
    );
    drop(files);
    wait_until(|| rig.budget.held() == 0);
}

#[test]
fn many_readers_taken_slowly_in_turn_fetch_ahead_and_each_byte_once() {
    const READERS: usize = 64;
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 24 * KIB);
    let fs = layer(&rig, small(128));
    let files: Vec<_> = (0..READERS).map(|_| open(&*fs, "/f")).collect();
    let mut reads = Vec::new();
    for turn in (0..bytes.len()).step_by(KIB) {
        // The first turns show that these are scans.
        if turn >= 3 * KIB {
            wait_until(|| {
                reads.extend(rig.store.take_reads());
                let has_turn =
                    |&&(offset, len): &&_| (offset..offset + len).contains(&(turn + 512));
                reads.iter().filter(has_turn).count() >= READERS * 3 / 4
            });
        }
        for file in &files {
            for offset in [turn, turn + 512] {
                assert_eq!(read(&**file, offset, 512), bytes[offset..][..512]);
            }
            rig.clock.sleep(SECOND / 10);
        }
    }
    reads.extend(rig.store.take_reads());
    let within_file = |&(offset, len): &(usize, usize)| len.min(bytes.len() - offset);
    let fetched: usize = reads.iter().map(within_file).sum();
    assert_eq!(fetched, READERS * bytes.len());
    assert!(reads.len() <= READERS * 24 * 2, "{}", reads.len());
}

#[test]
fn idle_readers_give_their_memory_to_one_in_need() {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 10 * KIB);
    let fs = layer(&rig, small(1));
    let idle: Vec<_> = (0..16).map(|_| open(&*fs, "/f")).collect();
    idle.iter().for_each(|file| drop(read(&**file, 0, 1)));
    let requests_for_64_bytes = || {
        let file = open(&*fs, "/f");
        rig.store.take_calls();
        (0..64).for_each(|offset| assert_eq!(read(&*file, offset, 1), [bytes[offset]]));
        rig.store.take_count("read")
    };
    assert_eq!(requests_for_64_bytes(), 64);
    rig.clock.sleep(31 * SECOND);
    assert_eq!(requests_for_64_bytes(), 1);
    assert_eq!(read(&*idle[0], 1, 5), bytes[1..6]);
}

#[test]
fn a_fetch_that_fails_or_panics_is_an_error_and_is_not_kept() {
    let fail: fn() -> Result<()> = || Err(Error::unavailable("down"));
    for (fault, code) in [
        (fail, Code::Unavailable),
        (|| panic!("bug"), Code::Internal),
    ] {
        let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 100 * KIB);
        let file = open(&*layer(&rig, small(1024)), "/f");
        rig.store.on_reply(move |call| match call {
            Call::Read { offset, .. } if offset == 5 * KIB => fault(),
            _ => Ok(()),
        });
        let failed = crate::catch_panic(|| file.read_vec(0, 50 * KIB));
        assert_eq!(failed.unwrap_err().code(), code);
        rig.store.on_reply(|_| Ok(()));
        wait_until(|| rig.budget.held() == 0);
        assert!(scan(&*file, 50 * KIB) == bytes);
    }
}

/// Fetches in flight end on their own threads.
fn wait_until(mut condition: impl FnMut() -> bool) {
    let mut tries = (0..20_000).inspect(|_| std::thread::sleep(SECOND / 1000));
    assert!(tries.any(|_| condition()));
}
