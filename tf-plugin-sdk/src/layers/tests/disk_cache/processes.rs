//! Real processes that share a cache. Each test starts itself again, to play the worker.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use super::*;

const WORKER_DIR: &str = "DISK_CACHE_WORKER_DIR";
const FILES: u64 = 12;
const LEN: usize = 200 * KIB;

/// Files that every process can work out from their numbers and a generation.
struct Generated {
    generation: u64,
    opens: AtomicUsize,
}

impl Filesystem for Generated {
    fn stat(&self, _: Uri<'_>) -> Result<Metadata> {
        Ok(Metadata::file(LEN as u64).with_version(Version::new(self.generation)))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        self.opens.fetch_add(1, Ordering::Relaxed);
        let index: u64 = uri.path_str()?[1..].parse().unwrap();
        Ok(Box::new(noise(LEN, self.generation * FILES + index)))
    }
}

/// Checks every file's bytes, and returns how many files had a miss.
fn misses(dir: &Path, mib: u64, generation: u64) -> usize {
    let opens = AtomicUsize::new(0);
    let backend = Arc::new(Generated { generation, opens });
    let fs = settings(dir, mib)
        .endpoint("server")
        .wrap(backend.clone(), &Options::new("test"));
    let fs = fs.unwrap();
    for index in 0..FILES {
        let bytes = scan(&*open(&*fs, &format!("/{index}")), 10 << index);
        assert!(bytes == noise(LEN, generation * FILES + index));
    }
    backend.opens.load(Ordering::Relaxed)
}

fn worker_dir() -> Option<PathBuf> {
    env::var_os(WORKER_DIR).map(PathBuf::from)
}

/// Starts the calling test as a worker, after a line of shell.
fn start_worker(disk: &Disk, setup: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(WORKER_DIR, disk.0.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(worker: Child) {
    assert!(worker.wait_with_output().unwrap().status.success());
}

#[test]
fn workers_fill_one_cache_together_and_a_later_process_hits() {
    if let Some(dir) = worker_dir() {
        misses(&dir, 4, 0);
        return;
    }
    let disk = Disk::new();
    let workers = [(); 3].map(|()| start_worker(&disk, "umask 0"));
    workers.into_iter().for_each(finish);
    assert_eq!(misses(disk.0.path(), 4, 0), 0);
    assert!(
        disk.files()
            .iter()
            .all(|it| it.metadata().unwrap().mode() & 0o77 == 0)
    );
}

#[test]
fn a_kill_at_any_moment_leaves_only_right_bytes() {
    if let Some(dir) = worker_dir() {
        println!("\nworking");
        // Each turn replaces what the other worker reads, in a cache that is too small.
        for turn in 0..10_000 {
            misses(&dir, 2, turn % 2);
        }
        return;
    }
    let (disk, mut random) = (Disk::new(), fastrand::Rng::with_seed(7));
    for turn in 0..15 {
        let mut workers = [(); 2].map(|()| start_worker(&disk, ""));
        for worker in &mut workers {
            let mut lines = BufReader::new(worker.stdout.as_mut().unwrap()).lines();
            assert!(lines.any(|line| line.unwrap() == "working"));
        }
        for mut worker in workers {
            thread::sleep(Duration::from_micros(random.u64(..60_000)));
            worker.kill().unwrap();
            assert_eq!(worker.wait().unwrap().signal(), Some(libc::SIGKILL));
        }
        misses(disk.0.path(), 2, turn % 2);
        // The other worker may have been writing while one counted.
        assert!(disk.used() <= 2 * MIB + LEN);
    }
    misses(disk.0.path(), 4, 0);
    assert_eq!(misses(disk.0.path(), 4, 0), 0, "no lock was left behind");
}

#[test]
fn a_disk_that_takes_no_more_fails_no_read() {
    if let Some(dir) = worker_dir() {
        assert_eq!([(); 2].map(|()| misses(&dir, 4, 0)), [FILES as usize; 2]);
        return;
    }
    // Writes are cut short and then fail: in the ledger, and early or late in an entry.
    for sectors in [0, 1, 150] {
        let disk = Disk::new();
        finish(start_worker(
            &disk,
            &format!("trap '' XFSZ; ulimit -f {sectors}"),
        ));
        assert_eq!(disk.entries().is_empty(), sectors == 0);
        let after = [(); 2].map(|()| misses(disk.0.path(), 4, 0));
        assert_eq!(after, [FILES as usize, 0]);
    }
}
