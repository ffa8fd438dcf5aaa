//! The names that TensorFlow passes to a filesystem.

mod convert;
mod display;

use std::path::Path;

pub(crate) use self::display::Printable;
use self::display::hide_query;
use crate::raw::os;
use crate::{Error, Result};

/// A name of the form `scheme://authority/path`.
///
/// A URI is bytes, as a file name is. It is never percent-decoded, and `?` and `#` are ordinary
/// characters. The path is clean: it starts with `/` and has no empty, `.` or `..` segment and no
/// trailing slash. A scheme can ask for [verbatim URIs](crate::Scheme::verbatim_uris) instead.
///
/// `Display` is for messages. It escapes what is not printable UTF-8, and hides the parts that can
/// hold a secret: user information before an `@` in the authority, and a verbatim URI's query.
///
/// ```
/// use tf_plugin_sdk::UriBuf;
///
/// let name = UriBuf::parse("s3://bucket//runs/old/../7/")?;
/// let uri = name.as_uri();
/// assert_eq!(uri.authority(), b"bucket");
/// assert_eq!(uri.path(), b"/runs/7");
/// assert_eq!(uri.join("model").to_string(), "s3://bucket/runs/7/model");
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Uri<'a> {
    bytes: &'a [u8],
    shape: Shape,
}

/// An owned [`Uri`].
///
/// Both compare and hash as their bytes, so a map with these keys can be searched with
/// `map.get(uri.as_bytes())`.
#[derive(Clone)]
pub struct UriBuf {
    bytes: Vec<u8>,
    shape: Shape,
}

#[derive(Clone, Copy)]
struct Shape {
    authority_start: usize,
    path_start: usize,
    verbatim: bool,
}

const SEPARATOR: &[u8] = b"://";

impl<'a> Uri<'a> {
    /// The whole URI.
    pub fn as_bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The part before `://`.
    pub fn scheme(self) -> &'a str {
        let scheme = &self.bytes[..self.shape.authority_start - SEPARATOR.len()];
        str::from_utf8(scheme).expect("parsing admits only ASCII schemes")
    }

    /// The part between `://` and the path, such as a host or a bucket. It can be empty.
    pub fn authority(self) -> &'a [u8] {
        &self.bytes[self.shape.authority_start..self.shape.path_start]
    }

    /// Everything after the authority. The root is `/`.
    pub fn path(self) -> &'a [u8] {
        &self.bytes[self.shape.path_start..]
    }

    /// The whole URI as text, or `INVALID_ARGUMENT` if it is not UTF-8.
    pub fn to_str(self) -> Result<&'a str> {
        self.text(self.bytes)
    }

    /// The authority as text, or `INVALID_ARGUMENT` if it is not UTF-8.
    pub fn authority_str(self) -> Result<&'a str> {
        self.text(self.authority())
    }

    /// The path as text, or `INVALID_ARGUMENT` if it is not UTF-8.
    pub fn path_str(self) -> Result<&'a str> {
        self.text(self.path())
    }

    fn text(self, part: &'a [u8]) -> Result<&'a str> {
        str::from_utf8(part).map_err(|_| Error::invalid_argument("the name is not UTF-8").at(self))
    }

    /// The path, for a scheme whose paths are those of this machine.
    ///
    /// `scheme://tmp/x` has the authority `tmp` and the path `/x`, which is rarely what was meant.
    /// So a URI with an authority is `INVALID_ARGUMENT`, and the message shows the right spelling.
    /// On Windows, `scheme:///C:/data` is `C:/data`.
    pub fn local_path(self) -> Result<&'a Path> {
        if self.authority().is_empty() {
            let refusal = || Error::invalid_argument("this system allows no such name").at(self);
            return os::local_path(self.path()).ok_or_else(refusal);
        }
        let (scheme, rest) = (self.scheme(), self.to_string());
        let rest = rest[self.shape.authority_start..].trim_end_matches('/');
        let message = format!("a local path needs three slashes and no host: {scheme}:///{rest}");
        Err(Error::invalid_argument(message).at(self))
    }

    /// Whether the path has no segments.
    pub fn is_root(self) -> bool {
        self.segments().next().is_none()
    }

    /// The names in the path, from the root down.
    pub fn segments(self) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        let segments = self.path().split(|&byte| byte == b'/');
        segments.filter(|segment| !segment.is_empty())
    }

    /// The last segment. The root has none.
    pub fn file_name(self) -> Option<&'a [u8]> {
        self.segments().next_back()
    }

    /// The directory that holds this name. The root has none.
    pub fn parent(self) -> Option<Self> {
        let path = self.path();
        let last = path.iter().rposition(|&byte| byte != b'/')?;
        let slash = path[..last].iter().rposition(|&byte| byte == b'/')?;
        let bytes = &self.bytes[..self.shape.path_start + slash.max(1)];
        Some(Self { bytes, ..self })
    }

    /// This URI, then its parent, and so on up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |uri| uri.parent())
    }

    /// Whether this is `directory` or lies beneath it. `/run-10` does not start with `/run-1`.
    pub fn starts_with(self, directory: Uri<'_>) -> bool {
        let rest = self.bytes.strip_prefix(directory.bytes);
        rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || directory.bytes.ends_with(b"/"))
    }

    /// Appends a relative path, which is cleaned unless this URI is verbatim.
    ///
    /// `..` can lead above `self`. For a name that you do not trust, check the result with
    /// [`starts_with`](Self::starts_with).
    pub fn join(self, relative: impl AsRef<[u8]>) -> UriBuf {
        let relative = relative.as_ref();
        let mut bytes = Vec::with_capacity(self.bytes.len() + 1 + relative.len());
        bytes.extend_from_slice(self.bytes);
        let mut joined = UriBuf {
            bytes,
            shape: self.shape,
        };
        if self.shape.verbatim {
            joined.push_segment(relative);
        } else {
            joined.push_cleaned(relative);
        }
        joined
    }

    /// Parses another URI, which is verbatim if this one is.
    pub(crate) fn parse_alike(self, text: &[u8]) -> Result<UriBuf> {
        match self.shape.verbatim {
            true => UriBuf::parse_verbatim(text),
            false => UriBuf::parse(text),
        }
    }

    /// An owned copy.
    pub fn to_buf(self) -> UriBuf {
        UriBuf {
            bytes: self.bytes.to_vec(),
            shape: self.shape,
        }
    }
}

