//! Which proxy the environment names for a server, and a tunnel through it.

use http::{HeaderValue, Request, StatusCode, Uri, header};
use hyper::client::conn::http1;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tf_plugin_sdk::{Code, Error, Result};

use super::body::RequestBody;
use super::failure::BoxError;
use super::reply;
use super::wire::Socket;

pub(super) struct Proxies {
    /// A bad setting fails only the requests that it applies to.
    http: Option<Result<Proxy>>,
    https: Option<Result<Proxy>>,
    /// Intercepts the hosts that `no_proxy` does not name.
    unexempted: Matcher,
}

#[derive(Clone)]
pub(super) struct Proxy {
    variable: String,
    address: Intercept,
}

impl Proxies {
    /// As in curl, a name in lower case comes first and an empty variable counts as unset.
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        // A CGI program gets this one from a header of the request that it serves.
        let is_forged = |name: &str| name == "HTTP_PROXY" && variable("REQUEST_METHOD").is_some();
        let setting = |name: &str| {
            let names = [name.to_owned(), name.to_ascii_uppercase()].into_iter();
            let mut set = names.filter_map(|name| Some((variable(&name)?.trim().to_owned(), name)));
            set.find(|(value, name)| !value.is_empty() && !is_forged(name))
        };
        let proxy = |name| {
            let (url, variable) = setting(name).or_else(|| setting("all_proxy"))?;
            Some(Proxy::new(variable, &url))
        };
        let exempt = setting("no_proxy").unwrap_or_default().0;
        // The library's `*` matches only names.
        let exempt = exempt.split([',', ' ']).map(|host| match host {
            "*" => "*,0.0.0.0/0,::/0",
            host => host,
        });
        let unexempted = Matcher::builder().no(Vec::from_iter(exempt).join(","));
        Self {
            http: proxy("http_proxy"),
            https: proxy("https_proxy"),
            unexempted: unexempted.all("any").build(),
        }
    }

    pub fn to(&self, server: &Uri) -> Result<Option<Proxy>> {
        let proxy = match server.scheme_str() {
            _ if self.unexempted.intercept(server).is_none() => &None,
            Some("https") => &self.https,
            _ => &self.http,
        };
        proxy.clone().transpose()
    }
}

impl Proxy {
    /// The error leaves the URL out, since it can hold a password.
    fn new(variable: String, url: &str) -> Result<Self> {
        let matcher = Matcher::builder().all(url).build();
        match matcher.intercept(&Uri::from_static("http://any")) {
            Some(address) if matches!(address.uri().scheme_str(), Some("http" | "https")) => {
                Ok(Self { variable, address })
            }
            _ => Err(Error::invalid_argument(format!(
                "{variable} must be the URL of an http:// or https:// proxy, and SOCKS is not \
                 spoken: change it, or name the server in no_proxy"
            ))),
        }
    }

    pub fn uri(&self) -> &Uri {
        self.address.uri()
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        self.address.basic_auth().cloned()
    }

    /// The error for a 407.
    pub fn wants_password(&self) -> Error {
        let (status, variable) = (StatusCode::PROXY_AUTHENTICATION_REQUIRED, &self.variable);
        Error::unauthenticated(format!(
            "the proxy answered {status}: check the user and password in {variable}"
        ))
    }

    /// Turns `socket`, which leads to this proxy, into one that leads to `host`.
    pub async fn tunnel(
        &self,
        socket: Box<dyn Socket>,
        host: &str,
    ) -> Result<Box<dyn Socket>, BoxError> {
        let mut request = Request::connect(host).header(header::HOST, host);
        if let Some(authorization) = self.authorization() {
            request = request.header(header::PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(RequestBody::default().0)?;
        let mut builder = http1::Builder::new();
        let handshake = builder
            .title_case_headers(true)
            .handshake(TokioIo::new(socket));
        let (mut sender, connection) = handshake.await?;
        tokio::spawn(connection.with_upgrades());
        let answer = sender.send_request(request).await?;
        let refusal = match answer.status() {
            status if status.is_success() => {
                return Ok(Box::new(TokioIo::new(hyper::upgrade::on(answer).await?)));
            }
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => return Err(self.wants_password().into()),
            status => reply::error(status, answer.headers()),
        };
        // The proxy's 403 or 404 says nothing about the file.
        let refusal = match refusal.is_transient() {
            true => refusal,
            false => refusal.with_code(Code::FailedPrecondition),
        };
        let context = format!("the proxy in {} opened no tunnel", self.variable);
        Err(refusal.context(context).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy's host, or the variable that the error names.
    fn route(variables: &str, server: &'static str) -> Option<String> {
        let proxies = Proxies::new(|name| {
            let mut pairs = variables.split(';').filter_map(|it| it.split_once('='));
            Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
        });
        match proxies.to(&Uri::from_static(server)) {
            Ok(proxy) => Some(proxy?.uri().host()?.to_owned()),
            Err(error) => {
                assert!(!error.to_string().contains("s3cr3t"));
                error.to_string().split(' ').next().map(Into::into)
            }
        }
    }

    #[test]
    fn the_variables_are_read_as_curl_reads_them() {
        let (name, v4, v6) = ("http://a.test", "http://127.0.0.1:1", "https://[::1]");
        for (variables, server, expected) in [
            ("http_proxy=low;HTTP_PROXY=up", name, Some("low")),
            ("http_proxy=;HTTP_PROXY=up:3128\n", name, Some("up")),
            ("HTTP_PROXY=up;REQUEST_METHOD=GET", name, None),
            ("http_proxy=p;all_proxy=all", v6, Some("all")),
            ("all_proxy=p;no_proxy=*", name, None),
            ("all_proxy=p;no_proxy=*", v4, None),
            ("all_proxy=p;no_proxy=b.test, *", v6, None),
            ("all_proxy=p;no_proxy=b.test .test", name, None),
            ("all_proxy=p;no_proxy=127.0.0.0/8", v4, None),
            ("all_proxy=p;no_proxy=b.test", name, Some("p")),
            ("all_proxy=socks5://me:s3cr3t@p", name, Some("all_proxy")),
            ("all_proxy=socks5://p;http_proxy=p", name, Some("p")),
            ("all_proxy=socks5://p;no_proxy=a.test", name, None),
            ("HTTPS_PROXY=http://me:s3cr3t x@p", v6, Some("HTTPS_PROXY")),
        ] {
            assert_eq!(route(variables, server).as_deref(), expected, "{variables}");
        }
    }
}
