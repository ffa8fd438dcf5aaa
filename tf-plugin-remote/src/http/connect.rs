//! Opens connections: directly or through a proxy, plain or with TLS.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use http::uri::{Scheme, Uri};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tf_plugin_sdk::{Code, Error, Result};
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::failure::BoxError;
use super::proxy::Proxies;
use super::tcp;
use super::trust::Trust;
use super::wire::{Socket, Wire};

#[derive(Clone)]
pub(super) struct Connector {
    pub proxies: Arc<Proxies>,
    trust: Trust,
    /// Set on first use, so that plain HTTP neither waits for certificates nor needs any.
    tls: Arc<OnceLock<TlsConnector>>,
    timeout: Duration,
}

impl Connector {
    pub fn new(trust: Trust, timeout: Duration) -> Self {
        Self {
            proxies: Arc::new(Proxies::new(|name| std::env::var(name).ok())),
            trust,
            tls: Arc::default(),
            timeout,
        }
    }

    async fn connect(&self, server: &Uri) -> Result<Wire, BoxError> {
        let Some(proxy) = self.proxies.to(server)? else {
            return Ok(Wire::new(self.dial(server).await?, false));
        };
        let socket = self.dial(proxy.uri()).await?;
        if !is_secure(server) {
            return Ok(Wire::new(socket, true));
        }
        let host = format!("{}:{}", server.host().unwrap_or_default(), port(server));
        let socket = proxy.tunnel(socket, &host).await?;
        Ok(Wire::new(self.secure(socket, server).await?, false))
    }

    /// Reaches one host, be it a server or a proxy.
    async fn dial(&self, host: &Uri) -> Result<Box<dyn Socket>, BoxError> {
        if !matches!(host.scheme_str(), Some("http" | "https")) {
            return Err(Error::invalid_argument("only http:// and https:// are spoken").into());
        }
        let socket = Box::new(tcp::connect(name(host), port(host)).await?);
        match is_secure(host) {
            true => self.secure(socket, host).await,
            false => Ok(socket),
        }
    }

    async fn secure(
        &self,
        plain: Box<dyn Socket>,
        host: &Uri,
    ) -> Result<Box<dyn Socket>, BoxError> {
        let name = ServerName::try_from(name(host).to_owned()).map_err(Error::invalid_argument)?;
        let tls = match self.tls.get() {
            Some(tls) => tls,
            None => {
                let config = Arc::new(self.trust.load()?);
                self.tls.get_or_init(|| config.into())
            }
        };
        Ok(Box::new(tls.connect(name, plain).await?))
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Wire>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let (connector, limit) = (self.clone(), self.timeout);
        Box::pin(async move {
            let wire = tokio::time::timeout(limit, connector.connect(&server)).await;
            let late = |_| {
                let message = format!("timed out: no connection within {limit:?}");
                Error::new(Code::DeadlineExceeded, message)
            };
            Ok(TokioIo::new(wire.map_err(late)??))
        })
    }
}

pub(super) fn is_secure(host: &Uri) -> bool {
    host.scheme() == Some(&Scheme::HTTPS)
}

/// Without the brackets of an IPv6 address.
fn name(host: &Uri) -> &str {
    host.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(host: &Uri) -> u16 {
    let usual = if is_secure(host) { 443 } else { 80 };
    host.port_u16().unwrap_or(usual)
}
