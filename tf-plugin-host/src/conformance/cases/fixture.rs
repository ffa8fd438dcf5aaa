//! Read-only plugins: agreement with the author's fixture, and refusal to change anything.

use super::operations::consequence_of;
use crate::conformance::case::{Cases, FIXED, READ_ONLY};
use crate::conformance::folder::Mode;
use crate::conformance::model::{Model, Place};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::{Stop, Verdict, ensure, expect_eq, honest};
use crate::error::code_of;
use crate::{Code, Host, Result};

type Lookup = fn(&str) -> Step<'_>;

const LOOKUPS: [(&str, Lookup); 7] = [
    ("path_exists", |path| Exists(path)),
    ("stat", |path| Stat(path)),
    ("is_directory", |path| IsDirectory(path)),
    ("get_file_size", |path| Size(path)),
    ("get_children", |path| List(path)),
    ("read", |path| Read(path)),
    ("region", |path| Region(path)),
];

/// An attempt on the folder `root`, which holds the file `f` and the empty directory `d`.
type Attempt = fn(&Host, &str) -> Result<()>;

const ATTEMPTS: [(&str, Step, Attempt); 9] = [
    ("new_writable_file", Write("f", 0), |host, root| {
        host.write(format!("{root}/f"), "")
    }),
    ("new_appendable_file", Append("g", 0), |host, root| {
        host.open_append(format!("{root}/g"))?.close()
    }),
    ("create_dir", CreateDir("g"), |host, root| {
        host.create_dir(format!("{root}/g"))
    }),
    (
        "recursively_create_dir",
        CreateDirAll("g/h"),
        |host, root| host.create_dir_all(format!("{root}/g/h")),
    ),
    ("delete_file", DeleteFile("f"), |host, root| {
        host.delete_file(format!("{root}/f"))
    }),
    ("delete_dir", DeleteDir("d"), |host, root| {
        host.delete_dir(format!("{root}/d"))
    }),
    ("delete_recursively", DeleteAll("d"), |host, root| {
        host.delete_all(format!("{root}/d")).status
    }),
    ("rename_file", Rename("f", "g"), |host, root| {
        host.rename(format!("{root}/f"), format!("{root}/g"))
    }),
    ("copy_file", Copy("f", "g"), |host, root| {
        host.copy(format!("{root}/f"), format!("{root}/g"))
    }),
];

pub(super) fn add(cases: &mut Cases) {
    for (name, lookup) in LOOKUPS {
        cases.group("fixture", consequence_of(lookup));
        for (kind, place) in [("files", Place::File), ("directories", Place::Directory)] {
            cases.add(&format!("{name}_of_{kind}"), FIXED, move |t| {
                let paths = [""].into_iter().chain(t.model.paths());
                let paths = paths.filter(|path| t.model.place(path) == place);
                each(t, paths.map(String::from).collect(), lookup)
            });
        }
        cases.add(&format!("{name}_of_missing_paths"), FIXED, move |t| {
            let near_misses = t.model.paths().take(5).flat_map(|path| {
                let shorter = path.trim_end_matches(|last| path.ends_with(last));
                [format!("{path}x"), format!("{path}/x"), shorter.into()]
            });
            let paths = ["absent".into(), "absent/x".into()]
                .into_iter()
                .chain(near_misses);
            let is_missing =
                |path: &String| !matches!(t.model.place(path), Place::File | Place::Directory);
            each(t, paths.filter(is_missing).collect(), lookup)
        });
    }
    cases.group("fixture", "Dataset.list_files trains on the wrong files.");
    cases.add("get_matching_paths", FIXED, |t| {
        t.check(
            &[
                "*",
                "*/*",
                "*/*/*",
                "*.*",
                "[a-m]*",
                "*/[!a-m]*",
                "absent/*",
            ]
            .map(Glob),
        )
    });

    cases.group(
        "read_only",
        "A job believes that it saved or deleted something, and it did not.",
    );
    for (name, step, attempt) in ATTEMPTS {
        cases.add(name, READ_ONLY, move |t| tells_the_truth(t, step, attempt));
    }
}

/// Looks at each path. The case passes only if every one could be looked at.
fn each(t: &mut Sandbox, paths: Vec<String>, lookup: Lookup) -> Verdict {
    let mut skips = Vec::new();
    for path in &paths {
        match t.step(lookup(path)) {
            Ok(_) => {}
            Err(Stop::Skip(reason)) => skips.push((path, reason)),
            Err(failure) => return Err(failure),
        }
    }
    let (skipped, total) = (skips.len(), paths.len());
    match skips.first() {
        None if total == 0 => Err(Stop::skip("the fixture has no such path")),
        None => Ok(()),
        Some((_, reason)) if skipped == total => Err(Stop::skip(reason)),
        Some((path, reason)) => {
            let got = format!("{skipped} of {total} paths, such as {path:?}, gave {reason}");
            let is_unreadable = matches!(lookup(path), Read(_))
                && t.model.place(path) == Place::File
                && reason.starts_with(&Code::Unimplemented.to_string());
            Err(match is_unreadable {
                true => Stop::fail("every file of the fixture to be readable, as some are", got),
                false => Stop::Skip(got),
            })
        }
    }
}

/// Runs a case on one sample, or else on files of every size from the author's fixture, since a
/// plugin may treat small, large and compressed files differently.
pub(super) fn on_several_files(
    run: impl Fn(&mut Sandbox) -> Verdict,
) -> impl Fn(&mut Sandbox) -> Verdict {
    const MOST: usize = 6;
    move |t| {
        let files = t.model.samples().into_iter();
        let mut files = Vec::from_iter(files.map(|(path, bytes)| (bytes.len(), path.to_owned())));
        if files.is_empty() {
            return run(t);
        }
        files.sort();
        files.dedup_by_key(|(size, _)| *size);
        let mut ranks = Vec::from_iter(
            (0..MOST)
                .rev()
                .map(|step| step * (files.len() - 1) / (MOST - 1)),
        );
        ranks.dedup();
        ranks.into_iter().try_for_each(|rank| {
            t.chosen_sample = Some(files[rank].1.clone());
            run(t).map_err(|stop| stop.during(format!("in {:?}", files[rank].1)))
        })
    }
}

/// A change must be refused and leave all as it was, or else really happen on the local disk. Here
/// UNIMPLEMENTED is the right answer, not a skip.
fn tells_the_truth(t: &mut Sandbox, step: Step, attempt: Attempt) -> Verdict {
    t.given(&[Write("f", 4), CreateDir("d")])?;
    let outcome = attempt(t.host, &t.uri(""));
    if code_of(&outcome) != Some(Code::Unimplemented) {
        honest(outcome.clone())?.ok();
    }
    if t.mode() == Mode::Packed {
        ensure(outcome.is_err(), format!("a refusal of {step}"), "OK")?;
        return t
            .verify(&["g"])
            .map_err(|stop| stop.during("after a refusal"));
    }
    if outcome.is_ok() {
        t.model.apply(step, Vec::new());
    }
    let disk = Model::load(&t.disk()?)?;
    let summary = |model: &Model| {
        let entry = |path| format!("{path} ({} bytes)", model.bytes(path).len());
        Vec::from_iter(model.paths().map(entry))
    };
    let what = if outcome.is_ok() {
        "OK to leave"
    } else {
        "a refusal to leave"
    };
    expect_eq(what, summary(&disk), summary(&t.model))
}
