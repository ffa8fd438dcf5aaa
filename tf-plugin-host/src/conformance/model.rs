//! A filesystem in memory: what the plugin's folder should hold.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use super::step::Step;
use crate::{os, uri};

/// Paths are clean and relative to the folder, which is the empty path and always exists.
#[derive(Clone, Default)]
pub(super) struct Model {
    /// A file's contents, or `None` for a directory.
    entries: BTreeMap<String, Option<Vec<u8>>>,
}

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    File,
    Directory,
    Missing,
    /// Missing, and so is its parent.
    Orphan,
    BeneathFile,
}

pub(super) fn clean(path: &str) -> String {
    let absolute = uri::translate(format!("/{path}").as_bytes());
    String::from_utf8_lossy(&absolute[1..]).into_owned()
}

/// The directories above `path`, nearest first, without the folder itself.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..slash])
}

/// Whether a path reads the same as part of a URL.
pub(super) fn is_plain(path: &str) -> bool {
    (path.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte))
}

pub(super) fn is_beneath(path: &str, directory: &str) -> bool {
    ancestors(path).any(|ancestor| ancestor == directory)
}

impl Model {
    /// Reads a local folder.
    pub(super) fn load(folder: &Path) -> io::Result<Self> {
        let (mut model, mut size) = (Self::default(), 0);
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(folder.join(&directory))? {
                let name = entry?.file_name().into_string();
                let name =
                    name.map_err(|name| io::Error::other(format!("{name:?} is not UTF-8")))?;
                let path = clean(&format!("{directory}/{name}"));
                let metadata = fs::metadata(folder.join(&path))?;
                size += if metadata.is_file() {
                    metadata.len()
                } else {
                    0
                };
                if size > 256 << 20 || model.entries.len() == 10_000 {
                    return Err(io::Error::other("it has over 10,000 entries or 256 MiB"));
                }
                let contents = metadata.is_file().then(|| fs::read(folder.join(&path)));
                pending.extend(metadata.is_dir().then(|| path.clone()));
                if !metadata.is_file() && !metadata.is_dir() {
                    return Err(io::Error::other(format!("{path} is no file or directory")));
                }
                model.entries.insert(path, contents.transpose()?);
            }
        }
        Ok(model)
    }

    pub(super) fn place(&self, path: &str) -> Place {
        let path = clean(path);
        let is_file = |path: &str| matches!(self.entries.get(path), Some(Some(_)));
        let parent = ancestors(&path).next();
        if is_file(&path) {
            Place::File
        } else if path.is_empty() || self.entries.contains_key(&path) {
            Place::Directory
        } else if ancestors(&path).any(is_file) {
            Place::BeneathFile
        } else if parent.is_none_or(|parent| self.entries.contains_key(parent)) {
            Place::Missing
        } else {
            Place::Orphan
        }
    }

    /// A file's contents, and nothing for any other path.
    pub(super) fn bytes(&self, path: &str) -> &[u8] {
        let contents = self.entries.get(&clean(path));
        contents.and_then(Option::as_deref).unwrap_or_default()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let entries = self.entries.iter();
        entries.filter_map(|(path, contents)| Some((&**path, contents.as_deref()?)))
    }

    /// The files for a case that only wants bytes to read. Odd names are for other cases.
    pub(super) fn samples(&self) -> Vec<(&str, &[u8])> {
        let files = self.files().filter(|(_, bytes)| !bytes.is_empty());
        let (plain, odd): (Vec<_>, _) = files.partition(|(path, _)| is_plain(path));
        if plain.is_empty() { odd } else { plain }
    }

    /// The names in a directory, sorted.
    pub(super) fn children(&self, directory: &str) -> Vec<&str> {
        let directory = clean(directory);
        let prefix = if directory.is_empty() {
            directory
        } else {
            directory + "/"
        };
        let beneath = self.entries.range(prefix.clone()..);
        let names = beneath.map_while(|(path, _)| path.strip_prefix(&prefix));
        names.filter(|name| !name.contains('/')).collect()
    }

    /// The paths that match a glob, sorted.
    pub(super) fn matches(&self, pattern: &str) -> Vec<&str> {
        if pattern.is_empty() {
            return vec![""];
        }
        let matches = |path: &&str| os::fnmatch(pattern.as_bytes(), path.as_bytes());
        self.paths().filter(matches).collect()
    }

    /// Carries out a step that succeeded. `data` is what it wrote.
    pub(super) fn apply(&mut self, step: Step, data: Vec<u8>) {
        match step {
            Step::Write(path, _) | Step::Hold(path) => self.insert(path, Some(data)),
            Step::Append(path, _) => self.insert(path, Some([self.bytes(path), &data].concat())),
            Step::CreateDir(path) | Step::CreateDirAll(path) => self.insert(path, None),
            Step::DeleteFile(path) | Step::DeleteDir(path) | Step::DeleteAll(path) => {
                self.remove(path);
            }
            Step::Copy(from, to) => self.insert(to, Some(self.bytes(from).to_vec())),
            Step::Rename(from, to) => {
                for (suffix, contents) in self.remove(from) {
                    self.insert(&format!("{to}{suffix}"), contents);
                }
            }
            _ => {}
        }
    }

    /// Adds an entry, and the directories that it implies.
    fn insert(&mut self, path: &str, contents: Option<Vec<u8>>) {
        let path = clean(path);
        for ancestor in ancestors(&path) {
            self.entries.entry(ancestor.into()).or_default();
        }
        if !path.is_empty() {
            self.entries.insert(path, contents);
        }
    }

    /// Takes out `root` and all beneath it, and returns each with what follows `root` in its path.
    pub(super) fn remove(&mut self, root: &str) -> Vec<(String, Option<Vec<u8>>)> {
        let root = clean(root);
        let doomed = self
            .paths()
            .filter(|&it| it == root || is_beneath(it, &root));
        let doomed: Vec<_> = doomed.map(String::from).collect();
        let take = |path: String| {
            (
                path[root.len()..].into(),
                self.entries.remove(&path).flatten(),
            )
        };
        doomed.into_iter().map(take).collect()
    }
}
