//! An object store in memory, whose directories are implied by their files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use crate::Version;
use crate::layers::changes::unique_id;
use crate::layers::lock;
use crate::prelude::*;

/// The ways in which backends differ.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    pub tells_version: bool,
    pub tells_len: bool,
    pub tells_end: bool,
    /// An open file keeps the contents that it was opened with.
    pub pins: bool,
    pub longest_read: usize,
}

impl Behaviour {
    pub const HELPFUL: Self = Self {
        tells_version: true,
        tells_len: true,
        tells_end: true,
        pins: false,
        longest_read: usize::MAX,
    };
    pub const TERSE: Self = Self {
        tells_version: false,
        tells_len: false,
        tells_end: false,
        ..Self::HELPFUL
    };

    pub fn random(random: &mut fastrand::Rng) -> Self {
        Self {
            tells_version: random.bool(),
            tells_len: random.bool(),
            tells_end: random.bool(),
            pins: false,
            longest_read: [7, usize::MAX][random.usize(..2)],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Read { offset: usize, len: usize },
    Append(usize),
    Other(&'static str),
}

type Hook = Arc<dyn Fn(Call) -> Result<()> + Send + Sync>;

pub struct Store(Arc<State>);

struct State {
    behaviour: Behaviour,
    objects: Mutex<BTreeMap<String, Object>>,
    calls: Mutex<Vec<Call>>,
    hook: Mutex<Hook>,
}

#[derive(Clone)]
struct Object {
    bytes: Arc<[u8]>,
    version: Version,
}

impl Store {
    pub fn new(behaviour: Behaviour) -> Self {
        Self(Arc::new(State {
            behaviour,
            objects: Mutex::default(),
            calls: Mutex::default(),
            hook: Mutex::new(Arc::new(|_| Ok(()))),
        }))
    }

    /// Changes a file as another process would.
    pub fn put(&self, path: &str, bytes: &[u8]) {
        let (bytes, version) = (bytes.into(), Version::new(unique_id()));
        lock(&self.0.objects).insert(path.to_owned(), Object { bytes, version });
    }

    pub fn get(&self, path: &str) -> Option<Vec<u8>> {
        Some(lock(&self.0.objects).get(path)?.bytes.to_vec())
    }

    /// Runs `hook` once each call has taken effect, while its reply is on the way. An error from
    /// the hook takes the reply's place.
    pub fn on_reply(&self, hook: impl Fn(Call) -> Result<()> + Send + Sync + 'static) {
        *lock(&self.0.hook) = Arc::new(hook);
    }

    /// The same, for the next reply to `name` alone.
    pub fn during_next(&self, name: &'static str, act: impl FnOnce() + Send + 'static) {
        let act = Mutex::new(Some(act));
        self.on_reply(move |call| {
            let act = lock(&act).take_if(|_| call.name() == name);
            act.into_iter().for_each(|act| act());
            Ok(())
        });
    }

    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut lock(&self.0.calls))
    }

    pub fn take_count(&self, name: &str) -> usize {
        let calls = self.take_calls().into_iter();
        calls.filter(|call| call.name() == name).count()
    }

    /// The offsets and lengths that were asked for.
    pub fn take_reads(&self) -> Vec<(usize, usize)> {
        let read = |call| match call {
            Call::Read { offset, len } => Some((offset, len)),
            _ => None,
        };
        self.take_calls().into_iter().filter_map(read).collect()
    }

    fn reply<T>(&self, call: Call, outcome: Result<T>) -> Result<T> {
        lock(&self.0.calls).push(call);
        let hook = lock(&self.0.hook).clone();
        hook(call).and(outcome)
    }

    fn object(&self, uri: Uri<'_>) -> Result<Object> {
        let object = lock(&self.0.objects).get(uri.path_str()?).cloned();
        object.ok_or_else(|| Error::not_found(uri))
    }

    fn metadata(&self, uri: Uri<'_>) -> Result<Metadata> {
        match self.object(uri) {
            Ok(Object { bytes, version }) if self.0.behaviour.tells_version => {
                Ok(Metadata::file(bytes.len() as u64).with_version(version))
            }
            Ok(object) => Ok(Metadata::file(object.bytes.len() as u64)),
            Err(error) if self.names_in(uri).is_empty() => Err(error),
            Err(_) => Ok(Metadata::dir()),
        }
    }

    fn names_in(&self, uri: Uri<'_>) -> BTreeSet<String> {
        let prefix = format!("{}/", uri.path_str().unwrap().trim_end_matches('/'));
        let name = |path: &String| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned());
        lock(&self.0.objects).keys().filter_map(name).collect()
    }

