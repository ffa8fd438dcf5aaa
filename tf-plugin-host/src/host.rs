//! The mock host: TensorFlow's `Env`, which routes each URI to a registered filesystem.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::{env, fmt, thread};

use crate::os;
use crate::raw::call::{Monitor, Observer};
use crate::raw::symbols::Built;
use crate::raw::{self, Slot};
use crate::{
    Code, Error, Layout, Plugin, Reader, Region, Reply, Result, Setting, Stat, Undeleted,
    Violation, Writer, defaults, uri,
};

/// A stand-in for TensorFlow that registers plugins and calls them as TensorFlow does.
///
/// Every method takes full URIs and gives the answer that TensorFlow would give, using
/// TensorFlow's defaults where a slot is null. Unlike TensorFlow, the host has no local filesystem.
///
/// # Panics
///
/// The host also watches for [`Violation`]s. Dropping it panics if there are any that
/// [`take_violations`](Self::take_violations) has not collected, so that no test overlooks one.
pub struct Host {
    layout: Layout,
    filesystems: BTreeMap<String, raw::Filesystem>,
    monitor: Arc<Monitor>,
}

impl Host {
    /// A host with no plugins, which imitates the TensorFlow releases that have `layout`.
    pub fn new(layout: Layout) -> Self {
        Self::observed(layout, None)
    }

    pub(crate) fn observed(layout: Layout, observer: Option<Observer>) -> Self {
        Self {
            layout,
            filesystems: BTreeMap::new(),
            monitor: Arc::new(Monitor::new(observer)),
        }
    }

    /// A host of the newest layout, with `plugin` registered.
    pub fn load(plugin: impl Into<Plugin>) -> Result<Self> {
        let mut host = Self::new(Layout::default());
        host.register(plugin)?;
        Ok(host)
    }

    /// Registers each scheme of `plugin` that passes TensorFlow's checks.
    ///
    /// One bad scheme does not stop the others, and the first error is returned. A scheme that is
    /// taken gets `init`, then `cleanup`, then ALREADY_EXISTS. In a process that has a real
    /// TensorFlow, as inside a plugin, this is an error.
    pub fn register(&mut self, plugin: impl Into<Plugin>) -> Result<()> {
        self.register_built(&plugin.into().build()?)
    }

    pub(crate) fn register_built(&mut self, plugin: &Built) -> Result<()> {
        let entry = raw::symbols::entry_point(plugin)?;
        raw::registration::register(entry, self.layout, &self.monitor, |scheme, filesystem| {
            if is_built_in(&scheme) || self.filesystems.contains_key(&scheme) {
                let message = format!("the scheme {scheme:?} is already registered");
                return Err(Error::new(Code::AlreadyExists, message));
            }
            self.filesystems.insert(scheme, filesystem);
            Ok(())
        })
    }

    /// The registered schemes, sorted.
    pub fn schemes(&self) -> Vec<&str> {
        self.filesystems.keys().map(String::as_str).collect()
    }

    /// The slots of one scheme, to call one at a time.
    pub fn raw(&self, scheme: &str) -> Result<&raw::Filesystem> {
        self.filesystems.get(scheme).ok_or_else(|| {
            let message = format!("no scheme {scheme:?} among {:?}", self.schemes());
            Error::new(Code::Unimplemented, message)
        })
    }

    /// Returns the violations seen so far, and forgets them.
    pub fn take_violations(&self) -> Vec<Violation> {
        self.monitor.take_violations()
    }

    /// The path that the plugin receives for `uri`.
    pub fn translate(&self, uri: impl AsRef<OsStr>) -> Result<OsString> {
        translate(self.route(uri.as_ref())?, uri.as_ref())
    }

    /// Reads a whole file as `tf.io.read_file` does: opens it, and reads 1 MiB at a time until the
    /// end. It never asks for the size.
    pub fn read(&self, uri: impl AsRef<OsStr>) -> Result<Vec<u8>> {
        const BUFFER: usize = 1 << 20;
        let (reader, mut contents) = (self.open_read(uri)?, Vec::new());
        loop {
            let piece = reader.read_at(contents.len() as u64, BUFFER)?;
            contents.extend_from_slice(&piece);
            if piece.len() < BUFFER {
                return Ok(contents);
            }
        }
    }

    /// Reads a whole file as C++'s `ReadFileToString` does: asks for its size, opens it, and reads
    /// that much at once.
    ///
    /// A file that turns out shorter gives OUT_OF_RANGE up to 2.21, and its bytes from 2.22.
    pub fn read_file_to_string(&self, uri: impl AsRef<OsStr>) -> Result<Vec<u8>> {
        let size = self.file_size(&uri)? as usize;
        let reader = self.open_read(&uri)?;
        match self.layout {
            Layout::V2_21 => reader.read(0, size).into_result(),
            Layout::V2_22 => reader.read_at(0, size),
        }
    }

