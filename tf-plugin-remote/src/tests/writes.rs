use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::memory::SMALLEST_PART;
use super::{MIB, Memory, filesystem, names, noise, options, outage, read_file, uri, write_file};
use crate::client::Requester;
use crate::config::Config;
use crate::prelude::*;
use crate::write::{PAGE, UploadedFile, Uploader};
use crate::{Attributes, OpenFile, Settings, Sink, block_on};
use tf_plugin_sdk::layers::plan::Budget;

/// Not a whole number of pages.
const PART: usize = 3 * PAGE + 5;

/// Appends to `file`, with so many pages of memory.
fn writer(store: &Memory, budget: &Budget, pages: usize) -> Box<UploadedFile> {
    let options = options(&[("part_size", &PART.to_string()), ("concurrency", "3")]);
    let config = Config::read(&Settings::default(), &options).unwrap();
    let client = Arc::new(Requester::new(store.clone(), config).unwrap());
    let uploader = Uploader::new(&client, &Key::new("bucket", "file"));
    let mut uploader = uploader.with_memory(budget, (pages * PAGE) as u64);
    let stored = store.state().objects.get("file").cloned();
    if let Some((_, stored)) = stored {
        block_on(uploader.continue_after(Some(stored))).unwrap();
    }
    Box::new(UploadedFile::new(uploader, Default::default()))
}

fn labels() -> Attributes {
    Attributes::from([("content-type".to_owned(), "text/csv".to_owned())])
}

#[test]
fn any_mix_of_appends_flushes_and_reopenings_stores_every_byte_and_attribute() {
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let (store, budget) = (Memory::default(), Budget::default());
        let pages = [0, 1, 4, 12, 64][seed as usize % 5];
        let lacking = ["", "", "copy_part", "begin_upload"][random.usize(..4)];
        store.state().lacking.insert(lacking);
        store.state().store("file", Bytes::new(), labels());
        let (mut file, mut expected) = (writer(&store, &budget, pages), Vec::new());
        for _ in 0..12 {
            let len = [1, 1000, PAGE - 1, PAGE, PART, 4 * PART + 7][random.usize(..6)];
            let bytes = noise(&mut random, len);
            file.append(&bytes).unwrap();
            expected.extend(bytes);
            assert_eq!(file.tell().unwrap(), expected.len() as u64, "seed {seed}");
            match random.u8(..4) {
                0 => file.flush().unwrap(),
                1 => {
                    file.close().unwrap();
                    file = writer(&store, &budget, pages);
                }
                _ => continue,
            }
            assert!(store.load("file") == expected, "seed {seed}");
        }
        file.close().unwrap();
        assert!(store.load("file") == expected, "seed {seed}");
        assert_eq!(
            *store.state().objects["file"].1.attributes(),
            labels(),
            "seed {seed}"
        );
        assert_eq!(
            (store.state().uploads.len(), budget.used()),
            (0, 0),
            "seed {seed}"
        );
    }
}

#[test]
fn flushing_a_large_file_sends_only_what_is_new() {
    let store = Memory::default();
    let mut file = writer(&store, &Budget::default(), 64);
    file.append(&[7; SMALLEST_PART]).unwrap();
    for _ in 0..100 {
        file.flush().unwrap();
        file.flush().unwrap();
        file.append(b"event").unwrap();
    }
    file.close().unwrap();
    assert_eq!(store.state().uploaded, SMALLEST_PART + 500);
}

#[test]
fn writers_on_one_thread_do_not_wait_for_each_other() {
    let (budget, stores) = (Budget::default(), [(); 20].map(|()| Memory::default()));
    let mut files = stores.each_ref().map(|store| writer(store, &budget, 16));
    let bytes = noise(&mut Rng::with_seed(0), 3 * PART);
    for piece in bytes.chunks(PAGE) {
        (files.iter_mut()).for_each(|file| file.append(piece).unwrap());
    }
    files.into_iter().for_each(|file| file.close().unwrap());
    assert!(stores.iter().all(|store| store.load("file") == bytes));
}

