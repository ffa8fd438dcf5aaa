//! Authorises the Azure SDK's requests to one container, and sends them.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core::base64;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_core::http::{ClientMethodOptions, Context};
use tf_plugin_remote::http::{Client, Method, ReplyBody, Request, Response, header};
use tf_plugin_remote::{Attributes, Body, Precondition};
use tf_plugin_sdk::{Error, Result};
use url::Url;

use super::entra::Entra;
use super::settings::Access;
use super::signing::Credential;
use super::{errors, transport};
use crate::checksum;
use crate::failure::{Refusal, remark};

const NO_CREDENTIALS: &str = "no credentials were found for this account: set TF_AZURE_STORAGE_KEY, \
    TF_AZURE_STORAGE_<account>_SAS or AZURE_STORAGE_CONNECTION_STRING";

/// The last step of the SDK's pipeline.
#[derive(Debug)]
pub struct Connector {
    pub container: Url,
    pub client: Client,
    pub access: Access,
    /// For what an anonymous request cannot do.
    pub entra: Option<Arc<Entra>>,
}

/// What a request gets that the SDK has no good way to give it.
#[derive(Default)]
pub struct Extras {
    /// The SDK's own streams would copy every byte.
    pub body: Option<Body>,
    pub headers: Attributes,
    /// Turns a flat listing into one of a single level.
    pub is_one_level: bool,
}

impl Extras {
    pub fn requiring(mut self, precondition: Option<Precondition<'_>>) -> Self {
        if let Some((name, value)) = precondition.map(Precondition::header) {
            self.headers.insert(name.to_owned(), value);
        }
        self
    }

    pub fn into_context(self) -> Context<'static> {
        Context::new().with_value(self)
    }

    pub fn into_options(self) -> ClientMethodOptions<'static> {
        let context = self.into_context();
        ClientMethodOptions { context }
    }
}

#[async_trait]
impl Policy for Connector {
    async fn send(
        &self,
        context: &Context,
        request: &mut azure_core::http::Request,
        _: &[Arc<dyn Policy>],
    ) -> PolicyResult {
        let none = Extras::default();
        let exchange = async {
            let request = self.prepare(request, context.value().unwrap_or(&none));
            let request = request.await?;
            let is_download = ["range", "x-ms-range"].map(|it| request.headers().contains_key(it));
            let reply = self.exchange(request).await?;
            Ok(match is_download {
                [false, false] => reply.map(ReplyBody::limited),
                _ => reply,
            })
        };
        transport::outcome(exchange.await)
    }
}

impl Connector {
    async fn prepare(
        &self,
        request: &azure_core::http::Request,
        extras: &Extras,
    ) -> Result<Request<Body>> {
        let mut url = request.url().clone();
        if extras.is_one_level {
            url.query_pairs_mut().append_pair("delimiter", "/");
        }
        // The SDK writes a space as `+`, which not every server reads as one.
        let query = url.query().map(|query| query.replace('+', "%20"));
        url.set_query(query.as_deref());
        self.access.credential.authorise_url(&mut url);

        let mut head = transport::head(request, &url);
        for (name, value) in &extras.headers {
            head = head.header(name, value);
        }
        let body = (extras.body.clone()).map_or_else(|| transport::body(request), Ok)?;
        if !body.is_empty() {
            head = head.header("content-md5", base64::encode(checksum::md5(&body).await?));
        }
        let (mut head, body) = (head.body(body).map_err(Error::invalid_argument)?).into_parts();
        // The signature covers it.
        if head.method == Method::PUT {
            (head.headers).insert(header::CONTENT_LENGTH, body.len().into());
        }
        self.access.credential.authorise_headers(&mut head)?;
        Ok(Request::from_parts(head, body))
    }

    /// A public container refuses a token from another tenant, and the variables of Entra may be
    /// meant for other programs. So reading starts without one.
    async fn exchange(&self, mut request: Request<Body>) -> Result<Response<ReplyBody>> {
        let Some(entra) = &self.entra else {
            return self.exchange_without_entra(request).await;
        };
        if request.method().is_safe() && !entra.is_needed_for(&self.container) {
            let reply = self.client.send(request.clone()).await?;
            if !refuses_strangers(&reply) {
                return Ok(reply);
            }
        }
        entra.authorise(&mut request).await?;
        let reply = self.client.send(request).await?;
        if !refuses_strangers(&reply) {
            entra.note_needed_for(&self.container);
        }
        Ok(reply)
    }

    async fn exchange_without_entra(&self, request: Request<Body>) -> Result<Response<ReplyBody>> {
        let reply = self.client.send(request).await?;
        if self.access.credential == Credential::Anonymous && refuses_strangers(&reply) {
            let code = reply.headers().get("x-ms-error-code");
            let refusal = Refusal::new(reply.status().as_u16(), |_| None);
            let refusal = errors::of_reply(&refusal, code.and_then(|it| it.to_str().ok()), None);
            return Err(remark(&refusal, NO_CREDENTIALS));
        }
        if reply.status().is_success() {
            self.access.note_accepted();
        }
        Ok(reply)
    }
}

fn refuses_strangers(reply: &Response<ReplyBody>) -> bool {
    let code = reply.headers().get("x-ms-error-code");
    matches!(reply.status().as_u16(), 401 | 403)
        || code.is_some_and(|code| code == "ResourceNotFound" || code == "PublicAccessNotPermitted")
}
