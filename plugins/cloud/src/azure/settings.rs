//! Where an account is and what opens it: the variables of tensorflow-io, or a connection string.

use std::sync::{Arc, OnceLock};

use tf_plugin_sdk::{Error, Result};
use url::Url;

use super::connection_string::{self, ConnectionString, EMULATOR, EMULATOR_KEY};
use super::signing::Credential;
use crate::environment::Environment;

pub const PUBLIC_SUFFIX: &str = ".blob.core.windows.net";
const KEY: &str = "TF_AZURE_STORAGE_KEY";
const SAS: &str = "TF_AZURE_STORAGE_SAS";

pub struct Settings {
    environment: Environment,
    emulator: bool,
    scheme: &'static str,
    endpoint: Option<Url>,
    /// A bad one matters only where nothing else opens the account.
    connection: Option<Result<ConnectionString>>,
    sas_owner: Arc<OnceLock<Url>>,
}

/// The way to one container.
#[derive(Debug)]
pub struct Access {
    /// The account's URL.
    pub endpoint: Url,
    /// Where the credential is from, in words.
    pub source: String,
    pub credential: Credential,
    /// For a signature that names no account: the first endpoint to accept it. A signature is
    /// valid for one account, so no other is shown it from then on.
    owner: Option<Arc<OnceLock<Url>>>,
}

impl Settings {
    pub fn read(environment: &Environment) -> Result<Self> {
        // tensorflow-io takes any value for yes. Only a plain no differs here.
        let is_on = |name| {
            environment
                .flag(name)
                .unwrap_or(Some(true))
                .unwrap_or(false)
        };
        let scheme = if is_on("TF_AZURE_STORAGE_USE_HTTP") {
            "http"
        } else {
            "https"
        };
        Ok(Self {
            emulator: is_on("TF_AZURE_USE_DEV_STORAGE"),
            scheme,
            endpoint: environment.endpoint("TF_AZURE_STORAGE_BLOB_ENDPOINT", scheme)?,
            connection: (environment.text(connection_string::VARIABLE))
                .map(ConnectionString::parse),
            sas_owner: Arc::default(),
            environment: environment.clone(),
        })
    }

    /// What, beside a URI, decides which server it is on.
    pub fn servers(&self) -> String {
        match (&self.endpoint, &self.connection) {
            _ if self.emulator => EMULATOR.to_owned(),
            (Some(endpoint), _) => endpoint.to_string(),
            (None, Some(Ok(it))) => format!("{} at {}", it.account, it.endpoint),
            (None, _) => PUBLIC_SUFFIX.to_owned(),
        }
    }

    pub fn access(&self, account: &str, container: &str) -> Result<Access> {
        let parse = |url: String| Url::parse(&url).map_err(Error::invalid_argument);
        let connection = self.connection.as_ref().and_then(|it| it.as_ref().ok());
        let connection = connection.filter(|it| it.account == account);
        let endpoint = match (&self.endpoint, connection) {
            _ if self.emulator => parse(format!("{EMULATOR}/{account}"))?,
            (Some(endpoint), _) => endpoint.clone(),
            (None, Some(connection)) => connection.endpoint.clone(),
            (None, None) => parse(format!("{}://{account}{PUBLIC_SUFFIX}", self.scheme))?,
        };
        let access = |source: &str, credential| Access {
            endpoint: endpoint.clone(),
            source: source.to_owned(),
            credential,
            owner: None,
        };
        if self.emulator {
            let key = Credential::key(account, EMULATOR_KEY, KEY)?;
            return Ok(access("the emulator's key", key));
        }

        for scope in [format!("{account}_{container}"), account.to_owned()] {
            let name = format!("TF_AZURE_STORAGE_{scope}_SAS");
            if let Some(token) = self.environment.text(&name) {
                return Ok(access(&name, Credential::sas(token)));
            }
        }
        let unscoped = self.environment.text(SAS);
        if let Some(token) = unscoped.filter(|token| self.may_be_for(token, &endpoint)) {
            return Ok(Access {
                owner: Some(Arc::clone(&self.sas_owner)),
                ..access(SAS, Credential::sas(token))
            });
        }
        // A key is never sent, and what it signs is good for one account and one request.
        if let Some(key) = self.environment.text(KEY) {
            return Ok(access(KEY, Credential::key(account, key, KEY)?));
        }
        if let Some(Err(invalid)) = &self.connection {
            return Err(invalid.clone());
        }
        Ok(
            match connection.filter(|it| it.endpoint.origin() == endpoint.origin()) {
                Some(it) => access(connection_string::VARIABLE, it.credential.clone()),
                None => access("none found", Credential::Anonymous),
            },
        )
    }

    /// Whether `token`, whose variable names no account, can be the signature for `endpoint`.
    fn may_be_for(&self, token: &str, endpoint: &Url) -> bool {
        match (self.sas_owner.get(), Url::parse(token)) {
            (Some(owner), _) => owner == endpoint,
            // The portal's URL for Data Lake Storage has `dfs` in place of `blob`.
            (None, Ok(url)) if self.endpoint.is_none() => {
                url.host_str()
                    .map(|host| host.replace(".dfs.", ".blob."))
                    .as_deref()
                    == endpoint.host_str()
            }
            _ => true,
        }
    }
}

impl Access {
    pub fn note_accepted(&self) {
        if let Some(owner) = &self.owner {
            owner.get_or_init(|| self.endpoint.clone());
        }
    }

