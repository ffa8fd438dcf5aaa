//! One host's or one request's trouble: what else it touches, and how it is counted.

use std::future::pending;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tf_plugin_sdk::Counter;

use super::{MIB, Memory, filesystem, options, outage, read_file, write_file};
use crate::client::Requester;
use crate::config::Config;
use crate::prelude::*;
use crate::write::Uploader;
use crate::{Settings, block_on};

/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(30);

/// The host `stalled` reports each `put`, and never answers it.
struct TwoHosts(Memory, mpsc::Sender<()>);

impl Store for TwoHosts {
    fn capabilities(&self) -> Capabilities {
        Capabilities::flat()
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        self.0.head(key).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        self.0.get(key, range).await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        self.0.list(query).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        if key.authority() == "stalled" {
            self.1.send(()).unwrap();
            return pending().await;
        }
        self.0.put(key, body).await
    }
}

#[test]
fn a_stalled_host_holds_up_no_write_to_another() {
    let (stalled, has_stalled) = mpsc::channel();
    let options = options(&[("concurrency", "1"), ("idle_timeout", "1h")]);
    let fs = crate::filesystem(TwoHosts(Memory::default(), stalled), &options).unwrap();
    let (fs, (written, is_written)) = (Arc::new(fs), mpsc::channel());
    let start_writing = |uri: &'static str| {
        let (fs, written) = (Arc::clone(&fs), written.clone());
        thread::spawn(move || {
            let mut file = fs.open_write(UriBuf::parse(uri).unwrap().as_uri()).unwrap();
            file.append(&vec![1; MIB]).unwrap();
            written.send((uri, file.close().is_ok())).unwrap();
        });
    };
    start_writing("memory://stalled/f");
    has_stalled.recv_timeout(DEADLINE).unwrap();
    start_writing("memory://healthy/f");
    let first = is_written.recv_timeout(DEADLINE);
    assert_eq!(first, Ok(("memory://healthy/f", true)));
}

#[test]
fn the_counters_show_failures_that_retries_hid() {
    let (store, options) = (Memory::default(), options(&[]));
    let fs = crate::filesystem(store.clone(), &options).unwrap();
    write_file(&*fs, "f", b"bytes").unwrap();
    let mut gets = 0;
    store.state().fault = outage(move |method, _| {
        gets += usize::from(method == "get");
        method == "get" && gets % 2 == 1
    });
    for _ in 0..3 {
        assert_eq!(read_file(&*fs, "f").unwrap(), b"bytes");
    }
    let count = |counter| options.stats().get(counter) as usize;
    assert_eq!(count(Counter::Requests), store.state().requests.len());
    assert_eq!(count(Counter::Retries), store.count("get") / 2);
    assert!(count(Counter::Retries) >= 3);
}

#[test]
fn an_upload_that_is_cut_off_is_aborted() {
    let (store, options) = (Memory::default(), options(&[("part_size", "1MiB")]));
    let config = Config::read(&Settings::default(), &options).unwrap();
    let client = Arc::new(Requester::new(store.clone(), config).unwrap());
    let mut uploader = Uploader::new(&client, &Key::new("bucket", "file"));
    block_on(uploader.append(&vec![1; 2 * MIB])).unwrap();
    assert_eq!(store.state().uploads.len(), 1);
    drop(uploader);
    let start = Instant::now();
    while !store.state().uploads.is_empty() {
        assert!(start.elapsed() < DEADLINE);
        thread::sleep(Duration::from_millis(5));
    }
    assert!(
        filesystem(&store, &[])
            .exists(super::uri("file").as_uri())
            .is_err()
    );
}
