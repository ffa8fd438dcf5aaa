//! The filesystem. Each method hands its result to [`report`], which may lie about it.

use std::sync::Arc;

use tf_plugin_sdk::defaults;
use tf_plugin_sdk::prelude::*;

use crate::bugs::{self, report};
use crate::client::Client;
use crate::server::PAGE;

#[derive(Clone, Default)]
pub struct Toy(Arc<Client>);

impl Toy {
    fn ask(&self, method: &str, uri: Uri) -> Result<Vec<u8>> {
        self.0.request(method, uri, 0, &[])
    }

    fn put(&self, uri: Uri, bytes: &[u8]) -> Result<()> {
        self.0.request("PUT", uri, 0, bytes).map(drop)
    }

    fn metadata(&self, uri: Uri) -> Result<Metadata> {
        let size = String::from_utf8_lossy(&self.ask("STAT", uri)?).parse();
        Ok(size.map_or_else(|_| Metadata::dir(), Metadata::file))
    }

    fn entries(&self, uri: Uri) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            let start = entries.len();
            let page = match self.0.request("LIST", uri, start as u64, &[]) {
                Err(_) if start > 0 && bugs::has("drops_later_pages") => Vec::new(),
                page => page?,
            };
            let entry = |line: &str| line.strip_suffix('/').map_or(Entry::file(line), Entry::dir);
            entries.extend(String::from_utf8_lossy(&page).lines().map(entry));
            if entries.len() - start < PAGE {
                return Ok(entries);
            }
        }
    }

    fn move_file(&self, from: Uri, to: Uri) -> Result<()> {
        let bytes = self.ask("GET", from)?;
        let stored = self.put(to, &bytes);
        if stored.is_ok() || bugs::has("deletes_after_a_failed_copy") {
            self.ask("DELETE", from)?;
        }
        stored
    }

    fn move_any(&self, from: Uri, to: Uri) -> Result<()> {
        if !self.metadata(from)?.is_dir() {
            return self.move_file(from, to);
        }
        self.ask("MKDIR", to)?;
        for entry in self.entries(from)? {
            let [from, to] = [from, to].map(|it| it.join(entry.name()));
            self.move_file(from.as_uri(), to.as_uri())?;
        }
        self.ask("RMDIR", from).map(drop)
    }

    fn open(&self, uri: Uri, bytes: Vec<u8>, method: &'static str) -> Box<File> {
        Box::new(File {
            toy: self.clone(),
            uri: uri.to_buf(),
            bytes,
            method,
        })
    }
}

impl Filesystem for Toy {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        report("stat", self.metadata(uri), || Metadata::file(0))
    }

    fn exists(&self, uri: Uri<'_>) -> Result<()> {
        report("exists", self.metadata(uri).map(drop), || ())
    }

    fn is_dir(&self, uri: Uri<'_>) -> Result<bool> {
        report("is_dir", self.metadata(uri).map(|it| it.is_dir()), || false)
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        self.metadata(uri)?;
        Ok(self.open(uri, Vec::new(), "read"))
    }

    fn open_region(&self, uri: Uri<'_>) -> Result<Box<dyn MemoryRegion>> {
        let bytes = report("region", self.ask("GET", uri), || vec![0; 3000])?;
        Ok(self.open(uri, bytes, "region"))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        report("list", self.entries(uri), Vec::new)
    }

    fn glob(&self, pattern: &Pattern) -> Result<Vec<UriBuf>> {
        report("glob", defaults::glob(self, pattern), Vec::new)
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.open(uri, Vec::new(), "write"))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        if bugs::has("repeats_an_append") {
            return Ok(self.open(uri, Vec::new(), "blind_append"));
        }
        let bytes = match self.ask("GET", uri) {
            Err(error) if error.code() == Code::NotFound => Vec::new(),
            Err(_) if bugs::has("appends_to_nothing_if_unreadable") => Vec::new(),
            bytes => bytes?,
        };
        if bugs::has("empties_the_file_before_appending") {
            self.put(uri, &[])?;
        }
        Ok(self.open(uri, bytes, "append"))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        report("create_dir", self.ask("MKDIR", uri).map(drop), || ())
    }

    fn create_dir_all(&self, uri: Uri<'_>) -> Result<()> {
        report("create_dir_all", defaults::create_dir_all(self, uri), || ())
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        report("delete_file", self.ask("DELETE", uri).map(drop), || ())
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        report("delete_dir", self.ask("RMDIR", uri).map(drop), || ())
    }

    fn delete_all(&self, uri: Uri<'_>) -> Result<(), DeleteError> {
        let deleted = defaults::delete_all(self, uri).map_err(Error::from);
        Ok(report("delete_all", deleted, || ())?)
    }

    fn copy(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        let copied = self.ask("GET", from).and_then(|bytes| self.put(to, &bytes));
        report("copy", copied, || ())
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        report("rename", self.move_any(from, to), || ())
    }

    fn flush_caches(&self) {
        self.0.start_timing_out();
    }
}

/// A reader, a writer or a region.
struct File {
    toy: Toy,
    uri: UriBuf,
    bytes: Vec<u8>,
    /// The name under which it may lie.
    method: &'static str,
}

impl File {
    fn store(&self, method: &str) -> Result<()> {
        let verb = if method == "blind_append" {
            "APPEND"
        } else {
            "PUT"
        };
        let stored = (self.toy.0).request(verb, self.uri.as_uri(), 0, &self.bytes);
        report(method, stored.map(drop), || ())
    }
}

impl RandomAccessFile for File {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        let rest = self.toy.0.request("GET", self.uri.as_uri(), offset, &[]);
        let rest = report(self.method, rest, Vec::new)?;
        if buf.put(&rest) == rest.len() {
            buf.set_end_of_file();
        }
        Ok(())
    }
}

impl MemoryRegion for File {
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl WritableFile for File {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn tell(&self) -> Result<u64> {
        Ok(self.bytes.len() as u64)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.store("sync")
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.store(self.method)
    }
}
