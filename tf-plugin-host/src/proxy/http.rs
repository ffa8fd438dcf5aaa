//! The little that the proxy must know of HTTP/1: where a message starts, and where its body does.

use httparse::{EMPTY_HEADER, Header, Status};

const MOST_HEADERS: usize = 128;

/// The start of a request or a reply, as far as it has come.
#[derive(Default)]
pub(super) struct Head<'a> {
    method: &'a str,
    target: &'a str,
    status: u16,
    headers: Vec<Header<'a>>,
    /// With the empty line that ends it.
    pub(super) length: usize,
}

impl<'a> Head<'a> {
    fn new(bytes: &[u8], parsed: Status<usize>, headers: &[Header<'a>]) -> Self {
        Self {
            headers: headers.to_vec(),
            length: match parsed {
                Status::Complete(length) => length,
                Status::Partial => bytes.len(),
            },
            ..Self::default()
        }
    }

    pub(super) fn of_request(bytes: &'a [u8]) -> Option<Self> {
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let parsed = request.parse(bytes).ok()?;
        // What follows a CONNECT is some other protocol.
        let method = (request.version.and(request.method)).filter(|it| *it != "CONNECT")?;
        Some(Self {
            method,
            target: request.path?,
            ..Self::new(bytes, parsed, request.headers)
        })
    }

    pub(super) fn of_reply(bytes: &'a [u8]) -> Option<Self> {
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut reply = httparse::Response::new(&mut headers);
        let parsed = reply.parse(bytes).ok()?;
        Some(Self {
            status: reply.code?,
            ..Self::new(bytes, parsed, reply.headers)
        })
    }

    fn header(&self, name: &str) -> Option<&'a str> {
        let found = (self.headers.iter()).find(|header| header.name.eq_ignore_ascii_case(name));
        str::from_utf8(found?.value).ok()
    }

    pub(super) fn content_length(&self) -> Option<usize> {
        self.header("content-length")?.parse().ok()
    }

    /// Of a request: the method and the target, without the query's values.
    pub(super) fn summary(&self) -> String {
        let (method, target) = (self.method, self.target);
        let Some((path, query)) = target.split_once('?') else {
            return format!("{method} {target}");
        };
        let pairs = query.split('&').map(|pair| match pair.split_once('=') {
            Some((name, _)) => format!("{name}=…"),
            None => pair.into(),
        });
        format!("{method} {path}?{}", Vec::from_iter(pairs).join("&"))
    }

    /// Of a request: the size of a body that the client sends unasked.
    pub(super) fn eager_body(&self) -> usize {
        let length = self.content_length().unwrap_or(0);
        self.header("expect").map_or(length, |_| 0)
    }

    /// Of a request: a whole reply that has `status`.
    pub(super) fn answer(&self, status: u16) -> String {
        const BODY: &str = "This fault comes from the proxy of tf-plugin-host.\n";
        let (length, body) = (BODY.len(), if self.method == "HEAD" { "" } else { BODY });
        format!(
            "HTTP/1.1 {status} Injected Fault\r\nContent-Type: text/plain\r\n\
             Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        )
    }

    /// Of a reply: whether the real one is still to come, as after `100 Continue`.
    pub(super) fn is_interim(&self) -> bool {
        matches!(self.status, 100 | 102 | 103)
    }

    /// Of a reply: whether it says where its body ends.
    pub(super) fn is_framed(&self) -> bool {
        self.content_length().is_some() || self.header("transfer-encoding").is_some()
    }
}
