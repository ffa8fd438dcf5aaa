//! Steps that run against the plugin and the model side by side.

use std::ffi::OsString;
use std::fs;

use super::folder::Mode;
use super::model::{Place, ancestors, clean, is_plain};
use super::profile::Ability;
use super::rules::{Allowed, allowed};
use super::sandbox::Sandbox;
use super::step::Step::{self, *};
use super::verdict::{
    Stop, Verdict, describe, ensure, expect_bytes, expect_eq, expect_names, expect_read,
    if_supported, implemented,
};
use crate::error::code_of;
use crate::raw::Slot;
use crate::{Code, Result, Undeleted, Writer, os};

impl Sandbox<'_> {
    /// Sets the scene: through the plugin, or on disk if it is read-only. The standard fixture
    /// has the scene already, which is only checked.
    pub(super) fn given(&mut self, steps: &[Step]) -> Verdict {
        let paths = steps.iter().flat_map(|step| step.paths());
        let odd = paths.filter(|path| !is_plain(path) && !path.contains('/'));
        self.require_names(&Vec::from_iter(odd))?;
        let (false, Some(local)) = (self.mode().is_writable(), self.folder.local.clone()) else {
            return steps.iter().try_for_each(|&step| self.step(step).map(drop));
        };
        for &step in steps {
            let data = self.data_for(step);
            self.model.apply(step, data);
            self.remark(&format!("on disk: {step}"));
        }
        for path in steps.iter().map(|step| step.paths()[0]) {
            let is_file = self.model.place(path) == Place::File;
            let (file, contents) = (local.join(path), self.model.bytes(path));
            let is_there = match (self.mode(), is_file) {
                (Mode::Planted, true) => fs::write(file, contents).map(|()| true)?,
                (Mode::Planted, false) => fs::create_dir_all(file).map(|()| true)?,
                (_, true) => fs::read(file).is_ok_and(|found| found == contents),
                (_, false) => file.is_dir(),
            };
            if !is_there {
                return Err(Stop::skip(
                    "the fixture lacks some of this case's files, as `tf-plugin fixture` writes them",
                ));
            }
        }
        Ok(())
    }

    /// A file to read, and its contents. With the author's fixture, the length is only a wish.
    pub(super) fn sample(&mut self, length: usize) -> Verdict<(String, Vec<u8>)> {
        let path = self.sample_path(length)?;
        Ok((self.uri(&path), self.model.bytes(&path).to_vec()))
    }

    pub(super) fn sample_path(&mut self, length: usize) -> Verdict<String> {
        if let Some(path) = &self.chosen_sample {
            return Ok(path.clone());
        }
        if self.mode() == Mode::Fixed {
            let files = self.model.samples().into_iter();
            let nearest = files.min_by_key(|(_, bytes)| bytes.len().abs_diff(length));
            let none = || Stop::skip("the fixture has no file with anything in it");
            return Ok(nearest.ok_or_else(none)?.0.to_owned());
        }
        let path = format!("sample-{}", self.contents_made);
        self.given(&[Step::Write(&path, length)])?;
        Ok(path)
    }

    /// Runs the steps under test. Around a change it looks at everything: first to fill any cache
    /// that could go stale, then to see that the change, and nothing else, happened.
    pub(super) fn check(&mut self, steps: &[Step]) -> Verdict {
        for &step in steps {
            if !step.is_change() {
                self.step(step)?;
                continue;
            }
            let overlaps = self.allowed(step).overlaps;
            self.remark("a look at everything");
            self.verify(&step.paths())?;
            self.channel.send('-', "");
            if self.step(step)? && overlaps {
                // No model describes what follows, but the other files must have survived.
                let files: Vec<_> = self.model.files().map(|it| it.0.to_owned()).collect();
                return files
                    .iter()
                    .try_for_each(|path| self.expect_file(path, self.model.bytes(path)));
            }
            let verified = self.verify(&step.paths());
            verified.map_err(|stop| stop.during(format!("after {step}")))?;
        }
        Ok(())
    }

    /// Compares the whole folder with the model, and looks for `also`, which may be gone.
    pub(super) fn verify(&mut self, also: &[&str]) -> Verdict {
        for path in also {
            if_supported(self.step(Exists(path)).map(drop))?;
            if_supported(self.step(Stat(path)).map(drop))?;
        }
        let paths = [""].into_iter().chain(self.model.paths());
        for path in Vec::from_iter(paths.map(String::from)) {
            let is_file = self.model.place(&path) == Place::File;
            if_supported(
                self.step(if is_file { Read(&path) } else { List(&path) })
                    .map(drop),
            )?;
        }
        Ok(())
    }

    pub(super) fn allowed(&self, step: Step) -> Allowed {
        allowed(&self.model, step, self.folder.abilities)
    }

    /// Runs one step, checks its answer, and says whether it succeeded.
    pub(super) fn step(&mut self, step: Step) -> Verdict<bool> {
        self.require_fair(step)?;
        let allowed = self.allowed(step);
        let data = self.data_for(step);
        let judged = self.perform(step, &data, &allowed);
        let succeeded = judged.map_err(|stop| stop.during(format!("from {step}")))?;
        if succeeded && !allowed.overlaps {
            self.model.apply(step, data);
        } else if succeeded && step.is_removal() {
            self.model.remove(step.paths()[0]);
        }
        if succeeded && step.is_removal() && !self.claims(Ability::RealDirectories) {
            self.forget_implied_parents(step.paths()[0]);
        }
        Ok(succeeded)
    }

    fn data_for(&mut self, step: Step) -> Vec<u8> {
        match step {
            Write(_, length) | Append(_, length) => self.contents(length),
            _ => Vec::new(),
        }
    }

    /// Skips a step whose outcome is not the plugin's to decide.
    fn require_fair(&self, step: Step) -> Verdict {
        if os::SEPARATES_BY_BACKSLASH && step.paths().iter().any(|path| path.contains('\\')) {
            return Err(Stop::skip("on Windows a backslash is a slash"));
        }
        let is_delete = matches!(step, DeleteFile(_) | DeleteAll(_));
        if !os::DELETES_OPEN_FILES && is_delete && !self.held.is_empty() {
            return Err(Stop::skip(
                "on Windows a file may keep its name until it is closed",
            ));
        }
        let is_special = |path: &&str| {
            self.model.place(path) == Place::Directory || clean(path) != *path || !is_plain(path)
        };
        if !self.mode().is_writable() && step.paths().iter().any(is_special) {
            self.require_directories()?;
        }
        let (slot, from, to) = match step {
            Copy(from, to) => (Slot::CopyFile, from, to),
            Rename(from, to) => (Slot::RenameFile, from, to),
            _ => return Ok(()),
        };
        let fault = if self.has(slot) || self.model.place(from) != Place::File {
            return Ok(());
        } else if clean(from) == clean(to) {
            "destroys a file whose target is itself"
        } else if self.model.place(to) == Place::Directory && !self.has(Slot::CopyFile) {
            "puts the file inside a target that is a directory"
        } else {
            return Ok(());
        };
        Err(Stop::Skip(format!(
            "the {slot} slot is null, and TensorFlow's default {fault}"
        )))
    }

    /// In an object store, a directory may vanish with its last entry.
    fn forget_implied_parents(&mut self, removed: &str) {
        for parent in ancestors(&clean(removed)) {
            if self.model.children(parent).is_empty()
                && self.host.exists(self.uri(parent)) == Ok(false)
            {
                self.model.remove(parent);
            }
        }
    }

    fn perform(&mut self, step: Step, data: &[u8], allowed: &Allowed) -> Verdict<bool> {
        let path = step.paths().first().copied().unwrap_or_default();
        let (host, uri, contents) = (&*self.host, self.uri(path), self.model.bytes(path));
        let is_directory = self.model.place(path) == Place::Directory;
        let nothing_more = |()| Ok(());
        match step {
            Write(..) => judge(allowed, host.open_write(uri), |writer| fill(writer, data)),
            Append(..) => judge(allowed, host.open_append(uri), |writer| fill(writer, data)),
            Hold(_) => judge(allowed, host.open_write(uri), |writer| {
                if !self.folder.abilities.contains(Ability::VisibleAfterOpen) {
                    return fill(writer, data);
                }
                self.held.push(writer);
                Ok(())
            }),
            Read(_) => judge(allowed, host.open_read(uri), |reader| {
                expect_read(&reader, contents, 0, contents.len() + 1)?;
                // The author's files may each be stored differently, so each must allow going back.
                if self.folder.mode == Mode::Fixed && !contents.is_empty() {
                    expect_read(&reader, contents, contents.len() as u64 / 2, 1)?;
                    expect_read(&reader, contents, 0, 1)?;
                }
                Ok(())
            }),
            ReadAt(_, offset, length) => judge(allowed, host.open_read(uri), |reader| {
                expect_read(&reader, contents, offset, length)
            }),
            Region(_) => judge(allowed, host.open_region(uri), |region| {
                expect_bytes(region.bytes(), contents)
            }),
            CreateDir(_) => judge(allowed, host.create_dir(uri), nothing_more),
            CreateDirAll(_) => judge(allowed, host.create_dir_all(uri), nothing_more),
            DeleteFile(_) => judge(allowed, host.delete_file(uri), nothing_more),
            DeleteDir(_) => judge(allowed, host.delete_dir(uri), nothing_more),
            DeleteAll(_) => {
                let reply = host.delete_all(uri);
                let never_started = code_of(&reply.status) == Some(Code::NotFound);
                let succeeded = judge(allowed, reply.status, nothing_more)?;
                if never_started {
                    expect_eq("the counts", reply.value, Undeleted { files: 0, dirs: 1 })?;
                }
                Ok(succeeded)
            }
            Rename(_, to) => judge(allowed, host.rename(uri, self.uri(to)), nothing_more),
            Copy(_, to) => judge(allowed, host.copy(uri, self.uri(to)), nothing_more),
            Exists(_) => judge(allowed, host.path_exists(uri), nothing_more),
            AllExist(paths) => self.expect_all_exist(paths).map(|()| true),
            Stat(_) => judge(allowed, host.stat(uri), |stat| {
                expect_eq("is_directory to be", stat.is_directory, is_directory)?;
                let length = if is_directory { 0 } else { stat.length };
                expect_eq("the length", length, contents.len() as i64)
            }),
            IsDirectory(_) if self.has(Slot::IsDirectory) => {
                let reply = host
                    .raw(&self.folder.scheme)?
                    .is_directory(host.translate(uri)?);
                let succeeded = judge(allowed, reply.status, nothing_more)?;
                expect_eq("the result", reply.value, succeeded).map(|()| succeeded)
            }
            IsDirectory(_) => judge(allowed, host.is_directory(uri), nothing_more),
            Size(_) => judge(allowed, host.file_size(uri), |size| {
                expect_eq("the size", size, contents.len() as u64)
            }),
            List(_) => judge(allowed, host.list(uri), |names| {
                expect_names(names, self.model.children(path))
            }),
            Glob(_) => judge(allowed, self.glob(path)?, |uris| {
                let matches = self.model.matches(path).into_iter();
                expect_names(uris, matches.map(|path| self.uri(path)))
            }),
            FlushCaches => {
                host.flush_caches();
                Ok(true)
            }
        }
    }

    /// Globs beneath the folder, whose own name is taken literally.
    pub(super) fn glob(&self, pattern: &str) -> Verdict<Result<Vec<OsString>>> {
        if !self.has(Slot::GetMatchingPaths) {
            // TensorFlow's default would hide UNIMPLEMENTED.
            let listed = self.host.list(self.uri("")).map(drop);
            implemented(listed.and_then(|()| self.host.is_directory(self.uri(""))))?.ok();
        }
        Ok(self.glob_in(
            &self.folder.uri,
            &self.uri(pattern)[self.folder.uri.len()..],
        ))
    }

    /// Globs `literal` followed by `pattern`.
    pub(super) fn glob_in(&self, literal: &str, pattern: &str) -> Result<Vec<OsString>> {
        let mut escaped = literal.to_owned();
        for special in ["\\", "*", "?", "["] {
            escaped = escaped.replace(special, &format!("\\{special}"));
        }
        self.host.glob(escaped + pattern)
    }

    fn expect_all_exist(&self, paths: &[&str]) -> Verdict {
        let uris: Vec<_> = paths.iter().map(|path| self.uri(path)).collect();
        let (all, statuses) = self.host.paths_exist(&uris);
        expect_eq("this many statuses:", statuses.len(), paths.len())?;
        let mut expected = true;
        for (path, status) in paths.iter().zip(statuses) {
            self.require_fair(Exists(path))?;
            let judged = judge(&self.allowed(Exists(path)), status, |()| Ok(()));
            expected &= judged.map_err(|stop| stop.during(format!("for {path:?}")))?;
        }
        expect_eq("the result", all, expected)?;
        expect_eq(
            "the result without statuses",
            self.host.all_exist(&uris),
            expected,
        )
    }
}

/// Checks a status against the rules, and on OK goes on to check the value.
fn judge<T>(
    allowed: &Allowed,
    result: Result<T>,
    then: impl FnOnce(T) -> Verdict,
) -> Verdict<bool> {
    let result = implemented(result)?;
    ensure(
        allowed.permits(code_of(&result)),
        allowed,
        describe(&result),
    )?;
    result.map_or(Ok(false), |value| then(value).map(|()| true))
}

fn fill(mut writer: Writer, data: &[u8]) -> Verdict {
    for piece in data.chunks(data.len().div_ceil(2).max(1)) {
        writer.append(piece)?;
    }
    Ok(writer.close()?)
}
