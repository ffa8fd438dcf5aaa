//! A store in memory, of either shape. It has small parts and short pages, and it is as strict as
//! the strictest real stores and as careless as the most careless.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use futures::stream;

use crate::prelude::*;
use crate::write::PAGE;
use crate::{Attributes, Part, Precondition, Upload};

pub const PAGE_LEN: usize = 20;
pub const SMALLEST_PART: usize = 2 * PAGE;

pub type Fault = Box<dyn FnMut(&str, &str) -> Option<Error> + Send>;
pub type Rival = Box<dyn FnOnce(&mut State) + Send>;

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<String, (Bytes, Object)>,
    generation: u64,
    pub is_tree: bool,
    pub has_atomic_rename: bool,
    /// Whether listings leave out names that start with a dot.
    pub hides_dot_names: bool,
    /// The most bytes of a body that are stored, with no word about the rest.
    pub keeps_at_most: Option<usize>,
    pub marker_suffix: Option<&'static str>,
    /// The methods that answer `UNIMPLEMENTED`.
    pub lacking: HashSet<&'static str>,
    /// Given the method and the path, before the request takes effect.
    pub fault: Option<Fault>,
    /// The same, after it has.
    pub lost_reply: Option<Fault>,
    /// What another process does just before the first request with this method and path.
    pub rival: Option<(&'static str, &'static str, Rival)>,
    pub requests: Vec<(&'static str, String)>,
    pub uploaded: usize,
    pub downloaded: usize,
    pub uploads: BTreeMap<String, BTreeMap<usize, Bytes>>,
}

impl Memory {
    pub fn tree() -> Self {
        let store = Self::default();
        store.state().is_tree = true;
        store.state().insert("", Bytes::new(), Object::dir());
        store
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn store(&self, path: &str, bytes: impl Into<Bytes>) {
        self.state().store(path, bytes.into(), Attributes::new());
    }

    pub fn load(&self, path: &str) -> Vec<u8> {
        self.state().objects[path].0.to_vec()
    }

    pub fn paths(&self) -> Vec<String> {
        let paths = self.state().objects.keys().cloned().collect::<Vec<_>>();
        paths.into_iter().filter(|path| !path.is_empty()).collect()
    }

    pub fn count(&self, method: &str) -> usize {
        let state = self.state();
        state
            .requests
            .iter()
            .filter(|(name, _)| *name == method)
            .count()
    }

    async fn serve<T>(
        &self,
        method: &'static str,
        path: &str,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        tokio::task::yield_now().await;
        let state = &mut *self.state();
        state.requests.push((method, path.to_owned()));
        if let Some((.., rival)) = state.rival.take_if(|it| (it.0, it.1) == (method, path)) {
            rival(state);
        }
        if state.lacking.contains(method) {
            return Err(Error::unimplemented(method));
        }
        (state.fault.as_mut().and_then(|fault| fault(method, path))).map_or(Ok(()), Err)?;
        let outcome = work(state);
        (state
            .lost_reply
            .as_mut()
            .and_then(|fault| fault(method, path)))
        .map_or(outcome, Err)
    }
}

impl State {
    pub fn insert(&mut self, path: &str, bytes: Bytes, object: Object) {
        self.objects.insert(path.to_owned(), (bytes, object));
    }

    pub fn store(&mut self, path: &str, bytes: Bytes, attributes: Attributes) -> String {
        self.generation += 1;
        let object = Object::file(bytes.len() as u64).with_tag(self.generation.to_string());
        self.insert(path, bytes, object.with_attributes(attributes));
        self.generation.to_string()
    }

    fn load(&self, path: &str) -> Result<(Bytes, Object)> {
        let found = self.objects.get(path).cloned();
        found.ok_or_else(|| Error::new(Code::NotFound, path))
    }

    fn check(&self, key: &Key, precondition: Option<Precondition<'_>>) -> Result<()> {
        let tag = self.objects.get(key.path()).map(|(_, object)| object.tag());
        let found = tag.map_or(Precondition::Absent, Precondition::Tag);
        match precondition.is_some_and(|it| it != found) && !self.lacking.contains("precondition") {
            true => Err(Error::new(Code::Aborted, "412")),
            false => Ok(()),
        }
    }

