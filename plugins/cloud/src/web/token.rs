//! A bearer token, and the servers that may see it.

use tf_plugin_remote::http::{HeaderValue, Origins};
use tf_plugin_sdk::{Error, Options, Result};
use url::Url;

pub struct Token {
    authorization: HeaderValue,
    origins: Origins,
}

impl Token {
    /// Reads the options `token` and `token_hosts`.
    pub fn read(options: &Options) -> Result<Option<Self>> {
        let token: Option<String> = options.fixed("token", None)?;
        let hosts: Vec<String> = options.fixed("token_hosts", Vec::new())?;
        let Some(token) = token else {
            return Ok(None);
        };
        let origins = Origins::parse(&hosts, "https")
            .map_err(|error| error.context("the option token needs token_hosts"))?;
        let token = token.trim().trim_start_matches("Bearer ").trim_start();
        let mut authorization = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::invalid_argument("the option token holds a control character"))?;
        authorization.set_sensitive(true);
        Ok(Some(Self {
            authorization,
            origins,
        }))
    }

    /// The `Authorization` header for `url`. A user name in the URL comes first.
    pub fn authorization(&self, url: &Url) -> Option<&HeaderValue> {
        (self.origins.contains(url.as_str())).then_some(&self.authorization)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(token: &str, hosts: &str) -> Result<Option<Token>> {
        let options = Options::new("https").with("token", token);
        Token::read(&options.with("token_hosts", hosts))
    }

    #[test]
    fn only_the_named_scheme_host_and_port_see_the_token() {
        let token = read("Bearer abc\n", "Hub.test, http://lan.test:8080/");
        let token = token.unwrap().unwrap();
        for (url, is_sent) in [
            ("https://hub.test/file", true),
            ("https://HUB.test:443/file", true),
            ("http://lan.test:8080/file", true),
            ("http://hub.test/file", false),
            ("https://hub.test:8443/file", false),
            ("https://cdn.hub.test/file", false),
            ("https://hub.test.other.test/file", false),
            ("https://hub.test@other.test/file", false),
            ("https://me:password@hub.test/file", false),
        ] {
            let sent = token.authorization(&url.parse().unwrap());
            let sent = sent.map(HeaderValue::as_bytes);
            assert_eq!(sent, is_sent.then_some(&b"Bearer abc"[..]), "{url}");
        }
    }

    #[test]
    fn unclear_settings_are_refused_without_showing_the_token() {
        let hosts = ["", "*.hub.test", "hub.test/models", "ftp://hub.test"];
        let cases = hosts.map(|hosts| ("s3cr3t", hosts));
        for (token, hosts) in cases.into_iter().chain([("s3cr3t\r\nX: y", "hub.test")]) {
            let error = read(token, hosts).err().expect(hosts);
            assert!(!error.to_string().contains("s3cr3t"));
        }
    }
}
