//! The requests that change a store. Each is safe to repeat, and tells the caches.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use tf_plugin_sdk::{Code, Error, Result};

use super::Requester;
use super::attempt::{Traffic, counted};
use super::pieces::Pieces;
use super::server::Ability;
use crate::store::{Body, Expected, Key, Object, OpenFile, Part, Precondition, SinkCall, Upload};
use crate::support::{if_found, if_target_accepted};

/// A body of up to this size hardly loads an uplink, so it does not queue behind large ones.
const SMALL_BODY: u64 = 64 << 10;

/// Lasts while a change is under way. It may have taken effect however it ends.
struct Change<'a>(&'a Requester, &'a Key);

impl Change<'_> {
    fn report(&self) {
        let Self(client, key) = *self;
        // A marker's change is its directory's.
        let suffix = client.capabilities.marker_suffix.unwrap_or_default();
        let path = key.path().trim_end_matches('/');
        for path in [Some(path), path.strip_suffix(suffix)]
            .into_iter()
            .flatten()
        {
            client.catalog.forget(&key.with_path(path));
        }
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.report();
    }
}

impl Requester {
    pub async fn put(&self, key: &Key, body: &Body) -> Result<()> {
        let put = |name: Key| async move {
            let _change = self.change(&name);
            let body = &match name == *key {
                true => body.clone(),
                false => body.clone().expecting(Expected::Anything),
            };
            let attempts = AtomicU32::new(0);
            let put = |body| {
                attempts.fetch_add(1, Relaxed);
                self.store.put(&name, body)
            };
            match self.send(&name, body, put).await {
                // An attempt whose reply was lost can be what broke the precondition.
                Err(error) if error.code() == Code::Aborted && attempts.load(Relaxed) > 1 => self
                    .starts_with(&name, body)
                    .await?
                    .then_some(Some(()))
                    .ok_or(error),
                outcome => outcome.map(Some),
            }
        };
        self.replace(key, body.len(), &body.expected, put)
            .await
            .map(drop)
    }

    /// Fails with `ABORTED` unless `key` holds what is expected, and gives that with its tag.
    pub async fn confirm(&self, key: &Key, expected: &Expected) -> Result<Expected> {
        if matches!(expected, Expected::Anything) {
            return Ok(Expected::Anything);
        }
        let found = if_found(self.head(key).await)?;
        expected.check(found.as_ref())?;
        Ok(found.map_or(Expected::Nothing, Expected::File))
    }

    async fn starts_with(&self, key: &Key, body: &Body) -> Result<bool> {
        let Some(stored) = if_found(self.head(key).await)? else {
            return Ok(false);
        };
        let (mut stored, mut unmatched) = (Pieces::new(self, key, &stored, 0), Vec::new());
        for piece in body.clone() {
            let piece = piece?;
            while unmatched.len() < piece.len()
                && let Some(more) = stored.next().await?
            {
                unmatched.extend(more);
            }
            if !unmatched.starts_with(&piece) {
                return Ok(false);
            }
            unmatched.drain(..piece.len());
        }
        Ok(true)
    }

    /// Gives `None` if the server cannot copy.
    pub async fn copy(&self, from: &Key, object: &Object, to: &Key) -> Result<Option<()>> {
        let server = &self.server(to);
        let copy = |to: Key| async move {
            let _change = self.change(&to);
            let request = self.request(&to, || self.store.copy(from, object, &to));
            match server.if_able(Ability::Copy, request).await {
                outcome if self.capabilities.is_flat => outcome,
                outcome => if_target_accepted(outcome),
            }
        };
        match server.lacks(Ability::Copy) {
            true => Ok(None),
            false => {
                self.replace(to, object.len(), &Expected::Anything, copy)
                    .await
            }
        }
    }

    /// Gives `None` if the server cannot rename.
    pub async fn rename(&self, from: &Key, to: &Key) -> Result<Option<()>> {
        self.rename_if(from, to, None).await
    }

    /// Gives `None` if the server cannot rename.
    pub async fn rename_dir(&self, from: &Key, to: &Key) -> Result<Option<()>> {
        self.rename_if(from, to, Some(Precondition::Absent)).await
    }

    pub(super) async fn rename_if(
        &self,
        from: &Key,
        to: &Key,
        precondition: Option<Precondition<'_>>,
    ) -> Result<Option<()>> {
        let _changes = (self.removal(from), self.change(to));
        let _rename = self.rechecks.begin_rename().await;
        let is_repeat = AtomicBool::new(false);
        let request = self.request(from, || async {
            // Some servers delete the target before they notice that the source has gone.
            if is_repeat.swap(true, Relaxed) && if_found(self.store.head(from).await)?.is_none() {
                let gone = || Error::new(Code::Aborted, "the source vanished during the rename");
                return if_found(self.store.head(to).await)?
                    .map(drop)
                    .ok_or_else(gone);
            }
            match precondition {
                Some(precondition) => self.store.rename_if(from, to, precondition).await,
                None => self.store.rename(from, to).await,
            }
        });
        self.server(from).if_able(Ability::Rename, request).await
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        let _change = self.removal(key);
        if_found(self.request(key, || self.store.delete(key)).await).map(drop)
    }

    /// Makes one attempt to delete what looks like a directory as a file. That removes a link which
    /// the store has not reported as one, and the server refuses it for a real directory.
    pub async fn delete_if_link(&self, key: &Key) {
        let _change = self.removal(key);
        let delete = |_| counted(&self.config.stats, self.store.delete(key));
        let _refusal = self
            .attempt(key, (self.config.idle_timeout, Traffic::Light), delete)
            .await;
    }

