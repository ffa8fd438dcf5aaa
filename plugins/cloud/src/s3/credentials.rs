//! The sources of credentials, in the order in which they are tried.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, SharedCredentialsProvider, future};
use tf_plugin_remote::Progress;
use tf_plugin_sdk::{Error, Result};

use super::errors;
use super::profile::Location;
use super::settings::Settings;
use crate::environment::Environment;

/// Long enough for a `credential_process` that waits for a person.
const LOAD_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Source {
    /// For messages.
    pub name: String,
    provider: SharedCredentialsProvider,
}

/// Credentials, and the source that renews them.
pub struct Found {
    pub source: Source,
    pub first: Credentials,
    /// For the SDK's clients.
    pub provider: SharedCredentialsProvider,
}

/// The sources that may hold credentials. This is the SDK's own chain, but for variables that are
/// blank or end in a line break, and for files that change.
pub fn sources(
    settings: &Settings,
    environment: &Environment,
    config: &ProviderConfig,
) -> Result<Vec<Source>> {
    if settings.anonymous {
        return Ok(Vec::new());
    }
    if let Some((name, keys)) = &settings.keys {
        return Ok(vec![Source::new(name, keys.clone())]);
    }
    let location = &settings.location;
    let name = format!("the profile {} in {}", location.name, location.files());
    let profile = FromProfile {
        location: location.clone(),
        config: config.clone(),
    };
    let mut sources = vec![Source::new(&name, profile)];

    if let Some(token_file) = environment.text("AWS_WEB_IDENTITY_TOKEN_FILE") {
        let no_role = || Error::unauthenticated("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
        let session = environment.text("AWS_ROLE_SESSION_NAME");
        let identity = StaticConfiguration {
            web_identity_token_file: token_file.into(),
            role_arn: environment.text("AWS_ROLE_ARN").ok_or_else(no_role)?.into(),
            session_name: session.unwrap_or("tf-plugin").into(),
        };
        let builder = WebIdentityTokenCredentialsProvider::builder().configure(config);
        let provider = builder.static_configuration(identity).build();
        sources.push(Source::new("AWS_WEB_IDENTITY_TOKEN_FILE", provider));
    }
    let container = ["RELATIVE", "FULL"].map(|it| format!("AWS_CONTAINER_CREDENTIALS_{it}_URI"));
    if let Some(name) = container.iter().find(|it| environment.text(it).is_some()) {
        let provider = EcsCredentialsProvider::builder().configure(config).build();
        sources.push(Source::new(name, provider));
    }
    let disabled = environment.text("AWS_EC2_METADATA_DISABLED");
    if !disabled.is_some_and(|text| text.eq_ignore_ascii_case("true")) {
        let provider = ImdsCredentialsProvider::builder().configure(config).build();
        sources.push(Source::new("the instance's role", provider));
    }
    Ok(sources)
}

/// Gives `None` only if no source is configured. One that is configured and fails is an error.
pub async fn find(sources: &[Source]) -> Result<Option<Found>> {
    for source in sources {
        let first = match source.load().await {
            Ok(first) => first,
            Err(CredentialsError::CredentialsNotLoaded(_)) => continue,
            Err(failed) => return Err(errors::of_client(&failed).context(&source.name)),
        };
        // The usual cause is an indented line, which continues the one above it.
        let (id, secret) = (first.access_key_id(), first.secret_access_key());
        let parts = [id, secret, first.session_token().unwrap_or_default()];
        if parts.iter().any(|part| part.contains(char::is_control)) || !id.is_ascii() {
            let message = "a key or token runs over two lines, or holds a stray character";
            return Err(Error::invalid_argument(message).context(&source.name));
        }
        let provider = SharedCredentialsProvider::new(Primed {
            first: Mutex::new(Some(first.clone())),
            source: source.clone(),
        });
        let source = source.clone();
        return Ok(Some(Found {
            source,
            first,
            provider,
        }));
    }
    Ok(None)
}

impl Source {
    fn new(name: &str, provider: impl ProvideCredentials + 'static) -> Self {
        Self {
            name: name.to_owned(),
            provider: SharedCredentialsProvider::new(provider),
        }
    }

    async fn load(&self) -> provider::Result {
        let _waiting = Progress::current().pause();
        let loaded = tokio::time::timeout(LOAD_WITHIN, self.provider.provide_credentials()).await;
        loaded.unwrap_or(Err(CredentialsError::provider_timed_out(LOAD_WITHIN)))
    }
}

/// Reads the files anew each time. The SDK's provider keeps what it first read.
#[derive(Debug)]
struct FromProfile {
    location: Location,
    config: ProviderConfig,
}

impl ProvideCredentials for FromProfile {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            let profile = self.location.read().await;
            let profile = profile.map_err(CredentialsError::invalid_configuration)?;
            let builder = ProfileFileCredentialsProvider::builder().configure(&self.config);
            let builder = builder.profile_files(profile.files());
            let provider = builder.profile_name(&self.location.name).build();
            match provider.provide_credentials().await {
                // A role whose `source_profile` is misspelt must not give way to the machine's.
                Err(absent @ CredentialsError::CredentialsNotLoaded(_))
                    if profile.get("role_arn").is_some() =>
                {
                    Err(CredentialsError::invalid_configuration(absent))
                }
                outcome => outcome,
            }
        })
    }
}

/// Hands the SDK's cache the credentials that were just found, so their source is not asked twice.
#[derive(Debug)]
struct Primed {
    first: Mutex<Option<Credentials>>,
    source: Source,
}

impl ProvideCredentials for Primed {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        let mut first = self.first.lock().unwrap_or_else(PoisonError::into_inner);
        match first.take() {
            Some(first) => future::ProvideCredentials::ready(Ok(first)),
            None => future::ProvideCredentials::new(self.source.load()),
        }
    }
}
