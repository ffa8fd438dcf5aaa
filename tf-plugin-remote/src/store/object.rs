//! What a store says about a file or directory.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tf_plugin_sdk::{Code, Error, Metadata, Result, Version};

/// The coarsest step in which a filesystem counts the time of a change.
const TIME_STEP: Duration = Duration::from_secs(2);
/// How far our clock may be ahead of a server that does not tell its own time.
const CLOCK_SKEW: Duration = Duration::from_secs(8);

/// What a store keeps beside a file's bytes, such as a content type, under names of its choice.
pub type Attributes = BTreeMap<String, String>;

/// One version of a file, or a directory.
///
/// The kit tells versions apart by what two replies both give: the length, and the tag or else the
/// time. A time can miss a second change in the same instant. So the kit reads a new file that has
/// only a time twice, and compares the bytes. It does so for every file that has neither.
#[derive(Clone, Debug)]
pub struct Object {
    len: u64,
    kind: Kind,
    modified: Option<SystemTime>,
    /// The server's clock showed at least this when it described the file.
    server_time: SystemTime,
    tag: String,
    attributes: Attributes,
    why_unwritable: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    File,
    Directory,
    LinkToFile,
    LinkToDirectory,
    BrokenLink,
}

impl Object {
    /// A file whose whole length is `len`.
    pub fn file(len: u64) -> Self {
        Self {
            len,
            kind: Kind::File,
            modified: None,
            server_time: SystemTime::now() - CLOCK_SKEW,
            tag: String::new(),
            attributes: Attributes::new(),
            why_unwritable: None,
        }
    }

    /// A directory. In a flat store: a common prefix, or an object that stands for a directory.
    pub fn dir() -> Self {
        Self {
            kind: Kind::Directory,
            ..Self::file(0)
        }
    }

    /// A link in a real directory, and what it leads to unless it is broken. Both `head` and `list`
    /// should say so.
    ///
    /// A delete removes the link and leaves its target alone. Reads and globs follow it.
    pub fn link(target: Option<Self>) -> Self {
        let kind = match &target {
            Some(target) if target.is_dir() => Kind::LinkToDirectory,
            Some(_) => Kind::LinkToFile,
            None => Kind::BrokenLink,
        };
        let target = target.unwrap_or_else(|| Self::file(0));
        Self { kind, ..target }
    }

    /// Sets the time of the last change.
    #[must_use]
    pub fn with_modified(mut self, modified: impl Into<Option<SystemTime>>) -> Self {
        self.modified = modified.into();
        self
    }

    /// Sets the server's own time at its reply, such as HTTP's `Date`. It tells how new the file is
    /// better than this machine's clock does.
    #[must_use]
    pub fn with_server_time(mut self, time: impl Into<Option<SystemTime>>) -> Self {
        self.server_time = time.into().unwrap_or(self.server_time);
        self
    }

    /// Sets a text that changes whenever the contents do, such as an ETag. Quotes around it make no
    /// difference. One that starts with `W/`, or holds the time in seconds as nginx's does, is
    /// trusted no further than that time.
    #[must_use]
    pub fn with_tag(mut self, tag: impl Into<String>) -> Self {
        self.tag = tag.into();
        self
    }

    /// Sets what an append or a copy should keep. Only `head` need give it, and the kit hands it
    /// back through [`Body::attributes`](crate::Body::attributes) or
    /// [`begin_upload`](crate::Store::begin_upload).
    #[must_use]
    pub fn with_attributes(mut self, attributes: Attributes) -> Self {
        self.attributes = attributes;
        self
    }

    /// Says why the store would refuse to replace this file. A writer that sees it then fails as it
    /// opens, with `FAILED_PRECONDITION`, and not once it has sent everything.
    #[must_use]
    pub fn unwritable(mut self, reason: &'static str) -> Self {
        self.why_unwritable = Some(reason);
        self
    }

