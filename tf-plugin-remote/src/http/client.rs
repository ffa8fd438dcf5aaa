//! A pool of connections, and one exchange over it.

use std::fmt;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, pending, select};
use headers::{Authorization, HeaderMapExt};
use http::header::{self, HeaderValue};
use http::{Extensions, Method, Request, Response, StatusCode, Uri, request};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use hyper_util::client::legacy as pool;
use hyper_util::client::legacy::connect::{CaptureConnection, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tf_plugin_sdk::{Error, Options, Result};

use super::body::{Limit, ReplyBody, RequestBody};
use super::connect::{Connector, is_secure};
use super::failure::{self, BoxError};
use super::path::decode_path;
use super::proxy::Proxy;
use super::reply;
use super::trust::Trust;
use super::wire::Wrote;
use crate::Progress;

const USER_AGENT: &str = concat!("tf-plugin/", env!("CARGO_PKG_VERSION"));
/// Amazon S3, for one, closes a connection that has been idle for about 20 seconds.
const KEEP_IDLE: Duration = Duration::from_secs(15);

/// An HTTP/1.1 client. Its clones share their connections.
///
/// It honours `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, and spreads its connections
/// over a host's addresses. It follows no redirect, and leaves retries and the idle timeout to the
/// kit, to which it reports its [`Progress`].
#[derive(Clone)]
pub struct Client {
    pool: pool::Client<Connector, BoxBody<Bytes, BoxError>>,
    connector: Connector,
}

/// The settings of a [`Client`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    trust: Trust,
    connect_timeout: Duration,
}

impl ClientBuilder {
    /// Sets the certificates to accept. They are read when the first TLS connection opens.
    pub fn trust(mut self, trust: Trust) -> Self {
        self.trust = trust;
        self
    }

    /// Sets the default of the option `connect_timeout`, which is otherwise 10 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Reads the option `connect_timeout`, and makes the client.
    pub fn build(self, options: &Options) -> Result<Client> {
        let timeout = options.fixed("connect_timeout", self.connect_timeout)?;
        if timeout.is_zero() {
            return Err(Error::invalid_argument("connect_timeout cannot be 0"));
        }
        let connector = Connector::new(self.trust, timeout);
        let pool = pool::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEEP_IDLE)
            .build(connector.clone());
        Ok(Client { pool, connector })
    }
}

impl Client {
    /// A client that trusts the system's authorities. It reads the option `connect_timeout`.
    pub fn new(options: &Options) -> Result<Self> {
        Self::builder().build(options)
    }

