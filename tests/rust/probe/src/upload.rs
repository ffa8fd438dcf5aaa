//! `probe://<server>/<local path>`: a writer that stores at `sync` and `close`, and not at `flush`.
//!
//! | Server | Storing |
//! |---|---|
//! | `together` | Works once all of its files are being stored at once |
//! | `slow` | Takes a while |
//! | `close.only` | Works only at `close` |
//! | `refusing` | Fails |
//! | `silent` | Never ends |

use std::sync::{Condvar, Mutex};
use std::time::Duration;
use std::{fs, thread};

use tf_plugin_sdk::prelude::*;

/// The files on `together` that nobody has begun to store.
static ABSENT: Mutex<usize> = Mutex::new(0);
static ONE_CAME: Condvar = Condvar::new();

thread_local! {
    /// Like an async runtime's context, it is gone from a thread that is exiting.
    static CONTEXT: String = "context".to_owned();
}

pub struct Upload {
    server: String,
    path: String,
    bytes: Vec<u8>,
}

impl Upload {
    pub fn new(uri: Uri<'_>) -> Result<Self> {
        CONTEXT.with(|_| ());
        *ABSENT.lock().unwrap() += usize::from(uri.authority() == b"together");
        Ok(Self {
            server: uri.authority_str()?.to_owned(),
            path: uri.path_str()?.to_owned(),
            bytes: Vec::new(),
        })
    }

    fn store(&self) -> Result<()> {
        CONTEXT.with(|_| ());
        match &*self.server {
            "together" => wait_for_the_others()?,
            "slow" => thread::sleep(Duration::from_millis(300)),
            "refusing" => return Err(Error::unavailable("connection refused")),
            "silent" => thread::sleep(Duration::MAX),
            _ => {}
        }
        Ok(fs::write(&self.path, &self.bytes)?)
    }
}

fn wait_for_the_others() -> Result<()> {
    let mut absent = ABSENT.lock().unwrap();
    *absent = absent.saturating_sub(1);
    ONE_CAME.notify_all();
    let waited = ONE_CAME.wait_timeout_while(absent, Duration::from_secs(30), |count| *count > 0);
    match waited.unwrap().1.timed_out() {
        true => Err(Error::unavailable("the files were stored in turn")),
        false => Ok(()),
    }
}

impl WritableFile for Upload {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn flush(&mut self) -> Result<()> {
        match &*self.server {
            "close.only" => Err(Error::cannot_flush()),
            _ => Ok(()),
        }
    }

    fn sync(&mut self) -> Result<()> {
        self.store()
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.store()
    }
}