    /// The length in bytes, which is 0 for a directory.
    #[expect(
        clippy::len_without_is_empty,
        reason = "a directory's length says nothing of that"
    )]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether this is a directory, or a link to one.
    pub fn is_dir(&self) -> bool {
        matches!(self.kind, Kind::Directory | Kind::LinkToDirectory)
    }

    /// The tag exactly as it was given, or an empty one.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// What was given to [`with_attributes`](Self::with_attributes).
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        (self.why_unwritable).map_or(Ok(()), |reason| Err(Error::failed_precondition(reason)))
    }

    pub(crate) fn is_real_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    pub(crate) fn is_link(&self) -> bool {
        !matches!(self.kind, Kind::File | Kind::Directory)
    }

    /// A broken link is `NOT_FOUND`.
    pub(crate) fn followed(self) -> Result<Self> {
        match self.kind {
            Kind::BrokenLink => Err(Error::new(Code::NotFound, "the link leads nowhere")),
            _ => Ok(self),
        }
    }

    /// False for a file of which a listing gave only the name.
    pub(crate) fn is_described(&self) -> bool {
        self.is_dir() || !self.tag.is_empty() || self.modified.is_some()
    }

    /// Whether all that both replies give agrees. nginx has a tag only in its replies to `GET`.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        let agrees = match (self.bare_tag(), other.bare_tag()) {
            (Some(own), Some(other)) => own == other,
            _ => (self.time().zip(other.time())).is_none_or(|(own, other)| {
                // A listing may give milliseconds where a header gives whole seconds.
                let is_coarse = own.subsec_nanos() == 0 || other.subsec_nanos() == 0;
                own == other || is_coarse && own.as_secs() == other.as_secs()
            }),
        };
        agrees && self.len == other.len && self.is_dir() == other.is_dir()
    }

    /// Whether any later change of the file is sure to show as another version.
    pub(crate) fn is_strong(&self) -> bool {
        let age = |time| self.server_time.duration_since(time).ok();
        self.has_strong_tag() || self.modified.and_then(age) >= Some(TIME_STEP)
    }

    /// The same for `head`, `get` and `list`, where a tag made of the time comes with only some.
    pub(crate) fn version(&self) -> Version {
        match self.bare_tag().filter(|_| !self.has_time_for_tag()) {
            Some(tag) => Version::new((self.len, tag)),
            None => Version::new((self.len, self.modified)),
        }
    }

    /// It has a version only if a cache can rely on that.
    pub(crate) fn metadata(&self) -> Metadata {
        let metadata = match self.is_dir() {
            true => Metadata::dir(),
            false if !self.is_strong() => Metadata::file(self.len),
            false => Metadata::file(self.len).with_version(self.version()),
        };
        (self.modified.into_iter()).fold(metadata, Metadata::with_modified)
    }

    fn has_strong_tag(&self) -> bool {
        self.bare_tag().is_some() && !self.tag.starts_with("W/") && !self.has_time_for_tag()
    }

    /// A tag such as `inode-seconds-nanoseconds` comes with a time that is as fine.
    fn has_time_for_tag(&self) -> bool {
        let is_seconds = |time: &Duration| time.subsec_nanos() == 0 && !time.is_zero();
        let Some(seconds) = self.time().filter(is_seconds).map(|time| time.as_secs()) else {
            return false;
        };
        let mut words = self.tag.split(|it: char| !it.is_ascii_alphanumeric());
        words.any(|word| {
            [10, 16]
                .map(|radix| u64::from_str_radix(word, radix))
                .contains(&Ok(seconds))
        })
    }

    fn bare_tag(&self) -> Option<&str> {
        Some(self.tag.trim_start_matches("W/").trim_matches('"')).filter(|tag| !tag.is_empty())
    }

    fn time(&self) -> Option<Duration> {
        self.modified?.duration_since(UNIX_EPOCH).ok()
    }
}

/// When the server answered makes no difference.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        (self.len, self.kind, self.modified) == (other.len, other.kind, other.modified)
            && (&self.tag, &self.attributes) == (&other.tag, &other.attributes)
    }
}

impl Eq for Object {}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(tag: &str, millis: u64) -> Object {
        let time = UNIX_EPOCH + Duration::from_secs(0x6000_0000) + Duration::from_millis(millis);
        Object::file(5).with_tag(tag).with_modified(time)
    }

    #[test]
    fn a_version_made_of_the_time_is_strong_only_once_that_has_passed_on_the_server() {
        for (tag, is_strong_at_once) in [
            ("\"a\"", true),
            ("W/\"a\"", false),
            ("", false),
            ("\"60000000-5\"", false),
            ("\"77-1610612736-5\"", false),
        ] {
            let after = |millis| file(tag, 0).with_server_time(file("", millis).modified);
            assert_eq!(after(1999).is_strong(), is_strong_at_once, "{tag}");
            assert!(after(2000).is_strong(), "{tag}");
        }
        assert!(file("77-1610612736-5000000", 5).has_strong_tag());
        assert!(!Object::file(5).is_strong());
    }

    #[test]
    fn our_own_clock_may_be_ahead_of_the_servers() {
        let aged = |seconds| SystemTime::now() - Duration::from_secs(seconds);
        assert!(!Object::file(5).with_modified(aged(3)).is_strong());
        assert!(Object::file(5).with_modified(aged(60)).is_strong());
    }

    #[test]
    fn two_replies_are_compared_by_what_both_give() {
        for (one, other, is_same) in [
            (file("", 0), file("\"60000000-5\"", 0), true),
            (file("W/\"a\"", 0), file("a", 9000), true),
            (file("", 0), file("", 250), true),
            (Object::file(5), file("a", 0), true),
            (file("a", 0), file("b", 0), false),
            (file("", 0), file("a", 1000), false),
            (file("", 249), file("", 250), false),
            (Object::file(6), file("a", 0), false),
        ] {
            assert_eq!(one.is_same_version(&other), is_same, "{one:?} {other:?}");
        }
        assert_eq!(file("", 0).version(), file("60000000-5", 0).version());
    }
}
