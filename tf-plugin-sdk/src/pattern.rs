//! Glob patterns, with TensorFlow's rules.

use std::ffi::CString;

use crate::raw::os;
use crate::uri::starts_query;
use crate::{Code, Error, Result, Uri, UriBuf};

/// A glob pattern: a directory to start from, then one [`Segment`] for each level beneath it.
///
/// The rules are TensorFlow's. `*`, `?` and `[...]` match within one name, including names that
/// start with a dot, and a backslash escapes. `**` is the same as `*`. A trailing slash is ignored.
/// The scheme and the authority hold no wildcards. On Windows a backslash from TensorFlow is a slash.
///
/// ```
/// use tf_plugin_sdk::Pattern;
///
/// let pattern = Pattern::parse("s3://bucket/data/day-*/part-[0-9].rec")?;
/// assert_eq!(pattern.base().path(), b"/data");
/// let [day, part] = pattern.segments() else { unreachable!() };
/// assert_eq!(day.literal_prefix(), b"day-");
/// assert!(part.matches(b"part-7.rec"));
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern {
    base: UriBuf,
    /// The base as the user wrote it. TensorFlow's results start with that spelling.
    spelling: Vec<u8>,
    segments: Vec<Segment>,
}

/// The part of a [`Pattern`] that one name must match.
#[derive(Clone, Debug)]
pub struct Segment {
    text: Vec<u8>,
    literal_prefix: Vec<u8>,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    /// No listing holds an empty name, `.` or `..`.
    Nothing,
    Literal,
    /// The text between and after the stars, where those are the only wildcards.
    Stars(Vec<Vec<u8>>),
    /// TensorFlow calls `fnmatch`, whose `?` and `[...]` depend on the locale, so we do too.
    Fnmatch(CString),
}

impl Pattern {
    /// Parses a pattern. Text that does not start with `scheme://` is `INVALID_ARGUMENT`.
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse_as(text.as_ref(), false)
    }

    pub(crate) fn parse_as(text: &[u8], verbatim: bool) -> Result<Self> {
        let parse_uri = |text| match verbatim {
            true => UriBuf::parse_verbatim(text),
            false => UriBuf::parse(text),
        };
        let whole = parse_uri(text)?;
        let path_start = whole.as_uri().as_bytes().len() - whole.as_uri().path().len();
        let path = &text[path_start..];
        let has_query = verbatim && path.iter().any(|&byte| starts_query(byte));
        let wildcard = path.iter().position(|&byte| is_special(byte));
        let Some(wildcard) = wildcard.filter(|_| !has_query) else {
            return Ok(Self {
                base: whole,
                spelling: text.to_vec(),
                segments: Vec::new(),
            });
        };

        // The first wildcard's segment starts at a slash. A doubled one is an empty segment.
        let mut slash = path[..wildcard]
            .iter()
            .rposition(|&byte| byte == b'/')
            .unwrap_or(0);
        if path[..slash].ends_with(b"/") {
            slash -= 1;
        }
        let (spelling, rest) = text.split_at(path_start + slash + 1);
        let names = rest
            .strip_suffix(b"/")
            .unwrap_or(rest)
            .split(|&byte| byte == b'/');
        Ok(Self {
            base: parse_uri(spelling)?,
            spelling: spelling.to_vec(),
            segments: names.map(Segment::parse).collect::<Result<_>>()?,
        })
    }

    /// The deepest directory that the pattern names without a wildcard.
    ///
    /// A pattern with no wildcard is all base, and matches that path if it exists. The SDK answers
    /// TensorFlow's globs of that kind with one `stat`.
    pub fn base(&self) -> Uri<'_> {
        self.base.as_uri()
    }

    /// What each level beneath the base must match, from the top down.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// A pattern whose matches are [spelled](Self::respell) as paths from `base`.
    pub(crate) fn beneath(base: Uri<'_>, segments: &[Vec<u8>]) -> Result<Self> {
        let segments = segments.iter().map(|text| Segment::parse(text));
        Ok(Self {
            base: base.to_buf(),
            spelling: Vec::new(),
            segments: segments.collect::<Result<_>>()?,
        })
    }

    pub(crate) fn segment_texts(&self) -> Vec<Vec<u8>> {
        self.segments.iter().map(|it| it.text.clone()).collect()
    }

    /// The match at a path from the base.
    pub(crate) fn match_at(&self, path: &[u8]) -> UriBuf {
        match path {
            [] => self.base.clone(),
            path => self.base().join(path),
        }
    }

    pub(crate) fn can_match(&self) -> bool {
        let mut segments = self.segments.iter();
        segments.all(|segment| !matches!(segment.rule, Rule::Nothing))
    }

    /// A match, with its base spelled as in the pattern.
    pub(crate) fn respell(&self, found: Uri<'_>) -> Result<Vec<u8>> {
        if !found.starts_with(self.base()) {
            let message = "the filesystem returned a match from outside the pattern's directory";
            return Err(Error::new(Code::Internal, message).at(found));
        }
        let rest = &found.as_bytes()[self.base().as_bytes().len()..];
        Ok([&self.spelling, rest.strip_prefix(b"/").unwrap_or(rest)].concat())
    }
}

