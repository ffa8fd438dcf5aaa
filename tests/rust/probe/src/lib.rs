//! `probe://<behaviour>/<argument>`: a plugin that fails on request.

#![forbid(unsafe_code)]

mod upload;

use std::io;

use tf_plugin_sdk::Scheme;
use tf_plugin_sdk::prelude::*;

export_plugin! {
    "probe" => Probe::new,
    "posix.probe" => Scheme::alias_of("probe"),
    "probe.broken" => || -> Result<Probe> { panic!("no filesystem today") },
}

struct Probe {
    process: u32,
    words: Live<Vec<String>>,
    numbers: Live<Vec<i64>>,
    ratio: Live<f64>,
}

impl Probe {
    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            process: std::process::id(),
            words: options.live("words", Vec::new())?,
            numbers: options.live("numbers", Vec::new())?,
            ratio: options.live("ratio", 0.0)?,
        })
    }

    fn contents(&self, uri: Uri<'_>) -> Result<Vec<u8>> {
        let (words, numbers, ratio) = (self.words.get(), self.numbers.get(), self.ratio.get());
        match uri.authority() {
            b"options" => Ok(format!("{words:?} {numbers:?} {ratio:?}").into()),
            b"errno" => Err(errno(uri)?.into()),
            b"failing.read" => Ok(vec![0; 100]),
            b"process" => Ok(format!("{:10}", self.process).into()),
            b"no.bucket" => Err(Error::missing_store("the bucket no.bucket does not exist")),
            b"wrong.key" => Err(Error::unauthenticated(format!("bad key for {uri}"))),
            b"panic" => panic!("asked to"),
            b"payload" => Err(Error::unavailable("try later")
                .with_source(io::Error::other("line\0busy"))
                .with_payload("retry-after", "3")),
            b"log" => {
                log::info!("a record at info");
                log::debug!("a record at debug");
                Ok(Vec::new())
            }
            _ => Err(Error::not_found(uri)),
        }
    }
}

fn errno(uri: Uri<'_>) -> Result<io::Error> {
    let number = uri.path_str()?[1..]
        .parse()
        .map_err(Error::invalid_argument)?;
    Ok(io::Error::from_raw_os_error(number))
}

impl Filesystem for Probe {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        if uri.authority() == b"slow" {
            return Ok(std::fs::metadata(uri.path_str()?)?.into());
        }
        Ok(Metadata::file(self.contents(uri)?.len() as u64))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        match uri.authority() {
            b"failing.read" => Ok(Box::new(FailingRead(errno(uri)?.into()))),
            _ => Ok(Box::new(NotForkSafe(self.contents(uri)?))),
        }
    }

    fn list(&self, uri: Uri<'_>) -> Result<Vec<Entry>> {
        self.contents(uri).and(Err(Error::not_a_directory(uri)))
    }

    fn open_write(&self, uri: Uri<'_>) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(upload::Upload::new(uri)?))
    }
}

struct FailingRead(Error);

impl RandomAccessFile for FailingRead {
    fn read_at(&self, _: u64, _: &mut ReadBuf<'_>) -> Result<()> {
        Err(self.0.clone())
    }
}

struct NotForkSafe(Vec<u8>);

impl RandomAccessFile for NotForkSafe {
    fn read_at(&self, offset: u64, buf: &mut ReadBuf<'_>) -> Result<()> {
        self.0.read_at(offset, buf)
    }
}
