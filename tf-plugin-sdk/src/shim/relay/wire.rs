//! The encoding of requests and replies. Other releases read it, so it never changes.
//!
//! A number is 8 bytes, little-endian. A list or a string starts with its length, and an option or
//! a result with 0 or 1.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::raw::ReadMetadata;
use crate::{Code, DeleteError, Entry, EntryKind, Error, Metadata, Result, UriBuf, Version};

pub(super) trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub(super) fn encode(value: &impl Wire) -> Vec<u8> {
    let mut out = Vec::new();
    value.put(&mut out);
    out
}

/// What follows the value is ignored, so a later release can add to a reply.
pub(super) fn decode<T: Wire>(mut bytes: &[u8]) -> Result<T> {
    let malformed = || Error::new(Code::Internal, "another plugin sent a malformed message");
    T::take(&mut bytes).ok_or_else(malformed)
}

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let bytes;
        (bytes, *input) = input.split_first_chunk()?;
        Some(Self::from_le_bytes(*bytes))
    }
}

impl Wire for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let len = u64::take(input)?.try_into().ok()?;
        input.split_off(..len).map(Vec::from)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        match bool::take(input)? {
            true => T::take(input).map(Some),
            false => Some(None),
        }
    }
}

impl<T: Wire, E: Wire> Wire for Result<T, E> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_ok().put(out);
        match self {
            Ok(value) => value.put(out),
            Err(error) => error.put(out),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        match bool::take(input)? {
            true => T::take(input).map(Ok),
            false => E::take(input).map(Err),
        }
    }
}

macro_rules! tuples {
    ($(($($index:tt $item:ident),*))*) => {$(
        impl<$($item: Wire),*> Wire for ($($item,)*) {
            fn put(&self, _out: &mut Vec<u8>) {
                $(self.$index.put(_out);)*
            }

            fn take(_input: &mut &[u8]) -> Option<Self> {
                Some(($($item::take(_input)?,)*))
            }
        }
    )*};
}

tuples!(()(0 A, 1 B)(0 A, 1 B, 2 C)(0 A, 1 B, 2 C, 3 D));

/// A value that travels as a simpler one.
trait Via: Sized {
    type Form: Wire;
    fn to_form(&self) -> Self::Form;
    fn from_form(form: Self::Form) -> Option<Self>;
}