impl Segment {
    fn parse(text: &[u8]) -> Result<Self> {
        let mut literal_prefix = Vec::new();
        let mut rest = text;
        loop {
            rest = match rest {
                [b'\\', byte, tail @ ..] => {
                    literal_prefix.push(*byte);
                    tail
                }
                [byte, tail @ ..] if !is_special(*byte) => {
                    literal_prefix.push(*byte);
                    tail
                }
                _ => break,
            };
        }
        let rule = match rest {
            [] if matches!(&*literal_prefix, b"" | b"." | b"..") => Rule::Nothing,
            [] => Rule::Literal,
            [b'*', tail @ ..] if tail.iter().all(|&byte| byte == b'*' || !is_special(byte)) => {
                Rule::Stars(tail.split(|&byte| byte == b'*').map(Vec::from).collect())
            }
            _ => Rule::Fnmatch(
                CString::new(text)
                    .map_err(|_| Error::invalid_argument("the pattern holds a NUL"))?,
            ),
        };
        Ok(Self {
            text: text.to_vec(),
            literal_prefix,
            rule,
        })
    }

    /// Whether a bare name matches.
    pub fn matches(&self, name: &[u8]) -> bool {
        let Some(rest) = name.strip_prefix(self.literal_prefix()) else {
            return false;
        };
        match &self.rule {
            Rule::Nothing => false,
            Rule::Literal => rest.is_empty(),
            Rule::Stars(pieces) => matches_stars(pieces, rest),
            Rule::Fnmatch(pattern) => os::fnmatch(pattern, name),
        }
    }

    /// What every matching name starts with, for a store that lists by prefix.
    pub fn literal_prefix(&self) -> &[u8] {
        &self.literal_prefix
    }

    /// The only name that matches, if the segment has no wildcard.
    pub fn as_literal(&self) -> Option<&[u8]> {
        matches!(self.rule, Rule::Literal).then_some(self.literal_prefix())
    }
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'\\')
}

/// Taking each piece at its earliest place never needs undoing, so many stars cost no more.
fn matches_stars(pieces: &[Vec<u8>], name: &[u8]) -> bool {
    let Some((suffix, inner)) = pieces.split_last() else {
        return name.is_empty();
    };
    let mut inner = inner.iter().filter(|piece| !piece.is_empty());
    let rest = name.strip_suffix(suffix.as_slice()).and_then(|rest| {
        inner.try_fold(rest, |rest, piece| {
            let start = rest
                .windows(piece.len())
                .position(|window| window == piece)?;
            Some(&rest[start + piece.len()..])
        })
    });
    rest.is_some()
}
