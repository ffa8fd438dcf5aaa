//! A forked child has none of the layers' threads, and may find their locks held.

#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use tf_plugin_host::{Host, Reader, this_plugin};

const PIECE: usize = 64 << 10;

fn check(reader: &Reader, bytes: &[u8]) {
    for (index, expected) in bytes.chunks(PIECE).enumerate() {
        let piece = reader.read_at((index * PIECE) as u64, expected.len());
        assert!(piece.unwrap() == expected, "piece {index}");
    }
}

/// Whether `job` succeeds in a child, within a minute.
fn succeeds_in_child(job: impl FnOnce()) -> bool {
    // SAFETY: the child runs only the plugin, which is made for that, and ends without unwinding.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(job)).is_err().into());
        }
        let mut status = -1;
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[test]
fn a_child_forked_amid_fetches_reads_old_and_new_files() {
    let folder = tempfile::tempdir().unwrap();
    let bytes: Vec<_> = (0..1_000_000_u32).flat_map(u32::to_le_bytes).collect();
    fs::write(folder.path().join("data"), &bytes).unwrap();
    let uri = |name: &str| format!("layered://{}/{name}", folder.path().display());
    let host = Host::load(this_plugin!()).unwrap();
    for (name, value) in [
        ("delay", "1ms"),
        ("read_ahead_chunk_size", "64KiB"),
        ("block_cache_block_size", "64KiB"),
        ("block_cache_capacity", "256KiB"),
    ] {
        host.set_option("layered", name, value).unwrap();
    }
    let (inherited, is_over) = (host.open_read(uri("data")).unwrap(), AtomicBool::new(false));
    check(&inherited, &bytes[..10 * PIECE]);

    let in_child = || {
        check(&inherited, &bytes);
        host.write(uri("child"), &bytes).unwrap();
        check(&host.open_read(uri("child")).unwrap(), &bytes);
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                check(&inherited, &bytes);
            }
        });
        let all_succeed = (0..10).all(|_| succeeds_in_child(in_child));
        is_over.store(true, Relaxed);
        assert!(all_succeed);
    });
}

#[test]
fn a_child_goes_on_only_in_a_file_that_has_what_its_parent_read() {
    let folder = tempfile::tempdir().unwrap();
    let (path, host) = (folder.path().join("f"), Host::load(this_plugin!()).unwrap());
    host.set_option("slow", "delay", "0").unwrap();
    for (later, starts_alike) in [
        ("abcd", None),
        ("abcdef", Some(true)),
        ("ABCDEF", Some(false)),
        ("abCD", Some(true)),
        ("aBcd", Some(false)),
    ] {
        fs::write(&path, "abcd").unwrap();
        let inherited = host
            .open_read(format!("slow://{}", path.display()))
            .unwrap();
        inherited.read_at(0, 2).unwrap();
        if starts_alike.is_some() {
            fs::write(folder.path().join("new"), later).unwrap();
            fs::rename(folder.path().join("new"), &path).unwrap();
        }
        let in_child = || {
            let rest = inherited
                .read_at(2, 2)
                .map_err(|error| error.code().to_string());
            match starts_alike {
                Some(false) => assert_eq!(rest, Err("ABORTED".into())),
                _ => assert_eq!(rest.unwrap(), later.as_bytes()[2..4]),
            }
            check(&inherited, later.as_bytes());
        };
        assert!(succeeds_in_child(in_child), "{later}");
    }
}
