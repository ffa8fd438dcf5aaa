//! The requests to one container.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_storage_blob::models::{
    BlobClientDeleteOptions, BlobClientDownloadOptions, BlobClientStartCopyFromUrlOptions,
    BlobContainerClientListBlobsOptions, BlockBlobClientUploadOptions, DeleteSnapshotsOptionType,
    ListBlobsIncludeItem,
};
use azure_storage_blob::{BlobClient, BlobContainerClient, BlobContainerClientOptions};
use futures::TryStreamExt;
use tf_plugin_remote::Progress;
use tf_plugin_remote::http;
use tf_plugin_remote::prelude::*;

use super::connector::{Connector, Extras};
use super::errors::convert;
use super::reply::{content_length, header, object};
use super::signing::Credential;
use super::{attributes, listing, transport};
use crate::failure::incomplete;

/// Older than the SDK's default, so that emulators and Azure Stack know it too.
const API_VERSION: &str = "2024-11-04";
/// A copy is given up when this many looks in a row, about a second apart, show no progress.
const COPY_PATIENCE: u32 = 300;

pub struct Container {
    connector: Arc<Connector>,
}

impl Container {
    pub fn new(connector: Connector) -> Self {
        let connector = Arc::new(connector);
        Self { connector }
    }

    /// The container that `key` is in.
    pub fn of(key: &Key) -> Result<&Self> {
        key.state()
    }

    fn client(&self) -> Result<BlobContainerClient> {
        let options = BlobContainerClientOptions {
            client_options: transport::options(self.connector.clone()),
            version: API_VERSION.to_owned(),
        };
        BlobContainerClient::new(self.connector.container.clone(), None, Some(options))
            .map_err(convert)
    }

    pub fn blob(&self, key: &str) -> Result<BlobClient> {
        let blob = self.client()?.blob_client(key);
        // Building a URL drops tabs and line breaks, which would leave another blob's name.
        let name = blob
            .url()
            .path_segments()
            .and_then(Iterator::last)
            .unwrap_or_default();
        match http::decode_path(name)? == key {
            true => Ok(blob),
            false => Err(Error::invalid_argument(format!(
                "a URL cannot name the blob {key:?}"
            ))),
        }
    }

    async fn properties(&self, key: &str) -> Result<Headers> {
        let reply = self.blob(key)?.get_properties(None).await;
        Ok(reply.map_err(convert)?.headers().clone())
    }

    /// Azure may accept a copy and finish it later.
    async fn await_copy(&self, key: &str, mut state: Headers) -> Result<()> {
        let id = header(&state, "x-ms-copy-id").map(str::to_owned);
        let (mut pause, mut looks) = (Duration::from_millis(50), 0);
        while header(&state, "x-ms-copy-status") == Some("pending") {
            if looks == COPY_PATIENCE {
                let message = "the server's copy makes no progress";
                return Err(Error::new(Code::DeadlineExceeded, message).with_transient(false));
            }
            let waiting = Progress::current().pause();
            tokio::time::sleep(pause).await;
            drop(waiting);
            pause = (pause * 2).min(Duration::from_secs(1));
            let later = match self.properties(key).await {
                // Failing would have the kit start the copy again, which Azure refuses meanwhile.
                Err(error) if error.is_transient() => state.clone(),
                later => later?,
            };
            let stuck =
                header(&later, "x-ms-copy-progress") == header(&state, "x-ms-copy-progress");
            (state, looks) = (later, if stuck { looks + 1 } else { 0 });
        }
        let is_ours = header(&state, "x-ms-copy-id") == id.as_deref();
        if is_ours && header(&state, "x-ms-copy-status") == Some("success") {
            return Ok(());
        }
        let reason = header(&state, "x-ms-copy-status-description").unwrap_or("it was interrupted");
        Err(Error::new(
            Code::Aborted,
            format!("the server's copy failed: {reason}"),
        ))
    }

    pub async fn head(&self, key: &str) -> Result<Object> {
        let headers = self.properties(key).await?;
        let object = object(&headers, content_length(&headers))?;
        Ok(object.with_attributes(attributes::of_reply(&headers)))
    }

