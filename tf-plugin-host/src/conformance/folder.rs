//! The one folder that a run works in, and what a worker does to make and remove it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use super::locked::{LOCKED, Locked};
use super::model::Model;
use super::profile::{Abilities, Profile};
use super::settings::{PLACEHOLDER, Settings};
use super::verdict::{Stop, Verdict, cannot_run, describe, ensure};
use crate::error::code_of;
use crate::{Code, Host, Result, os, uri};

pub(super) const FIXTURE_ADVICE: &str = "The root must show what the fixture holds. Unless the \
    plugin shows local files as scheme:///path, pass `--root URI --fixture FOLDER`, with a local \
    copy of the root's files in that folder";

const PREFIX: &str = "tf-plugin-";

/// Where a run, or one case of it, works.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Folder {
    pub(super) scheme: String,
    pub(super) uri: String,
    /// The URI with the placeholder for the server still in it.
    template: String,
    pub(super) mode: Mode,
    pub(super) abilities: Abilities,
    /// Where the folder is on this machine's disk, if the plugin keeps it there at all.
    pub(super) local: Option<PathBuf>,
    /// Where the caller says that the server keeps the folder.
    pub(super) mirror: Option<PathBuf>,
    /// The URI of a folder in which the server refuses everything.
    pub(super) denied: Option<String>,
    /// Whether that is the suite's own locked folder, which would not stop a privileged user.
    pub(super) is_denied_by_mode: bool,
    /// The URI of this folder's twin, where there is no room for a large file.
    full: Option<String>,
    /// Whether the suite chose the root, and so may have to make it in the plugin's own storage.
    pub(super) is_temporary: bool,
    /// Whether only the caller says that the root is there, so that a failure may be their mistake.
    pub(super) is_unproven: bool,
}

/// A profile, and where its cases get their files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mode {
    Posix,
    ObjectStore,
    /// Read-only: each case writes its files straight to the local folder.
    Planted,
    /// Read-only: the files are the author's, and nothing is written.
    Fixed,
    /// Read-only: the fixture is the standard one, which has a folder with this case's files.
    Packed,
}

impl Mode {
    pub(super) fn is_writable(self) -> bool {
        matches!(self, Self::Posix | Self::ObjectStore)
    }
}

impl Folder {
    pub(super) fn new(settings: &Settings, scheme: &str, locked: Option<&Locked>) -> Result<Self> {
        let root = match (&settings.root, &settings.fixture) {
            (Some(root), _) => root.trim().to_owned(),
            (None, Some(fixture)) => local_uri(scheme, fixture)?,
            (None, None) => local_uri(scheme, &env::temp_dir())?,
        };
        let (origin, _) = uri::split(root.as_bytes());
        let path = String::from_utf8_lossy(&uri::translate(root.as_bytes())).into_owned();
        let origin = &root[..origin.len()];
        // A root with a host, or with no path, says nothing about this machine's disk.
        let may_be_local = origin.ends_with('/') && path != "/";
        let local = Some(os::local_path(&path)).filter(|it| may_be_local && it.is_dir());

        let (mode, local) = match (settings.profile, &settings.fixture) {
            (Profile::Posix, None) => (Mode::Posix, local),
            (Profile::ObjectStore, None) => (Mode::ObjectStore, local),
            (Profile::ReadOnly, None) if local.is_some() => (Mode::Planted, local),
            (Profile::ReadOnly, None) => {
                return Err(cannot_run(format!(
                    "{root} is no local folder, so the read-only profile needs a fixture: a local \
                     folder with the same contents"
                )));
            }
            (Profile::ReadOnly, Some(fixture)) => {
                let mode = fixture_mode(fixture).map_err(|cause| {
                    cannot_run(format!("the fixture {}: {cause}", fixture.display()))
                })?;
                (mode, std::path::absolute(fixture).ok())
            }
            (_, Some(_)) => return Err(cannot_run("a fixture needs the read-only profile")),
        };
        let template = format!("{origin}{}", path.trim_end_matches('/'));
        let in_this_scheme = |uri: &Option<String>| {
            let uri = uri.as_deref()?.trim().trim_end_matches('/');
            (uri::scheme(uri.as_bytes()) == scheme.as_bytes())
                .then(|| uri.replace(PLACEHOLDER, &settings.server(None)))
        };
        let mirror = settings.mirror.as_ref().map(|mirror| {
            dunce::canonicalize(mirror)
                .map_err(|cause| cannot_run(format!("the mirror {}: {cause}", mirror.display())))
        });
        let is_described = settings.fixture.is_some() || mirror.is_some();
        let root = Self {
            scheme: scheme.into(),
            uri: template.replace(PLACEHOLDER, &settings.server(None)),
            template,
            mode,
            abilities: settings.abilities(),
            is_unproven: settings.root.is_some() && (local.is_none() || is_described),
            local,
            mirror: mirror.transpose()?,
            denied: in_this_scheme(&settings.denied)
                .map(|uri| uri.replace(LOCKED, &locked.map(Locked::path).unwrap_or_default())),
            is_denied_by_mode: locked.is_some(),
            full: None,
            is_temporary: settings.root.is_none(),
        };
        let name = format!("{PREFIX}{:016x}", fastrand::u64(..));
        Ok(Self {
            // A name of its own, as the root itself may be the full folder.
            full: in_this_scheme(&settings.full).map(|uri| format!("{uri}/{name}-full")),
            ..root.child(&name)
        })
    }