    /// Replaces a file's contents as `tf.io.write_file` does: open, append, close.
    pub fn write(&self, uri: impl AsRef<OsStr>, contents: impl AsRef<[u8]>) -> Result<()> {
        let mut writer = self.open_write(uri)?;
        writer.append(contents)?;
        writer.close()
    }

    /// Opens a file for reading.
    pub fn open_read(&self, uri: impl AsRef<OsStr>) -> Result<Reader> {
        let (filesystem, path) = self.resolve(Slot::NewRandomAccessFile, &uri)?;
        filesystem.new_random_access_file(path)
    }

    /// Creates or empties a file, and opens it for writing.
    pub fn open_write(&self, uri: impl AsRef<OsStr>) -> Result<Writer> {
        let (filesystem, path) = self.resolve(Slot::NewWritableFile, &uri)?;
        filesystem.new_writable_file(path)
    }

    /// Opens a file for writing at its end.
    pub fn open_append(&self, uri: impl AsRef<OsStr>) -> Result<Writer> {
        let (filesystem, path) = self.resolve(Slot::NewAppendableFile, &uri)?;
        filesystem.new_appendable_file(path)
    }

    /// Maps a whole file into memory.
    pub fn open_region(&self, uri: impl AsRef<OsStr>) -> Result<Region> {
        let (filesystem, path) = self.resolve(Slot::NewReadOnlyMemoryRegionFromFile, &uri)?;
        filesystem.new_read_only_memory_region_from_file(path)
    }

    /// OK if the path exists, and usually NOT_FOUND if it does not.
    pub fn path_exists(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        let (filesystem, path) = self.resolve(Slot::PathExists, &uri)?;
        filesystem.path_exists(path)
    }

    /// Whether the path exists, as `gfile.exists` has it: only NOT_FOUND means false.
    pub fn exists(&self, uri: impl AsRef<OsStr>) -> Result<bool> {
        match self.path_exists(uri) {
            Err(error) if error.code() == Code::NotFound => Ok(false),
            status => status.map(|()| true),
        }
    }

    /// Whether every path exists, asked without a list of statuses.
    pub fn all_exist(&self, uris: &[impl AsRef<OsStr>]) -> bool {
        defaults::paths_exist(self, uris, false).0
    }

    /// Whether every path exists, and the status of each.
    pub fn paths_exist(&self, uris: &[impl AsRef<OsStr>]) -> (bool, Vec<Result<()>>) {
        defaults::paths_exist(self, uris, true)
    }

    /// The size, time and kind of a path.
    pub fn stat(&self, uri: impl AsRef<OsStr>) -> Result<Stat> {
        let (filesystem, path) = self.resolve(Slot::Stat, &uri)?;
        filesystem.stat(path)
    }

    /// OK for a directory and FAILED_PRECONDITION for a file. The slot's boolean is ignored.
    pub fn is_directory(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        match self.optional(Slot::IsDirectory, &uri)? {
            Some((filesystem, path)) => filesystem.is_directory(path).status,
            None => defaults::is_directory(self, uri.as_ref()),
        }
    }

    /// The size of a file.
    pub fn file_size(&self, uri: impl AsRef<OsStr>) -> Result<u64> {
        match self.optional(Slot::GetFileSize, &uri)? {
            Some((filesystem, path)) => filesystem.get_file_size(path),
            None => defaults::file_size(self, uri.as_ref()),
        }
    }

    /// The names in a directory, sorted. [`raw`](Self::raw) shows the plugin's own order.
    pub fn list(&self, uri: impl AsRef<OsStr>) -> Result<Vec<OsString>> {
        self.children(uri.as_ref()).into_result().map(sorted)
    }

    pub(crate) fn children(&self, uri: &OsStr) -> Reply<Vec<OsString>> {
        match self.resolve(Slot::GetChildren, &uri) {
            Ok((filesystem, path)) => filesystem.get_children(path),
            Err(error) => raw::failed(error),
        }
    }

    /// The URIs that match `pattern`, sorted. TensorFlow's default hides every error.
    pub fn glob(&self, pattern: impl AsRef<OsStr>) -> Result<Vec<OsString>> {
        let pattern = pattern.as_ref();
        let filesystem = self.route(pattern)?;
        Ok(sorted(if filesystem.has(Slot::GetMatchingPaths) {
            filesystem.get_matching_paths(pattern).into_result()?
        } else {
            defaults::glob(self, pattern.as_encoded_bytes())
        }))
    }

    /// Creates one directory.
    pub fn create_dir(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        let (filesystem, path) = self.resolve(Slot::CreateDir, &uri)?;
        filesystem.create_dir(path)
    }

    /// Creates a directory and its missing ancestors.
    pub fn create_dir_all(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        match self.optional(Slot::RecursivelyCreateDir, &uri)? {
            Some((filesystem, path)) => filesystem.recursively_create_dir(path),
            None => defaults::create_dir_all(self, uri.as_ref().as_encoded_bytes()),
        }
    }

    /// Deletes a file.
    pub fn delete_file(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        let (filesystem, path) = self.resolve(Slot::DeleteFile, &uri)?;
        filesystem.delete_file(path)
    }

