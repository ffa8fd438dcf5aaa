//! The operations that faults meet.

use crate::conformance::case::{EVERY_MODE, Needs, Scene, WRITABLE};
use crate::conformance::folder::Mode;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::Verdict;
use crate::raw::Slot;

pub(super) struct Operation {
    pub(super) name: &'static str,
    pub(super) consequence: &'static str,
    pub(super) needs: Needs,
    pub(super) scene: Option<Scene>,
    /// A slot whose default in TensorFlow hides failures, whatever the plugin does.
    pub(super) slot: Option<Slot>,
    pub(super) action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// A step on a file of about this size.
    OnFile(usize, fn(&str) -> Step),
    /// A step on a few directories and files, or on the author's fixture.
    OnTree(Step<'static>),
    /// A step on the directory `d` of the scene [`PAGES`], or on the fixture's largest.
    OnPages(fn(&str) -> Step),
    /// The steps that set the scene, and the change.
    Change(&'static [Step<'static>], Step<'static>),
    /// Writes `f` in stages, with a sync after each.
    Sync,
}

use Action::*;

pub(super) const TREE: &[Step] = &[
    CreateDir("a"),
    CreateDir("b"),
    Write("a/f", 1),
    Write("b/f", 1),
    Write("f", 1),
];

/// Enough files for a second page of most listings.
pub(super) const PAGES: Scene = Scene {
    name: "pages",
    set: |t| {
        if t.mode() == Mode::Fixed {
            return Ok(());
        }
        let _quiet = t.quietly("writing many files");
        with_pages(t, |t, step| t.given(&[step]))
    },
};

pub(super) fn with_pages(t: &mut Sandbox, each: fn(&mut Sandbox, Step) -> Verdict) -> Verdict {
    each(t, CreateDir("d"))?;
    // A folder on disk has no pages.
    let count = if t.mode() == Mode::Planted { 30 } else { 1030 };
    (0..count).try_for_each(|index| each(t, Write(&format!("d/{index}"), 0)))
}

const LOOKS_ABSENT: &str =
    "An outage looks like a missing file, so training silently restarts from scratch.";
const ENDS_EARLY: &str = "A job silently trains on part of a file, or restores wrong weights.";
const MISSES_FILES: &str = "A job silently trains on only some of a dataset's shards.";
const IS_NOT_SAVED: &str = "A job reports a saved checkpoint that is missing or corrupt.";
const IS_LOST: &str = "A checkpoint is lost on its way to its final name.";
const STAYS: &str = "A job believes that it made or deleted something, and it did not.";

const fn operation(name: &'static str, consequence: &'static str, action: Action) -> Operation {
    let (needs, scene) = match action {
        OnFile(..) | OnTree(_) => (EVERY_MODE, None),
        OnPages(_) => (EVERY_MODE, Some(PAGES)),
        Change(..) | Sync => (WRITABLE, None),
    };
    let slot = match action {
        OnTree(Glob(_)) => Some(Slot::GetMatchingPaths),
        Change(_, DeleteAll(_)) => Some(Slot::DeleteRecursively),
        _ => None,
    };
    Operation {
        name,
        consequence,
        needs,
        scene,
        slot,
        action,
    }
}

const FILE: &[Step] = &[Write("f", 3000)];
const TWO_FILES: &[Step] = &[Write("f", 3000), Write("g", 40)];
const DIRECTORY: &[Step] = &[CreateDir("d"), Write("d/f", 30), Write("d/g", 40)];

/// More than one part of an upload usually holds.
const LARGE: usize = 9 << 20;

#[rustfmt::skip]
pub(super) static ALL: [Operation; 21] = [
    operation("rename_directory", IS_LOST, Change(DIRECTORY, Rename("d", "e"))),
    operation("rename_file", IS_LOST, Change(TWO_FILES, Rename("f", "g"))),
    operation("copy_file", IS_LOST, Change(TWO_FILES, Copy("f", "g"))),
    operation("write_large_file", IS_NOT_SAVED, Change(&[], Write("f", LARGE))),
    operation("write", IS_NOT_SAVED, Change(FILE, Write("f", 2000))),
    operation("append", IS_NOT_SAVED, Change(FILE, Append("f", 2000))),
    operation("sync", IS_NOT_SAVED, Sync),
    operation("delete_recursively", STAYS, Change(DIRECTORY, DeleteAll("d"))),
    operation("delete_file", STAYS, Change(FILE, DeleteFile("f"))),
    operation("delete_dir", STAYS, Change(&[CreateDir("d")], DeleteDir("d"))),
    operation("create_dir", STAYS, Change(&[], CreateDir("d"))),
    operation("recursively_create_dir", STAYS, Change(&[], CreateDirAll("d/e"))),
    operation("read", ENDS_EARLY, OnFile(1_500_000, |path| Read(path))),
    operation("region", ENDS_EARLY, OnFile(3000, |path| Region(path))),
    operation("get_children", MISSES_FILES, OnPages(|path| List(path))),
    operation("get_matching_paths", MISSES_FILES, OnTree(Glob("*/*"))),
    operation("is_directory", LOOKS_ABSENT, OnTree(IsDirectory(""))),
    operation("stat", LOOKS_ABSENT, OnFile(3000, |path| Stat(path))),
    operation("get_file_size", LOOKS_ABSENT, OnFile(3000, |path| Size(path))),
    operation("path_exists", LOOKS_ABSENT, OnFile(3000, |path| Exists(path))),
    operation("missing_path", STAYS, OnFile(1, |_| Exists("absent"))),
];
