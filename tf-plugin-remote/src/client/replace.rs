//! Replaces a file on a server that writes in place, by way of a hidden name.

use futures::future::join;
use tf_plugin_sdk::{Code, Error, Result};

use super::Requester;
use super::attempt::{Traffic, counted};
use super::listed::hidden_name;
use super::server::Ability;
use crate::store::{Expected, Key, Object, Precondition};
use crate::support::{if_found, if_target_accepted};

impl Requester {
    /// Has `write` store a file of `len` bytes so that `key` shows the old one or the whole new one.
    pub async fn replace<F>(
        &self,
        key: &Key,
        len: u64,
        expected: &Expected,
        write: impl Fn(Key) -> F,
    ) -> Result<Option<()>>
    where
        F: Future<Output = Result<Option<()>>>,
    {
        if self.capabilities.has_atomic_writes || self.server(key).lacks(Ability::Rename) {
            return write(key.clone()).await;
        }
        let hidden = key.with_path(key.parent_path()).child(&hidden_name());
        let checked = match write(hidden.clone()).await {
            Ok(None) => return Ok(None),
            Ok(Some(())) => self.check_upload(&hidden, len, key, expected).await,
            Err(error) => Err(error),
        };
        let unpublished = match checked {
            // As on a local disk, the bytes go to the file that a link leads to.
            Ok(Some(old)) if old.is_link() => Ok(None),
            Ok(old) => {
                let renamed = self.rename_if(&hidden, key, precondition(expected, old.as_ref()));
                match if_target_accepted(renamed.await) {
                    Ok(Some(())) => return Ok(Some(())),
                    Err(error)
                        if self
                            .may_be_last_copy(&hidden, key, old.as_ref(), &error)
                            .await =>
                    {
                        let kept = format!("the new one stays in /{}", hidden.path());
                        return Err(error.context(format!("the old file may be gone, so {kept}")));
                    }
                    outcome => outcome,
                }
            }
            Err(error) => Err(error),
        };
        if let Err(error) = self.once(key, || self.store.delete(&hidden)).await {
            log::warn!("{:?} may remain on the server: {error:#}", hidden.path());
        }
        unpublished?;
        write(key.clone()).await
    }

    /// Fails unless `hidden` is whole and may take the place of `key`. Gives what is there.
    async fn check_upload(
        &self,
        hidden: &Key,
        len: u64,
        key: &Key,
        expected: &Expected,
    ) -> Result<Option<Object>> {
        let (new, old) = join(self.head(hidden), self.head_of_name(key)).await;
        let (stored, old) = (if_found(new)?.map(|new| new.len()), if_found(old)?);
        if stored != Some(len) {
            let stored = stored.map_or("none".to_owned(), |len| len.to_string());
            let message = format!("the server confirmed a file of {len} bytes, and holds {stored}");
            return Err(Error::new(Code::Aborted, message));
        }
        // A rename could replace it, with all that it holds.
        if old.as_ref().is_some_and(Object::is_dir) {
            return Err(Error::failed_precondition("is a directory"));
        }
        let file = old.clone().and_then(|old| old.followed().ok());
        expected.check(file.as_ref()).map(|()| old)
    }

    /// A rename that fails may have deleted or cut the `old` file at `key` first.
    async fn may_be_last_copy(
        &self,
        hidden: &Key,
        key: &Key,
        old: Option<&Object>,
        failure: &Error,
    ) -> bool {
        // A precondition is checked before anything is touched.
        let Some(old) = old.filter(|_| failure.code() != Code::Aborted) else {
            return false;
        };
        let (new, now) = (|| self.store.head(hidden), || self.store.head(key));
        let (new, now) = join(self.once(key, new), self.once(key, now)).await;
        !matches!(new, Ok(None)) && !matches!(now, Ok(Some(now)) if now.is_same_version(old))
    }

    /// One short attempt, as the caller has an error to report or a file to write.
    async fn once<T, F>(&self, key: &Key, request: impl FnOnce() -> F) -> Result<Option<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let limits = (self.config.idle_timeout / 4, Traffic::Light);
        if_found(counted(&self.config.stats, self.attempt(key, limits, |_| request())).await)
    }
}

/// What keeps an append from replacing another than the `old` file, which has just been checked.
fn precondition<'a>(expected: &Expected, old: Option<&'a Object>) -> Option<Precondition<'a>> {
    match (expected, old.map(Object::tag)) {
        (Expected::Anything, _) | (_, Some("")) => None,
        (_, Some(tag)) => Some(Precondition::Tag(tag)),
        (_, None) => Some(Precondition::Absent),
    }
}