    /// Gives `None` if the server has no bulk delete. `keys` is not empty.
    pub async fn delete_many(&self, keys: &[Key]) -> Result<Option<Vec<Result<()>>>> {
        let _changes: Vec<_> = keys.iter().map(|key| self.removal(key)).collect();
        let request = self.request(&keys[0], || async {
            match self.store.delete_many(keys).await? {
                outcomes if outcomes.len() == keys.len() => Ok(outcomes),
                _ => Err(Error::unavailable(
                    "the reply lacks an outcome for every key",
                )),
            }
        });
        (self.server(&keys[0]).if_able(Ability::DeleteMany, request)).await
    }

    /// Gives `None` if the server cannot delete this directory with all that it holds.
    pub async fn delete_tree(&self, key: &Key) -> Result<Option<()>> {
        self.remove_dir(key, || self.store.delete_tree(key)).await
    }

    /// Gives `None` if the server cannot delete a directory on the condition that it is empty.
    pub async fn delete_if_empty(&self, key: &Key) -> Result<Option<()>> {
        self.remove_dir(key, || self.store.delete_dir(key)).await
    }

    async fn remove_dir<F>(&self, key: &Key, request: impl Fn() -> F) -> Result<Option<()>>
    where
        F: Future<Output = Result<()>>,
    {
        let _change = self.removal(key);
        match if_found(self.request(key, request).await) {
            Err(error) if error.code() == Code::Unimplemented => Ok(None),
            outcome => outcome.map(|_| Some(())),
        }
    }

    /// Deletes a real directory that should be empty. Whatever is still in it may go too.
    pub async fn delete_dir(&self, key: &Key) -> Result<()> {
        if self.delete_if_empty(key).await?.is_none() && self.delete_tree(key).await?.is_none() {
            self.delete(key).await?;
        }
        Ok(())
    }

    pub async fn create_dir(&self, key: &Key) -> Result<()> {
        let _change = self.change(key);
        let is_repeat = AtomicBool::new(false);
        self.request(key, || async {
            let is_repeat = is_repeat.swap(true, Relaxed);
            match self.store.create_dir(key).await {
                // The earlier attempt worked, and only its reply was lost.
                Err(error) if is_repeat && error.code() == Code::AlreadyExists => Ok(()),
                outcome => outcome,
            }
        })
        .await
    }

    /// Gives `None` if the server takes no parts.
    pub async fn begin_upload(
        &self,
        key: &Key,
        base: Option<(&Key, &Object)>,
    ) -> Result<Option<Upload>> {
        let request = self.request(key, || self.store.begin_upload(key, base));
        self.server(key).if_able(Ability::Parts, request).await
    }

    pub async fn put_part(&self, upload: &Upload, index: usize, body: &Body) -> Result<Part> {
        let put = |body| self.store.put_part(upload, index, body);
        self.send(upload.key(), body, put).await
    }

    /// The size of copied parts, unless the server cannot copy any.
    pub fn copy_part_size(&self, key: &Key) -> Option<u64> {
        let is_able = !self.server(key).lacks(Ability::CopyPart);
        self.capabilities.copy_part_size.filter(|_| is_able)
    }

    /// Gives `None` if the server cannot.
    pub async fn copy_part(
        &self,
        upload: &Upload,
        index: usize,
        (from, object): (&Key, &Object),
        range: Range<u64>,
    ) -> Result<Option<Part>> {
        let copy = || (self.store).copy_part(upload, index, from, object, range.clone());
        let (server, request) = (self.server(upload.key()), self.request(upload.key(), copy));
        server.if_able(Ability::CopyPart, request).await
    }

    pub async fn complete_upload(&self, upload: &Upload, parts: &[Part]) -> Result<String> {
        let _change = self.change(upload.key());
        let complete = || self.store.complete_upload(upload, parts);
        self.request(upload.key(), complete).await
    }

    pub async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        (self.request(upload.key(), || self.store.abort_upload(upload))).await
    }

    /// Whether a new file may go through a stream. False once the store has shown that it has none.
    pub fn has_sinks(&self, key: &Key) -> bool {
        !self.capabilities.sinks_only_append && !self.server(key).lacks(Ability::Sink)
    }

    /// Gives `None` if the store has no streams.
    pub async fn open_sink(&self, key: &Key, append: bool) -> Result<Option<OpenFile>> {
        if self.capabilities.sinks_only_append && !append {
            return Ok(None);
        }
        let _change = self.change(key);
        let request = self.request_in_turn(key, |turn| async move {
            let mut file = self.store.open_sink(key, append).await?;
            file.session = turn.session();
            Ok(file)
        });
        self.server(key).if_able(Ability::Sink, request).await
    }

    pub async fn call_sink(&self, key: &Key, file: &mut OpenFile, call: SinkCall) -> Result<()> {
        let _change = self.change(key);
        let limits = (self.config.idle_timeout, Traffic::Upload);
        let call = self.attempt(key, limits, |turn| {
            turn.set_session(file.session);
            file.call(call)
        });
        counted(&self.config.stats, call).await
    }

    fn change<'a>(&'a self, key: &'a Key) -> Change<'a> {
        let change = Change(self, key);
        change.report();
        change
    }

    fn removal<'a>(&'a self, key: &'a Key) -> Change<'a> {
        self.rechecks.forget(key);
        self.change(key)
    }

    async fn send<T, F>(&self, key: &Key, body: &Body, request: impl Fn(Body) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (server, request) = (&self.server(key), &request);
        let once = |idle| async move {
            let _turn = match body.len() > SMALL_BODY {
                true => server.upload_turn(&self.config).await,
                false => None,
            };
            let send = |_| request(body.for_attempt());
            self.attempt(key, (idle, Traffic::Upload), send).await
        };
        server.retry(&self.config, once).await
    }
}
