//! The library that serves a scheme, as a filesystem.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::answers::Request;
use super::table::{Handle, Table};
use super::wire::{self, Wire};
use crate::raw::Inherited;
use crate::shim::control::{CONTROL, Control};
use crate::{
    Code, DeleteError, Entry, Error, Filesystem, Metadata, Pattern, RandomAccessFile, ReadBuf,
    Result, Uri, UriBuf, WritableFile,
};

/// The libraries that the last search found. A forked child has the same ones.
static LIBRARIES: LazyLock<Inherited<Vec<&'static Control>>> =
    LazyLock::new(|| Inherited::new(Vec::new()));

#[derive(Clone, Copy)]
pub(crate) struct Peer(&'static Table);

impl Peer {
    /// A miss is never remembered, since a plugin may be loaded at any time.
    pub fn serving(scheme: &str) -> Result<Self> {
        let schemes = |library: &Control| library.ask(&[b"schemes"]).unwrap_or_default();
        let find = |libraries: &[&'static Control]| {
            // Ours exports no symbol if it is linked into a test.
            let mut libraries = libraries.iter().copied().chain([&CONTROL]);
            libraries.find(|library| schemes(library).iter().any(|it| it == scheme.as_bytes()))
        };
        let known = LIBRARIES.lock().clone();
        if let Some(library) = find(&known) {
            return Ok(Self(&library.relay));
        }
        let loaded = Control::loaded();
        LIBRARIES.lock().set(loaded.clone());
        if let Some(library) = find(&loaded) {
            return Ok(Self(&library.relay));
        }
        let names = loaded.into_iter().flat_map(schemes);
        let names = names.map(|name| format!(", {}://", String::from_utf8_lossy(&name)));
        let names = String::from_iter(BTreeSet::from_iter(names));
        Err(Error::unimplemented(format!(
            "a plugin cannot reach {scheme}://, only local files and the schemes of loaded plugins \
             that are built on the tf-plugin SDK (now file://{names}). If such a plugin serves \
             it, import that plugin too"
        )))
    }

    fn send<T: Wire>(
        self,
        operation: &str,
        uri: Uri<'_>,
        more: Vec<Vec<u8>>,
    ) -> Result<(T, Option<Handle>)> {
        let request: Request = (operation.into(), uri.as_bytes().into(), more);
        self.0.on_names(&wire::encode(&request))
    }

    fn ask<T: Wire>(self, operation: &str, uri: Uri<'_>) -> Result<T> {
        Ok(self.send(operation, uri, Vec::new())?.0)
    }

    fn between(self, operation: &str, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let ((), _) = self.send(operation, from, vec![to.as_bytes().into()])?;
        Ok(())
    }

    fn open(self, operation: &str, uri: Uri<'_>) -> Result<Box<Handle>> {
        let ((), handle) = self.send(operation, uri, Vec::new())?;
        let missing = || Error::new(Code::Internal, "another plugin opened no file");
        handle.map(Box::new).ok_or_else(missing)
    }
}

impl Filesystem for Peer {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        self.ask("stat", uri)
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        self.ask("exists", uri)
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        self.ask("is_dir", uri)
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.ask("list", uri)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(self.open("open_read", uri)?)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.open("open_write", uri)?)
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.open("open_append", uri)?)
    }

    fn publishes_on_close(&self, uri: Uri<'_>) -> bool {
        self.ask("publishes_on_close", uri).unwrap_or(false)
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.ask("create_dir", uri)
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        self.ask("create_dir_all", uri)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        self.ask("delete_file", uri)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        self.ask("delete_dir", uri)
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        self.ask("delete_all", uri)?
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.between("copy", from, to)
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        self.between("rename", from, to)
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        let (paths, _): (Vec<Vec<u8>>, _) =
            self.send("glob", pattern.base(), pattern.segment_texts())?;
        Ok(paths.iter().map(|path| pattern.match_at(path)).collect())
    }
}

impl RandomAccessFile for Handle {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        self.read(offset, buf)
    }

    /// The other library opens the file again for a child, if it needs to.
    fn is_fork_safe(&self) -> bool {
        true
    }
}

impl WritableFile for Handle {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.write("append", bytes)
    }

    fn tell(&self) -> Result<u64> {
        self.write("tell", &[])
    }

    fn flush(&mut self) -> Result<()> {
        self.write("flush", &[])
    }

    fn sync(&mut self) -> Result<()> {
        self.write("sync", &[])
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.write("close", &[])
    }
}
