//! What a filesystem tells a user who asks how it is set up.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Lines for the wheel's `doctor` command, from [`Options::facts`](crate::Options::facts).
///
/// `doctor` hides the value of every text option, which may be a secret. Give it those that are
/// none, and what follows from them. It makes a request first, so a fact may be set as late as that.
/// Clones share the lines.
///
/// ```
/// # let options = tf_plugin_sdk::Options::new("demo");
/// let facts = options.facts();
/// facts.set("endpoint", "https://store.example");
/// facts.set("credentials", "the file ~/.demo/token");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Facts(Arc<Mutex<BTreeMap<String, String>>>);

impl Facts {
    /// Adds or replaces the line `name`. Users paste these into bug reports: give no secret.
    pub fn set(&self, name: &str, value: impl Display) {
        let value = value.to_string();
        self.lines().insert(name.to_owned(), value);
    }

    pub(crate) fn lines(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
