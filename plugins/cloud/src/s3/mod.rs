//! `s3://bucket/key`, on the AWS SDK.
//!
//! S3 can answer 200 and then fail, so each success is checked for the field that proves it.

mod account;
mod attributes;
mod bucket;
mod connector;
mod copy;
mod credentials;
mod delete;
mod errors;
mod instance;
mod interceptors;
mod lack;
mod precondition;
mod profile;
mod read;
mod settings;
mod upload;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tf_plugin_remote::prelude::*;
use tf_plugin_remote::{Part, Upload};
use tf_plugin_sdk::ByteSize;

use crate::environment::Environment;
use account::Account;
use bucket::Bucket;
use settings::SMALLEST_PART;

const LONGEST_KEY: usize = 1024;
/// The most that one request stores or copies. Amazon takes 5 GiB, and R2 5 MiB less.
const LARGEST_REQUEST: ByteSize = ByteSize::mib(5115);

pub fn filesystem(options: &Options, environment: &Environment) -> Result<Box<dyn Filesystem>> {
    let account = tf_plugin_remote::block_on(Account::new(options, environment))?;
    let mut defaults = account.settings.kit.clone();
    defaults.endpoint = account.settings.server();
    let s3 = S3 {
        account: Arc::new(account),
        buckets: Mutex::default(),
    };
    tf_plugin_remote::filesystem_with(s3, defaults, options)
}

struct S3 {
    account: Arc<Account>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
}

impl Store for S3 {
    fn capabilities(&self) -> Capabilities {
        Capabilities::flat()
            .parts(SMALLEST_PART..=LARGEST_REQUEST, 10_000)
            .copies_across_authorities()
            .copy_part_size(self.account.settings.copy_part_size)
            .largest_copy(LARGEST_REQUEST)
            .marker_suffix("_$folder$")
            // The server may be SeaweedFS.
            .keeps_empty_dirs()
    }

    fn locate(&self, uri: Uri<'_>) -> Result<Key> {
        let (name, path) = split(uri)?;
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        let open = || Arc::new(Bucket::new(Arc::clone(&self.account), name));
        let bucket = buckets.entry(name.to_owned()).or_insert_with(open);
        Ok(Key::new(name, path).with_state(Arc::clone(bucket)))
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        read::head(key).await
    }

    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        read::get(key, range).await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        read::list(query).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        let has_bytes = !body.is_empty();
        upload::put(key, body).await?;
        upload::check_kept(key, has_bytes).await
    }

    async fn delete(&self, key: &Key) -> Result<()> {
        delete::one(key).await
    }

    async fn delete_many(&self, keys: &[Key]) -> Result<Vec<Result<()>>> {
        delete::many(keys).await
    }

    async fn create_dir(&self, root: &Key) -> Result<()> {
        let name = root.authority();
        Err(Error::missing_store(format!(
            "the bucket {name} does not exist, and buckets are never created"
        )))
    }

    async fn delete_dir(&self, _: &Key) -> Result<()> {
        Err(Error::unimplemented("buckets are never deleted"))
    }

    async fn copy(&self, from: &Key, object: &Object, to: &Key) -> Result<()> {
        copy::whole(from, object, to).await?;
        upload::check_kept(to, object.len() > 0).await
    }

    async fn begin_upload(&self, key: &Key, base: Option<(&Key, &Object)>) -> Result<Upload> {
        upload::begin(key, base).await
    }

    async fn put_part(&self, upload: &Upload, index: usize, body: Body) -> Result<Part> {
        upload::put_part(upload, index, body).await
    }

    async fn copy_part(
        &self,
        upload: &Upload,
        index: usize,
        from: &Key,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Part> {
        copy::part(upload, index, from, object, range).await
    }

    async fn complete_upload(&self, upload: &Upload, parts: &[Part]) -> Result<String> {
        let tag = upload::complete(upload, parts).await?;
        upload::check_kept(upload.key(), true).await?;
        Ok(tag)
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        upload::abort(upload).await
    }
}

/// The bucket and the key.
fn split(uri: Uri<'_>) -> Result<(&str, &str)> {
    let (bucket, key) = (
        uri.authority_str()?,
        uri.path_str()?.trim_start_matches('/'),
    );
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain) {
        let message =
            "write s3://bucket/key, and set the server and credentials in options or variables";
        return Err(Error::invalid_argument(message).at(uri));
    }
    if key.len() > LONGEST_KEY {
        let message = format!("a key can be at most {LONGEST_KEY} bytes long");
        return Err(Error::invalid_argument(message).at(uri));
    }
    Ok((bucket, key))
}
