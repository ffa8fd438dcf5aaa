//! Lets the AWS SDK send through the kit's [`Client`].

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use tf_plugin_remote::http::{Client, RequestBody, header};
use tf_plugin_sdk::{Code, Error, Result};

pub fn http_client(client: Client) -> SharedHttpClient {
    http_client_fn(move |settings, _| {
        let connect = settings.connect_timeout().unwrap_or_default();
        SharedHttpConnector::new(Connector {
            client: client.clone(),
            timeout: settings.read_timeout().map(|read| connect + read),
        })
    })
}

#[derive(Clone, Debug)]
struct Connector {
    client: Client,
    /// The SDK's own limit, which it sets when it asks a container for credentials.
    timeout: Option<Duration>,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { client, timeout } = self.clone();
        HttpConnectorFuture::new(async move {
            let exchange = exchange(&client, request);
            let reply = match timeout {
                None => exchange.await,
                Some(limit) => (tokio::time::timeout(limit, exchange).await)
                    .map_err(|late| ConnectorError::timeout(late.into()))?,
            };
            reply.map_err(|error| ConnectorError::io(error.into()))
        })
    }
}

pub async fn exchange(client: &Client, request: HttpRequest) -> Result<HttpResponse> {
    let request = request.try_into_http1x().map_err(Error::invalid_argument)?;
    if (request.uri().path().split('/')).any(|name| matches!(name, "." | "..")) {
        // A server or proxy may resolve these, and so act on another key.
        return Err(Error::invalid_argument("a URL cannot name this key"));
    }
    let is_download = request.headers().contains_key(header::RANGE);
    let reply = client.send(request.map(RequestBody::new)).await?;
    let reply = reply.map(|body| if is_download { body } else { body.limited() });
    let reply = reply.map(SdkBody::from_body_1_x).try_into();
    reply.map_err(|cause| Error::wrap(Code::Unknown, cause))
}