    /// Removes a file or a tree, and returns its files by the rest of their paths.
    fn remove(&self, uri: Uri<'_>) -> Result<Vec<(String, Object)>> {
        let (top, mut removed) = (uri.path_str()?, Vec::new());
        lock(&self.0.objects).retain(|path, object| {
            let rest = path.strip_prefix(top);
            let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with('/'));
            removed.extend(rest.map(|rest| (rest.to_owned(), object.clone())));
            rest.is_none()
        });
        match removed.is_empty() {
            true => Err(Error::not_found(uri)),
            false => Ok(removed),
        }
    }

    fn handle(&self, uri: Uri<'_>, pinned: Option<Object>) -> Box<Handle> {
        Box::new(Handle {
            store: Self(Arc::clone(&self.0)),
            uri: uri.to_buf(),
            pinned,
        })
    }
}

impl Call {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read { .. } => "read",
            Self::Append(_) => "append",
            Self::Other(name) => name,
        }
    }
}

impl Filesystem for Store {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.reply(Call::Other("stat"), self.metadata(uri))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let object = self.reply(Call::Other("open_read"), self.object(uri))?;
        Ok(self.handle(uri, self.0.behaviour.pins.then_some(object)))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let entries = self.names_in(uri).into_iter().filter_map(|name| {
            let metadata = self.metadata(uri.join(&name).as_uri()).ok()?;
            Some(Entry::new(name, EntryKind::Unknown).with_metadata(metadata))
        });
        self.reply(Call::Other("list"), Ok(entries.collect()))
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        self.put(uri.path_str()?, b"");
        self.reply(Call::Other("open_write"), Ok(self.handle(uri, None)))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let path = uri.path_str()?;
        self.put(path, &self.get(path).unwrap_or_default());
        self.reply(Call::Other("open_append"), Ok(self.handle(uri, None)))
    }

    fn create_dir(&self, _: Uri<'_>) -> Result<()> {
        self.reply(Call::Other("create_dir"), Ok(()))
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        self.reply(Call::Other("delete_file"), self.remove(uri).map(drop))
    }

    fn delete_dir(&self, _: Uri<'_>) -> Result<()> {
        self.reply(Call::Other("delete_dir"), Ok(()))
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        let object = self.reply(Call::Other("open_region"), self.object(uri))?;
        Ok(Box::new(object.bytes))
    }

    fn create_dir_all(&self, _: Uri<'_>) -> Result<()> {
        self.reply(Call::Other("create_dir_all"), Ok(()))
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        Ok(self.reply(Call::Other("delete_all"), self.remove(uri).map(drop))?)
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let to = to.path_str()?;
        let copied = self.object(from).map(|object| self.put(to, &object.bytes));
        self.reply(Call::Other("copy"), copied)
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let to = to.path_str()?;
        let put =
            |(rest, object): (String, Object)| self.put(&format!("{to}{rest}"), &object.bytes);
        let moved = self.remove(from).map(|all| all.into_iter().for_each(put));
        self.reply(Call::Other("rename"), moved)
    }

    fn glob(&self, _: &Pattern) -> Result<Vec<UriBuf>> {
        self.reply(Call::Other("glob"), Ok(Vec::new()))
    }

    fn flush_caches(&self) {
        lock(&self.0.calls).push(Call::Other("flush_caches"));
    }
}

struct Handle {
    store: Store,
    uri: UriBuf,
    pinned: Option<Object>,
}

impl RandomAccessFile for Handle {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let (behaviour, offset, len) = (self.store.0.behaviour, offset as usize, buf.remaining());
        let present = || self.store.object(self.uri.as_uri());
        let outcome = self.pinned.clone().map_or_else(present, Ok).map(|object| {
            let rest = object.bytes.get(offset..).unwrap_or_default();
            let added = buf.put(&rest[..rest.len().min(behaviour.longest_read)]);
            if behaviour.tells_version {
                buf.set_version(object.version);
            }
            if behaviour.tells_len {
                buf.set_file_len(object.bytes.len() as u64);
            }
            if behaviour.tells_end && added == rest.len() {
                buf.set_end_of_file();
            }
        });
        self.store.reply(Call::Read { offset, len }, outcome)
    }
}

impl WritableFile for Handle {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let uri = self.uri.as_uri();
        let old = self.store.object(uri)?.bytes;
        self.store.put(uri.path_str()?, &[&old, bytes].concat());
        self.store.reply(Call::Append(bytes.len()), Ok(()))
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.store.object(self.uri.as_uri())?.bytes.len() as u64)
    }

    fn flush(&mut self) -> Result<()> {
        self.store.reply(Call::Other("flush"), Ok(()))
    }

    fn sync(&mut self) -> Result<()> {
        self.store.reply(Call::Other("sync"), Ok(()))
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.store.reply(Call::Other("close"), Ok(()))
    }
}
