//! Names and files.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::fs::{File, Metadata};
use std::hash::Hash;
use std::io::{self, ErrorKind};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::windows::fs::{FileExt as _, MetadataExt};
pub use std::os::windows::io::AsHandle as AsFile;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::slice;

const DRIVES: &str =
    "A:/B:/C:/D:/E:/F:/G:/H:/I:/J:/K:/L:/M:/N:/O:/P:/Q:/R:/S:/T:/U:/V:/W:/X:/Y:/Z:/";

pub fn os_str(bytes: &[u8]) -> Option<&OsStr> {
    str::from_utf8(bytes).ok().map(OsStr::new)
}

/// `/C:/data` is `C:/data`, as in a `file` URL.
pub fn local_path(path: &[u8]) -> Option<&Path> {
    let path = match path {
        // Without its slash, a drive would mean its working directory.
        [b'/', drive, b':'] if drive.is_ascii_alphabetic() => {
            &DRIVES.as_bytes()[3 * usize::from(drive.to_ascii_uppercase() - b'A')..][..3]
        }
        [b'/', drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    };
    // A colon would name a hidden stream of another file.
    let names = path
        .strip_prefix(b"/")
        .or(path.get(2..))
        .unwrap_or_default();
    let is_reserved = |byte: &u8| *byte < b' ' || b"<>:\"|?*".contains(byte);
    os_str(path)
        .filter(|_| !names.iter().any(is_reserved))
        .map(Path::new)
}

/// TensorFlow joins names with a backslash here, and other systems must find the same files.
pub fn with_slashes(name: &[u8]) -> Cow<'_, [u8]> {
    let slash = |&byte| if byte == b'\\' { b'/' } else { byte };
    name.iter().map(slash).collect()
}

pub fn fnmatch(pattern: &CStr, name: &[u8]) -> bool {
    let mut pattern = pattern.to_string_lossy().replace("[^", "[!");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    // A bracket that is never closed stands for itself.
    let escaped = |_| glob::Pattern::new(&pattern.replace('[', "[[]"));
    let pattern = glob::Pattern::new(&pattern).or_else(escaped);
    pattern.is_ok_and(|pattern| pattern.matches(&String::from_utf8_lossy(name)))
}

pub fn state_of(file: &Metadata) -> impl Hash + use<> {
    (file.creation_time(), file.last_write_time(), file.len())
}

pub fn pread(file: &impl AsFile, buffer: &mut [MaybeUninit<u8>], offset: u64) -> io::Result<usize> {
    // SAFETY: the handle is only borrowed, since the `File` is never dropped.
    let file =
        ManuallyDrop::new(unsafe { File::from_raw_handle(file.as_handle().as_raw_handle()) });
    let left = file.metadata()?.len().saturating_sub(offset);
    let len = buffer.len().min(left as usize);
    if len == 0 {
        return Ok(0);
    }
    buffer[..len].fill(MaybeUninit::new(0));
    // SAFETY: those bytes are initialised now.
    let buffer = unsafe { slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), len) };
    file.seek_read(buffer, offset)
}

/// Windows reports no delayed write at the close.
pub fn close(file: File) -> io::Result<()> {
    drop(file);
    Ok(())
}

/// Unix's calls at an offset. Here they move the file's position, so don't rely on that.
pub trait FileExt {
    /// Returns how many bytes it read.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Fails if the file ends too soon.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes`.
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(buffer, offset)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let len = buffer.len();
        let read = |done: usize| self.seek_read(&mut buffer[done..], offset + done as u64);
        repeat_for(len, read, ErrorKind::UnexpectedEof)
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let write = |done: usize| self.seek_write(&bytes[done..], offset + done as u64);
        repeat_for(bytes.len(), write, ErrorKind::WriteZero)
    }
}

fn repeat_for(
    len: usize,
    mut step: impl FnMut(usize) -> io::Result<usize>,
    if_stuck: ErrorKind,
) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        match step(done)? {
            0 => return Err(if_stuck.into()),
            count => done += count,
        }
    }
    Ok(())
}
