//! The entries of a listing, with every store's markers understood.

use std::hash::{BuildHasher, RandomState};

use tf_plugin_sdk::{Code, Error, Result};

use crate::store::{Capabilities, Object, Page, Query};

const HIDDEN_PREFIX: &str = "tf-plugin-";
const HIDDEN_SUFFIX: &str = ".tmp";

pub struct Listed {
    /// The path as the store has it.
    pub key: String,
    pub object: Object,
    /// How much of the key is the path, without a marker's slash or suffix.
    path_len: usize,
    /// Whether this is a file that the kit is writing under another name.
    is_hidden: bool,
}

impl Listed {
    /// Checks a page, and keeps the entries that `query` asked for.
    pub fn all(page: Page, query: &Query, capabilities: &Capabilities) -> Result<Vec<Self>> {
        let (directory, mut entries) = (query.directory(), Vec::new());
        let inside = directory.prefix();
        for (key, object) in page.entries {
            // A recursive listing has no common prefixes, so such a key is a stored marker.
            let is_marker = capabilities.is_flat && query.is_recursive() && key.ends_with('/');
            let object = match is_marker && object.is_dir() {
                true => Object::file(0),
                false => object,
            };
            let entry = Self::new(key, object, capabilities);
            if !capabilities.is_flat && entry.path() == directory.path() {
                if !entry.is_dir() {
                    return Err(Error::failed_precondition("not a directory"));
                }
            } else if !entry.key.starts_with(&inside) {
                // A recursive delete acts on whatever is listed.
                let message = format!("the server listed {:?} under {inside:?}", entry.key);
                return Err(Error::new(Code::Internal, message));
            } else if entry.key.starts_with(query.prefix()) {
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    fn new(key: String, object: Object, capabilities: &Capabilities) -> Self {
        let suffix = capabilities.marker_suffix.filter(|_| object.len() == 0);
        let marked = suffix.and_then(|suffix| key.strip_suffix(suffix));
        let marked = marked.filter(|path| !path.is_empty() && !path.ends_with('/'));
        let path = key.strip_suffix('/').or(marked).unwrap_or(&key);
        let name = path.rsplit('/').next().unwrap_or_default();
        Self {
            is_hidden: !capabilities.is_flat && is_hidden(name),
            path_len: path.len(),
            key,
            object,
        }
    }

    /// An entry for an object that is to be deleted.
    pub fn file(key: &str) -> Self {
        Self::new(key.to_owned(), Object::file(0), &Capabilities::flat())
    }

    pub fn path(&self) -> &str {
        &self.key[..self.path_len]
    }

    pub fn is_dir(&self) -> bool {
        self.object.is_dir() || self.path_len < self.key.len()
    }

    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// The name in the directory with this prefix that leads to the entry, if a path can reach it,
    /// and the file, unless the name is a directory's.
    pub fn child_of(&self, prefix: &str) -> Option<(&str, Option<&Object>)> {
        let rest = self.path().get(prefix.len()..)?;
        let child = match rest.split_once('/') {
            Some((name, _)) => (name, None),
            None => (rest, Some(&self.object).filter(|_| !self.is_dir())),
        };
        (is_reachable(child.0) && !self.is_hidden).then_some(child)
    }
}

/// Whether a path can name this part of a key. Paths are cleaned, so `a//b` and `a/../b` are out
/// of reach, and showing them would lead to another key.
pub fn is_reachable(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
}

/// A new name that listings hide. Web servers often deny a name that starts with a dot, and Hadoop
/// and Arrow pass over one that starts with an underscore too.
pub fn hidden_name() -> String {
    random_name('_')
}

/// A new name that listings hide, and that the server may hide too.
pub fn dot_name() -> String {
    random_name('.')
}

fn random_name(first: char) -> String {
    // A forked child inherits the hasher's keys, so mix in the process.
    let random = RandomState::new().hash_one(std::process::id());
    format!("{first}{HIDDEN_PREFIX}{random:016x}{HIDDEN_SUFFIX}")
}

fn is_hidden(name: &str) -> bool {
    let middle = name.strip_prefix(['_', '.']);
    let middle = middle.and_then(|rest| rest.strip_prefix(HIDDEN_PREFIX));
    let middle = middle.and_then(|rest| rest.strip_suffix(HIDDEN_SUFFIX));
    middle.is_some_and(|digits| digits.len() == 16 && u64::from_str_radix(digits, 16).is_ok())
}
