//! The writers that TensorFlow calls.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tf_plugin_sdk::{Result, WritableFile, catch_panic};

use super::uploader::Uploader;
use crate::client::Requester;
use crate::runtime::block_on;
use crate::store::{Key, OpenFile, SinkCall};

const SINK_WRITE: usize = 1 << 20;

/// A file that the store takes whole or in parts.
pub struct UploadedFile {
    uploader: Uploader,
    flush_interval: Duration,
    last_upload: Option<Instant>,
}

impl UploadedFile {
    pub fn new(uploader: Uploader, flush_interval: Duration) -> Self {
        Self {
            uploader,
            flush_interval,
            last_upload: None,
        }
    }
}

impl WritableFile for UploadedFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        match self.uploader.try_append(bytes) {
            true => Ok(()),
            false => block_on(self.uploader.append(bytes)),
        }
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.uploader.len())
    }

    fn flush(&mut self) -> Result<()> {
        match self.last_upload {
            Some(last) if last.elapsed() < self.flush_interval => Ok(()),
            _ => self.sync(),
        }
    }

    /// The store has made a file durable by the time that it confirms it.
    fn sync(&mut self) -> Result<()> {
        block_on(self.uploader.publish(true))?;
        self.last_upload = Some(Instant::now());
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        block_on(self.uploader.publish(false))
    }
}

impl Drop for UploadedFile {
    fn drop(&mut self) {
        let abort = async {
            self.uploader.abort().await;
            Ok(())
        };
        // Another panic may be unwinding, and a second one that got out would end the process.
        if let Err(error) = catch_panic(|| block_on(abort)) {
            log::warn!("could not abort an upload: {error:#}");
        }
    }
}

/// A file that the store takes as one stream.
pub struct StreamedFile {
    client: Arc<Requester>,
    key: Key,
    file: OpenFile,
    gathered: Vec<u8>,
}

impl StreamedFile {
    pub fn new(client: &Arc<Requester>, key: Key, file: OpenFile) -> Self {
        Self {
            client: Arc::clone(client),
            key,
            file,
            gathered: Vec::new(),
        }
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (taken, rest) = bytes.split_at(bytes.len().min(SINK_WRITE - self.gathered.len()));
            self.gather(taken);
            bytes = rest;
            if self.gathered.len() == SINK_WRITE {
                self.send_gathered().await?;
                self.gathered.reserve_exact(SINK_WRITE);
            }
        }
        Ok(())
    }

    pub async fn finish(&mut self, call: SinkCall) -> Result<()> {
        self.send_gathered().await?;
        self.client.call_sink(&self.key, &mut self.file, call).await
    }

    fn gather(&mut self, bytes: &[u8]) {
        self.gathered.extend_from_slice(bytes);
        self.file.len += bytes.len() as u64;
    }

    async fn send_gathered(&mut self) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let call = SinkCall::Write(mem::take(&mut self.gathered).into());
        self.client.call_sink(&self.key, &mut self.file, call).await
    }
}

impl WritableFile for StreamedFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.gathered.len() + bytes.len() >= SINK_WRITE {
            return block_on(self.write(bytes));
        }
        self.gather(bytes);
        Ok(())
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.file.len)
    }

    fn flush(&mut self) -> Result<()> {
        block_on(self.finish(SinkCall::Flush))
    }

    fn sync(&mut self) -> Result<()> {
        block_on(self.finish(SinkCall::Sync))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        block_on(self.finish(SinkCall::Close))
    }
}