#[test]
fn a_failed_part_aborts_the_upload_and_keeps_the_old_file() {
    for failing in 0..6 {
        let store = Memory::default();
        store.store("file", "old");
        store.state().fault =
            outage(move |method, index| (method, index) == ("put_part", &failing.to_string()));
        let mut file = writer(&store, &Budget::default(), 64);
        let outcome = (file.append(&vec![1; 5 * PART])).and_then(move |()| file.close());
        assert_eq!(outcome.unwrap_err().code(), Code::Unavailable);
        assert_eq!(store.load("file"), b"old");
        assert!(store.state().uploads.is_empty());
    }
}

#[test]
fn an_append_never_builds_on_another_writers_file() {
    for lacking in ["", "copy_part", "begin_upload"] {
        let store = Memory::default();
        store.state().lacking.insert(lacking);
        store.store("file", vec![1; PART]);
        let mut file = writer(&store, &Budget::default(), 64);
        store.store("file", vec![2; PART]);
        file.append(b"more").unwrap();
        assert_eq!(file.close().unwrap_err().code(), Code::Aborted);
        assert!(store.load("file") == vec![2; PART]);
    }
}

#[test]
fn a_flush_interval_holds_back_flushes_and_never_a_sync_or_close() {
    let store = Memory::default();
    let fs = filesystem(&store, &[("flush_interval", "1h")]);
    let mut file = fs.open_write(uri("file").as_uri()).unwrap();
    for _ in 0..10 {
        file.append(b"a").and_then(|()| file.flush()).unwrap();
    }
    assert_eq!(store.load("file"), b"a");
    file.sync().unwrap();
    assert_eq!(store.load("file").len(), 10);
    file.append(b"a").and_then(|()| file.close()).unwrap();
    assert_eq!((store.load("file").len(), store.count("put")), (11, 3));
}

#[test]
fn a_copy_keeps_bytes_and_attributes_whatever_the_store_lacks() {
    let lacks: [&[_]; 5] = [
        &[],
        &["copy_part"],
        &["copy"],
        &["copy", "copy_part"],
        &["copy", "begin_upload"],
    ];
    for (lacking, len) in lacks
        .into_iter()
        .flat_map(|it| [(it, 0), (it, 10), (it, 3 * MIB + 1)])
    {
        let (store, bytes) = (Memory::default(), noise(&mut Rng::with_seed(0), len));
        store.state().lacking.extend(lacking);
        store
            .state()
            .store("from/file", bytes.clone().into(), labels());
        let fs = filesystem(&store, &[("part_size", "1MiB")]);
        fs.rename(uri("from").as_uri(), uri("to").as_uri()).unwrap();
        fs.rename(uri("to/file").as_uri(), uri("file").as_uri())
            .unwrap();
        assert_eq!(store.paths(), ["file"]);
        assert!(store.load("file") == bytes, "{lacking:?}");
        assert_eq!(
            *store.state().objects["file"].1.attributes(),
            labels(),
            "{lacking:?}"
        );
        assert!(store.state().uploads.is_empty());
    }
}

#[test]
fn a_store_that_writes_in_place_shows_the_old_file_until_the_new_is_whole() {
    let store = Memory::tree();
    store.store("file", "old");
    let fs = filesystem(&store, &[]);
    store.state().lost_reply = outage(|method, _| method == "put");
    store.state().fault = outage(|method, _| method == "delete");
    assert_eq!(
        write_file(&fs, "file", b"new").unwrap_err().code(),
        Code::Unavailable
    );
    assert_eq!(
        (store.load("file"), store.paths().len()),
        (b"old".to_vec(), 2)
    );
    assert_eq!(names(&fs, ""), ["file"]);
}