    pub(super) fn child(&self, name: &str) -> Self {
        if self.mode == Mode::Fixed {
            return self.clone();
        }
        self.moved(|uri| format!("{uri}/{name}"), |path| path.join(name))
    }

    /// Another folder of the same run.
    pub(super) fn sibling(&self, name: &str) -> Self {
        let parent = |uri: &str| uri.rsplit_once('/').unwrap_or_default().0.to_owned();
        self.moved(parent, |path| path.with_file_name(""))
            .child(name)
    }

    fn moved(&self, uri: impl Fn(&str) -> String, path: impl Fn(&Path) -> PathBuf) -> Self {
        Self {
            uri: uri(&self.uri),
            template: uri(&self.template),
            full: self.full.as_deref().map(&uri),
            local: self.local.as_deref().map(&path),
            mirror: self.mirror.as_deref().map(&path),
            ..self.clone()
        }
    }

    /// Where the standard fixture has the files of the case `name`, if this is that fixture.
    pub(super) fn packed(&self, name: &str) -> Option<Self> {
        let place = packed_path(name);
        let folder = self.moved(|uri| format!("{uri}/{place}"), |path| path.join(&place));
        let is_there = self.mode == Mode::Fixed && folder.local.as_ref()?.is_dir();
        let mode = Mode::Packed;
        is_there.then_some(Self { mode, ..folder })
    }

    /// A folder on disk for a case to plant its files in, which no plugin shows.
    pub(super) fn unserved(local: PathBuf) -> Self {
        Self {
            scheme: "none".into(),
            uri: "none:///folder".into(),
            template: String::new(),
            mode: Mode::Planted,
            abilities: Profile::ReadOnly.abilities(),
            local: Some(local),
            mirror: None,
            denied: None,
            is_denied_by_mode: false,
            full: None,
            is_temporary: false,
            is_unproven: false,
        }
    }

    /// This folder's twin under `--full`.
    pub(super) fn full(&self) -> Option<Self> {
        let uri = self.full.clone().filter(|_| self.mode.is_writable())?;
        Some(Self {
            template: uri.clone(),
            uri,
            local: None,
            mirror: None,
            is_temporary: false,
            ..self.clone()
        })
    }

    /// The same folder, reached at another address.
    pub(super) fn through(mut self, server: &str) -> Self {
        self.uri = self.template.replace(PLACEHOLDER, server);
        self
    }

    /// Writes the folder's long random name as `…`.
    pub(super) fn shorten(&self, text: &str) -> String {
        let (origin, path) = self.uri.split_at(uri::split(self.uri.as_bytes()).0.len());
        if self.mode == Mode::Fixed {
            return text.into();
        }
        let scheme = &self.scheme;
        (text.replace(&format!("{origin}{path}"), &format!("{scheme}://…"))).replace(path, "…")
    }

    /// In a worker: skips if the plugin can neither see this local folder nor keep a file of its own
    /// under that name. Then it is most likely remote.
    pub(super) fn try_local(&self, host: &Host) -> Verdict {
        let Err(unseen) = host.stat(&self.uri) else {
            return Ok(());
        };
        let refusal = if self.mode.is_writable() {
            let probe = self.child("local");
            probe.require_own_path(host)?;
            let made = probe.make(host);
            (made.and_then(|()| host.write(probe.child("f").uri, "x"))).err()
        } else {
            // An archive may well lack the path, and the cases have advice for that.
            Some(unseen).filter(|error| error.code() != Code::NotFound)
        };
        let refusal = refusal.filter(|error| error.code() != Code::Unimplemented);
        refusal.map_or(Ok(()), |error| Err(Stop::Skip(error.to_string())))
    }

