//! What `tf_plugin_control` can be asked to do. An unknown command is `UNIMPLEMENTED`.
//!
//! | Command | Reply |
//! |---|---|
//! | `schemes` | The schemes that the host took from this library |
//! | `configure SCHEME[://AUTHORITY] NAME[=VALUE]...` | None. A bare name is unset |
//! | `variable_changed NAME` | None |
//! | `stats` | Scheme, counter and value, for each counter |
//! | `describe URI` | Name, value and source, for each option. A fact has no source |
//! | `take_failure` | The code and message of this thread's last [hidden failure](super::warnings) |
//! | `list URI` | Name, kind and size, for each entry. What the store does not say is empty |
//! | `publishes_on_close URI` | `true` or `false` |
//! | `write_mode [requires_close] [checked_target]` | None. It holds for this thread's next opens |
//! | `watch_interrupts`, `acknowledge_interrupt` | None. See [`interrupt`] |

use std::sync::Arc;

use super::mount::{self, Mount};
use super::warnings;
use crate::caller::{WRITE_MODE, WriteMode};
use crate::options::{Change, Given, Name};
use crate::raw::interrupt;
use crate::{Counter, EntryKind, Error, Filesystem, Result, UriBuf, defaults, logging, oplog};

type Fields = Vec<Vec<u8>>;

pub(super) fn run(arguments: &[&[u8]]) -> Result<Fields> {
    let mut reply = Vec::<String>::new();
    match *arguments {
        [b"schemes"] => reply.extend(mount::all().iter().map(|mount| mount.name.to_owned())),
        [b"configure", target, ref changes @ ..] => configure(target, changes)?,
        [b"variable_changed", name] => variable_changed(&String::from_utf8_lossy(name)),
        [b"list", uri] => return list(uri),
        [b"stats"] => reply = stats(),
        [b"describe", uri] => reply = describe(uri)?,
        [b"take_failure"] => {
            if let Some(failure) = warnings::take_latest() {
                reply = vec![
                    (failure.code() as i32).to_string(),
                    failure.message().into(),
                ];
            }
        }
        [b"publishes_on_close", uri] => {
            let (mount, uri) = locate(uri)?;
            reply.push(mount.provider.publishes_on_close(uri.as_uri()).to_string());
        }
        [b"write_mode", ref words @ ..] => WRITE_MODE.set(WriteMode {
            requires_close: words.contains(&&b"requires_close"[..]),
            has_checked_target: words.contains(&&b"checked_target"[..]),
        }),
        [b"watch_interrupts"] => interrupt::watch(),
        [b"acknowledge_interrupt"] => interrupt::acknowledge(),
        _ => return Err(Error::unimplemented("this plugin has no such command")),
    }
    Ok(reply.into_iter().map(String::into_bytes).collect())
}

/// Takes a scheme with or without more of a URI after it.
fn mount_of(text: &[u8]) -> Result<Arc<Mount>> {
    let scheme = text.split(|&byte| byte == b':').next().unwrap_or_default();
    mount::named(scheme).ok_or_else(|| {
        let served: Vec<_> = mount::all().iter().map(|mount| mount.name).collect();
        Error::invalid_argument(format!(
            "this plugin serves only these schemes: {}",
            served.join(", ")
        ))
    })
}

pub(super) fn locate(text: &[u8]) -> Result<(Arc<Mount>, UriBuf)> {
    let mount = mount_of(text)?;
    let uri = mount.parse(text)?;
    Ok((mount, uri))
}

fn configure(target: &[u8], changes: &[&[u8]]) -> Result<()> {
    let (mount, mut scope) = (mount_of(target)?, None);
    if target != mount.name.as_bytes() {
        let uri = mount.parse(target)?;
        let uri = uri.as_uri();
        if !matches!(uri.path(), b"" | b"/") {
            let message = "settings are for a scheme, a bucket or a host, and not for a path";
            return Err(Error::invalid_argument(message));
        }
        scope = Some(uri.authority().to_ascii_lowercase()).filter(|it| !it.is_empty());
    }
    let change = |text: &&[u8]| -> Change {
        let mut parts = text.splitn(2, |&byte| byte == b'=');
        let name = Name::new(&String::from_utf8_lossy(parts.next().unwrap_or_default()));
        (name, parts.next().map(|text| Given::Variable(text.into())))
    };
    let changes: Vec<_> = changes.iter().map(change).collect();
    mount.provider.configure(&scope, &changes)
}

fn variable_changed(name: &str) {
    logging::variable_changed(name);
    oplog::setting::variable_changed(name);
    for mount in mount::all() {
        mount.provider.variable_changed(name);
    }
}

/// An alias shows the counters that it shares.
fn stats() -> Vec<String> {
    let mounts = mount::all();
    let rows = mounts.iter().flat_map(|mount| {
        Counter::NAMED.map(|(counter, name)| {
            let value = mount.provider.stats().get(counter);
            [mount.name.to_owned(), name.to_owned(), value.to_string()]
        })
    });
    rows.flatten().collect()
}

fn list(uri: &[u8]) -> Result<Fields> {
    let (mount, uri) = locate(uri)?;
    let entries = mount
        .filesystem()
        .and_then(|fs| defaults::list(fs, uri.as_uri()));
    let entries = entries.map_err(|error| error.at(uri.as_uri()))?;
    let rows = entries.iter().map(|entry| {
        let kind = match entry.kind() {
            EntryKind::File => "file",
            EntryKind::Directory => "directory",
            EntryKind::Symlink => "link",
            EntryKind::Unknown => "",
        };
        let size = entry.metadata().map(|it| it.len().to_string());
        [
            entry.name().into(),
            kind.into(),
            size.unwrap_or_default().into(),
        ]
    });
    Ok(rows.flatten().collect())
}

fn describe(uri: &[u8]) -> Result<Vec<String>> {
    let (mount, uri) = locate(uri)?;
    let instance = mount.provider.instance(uri.as_uri())?;
    let facts = instance.options.facts.lines().clone().into_iter();
    let facts = facts.map(|(name, value)| [name, value, String::new()]);
    let options = instance.options.shown().into_iter().map(|(name, value)| {
        let source = mount.provider.source_of(uri.as_uri(), &name);
        [name.to_string(), value, source]
    });
    Ok(facts.chain(options).flatten().collect())
}