    fn receive(&mut self, body: Body) -> Result<Bytes> {
        self.uploaded += body.len() as usize;
        let mut bytes = body.into_bytes()?;
        bytes.truncate(self.keeps_at_most.unwrap_or(usize::MAX));
        Ok(bytes)
    }

    fn remove_tree(&mut self, key: &Key) -> Vec<(String, (Bytes, Object))> {
        let is_inside = |path: &String| key.with_path(path).starts_with(key);
        let paths: Vec<_> = self
            .objects
            .keys()
            .filter(|it| is_inside(it))
            .cloned()
            .collect();
        paths
            .iter()
            .filter_map(|path| self.objects.remove_entry(path))
            .collect()
    }

    fn page(&self, query: &Query) -> Result<Page> {
        if self.is_tree {
            let (_, directory) = self.load(query.directory().path())?;
            if !directory.is_dir() {
                return Ok(Page::from_iter([(query.directory().path(), directory)]));
            }
        }
        let mut entries = BTreeMap::new();
        for (path, (_, object)) in &self.objects {
            match path.strip_prefix(query.prefix()).map(|rest| rest.find('/')) {
                None => None,
                _ if self.hides_dot_names && path.contains("/.") => None,
                Some(Some(_)) if self.is_tree => None,
                Some(Some(slash)) if !query.is_recursive() => {
                    entries.insert(&path[..=query.prefix().len() + slash], Object::dir())
                }
                Some(_) => entries.insert(path, object.clone().with_attributes(Attributes::new())),
            };
        }
        let mut entries = entries
            .into_iter()
            .filter(|&(path, _)| Some(path) >= query.cursor());
        let len = query.limit().unwrap_or(PAGE_LEN).min(PAGE_LEN);
        let page: Page = entries.by_ref().take(len).collect();
        Ok(page.with_cursor(entries.next().map(|(path, _)| path.to_owned())))
    }

    fn add_part(&mut self, upload: &Upload, index: usize, bytes: Bytes) -> Result<Part> {
        self.uploads
            .get_mut(upload.id())
            .unwrap()
            .insert(index, bytes);
        Ok(Part::new(index.to_string()))
    }
}

impl Store for Memory {
    fn capabilities(&self) -> Capabilities {
        let state = self.state();
        let shape = match (state.is_tree, state.has_atomic_rename) {
            (true, true) => Capabilities::directories(),
            (true, false) => Capabilities::directories().non_atomic_rename(),
            (false, _) => Capabilities::flat(),
        };
        let sizes = ByteSize::new(SMALLEST_PART as u64)..=ByteSize::gib(1);
        let limits = shape.parts(sizes, 10_000).delete_batch(PAGE_LEN);
        let limits = limits.copy_part_size(ByteSize::mib(1));
        state
            .marker_suffix
            .into_iter()
            .fold(limits, Capabilities::marker_suffix)
    }

    async fn head(&self, key: &Key) -> Result<Object> {
        (self.serve("head", key.path(), |state| Ok(state.load(key.path())?.1))).await
    }

    /// Starts early and ends late, and gives a directory as a page of text.
    async fn get(&self, key: &Key, range: Range<u64>) -> Result<Download> {
        self.serve("get", key.path(), |state| {
            let (bytes, object) = state.load(key.path())?;
            if object.is_dir() && state.is_tree {
                return Ok(Download::from_bytes(Object::file(6), 0, "<html>"));
            } else if range.start >= object.len() {
                return Err(Error::new(Code::OutOfRange, "416"));
            }
            state.downloaded += (range.end.min(object.len()) - range.start) as usize;
            let start = range.start - range.start % 1000;
            let starts = (start as usize..bytes.len()).step_by(50_000);
            let pieces = starts.map(move |at| Ok(bytes.slice(at..bytes.len().min(at + 50_000))));
            Ok(Download::new(object, start, stream::iter(pieces)))
        })
        .await
    }

    async fn list(&self, query: &Query) -> Result<Page> {
        (self.serve("list", query.prefix(), |state| state.page(query))).await
    }

    async fn put(&self, key: &Key, body: Body) -> Result<()> {
        self.serve("put", key.path(), |state| {
            state.check(key, body.precondition())?;
            let (attributes, bytes) = (body.attributes().clone(), state.receive(body)?);
            state.store(key.path(), bytes, attributes);
            Ok(())
        })
        .await
    }

