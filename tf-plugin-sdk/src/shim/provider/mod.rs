//! One scheme's settings, and the filesystems that each process builds from them.
//!
//! A change of settings retires the filesystems that it touches, and the next call builds anew.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex, OnceLock};

use crate::lock::lock;
use crate::oplog::Totals;
use crate::options::{Change, Declared, Given, Name};
use crate::raw::{Inherited, Process};
use crate::{Code, Error, Filesystem, Options, ProcessLocal, Result, Scheme, Stats, Uri};

/// The bucket or host that settings are for, in lower case. `None` is the whole scheme.
pub(super) type Scope = Option<Vec<u8>>;

/// What `SetOption` and `configure` have set.
type Settings = BTreeMap<Scope, BTreeMap<Name, Given>>;

pub(super) struct Provider {
    pub name: &'static str,
    pub scheme: Scheme,
    settings: Inherited<Settings>,
    local: ProcessLocal<Local>,
}

#[derive(Default)]
struct Local {
    instances: Mutex<BTreeMap<Scope, Arc<Instance>>>,
    /// Held to run a constructor or change a setting, so that no constructor misses a change.
    building: Mutex<()>,
    stats: Stats,
    totals: OnceLock<Arc<Totals>>,
}

/// A filesystem under one set of settings. Its open files keep it alive.
pub(super) struct Instance {
    /// `None` only while it is dropped.
    filesystem: Option<Box<dyn Filesystem>>,
    pub options: Declared,
    pub stats: Stats,
    owner: Process,
}

impl Instance {
    #[inline]
    pub fn filesystem(&self) -> &dyn Filesystem {
        self.filesystem.as_deref().expect("it is not dropped")
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if !self.owner.is_current() {
            // Its `Drop` could wait for a thread that a forked child does not have.
            mem::forget(self.filesystem.take());
        }
    }
}

impl Provider {
    pub fn new(name: &'static str, scheme: Scheme) -> Self {
        Self {
            name,
            scheme,
            settings: Inherited::new(Settings::new()),
            local: ProcessLocal::new(),
        }
    }

    pub fn stats(&self) -> &Stats {
        &self.local().stats
    }

    /// The operation log's table, which is printed from now on.
    pub fn totals(&self) -> Arc<Totals> {
        let Local { stats, totals, .. } = self.local();
        Arc::clone(totals.get_or_init(|| Totals::start(self.name, stats.clone())))
    }

    /// The filesystem that serves `uri`, which is built on first use.
    pub fn instance(&self, uri: Uri<'_>) -> Result<Arc<Instance>> {
        let (local, scope) = (self.local(), self.scope_of(uri));
        let built = || lock(&local.instances).get(&scope).cloned();
        if let Some(instance) = built() {
            return Ok(instance);
        }
        if self.scheme.is_constructing() {
            let message = format!("the constructor of {}:// uses that same scheme", self.name);
            return Err(Error::invalid_argument(message));
        }
        let _building = lock(&local.building);
        if let Some(instance) = built() {
            return Ok(instance);
        }
        let instance = Arc::new(self.build(&scope)?);
        lock(&local.instances).insert(scope, Arc::clone(&instance));
        Ok(instance)
    }

    pub fn built(&self) -> Vec<Arc<Instance>> {
        lock(&self.local().instances).values().cloned().collect()
    }

    /// Makes all of the changes, or none.
    pub fn configure(&self, scope: &Scope, changes: &[Change]) -> Result<()> {
        let _building = lock(&self.local().building);
        let before = self.settings.lock().clone();
        let mut after = before.clone();
        let values = after.entry(scope.clone()).or_default();
        for (name, given) in changes {
            match given {
                Some(given) => values.insert(name.clone(), given.clone()),
                None => values.remove(name),
            };
        }
        after.retain(|_, values| !values.is_empty());
        if after == before {
            return Ok(());
        }
        let running = lock(&self.local().instances).get(scope).cloned();
        let is_live = running.map_or(Ok(false), |running| running.options.set_live(changes))?;
        if !is_live {
            self.try_settings(scope, changes, &before, &after)?;
        }
        self.settings.lock().set(after);
        self.retire(|other, _| match other == scope {
            true => !is_live,
            false => scope.is_none(),
        });
        Ok(())
    }

    pub fn variable_changed(&self, variable: &str) {
        let _building = lock(&self.local().building);
        self.retire(|_, instance| instance.options.watches(variable));
    }

    /// Where the value of an option comes from, in words for the user.
    pub fn source_of(&self, uri: Uri<'_>, name: &Name) -> String {
        let scope = self.scope_of(uri);
        let settings = self.settings.lock();
        let is_set = |scope| settings.get(scope).is_some_and(|it| it.contains_key(name));
        let variable = name.variable(self.name);
        if scope.is_some() && is_set(&scope) {
            "set for this bucket or host".to_owned()
        } else if is_set(&None) {
            "set for the scheme".to_owned()
        } else if Options::from_environment(self.name).is_given(name) {
            variable
        } else {
            "default".to_owned()
        }
    }

    fn local(&self) -> &Local {
        self.local.get_or_init(Local::default)
    }

    fn scope_of(&self, uri: Uri<'_>) -> Scope {
        let settings = self.settings.lock();
        let mut authorities = settings.keys().flatten();
        let found = authorities.find(|known| known.eq_ignore_ascii_case(uri.authority()));
        found.cloned()
    }

    fn retire(&self, is_stale: impl Fn(&Scope, &Instance) -> bool) {
        // Dropping a filesystem runs the author's code, which must not hold up other calls.
        let _dropped_after_the_lock = self.built();
        lock(&self.local().instances).retain(|scope, instance| !is_stale(scope, instance));
    }

    /// Only the constructor knows the options, so it runs once with the new settings.
    fn try_settings(
        &self,
        scope: &Scope,
        changes: &[Change],
        before: &Settings,
        after: &Settings,
    ) -> Result<()> {
        let options = self.options(after, scope);
        let Err(error) = self.scheme.construct(&options) else {
            return options.finish().map(drop);
        };
        // A constructor that needs two settings fails on the first through no fault of that one.
        let fails_anyway = || (self.scheme.construct(&self.options(before, scope))).is_err();
        let was_taken = |(name, given): &Change| given.is_none() || options.has_read(name);
        match changes.iter().all(was_taken) && fails_anyway() {
            true => Ok(()),
            false => Err(error),
        }
    }

    fn options(&self, settings: &Settings, scope: &Scope) -> Options {
        let layers = [&None, scope].into_iter().filter_map(|it| settings.get(it));
        layers.fold(Options::from_environment(self.name), Options::overlaid)
    }

    fn build(&self, scope: &Scope) -> Result<Instance> {
        let stats = self.stats();
        let options = self.options(&self.settings.lock(), scope);
        let options = options.counting_in(stats.clone());
        let filesystem = self.scheme.construct(&options);
        let filesystem = filesystem.map_err(not_about_the_path)?;
        let options = options.finish()?;
        log::debug!("started {}://", self.name);
        Ok(Instance {
            filesystem: Some(filesystem),
            options,
            stats: stats.clone(),
            owner: Process::current(),
        })
    }
}

/// A constructor that misses its credentials file must not make every path look absent.
fn not_about_the_path(error: Error) -> Error {
    let code = match error.code() {
        Code::NotFound | Code::AlreadyExists => Code::FailedPrecondition,
        code => code,
    };
    let error = error.with_code(code);
    error.context("the filesystem could not start")
}

#[cfg(test)]
mod tests;
