//! Turns a filesystem's answers into the forms that TensorFlow expects.

use std::time::{SystemTime, UNIX_EPOCH};

use tf_plugin_sys::TF_FileStatistics;

use crate::{Code, Error, Filesystem, Metadata, Pattern, Result, Uri, defaults};

pub(super) fn statistics(metadata: &Metadata) -> Result<TF_FileStatistics> {
    Ok(TF_FileStatistics {
        length: signed_length(metadata.len())?,
        mtime_nsec: metadata.modified().map_or(0, nanoseconds_since_epoch),
        is_directory: metadata.is_dir(),
    })
}

pub(super) fn signed_length(len: u64) -> Result<i64> {
    let message = || format!("a length of {len} bytes is more than TensorFlow can count");
    i64::try_from(len).map_err(|_| Error::new(Code::Internal, message()))
}

/// Times outside the years 1678 to 2262 become the nearest that fits.
fn nanoseconds_since_epoch(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => i64::try_from(after.as_nanos()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_nanos()).map_or(i64::MIN, |n| -n),
    }
}

/// No override gets the chance to lose a file that is renamed onto itself.
pub(super) fn rename(fs: &dyn Filesystem, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
    match from == to {
        true => fs.stat(from).map(drop),
        false => fs.rename(from, to),
    }
}

pub(super) fn copy(fs: &dyn Filesystem, from: Uri<'_>, to: Uri<'_>) -> Result<()> {
    match from == to {
        true => defaults::stat_file(fs, from).map(drop),
        false => fs.copy(from, to),
    }
}

/// The matches as full URIs, sorted. The host passes them on as they are.
pub(super) fn glob(fs: &dyn Filesystem, pattern: &Pattern) -> Result<Vec<Vec<u8>>> {
    let found = if !pattern.can_match() {
        Vec::new()
    } else if pattern.segments().is_empty() {
        defaults::glob(fs, pattern)?
    } else {
        fs.glob(pattern)?
    };
    let matches = found.into_iter().map(|uri| pattern.respell(uri.as_uri()));
    let mut matches = matches.collect::<Result<Vec<_>>>()?;
    matches.sort_unstable();
    // An object store can hold a key and a prefix with the same name.
    matches.dedup();
    Ok(matches)
}
