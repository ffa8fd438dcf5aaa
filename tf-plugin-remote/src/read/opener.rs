//! `stat` and open. An open starts the file's download as it asks about it.

use std::sync::Arc;
use std::time::Instant;

use tf_plugin_sdk::layers::plan::Fetch;
use tf_plugin_sdk::{Code, Error, RandomAccessFile, Result, Uri};

use super::chunk::{Chunk, Fetcher, FileFetcher};
use super::predict::{Prediction, Predictor};
use super::reader::Reader;
use crate::client::{Freshness, OpenedFile, Requester};
use crate::names::lookup;
use crate::runtime::block_on;
use crate::store::{Key, Object};
use crate::support::not_found;

pub struct Opener {
    fetcher: Arc<Fetcher>,
    predictor: Predictor,
}

impl Opener {
    pub fn new(client: &Arc<Requester>) -> Result<Self> {
        let fetcher = Fetcher::new(client)?;
        let predictor = Predictor::new(&fetcher);
        Ok(Self { fetcher, predictor })
    }

    pub fn stat(&self, key: &Key) -> Result<Object> {
        match self.recall(key)? {
            Some(object) => Ok(object),
            None => self.ask(
                &OpenedFile::new(key),
                &self.client().catalog.freshness(key),
                None,
            ),
        }
    }

    pub fn open(&self, key: &Key, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let (freshness, began) = (self.client().catalog.freshness(key), Instant::now());
        let known = self.recall(key)?;
        let Prediction {
            expected_len,
            guess,
            scanned,
        } = self.predictor.open(key, known.as_ref());
        let mut fetcher = FileFetcher::new(&self.fetcher, OpenedFile::new(key));
        let mut chunks = Vec::new();
        let object = match known {
            Some(object) => object,
            None => {
                if guess.is_none() && !key.is_root() {
                    chunks = self.head_start(&fetcher, expected_len);
                }
                let object = self.ask(&fetcher.file, &freshness, chunks.first())?;
                self.predictor.note_wait(key, uri, began.elapsed());
                object
            }
        };
        if object.is_dir() {
            return Err(Error::is_a_directory(uri));
        }
        if let Some(guess) = guess.filter(|guess| guess.is_of(&object)) {
            (fetcher, chunks) = (guess.fetcher, guess.chunks);
        }
        Ok(Box::new(Reader::new(
            fetcher,
            (object, freshness),
            chunks,
            scanned,
        )))
    }

    fn client(&self) -> &Requester {
        &self.fetcher.client
    }

    /// What a listing says about a path under an immutable prefix.
    fn recall(&self, key: &Key) -> Result<Option<Object>> {
        let catalog = &self.client().catalog;
        if catalog.recall(key).is_none()
            && let Some(query) = catalog.page_for_miss(key)
        {
            block_on(async {
                if let Err(error) = self.client().list(query).await {
                    log::debug!("asking for files one by one, as their listing failed: {error:#}");
                }
                Ok(())
            })?;
        }
        let known = catalog.recall(key).inspect(|_| self.client().count_hit());
        known.map(|it| it.ok_or_else(not_found)).transpose()
    }

    /// Asks the server what is there now. `first` is the start of the file, if that is on its way.
    fn ask(
        &self,
        file: &OpenedFile,
        freshness: &Freshness,
        first: Option<&Arc<Chunk>>,
    ) -> Result<Object> {
        let (client, key) = (self.client(), &file.key);
        let object = if client.capabilities.is_flat && !key.is_root() {
            // A reply to a `get` tells of the object too, and unlike `head` of a refusal's reason.
            let found = match first {
                Some(first) => first.wait().map(|fetched| fetched.origin.object.clone()),
                None => block_on(client.fetch(file, 0..1, |_| ())).map(|origin| origin.object),
            };
            let found = match found {
                // An archived object cannot be read, but it exists.
                Err(error) if error.code() == Code::FailedPrecondition => {
                    block_on(client.head(key)).or(Err(error))
                }
                found => found,
            };
            block_on(lookup::or_directory(client, key, found))?
        } else {
            // A `get` of a real directory can give anything, such as a web page.
            block_on(lookup::find(client, key))?
        };
        client.catalog.record(freshness, key, &object);
        Ok(object)
    }

    /// Starts to fetch the preview, or the `expected` bytes if those are more.
    fn head_start(&self, fetcher: &FileFetcher, expected: u64) -> Vec<Arc<Chunk>> {
        let (preview, limits) = (self.client().config.preview_size, fetcher.limits());
        let size = expected.next_power_of_two().min(limits.min_chunk);
        let count = match expected > preview && limits.fetches_ahead() {
            true => expected.div_ceil(size).min(limits.concurrency),
            false => 0,
        };
        let end = expected + expected / 8;
        let start = |index| fetcher.start_ahead(index * size..end.min((index + 1) * size));
        let mut chunks: Vec<_> = (0..count).map_while(start).collect();
        if chunks.is_empty() && preview > 0 {
            chunks.push(fetcher.start_anyway(0..preview));
        }
        chunks
    }
}
