//! WebDAV's requests, and the login that goes with them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use headers::authorization::{Authorization, Credentials};
use tf_plugin_remote::Precondition;
use tf_plugin_remote::http::{
    self, Client, HeaderValue, Origins, Request, RequestBody, StatusCode, Trust, header, request,
};
use tf_plugin_remote::prelude::*;

use crate::names;
use crate::reply::{self, Reply};

const WANTED_PROPERTIES: &str = r#"<propfind xmlns="DAV:"><prop>
    <resourcetype/><getcontentlength/><getlastmodified/><getetag/>
</prop></propfind>"#;

pub struct Session {
    protocol: &'static str,
    login: Option<(HeaderValue, Origins)>,
    client: Client,
    hosts: Mutex<HashMap<String, Learnt>>,
}

/// What a host has shown of itself, which saves finding it out again.
#[derive(Default)]
pub struct Learnt {
    /// Which spelling of `Destination` it took last.
    pub spelling: usize,
    /// Whether it looks like Apache, which lists no links.
    pub may_hide_links: bool,
    /// Whether only PROPFIND tells which version a download is.
    pub has_bare_downloads: bool,
    /// Whether it refuses a move on a tag that does match.
    pub refuses_tags: bool,
}

impl Session {
    pub fn new(protocol: &'static str, options: &Options) -> Result<Self> {
        let ca_file: Option<PathBuf> = options.fixed("ca_file", None)?;
        let client = Client::builder().trust(Trust::from_paths(ca_file));
        Ok(Self {
            protocol,
            login: login(protocol, options)?,
            client: client.build(options)?,
            hosts: Mutex::default(),
        })
    }

    pub fn url(&self, key: &Key) -> String {
        let path = names::encode(key.path());
        format!("{}://{}/{path}", self.protocol, key.authority())
    }

    pub fn directory_url(&self, key: &Key) -> String {
        self.url(key) + if key.is_root() { "" } else { "/" }
    }

    pub async fn get(&self, url: &str, range: &Range<u64>) -> Result<Reply> {
        let request = self.request("GET", url);
        (self.send(request.header(header::RANGE, http::range(range)), ())).await
    }

    pub async fn propfind(&self, url: &str, depth: u16) -> Result<Reply> {
        let request = (self.request("PROPFIND", url))
            .header("Depth", depth)
            .header(header::CONTENT_TYPE, "application/xml");
        self.send(request, WANTED_PROPERTIES).await
    }

    pub async fn list(&self, directory: &Key) -> Result<Page> {
        let reply = self.propfind(&self.directory_url(directory), 1).await?;
        reply::listing(reply, directory.path()).await
    }

    pub async fn put(&self, url: &str, body: Body) -> Result<Reply> {
        let mut request = self.request("PUT", url);
        if let Some((name, value)) = body.precondition().map(Precondition::header) {
            request = request.header(name, value);
        }
        self.send(request, body).await
    }

    pub async fn delete(&self, url: &str) -> Result<Reply> {
        self.send(self.request("DELETE", url), ()).await
    }

    pub async fn mkcol(&self, url: &str) -> Result<Reply> {
        self.send(self.request("MKCOL", url), ()).await
    }

    /// A COPY or MOVE.
    pub async fn transfer(
        &self,
        method: &str,
        url: &str,
        destination: &str,
        precondition: Option<Precondition<'_>>,
    ) -> Result<Reply> {
        let request = self.request(method, url).header("Destination", destination);
        let request = match precondition {
            Some(Precondition::Absent) => request.header("Overwrite", "F"),
            // `If-Match` would be about the source.
            Some(Precondition::Tag(tag)) => {
                let condition = format!("<{}> ([{}])", names::path_of(destination), quoted(tag));
                request.header("Overwrite", "T").header("If", condition)
            }
            None => request.header("Overwrite", "T"),
        };
        self.send(request, ()).await
    }

    /// Reads or changes what is known of the host of `key`.
    pub fn learnt<T>(&self, key: &Key, access: impl FnOnce(&mut Learnt) -> T) -> T {
        let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        access(hosts.entry(key.authority().to_owned()).or_default())
    }

    fn request(&self, method: &str, url: &str) -> request::Builder {
        // Without this header, IIS runs a script where it should send it, and hides unknown types.
        let request = Request::builder().header("Translate", "f");
        match &self.login {
            Some((login, hosts)) if hosts.contains(url) => {
                request.header(header::AUTHORIZATION, login)
            }
            _ => request,
        }
        .method(method)
        .uri(url)
    }

    async fn send(&self, request: request::Builder, body: impl Into<RequestBody>) -> Result<Reply> {
        let request = request.body(body).map_err(Error::invalid_argument)?;
        let is_anonymous = !request.headers().contains_key(header::AUTHORIZATION);
        let reply = self.client.send(request).await?;
        if is_anonymous && reply.status() == StatusCode::UNAUTHORIZED {
            let hint = "the options username and password_hosts give this host no login";
            return Err(http::error(reply.status(), reply.headers()).context(hint));
        }
        Ok(reply)
    }
}

/// WsgiDAV lists a tag without its quotes.
fn quoted(tag: &str) -> String {
    match tag.ends_with('"') {
        true => tag.to_owned(),
        false => format!("\"{tag}\""),
    }
}

fn login(protocol: &str, options: &Options) -> Result<Option<(HeaderValue, Origins)>> {
    let username: Option<String> = options.fixed("username", None)?;
    let password = options.fixed("password", String::new())?;
    let hosts: Vec<String> = options.fixed("password_hosts", Vec::new())?;
    let Some(username) = username else {
        options.facts().set("credentials", "none");
        return Ok(None);
    };
    let source = "the options username and password, for password_hosts";
    options.facts().set("credentials", source);
    let as_url = |host: &String| {
        host.replace("dav://", "http://")
            .replace("davs://", "https://")
    };
    let hosts = Origins::parse(hosts.iter().map(as_url), protocol)
        .map_err(|error| error.context("a login needs the option password_hosts"))?;
    let mut login = Authorization::basic(&username, &password).0.encode();
    login.set_sensitive(true);
    Ok(Some((login, hosts)))
}
