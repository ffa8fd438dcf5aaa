//! The servers that a secret may go to.

use http::Uri;
use tf_plugin_sdk::{Error, Result};

/// The servers that a user has named for a secret, each a scheme, a host and a port.
///
/// A URI can come from anyone, as one in a downloaded `checkpoint` file does. So send a password or
/// token only where this [`contains`](Self::contains) the URL, and ask again after a redirect.
///
/// ```
/// use tf_plugin_remote::http::Origins;
///
/// let origins = Origins::parse(["Example.com", "http://lan:8080/"], "https")?;
/// assert!(origins.contains("https://example.com:443/file"));
/// assert!(origins.contains("http://lan:8080/file"));
/// assert!(!origins.contains("http://example.com/file"));
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Origins(Vec<Origin>);

#[derive(Clone, Debug, PartialEq)]
struct Origin {
    is_secure: bool,
    host: String,
    port: u16,
}

impl Origins {
    /// Reads hosts such as `example.com`, which gets `scheme`, or `http://example.com:8080`.
    ///
    /// A path or a wildcard is `INVALID_ARGUMENT`, as it would promise a scope that is not kept. So
    /// is an empty list.
    pub fn parse(hosts: impl IntoIterator<Item: AsRef<str>>, scheme: &str) -> Result<Self> {
        let parse = |host: &str| {
            let url: Uri = match host.contains("://") {
                true => host.parse().ok()?,
                false => format!("{scheme}://{host}").parse().ok()?,
            };
            Origin::of(&url).filter(|_| url.path() == "/" && !host.contains(['*', '?']))
        };
        let origins = hosts.into_iter().map(|host| parse(host.as_ref().trim()));
        let origins = origins.collect::<Option<Vec<_>>>();
        // A mistyped entry may hold the secret, so none is shown.
        let message = "name the hosts that may see it, such as example.com or example.com:8080";
        (origins.filter(|origins| !origins.is_empty()).map(Self))
            .ok_or_else(|| Error::invalid_argument(message))
    }

    /// Whether `url` is on one of the servers. One that has a user name of its own is not.
    pub fn contains(&self, url: &str) -> bool {
        let origin = url.parse().ok().and_then(|url| Origin::of(&url));
        origin.is_some_and(|origin| self.0.contains(&origin))
    }
}

impl Origin {
    fn of(url: &Uri) -> Option<Self> {
        let (is_secure, usual_port) = match url.scheme_str()? {
            "http" => (false, 80),
            "https" => (true, 443),
            _ => return None,
        };
        let (authority, host) = (url.authority()?.as_str(), url.host()?);
        let port = match authority.strip_prefix(host)? {
            "" => usual_port,
            rest => rest.strip_prefix(':')?.parse().ok()?,
        };
        Some(Self {
            is_secure,
            host: host.to_ascii_lowercase(),
            port,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_scheme_host_and_port_match() {
        let origins = Origins::parse(["Hub.test", " http://[::1]:8080/"], "https").unwrap();
        for (url, expected) in [
            ("https://hub.test/file", true),
            ("https://HUB.test:443/file", true),
            ("http://[::1]:8080/file", true),
            ("http://hub.test/file", false),
            ("https://hub.test:8443/file", false),
            ("https://cdn.hub.test/file", false),
            ("https://hub.test.other.test/file", false),
            ("https://hub.test@other.test/file", false),
            ("https://hub.test:443@hub.test/file", false),
            ("https://me:password@hub.test/file", false),
        ] {
            assert_eq!(origins.contains(url), expected, "{url}");
        }
    }

    #[test]
    fn unclear_hosts_are_refused() {
        for host in [
            "",
            "*.hub.test",
            "hub.test/models",
            "ftp://hub.test",
            "hub.test:x",
            "a@b",
        ] {
            assert!(Origins::parse([host], "https").is_err(), "{host}");
        }
        assert!(Origins::parse([""; 0], "https").is_err());
    }
}
