//! A store with one session, a limit on its requests, and appends in place.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use futures::stream::{self, StreamExt};

use super::{MIB, Memory, options, outage, read_file, read_to_end, uri, wait_until, write_file};
use crate::prelude::*;
use crate::{OpenFile, OpenSource, Sink, Source};

#[derive(Clone)]
struct Session {
    memory: Memory,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    /// Also the number of the present session.
    resets: AtomicUsize,
    /// Sessions with a lower number fail.
    first_sound: AtomicUsize,
    /// Where not 0, downloads fall silent from this offset until the next reset.
    silent_from: AtomicUsize,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

struct InFlight(Arc<Counts>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, SeqCst);
    }
}

struct Handle(Session, Key, usize);

impl Drop for Handle {
    /// As a client that closes its handles in the background does.
    fn drop(&mut self) {
        tokio::spawn(async {});
    }
}

impl Session {
    fn with(settings: &[(&str, &str)]) -> (Self, Box<dyn Filesystem>) {
        let (memory, counts) = (Memory::tree(), Arc::default());
        let store = Self { memory, counts };
        let fs = crate::filesystem(store.clone(), &options(settings));
        (store, fs.unwrap())
    }

    fn resets(&self) -> usize {
        self.counts.resets.load(SeqCst)
    }

    async fn begin(&self, session: usize) -> Result<InFlight> {
        let in_flight = InFlight(Arc::clone(&self.counts));
        let now = self.counts.in_flight.fetch_add(1, SeqCst) + 1;
        self.counts.most_in_flight.fetch_max(now, SeqCst);
        tokio::time::sleep(Duration::from_millis(1)).await;
        match session < self.counts.first_sound.load(SeqCst) {
            true => Err(Error::unavailable("the session has ended")),
            false => Ok(in_flight),
        }
    }
}

impl Store for Session {
    fn capabilities(&self) -> Capabilities {
        Capabilities::directories().sinks_only_append()
    }

    fn reset_session(&self, _: &Key) {
        self.counts.silent_from.store(0, SeqCst);
        self.counts.resets.fetch_add(1, SeqCst);
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        let _in_flight = self.begin(self.resets()).await?;
        self.memory.head(key).await
    }

    async fn get(&self, _: &Key, _: Range<u64>) -> Result<Download> {
        Err(Error::new(Code::Internal, "a read went round the handle"))
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        let _in_flight = self.begin(self.resets()).await?;
        self.memory.put(key, body).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        self.memory.delete(key).await
    }

    async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        self.memory.rename(from, to).await
    }

    async fn open_source(&self, key: &Key) -> Result<OpenSource> {
        let handle = Handle(self.clone(), key.clone(), self.resets());
        Ok(OpenSource::new(handle))
    }

    async fn open_sink(&self, key: &Key, append: bool) -> Result<OpenFile> {
        assert!(append);
        let len = self.memory.head(key).await?.len();
        let handle = Handle(self.clone(), key.clone(), self.resets());
        Ok(OpenFile::new(handle, len))
    }
}

impl Source for Handle {
    async fn head(&self) -> Result<Object> {
        let _in_flight = self.0.begin(self.2).await?;
        self.0.memory.head(&self.1).await
    }

    async fn get(&self, range: Range<u64>) -> Result<Download> {
        let in_flight = Arc::new(self.0.begin(self.2).await?);
        let download = self.0.memory.get(&self.1, range).await?;
        let offsets = stream::iter((download.start as usize..).step_by(50_000));
        let body = download.body.zip(offsets).then(move |(piece, offset)| {
            let is_silent = (1..=offset).contains(&in_flight.0.silent_from.load(SeqCst));
            async move {
                tokio::task::yield_now().await;
                if is_silent { pending().await } else { piece }
            }
        });
        Ok(Download::new(download.object, download.start, body))
    }
}

