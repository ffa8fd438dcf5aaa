//! A file that is being written: what is stored, then the parts on their way, then the spool.

use std::mem;
use std::sync::Arc;

use tf_plugin_sdk::{ProcessLocal, Result};

use super::multipart::Multipart;
use super::part_sizes;
use super::spool::{PAGE, Spool};
use crate::client::{Pieces, Requester};
use crate::store::{Expected, Key, Object};
use tf_plugin_sdk::layers::plan::{Budget, Claim};

/// Its owner must [`publish`](Self::publish) or [`abort`](Self::abort) it, and use it no more
/// after an error.
pub struct Uploader {
    client: Arc<Requester>,
    key: Key,
    memory: (Budget, u64),
    /// The file whose attributes this one keeps.
    base: Option<(Key, Object)>,
    /// The published start of the file, which the next upload builds on. A file that is sent
    /// whole stays in the spool instead.
    stored: Option<Object>,
    /// What an append may replace. Any other file holds bytes that this one lacks.
    expected: Expected,
    multipart: Option<Multipart>,
    /// False once the store has shown that it takes only whole files.
    may_use_parts: bool,
    spool: Spool,
    len: u64,
    is_published: bool,
}

impl Uploader {
    pub fn new(client: &Arc<Requester>, key: &Key) -> Self {
        static MEMORY: ProcessLocal<Budget> = ProcessLocal::new();
        Self {
            client: Arc::clone(client),
            key: key.clone(),
            memory: (
                MEMORY.get_or_init(Budget::default).clone(),
                client.config.upload_memory,
            ),
            base: None,
            stored: None,
            expected: Expected::Anything,
            multipart: None,
            may_use_parts: true,
            spool: Spool::default(),
            len: 0,
            is_published: false,
        }
    }

