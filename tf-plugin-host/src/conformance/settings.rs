//! What the caller has asked for, and the defaults for the rest.

use std::env;
use std::ffi::OsString;
use std::net::{Ipv4Addr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use super::kind::Kind;
use super::profile::{Abilities, Ability, Profile};
use super::verdict::cannot_run;
use crate::{Plugin, Result};

/// Stands for the server's host and port, in the root and in the values of variables.
pub(super) const PLACEHOLDER: &str = "{proxy}";

/// Long enough for two requests that each time out three times, after 20 seconds.
const TIMEOUT_UNDER_A_FAULT: Duration = Duration::from_secs(150);

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub(super) name: Option<String>,
    pub(super) also: Vec<Plugin>,
    pub(super) profile: Profile,
    pub(super) with: Vec<Ability>,
    pub(super) without: Vec<Ability>,
    pub(super) expected_failures: Vec<String>,
    pub(super) root: Option<String>,
    pub(super) upstream: Option<String>,
    pub(super) scheme: Option<String>,
    pub(super) fixture: Option<PathBuf>,
    pub(super) denied: Option<String>,
    pub(super) full: Option<String>,
    pub(super) mirror: Option<PathBuf>,
    pub(super) environment: Vec<(OsString, OsString)>,
    pub(super) seed: Option<u64>,
    pub(super) timeout: Option<Duration>,
    pub(super) filters: Vec<String>,
    pub(super) fails_fast: bool,
}

impl Settings {
    pub(super) fn validate(&self) -> Result<()> {
        if let Some(ability) = self.with.iter().find(|it| self.without.contains(it)) {
            return Err(cannot_run(format!(
                "{ability} is both claimed and given up"
            )));
        }
        if self.mirror.is_some() && self.profile == Profile::ReadOnly {
            return Err(cannot_run(
                "the read-only profile takes no mirror: pass that folder as `--fixture`",
            ));
        }
        let values = self.environment.iter().filter_map(|it| it.1.to_str());
        let uris = [&self.root, &self.denied, &self.full].map(Option::as_deref);
        let has_placeholder =
            (values.chain(uris.into_iter().flatten())).any(|it| it.contains(PLACEHOLDER));
        match (&self.upstream, has_placeholder) {
            (None, false) => Ok(()),
            (None, true) => Err(cannot_run(format!(
                "{PLACEHOLDER} needs a server to stand for: pass `--upstream HOST:PORT`, or \
                 `upstream` to the macro"
            ))),
            (Some(_), false) => Err(cannot_run(format!(
                "no traffic can come through the proxy: write {PLACEHOLDER} in place of the \
                 server's host and port, in `--root` or in an `--env`"
            ))),
            (Some(upstream), true) => upstream.to_socket_addrs().map(drop).map_err(|cause| {
                cannot_run(format!(
                    "the upstream must be a server's HOST:PORT: {cause}"
                ))
            }),
        }
    }

    /// What the placeholder stands for: the proxy that has this port, or else the server itself.
    pub(super) fn server(&self, proxy: Option<u16>) -> String {
        let proxy = proxy.map(|port| format!("{}:{port}", Ipv4Addr::LOCALHOST));
        proxy.or(self.upstream.clone()).unwrap_or_default()
    }

    pub(super) fn environment(&self, server: &str) -> Vec<(OsString, OsString)> {
        let fill = |(name, value): &(OsString, OsString)| {
            let text = value.to_str().map(|text| text.replace(PLACEHOLDER, server));
            (
                name.clone(),
                text.map_or_else(|| value.clone(), OsString::from),
            )
        };
        self.environment.iter().map(fill).collect()
    }

    pub(super) fn abilities(&self) -> Abilities {
        let claimed = (self.with.iter().copied()).fold(self.profile.abilities(), Abilities::with);
        (self.without.iter().copied()).fold(claimed, Abilities::without)
    }

    pub(super) fn seed(&self) -> Result<u64> {
        match (self.seed, env::var("TF_PLUGIN_SEED")) {
            (None, Ok(text)) => (text.trim().parse())
                .map_err(|_| cannot_run(format!("TF_PLUGIN_SEED is {text:?}, not a number"))),
            (seed, _) => Ok(seed.unwrap_or(0)),
        }
    }

    pub(super) fn timeout(&self, kind: Kind) -> Duration {
        let is_remote = self.profile == Profile::ObjectStore || self.upstream.is_some();
        self.timeout.unwrap_or(match kind {
            Kind::Network => TIMEOUT_UNDER_A_FAULT,
            _ => Duration::from_secs(if is_remote { 60 } else { 10 }),
        })
    }
}
