//! `az://account/container/blob`, on the Azure SDK.

mod attributes;
mod connection_string;
mod connector;
mod container;
mod entra;
mod errors;
mod listing;
mod reply;
mod settings;
mod signing;
mod transport;
mod upload;

use std::sync::Arc;

use tf_plugin_remote::http::{Client, Trust};
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Part, Upload};
use tf_plugin_sdk::{ByteSize, Facts};

use crate::environment::Environment;
use connector::Connector;
use container::Container;
use entra::Entra;
use settings::Settings;
use signing::Credential;

const LONGEST_NAME: usize = 1024;

pub fn filesystem(options: &Options, environment: &Environment) -> Result<Box<dyn Filesystem>> {
    options.watch_variables(&["TF_AZURE_", "AZURE_", "CURL_CA_BUNDLE"]);
    let trust = Trust::from_paths(environment.text("CURL_CA_BUNDLE"));
    let client = Client::builder().trust(trust).build(options)?;
    let is_managed = options.fixed("managed_identity", false)?;
    let azure = Azure {
        settings: Settings::read(environment)?,
        entra: Entra::new(environment, is_managed, &client),
        client,
        facts: options.facts(),
    };
    let mut defaults = tf_plugin_remote::Settings::default();
    defaults.read_ahead_concurrency = crate::MOST_FETCHES;
    defaults.endpoint = azure.settings.servers();
    tf_plugin_remote::filesystem_with(azure, defaults, options)
}

struct Azure {
    settings: Settings,
    entra: Option<Arc<Entra>>,
    client: Client,
    facts: Facts,
}

impl Store for Azure {
    fn capabilities(&self) -> Capabilities {
        Capabilities::flat()
            // Azure sets no minimum. Below this, sending a file again costs no more than a block.
            .parts(ByteSize::kib(128)..=ByteSize::mib(4000), 50_000)
            .copies_across_authorities()
            // The SDK has no batch requests.
            .delete_batch(1)
            // The blob `run` can stand for the directory `run`.
            .marker_suffix("")
    }

    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        let (account, container, blob) = split(uri).map_err(|error| error.at(uri))?;
        let access = self.settings.access(&account, container)?;
        let url = access.container_url(container)?;
        // By URL, so that two names for one container are never taken for two containers.
        let key = Key::new(url.as_str(), blob);
        let entra = (self.entra.clone()).filter(|_| access.credential == Credential::Anonymous);
        let source = entra.as_ref().map_or(&*access.source, |it| it.source());
        self.facts.set("credentials", source);
        self.facts.set("endpoint", &access.endpoint);
        let container = Container::new(Connector {
            container: url,
            client: self.client.clone(),
            entra,
            access,
        });
        Ok(key.with_state(Arc::new(container)))
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        Container::of(key)?.head(key.path()).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        Container::of(key)?.get(key.path(), range).await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        Container::of(query.directory())?.list(query).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        Container::of(key)?.put(key.path(), body).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        Container::of(key)?.delete(key.path()).await
    }

    async fn create_dir(&self, root: &Key) -> Result<()> {
        Container::of(root)?.create().await
    }

    async fn delete_dir(&self, root: &Key) -> Result<()> {
        Container::of(root)?.remove().await
    }

    async fn copy(&self, from: &Key, object: &Object, to: &Key) -> Result<()> {
        Container::of(to)?.copy(from, object, to.path()).await
    }

    async fn begin_upload(&self, key: &Key, base: Option<(&Key, &Object)>) -> Result<Upload> {
        upload::begin(key, base).await
    }

    async fn put_part(&self, upload: &Upload, index: usize, body: Body) -> Result<Part> {
        upload::stage_block(upload, index, body).await
    }

    async fn complete_upload(&self, upload: &Upload, parts: &[Part]) -> Result<String> {
        upload::commit_blocks(upload, parts).await
    }
}

/// The account, the container and the blob.
fn split(uri: Uri<'_>) -> Result<(String, &str, &str)> {
    let host = uri.authority_str()?.to_ascii_lowercase();
    let account = host.strip_suffix(settings::PUBLIC_SUFFIX).unwrap_or(&host);
    let path = uri.path_str()?.trim_start_matches('/');
    let (container, blob) = path.split_once('/').unwrap_or((path, ""));
    let is_name = |name: &str, others: &[char]| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || others.contains(&c))
    };
    if !is_name(account, &[]) || !is_name(container, &['-', '$']) {
        return Err(Error::invalid_argument(
            "write az://account/container/blob, and set any other endpoint in \
             TF_AZURE_STORAGE_BLOB_ENDPOINT",
        ));
    }
    check_name(blob)?;
    Ok((account.to_owned(), container, blob))
}

/// Refuses the names that Azure would reject or, worse, store under another name.
fn check_name(blob: &str) -> Result<()> {
    let problem = if blob.chars().count() > LONGEST_NAME {
        format!("be longer than {LONGEST_NAME} characters")
    } else if blob.contains(|c: char| c == '\\' || c.is_control()) {
        "hold a backslash or a control character".to_owned()
    } else if blob.split('/').any(|name| name.ends_with('.')) {
        "have a part that ends in a dot".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid_argument(format!(
        "a blob's name cannot {problem}"
    )))
}
