//! The way to one bucket: its region, and what its store has been seen to refuse.

use std::error::Error as StdError;
use std::mem::take;
use std::sync::Arc;

use aws_config::Region;
use aws_sdk_s3::Client;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use tf_plugin_remote::{Key, Progress};
use tf_plugin_sdk::{Code, Error, Result};
use tokio::sync::{Mutex, MutexGuard};

use super::account::{Account, Connection};
use super::errors;
use super::lack::Lack;
use crate::failure::remark;

pub struct Bucket {
    pub name: String,
    pub account: Arc<Account>,
    pub lacks_md5: Lack,
    pub lacks_copy_conditions: Lack,
    pub lacks_part_conditions: Lack,
    route: Mutex<Route>,
}

#[derive(Default)]
struct Route {
    /// Set once the server has named it.
    region: Option<Region>,
    connection: Option<Connection>,
}

impl Bucket {
    pub fn new(account: Arc<Account>, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            account,
            lacks_md5: Lack::default(),
            lacks_copy_conditions: Lack::default(),
            lacks_part_conditions: Lack::default(),
            route: Mutex::default(),
        }
    }

    /// The bucket that `key` is in.
    pub fn of(key: &Key) -> Result<&Self> {
        key.state()
    }

    /// Makes a request, and repeats it at once if a refusal leads to a better way to sign it.
    pub async fn call<T, E, F>(&self, request: impl Fn(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + StdError + 'static,
    {
        let (mut may_move, mut may_renew, mut may_set_clock) = (true, true, true);
        loop {
            let connection = self.connection().await?;
            // The SDK's futures take tens of kilobytes.
            let failed = match Box::pin(request(connection.client)).await {
                Ok(reply) => return Ok(reply),
                Err(failed) => failed,
            };
            let elsewhere = errors::right_region(&failed)
                .filter(|&region| region != connection.region.as_ref());
            let error = errors::of_request(&failed);
            let is_refusal = failed.raw_response().is_some()
                && matches!(error.code(), Code::Unauthenticated | Code::PermissionDenied);
            match (elsewhere, &connection.identity) {
                (Some(region), _) if take(&mut may_move) => {
                    self.move_to(Region::new(region.to_owned())).await;
                    // The new client knows nothing of the server's clock.
                    may_set_clock = true;
                }
                // The SDK signs with the time of the last reply.
                _ if failed.code() == Some("RequestTimeTooSkewed") => {
                    if !take(&mut may_set_clock) {
                        return Err(error);
                    }
                }
                (_, identity) if is_refusal => {
                    let renew = Box::pin(self.account.renew(identity.as_ref(), error.code()));
                    let failed = |cause: Error| remark(&error, &cause.to_string());
                    let is_renewed = take(&mut may_renew) && renew.await.map_err(failed)?;
                    // A metadata service may only have been slow to start, so a search that found
                    // nothing is made again by the next call.
                    if is_renewed || identity.is_none() {
                        self.route().await.connection = None;
                    }
                    match identity {
                        _ if is_renewed => may_set_clock = true,
                        Some(_) => return Err(error),
                        None => return Err(remark(&error, &self.account.why_anonymous())),
                    }
                }
                _ => return Err(error),
            }
        }
    }

    async fn route(&self) -> MutexGuard<'_, Route> {
        let _waiting = Progress::current().pause();
        self.route.lock().await
    }

    async fn connection(&self) -> Result<Connection> {
        // The search for credentials has a limit of its own.
        let _waiting = Progress::current().pause();
        let mut route = self.route.lock().await;
        if let Some(connection) = &route.connection {
            return Ok(connection.clone());
        }
        let connection = Box::pin(self.account.connect(route.region.clone())).await?;
        Ok(route.connection.insert(connection).clone())
    }

    async fn move_to(&self, region: Region) {
        let mut route = self.route().await;
        if route.region.as_ref() != Some(&region) {
            log::debug!("following the bucket {} to the region {region}", self.name);
            (route.region, route.connection) = (Some(region), None);
        }
    }
}
