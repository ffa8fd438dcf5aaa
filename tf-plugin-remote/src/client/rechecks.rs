//! Asks again for a file that has gone missing, on a store whose
//! [rename is not atomic](crate::Capabilities::non_atomic_rename).
//!
//! Such a server deletes the target first, so each flush hides the file for an instant.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use tf_plugin_sdk::{Code, Result};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio::time::sleep;

use crate::store::Key;
use crate::support::lock;

/// How long another process's rename is waited for.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(10),
    Duration::from_millis(50),
    Duration::from_millis(250),
];
const MOST_SEEN: usize = 10_000;

#[derive(Default)]
pub struct Rechecks {
    /// Each name ends in a slash, so a directory's contents follow it.
    seen: Mutex<BTreeSet<String>>,
    /// Shared by this process's renames.
    renames: RwLock<()>,
}

impl Rechecks {
    /// Gives the outcome of `ask`, which looks for `key`. It is repeated if the key was there before.
    pub async fn look_up<T, F>(&self, key: &Key, ask: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let is_missing =
            |it: &Result<T>| matches!(it, Err(error) if error.code() == Code::NotFound);
        let mut outcome = ask().await;
        for pause in PAUSES {
            if !is_missing(&outcome) || !lock(&self.seen).contains(&name(key)) {
                break;
            }
            sleep(pause).await;
            let _no_renames = self.renames.write().await;
            outcome = ask().await;
        }
        if is_missing(&outcome) {
            self.forget(key);
        } else if outcome.is_ok() {
            let mut seen = lock(&self.seen);
            if seen.len() >= MOST_SEEN {
                seen.clear();
            }
            seen.insert(name(key));
        }
        outcome
    }

    /// To be held during a rename.
    pub async fn begin_rename(&self) -> RwLockReadGuard<'_, ()> {
        self.renames.read().await
    }

    /// Believes at once that `key`, and all beneath it, is gone.
    pub fn forget(&self, key: &Key) {
        let (mut seen, name) = (lock(&self.seen), name(key));
        let inside = seen.range(name.clone()..);
        let inside = inside.take_while(|it| it.starts_with(&name)).cloned();
        for gone in inside.collect::<Vec<_>>() {
            seen.remove(&gone);
        }
    }
}

fn name(key: &Key) -> String {
    format!("{}/{}", key.authority(), key.prefix())
}