#[test]
fn a_sink_gets_large_writes_and_every_flush_sync_and_close() {
    #[derive(Clone, Default)]
    struct Calls(Arc<Mutex<Vec<String>>>);
    impl Calls {
        fn note(&self, call: impl ToString) -> Result<()> {
            self.0.lock().unwrap().push(call.to_string());
            Ok(())
        }
    }
    impl Sink for Calls {
        async fn write(&mut self, bytes: Bytes) -> Result<()> {
            self.note(bytes.len())
        }
        async fn flush(&mut self) -> Result<()> {
            self.note("flush")
        }
        async fn sync(&mut self) -> Result<()> {
            self.note("sync")
        }
        async fn close(&mut self) -> Result<()> {
            self.note("close")
        }
    }
    impl Store for Calls {
        async fn head(&self, _: &Key) -> Result<Object> {
            Ok(Object::file(7))
        }
        async fn get(&self, _: &Key, _: Range<u64>) -> Result<Download> {
            Err(Error::permission_denied("write only"))
        }
        async fn list(&self, _: &Query) -> Result<Page> {
            Ok(Page::default())
        }
        async fn open_sink(&self, _: &Key, append: bool) -> Result<OpenFile> {
            Ok(OpenFile::new(self.clone(), if append { 7 } else { 0 }))
        }
    }

    let calls = Calls::default();
    let fs = crate::filesystem(calls.clone(), &options(&[])).unwrap();
    let mut file = fs.open_append(uri("file").as_uri()).unwrap();
    (0..MIB / 1024 + 1).for_each(|_| file.append(&[0; 1024]).unwrap());
    assert_eq!(file.tell().unwrap(), MIB as u64 + 1024 + 7);
    file.flush().and_then(|()| file.sync()).unwrap();
    file.append(b"end").and_then(|()| file.close()).unwrap();
    let expected = ["1048576", "1024", "flush", "sync", "3", "close"];
    assert_eq!(*calls.0.lock().unwrap(), expected);
}

#[test]
fn a_file_that_another_process_replaces_is_not_taken_for_missing() {
    let store = Memory::tree();
    store.store("events", "data");
    let (fs, events) = (filesystem(&store, &[]), uri("events"));
    let look = || fs.exists(events.as_uri()).map_err(|error| error.code());
    let hide_for = |mut requests: u32| {
        store.state().fault = Some(Box::new(move |_, path| {
            requests = requests.checked_sub(1)?;
            Some(Error::new(Code::NotFound, path))
        }));
    };
    assert_eq!(read_file(&fs, "events").unwrap(), b"data");
    hide_for(2);
    assert_eq!(look(), Ok(()));
    hide_for(2);
    assert_eq!(read_file(&fs, "events").unwrap(), b"data");

    hide_for(u32::MAX);
    assert_eq!(look(), Err(Code::NotFound));
    store.state().requests.clear();
    assert_eq!(look(), Err(Code::NotFound));
    assert_eq!(store.state().requests.len(), 1);
}

#[test]
fn a_name_that_the_server_cannot_rename_to_is_written_in_place() {
    let store = Memory::tree();
    let refuse = |method: &str, _: &str| (method == "rename").then(|| Error::invalid_argument(""));
    store.state().fault = Some(Box::new(refuse));
    write_file(&filesystem(&store, &[]), "a?b", b"data").unwrap();
    assert_eq!(store.paths(), ["a?b"]);
    assert_eq!(store.load("a?b"), b"data");
}

#[test]
fn only_a_name_that_tensorflow_made_up_is_not_checked_for_a_directory() {
    let random = format!("checkpoint.tmp{}", "5f".repeat(16));
    for (name, listings) in [
        ("a.index.tempstate7453123957214912468", 0),
        (&random, 0),
        ("a.tmp1", 1),
    ] {
        let store = Memory::default();
        write_file(&filesystem(&store, &[]), name, b"data").unwrap();
        assert_eq!(store.count("list"), listings, "{name}");
    }
}
