//! A filesystem that shows archives as directories.

mod one_version;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::one_version::OneVersion;
use crate::lock::lock;
use crate::{
    AnyScheme, Entry, EntryKind, FileCursor, Filesystem, Metadata, Options, RandomAccessFile,
    Result, Tree, Uri, UriBuf,
};

/// A read-only view of [other schemes](AnyScheme::by_host), in which each archive is a directory.
///
/// A plugin for a format only turns one archive into a [`Tree`]:
///
/// ```
/// use std::io::BufRead;
/// use tf_plugin_sdk::{Archives, FileCursor, Tree, prelude::*};
///
/// /// `lines:///data/a.txt/0` is the first line of `/data/a.txt`.
/// fn index(archive: FileCursor) -> Result<Tree> {
///     let (mut tree, mut start) = (Tree::new(), 0);
///     for (number, line) in archive.clone().split(b'\n').enumerate() {
///         let len = line?.len() as u64;
///         let member = archive.slice(start..start + len)?;
///         let open = move || Ok(Box::new(member.clone()) as _);
///         tree.add_file(number.to_string(), Metadata::file(len), open)?;
///         start += len + 1;
///     }
///     Ok(tree)
/// }
///
/// export_plugin! { "lines" => |options: &Options| Archives::new(".txt", index, options) }
/// # fn main() {}
/// ```
///
/// - An archive is indexed once, and its members share one reader. So members that are read in
///   order get the read-ahead of the scheme beneath.
/// - A read that fails during `index` is reported with its own code, even if a parser hides it.
/// - An archive that has changed is indexed again. A read that would join two versions is `ABORTED`.
/// - A member with no time of its own has the archive's.
///
/// | Option | Default | Meaning |
/// |---|---|---|
/// | `suffixes` | `suffix` | How archives' names end, in any case |
/// | `recheck_interval` | 1 s | How long a change to an archive can go unseen. A local one is checked at each call |
/// | `open_archives` | 128 | How many are kept open, with their indexes |
pub struct Archives {
    inner: AnyScheme,
    index: Box<dyn Fn(FileCursor) -> Result<Tree> + Send + Sync>,
    suffixes: Vec<String>,
    recheck_interval: Duration,
    most_open: usize,
    /// The first was used last.
    slots: Mutex<VecDeque<(UriBuf, Arc<Slot>)>>,
}

/// An archive, and when it was last checked. It is locked meanwhile, so threads share one index.
type Slot = Mutex<Option<(Arc<Archive>, Instant)>>;

struct Archive {
    metadata: Metadata,
    file: Arc<OneVersion>,
    tree: Tree,
    /// How many segments its own path has.
    depth: usize,
}

impl Archives {
    /// Reads the options. `index` is given each file whose name ends in `suffix`, at its first use.
    pub fn new(
        suffix: &str,
        index: impl Fn(FileCursor) -> Result<Tree> + Send + Sync + 'static,
        options: &Options,
    ) -> Result<Self> {
        Ok(Self {
            inner: AnyScheme::by_host(),
            index: Box::new(index),
            suffixes: options.fixed("suffixes", vec![suffix.to_owned()])?,
            recheck_interval: options.fixed("recheck_interval", Duration::from_secs(1))?,
            most_open: options.fixed("open_archives", 128)?,
            slots: Mutex::default(),
        })
    }

    fn has_suffix(&self, name: &[u8]) -> bool {
        self.suffixes.iter().any(|suffix| {
            let start = name.len().saturating_sub(suffix.len());
            name[start..].eq_ignore_ascii_case(suffix.as_bytes())
        })
    }

    /// The outermost archive on the way to `uri`.
    fn archive_of(&self, uri: Uri<'_>) -> Result<Option<Arc<Archive>>> {
        let may_be_one = |uri: &Uri<'_>| uri.file_name().is_some_and(|it| self.has_suffix(it));
        let candidates: Vec<_> = uri.ancestors().filter(may_be_one).collect();
        let open = |&uri| self.open(uri).map_err(|error| error.at(uri)).transpose();
        candidates.iter().rev().find_map(open).transpose()
    }