    /// Deletes an empty directory.
    pub fn delete_dir(&self, uri: impl AsRef<OsStr>) -> Result<()> {
        let (filesystem, path) = self.resolve(Slot::DeleteDir, &uri)?;
        filesystem.delete_dir(path)
    }

    /// Deletes a path and everything beneath it, and counts what was left.
    pub fn delete_all(&self, uri: impl AsRef<OsStr>) -> Reply<Undeleted> {
        match self.optional(Slot::DeleteRecursively, &uri) {
            Ok(Some((filesystem, path))) => filesystem.delete_recursively(path),
            Ok(None) => defaults::delete_all(self, uri.as_ref()),
            Err(error) => raw::failed(error),
        }
    }

    /// Renames within one scheme. TensorFlow's default copies, then deletes the source.
    pub fn rename(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> Result<()> {
        let (from, to) = (from.as_ref(), to.as_ref());
        if !self.share_a_scheme(from, to)? {
            let message = format!("cannot rename {from:?} to {to:?}: the schemes differ");
            return Err(Error::new(Code::Unimplemented, message));
        }
        match self.optional(Slot::RenameFile, &from)? {
            Some((filesystem, path)) => filesystem.rename_file(path, translate(filesystem, to)?),
            None => self.copy(from, to).and_then(|()| self.delete_file(from)),
        }
    }

    /// Copies a file. Between two schemes, the host always reads and writes the bytes itself.
    pub fn copy(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> Result<()> {
        let (from, to) = (from.as_ref(), to.as_ref());
        if self.share_a_scheme(from, to)?
            && let Some((filesystem, path)) = self.optional(Slot::CopyFile, &from)?
        {
            return filesystem.copy_file(path, translate(filesystem, to)?);
        }
        defaults::copy(self, from, to)
    }

    /// Asks every scheme to drop what it has cached.
    pub fn flush_caches(&self) {
        self.filesystems
            .values()
            .for_each(raw::Filesystem::flush_caches);
    }

    /// Sets an option as `Env::SetOption` does.
    pub fn set_option(&self, scheme: &str, name: &str, value: impl Into<Setting>) -> Result<()> {
        let (filesystem, value) = (self.raw(scheme)?, value.into());
        if filesystem.has(Slot::SetFilesystemConfiguration) && value.len() == 0 {
            let message = format!("the option {name} needs at least one value");
            return Err(Error::new(Code::InvalidArgument, message));
        }
        filesystem.set_filesystem_configuration(&[(name, value)])
    }

    /// Records a fault that would trap TensorFlow in a loop, and gives an error to end it with.
    pub(crate) fn endless(&self, call: String, problem: &str) -> Error {
        let problem = format!("{problem}, so TensorFlow would loop forever");
        let violation = Violation { call, problem };
        let error = Error::new(Code::Internal, violation.to_string());
        self.monitor.record(violation);
        error
    }

    pub(crate) fn route(&self, uri: &OsStr) -> Result<&raw::Filesystem> {
        self.raw(&String::from_utf8_lossy(uri::scheme(
            uri.as_encoded_bytes(),
        )))
    }

    fn share_a_scheme(&self, first: &OsStr, second: &OsStr) -> Result<bool> {
        Ok(std::ptr::eq(self.route(first)?, self.route(second)?))
    }

    /// The filesystem and translated path, or `None` if the slot is null.
    fn optional(
        &self,
        slot: Slot,
        uri: &impl AsRef<OsStr>,
    ) -> Result<Option<(&raw::Filesystem, OsString)>> {
        let filesystem = self.route(uri.as_ref())?;
        if !filesystem.has(slot) {
            return Ok(None);
        }
        Ok(Some((filesystem, translate(filesystem, uri.as_ref())?)))
    }

    fn resolve(&self, slot: Slot, uri: &impl AsRef<OsStr>) -> Result<(&raw::Filesystem, OsString)> {
        self.optional(slot, uri)?.ok_or_else(|| slot.is_null())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let violations = self.take_violations();
        if !violations.is_empty() && !thread::panicking() {
            let lines: Vec<_> = violations.iter().map(Violation::to_string).collect();
            panic!("the plugin broke its contract:\n{}", lines.join("\n"));
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("layout", &self.layout)
            .field("schemes", &self.schemes())
            .finish_non_exhaustive()
    }
}

fn translate(filesystem: &raw::Filesystem, uri: &OsStr) -> Result<OsString> {
    if filesystem.has(Slot::TranslateName) {
        filesystem.translate_name(uri)
    } else {
        Ok(os::os_string(uri::translate(uri.as_encoded_bytes())))
    }
}

fn is_built_in(scheme: &str) -> bool {
    let modular = env::var("TF_USE_MODULAR_FILESYSTEM").unwrap_or_default();
    let frees_gs = modular == "1" || modular.eq_ignore_ascii_case("true");
    matches!(scheme, "" | "file" | "ram") || (scheme == "gs" && !frees_gs)
}

fn sorted(mut names: Vec<OsString>) -> Vec<OsString> {
    names.sort();
    names
}
