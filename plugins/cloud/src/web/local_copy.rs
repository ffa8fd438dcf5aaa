//! A whole file in an unnamed temporary file, for a server that cannot give ranges of it.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use futures::stream::{self, TryStreamExt};
use tf_plugin_remote::prelude::*;
use tf_plugin_sdk::ReadBuf;

use super::reply::{self, Reply};

const CHUNK: u64 = 256 << 10;

pub struct LocalCopy {
    file: File,
    object: Object,
    validator: String,
}

impl LocalCopy {
    /// Downloads a reply of 200. If its bytes are those of `earlier`, that is the result, so that
    /// another mirror's ETag does not pass for another version.
    pub async fn of(mut reply: Reply, mut earlier: Option<Arc<Self>>) -> Result<Arc<Self>> {
        let (mut file, mut len) = (tempfile::tempfile().map_err(unusable)?, 0);
        while let Some(chunk) = reply.body_mut().try_next().await? {
            file.write_all(&chunk).map_err(unusable)?;
            let range = len..len + chunk.len() as u64;
            len = range.end;
            earlier = earlier.filter(|copy| copy.bytes(range).is_ok_and(|bytes| bytes == chunk));
        }
        let (object, validator) = (
            reply::object(&reply, len),
            reply::validator(&reply).to_owned(),
        );
        let earlier = earlier.filter(|copy| copy.len() == len);
        Ok(earlier.unwrap_or_else(|| {
            Arc::new(Self {
                file,
                object,
                validator,
            })
        }))
    }

    pub fn len(&self) -> u64 {
        self.object.len()
    }

    /// With neither a length nor a validator to compare, the copy stands.
    pub fn is_current(&self, reply: &Reply) -> bool {
        let len = reply::placement(reply).ok().and_then(|(_, len)| len);
        self.validator == reply::validator(reply) && len.is_none_or(|len| len == self.len())
    }

    pub fn read(self: &Arc<Self>, range: Range<u64>) -> Download {
        let (copy, end) = (Arc::clone(self), range.end.min(self.len()));
        let starts = (range.start..end).step_by(CHUNK as usize);
        let chunks = starts.map(move |start| copy.bytes(start..end.min(start + CHUNK)));
        Download::new(self.object.clone(), range.start, stream::iter(chunks))
    }

    fn bytes(&self, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let mut buf = ReadBuf::new(&mut bytes);
        while buf.remaining() > 0 {
            let offset = range.end - buf.remaining() as u64;
            if buf.pread(&self.file, offset).map_err(unusable)? == 0 {
                return Err(unusable(io::ErrorKind::UnexpectedEof.into()));
            }
        }
        Ok(bytes.into())
    }
}

/// Keeps a missing or forbidden `TMPDIR` from reading as a verdict on the remote file.
fn unusable(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!("cannot keep a copy of the file in {}", folder.display());
    Error::new(Code::ResourceExhausted, message).with_source(cause)
}