    pub fn container_url(&self, container: &str) -> Result<Url> {
        let url = format!(
            "{}/{container}",
            self.endpoint.as_str().trim_end_matches('/')
        );
        Url::parse(&url).map_err(Error::invalid_argument)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Settings {
        Settings::read(&variables.iter().copied().collect()).unwrap()
    }

    #[test]
    fn the_account_or_the_endpoint_gives_the_url() {
        let plain = ("TF_AZURE_STORAGE_USE_HTTP", "anything");
        let endpoint = ("TF_AZURE_STORAGE_BLOB_ENDPOINT", "localhost:1/acme/");
        for (variables, expected) in [
            (&[][..], "https://acme.blob.core.windows.net/data"),
            (&[plain], "http://acme.blob.core.windows.net/data"),
            (&[endpoint], "https://localhost:1/acme/data"),
            (&[endpoint, plain], "http://localhost:1/acme/data"),
            (
                &[endpoint, ("TF_AZURE_USE_DEV_STORAGE", "1")],
                "http://127.0.0.1:10000/acme/data",
            ),
            (
                &[endpoint, ("TF_AZURE_USE_DEV_STORAGE", "0")],
                "https://localhost:1/acme/data",
            ),
        ] {
            assert_eq!(route(&read(variables), "acme").0, expected);
        }
    }

    fn route(settings: &Settings, account: &str) -> (String, Credential) {
        let access = settings.access(account, "data").unwrap();
        (
            access.container_url("data").unwrap().into(),
            access.credential,
        )
    }

    fn key(account: &str) -> Credential {
        Credential::key(account, "a2V5", KEY).unwrap()
    }

    #[test]
    fn the_narrowest_credential_wins() {
        let variables = [
            ("TF_AZURE_STORAGE_acme_data_SAS", "sig=0"),
            ("TF_AZURE_STORAGE_acme_SAS", "?sig=1"),
            ("TF_AZURE_STORAGE_SAS", "sig=2\n"),
            (KEY, "a2V5"),
            (
                connection_string::VARIABLE,
                "AccountName=acme;SharedAccessSignature=sig=4",
            ),
        ];
        let chosen = |skipped: usize| route(&read(&variables[skipped..]), "acme").1;
        for skipped in [0, 1, 2, 4] {
            assert_eq!(chosen(skipped), Credential::Sas(format!("sig={skipped}")));
        }
        assert_eq!((chosen(3), chosen(5)), (key("acme"), Credential::Anonymous));
    }

    #[test]
    fn a_secret_that_names_its_account_goes_to_no_other() {
        let url = "https://acme.blob.core.windows.net/";
        let text = format!("BlobEndpoint={url};SharedAccessSignature=sig=1");
        for variable in [
            ("TF_AZURE_STORAGE_acme_SAS", "sig=1"),
            ("TF_AZURE_STORAGE_SAS", &format!("{url}data?sig=1")),
            (connection_string::VARIABLE, &text),
        ] {
            let settings = read(&[variable]);
            assert_eq!(route(&settings, "other").1, Credential::Anonymous);
            assert_eq!(route(&settings, "acme").1, Credential::sas("sig=1"));
        }
        let elsewhere = ("TF_AZURE_STORAGE_BLOB_ENDPOINT", "localhost:1/acme");
        let settings = read(&[elsewhere, (connection_string::VARIABLE, &text)]);
        assert_eq!(route(&settings, "acme").1, Credential::Anonymous);
    }

    #[test]
    fn a_signature_that_names_no_account_stays_with_the_first_that_accepts_it() {
        let settings = read(&[(SAS, "sig=1")]);
        let first = settings.access("acme", "data").unwrap();
        first.note_accepted();
        assert_eq!(route(&settings, "acme").1, Credential::sas("sig=1"));
        assert_eq!(route(&settings, "other").1, Credential::Anonymous);
    }

    #[test]
    fn each_way_to_name_a_server_shows_in_its_identity() {
        let connection = |host| format!("AccountName=acme;BlobEndpoint=https://{host}");
        let [one, two] = ["one.test", "two.test"].map(connection);
        let all = [
            ("TF_AZURE_STORAGE_KEY", "a2V5"),
            ("TF_AZURE_USE_DEV_STORAGE", "1"),
            ("TF_AZURE_STORAGE_BLOB_ENDPOINT", "one.test"),
            ("TF_AZURE_STORAGE_BLOB_ENDPOINT", "two.test"),
            (connection_string::VARIABLE, &one),
            (connection_string::VARIABLE, &two),
        ];
        let distinct = std::collections::BTreeSet::from(all.map(|it| read(&[it]).servers()));
        assert_eq!(distinct.len(), all.len());
    }

    #[test]
    fn a_connection_string_is_read_as_the_portal_and_people_write_it() {
        let portal = "DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=a2V5;\
                      EndpointSuffix=core.chinacloudapi.cn";
        for (text, url) in [
            (portal, "https://acme.blob.core.chinacloudapi.cn/data"),
            (
                "\"accountname = Acme; accountkey = a2V5;\"\r\n",
                "https://acme.blob.core.windows.net/data",
            ),
            (
                "AccountKey=a2V5;BlobEndpoint=http://localhost:1/acme",
                "http://localhost:1/acme/data",
            ),
        ] {
            let settings = read(&[(connection_string::VARIABLE, text)]);
            assert_eq!(route(&settings, "acme"), (url.to_owned(), key("acme")));
        }
        let settings = read(&[(connection_string::VARIABLE, "UseDevelopmentStorage=true")]);
        let url = route(&settings, "devstoreaccount1").0;
        assert_eq!(url, "http://127.0.0.1:10000/devstoreaccount1/data");

        for text in [
            "s3cr3t",
            "AccountKey=s3cr3t",
            "AccountName=acme;AccountKey=s3cr3t!",
        ] {
            let settings = read(&[(connection_string::VARIABLE, text)]);
            let message = settings.access("acme", "data").unwrap_err().to_string();
            assert!(message.contains(connection_string::VARIABLE) && !message.contains("s3cr3t"));
        }
    }
}
