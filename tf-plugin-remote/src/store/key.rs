//! The name of a file or directory within a store.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

use tf_plugin_sdk::{Code, Error, Result, Uri};

/// Where a file or directory is: `dav://host:8080/a/b` has the authority `host:8080` and the path
/// `a/b`.
///
/// Two keys are equal if their authorities and paths are.
#[derive(Clone)]
pub struct Key {
    authority: Arc<str>,
    path: String,
    state: Option<Arc<dyn Any + Send + Sync>>,
}

impl Key {
    /// A key from its parts. The path has no slash at either end, and is empty for the root.
    pub fn new(authority: &str, path: impl Into<String>) -> Self {
        Self {
            authority: authority.into(),
            path: path.into(),
            state: None,
        }
    }

    /// A URI's own authority and path. One that is not UTF-8 is `INVALID_ARGUMENT`.
    pub fn from_uri(uri: Uri<'_>) -> Result<Self> {
        let path = uri.path_str()?.trim_start_matches('/');
        Ok(Self::new(uri.authority_str()?, path))
    }

    /// What holds the file, such as a host or a bucket.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The path from the authority's root, with no slash at the start. It ends in a slash only
    /// for a flat store's directory marker.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether this is the authority itself.
    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    /// Attaches what [`locate`](crate::Store::locate) has worked out, such as a bucket's client.
    ///
    /// It lasts for one operation or one open file, and passes to each key derived from this one.
    #[must_use]
    pub fn with_state(mut self, state: Arc<impl Any + Send + Sync>) -> Self {
        self.state = Some(state);
        self
    }

    /// What was given to [`with_state`](Self::with_state). Anything else is `INTERNAL`.
    pub fn state<T: Any>(&self) -> Result<&T> {
        let state = self.state.as_ref().and_then(|state| state.downcast_ref());
        let absent = || format!("the key carries no {}", type_name::<T>());
        state.ok_or_else(|| Error::new(Code::Internal, absent()))
    }

    /// Another path of the same authority.
    #[must_use]
    pub fn with_path(&self, path: impl Into<String>) -> Self {
        Self {
            authority: Arc::clone(&self.authority),
            path: path.into(),
            state: self.state.clone(),
        }
    }

    /// The key `dir/`, which stands for this directory in a flat store.
    pub(crate) fn marker(&self) -> Self {
        self.with_path(self.prefix())
    }

    /// A copy that is cheap to keep, as the state may hold a file or a connection.
    pub(crate) fn without_state(&self) -> Self {
        Self {
            state: None,
            ..self.clone()
        }
    }

    /// What every path inside this directory starts with. The slash keeps `run-10` out of `run-1`.
    pub(crate) fn prefix(&self) -> String {
        match self.is_root() {
            true => String::new(),
            false => format!("{}/", self.path),
        }
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        self.with_path(self.prefix() + name)
    }

    pub(crate) fn parent_path(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(parent, _)| parent)
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        (!self.is_root()).then(|| self.with_path(self.parent_path()))
    }

    /// Whether this is `directory` or lies beneath it.
    pub(crate) fn starts_with(&self, directory: &Self) -> bool {
        let rest = self.path.strip_prefix(&directory.path);
        let is_beneath = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.authority == directory.authority && (is_beneath || directory.is_root())
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.authority == other.authority
    }
}

impl Eq for Key {}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A password can come before an `@`, and a signature after a `?`.
        let authority = self.authority.rsplit('@').next().unwrap_or_default();
        let path = self.path.split('?').next().unwrap_or_default();
        write!(formatter, "Key({authority:?}, {path:?})")
    }
}
