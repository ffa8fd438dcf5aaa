//! One reader's way to a file: the store's [`Source`](crate::Source), or else plain requests.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use tf_plugin_sdk::Result;
use tokio::runtime::Handle;

use super::Requester;
use super::server::Ability;
use super::session::Turn;
use crate::progress::Progress;
use crate::runtime;
use crate::store::{Download, Key, Object, OpenSource};
use crate::support::lock;

pub struct OpenedFile {
    pub key: Key,
    slot: tokio::sync::Mutex<Slot>,
}

#[derive(Default)]
struct Slot {
    source: Option<Arc<OpenSource>>,
    /// The session that the source was opened in.
    session: u64,
    /// A second source may have opened another file than the first.
    is_reopened: bool,
}

/// The source of a request's last attempt. If another attempt follows, that source has failed.
#[derive(Default)]
pub struct LastTried(Mutex<Weak<OpenSource>>);

/// What one attempt goes through.
pub struct Access<'a> {
    client: &'a Requester,
    key: &'a Key,
    source: Option<Arc<OpenSource>>,
    is_reopened: bool,
}

impl OpenedFile {
    /// It makes no request.
    pub fn new(key: &Key) -> Self {
        let (key, slot) = (key.clone(), Default::default());
        Self { key, slot }
    }

    pub async fn head(&self, client: &Requester) -> Result<Object> {
        let last = &LastTried::default();
        let head =
            |turn: Arc<Turn>| async move { self.access(client, last, &turn).await?.head().await };
        client.look_up(&self.key, head).await?.followed()
    }

    /// To be called within an attempt.
    pub async fn access<'a>(
        &'a self,
        client: &'a Requester,
        last: &LastTried,
        turn: &Turn,
    ) -> Result<Access<'a>> {
        // The request that is opening the source has an idle timeout of its own.
        let waiting = Progress::current().pause();
        let mut slot = self.slot.lock().await;
        drop(waiting);
        let has_failed = |it: &mut _| Arc::as_ptr(it) == lock(&last.0).as_ptr();
        slot.is_reopened |= slot.source.take_if(has_failed).is_some();
        if slot.source.is_none() {
            let (server, open) = (
                client.server(&self.key),
                client.store.open_source(&self.key),
            );
            slot.source = server.if_able(Ability::Source, open).await?.map(Arc::new);
            slot.session = turn.session();
        }
        turn.set_session(slot.session);
        let source = slot.source.clone();
        *lock(&last.0) = source.as_ref().map_or_else(Weak::new, Arc::downgrade);
        Ok(Access {
            client,
            key: &self.key,
            is_reopened: slot.is_reopened,
            source,
        })
    }
}

impl Drop for OpenedFile {
    /// A client may close its handle in a task.
    fn drop(&mut self) {
        if let Some(source) = self.slot.get_mut().source.take() {
            let _runtime = runtime::handle().map(Handle::enter);
            drop(source);
        }
    }
}

impl Access<'_> {
    /// Whether no other file can have shown through it.
    pub fn is_pinned(&self) -> bool {
        !self.is_reopened && self.source.as_ref().is_some_and(|it| it.0.is_pinned())
    }

    pub async fn head(&self) -> Result<Object> {
        match &self.source {
            Some(source) => source.0.head().await,
            None => self.client.store.head(self.key).await,
        }
    }

    pub async fn get(&self, range: Range<u64>) -> Result<Download> {
        match &self.source {
            Some(source) => source.0.get(range).await,
            None => self.client.store.get(self.key, range).await,
        }
    }
}
