//! `http://` and `https://`, read-only.
//!
//! Every request is a `GET`: many servers refuse `HEAD`, and a signed URL is valid for one method.

mod local_copy;
mod reply;
mod resource;
mod route;
mod token;

use std::sync::Arc;

use tf_plugin_remote::http::{Client, Trust};
use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{OpenSource, Settings, Source};
use url::{Position, Url};

use crate::environment::Environment;
use resource::Resource;
use route::Route;
use token::Token;

pub fn filesystem(options: &Options, environment: &Environment) -> Result<Box<dyn Filesystem>> {
    let trust = Trust::from_paths(environment.text("CURL_CA_BUNDLE"));
    let web = Web {
        client: Client::builder().trust(trust).build(options)?,
        token: Token::read(options)?.map(Arc::new),
    };
    let mut settings = Settings::default();
    settings.endpoint = "named by the URL".into();
    tf_plugin_remote::filesystem_with(web, settings, options)
}

struct Web {
    client: Client,
    token: Option<Arc<Token>>,
}

impl Web {
    fn resource(&self, key: &Key) -> Result<Resource> {
        let url = key.state::<Url>()?.clone();
        Ok(Resource::new(Route::new(
            self.client.clone(),
            self.token.clone(),
            url,
        )))
    }
}

impl Store for Web {
    fn capabilities(&self) -> Capabilities {
        Capabilities::flat().read_only()
    }

    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        let url = Url::parse(uri.to_str()?)
            .map_err(|cause| Error::invalid_argument(format!("not a valid URL: {cause}")))?;
        // With its first slash, so that a site's front page is a file and not a root.
        let target = &url[Position::BeforePath..Position::AfterQuery];
        Ok(Key::new(url.authority(), target).with_state(Arc::new(url)))
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        self.resource(key)?.head().await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        self.resource(key)?.get(range).await
    }

    async fn open_source(&self, key: &Key) -> Result<OpenSource> {
        self.resource(key).map(OpenSource::new)
    }
}
