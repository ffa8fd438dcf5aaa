//! The local disk as a remote store would serve it: every call waits first.
//!
//! `slow://` is that backend alone, and `layered://` is the same behind the SDK's layers.
//!
//! | Option | Default | Meaning |
//! |---|---|---|
//! | `delay` | 20 ms | The wait before each call |
//! | `layers` | all | The layers of `layered://`, the innermost first |

#![forbid(unsafe_code)]

use std::fs::{self, File, OpenOptions};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use tf_plugin_sdk::layers::{BlockCache, Continuity, ReadAhead, Retry, StatCache, WriteBuffer};
use tf_plugin_sdk::prelude::*;

export_plugin! { "slow" => Slow::new, "layered" => layered }

fn layered(options: &Options) -> Result<Box<dyn Filesystem>> {
    let all = "retry read_ahead block_cache stat_cache continuity write_buffer";
    let names: Vec<String> = options.fixed("layers", all.split(' ').map(Into::into).collect())?;
    let backend: Box<dyn Filesystem> = Box::new(Slow::new(options)?);
    names.iter().try_fold(backend, |fs, name| match &**name {
        "retry" => Retry::new().wrap(fs, options),
        "read_ahead" => ReadAhead::new().wrap(fs, options),
        "block_cache" => BlockCache::new().wrap(fs, options),
        "stat_cache" => StatCache::new().wrap(fs, options),
        "continuity" => Continuity::new().wrap(fs, options),
        "write_buffer" => WriteBuffer::new().wrap(fs, options),
        _ => Err(Error::invalid_argument(format!("the layers are {all}"))),
    })
}

struct Slow {
    delay: Duration,
}

impl Slow {
    fn new(options: &Options) -> Result<Self> {
        let delay = options.fixed("delay", Duration::from_millis(20))?;
        Ok(Self { delay })
    }

    fn reach<'a>(&self, uri: Uri<'a>) -> Result<&'a Path> {
        sleep(self.delay);
        uri.local_path()
    }

    fn slow(&self, file: File) -> Box<SlowFile> {
        let delay = self.delay;
        Box::new(SlowFile { file, delay })
    }
}

impl Filesystem for Slow {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(fs::metadata(self.reach(uri)?)?.into())
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        let file = File::open(self.reach(uri)?)?;
        if file.metadata()?.is_dir() {
            return Err(Error::is_a_directory(uri));
        }
        Ok(self.slow(file))
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        let describe = |local: fs::DirEntry| {
            let metadata = fs::metadata(local.path()).map(Metadata::from);
            metadata
                .into_iter()
                .fold(local.into(), Entry::with_metadata)
        };
        let entries = fs::read_dir(self.reach(uri)?)?;
        entries.map(|entry| Ok(describe(entry?))).collect()
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(self.slow(File::create(self.reach(uri)?)?))
    }

    fn open_append(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        let path = self.reach(uri)?;
        Ok(self.slow(OpenOptions::new().append(true).create(true).open(path)?))
    }

    fn create_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::create_dir(self.reach(uri)?)?)
    }

    fn delete_file(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::remove_file(self.reach(uri)?)?)
    }

    fn delete_dir(&self, uri: Uri<'_>) -> Result<()> {
        Ok(fs::remove_dir(self.reach(uri)?)?)
    }

    fn rename(&self, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
        Ok(fs::rename(self.reach(from)?, to.local_path()?)?)
    }
}

struct SlowFile {
    file: File,
    delay: Duration,
}

impl RandomAccessFile for SlowFile {
    /// Like the reply to a ranged request, it gives the file's length and version too.
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        sleep(self.delay);
        let end = offset + buf.pread(&self.file, offset)? as u64;
        let metadata = Metadata::from(self.file.metadata()?);
        buf.set_file_len(metadata.len());
        if let Some(version) = metadata.version() {
            buf.set_version(version);
        }
        if end >= metadata.len() {
            buf.set_end_of_file();
        }
        Ok(())
    }
}

impl WritableFile for SlowFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        sleep(self.delay);
        self.file.append(bytes)
    }

    fn tell(&self) -> Result<u64> {
        self.file.tell()
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        self.file.sync()
    }

    fn close(self: Box<Self>) -> Result<()> {
        sleep(self.delay);
        Box::new(self.file).close()
    }
}