    /// Starts a client with other settings.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            trust: Trust::System,
            connect_timeout: Duration::from_secs(10),
        }
    }

    /// [Sends](Self::send) a request, and makes an [`error`](super::error) of any status but 2xx.
    pub async fn call(
        &self,
        request: request::Builder,
        body: impl Into<RequestBody>,
    ) -> Result<Response<ReplyBody>> {
        let request = (request.body(body.into()))
            .map_err(|cause| Error::invalid_argument(format!("not a valid request: {cause}")))?;
        let reply = self.send(request).await?;
        match reply.status() {
            status if status.is_success() => Ok(reply),
            status => Err(reply::error(status, reply.headers())),
        }
    }

    /// Sends a request, and waits for the head of its reply, whatever the status.
    ///
    /// The path and query go out exactly as they are. A `user:password@` in the URL becomes Basic
    /// authentication. `PUT` and `POST` state their length even when it is 0.
    ///
    /// A 206 whose `Content-Range` is missing, or contradicts its length, is an error.
    pub async fn send(
        &self,
        request: Request<impl Into<RequestBody>>,
    ) -> Result<Response<ReplyBody>> {
        let mut request = request.map(|body| body.into().0);
        move_user_to_header(&mut request)?;
        let (mut server, progress) = (failure::endpoint(request.uri()), Progress::current());
        let proxy = self.connector.proxies.to(request.uri())?;
        if let Some(proxy) = &proxy {
            server += &format!(" through the proxy {}", failure::endpoint(proxy.uri()));
        }
        // A tunnel tells its proxy the password once, as it opens.
        let proxy = proxy.filter(|_| !is_secure(request.uri()));
        add_headers(&mut request, proxy.as_ref());
        let ranges = request.headers().get(header::RANGE);
        let may_be_multipart = ranges.is_some_and(|ranges| ranges.as_bytes().contains(&b','));
        let wants_one_body = request.method() == Method::GET && !may_be_multipart;

        let writes = report_writes(capture_connection(&mut request), progress.clone());
        let reply = match select(self.pool.request(request), pin!(writes)).await {
            Either::Left((reply, _)) => reply,
            Either::Right((never, _)) => match never {},
        };
        let reply = reply.map_err(|cause| failure::of_exchange(&cause, &server))?;
        progress.advance();
        let failed = |error: Error| error.context(format!("the request to {server} failed"));
        let limit = match (reply.status(), proxy) {
            (StatusCode::PROXY_AUTHENTICATION_REQUIRED, Some(proxy)) => {
                return Err(failed(proxy.wants_password()));
            }
            (StatusCode::PARTIAL_CONTENT, _) if wants_one_body => {
                Limit::Range(reply::range_len(reply.headers()).map_err(failed)?)
            }
            (status, _) if status.is_success() => Limit::None,
            _ => Limit::ERROR,
        };
        Ok(reply.map(|body| ReplyBody::new(body, limit, server, progress)))
    }
}

fn add_headers(request: &mut Request<impl Body>, proxy: Option<&Proxy>) {
    let has_content = matches!(*request.method(), Method::PUT | Method::POST);
    let len = request.body().size_hint().exact();
    let len = len.filter(|&len| len > 0 || has_content);
    let fixed = |text| Some(HeaderValue::from_static(text));
    for (name, value) in [
        (header::CONTENT_LENGTH, len.map(HeaderValue::from)),
        (
            header::PROXY_AUTHORIZATION,
            proxy.and_then(Proxy::authorization),
        ),
        (header::ACCEPT, fixed("*/*")),
        (header::USER_AGENT, fixed(USER_AGENT)),
    ] {
        if let Some(value) = value {
            request.headers_mut().entry(name).or_insert(value);
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").finish_non_exhaustive()
    }
}

fn move_user_to_header<B>(request: &mut Request<B>) -> Result<()> {
    let url = request.uri().clone();
    let (Some(_), Some(authority)) = (url.scheme(), url.authority()) else {
        return Err(Error::invalid_argument("a URL needs a scheme and a host"));
    };
    let Some((user, host)) = authority.as_str().rsplit_once('@') else {
        return Ok(());
    };
    let (name, password) = user.split_once(':').unwrap_or((user, ""));
    let (Ok(name), Ok(password)) = (decode_path(name), decode_path(password)) else {
        return Err(Error::invalid_argument("the URL's user is not UTF-8"));
    };
    if !request.headers().contains_key(header::AUTHORIZATION) {
        (request.headers_mut()).typed_insert(Authorization::basic(&name, &password));
    }
    let mut parts = url.clone().into_parts();
    parts.authority = Some(host.parse().map_err(Error::invalid_argument)?);
    *request.uri_mut() = Uri::from_parts(parts).map_err(Error::invalid_argument)?;
    Ok(())
}

/// A body's last piece is taken long before a slow link has carried it, so this watches the socket.
async fn report_writes(
    mut connection: CaptureConnection,
    progress: Progress,
) -> std::convert::Infallible {
    let mut extras = Extensions::new();
    if let Some(connected) = &*connection.wait_for_connection_metadata().await {
        connected.get_extras(&mut extras);
    }
    let Some(Wrote(wrote)) = extras.remove() else {
        return pending().await;
    };
    loop {
        wrote.notified().await;
        progress.advance();
    }
}
