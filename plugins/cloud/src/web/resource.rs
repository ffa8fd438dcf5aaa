//! One open URL: ranges of it, whatever its server makes of the `Range` header.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tf_plugin_remote::http::StatusCode;
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Progress, Source};

use super::local_copy::LocalCopy;
use super::reply::{self, Reply, download, refusal};
use super::route::Route;

/// How often a range is asked for until it comes with the ETag of the ranges before it.
const TRIES: usize = 12;

pub struct Resource {
    route: Route,
    /// The length and validator that came with the last range.
    version: Mutex<Option<(u64, String)>>,
    /// The whole file from one reply, where the server has no ranges that are known to fit.
    copy: tokio::sync::Mutex<Option<Arc<LocalCopy>>>,
    has_copy: AtomicBool,
}

impl Source for Resource {
    async fn head(&self) -> Result<Object> {
        self.route.forget_target();
        let copy = self.local_copy().await.clone();
        Ok(self.fetch(0..1, copy).await?.object().clone())
    }

    async fn get(&self, range: Range<u64>) -> Result<Download> {
        let copy = self.local_copy().await.clone();
        match copy {
            Some(copy) if range.start < copy.len() => Ok(copy.read(range)),
            copy => self.fetch(range, copy).await,
        }
    }

    fn is_pinned(&self) -> bool {
        self.has_copy.load(SeqCst) && self.version().is_none()
    }
}

impl Resource {
    pub fn new(route: Route) -> Self {
        Self {
            route,
            version: Mutex::default(),
            copy: Default::default(),
            has_copy: AtomicBool::new(false),
        }
    }

    /// `earlier` is the copy that there was before this request.
    async fn fetch(&self, range: Range<u64>, earlier: Option<Arc<LocalCopy>>) -> Result<Download> {
        let reply = match earlier {
            Some(_) => None,
            None => self.ask_one_mirror(&range).await?,
        };
        let Some(reply) = reply else {
            return Ok(self.copy(None, earlier).await?.read(range));
        };
        match (reply.status(), reply::placement(&reply)?) {
            (StatusCode::PARTIAL_CONTENT, (start, Some(len))) => Ok(download(reply, start, len)),
            // A request for one byte is after the length.
            (StatusCode::OK, (_, Some(len)))
                if range.end == 1 || range.start == 0 && range.end >= len =>
            {
                Ok(download(reply, 0, len))
            }
            (StatusCode::OK, _) => Ok(self.copy(Some(reply), earlier).await?.read(range)),
            (StatusCode::RANGE_NOT_SATISFIABLE, _) if range.start > 0 => Err(refusal(&reply)),
            _ => Ok(self.copy(None, earlier).await?.read(range)),
        }
    }

    /// Another ETag with the same length is a new version or another mirror, and ranges of the two
    /// cannot be known to fit. So this asks until the old ETag answers, or one other always does.
    /// It gives `None` if the ETag keeps changing.
    async fn ask_one_mirror(&self, range: &Range<u64>) -> Result<Option<Reply>> {
        let mut others = HashSet::new();
        for tries in 1..=TRIES {
            let reply = self.route.get(Some(range)).await?;
            let (StatusCode::PARTIAL_CONTENT, (_, Some(len))) =
                (reply.status(), reply::placement(&reply)?)
            else {
                return Ok(Some(reply));
            };
            let (validator, mut version) = (reply::validator(&reply).to_owned(), self.version());
            let is_other =
                matches!(&*version, Some(known) if known.0 == len && known.1 != validator);
            others.insert(validator.clone());
            if !is_other || tries == TRIES && others.len() == 1 {
                *version = Some((len, validator));
                return Ok(Some(reply));
            }
            // Dropping the reply closes its connection too, which may be tied to that mirror.
            self.route.forget_target();
        }
        Ok(None)
    }

    /// An up-to-date copy of the whole file. `whole` is a reply of 200, if one is at hand.
    async fn copy(
        &self,
        whole: Option<Reply>,
        earlier: Option<Arc<LocalCopy>>,
    ) -> Result<Arc<LocalCopy>> {
        let mut own = self.local_copy().await;
        if let (Some(made_meanwhile), None) = (&*own, &earlier) {
            return Ok(Arc::clone(made_meanwhile));
        }
        let reply = match whole {
            Some(reply) => reply,
            None => self.route.get(None).await?,
        };
        if reply.status() != StatusCode::OK {
            return Err(refusal(&reply));
        }
        let copy = match earlier {
            Some(copy) if copy.is_current(&reply) => copy,
            earlier => LocalCopy::of(reply, earlier).await?,
        };
        self.has_copy.store(true, SeqCst);
        Ok(Arc::clone(own.insert(copy)))
    }

    async fn local_copy(&self) -> tokio::sync::MutexGuard<'_, Option<Arc<LocalCopy>>> {
        // The request that is making the copy has its own idle timeout.
        let _waiting = Progress::current().pause();
        self.copy.lock().await
    }

    fn version(&self) -> MutexGuard<'_, Option<(u64, String)>> {
        self.version.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
