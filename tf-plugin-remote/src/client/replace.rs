//! Replaces a file on a server that writes in place, by way of a hidden name.

use std::hash::{BuildHasher, RandomState};

use futures::future::join;
use tf_plugin_sdk::{Error, Result};

use super::Client;
use super::attempt::{Traffic, attempt};
use super::listed::hidden_name;
use super::server::Ability;
use crate::store::Key;
use crate::support::{if_found, if_target_accepted};

impl Client {
    /// Has `write` store a file so that `key` shows the old one or the whole new one.
    pub async fn replace<F>(&self, key: &Key, write: impl Fn(Key) -> F) -> Result<Option<()>>
    where
        F: Future<Output = Result<Option<()>>>,
    {
        if self.capabilities.has_atomic_writes || self.server(key).lacks(Ability::Rename) {
            return write(key.clone()).await;
        }
        // A forked child inherits the hasher's keys, so mix in the process.
        let name = hidden_name(RandomState::new().hash_one(std::process::id()));
        let hidden = key.with_path(key.parent_path()).child(&name);
        let renamed = match join(write(hidden.clone()), self.head(key)).await {
            (Ok(None), _) => return Ok(None),
            (Err(error), _) => Err(error),
            (Ok(Some(())), old) => match if_found(old) {
                // A rename could replace it, with all that it holds.
                Ok(Some(old)) if old.is_dir() => Err(Error::failed_precondition("is a directory")),
                Ok(_) => if_target_accepted(self.rename(&hidden, key).await),
                Err(error) => Err(error),
            },
        };
        if !matches!(renamed, Ok(Some(()))) {
            // One attempt, as the caller has an error to report or a file to write.
            let idle = self.config.idle_timeout / 4;
            let delete = async { self.store.delete(&hidden).await };
            if let Err(error) = if_found(attempt(idle, Traffic::Light, delete).await) {
                log::warn!("{:?} may remain on the server: {error:#}", hidden.path());
            }
        }
        match renamed? {
            Some(()) => Ok(Some(())),
            None => write(key.clone()).await,
        }
    }
}
