//! A host with a plugin that each test supplies, and a backend whose every step can be disturbed.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tf_plugin_host::{Host, Layout, Plugin};
use tf_plugin_sdk::Scheme;
use tf_plugin_sdk::prelude::*;

type Constructor = Box<dyn Fn(&Options) -> Result<Box<dyn Filesystem>>>;

thread_local! {
    static CONSTRUCTOR: RefCell<Option<Constructor>> = const { RefCell::new(None) };
}

fn construct(options: &Options) -> Result<Box<dyn Filesystem>> {
    CONSTRUCTOR.with_borrow(|constructor| constructor.as_ref().unwrap()(options))
}

export_plugin! {
    "early" => Scheme::alias_of("t"),
    "t" => construct,
    "verbatim" => Scheme::new(construct).verbatim_uris(),
    "alias" => Scheme::alias_of("t"),
    #[cfg(false)]
    "t" => this_is_configured_out,
}

pub fn plugin() -> Plugin {
    Plugin::in_process(TF_InitPlugin)
}

pub fn construct_with<F: Filesystem>(constructor: impl Fn(&Options) -> Result<F> + 'static) {
    CONSTRUCTOR.set(Some(Box::new(move |options| {
        Ok(Box::new(constructor(options)?))
    })));
}

/// The constructor belongs to the thread, so use one host before making the next.
pub fn host_with<F: Filesystem>(
    layout: Layout,
    constructor: impl Fn(&Options) -> Result<F> + 'static,
) -> Host {
    construct_with(constructor);
    let mut host = Host::new(layout);
    host.register(plugin()).unwrap();
    host
}

pub fn host_over(filesystem: impl Filesystem) -> Host {
    let filesystem = Arc::new(filesystem);
    host_with(Layout::default(), move |_| Ok(Arc::clone(&filesystem)))
}

/// `t:///` over a temporary folder.
pub struct Rig {
    pub host: Host,
    pub steps: Steps,
    folder: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|backend| backend)
    }

    pub fn with(adjust: impl FnOnce(Backend) -> Backend) -> Self {
        let (folder, steps) = (TempDir::new().unwrap(), Steps::default());
        let host = host_over(adjust(Backend {
            root: folder.path().to_owned(),
            steps: steps.clone(),
            lists_kinds: true,
        }));
        Self {
            host,
            steps,
            folder,
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    /// Makes each `name=contents` and `directory/`, behind the plugin's back.
    pub fn fill(self, tree: &[&str]) -> Self {
        for item in tree {
            match item.split_once('=') {
                Some((name, contents)) => fs::write(self.path(name), contents),
                None => fs::create_dir(self.path(item)),
            }
            .unwrap();
        }
        self
    }

    /// What is stored, in the form that `fill` takes, and links as `name@`.
    pub fn tree(&self) -> Vec<String> {
        let (mut tree, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.path(&folder))
                .unwrap()
                .map(Result::unwrap)
            {
                let name = format!("{folder}{}", entry.file_name().display());
                tree.push(match entry.file_type().unwrap() {
                    kind if kind.is_symlink() => format!("{name}@"),
                    kind if kind.is_dir() => {
                        folders.push(format!("{name}/"));
                        format!("{name}/")
                    }
                    _ => format!("{name}={}", fs::read_to_string(entry.path()).unwrap()),
                });
            }
        }
        tree.sort();
        tree
    }
}

type Hook = dyn Fn(&str) -> Result<()> + Send + Sync;

/// Records what the backend is asked to do, as `operation /path`.
#[derive(Clone, Default)]
pub struct Steps {
    taken: Arc<Mutex<Vec<String>>>,
    hook: Arc<Mutex<Option<Arc<Hook>>>>,
}

impl Steps {
    /// Runs `hook` before each step, which then fails if the hook does.
    pub fn before_each(&self, hook: impl Fn(&str) -> Result<()> + Send + Sync + 'static) {
        *self.hook.lock().unwrap() = Some(Arc::new(hook));
    }

    pub fn fail(&self, prefix: &'static str, code: Code) {
        self.before_each(move |step| match step.starts_with(prefix) {
            true => Err(Error::new(code, "injected")),
            false => Ok(()),
        });
    }