    /// In a tree it takes a directory's contents too.
    async fn delete(&self, key: &Key) -> Result<()> {
        self.serve("delete", key.path(), |state| {
            match state.is_tree {
                true => drop(state.remove_tree(key)),
                false => drop(state.objects.remove(key.path())),
            }
            Ok(())
        })
        .await
    }

    async fn delete_many(&self, keys: &[Key]) -> Result<Vec<Result<()>>> {
        assert!(keys.len() <= PAGE_LEN);
        self.serve("delete_many", "", |state| {
            state
                .objects
                .retain(|path, _| !keys.iter().any(|key| key.path() == path));
            Ok(vec![Ok(()); keys.len()])
        })
        .await
    }

    async fn create_dir(&self, key: &Key) -> Result<()> {
        self.serve("create_dir", key.path(), |state| {
            match state.load(key.path()) {
                Ok(_) => Err(Error::new(Code::AlreadyExists, "405")),
                Err(_) => {
                    state.insert(key.path(), Bytes::new(), Object::dir());
                    Ok(())
                }
            }
        })
        .await
    }

    async fn copy(&self, from: &Key, _: &Object, to: &Key) -> Result<()> {
        self.serve("copy", from.path(), |state| {
            let (bytes, object) = state.load(from.path())?;
            state.store(to.path(), bytes, object.attributes().clone());
            Ok(())
        })
        .await
    }

    /// Deletes the target before it looks for the source.
    async fn rename(&self, from: &Key, to: &Key) -> Result<()> {
        if !self.state().is_tree {
            return Err(Error::unimplemented("rename"));
        }
        self.serve("rename", from.path(), |state| {
            state.remove_tree(to);
            state.load(from.path())?;
            for (path, (bytes, object)) in state.remove_tree(from) {
                state.insert(&path.replacen(from.path(), to.path(), 1), bytes, object);
            }
            Ok(())
        })
        .await
    }

    async fn begin_upload(&self, key: &Key, base: Option<(&Key, &Object)>) -> Result<Upload> {
        self.serve("begin_upload", key.path(), |state| {
            let id = state.requests.len().to_string();
            state.uploads.insert(id.clone(), BTreeMap::new());
            let attributes = base.map(|(_, base)| base.attributes().clone());
            Ok(Upload::new(key, id).with_attributes(attributes.unwrap_or_default()))
        })
        .await
    }

    async fn put_part(&self, upload: &Upload, index: usize, body: Body) -> Result<Part> {
        // Lets later parts overtake this one.
        for _ in 0..index % 3 {
            tokio::task::yield_now().await;
        }
        self.serve("put_part", &index.to_string(), |state| {
            let bytes = state.receive(body)?;
            state.add_part(upload, index, bytes)
        })
        .await
    }

    /// Copies whichever version is there.
    async fn copy_part(
        &self,
        upload: &Upload,
        index: usize,
        from: &Key,
        _: &Object,
        range: Range<u64>,
    ) -> Result<Part> {
        self.serve("copy_part", from.path(), |state| {
            let bytes = state.load(from.path())?.0;
            state.add_part(
                upload,
                index,
                bytes.slice(range.start as usize..range.end as usize),
            )
        })
        .await
    }

    async fn complete_upload(&self, upload: &Upload, parts: &[Part]) -> Result<String> {
        self.serve("complete_upload", upload.key().path(), |state| {
            state.check(upload.key(), upload.precondition())?;
            let stored = state.uploads.remove(upload.id()).unwrap();
            let parts = parts
                .iter()
                .map(|part| &*stored[&part.id().parse().unwrap()]);
            let parts: Vec<&[u8]> = parts.collect();
            let ((last, others), size) = (parts.split_last().unwrap(), parts[0].len());
            let is_even = others
                .iter()
                .all(|part| part.len() == size && size >= SMALLEST_PART);
            if !is_even || last.len() > size {
                return Err(Error::invalid_argument("the parts are uneven"));
            }
            let attributes = upload.attributes().clone();
            Ok(state.store(upload.key().path(), parts.concat().into(), attributes))
        })
        .await
    }

    async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        self.state().uploads.remove(upload.id());
        Ok(())
    }
}