    #[cfg(test)]
    pub fn with_memory(self, budget: &Budget, limit: u64) -> Self {
        let memory = (budget.clone(), limit);
        Self { memory, ..self }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Makes a new uploader append to what is at its key.
    pub async fn continue_after(&mut self, stored: Option<Object>) -> Result<()> {
        let Some(stored) = stored else {
            self.expected = Expected::Nothing;
            return Ok(());
        };
        stored.check_writable()?;
        self.expected = Expected::File(stored.clone());
        if stored.len() < self.client.capabilities.smallest_part {
            self.copy_from(&self.key.clone(), &stored).await?;
        } else {
            self.len = stored.len();
            self.note_stored(stored);
        }
        self.is_published = true;
        Ok(())
    }

    /// Fills a new uploader with a stored file.
    pub async fn copy_from(&mut self, from: &Key, object: &Object) -> Result<()> {
        (self.base, self.len) = (Some((from.clone(), object.clone())), object.len());
        self.read_back(from, object, 0).await
    }

    /// Adds the bytes if that needs no waiting, as is so for most small appends.
    pub fn try_append(&mut self, bytes: &[u8]) -> bool {
        let fits = bytes.len() < self.room();
        if fits {
            self.count(bytes);
            self.spool.fill(bytes);
        }
        fits
    }

    pub async fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes);
        self.push(bytes).await
    }

    /// Makes the whole file visible. `more_to_come` is false when the file is being closed.
    pub async fn publish(&mut self, more_to_come: bool) -> Result<()> {
        if self.is_published {
            return Ok(());
        }
        // A file that was stored in parts can be built on without sending it again.
        let is_worth_parts = more_to_come && self.len >= self.client.capabilities.smallest_part;
        if self.multipart.is_none()
            && self.may_use_parts
            && (self.stored.is_some() || is_worth_parts)
        {
            self.begin(true).await?;
        }
        let attributes = self
            .base
            .as_ref()
            .map(|(_, base)| base.attributes().clone());
        let attributes = attributes.unwrap_or_default();
        let mut published = Object::file(self.len);
        if let Some(multipart) = &mut self.multipart {
            if self.spool.len() > 0 {
                multipart.send(mem::take(&mut self.spool)).await?;
            }
            published = published.with_tag(multipart.complete(&self.expected).await?);
            self.multipart = None;
            self.note_stored(published.clone().with_attributes(attributes));
        } else {
            let expected = self.client.confirm(&self.key, &self.expected).await?;
            let body = self.spool.body().with_attributes(attributes);
            self.client
                .put(&self.key, &body.expecting(expected))
                .await?;
        }
        // A `put` tells no tag, but another writer's append shows in the length.
        if !matches!(self.expected, Expected::Anything) {
            self.expected = Expected::File(published);
        }
        self.is_published = true;
        Ok(())
    }

    pub async fn abort(&mut self) {
        if let Some(multipart) = self.multipart.take() {
            multipart.abort().await;
        }
    }

    fn count(&mut self, bytes: &[u8]) {
        self.is_published = false;
        self.len += bytes.len() as u64;
    }

    fn note_stored(&mut self, stored: Object) {
        self.base = Some((self.key.clone(), stored.clone()));
        self.stored = Some(stored);
    }

    fn part_size(&self) -> u64 {
        let Requester {
            capabilities,
            config,
            ..
        } = &*self.client;
        match &self.multipart {
            Some(multipart) => multipart.next_part_size(),
            None if self.may_use_parts => part_sizes::at(capabilities, config.part_size, 0, 0),
            None => u64::MAX,
        }
    }

    /// How many bytes fill the spool's page or part.
    fn room(&self) -> usize {
        (self.part_size() - self.spool.len()).min(self.spool.room() as u64) as usize
    }

    async fn push(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (taken, rest) = bytes.split_at(bytes.len().min(self.room()));
            self.spool.fill(taken);
            bytes = rest;
            if self.spool.room() == 0 {
                let claim = self.wait_for_memory().await?;
                self.spool.seal_page(claim)?;
            }
            if self.multipart.is_none() && self.spool.len() == self.part_size() {
                Box::pin(self.begin(false)).await?;
            }
            if self.spool.len() == self.part_size()
                && let Some(multipart) = &mut self.multipart
            {
                multipart.send(mem::take(&mut self.spool)).await?;
            }
        }
        Ok(())
    }

    /// Waits only for this file's own parts: other writers may be idle, or on this very thread.
    async fn wait_for_memory(&mut self) -> Result<Option<Claim>> {
        let (budget, limit) = &self.memory;
        // Huge parts would go one at a time, which is slower than sending them from disk.
        let is_worth_waiting = self.part_size() <= limit / 4;
        loop {
            match (budget.claim(PAGE as u64, *limit), &mut self.multipart) {
                (None, Some(multipart)) if is_worth_waiting && multipart.holds_memory() => {
                    multipart.wait_for_one().await?;
                }
                (claim, _) => return Ok(claim),
            }
        }
    }

    /// Starts an upload if the store takes parts, and puts what is stored in front of the spool.
    async fn begin(&mut self, is_last: bool) -> Result<()> {
        let base = self.base.as_ref().map(|(key, object)| (key, object));
        self.multipart = Multipart::begin(&self.client, &self.key, base).await?;
        self.may_use_parts = self.multipart.is_some();
        let Some(stored) = self.stored.take() else {
            return Ok(());
        };
        let reused = match &mut self.multipart {
            Some(multipart) => multipart.reuse(&stored, is_last).await?,
            None => 0,
        };
        if reused < stored.len() || self.spool.len() > self.part_size() {
            let newer = mem::take(&mut self.spool).body();
            self.read_back(&self.key.clone(), &stored, reused).await?;
            for piece in newer {
                self.push(&piece?).await?;
            }
        }
        Ok(())
    }

    /// Passes a stored file through the spool, from `offset` on.
    async fn read_back(&mut self, key: &Key, stored: &Object, offset: u64) -> Result<()> {
        let client = Arc::clone(&self.client);
        let mut pieces = Pieces::new(&client, key, stored, offset);
        while let Some(piece) = pieces.next().await? {
            self.push(&piece).await?;
        }
        Ok(())
    }
}