    pub fn panic_at(&self, prefix: &'static str) {
        self.before_each(move |step| {
            assert!(!step.starts_with(prefix), "injected");
            Ok(())
        });
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.taken.lock().unwrap())
    }

    fn step(&self, operation: &str, uri: Uri<'_>) -> Result<()> {
        let step = format!("{operation} {}", uri.path().escape_ascii());
        self.taken.lock().unwrap().push(step.clone());
        let hook = self.hook.lock().unwrap().clone();
        hook.map_or(Ok(()), |hook| hook(&step))
    }
}

/// The primitives and nothing else, so that the SDK's defaults do the rest.
pub struct Backend {
    root: PathBuf,
    steps: Steps,
    pub lists_kinds: bool,
}

impl Backend {
    fn step(&self, operation: &str, uri: Uri<'_>) -> Result<PathBuf> {
        self.steps.step(operation, uri)?;
        Ok(self.root.join(OsStr::from_bytes(&uri.path()[1..])))
    }

    fn handle(&self, uri: Uri<'_>, file: File) -> Box<Handle> {
        let (uri, steps) = (uri.to_buf(), self.steps.clone());
        Box::new(Handle { file, uri, steps })
    }
}

impl Filesystem for Backend {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(fs::metadata(self.step("stat", uri)?)?.into())
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(self.handle(uri, File::open(self.step("open_read", uri)?)?))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let entries =
            fs::read_dir(self.step("list", uri)?)?.map(|entry| match Entry::from(entry?) {
                entry if self.lists_kinds => Ok(entry),
                entry => Ok(Entry::new(entry.name(), EntryKind::Unknown)),
            });
        entries.collect()
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.handle(uri, File::create(self.step("open_write", uri)?)?))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let path = self.step("open_append", uri)?;
        Ok(self.handle(
            uri,
            OpenOptions::new().create(true).append(true).open(path)?,
        ))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::create_dir(self.step("create_dir", uri)?)?)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::remove_file(self.step("delete_file", uri)?)?)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::remove_dir(self.step("delete_dir", uri)?)?)
    }

    fn flush_caches(&self) {
        let root = UriBuf::parse("t:///").unwrap();
        self.steps.step("flush_caches", root.as_uri()).unwrap();
    }
}

struct Handle {
    file: File,
    uri: UriBuf,
    steps: Steps,
}

impl Handle {
    fn step(&self, operation: &str) -> Result<()> {
        self.steps.step(operation, self.uri.as_uri())
    }
}

impl RandomAccessFile for Handle {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        self.step("read")
            .and_then(|()| self.file.read_at(offset, buf))
    }
}

impl WritableFile for Handle {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.step("append").and_then(|()| self.file.append(bytes))
    }

    fn tell(&self) -> Result<u64> {
        self.step("tell").and_then(|()| self.file.tell())
    }

    fn flush(&mut self) -> Result<()> {
        self.step("flush")
    }

    fn sync(&mut self) -> Result<()> {
        self.step("sync")
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.step("close")
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.step("drop");
    }
}

/// A filesystem whose answers are whatever a test says, however wrong.
#[derive(Default)]
pub struct Scripted {
    pub metadata: Option<Metadata>,
    pub entries: Vec<Entry>,
    pub read: Option<fn(u64, &mut ReadBuf<'_>) -> Result<()>>,
    pub region: &'static [u8],
}

impl Filesystem for Scripted {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.metadata.clone().ok_or_else(|| Error::not_found(uri))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        struct Reader(fn(u64, &mut ReadBuf<'_>) -> Result<()>);
        impl RandomAccessFile for Reader {
            fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
                self.0(offset, buf)
            }
        }
        Ok(Box::new(Reader(
            self.read.ok_or_else(|| Error::not_found(uri))?,
        )))
    }

    fn list(&self, _: Uri<'_>) -> Result<Vec<Entry>> {
        Ok(self.entries.clone())
    }

    fn open_region(&self, _: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        Ok(Box::new(self.region))
    }
}

/// The name of the outcome's code, as TensorFlow spells it.
pub fn code<T>(outcome: tf_plugin_host::Result<T>) -> String {
    outcome.map_or_else(|error| error.code().to_string(), |_| "OK".into())
}

pub fn message<T>(outcome: tf_plugin_host::Result<T>) -> String {
    outcome.err().expect("a failure").message().to_owned()
}
