//! One registered scheme: the name that the host knows, and the provider behind it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Weak};
use std::thread::{self, ThreadId};

use super::guard::{Call, guard};
use super::misnamed;
use super::plugin::Plugin;
use super::provider::Provider;
use super::status::Failure;
use crate::raw::{Inherited, os};
use crate::{Error, Filesystem, Pattern, ProcessLocal, Result, Scheme, UriBuf, caller, oplog};

pub(super) struct Mount {
    pub name: &'static str,
    /// Its name differs if this scheme is an alias.
    pub provider: Arc<Provider>,
    /// The provider behind the operation log.
    logged: ProcessLocal<Box<dyn Filesystem>>,
    plugin: Plugin,
    registered_on: ThreadId,
}

static MOUNTS: LazyLock<Inherited<Vec<Weak<Mount>>>> = LazyLock::new(|| Inherited::new(Vec::new()));

/// The schemes that a host has taken from this library, the latest first.
pub(super) fn all() -> Vec<Arc<Mount>> {
    let mounts = MOUNTS.lock();
    mounts.iter().rev().filter_map(Weak::upgrade).collect()
}

/// Tests that run side by side each have a host and a thread, and so a scheme of their own.
pub(super) fn named(name: &[u8]) -> Option<Arc<Mount>> {
    let mounts = all().into_iter().filter(|it| it.name.as_bytes() == name);
    mounts.min_by_key(|mount| mount.registered_on != thread::current().id())
}

thread_local! {
    /// The providers of the registration in hand. The host starts its schemes in turn.
    static PROVIDERS: RefCell<Vec<Weak<Provider>>> = const { RefCell::new(Vec::new()) };
}

/// Schemes share a provider only within one registration.
pub(super) fn begin_registration() {
    PROVIDERS.take();
}

impl Mount {
    pub fn new(plugin: Plugin, name: &'static str, scheme: Scheme) -> Result<Self> {
        let (owner, scheme) = match scheme.target() {
            None => (name, scheme),
            Some(target) => {
                let line = plugin.schemes.iter().find(|line| line.name == target);
                let scheme = line.map(|line| (line.scheme)());
                let scheme = scheme.filter(|scheme| scheme.target().is_none());
                let message = format!("this plugin has no constructor for {target}://");
                (
                    target,
                    scheme.ok_or_else(|| Error::invalid_argument(message))?,
                )
            }
        };
        let provider = PROVIDERS.with_borrow_mut(|providers| {
            let mut known = providers.iter().filter_map(Weak::upgrade);
            known.find(|known| known.name == owner).unwrap_or_else(|| {
                let provider = Arc::new(Provider::new(owner, scheme));
                providers.push(Arc::downgrade(&provider));
                provider
            })
        });
        Ok(Self {
            name,
            provider,
            logged: ProcessLocal::new(),
            plugin,
            registered_on: thread::current().id(),
        })
    }

    /// Lets [`all`] find it for as long as the host keeps it.
    pub fn publish(self) -> Arc<Self> {
        let mount = Arc::new(self);
        let mut mounts = MOUNTS.lock();
        let live = mounts.iter().filter(|known| known.strong_count() > 0);
        let live = live.cloned().chain([Arc::downgrade(&mount)]).collect();
        mounts.set(live);
        mount
    }

    /// The filesystem, unless Ctrl-C has asked that no more work be started.
    #[inline]
    pub fn filesystem(&self) -> Result<&dyn Filesystem> {
        misnamed::warn(self.plugin);
        caller::check_interrupt()?;
        if !oplog::setting::is_on() {
            return Ok(&*self.provider);
        }
        let wrap = || oplog::wrap(Arc::clone(&self.provider), self.provider.totals());
        Ok(&**self.logged.get_or_init(wrap))
    }

    /// Cleans the name again, because not every caller translates it first.
    pub fn parse_uri(&self, operation: &str, text: &[u8]) -> Result<UriBuf, Failure> {
        guard(Call::Named(operation), || self.parse(text))
    }

    pub fn parse(&self, text: &[u8]) -> Result<UriBuf> {
        let text = os::with_slashes(text);
        let text = with_scheme(&text, self.name, self.provider.name);
        self.provider.scheme.parse_uri(&text)
    }

    pub fn parse_pattern(&self, text: &[u8]) -> Result<Pattern> {
        let text = os::with_slashes(text);
        let text = with_scheme(&text, self.name, self.provider.name);
        self.provider.scheme.parse_pattern(&text)
    }

    /// One of the filesystem's URIs, under the scheme that the host asked about.
    pub fn spell<'a>(&self, uri: &'a [u8]) -> Cow<'a, [u8]> {
        with_scheme(uri, self.provider.name, self.name)
    }
}

fn with_scheme<'a>(uri: &'a [u8], old: &str, new: &str) -> Cow<'a, [u8]> {
    match uri.strip_prefix(old.as_bytes()) {
        Some(rest @ [b':', ..]) if old != new => [new.as_bytes(), rest].concat().into(),
        _ => uri.into(),
    }
}
