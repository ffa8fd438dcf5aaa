//! A store as a [`Filesystem`].

use std::sync::Arc;

use futures::future::try_join;
use tf_plugin_sdk::defaults;
use tf_plugin_sdk::prelude::*;

use crate::client::Requester;
use crate::names::{delete, directories, glob, lookup, rename, rmdir, tree};
use crate::read::Opener;
use crate::runtime::block_on;
use crate::store::Key;
use crate::support::if_found;
use crate::write::{GrowingFile, StreamedFile, UploadedFile, Uploader};

pub struct Remote {
    client: Arc<Requester>,
    opener: Opener,
}

impl Remote {
    pub fn new(client: Requester) -> Result<Self> {
        let client = Arc::new(client);
        Ok(Self {
            opener: Opener::new(&client)?,
            client,
        })
    }

    fn to_change(&self, uri: Uri<'_>) -> Result<Key> {
        match self.client.capabilities.is_read_only {
            true => Err(Error::unimplemented("this store is read-only").at(uri)),
            false => self.client.locate(uri),
        }
    }

    fn writer(&self, uri: Uri<'_>, append: bool) -> Result<Box<dyn WritableFile>> {
        let (client, key) = (&self.client, self.to_change(uri)?);
        block_on(async {
            let stored = async {
                match append && !key.is_root() {
                    true => if_found(client.head(&key).await),
                    false => Ok(None),
                }
            };
            let (stored, ()) =
                try_join(stored, lookup::check_file_target(client, &key, uri)).await?;
            if let Some(file) = client.open_sink(&key, append).await? {
                return Ok(Box::new(StreamedFile::new(client, key, file)) as Box<dyn WritableFile>);
            }
            let mut uploader = Uploader::new(client, &key);
            match stored {
                Some(stored) if stored.is_dir() => return Err(Error::is_a_directory(uri)),
                stored if append => uploader.continue_after(stored).await?,
                _ => {}
            }
            let file = UploadedFile::new(uploader, client.config.flush_interval);
            Ok(match client.capabilities.sinks_only_append {
                true => Box::new(GrowingFile::new(client, key, file)),
                false => Box::new(file),
            })
        })
    }
}

#[deny(clippy::missing_trait_methods)]
impl Filesystem for Remote {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(self.opener.stat(&self.client.locate(uri)?)?.metadata())
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.opener.stat(&self.client.locate(uri)?).map(drop)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        let (client, key) = (&self.client, self.client.locate(uri)?);
        if let Some(is_dir) = client.catalog.take_is_dir(&key) {
            client.count_hit();
            return Ok(is_dir);
        }
        let found = match client.catalog.immutable_prefix(&key) {
            Some(_) => self.opener.stat(&key),
            None => block_on(lookup::find(client, &key)),
        };
        Ok(found?.is_dir())
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        self.opener.open(&self.client.locate(uri)?, uri)
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        defaults::open_region(self, uri)
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let key = self.client.locate(uri)?;
        let freshness = self.client.catalog.freshness(&key);
        let entries = block_on(directories::list(&self.client, &key, uri))?;
        self.client.catalog.record_kinds(&freshness, &key, &entries);
        Ok(entries)
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        let (base, segments) = (pattern.base(), pattern.segments());
        if segments.is_empty() {
            return defaults::glob(self, pattern);
        }
        let key = self.client.locate(base)?;
        let paths = block_on(glob::find(&self.client, &key, segments))?;
        let skipped = key.prefix().len();
        Ok(paths
            .iter()
            .map(|path| base.join(&path[skipped..]))
            .collect())
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.writer(uri, false)
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.writer(uri, true)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        let has_no_sinks = |key| self.client.capabilities.is_flat || !self.client.has_sinks(&key);
        self.to_change(uri).is_ok_and(has_no_sinks)
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        block_on(directories::create(
            &self.client,
            &self.to_change(uri)?,
            uri,
        ))
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        let capabilities = &self.client.capabilities;
        match capabilities.is_flat && !capabilities.is_read_only {
            true => block_on(directories::create_all(
                &self.client,
                &self.to_change(uri)?,
                uri,
            )),
            false => defaults::create_dir_all(self, uri),
        }
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        let key = self.to_change(uri)?;
        // Many servers delete a missing file with success, and some a directory with all it holds.
        block_on(async {
            let found = match self.client.capabilities.is_flat {
                true => lookup::find_file(&self.client, &key).await?,
                false => self.client.head_of_name(&key).await?,
            };
            match found.is_real_dir() {
                true => Err(Error::is_a_directory(uri)),
                false => self.client.delete(&key).await,
            }
        })
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        block_on(directories::delete(
            &self.client,
            &self.to_change(uri)?,
            uri,
        ))
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        let key = self.to_change(uri)?;
        block_on(async { Ok(delete::delete_all(&self.client, &key).await) })?
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let (source, target) = (self.client.locate(from)?, self.to_change(to)?);
        block_on(rename::copy(&self.client, (&source, from), (&target, to)))
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let (client, source, target) = (&self.client, self.to_change(from)?, self.to_change(to)?);
        let is_near = source.authority() == target.authority();
        let (source, target, capabilities) = ((&source, from), (&target, to), &client.capabilities);
        if capabilities.is_flat && (is_near || capabilities.copies_across_authorities) {
            return block_on(rename::in_flat_store(client, source, target));
        }
        if is_near && block_on(tree::rename(client, source, target))?.is_some() {
            return Ok(());
        }
        block_on(rmdir::check_movable_by_copy(client, source.0, from))?;
        // Two hosts may be one server, and the default keeps a file that has two names.
        defaults::rename(self, from, to)
    }

    fn flush_caches(&self) {
        self.client.catalog.forget_all();
    }
}
