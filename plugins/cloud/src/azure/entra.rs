//! Microsoft Entra sign-in. Azure's library gets the tokens, keeps them and renews them.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use azure_core::credentials::TokenCredential;
use azure_core::http::Context;
use azure_core::http::policies::{Policy, PolicyResult};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId,
    WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use tf_plugin_remote::Body;
use tf_plugin_remote::http::{self, Client, HeaderValue, ReplyBody, Request, header};
use tf_plugin_sdk::{Error, Result};
use tokio::sync::OnceCell;
use url::Url;

use super::transport;
use crate::environment::Environment;

const SCOPE: &str = "https://storage.azure.com/.default";
const CLIENT_ID: &str = "AZURE_CLIENT_ID";

enum Identity {
    Managed,
    ServicePrincipal { secret: String },
    Workload { token_file: String },
}

pub struct Entra {
    identity: Identity,
    environment: Environment,
    client: Client,
    /// Made when first needed, so that a bad setting does not close public containers.
    tokens: OnceCell<Arc<dyn TokenCredential>>,
    private_containers: Mutex<HashSet<Url>>,
}

impl Entra {
    /// Gives `None` if no identity is configured. A managed one must be asked for, as looking for
    /// it outside Azure means a long wait for an address that is not there.
    pub fn new(environment: &Environment, is_managed: bool, client: &Client) -> Option<Arc<Self>> {
        let variable = |name| environment.text(name).map(str::to_owned);
        let identity = match variable("AZURE_CLIENT_SECRET") {
            _ if is_managed => Identity::Managed,
            Some(secret) => Identity::ServicePrincipal { secret },
            None => Identity::Workload {
                token_file: variable("AZURE_FEDERATED_TOKEN_FILE")?,
            },
        };
        Some(Arc::new(Self {
            identity,
            environment: environment.clone(),
            client: client.clone(),
            tokens: OnceCell::new(),
            private_containers: Mutex::default(),
        }))
    }

    pub fn source(&self) -> &'static str {
        match self.identity {
            Identity::Managed => "a managed identity",
            Identity::ServicePrincipal { .. } => "AZURE_CLIENT_SECRET",
            Identity::Workload { .. } => "AZURE_FEDERATED_TOKEN_FILE",
        }
    }

    pub fn is_needed_for(&self, container: &Url) -> bool {
        self.private_containers().contains(container)
    }

    pub fn note_needed_for(&self, container: &Url) {
        if !self.is_needed_for(container) {
            self.private_containers().insert(container.clone());
        }
    }

    pub async fn authorise(&self, request: &mut Request<Body>) -> Result<()> {
        let value = match request.uri().scheme_str() {
            Some("https") => self.bearer().await,
            _ => Err(Error::unauthenticated("a token is sent only over HTTPS")),
        };
        let value = value.map_err(|error| error.context("cannot sign in to Microsoft Entra"))?;
        request.headers_mut().insert(header::AUTHORIZATION, value);
        Ok(())
    }

    async fn bearer(&self) -> Result<HeaderValue> {
        let tokens = self.tokens.get_or_try_init(|| async { self.credential() });
        let token = tokens.await?.get_token(&[SCOPE], None).await;
        let value = format!("Bearer {}", token.map_err(convert)?.token.secret());
        let mut value = HeaderValue::try_from(value).map_err(Error::unauthenticated)?;
        value.set_sensitive(true);
        Ok(value)
    }

    fn credential(&self) -> Result<Arc<dyn TokenCredential>> {
        let variable = |name| self.environment.text(name).map(str::to_owned);
        let required = |name| {
            variable(name).ok_or_else(|| Error::unauthenticated(format!("{name} is not set")))
        };
        let client_options = transport::options(Arc::new(Sender(self.client.clone())));
        Ok(match &self.identity {
            Identity::Managed => {
                let options = ManagedIdentityCredentialOptions {
                    user_assigned_id: variable(CLIENT_ID).map(UserAssignedId::ClientId),
                    client_options,
                };
                ManagedIdentityCredential::new(Some(options)).map_err(convert)?
            }
            Identity::ServicePrincipal { secret } => {
                let (tenant, client) = (required("AZURE_TENANT_ID")?, required(CLIENT_ID)?);
                let options = Some(ClientSecretCredentialOptions { client_options });
                ClientSecretCredential::new(&tenant, client, secret.clone().into(), options)
                    .map_err(convert)?
            }
            Identity::Workload { token_file } => {
                let options = WorkloadIdentityCredentialOptions {
                    credential_options: ClientAssertionCredentialOptions { client_options },
                    tenant_id: Some(required("AZURE_TENANT_ID")?),
                    client_id: Some(required(CLIENT_ID)?),
                    token_file_path: Some(token_file.into()),
                };
                WorkloadIdentityCredential::new(Some(options)).map_err(convert)?
            }
        })
    }

    fn private_containers(&self) -> MutexGuard<'_, HashSet<Url>> {
        (self.private_containers.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Entra {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Entra").finish_non_exhaustive()
    }
}

fn convert(failed: azure_core::Error) -> Error {
    transport::unwrap(&failed).unwrap_or_else(|| {
        Error::unauthenticated(failed.to_string().lines().next().unwrap_or_default())
    })
}

/// Sends the requests for tokens.
#[derive(Debug)]
struct Sender(Client);

#[async_trait]
impl Policy for Sender {
    async fn send(
        &self,
        _: &Context,
        request: &mut azure_core::http::Request,
        _: &[Arc<dyn Policy>],
    ) -> PolicyResult {
        let exchange = async {
            let request = transport::head(request, request.url()).body(transport::body(request)?);
            let request = request.map_err(Error::invalid_argument)?;
            let reply = self.0.send(request).await?;
            // The library would report an outage's error page as a failure to parse it.
            let error = http::error(reply.status(), reply.headers());
            match error.is_transient() {
                true => Err(error),
                false => Ok(reply.map(ReplyBody::limited)),
            }
        };
        transport::outcome(exchange.await)
    }
}