    /// In a worker: skips if the root is missing, forbidden or out of reach. Any other failure is
    /// the plugin's, and is left for the cases to report.
    pub(super) fn try_root(&self, host: &Host) -> Verdict {
        use Code::*;
        let outcome = match &self.local {
            Some(local) if !self.mode.is_writable() => {
                if self.mode == Mode::Planted {
                    fs::create_dir(local)?;
                    fs::write(local.join("f"), "x")?;
                }
                // One file that is there shows that the root is right.
                let model = Model::load(local)?;
                let mut looks = model.files().take(10).map(|(path, _)| {
                    let uri = format!("{}/{path}", self.uri);
                    host.stat(&uri)
                        .map(drop)
                        .or_else(|_| host.open_read(&uri).map(drop))
                });
                let first = looks.next().unwrap_or(Ok(()));
                first.or_else(|error| looks.find(Result::is_ok).unwrap_or(Err(error)))
            }
            _ => self.require_own_path(host).map(|()| self.make(host))?,
        };
        match outcome.as_ref().map_err(|error| (error.code(), error)) {
            Err((
                NotFound | PermissionDenied | Unauthenticated | Unavailable | DeadlineExceeded
                | InvalidArgument | FailedPrecondition,
                error,
            )) => Err(Stop::Skip(error.to_string())),
            Err(_) => Ok(()),
            Ok(()) => self.try_mirror(host),
        }
    }

    /// Skips unless a file that the plugin writes turns up in the mirror.
    fn try_mirror(&self, host: &Host) -> Verdict {
        let Some(mirror) = &self.mirror else {
            return Ok(());
        };
        let file = mirror.join("f");
        if host.write(self.child("f").uri, "x").is_ok() && !file.exists() {
            return Err(Stop::Skip(format!(
                "a new file is not at {}, so the mirror is not the folder that the root shows",
                file.display()
            )));
        }
        Ok(())
    }

    /// In a worker: makes a case's folder. A plugin that lives in memory has not seen the run's.
    pub(super) fn enter(&self, host: &Host) -> Verdict {
        match (self.mode, &self.local) {
            (Mode::Planted, Some(local)) => Ok(fs::create_dir_all(local)?),
            (Mode::Posix | Mode::ObjectStore, _) => {
                self.require_own_path(host)?;
                Ok(self.make(host)?)
            }
            _ => Ok(()),
        }
    }

    fn make(&self, host: &Host) -> Result<()> {
        let is_store = self.mode == Mode::ObjectStore;
        let mut made = host.create_dir(&self.uri);
        if code_of(&made) == Some(Code::NotFound) {
            let parent = self.uri.rsplit_once('/').unwrap_or_default().0;
            // Another case may have made it first, and the second attempt tells.
            let _ = host.create_dir(parent);
            made = host.create_dir(&self.uri);
        }
        match code_of(&made) {
            Some(Code::NotFound) if self.is_temporary || is_store => host.create_dir_all(&self.uri),
            Some(Code::Unimplemented) if is_store => Ok(()),
            _ => made,
        }
    }

    /// A translation that loses the folder's name would send every call to someone else's data.
    fn require_own_path(&self, host: &Host) -> Verdict {
        let own = host.translate(&self.uri)?;
        let (parent, _) = self.uri.rsplit_once('/').unwrap_or_default();
        for other in [parent.to_owned(), format!("{}x", self.uri)] {
            let expected = format!("{:?} and {other:?} to translate differently", self.uri);
            ensure(
                host.translate(other)? != own,
                expected,
                format!("{own:?} for both"),
            )?;
        }
        Ok(())
    }

    /// In a worker: deletes each case's folder in turn, so that no call takes long.
    pub(super) fn remove_through(&self, host: &Host) -> Verdict {
        self.require_own_path(host)?;
        let names = host.list(&self.uri).unwrap_or_default();
        if names.is_empty() && !host.exists(&self.uri)? {
            return Ok(());
        }
        for name in names {
            let child = OsString::from_iter([self.uri.as_ref(), "/".as_ref(), &*name]);
            if host.delete_all(&child).status.is_err() {
                // The slot may be the broken part, and the primitives sound.
                let _ = crate::defaults::delete_all(host, &child);
            }
        }
        let deleted = host.delete_all(&self.uri).status;
        let deleted = deleted.or_else(|_| host.delete_dir(&self.uri));
        if host.exists(&self.uri)? {
            return Err(Stop::fail(
                "no folder",
                format!("deleting it gave {}", describe(&deleted)),
            ));
        }
        Ok(())
    }
}

/// The folder of the case `name`, within the standard fixture.
pub(super) fn packed_path(name: &str) -> String {
    format!("cases/{}", name.replace("::", "/"))
}

/// Other runs may be planting in the same fixture, as under nextest, and it still counts as empty.
fn fixture_mode(fixture: &Path) -> io::Result<Mode> {
    for entry in fs::read_dir(fixture)? {
        if !entry?.file_name().to_string_lossy().starts_with(PREFIX) {
            return Model::load(fixture).map(|_| Mode::Fixed);
        }
    }
    Ok(Mode::Planted)
}

fn local_uri(scheme: &str, folder: &Path) -> Result<String> {
    let unusable = |cause| cannot_run(format!("cannot work in {}: {cause}", folder.display()));
    let folder = dunce::canonicalize(folder).map_err(|error| unusable(error.to_string()))?;
    let path = folder
        .to_str()
        .ok_or_else(|| unusable("its name is not UTF-8".into()))?;
    Ok(format!("{scheme}://{}", os::uri_path(path)))
}
