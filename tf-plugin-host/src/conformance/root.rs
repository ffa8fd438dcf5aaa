//! Makes the run's folder under the root, and removes it.

use std::{fs, io};

use super::folder::{FIXTURE_ADVICE, Folder, Mode};
use super::supervisor::Supervisor;
use super::verdict::{Stop, cannot_run};
use super::worker::Task;
use crate::{Result, os};

/// Makes the run's folder and tries it. Returns the cause if nothing in it can work.
pub(super) fn create(folder: &Folder, supervisor: &Supervisor) -> Result<Option<String>> {
    if let Some(local) = &folder.local
        && (folder.mode == Mode::Planted || folder.mode.is_writable() && folder.is_temporary)
    {
        let made = os::create_private_dir(local);
        made.map_err(|error| cannot_run(format!("cannot make {}: {error}", local.display())))?;
    }
    if folder.is_temporary
        && let Some(Stop::Skip(cause)) = supervisor.run(Task::TryLocal(folder.clone()))?.stop
    {
        let scheme = &folder.scheme;
        return Err(cannot_run(format!(
            "no root was given, and {scheme}:// does not work in a local folder: {}\n\
                 A remote plugin needs a place on its server: pass `--root {scheme}://HOST/FOLDER`, \
                 or `root` to the macro",
            folder.shorten(&cause)
        )));
    }
    let probe = folder.child("probe");
    let Some(Stop::Skip(cause)) = supervisor.run(Task::TryRoot(probe.clone()))?.stop else {
        return Ok(None);
    };
    match (folder.is_unproven, folder.mode.is_writable()) {
        (false, _) => Ok(Some(probe.shorten(&cause))),
        (true, true) => Err(cannot_run(format!("the root is unusable: {cause}"))),
        (true, false) => Err(cannot_run(format!(
            "the root is unusable: {cause}\n{FIXTURE_ADVICE}"
        ))),
    }
}

/// Removes the run's folder, or says why it is left.
pub(super) fn remove(folder: &Folder, supervisor: &Supervisor) -> Result<(), String> {
    if folder.mode == Mode::Fixed {
        return Ok(());
    }
    let left = |cause: String| format!("{} may be left behind: {cause}", folder.uri);
    let local = folder.mirror.as_ref().or(folder.local.as_ref());
    let entries = local.and_then(|it| fs::read_dir(it).ok());
    let was_local = entries.is_some_and(|mut entries| entries.next().is_some());
    // The name is random, so a local folder that has it is this run's. Removing it here spares
    // a plugin that may be broken its most dangerous job.
    match local.map(fs::remove_dir_all) {
        Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
            return Err(left(error.to_string()));
        }
        _ if !folder.mode.is_writable() => return Ok(()),
        _ => {}
    }
    match supervisor
        .run(Task::Remove(folder.clone()))
        .map(|it| it.stop)
    {
        Ok(Some(Stop::Fail { got, .. })) if !was_local => Err(left(got)),
        Err(error) => Err(left(error.to_string())),
        _ => Ok(()),
    }
}
