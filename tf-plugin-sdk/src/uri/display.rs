//! Prints URIs for messages: as valid UTF-8, and without secrets.

use std::fmt::{self, Write};

use super::{Uri, UriBuf, starts_query};

const LONGEST_SHOWN: usize = 4096;
const END_SHOWN: usize = 100;

/// The text before any query, and what to print in the query's place.
pub(super) fn hide_query(text: &[u8]) -> (&[u8], &'static str) {
    match text.iter().position(|&byte| starts_query(byte)) {
        Some(start) => (&text[..start], "?***"),
        None => (text, ""),
    }
}

/// Prints bytes as UTF-8, escaping invalid sequences and control characters. Of more than any
/// real path has, it prints the two ends.
pub(crate) struct Printable<'a>(pub &'a [u8]);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.len() > LONGEST_SHOWN {
            let (start, end) = (&self.0[..END_SHOWN], &self.0[self.0.len() - END_SHOWN..]);
            let (start, hidden, end) = (Self(start), self.0.len() - 2 * END_SHOWN, Self(end));
            return write!(formatter, "{start}[{hidden} more bytes]{end}");
        }
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character.is_control() {
                    write!(formatter, "{}", character.escape_debug())?;
                } else {
                    formatter.write_char(character)?;
                }
            }
            write!(formatter, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

impl fmt::Display for Uri<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.authority();
        let (user, host) = match authority.iter().rposition(|&byte| byte == b'@') {
            Some(at) => ("***", &authority[at..]),
            None => ("", authority),
        };
        let (path, query) = if self.shape.verbatim {
            hide_query(self.path())
        } else {
            (self.path(), "")
        };
        let (scheme, host, path) = (self.scheme(), Printable(host), Printable(path));
        write!(formatter, "{scheme}://{user}{host}{path}{query}")
    }
}

impl fmt::Debug for Uri<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{self}\"")
    }
}

impl fmt::Display for UriBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_uri(), formatter)
    }
}

impl fmt::Debug for UriBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_uri(), formatter)
    }
}