macro_rules! via {
    ($($value:ty),*) => {$(
        impl Wire for $value {
            fn put(&self, out: &mut Vec<u8>) {
                self.to_form().put(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Self::from_form(Wire::take(input)?)
            }
        }
    )*};
}

via!(bool, String, Duration, SystemTime, Version, Metadata, Entry);
via!(ReadMetadata, Error, DeleteError);

impl Via for bool {
    type Form = u64;

    fn to_form(&self) -> u64 {
        u64::from(*self)
    }

    fn from_form(number: u64) -> Option<Self> {
        Some(number != 0)
    }
}

impl Via for String {
    type Form = Vec<u8>;

    fn to_form(&self) -> Vec<u8> {
        self.as_bytes().into()
    }

    fn from_form(bytes: Vec<u8>) -> Option<Self> {
        Self::from_utf8(bytes).ok()
    }
}

impl Via for Duration {
    type Form = (u64, u64);

    fn to_form(&self) -> Self::Form {
        (self.as_secs(), self.subsec_nanos().into())
    }

    fn from_form((seconds, nanoseconds): Self::Form) -> Option<Self> {
        Self::from_secs(seconds).checked_add(Self::from_nanos(nanoseconds))
    }
}

impl Via for SystemTime {
    /// How long after 1970, or else before.
    type Form = Result<Duration, Duration>;

    fn to_form(&self) -> Self::Form {
        (self.duration_since(UNIX_EPOCH)).map_err(|before| before.duration())
    }

    fn from_form(form: Self::Form) -> Option<Self> {
        match form {
            Ok(after) => UNIX_EPOCH.checked_add(after),
            Err(before) => UNIX_EPOCH.checked_sub(before),
        }
    }
}

impl Via for Version {
    type Form = u64;

    fn to_form(&self) -> u64 {
        self.bits()
    }

    fn from_form(bits: u64) -> Option<Self> {
        Some(Self::from_bits(bits))
    }
}

impl Via for Metadata {
    /// A directory has no length.
    type Form = (Option<u64>, Option<SystemTime>, Option<Version>);

    fn to_form(&self) -> Self::Form {
        let len = (!self.is_dir()).then(|| self.len());
        (len, self.modified(), self.version())
    }

    fn from_form((len, modified, version): Self::Form) -> Option<Self> {
        let metadata = len.map_or_else(Self::dir, Self::file);
        let metadata = modified.into_iter().fold(metadata, Self::with_modified);
        Some(version.into_iter().fold(metadata, Self::with_version))
    }
}

/// A kind travels as its place in here.
const ENTRY_KINDS: [EntryKind; 3] = [EntryKind::File, EntryKind::Directory, EntryKind::Symlink];

fn place_in<T: PartialEq>(table: &[T], value: T) -> u64 {
    table.iter().take_while(|&known| *known != value).count() as u64
}

impl Via for Entry {
    type Form = (Vec<u8>, u64, Option<Metadata>);

    fn to_form(&self) -> Self::Form {
        let kind = place_in(&ENTRY_KINDS, self.kind());
        (self.name().into(), kind, self.metadata().cloned())
    }

    fn from_form((name, kind, metadata): Self::Form) -> Option<Self> {
        let kind = ENTRY_KINDS.get(kind as usize).copied();
        let entry = Self::new(name, kind.unwrap_or(EntryKind::Unknown));
        Some(metadata.into_iter().fold(entry, Self::with_metadata))
    }
}

impl Via for ReadMetadata {
    type Form = (bool, Option<Version>, bool, Option<u64>);

    fn to_form(&self) -> Self::Form {
        (self.end_of_file, self.version, self.is_weak, self.file_len)
    }

    fn from_form((end_of_file, version, is_weak, file_len): Self::Form) -> Option<Self> {
        Some(Self {
            end_of_file,
            version,
            is_weak,
            file_len,
        })
    }
}

/// The kinds that share one code, and that a caller acts on.
const IO_KINDS: [ErrorKind; 3] = [
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::DirectoryNotEmpty,
];

impl Via for Error {
    /// What happened, what it means beyond its code, whether to try again, and the payloads.
    type Form = (
        (u64, String, Option<Vec<u8>>),
        (u64, bool, bool),
        (bool, Option<Duration>),
        Vec<(String, String)>,
    );

    fn to_form(&self) -> Self::Form {
        let uri = self.uri().map(|uri| uri.as_bytes().into());
        let kind = place_in(&IO_KINDS, self.io_kind());
        let owned = |(key, value): (&str, &str)| (key.into(), value.into());
        (
            (self.code() as u64, self.chain(), uri),
            (kind, self.is_missing_store(), self.is_cannot_flush()),
            (self.is_transient(), self.retry_after()),
            self.payloads().map(owned).collect(),
        )
    }

    fn from_form(form: Self::Form) -> Option<Self> {
        let ((code, message, uri), meaning, (is_transient, retry_after), payloads) = form;
        let (kind, is_missing_store, is_cannot_flush) = meaning;
        let code = Code::from_number(code.try_into().ok()?);
        let mut error = match IO_KINDS.get(kind as usize) {
            _ if is_missing_store => Self::missing_store(message),
            _ if is_cannot_flush => Self::cannot_flush(),
            Some(&kind) => Self::from(io::Error::new(kind, message)).with_code(code),
            None => Self::new(code, message),
        };
        if let Some(uri) = uri {
            // A verbatim URI is shown without its query, which may be a signature.
            error = error.at(UriBuf::parse_verbatim(uri).ok()?.as_uri());
        }
        for (key, value) in payloads {
            error = error.with_payload(key, value);
        }
        let error = error.with_transient(is_transient);
        Some(retry_after.into_iter().fold(error, Self::with_retry_after))
    }
}

impl Via for DeleteError {
    type Form = (Error, u64, u64);

    fn to_form(&self) -> Self::Form {
        let error = self.error.clone();
        (error, self.undeleted_files, self.undeleted_dirs)
    }

    fn from_form((error, files, dirs): Self::Form) -> Option<Self> {
        Some(Self::new(error, files, dirs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip<T: Wire>(value: &T) -> T {
        let bytes = encode(value);
        assert!((0..bytes.len()).all(|len| decode::<T>(&bytes[..len]).is_err()));
        decode(&bytes).unwrap()
    }

    #[test]
    fn entries_arrive_as_they_left() {
        let old = Metadata::file(7).with_modified(UNIX_EPOCH - Duration::new(5, 6));
        let entries = vec![
            Entry::file(b"\xff").with_metadata(old.with_version(Version::new("tag"))),
            Entry::dir("d").with_metadata(Metadata::dir().with_modified(SystemTime::now())),
            Entry::new("l", EntryKind::Symlink),
            Entry::new("u", EntryKind::Unknown),
        ];
        assert_eq!(round_trip(&entries), entries);
    }

    #[test]
    fn an_error_keeps_all_that_it_says() {
        let uri = UriBuf::parse_verbatim("web://host/f?secret").unwrap();
        let says = |error: &Error| {
            let marks = (error.is_missing_store(), error.is_cannot_flush());
            let retry = (error.is_transient(), error.retry_after());
            let payloads = format!("{:?}", Vec::from_iter(error.payloads()));
            let kind = (error.code(), error.io_kind());
            (kind, format!("{error:#}"), marks, retry, payloads)
        };
        for error in [
            Error::not_found(uri.as_uri()),
            Error::is_a_directory(uri.as_uri()),
            Error::not_a_directory(uri.as_uri()),
            Error::directory_not_empty(uri.as_uri()),
            Error::missing_store("no such bucket"),
            Error::cannot_flush(),
            Error::unavailable("gave up").with_transient(false),
            Error::new(Code::ResourceExhausted, "busy").with_retry_after(Duration::from_secs(3)),
            Error::data_loss("bad")
                .with_source("why")
                .with_payload("k", "v"),
        ] {
            assert_eq!(says(&round_trip(&error)), says(&error));
        }
    }

    #[test]
    fn the_encoding_is_the_one_that_other_releases_read() {
        let reply: Result<_> = Ok(Metadata::file(3).with_version(Version::from_bits(9)));
        let words = [1_u64, 1, 3, 0, 1, 9];
        assert_eq!(encode(&reply), words.map(u64::to_le_bytes).concat());
    }
}
