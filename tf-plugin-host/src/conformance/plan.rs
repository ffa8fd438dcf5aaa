//! Which cases a run has, under which names.

use std::collections::HashSet;

use super::case::{Case, Fit};
use super::cases;
use super::folder::Folder;
use super::kind::Kind;
use super::settings::Settings;
use super::verdict::cannot_run;
use crate::{Result, uri};

const NO_UPSTREAM: &str = "no server is named. For a remote plugin, pass `--upstream HOST:PORT`, or \
    `upstream` to the macro, and write {proxy} for that address in the root or in a variable";

pub(super) struct Planned {
    pub(super) name: String,
    pub(super) case: &'static Case,
    /// The registration has none.
    pub(super) folder: Option<usize>,
    /// Why the settings keep the case from running.
    pub(super) left_out: Option<String>,
    pub(super) is_expected_to_fail: bool,
}

impl Planned {
    pub(super) fn uses_the_proxy(&self) -> bool {
        self.case.kind == Kind::Network && self.left_out.is_none()
    }
}

/// `is_sound` says whether the plugin registered.
pub(super) fn plan(
    settings: &Settings,
    folders: &[Folder],
    is_sound: bool,
) -> Result<Vec<Planned>> {
    let mut plan = Vec::new();
    for case in cases::all() {
        let mut add = |folder, scheme: Option<&str>, left_out| {
            let parts = [settings.name.as_deref(), scheme, Some(&case.name)];
            plan.push(Planned {
                name: Vec::from_iter(parts.into_iter().flatten()).join("::"),
                case,
                folder,
                left_out,
                is_expected_to_fail: false,
            });
        };
        if case.name == cases::REGISTRATION {
            add(None, None, None);
            continue;
        }
        for (index, folder) in folders.iter().enumerate() {
            let scheme = (folders.len() > 1).then_some(&*folder.scheme);
            match case.needs.fit(&case.folder(folder, "")) {
                Fit::Runs => add(Some(index), scheme, None),
                Fit::LeftOut(reason) => add(Some(index), scheme, Some(reason)),
                Fit::Unrelated => {}
            }
        }
    }
    if is_sound {
        for name in &settings.expected_failures {
            expect_failure(&mut plan, name)?;
        }
    }
    if settings.upstream.is_none() {
        leave_out_the_network(&mut plan);
    }
    plan.retain(|planned| {
        let is_stand_in = settings.upstream.is_none() && planned.case.kind == Kind::Network;
        let is_wanted = |filter: &String| {
            planned.name.contains(filter) || is_stand_in && filter.contains("network::")
        };
        // A plugin that does not register fails whatever the filter.
        let is_cause = planned.folder.is_none() && !is_sound;
        is_cause || settings.filters.is_empty() || settings.filters.iter().any(is_wanted)
    });
    plan.sort_by_key(|planned| planned.case.kind);
    Ok(plan)
}

/// One skip for each scheme says as much as hundreds would.
fn leave_out_the_network(plan: &mut Vec<Planned>) {
    let mut folders = HashSet::new();
    plan.retain_mut(|planned| {
        if planned.case.kind != Kind::Network {
            return true;
        }
        planned.name = planned.name.replace(&planned.case.name, "network::all");
        planned.left_out = Some(NO_UPSTREAM.into());
        folders.insert(planned.folder)
    });
}

fn expect_failure(plan: &mut [Planned], name: &str) -> Result<()> {
    let name = name.trim().trim_end_matches("::");
    let is_under = |whole: &str| {
        let rest = whole.strip_prefix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    };
    let mut is_known = false;
    for planned in plan {
        if !is_under(&planned.name) && !is_under(&planned.case.name) {
            continue;
        }
        if planned.case.is_essential || planned.folder.is_none() {
            return Err(cannot_run(format!(
                "{} cannot be expected to fail, since nothing is checked without it",
                planned.name
            )));
        }
        (planned.is_expected_to_fail, is_known) = (true, true);
    }
    is_known.then_some(()).ok_or_else(|| {
        cannot_run(format!(
            "{name:?} is expected to fail, but no case or group has that name"
        ))
    })
}

pub(super) fn select_schemes(
    settings: &Settings,
    registered: Vec<String>,
    sound: bool,
) -> Result<Vec<String>> {
    let mut wanted = settings
        .scheme
        .as_deref()
        .map(|it| it.trim_end_matches("://"));
    if let Some(root) = settings.root.as_deref().map(str::trim) {
        let scheme = &root[..uri::scheme(root.as_bytes()).len()];
        if scheme.is_empty() && sound {
            let example = registered.first().map_or("scheme", String::as_str);
            let example = format!("{example}:///tmp");
            return Err(cannot_run(format!(
                "the root {root:?} must be a URI, such as {example}"
            )));
        }
        if let Some(other) = wanted.replace(scheme).filter(|&other| other != scheme) {
            return Err(cannot_run(format!(
                "the root {root} is not in the scheme {other}"
            )));
        }
    }
    let mut schemes = registered.clone();
    schemes.retain(|it| uri::is_routable(it.as_bytes()) && wanted.is_none_or(|name| name == it));
    match wanted {
        Some(scheme) if schemes.is_empty() && sound => Err(cannot_run(format!(
            "the plugin has no scheme {scheme:?}, only {}",
            registered.join(", ")
        ))),
        _ if sound => require_checked(settings, &schemes).map(|()| schemes),
        _ => Ok(schemes),
    }
}

/// A folder in a scheme that the run leaves alone would silently turn nothing on.
fn require_checked(settings: &Settings, schemes: &[String]) -> Result<()> {
    for (name, folder) in [("denied", &settings.denied), ("full", &settings.full)] {
        let scheme = folder.as_ref().map(|it| uri::scheme(it.trim().as_bytes()));
        if scheme.is_some_and(|scheme| !schemes.iter().any(|it| it.as_bytes() == scheme)) {
            return Err(cannot_run(format!(
                "the {name} folder must be a URI that starts with {}://",
                schemes.join(":// or ")
            )));
        }
    }
    Ok(())
}
