//! `sha256://<text>` holds the text's digest, and `sha256://panic` panics.

use ring::digest::{SHA256, digest};
use tf_plugin_sdk::prelude::*;

export_plugin! {
    #[cfg(feature = "sha256")]
    "sha256" => || Ok(Computed(sha256)),
    #[cfg(feature = "thread")]
    "thread" => || Ok(Computed(|_| gettid().to_string().into())),
}

#[cfg(feature = "thread")]
#[allow(unsafe_code)]
unsafe extern "C" {
    safe fn gettid() -> i32;
}

#[cfg_attr(not(feature = "sha256"), allow(dead_code))]
fn sha256(text: &[u8]) -> Vec<u8> {
    assert!(text != b"panic", "asked to");
    digest(&SHA256, text).as_ref().to_vec()
}

struct Computed(fn(&[u8]) -> Vec<u8>);

impl Filesystem for Computed {
    fn stat(&self, uri: Uri<'_>) -> Result<Metadata> {
        Ok(Metadata::file(self.0(uri.authority()).len() as u64))
    }

    fn open_read(&self, uri: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(self.0(uri.authority())))
    }
}
