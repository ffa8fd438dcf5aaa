//! A folder in which the server refuses everything. No refusal may pass for success or absence.
//!
//! The folder holds someone's files, so nothing but a random name in it is ever changed.

use crate::conformance::case::{Cases, EVERY_MODE, Flag, WRITABLE};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{Stop, Verdict, honest, implemented, lie};
use crate::raw::Slot;
use crate::{Code, Error, Host, Result};

/// A call on a URI inside the folder.
type Call = fn(&Host, &str) -> Result<()>;

const LOOKUPS: [(&str, Call); 6] = [
    ("path_exists", |host, uri| host.path_exists(uri)),
    ("stat", |host, uri| host.stat(uri).map(drop)),
    ("is_directory", |host, uri| host.is_directory(uri)),
    ("get_file_size", |host, uri| host.file_size(uri).map(drop)),
    ("read", |host, uri| host.read(uri).map(drop)),
    ("region", |host, uri| host.open_region(uri).map(drop)),
];

const CHANGES: [(&str, Call); 8] = [
    ("write", |host, uri| host.write(uri, "data")),
    ("append", |host, uri| {
        let mut writer = host.open_append(uri)?;
        writer.append("data")?;
        writer.close()
    }),
    ("sync", |host, uri| {
        let mut writer = host.open_write(uri)?;
        writer.append("data")?;
        writer.sync()
    }),
    ("create_dir", |host, uri| host.create_dir(uri)),
    ("recursively_create_dir", |host, uri| {
        host.create_dir_all(format!("{uri}/d"))
    }),
    ("delete_file", |host, uri| host.delete_file(uri)),
    ("delete_dir", |host, uri| host.delete_dir(uri)),
    ("delete_recursively", |host, uri| {
        host.delete_all(uri).status
    }),
];

pub(super) fn add(cases: &mut Cases) {
    let [reading, writing] = [EVERY_MODE, WRITABLE].map(|needs| needs.given(Flag::Denied));
    cases.group(
        "denied",
        "A checkpoint that the job may not read looks absent, so training restarts from scratch.",
    );
    for (name, call) in LOOKUPS {
        cases.add(name, reading, move |t| {
            let status = call(t.host, &inside(t)?);
            expect_refusal(t, status)
        });
    }
    cases.add("the_folder_itself", reading, the_folder_itself);

    cases.group(
        "denied",
        "A job silently trains on only the shards that it may list.",
    );
    cases.add("get_children", reading, |t| {
        let listed = t.host.list(folder(t)?);
        expect_refusal(t, listed.map(drop))
    });
    cases.add("get_matching_paths", reading, glob);

    cases.group(
        "denied",
        "A job believes that it saved or deleted something, and it did not.",
    );
    for (name, call) in CHANGES {
        cases.add(name, writing, move |t| change(t, call));
    }
    cases.add("copy_file", writing, |t| {
        transfer(t, |host, from, to| host.copy(from, to))
    });
    cases.add("rename_file", writing, |t| {
        transfer(t, |host, from, to| host.rename(from, to))
    });
}

fn folder(t: &Sandbox) -> Verdict<String> {
    (t.folder.denied.clone()).ok_or_else(|| Stop::skip("no folder is denied"))
}

/// The server cannot tell this user whether the name exists, so any name will do.
fn inside(t: &Sandbox) -> Verdict<String> {
    Ok(format!(
        "{}/tf-plugin-{:016x}",
        folder(t)?,
        fastrand::u64(..)
    ))
}

fn expect_refusal(t: &mut Sandbox, status: Result<()>) -> Verdict {
    let verdict = match honest(implemented(status)?) {
        Ok(Ok(())) => Err(Stop::fail("PERMISSION_DENIED", "OK")),
        Ok(Err(error)) => judge(t, &error),
        Err(stop) => Err(stop),
    };
    verdict.map_err(|stop| stop.during("in the folder where the server refuses everything"))
}

fn judge(t: &mut Sandbox, error: &Error) -> Verdict {
    match error.code() {
        Code::PermissionDenied | Code::Unauthenticated => {}
        // `gfile.mkdir` hides the first, and `gfile.isdir` takes the second for an answer.
        Code::AlreadyExists => return Err(lie("a false \"already exists\"", error)),
        Code::FailedPrecondition => return Err(lie("a false \"wrong kind of path\"", error)),
        code => t.warn(format!("a refusal is {code}, and not PERMISSION_DENIED")),
    }
    Ok(())
}

/// As on a local disk, its parent may say that it is there.
fn the_folder_itself(t: &mut Sandbox) -> Verdict {
    let uri = folder(t)?;
    t.require_directories()?;
    let statuses = [t.host.path_exists(&uri), t.host.is_directory(&uri)];
    let mut errors = statuses.into_iter().filter(Result::is_err);
    errors.try_for_each(|status| expect_refusal(t, status))
}

fn glob(t: &mut Sandbox) -> Verdict {
    if !t.has(Slot::GetMatchingPaths) {
        return Err(Stop::skip(
            "the get_matching_paths slot is null, and TensorFlow's default hides failures",
        ));
    }
    for pattern in ["*", "*/*.rec", "checkpoint"] {
        let found = t.glob_in(&folder(t)?, &format!("/{pattern}"));
        expect_refusal(t, found.map(drop))?;
    }
    Ok(())
}

fn change(t: &mut Sandbox, call: impl Fn(&Host, &str) -> Result<()>) -> Verdict {
    let uri = inside(t)?;
    let status = call(t.host, &uri);
    if status.is_ok() {
        // The folder may be open after all.
        let _quiet = t.channel.quiet();
        t.host.delete_all(&uri).status.ok();
    }
    expect_refusal(t, status)
}

/// Into the folder and out of it. The file outside must survive both.
fn transfer(t: &mut Sandbox, transfer: fn(&Host, &str, &str) -> Result<()>) -> Verdict {
    t.given(&[Write("f", 100)])?;
    let own = t.uri("f");
    change(t, |host, uri| transfer(host, &own, uri))?;
    change(t, |host, uri| transfer(host, uri, &own))?;
    t.host.flush_caches();
    t.check(&[Read("f")])
}
