//! Warns of variables that are meant for this plugin and that none of its schemes reads.

use std::sync::atomic::{AtomicBool, Ordering};

use super::control::Control;
use super::plugin::{Plugin, Registration};
use crate::options::variable_prefix;

/// Looks once, when options are first read. By then a program has loaded its plugins.
pub(super) fn warn(plugin: Plugin) {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    if HAS_LOOKED.load(Ordering::Relaxed) || HAS_LOOKED.swap(true, Ordering::Relaxed) {
        return;
    }
    let set = std::env::vars_os().filter(|(_, value)| !value.is_empty());
    let variables = set.filter_map(|(variable, _)| variable.into_string().ok());
    let mistakes =
        variables.filter_map(|variable| Some((right_names(plugin, &variable)?, variable)));
    let mistakes: Vec<_> = mistakes.collect();
    if mistakes.is_empty() {
        return;
    }
    let schemes = |library: &Control| library.ask(&[b"schemes"]).unwrap_or_default();
    let others = Control::loaded().into_iter().flat_map(schemes);
    let mut others: Vec<_> = others.flat_map(String::from_utf8).collect();
    others.retain(|scheme| plugin.schemes.iter().all(|line| line.name != scheme));
    for (right, variable) in mistakes {
        if others
            .iter()
            .all(|scheme| option_of(scheme, &variable).is_none())
        {
            let right = right.join(" or ");
            log::warn!("ignoring {variable}: an option is named after its scheme, so set {right}");
        }
    }
}

/// What `variable` should be called, if it is a mistake.
fn right_names(plugin: Plugin, variable: &str) -> Option<Vec<String>> {
    let lines = || plugin.schemes.iter();
    let named = |line: &Registration, option: &str| {
        variable_prefix((line.scheme)().target().unwrap_or(line.name)) + option
    };
    let corrected = |variable: &str| {
        let dotted = |line: &Registration| option_of(&line.name.replace('.', "_"), variable);
        let exact = lines().find_map(|line| Some((line, option_of(line.name, variable)?)));
        let found = exact.or_else(|| lines().find_map(|line| Some((line, dotted(line)?))));
        found.map(|(line, option)| named(line, option))
    };
    if let Some(right) = corrected(variable) {
        return (right != variable).then(|| vec![right]);
    }

    let names = plugin.module.split("::").take(1).chain(plugin.package);
    let option = names.map(|name| name.replace('-', "_")).find_map(|name| {
        let short = name.strip_prefix("tf_plugin_").unwrap_or(&name);
        option_of(short, variable).or(option_of(&name, variable))
    })?;
    // The scheme can follow the package's name.
    if let Some(right) = corrected(&format!("TF_PLUGIN_{option}")) {
        return Some(vec![right]);
    }
    let owners = lines().filter(|line| (line.scheme)().target().is_none());
    Some(owners.map(|line| named(line, option)).collect())
}

fn option_of<'a>(scheme: &str, variable: &'a str) -> Option<&'a str> {
    variable.strip_prefix(&variable_prefix(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Filesystem, Result, Scheme};

    fn store() -> Scheme {
        Scheme::new(|| -> Result<Box<dyn Filesystem>> { Err(Error::unavailable("unused")) })
    }

    const fn line(name: &'static str, scheme: fn() -> Scheme) -> Registration {
        extern "C" fn init(_: *mut tf_plugin_sys::TF_Filesystem, _: *mut tf_plugin_sys::TF_Status) {
        }
        Registration { name, scheme, init }
    }

    #[test]
    fn a_variable_named_after_anything_but_its_scheme_gets_the_right_names() {
        const CLOUD: Plugin = Plugin {
            module: "tf_plugin_cloud::inner",
            package: Some("acme-storage"),
            schemes: &[
                line("s3", store),
                line("s3a", || Scheme::alias_of("s3")),
                line("my.fs", store),
            ],
        };
        for (variable, expected) in [
            ("CLOUD_X", "S3_X MYFS_X"),
            ("ACME_STORAGE_X", "S3_X MYFS_X"),
            ("CLOUD_S3_X", "S3_X"),
            ("S3A_X", "S3_X"),
            ("MY_FS_X", "MYFS_X"),
            ("S3_X", ""),
            ("CLOUDY_X", ""),
            ("LOG", ""),
        ] {
            let right = right_names(CLOUD, &format!("TF_PLUGIN_{variable}")).unwrap_or_default();
            assert_eq!(
                right.join(" ").replace("TF_PLUGIN_", ""),
                expected,
                "{variable}"
            );
        }
    }
}