    pub async fn get(&self, key: &str, range: Range<u64>) -> Result<Download> {
        let from_start = range.start == 0;
        let options = BlobClientDownloadOptions {
            range: Some(range.into()),
            // One request. Splitting a read is left to the kit.
            partition_size: Some(NonZero::<usize>::MAX),
            ..Default::default()
        };
        let reply = match self.blob(key)?.download(Some(options)).await {
            // Azurite answers for an empty blob with the range `0--1`, which the SDK rejects.
            Err(failed) if from_start && *failed.kind() == ErrorKind::DataConversion => {
                return Err(Error::new(Code::OutOfRange, "the blob is empty"));
            }
            reply => reply.map_err(convert)?,
        };
        let (start, len) = http::placement(
            header(&reply.headers, "content-range"),
            content_length(&reply.headers),
        )?;
        let object = object(&reply.headers, len)?;
        Ok(Download::new(object, start, reply.body.map_err(convert)))
    }

    pub async fn list(&self, query: &Query) -> Result<Page> {
        let mut options = BlobContainerClientListBlobsOptions {
            prefix: Some(query.prefix().to_owned()).filter(|prefix| !prefix.is_empty()),
            marker: query.cursor().map(str::to_owned),
            maxresults: query.limit().and_then(|limit| limit.try_into().ok()),
            // Only its metadata shows that a blob stands for a directory.
            include: Some(vec![ListBlobsIncludeItem::Metadata]),
            ..Default::default()
        };
        let extras = Extras {
            is_one_level: !query.is_recursive(),
            ..Extras::default()
        };
        options.method_options.context = extras.into_context();
        let pages = self.client()?.list_blobs(Some(options)).map_err(convert)?;
        let page = pages.into_pages().try_next().await.map_err(convert)?;
        listing::parse(page.ok_or_else(|| incomplete("a listing"))?.body())
    }

    pub async fn put(&self, key: &str, body: Body) -> Result<()> {
        let blob = self.blob(key)?;
        let extras = Extras {
            headers: attributes::for_upload(&blob, body.attributes()).await?,
            body: Some(body.clone()),
            ..Extras::default()
        };
        let options = BlockBlobClientUploadOptions {
            method_options: extras.requiring(body.precondition()).into_options(),
            ..Default::default()
        };
        let reply = blob.upload(Bytes::new().into(), Some(options)).await;
        reply.map(drop).map_err(convert)
    }

    pub async fn copy(&self, from: &Key, object: &Object, key: &str) -> Result<()> {
        let origin = Self::of(from)?;
        let (theirs, ours) = (&origin.connector.access, &self.connector.access);
        // The source's URL would carry its signature to another account, and no other credential
        // reaches that far.
        let is_public =
            theirs.credential == Credential::Anonymous && origin.connector.entra.is_none();
        if theirs.endpoint != ours.endpoint && !is_public {
            return Err(Error::unimplemented("credentials stay with their account"));
        }
        let original = origin.blob(from.path())?;
        let extras = Extras {
            headers: attributes::for_copy(&original, object.attributes()).await?,
            ..Extras::default()
        };
        let mut source = original.url().clone();
        theirs.credential.authorise_url(&mut source);
        let options = BlobClientStartCopyFromUrlOptions {
            source_if_match: Some(object.tag().to_owned().into()),
            method_options: extras.into_options(),
            ..Default::default()
        };
        let blob = self.blob(key)?;
        let started = blob.start_copy_from_url(source.into(), Some(options)).await;
        let state = started.map_err(convert)?.headers().clone();
        self.await_copy(key, state).await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let options = BlobClientDeleteOptions {
            delete_snapshots: Some(DeleteSnapshotsOptionType::Include),
            ..Default::default()
        };
        tolerate(Code::NotFound, self.blob(key)?.delete(Some(options)).await)
    }

    pub async fn create(&self) -> Result<()> {
        tolerate(Code::AlreadyExists, self.client()?.create(None).await)
    }

    pub async fn remove(&self) -> Result<()> {
        tolerate(Code::NotFound, self.client()?.delete(None).await)
    }
}

/// Treats one kind of failure as the state that the request was meant to bring about.
fn tolerate<T>(code: Code, outcome: azure_core::Result<T>) -> Result<()> {
    match outcome.map_err(convert) {
        Err(error) if error.code() != code => Err(error),
        _ => Ok(()),
    }
}
