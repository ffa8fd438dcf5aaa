//! The connection string that Azure's portal gives for an account.

use std::collections::HashMap;

use tf_plugin_sdk::{Error, Result};
use url::Url;

use super::signing::Credential;
use crate::environment::parse_endpoint;

pub const VARIABLE: &str = "AZURE_STORAGE_CONNECTION_STRING";

pub const EMULATOR: &str = "http://127.0.0.1:10000";
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
/// Published by Microsoft, and the same in every emulator.
pub const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

/// Its credential is for its own account and endpoint, and no other.
pub struct ConnectionString {
    pub account: String,
    pub endpoint: Url,
    pub credential: Credential,
}

impl ConnectionString {
    /// No error shows a value.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |problem| Error::invalid_argument(format!("{VARIABLE} {problem}"));
        let pairs = text.trim_matches(['"', '\'']).split(';');
        let fields = pairs.filter(|pair| !pair.trim().is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=')?;
            Some((name.trim().to_ascii_lowercase(), value.trim()))
        });
        let fields: Option<HashMap<_, _>> = fields.collect();
        let fields = fields.ok_or_else(|| invalid("must have the form Name=value;Name=value"))?;
        let field = |name| fields.get(name).copied().filter(|value| !value.is_empty());
        if field("usedevelopmentstorage").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return Self::parse(&format!(
                "AccountKey={EMULATOR_KEY};BlobEndpoint={EMULATOR}/{EMULATOR_ACCOUNT}"
            ));
        }

        let endpoint = match (field("blobendpoint"), field("accountname")) {
            (Some(endpoint), _) => endpoint.to_owned(),
            (None, Some(account)) => {
                let suffix = field("endpointsuffix").unwrap_or("core.windows.net");
                format!("{account}.blob.{suffix}")
            }
            (None, None) => return Err(invalid("needs AccountName or BlobEndpoint")),
        };
        let scheme = field("defaultendpointsprotocol").unwrap_or("https");
        let endpoint = parse_endpoint(&format!("the endpoint in {VARIABLE}"), &endpoint, scheme)?;
        let account = field("accountname").unwrap_or_else(|| account_at(&endpoint));
        let account = account.to_ascii_lowercase();
        let credential = match (field("accountkey"), field("sharedaccesssignature")) {
            (Some(key), _) => Credential::key(&account, key, &format!("the key in {VARIABLE}"))?,
            (None, Some(token)) => Credential::sas(token),
            (None, None) => Credential::Anonymous,
        };
        Ok(Self {
            account,
            endpoint,
            credential,
        })
    }
}

/// An emulator has the account in its path, and Azure at the start of its host.
fn account_at(endpoint: &Url) -> &str {
    match endpoint.path().trim_matches('/') {
        "" => (endpoint.host_str().and_then(|host| host.split('.').next())).unwrap_or_default(),
        path => path,
    }
}
