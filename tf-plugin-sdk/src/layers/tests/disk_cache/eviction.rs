//! What a full cache keeps. It holds 2 MiB throughout.

use std::time::SystemTime;

use super::*;

const FILE: usize = 48 * KIB;

fn dataset(rig: &Rig, name: &str, files: u64) -> Vec<String> {
    let create = |index| {
        let path = format!("/{name}-{index}");
        rig.store.put(&path, &noise(FILE, index));
        path
    };
    (0..files).map(create).collect()
}

/// Reads every file, and returns the bytes that were hits.
fn epoch(rig: &Rig, fs: &dyn Filesystem, paths: &[String]) -> usize {
    let read = |path: &String| {
        let bytes = whole(fs, path);
        assert!(Some(&bytes) == rig.store.get(path).as_ref());
        bytes.len()
    };
    paths.iter().map(read).sum::<usize>() - fetched(rig)
}

#[test]
fn epochs_over_more_than_fits_hit_what_does() {
    for (is_shuffled, restarts) in [(false, false), (true, false), (false, true), (true, true)] {
        let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
        let (mut paths, mut fs) = (dataset(&rig, "train", 100), disk.job(&rig, 2));
        assert_eq!(epoch(&rig, &*fs, &paths), 0);
        for seed in 0..5 {
            if is_shuffled {
                fastrand::Rng::with_seed(seed).shuffle(&mut paths);
            }
            if restarts {
                fs = disk.job(&rig, 2);
            }
            assert!(epoch(&rig, &*fs, &paths) > 2 * MIB * 85 / 100);
            assert!(disk.used() <= 2 * MIB);
        }
    }
}

#[test]
fn workers_in_step_do_not_evict_each_others_files() {
    let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
    let (paths, workers) = (
        dataset(&rig, "train", 60),
        [(); 4].map(|()| disk.job(&rig, 2)),
    );
    for path in &paths {
        workers.iter().for_each(|fs| drop(whole(&**fs, path)));
    }
    rig.store.take_calls();
    assert_eq!(epoch(&rig, &*workers[0], &paths[..35]), 35 * FILE);
}

#[test]
fn a_file_larger_than_the_cache_is_kept_in_part() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 5 * MIB));
    let (fs, paths) = (disk.job(&rig, 2), ["/f".to_owned()]);
    epoch(&rig, &*fs, &paths);
    for _ in 0..4 {
        assert!(epoch(&rig, &*fs, &paths) > 2 * MIB * 85 / 100);
        assert!(disk.used() <= 2 * MIB);
    }
}

#[test]
fn a_new_dataset_displaces_one_that_is_no_longer_read() {
    // The same process, another, one for each epoch, and another after two hours.
    for (restarts, hours, epochs_without_hits) in [(0, 0, 3), (1, 0, 2), (9, 0, 2), (1, 2, 1)] {
        let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
        let (old, new) = (dataset(&rig, "old", 50), dataset(&rig, "new", 8));
        let mut fs = disk.job(&rig, 2);
        epoch(&rig, &*fs, &old);
        for entry in disk.entries() {
            let last_used = SystemTime::now() - SECOND * 3_600 * hours;
            fs::File::open(entry)
                .unwrap()
                .set_modified(last_used)
                .unwrap();
        }
        let mut hits = Vec::new();
        for index in 0..=epochs_without_hits {
            if index < restarts {
                fs = disk.job(&rig, 2);
            }
            hits.push(epoch(&rig, &*fs, &new));
            assert!(disk.used() <= 2 * MIB);
        }
        assert_eq!(
            hits.last(),
            Some(&(8 * FILE)),
            "{restarts} {hours} {hits:?}"
        );
    }
}

#[test]
fn a_cache_that_was_emptied_by_hand_fills_again() {
    let (disk, rig) = (Disk::new(), Rig::new(Behaviour::HELPFUL));
    let (paths, fs) = (dataset(&rig, "train", 36), disk.job(&rig, 2));
    let refills = |fs: &dyn Filesystem| {
        assert_eq!([(); 2].map(|()| epoch(&rig, fs, &paths)), [0, 36 * FILE]);
    };
    refills(&*fs);
    fs::remove_dir_all(disk.0.path()).unwrap();
    refills(&*fs);
    disk.entries()
        .iter()
        .for_each(|entry| fs::remove_file(entry).unwrap());
    refills(&*disk.job(&rig, 2));
}