    /// Gives `None` for a directory.
    fn open(&self, uri: Uri<'_>) -> Result<Option<Arc<Archive>>> {
        let slot = self.slot(uri);
        let mut slot = lock(&slot);
        slot.take_if(|(archive, _)| archive.file.is_replaced());
        if let Some((archive, checked)) = &*slot
            && checked.elapsed() < self.recheck_interval
            && !matches!(uri.authority(), b"" | b"file")
        {
            return Ok(Some(Arc::clone(archive)));
        }
        let metadata = self.inner.stat(uri)?;
        let archive = match slot.take() {
            _ if metadata.is_dir() => return Ok(None),
            Some((archive, _)) if archive.metadata == metadata => archive,
            _ => Arc::new(self.read_index(uri, metadata)?),
        };
        *slot = Some((Arc::clone(&archive), Instant::now()));
        Ok(Some(archive))
    }

    fn slot(&self, uri: Uri<'_>) -> Arc<Slot> {
        // Closing an archive calls another plugin, so that waits until the lock is free.
        let _closed;
        let mut slots = lock(&self.slots);
        let known = slots.iter().position(|(name, _)| *name == uri);
        let known = known.and_then(|index| slots.remove(index));
        let (name, slot) = known.unwrap_or_else(|| (uri.to_buf(), Arc::default()));
        slots.push_front((name, Arc::clone(&slot)));
        let kept = self.most_open.min(slots.len());
        _closed = Vec::from_iter(slots.drain(kept..));
        slot
    }

    fn read_index(&self, uri: Uri<'_>, metadata: Metadata) -> Result<Archive> {
        let file = Arc::new(OneVersion::new(self.inner.open_read(uri)?, metadata.len()));
        let tree = (self.index)(FileCursor::new(Arc::clone(&file), metadata.len()));
        // A parser that searches may take a failed read for "not here", and find something else.
        if let Some(failure) = file.first_failure() {
            return Err(failure.clone());
        }
        Ok(Archive {
            metadata,
            file,
            tree: tree?,
            depth: uri.segments().count(),
        })
    }
}

impl Archive {
    fn dated(&self, member: Metadata) -> Metadata {
        let modified = member.modified().or(self.metadata.modified());
        modified.into_iter().fold(member, Metadata::with_modified)
    }
}

impl Filesystem for Archives {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        match self.archive_of(uri)? {
            Some(archive) => Ok(archive.dated(archive.tree.find(uri, archive.depth)?.metadata())),
            None => self.inner.stat(uri),
        }
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        match self.archive_of(uri)? {
            Some(archive) => archive.tree.find(uri, archive.depth)?.open(),
            None => self.inner.open_read(uri),
        }
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        if let Some(archive) = self.archive_of(uri)? {
            let entries = archive.tree.find(uri, archive.depth)?.list()?.into_iter();
            let dated = |entry: Entry| match entry.metadata().cloned() {
                Some(metadata) => entry.with_metadata(archive.dated(metadata)),
                None => entry,
            };
            return Ok(entries.map(dated).collect());
        }
        let shown = |entry: Entry| match entry.kind() {
            _ if !self.has_suffix(entry.name()) => entry,
            EntryKind::File => Entry::dir(entry.name()),
            kind => Entry::new(entry.name(), kind),
        };
        Ok(self.inner.list(uri)?.into_iter().map(shown).collect())
    }

    fn flush_caches(&self) {
        let _closed = std::mem::take(&mut *lock(&self.slots));
    }
}

impl fmt::Debug for Archives {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut archives = formatter.debug_struct("Archives");
        archives
            .field("suffixes", &self.suffixes)
            .finish_non_exhaustive()
    }
}
