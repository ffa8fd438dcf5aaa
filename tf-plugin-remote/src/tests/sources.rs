//! A store that keeps a handle open for each reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{MIB, Memory, options, read_to_end, uri};
use crate::prelude::*;
use crate::{OpenSource, Source};

/// Its files have neither tags nor times. `get` counts the opens.
#[derive(Clone, Default)]
struct Handles {
    memory: Memory,
    is_cut_off: Arc<AtomicBool>,
}

struct Handle(Bytes, Arc<AtomicBool>);

impl Store for Handles {
    async fn head(&self, key: &Key) -> Result<Object> {
        Ok(Object::file(self.memory.head(key).await?.len()))
    }

    async fn get(&self, _: &Key, _: Range<u64>) -> Result<Download> {
        Err(Error::new(Code::Internal, "a read went round the handle"))
    }

    async fn open_source(&self, key: &Key) -> Result<OpenSource> {
        self.memory.get(key, 0..1).await?;
        let bytes = self.memory.load(key.path()).into();
        Ok(OpenSource::new(Handle(bytes, Arc::clone(&self.is_cut_off))))
    }
}

impl Source for Handle {
    async fn head(&self) -> Result<Object> {
        Ok(Object::file(self.0.len() as u64))
    }

    async fn get(&self, _: Range<u64>) -> Result<Download> {
        match self.1.swap(false, SeqCst) {
            true => Err(Error::unavailable("the session has ended")),
            false => Ok(Download::from_bytes(self.head().await?, 0, self.0.clone())),
        }
    }

    fn is_pinned(&self) -> bool {
        true
    }
}

/// The file is replaced by one of the same length after the first byte has been read.
fn read_rest(is_cut_off: bool) -> (Result<Vec<u8>>, usize) {
    let store = Handles::default();
    store.memory.store("file", vec![1; 3 * MIB]);
    let fs = crate::filesystem(store.clone(), &options(&[])).unwrap();
    let file = fs.open_read(uri("file").as_uri()).unwrap();
    assert_eq!(file.read_vec(0, 1).unwrap(), [1]);
    store.memory.store("file", vec![2; 3 * MIB]);
    store.is_cut_off.store(is_cut_off, SeqCst);
    (read_to_end(&*file, 1, MIB), store.memory.count("get"))
}

#[test]
fn one_handle_serves_a_reader_the_file_that_it_opened() {
    let (rest, opens) = read_rest(false);
    assert!(rest.unwrap() == vec![1; 3 * MIB - 1]);
    assert_eq!(opens, 1);
}

#[test]
fn a_handle_that_replaces_a_failed_one_is_not_taken_for_the_same_file() {
    assert_eq!(read_rest(true).0.unwrap_err().code(), Code::Aborted);
}
