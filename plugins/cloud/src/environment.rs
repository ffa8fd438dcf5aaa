//! The variables that users of tensorflow-io already set.

use std::collections::HashMap;
use std::ffi::OsString;

/// A snapshot of the environment, taken when a scheme's filesystem is made.
///
/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        // Dropping a value that is not UTF-8 would silently bring back the default.
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os();
        variables.map(|it| (text(it.0), text(it.1))).collect()
    }

    /// The value without surrounding whitespace. A blank variable counts as unset.
    pub fn text(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?.trim();
        (!value.is_empty()).then_some(value)
    }
}

#[cfg(any(feature = "s3", feature = "az"))]
impl Environment {
    pub fn flag(&self, name: &str) -> tf_plugin_sdk::Result<Option<bool>> {
        self.parsed(name, "1 or 0", |text| {
            match text.to_ascii_lowercase().as_str() {
                "1" | "true" | "yes" | "on" => Some(true),
                "0" | "false" | "no" | "off" => Some(false),
                _ => None,
            }
        })
    }

    #[cfg(feature = "s3")]
    pub fn number(&self, name: &str) -> tf_plugin_sdk::Result<Option<u64>> {
        self.parsed(name, "a whole number", |text| text.parse().ok())
    }

    /// A URL, or a bare `host[:port]` that is given `default_scheme`.
    #[cfg(feature = "az")]
    pub fn endpoint(
        &self,
        name: &str,
        default_scheme: &str,
    ) -> tf_plugin_sdk::Result<Option<url::Url>> {
        let text = self.text(name);
        text.map(|text| parse_endpoint(name, text, default_scheme))
            .transpose()
    }

    /// The error leaves the value out, since a secret may have been pasted there.
    fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> tf_plugin_sdk::Result<Option<T>> {
        let invalid =
            || tf_plugin_sdk::Error::invalid_argument(format!("{name} must be {expected}"));
        self.text(name)
            .map(|text| parse(text).ok_or_else(invalid))
            .transpose()
    }
}

/// Reads `text`, the value of the setting `name`, as [`Environment::endpoint`] does.
#[cfg(any(feature = "s3", feature = "az"))]
pub fn parse_endpoint(
    name: &str,
    text: &str,
    default_scheme: &str,
) -> tf_plugin_sdk::Result<url::Url> {
    let url = match text.contains("://") {
        true => url::Url::parse(text),
        false => url::Url::parse(&format!("{default_scheme}://{text}")),
    };
    let url = url.ok().filter(|url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().is_none()
    });
    url.ok_or_else(|| {
        tf_plugin_sdk::Error::invalid_argument(format!(
            "{name} must be an http(s) URL or host[:port], with no user name and no query"
        ))
    })
}

impl<S: Into<String>> FromIterator<(S, S)> for Environment {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        let owned = pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        Self(owned.collect())
    }
}
