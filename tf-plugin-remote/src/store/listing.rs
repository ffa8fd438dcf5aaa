//! A request for names, and one page of its answer.

use tf_plugin_sdk::{Code, Error, Result};

use super::key::Key;
use super::object::Object;

/// On S3, 100 million keys.
const MOST_PAGES: u32 = 100_000;
/// S3 and Azure send empty pages while they pass over deleted keys.
const MOST_EMPTY_PAGES: u32 = 2_000;

/// What [`Store::list`](crate::Store::list) is asked for.
///
/// A store with real directories needs only [`directory`](Self::directory), and
/// [`cursor`](Self::cursor) if it answers in pages.
#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) directory: Key,
    pub(crate) prefix: String,
    pub(crate) is_recursive: bool,
    pub(crate) limit: Option<usize>,
    pub(crate) cursor: Option<String>,
    pages: Pages,
}

/// The pages of a listing so far, by which one that never ends is found out.
#[derive(Clone, Debug, Default)]
struct Pages {
    count: u32,
    empty_in_a_row: u32,
    /// The cursor at the last power of two. Any cycle comes back to it.
    landmark: Option<String>,
}

impl Query {
    /// The entries of `directory` whose names begin with `start`.
    pub(crate) fn new(directory: &Key, start: &str) -> Self {
        Self {
            directory: directory.clone(),
            prefix: directory.prefix() + start,
            is_recursive: false,
            limit: None,
            cursor: None,
            pages: Pages::default(),
        }
    }

    /// The query for the page after `page`, unless that was the last.
    pub(crate) fn after(&self, page: &Page) -> Result<Option<Self>> {
        if page.cursor.is_none() {
            return Ok(None);
        }
        let mut next = self.clone();
        let pages = &mut next.pages;
        pages.count += 1;
        pages.empty_in_a_row = match page.entries.is_empty() {
            true => pages.empty_in_a_row + 1,
            false => 0,
        };
        let refuse = |code, fault: &str| Err(Error::new(code, format!("the listing {fault}")));
        if page.cursor == self.cursor || page.cursor == pages.landmark {
            return refuse(
                Code::Internal,
                "does not advance: the server repeats a page",
            );
        } else if pages.empty_in_a_row > MOST_EMPTY_PAGES {
            let fault = format!("has more than {MOST_EMPTY_PAGES} empty pages in a row");
            return refuse(Code::ResourceExhausted, &fault);
        } else if pages.count > MOST_PAGES {
            let fault = format!("has more than {MOST_PAGES} pages");
            return refuse(Code::ResourceExhausted, &fault);
        }
        if pages.count.is_power_of_two() {
            pages.landmark.clone_from(&page.cursor);
        }
        next.cursor.clone_from(&page.cursor);
        Ok(Some(next))
    }

    pub(crate) fn recursive(mut self) -> Self {
        self.is_recursive = true;
        self
    }

    pub(crate) fn limited_to(mut self, entries: usize) -> Self {
        self.limit = Some(entries);
        self
    }

    /// The directory to list.
    pub fn directory(&self) -> &Key {
        &self.directory
    }

    /// What the wanted paths start with, such as `data/train-`. Listing the rest of the directory
    /// too does no harm.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// Whether a flat store should list keys at every depth. Otherwise it rolls those with a
    /// further slash up into common prefixes. A store with real directories is never asked to.
    pub fn is_recursive(&self) -> bool {
        self.is_recursive
    }

    /// How many entries would be enough for this page. It is a hint, and a page that stops short
    /// still needs a cursor.
    pub fn limit(&self) -> Option<usize> {
        self.limit
    }

    /// What the page before gave to [`Page::with_cursor`]. The first page has none.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }
}

/// Some entries of a listing, in any order. Collect it from pairs of a path and an [`Object`].
///
/// A path is whole, as [`Key::path`] is, and not a bare name.
///
/// | Entry | Path | Object |
/// |---|---|---|
/// | A file | `data/a.rec` | [`Object::file`] |
/// | A directory or common prefix | `data/train/` | [`Object::dir`] |
/// | A link in a real directory | `data/latest` | [`Object::link`] |
/// | Any key of a flat store, even a marker that ends in a slash | `data/` | [`Object::file`] |
/// | A key of a flat store that stands for a directory, with no slash | `data/train` | [`Object::dir`] |
///
/// A real directory needs no closing slash, and the listed directory itself may be among the
/// entries. A store that lists only names gives `Object::file(0)`: the kit believes no listed
/// length that comes with neither a tag nor a time.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub(crate) entries: Vec<(String, Object)>,
    pub(crate) cursor: Option<String>,
}

impl Page {
    /// Adds an entry.
    pub fn push(&mut self, path: impl Into<String>, object: Object) {
        self.entries.push((path.into(), object));
    }

    /// Says that there is more, which a query with this cursor will give.
    #[must_use]
    pub fn with_cursor(mut self, cursor: impl Into<Option<String>>) -> Self {
        self.cursor = cursor.into();
        self
    }

    /// The paths and objects, for tests of a store.
    pub fn entries(&self) -> &[(String, Object)] {
        &self.entries
    }

    /// What was given to [`with_cursor`](Self::with_cursor).
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }
}

impl<P: Into<String>> FromIterator<(P, Object)> for Page {
    fn from_iter<I: IntoIterator<Item = (P, Object)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        Self {
            entries: entries
                .map(|(path, object)| (path.into(), object))
                .collect(),
            cursor: None,
        }
    }
}
