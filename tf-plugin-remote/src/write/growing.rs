//! A file that replaces the old one whole at its first flush, and then grows in place.

use std::sync::Arc;

use tf_plugin_sdk::{Result, WritableFile};

use super::files::{StreamedFile, UploadedFile};
use crate::client::Requester;
use crate::runtime::block_on;
use crate::store::Key;

pub struct GrowingFile {
    client: Arc<Requester>,
    /// Until the first flush.
    key: Option<Key>,
    file: Box<dyn WritableFile>,
}

impl GrowingFile {
    pub fn new(client: &Arc<Requester>, key: Key, file: UploadedFile) -> Self {
        Self {
            client: Arc::clone(client),
            key: Some(key),
            file: Box::new(file),
        }
    }

    /// Opens the file at once, since by the next append the name may be another writer's.
    fn go_on_in_place(&mut self) -> Result<()> {
        let Some(key) = self.key.take() else {
            return Ok(());
        };
        let len = self.file.tell()?;
        let ours = async {
            let opened = self.client.open_sink(&key, true).await?;
            Ok(opened.filter(|file| file.len == len))
        };
        match block_on(ours) {
            Ok(Some(file)) => self.file = Box::new(StreamedFile::new(&self.client, key, file)),
            Ok(None) => {}
            Err(error) => log::warn!("each flush will send all of {:?}: {error:#}", key.path()),
        }
        Ok(())
    }
}

impl WritableFile for GrowingFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.append(bytes)
    }

    fn tell(&self) -> Result<u64> {
        self.file.tell()
    }

    fn flush(&mut self) -> Result<()> {
        self.file.flush().and_then(|()| self.go_on_in_place())
    }

    fn sync(&mut self) -> Result<()> {
        self.file.sync().and_then(|()| self.go_on_in_place())
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.file.close()
    }
}