impl Sink for Handle {
    async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let _in_flight = self.0.begin(self.2).await?;
        let (memory, path) = (&self.0.memory, self.1.path());
        memory.store(path, [&memory.load(path), &*bytes].concat());
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    async fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn fetches_that_are_no_longer_needed_end_no_session() {
    let (store, fs) = Session::with(&[]);
    store.memory.store("file", vec![1; 32 * MIB]);
    store.counts.silent_from.store(3 * MIB, SeqCst);
    let file = fs.open_read(uri("file").as_uri()).unwrap();
    for offset in [0, MIB as u64] {
        file.read_vec(offset, MIB).unwrap();
    }
    wait_until(|| store.counts.in_flight.load(SeqCst) > 0);
    drop(file);
    wait_until(|| store.counts.in_flight.load(SeqCst) == 0);
    fs.stat(uri("missing").as_uri()).unwrap_err();
    assert_eq!(store.resets(), 0);
}

#[test]
fn a_stall_ends_the_session_before_a_body_or_within_one() {
    for (silent_from, preview_size) in [(1, "1KiB"), (100_000, "1MiB")] {
        let (store, fs) =
            Session::with(&[("idle_timeout", "500ms"), ("preview_size", preview_size)]);
        store.memory.store("file", vec![1; 200_000]);
        store.counts.silent_from.store(silent_from, SeqCst);
        assert_eq!(read_file(&*fs, "file").unwrap().len(), 200_000);
        assert!(store.resets() > 0);
    }
}

#[test]
fn all_that_fail_in_one_session_cause_one_reset() {
    let (store, fs) = Session::with(&[("preview_size", "0")]);
    store.memory.store("file", vec![1; 4 * MIB]);
    let open = |_| fs.open_read(uri("file").as_uri()).unwrap();
    let readers = Vec::from_iter((0..3).map(open));
    readers.iter().for_each(|it| drop(it.read_vec(0, 1)));
    let mut writer = fs.open_append(uri("file").as_uri()).unwrap();

    store.counts.first_sound.store(1, SeqCst);
    for reader in &readers {
        assert_eq!(read_to_end(&**reader, 1, MIB).unwrap().len(), 4 * MIB - 1);
    }
    writer.append(b"more").unwrap();
    assert_eq!(writer.flush().unwrap_err().code(), Code::Unavailable);
    assert_eq!(store.resets(), 1);
}

#[test]
fn no_more_requests_are_in_flight_than_the_limit() {
    for (limit, expected) in [("1", 1..=1), ("3", 2..=3), ("0", 4..=usize::MAX)] {
        let (store, fs) = Session::with(&[("max_requests", limit)]);
        let job = |name: &str| {
            write_file(&*fs, name, &vec![1; 3 * MIB]).unwrap();
            fs.copy(uri(name).as_uri(), uri(&name.repeat(2)).as_uri())
                .unwrap();
            assert_eq!(read_file(&*fs, &name.repeat(2)).unwrap().len(), 3 * MIB);
        };
        thread::scope(|scope| drop(["a", "b", "c", "d"].map(|name| scope.spawn(|| job(name)))));
        let most = store.counts.most_in_flight.load(SeqCst);
        assert!(expected.contains(&most), "{most} with the limit {limit}");
    }
}

#[test]
fn an_overwrite_is_atomic_and_appends_and_later_flushes_send_only_new_bytes() {
    let (store, fs) = Session::with(&[]);
    let name = uri("log");
    store.memory.store("log", "old");
    assert!(fs.publishes_on_close(name.as_uri()));
    store.memory.state().fault = outage(|method, _| method == "put");
    write_file(&*fs, "log", b"lost").unwrap_err();
    store.memory.state().fault = None;

    let mut writer = fs.open_write(name.as_uri()).unwrap();
    for (line, before) in [("1", "old"), ("2", "1"), ("3", "12")] {
        writer.append(line.as_bytes()).unwrap();
        assert_eq!(store.memory.load("log"), before.as_bytes());
        writer.flush().unwrap();
    }
    writer.close().unwrap();
    let mut writer = fs.open_append(name.as_uri()).unwrap();
    writer.append(b"4").unwrap();
    writer.close().unwrap();
    assert_eq!(store.memory.load("log"), b"1234");
    assert_eq!(store.memory.state().uploaded, 1);
}
