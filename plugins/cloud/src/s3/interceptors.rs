//! Changes to the requests that the AWS SDK builds, and what it leaves out of replies.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use aws_sdk_s3::config::interceptors::{
    BeforeDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextMut as Context,
};
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use tf_plugin_remote::Attributes;

/// Adds headers, which the signature then covers.
#[derive(Clone, Debug, Default)]
pub struct AddHeaders(pub Attributes);

impl Intercept for AddHeaders {
    fn name(&self) -> &'static str {
        "AddHeaders"
    }

    fn modify_before_signing(
        &self,
        context: &mut Context<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        for (name, value) in self.0.clone() {
            context
                .request_mut()
                .headers_mut()
                .try_insert(name, value)?;
        }
        Ok(())
    }
}

/// Drops the query parameter `x-id`, which no store needs and Google refuses.
#[derive(Debug)]
pub struct DropOperationName;

impl Intercept for DropOperationName {
    fn name(&self) -> &'static str {
        "DropOperationName"
    }

    fn modify_before_signing(
        &self,
        context: &mut Context<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request_mut();
        if let Some((path, query)) = request.uri().split_once('?') {
            let kept = query.split('&').filter(|pair| !pair.starts_with("x-id="));
            let url = format!("{path}?{}", Vec::from_iter(kept).join("&"));
            request.set_uri(url.trim_end_matches('?'))?;
        }
        Ok(())
    }
}

/// Asks for the stored bytes of an object with `Content-Encoding: gzip`, which Google otherwise
/// unzips and sends with no length. It is not for every request, since a CDN would then compress.
#[derive(Debug)]
pub struct AcceptGzip(pub bool);

impl Intercept for AcceptGzip {
    fn name(&self) -> &'static str {
        "AcceptGzip"
    }

    /// Google rewrites the header, so the signature must not cover it.
    fn modify_before_transmit(
        &self,
        context: &mut Context<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if self.0 {
            (context.request_mut().headers_mut()).insert("accept-encoding", "gzip");
        }
        Ok(())
    }
}

/// Takes the `Date` of the first reply. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct ServerTime(Arc<OnceLock<SystemTime>>);

impl ServerTime {
    pub fn get(&self) -> Option<SystemTime> {
        self.0.get().copied()
    }
}

impl Intercept for ServerTime {
    fn name(&self) -> &'static str {
        "ServerTime"
    }

    fn read_before_deserialization(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let date = context.response().headers().get("date").unwrap_or_default();
        if let Ok(Ok(time)) =
            DateTime::from_str(date, DateTimeFormat::HttpDate).map(TryInto::try_into)
        {
            self.0.get_or_init(|| time);
        }
        Ok(())
    }
}
