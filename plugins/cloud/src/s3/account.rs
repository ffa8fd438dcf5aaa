//! What all buckets share: the endpoint, the credentials and the region to try first.

use std::slice;
use std::sync::Arc;

use aws_config::imds::region::ImdsRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::config::{
    Builder, RequestChecksumCalculation, ResponseChecksumValidation, StalledStreamProtectionConfig,
};
use tf_plugin_remote::Progress;
use tf_plugin_remote::http::Trust;
use tf_plugin_sdk::{Code, Facts, Options, Result};
use tokio::sync::Mutex;

use super::credentials::{self, Found, Source};
use super::instance::MetadataService;
use super::interceptors::{AddHeaders, DropOperationName};
use super::profile::Profile;
use super::settings::Settings;
use super::{connector, errors};
use crate::environment::Environment;

/// Any region will do to begin with, since S3 names the right one.
const FIRST_GUESS: Region = Region::from_static("us-east-1");

pub struct Account {
    pub settings: Settings,
    /// A client's whole configuration, but for its credentials and region.
    template: Builder,
    sources: Vec<Source>,
    instance: MetadataService,
    /// For the services that issue credentials.
    issuers: ProviderConfig,
    facts: Facts,
    state: Mutex<State>,
}

struct State {
    /// Set once a source has proved to hold credentials.
    identity: Option<Arc<Found>>,
    /// The region to try first, once it is known.
    home: Option<Region>,
    /// The files as they were when last looked at.
    profile: Profile,
}

/// A client for one region.
#[derive(Clone)]
pub struct Connection {
    pub client: aws_sdk_s3::Client,
    pub region: Region,
    /// `None` if requests are not signed.
    pub identity: Option<Arc<Found>>,
}

impl Account {
    pub async fn new(options: &Options, environment: &Environment) -> Result<Self> {
        let (settings, profile) = Settings::read(options, environment).await?;
        let facts = options.facts();
        settings.describe(&facts);
        let http_client = |trust: &Trust| {
            let builder = settings.client.clone().trust(trust.clone());
            builder.build(options).map(connector::http_client)
        };
        let instance = MetadataService::new(settings.allows_imds_v1)?;
        let issuers = instance.in_front_of(http_client(&settings.credentials_trust)?);
        let home = settings.region.clone().map(Region::new);
        let shared = aws_config::defaults(BehaviorVersion::latest())
            .http_client(issuers.clone())
            .profile_files(profile.files())
            .profile_name(&settings.location.name)
            .region(home.clone().unwrap_or(FIRST_GUESS))
            .no_credentials()
            // The loader would panic at values that boto3 takes, such as `retry_mode = legacy`.
            .retry_config(RetryConfig::disabled())
            .load()
            .await;
        let issuers = ProviderConfig::without_region()
            .with_http_client(issuers)
            .with_behavior_version(shared.behavior_version())
            .with_region(shared.region().cloned())
            .with_use_fips(shared.use_fips())
            .with_use_dual_stack(shared.use_dual_stack());
        Ok(Self {
            template: template(&shared, &settings).http_client(http_client(&settings.trust)?),
            sources: credentials::sources(&settings, environment, &issuers)?,
            instance,
            issuers,
            facts,
            state: Mutex::new(State {
                identity: None,
                home,
                profile,
            }),
            settings,
        })
    }

    /// A client for `region`, or else for the region to try first.
    pub async fn connect(&self, region: Option<Region>) -> Result<Connection> {
        let mut state = self.state.lock().await;
        if state.identity.is_none() {
            state.identity = credentials::find(&self.sources).await?.map(Arc::new);
            if state.home.is_none() && self.instance.has_role() {
                state.home = self.instance_region().await;
            }
        }
        let region = region.or(state.home.clone()).unwrap_or(FIRST_GUESS);
        self.facts.set("region", &region);
        match &state.identity {
            Some(identity) => self.facts.set("credentials", &identity.source.name),
            None => self.facts.set("credentials", self.why_anonymous()),
        }
        let config = self.template.clone().region(region.clone());
        let config = match &state.identity {
            Some(identity) => config.credentials_provider(identity.provider.clone()),
            None => config.allow_no_auth(),
        };
        Ok(Connection {
            client: aws_sdk_s3::Client::from_conf(config.build()),
            region,
            identity: state.identity.clone(),
        })
    }

    /// Looks for other credentials than those that were refused, and says whether there are any.
    pub async fn renew(&self, refused: Option<&Arc<Found>>, refusal: Code) -> Result<bool> {
        let _waiting = Progress::current().pause();
        let mut state = self.state.lock().await;
        if state.identity.as_ref().map(Arc::as_ptr) != refused.map(Arc::as_ptr) {
            return Ok(true);
        }
        let profile = self.settings.location.read().await?;
        // Good credentials are denied things all the time, and asking their source can be slow.
        let are_bad = refused.is_some() && refusal == Code::Unauthenticated;
        if !are_bad && profile.is_same(&state.profile) {
            return Ok(false);
        }
        // Only their own source: a file that is being rewritten may be empty for a moment.
        let sources = refused.map_or(&*self.sources, |it| slice::from_ref(&it.source));
        let found = credentials::find(sources).await?;
        state.profile = profile;
        let found = found.filter(|found| refused.is_none_or(|it| it.first != found.first));
        Ok(found
            .map(|it| state.identity.insert(Arc::new(it)))
            .is_some())
    }

    pub fn why_anonymous(&self) -> String {
        if self.settings.anonymous {
            return "the option anonymous is set".to_owned();
        }
        let searched = Vec::from_iter(self.sources.iter().map(|source| &*source.name));
        let searched = searched.join("; ");
        format!("no AWS credentials were found in: AWS_ACCESS_KEY_ID; {searched}")
    }

    /// It matters where the first guess cannot be corrected, as in China and GovCloud.
    async fn instance_region(&self) -> Option<Region> {
        let provider = ImdsRegionProvider::builder().configure(&self.issuers);
        let region = provider.build().region().await;
        region.filter(|region| errors::is_region(region.as_ref()))
    }
}

fn template(shared: &SdkConfig, settings: &Settings) -> Builder {
    let mut template = Builder::from(shared)
        .force_path_style(settings.path_style)
        .interceptor(DropOperationName)
        // Retries and timeouts are the kit's.
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        // Many S3-compatible stores reject the trailing checksums that are the SDK's default.
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    // The SDK puts the bucket straight after the endpoint's path.
    template.set_endpoint_url(settings.endpoint.clone().map(|url| url + "/"));
    if settings.requester_pays {
        let payer = ("x-amz-request-payer".to_owned(), "requester".to_owned());
        template = template.interceptor(AddHeaders([payer].into()));
    }
    template
}
