//! Authorises requests. The Azure SDK has no support for account keys, so this signs with them.

use std::collections::BTreeMap;
use std::fmt::Write;

use azure_core::base64;
use azure_core::time::{OffsetDateTime, to_rfc7231};
use ring::hmac;
use tf_plugin_remote::http::request::Parts;
use tf_plugin_remote::http::{HeaderValue, header};
use tf_plugin_sdk::{Error, Result};
use url::{Url, form_urlencoded};

/// The standard headers that a signature covers, in its order.
const SIGNED: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

#[derive(Clone, PartialEq)]
pub enum Credential {
    Anonymous,
    /// A query string.
    Sas(String),
    Key {
        account: String,
        key: Vec<u8>,
    },
}

impl std::fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Credential")
    }
}

impl Credential {
    /// `key` is the value of `setting`.
    pub fn key(account: &str, key: &str, setting: &str) -> Result<Self> {
        // The cause would quote a byte of the key.
        let invalid = |_| Error::invalid_argument(format!("{setting} is not a base64 account key"));
        Ok(Self::Key {
            account: account.to_owned(),
            key: base64::decode(key).map_err(invalid)?,
        })
    }

    /// The portal offers a token with and without its `?`, and as part of a URL.
    pub fn sas(token: &str) -> Self {
        Self::Sas(token.rsplit('?').next().unwrap_or(token).to_owned())
    }

    /// Adds the shared access signature, if that is what this is.
    pub fn authorise_url(&self, url: &mut Url) {
        if let Self::Sas(token) = self {
            let query = Vec::from_iter(url.query().into_iter().chain([token.as_str()]));
            url.set_query(Some(&query.join("&")));
        }
    }

    /// Adds the signature of the account key, if that is what this is.
    pub fn authorise_headers(&self, request: &mut Parts) -> Result<()> {
        let Self::Key { account, key } = self else {
            return Ok(());
        };
        let value = |text: String| HeaderValue::try_from(text).map_err(Error::invalid_argument);
        let now = value(to_rfc7231(&OffsetDateTime::now_utc()))?;
        request.headers.insert("x-ms-date", now);
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        let signature = base64::encode(hmac::sign(&key, text_to_sign(account, request).as_bytes()));
        let mut authorization = value(format!("SharedKey {account}:{signature}"))?;
        authorization.set_sensitive(true);
        request.headers.insert(header::AUTHORIZATION, authorization);
        Ok(())
    }
}

/// The form that Azure's REST reference gives under "Authorize with Shared Key".
fn text_to_sign(account: &str, request: &Parts) -> String {
    let value = |name: &str| {
        let bytes = request.headers.get(name).map(HeaderValue::as_bytes);
        String::from_utf8_lossy(bytes.unwrap_or_default().trim_ascii())
    };
    let mut text = format!("{}\n", request.method);
    for name in SIGNED {
        let value = value(name);
        let is_omitted = name == "content-length" && value == "0";
        let _ = writeln!(text, "{}", if is_omitted { "" } else { &value });
    }
    let names = request.headers.keys().map(|name| name.as_str());
    let mut own = Vec::from_iter(names.filter(|name| name.starts_with("x-ms-")));
    // Azure's collation skips hyphens, and puts `_` before the digits.
    own.sort_by_cached_key(|name| name.replace('-', "").replace('_', " "));
    for name in own {
        let _ = writeln!(text, "{name}:{}", value(name));
    }
    let _ = write!(text, "/{account}{}", request.uri.path());
    let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    for (name, value) in BTreeMap::from_iter(query) {
        let _ = write!(text, "\n{name}:{value}");
    }
    text
}