impl UriBuf {
    /// Parses a URI and cleans its path, as the SDK does with the names that TensorFlow passes.
    ///
    /// Text that does not start with `scheme://` is `INVALID_ARGUMENT`.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        let text = text.as_ref();
        let shape = Shape::of(text, false)?;
        let (origin, path) = text.split_at(shape.path_start);
        let mut bytes = Vec::with_capacity(text.len() + 1);
        bytes.extend_from_slice(origin);
        bytes.push(b'/');
        let mut uri = Self { bytes, shape };
        uri.push_cleaned(path);
        Ok(uri)
    }

    /// Parses a URI and keeps every byte, as the SDK does for a scheme with
    /// [verbatim URIs](crate::Scheme::verbatim_uris). The path includes the query and can be empty.
    pub fn parse_verbatim(text: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = text.as_ref().to_vec();
        let shape = Shape::of(&bytes, true)?;
        Ok(Self { bytes, shape })
    }

    /// Borrows the URI.
    pub fn as_uri(&self) -> Uri<'_> {
        Uri {
            bytes: &self.bytes,
            shape: self.shape,
        }
    }

    fn push_cleaned(&mut self, path: &[u8]) {
        for segment in path.split(|&byte| byte == b'/') {
            match segment {
                b"" | b"." => {}
                b".." => {
                    let uri = self.as_uri();
                    self.bytes.truncate(uri.parent().unwrap_or(uri).bytes.len());
                }
                name => self.push_segment(name),
            }
        }
    }

    fn push_segment(&mut self, name: &[u8]) {
        if !self.as_uri().path().ends_with(b"/") {
            self.bytes.push(b'/');
        }
        self.bytes.extend_from_slice(name);
    }
}

impl Shape {
    fn of(text: &[u8], verbatim: bool) -> Result<Self> {
        let scheme_end = text.iter().position(|&byte| byte == b':').unwrap_or(0);
        let (scheme, rest) = text.split_at(scheme_end);
        if !(is_scheme(scheme) && rest.starts_with(SEPARATOR)) {
            let text = Printable(hide_query(text).0);
            let message = format!("\"{text}\" does not have the form scheme://authority/path");
            return Err(Error::invalid_argument(message));
        }
        let authority_start = scheme_end + SEPARATOR.len();
        let ends_authority = |&byte: &u8| byte == b'/' || verbatim && starts_query(byte);
        let authority_len = text[authority_start..].iter().position(ends_authority);
        Ok(Self {
            authority_start,
            path_start: authority_len.map_or(text.len(), |len| authority_start + len),
            verbatim,
        })
    }
}

/// TensorFlow's grammar: a letter, then letters, digits and dots.
pub(crate) const fn is_scheme(name: &[u8]) -> bool {
    let [first, rest @ ..] = name else {
        return false;
    };
    let mut rest = rest;
    while let [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'.', tail @ ..] = rest {
        rest = tail;
    }
    first.is_ascii_alphabetic() && rest.is_empty()
}

pub(crate) fn starts_query(byte: u8) -> bool {
    matches!(byte, b'?' | b'#')
}
