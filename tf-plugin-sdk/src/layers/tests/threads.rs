//! Many threads on one stack.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::thread;

use fastrand::Rng;

use super::*;

#[test]
fn threads_that_share_readers_get_the_right_bytes() {
    for seed in 0..32 {
        let mut random = Rng::with_seed(seed);
        let (rig, bytes) = Rig::with_file(Behaviour::random(&mut random), 5000);
        let fs = rig.stack((seed % 16) as u8, &mut random);
        let files = [(); 3].map(|()| open(&*fs, "/f"));
        let work = |mut random: Rng| {
            let (file, mut offset) = (&*files[random.usize(..3)], 0);
            for _ in 0..200 {
                match random.u8(..50) {
                    0 => fs.flush_caches(),
                    1 => rig.clock.sleep(20 * SECOND),
                    2..6 => offset = random.usize(..bytes.len()),
                    _ => {}
                }
                let len = random.usize(1..150);
                let expected = &bytes[offset..bytes.len().min(offset + len)];
                assert_eq!(read(file, offset, len), expected, "seed {seed}");
                offset += expected.len();
            }
        };
        thread::scope(|scope| {
            for random in [(); 8].map(|()| random.fork()) {
                scope.spawn(|| work(random));
            }
        });
    }
}

#[test]
fn no_thread_sees_a_file_as_it_was_before_a_finished_copy() {
    for seed in 0..16 {
        let rig = Rig::new(Behaviour::HELPFUL);
        let fs = rig.stack(seed as u8, &mut Rng::with_seed(seed));
        let contents = |round: u8| vec![round; 200 + usize::from(round)];
        let (finished, last, uri) = (AtomicU8::new(0), 100, at("/f"));
        rig.store.put("/f", &contents(0));
        let watch = || {
            let kept = open(&*fs, "/f");
            while let round = finished.load(SeqCst)
                && round < last
            {
                assert!(fs.stat(uri.as_uri()).unwrap().len() >= contents(round).len() as u64);
                for file in [&kept, &open(&*fs, "/f")] {
                    match file.read_vec(0, 1000) {
                        Ok(bytes) => assert_eq!(bytes, contents(bytes[0].max(round))),
                        Err(error) => assert_eq!(error.code(), Code::Aborted),
                    }
                }
                thread::yield_now();
            }
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(watch);
            }
            for round in 1..=last {
                rig.store.put("/next", &contents(round));
                fs.copy(at("/next").as_uri(), uri.as_uri()).unwrap();
                finished.store(round, SeqCst);
                thread::yield_now();
            }
        });
    }
}
