//! For plugins on a local disk: real failures, which must never pass for success or absence.

use std::fs;
use std::path::{Path, PathBuf};

use crate::conformance::case::{Cases, ON_DISK, WRITABLE_DISK};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Stop, Verdict, describe, ensure, expect_bytes, if_supported, implemented,
};
use crate::error::code_of;
use crate::os::{self, Limit};
use crate::raw::Slot;
use crate::{Code, Result, Undeleted};

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "trouble",
        "A job reports a saved checkpoint that is cut short.",
    );
    cases.add(
        "full_disk_while_writing",
        WRITABLE_DISK,
        full_disk_while_writing,
    );
    cases.add(
        "full_disk_while_copying",
        WRITABLE_DISK,
        full_disk_while_copying,
    );
    cases.add("failed_sync", WRITABLE_DISK, failed_sync);
    cases
        .add("failed_read", ON_DISK, failed_read)
        .or_else("OUT_OF_RANGE means the end of the file, so a job silently trains on part of it.");
    cases
        .add(
            "failed_recursive_delete",
            WRITABLE_DISK,
            failed_recursive_delete,
        )
        .or_else("gfile.rmtree reports success and leaves files behind.");

    cases.group(
        "trouble",
        "A checkpoint that cannot be read looks absent, so training restarts from scratch.",
    );
    cases.add("no_permission", ON_DISK, no_permission);
    cases.add("no_descriptors_left", ON_DISK, no_descriptors_left);
    cases
        .add("write_protected_file", ON_DISK, write_protected_file)
        .or_else("A dataset that the job may only read cannot be opened.");
}

/// The local folder, in a process whose limits and descriptors are the case's to spoil.
fn own_disk(t: &mut Sandbox) -> Verdict<PathBuf> {
    if !t.channel.is_isolated {
        return Err(Stop::skip("the case needs a process of its own"));
    }
    t.disk()
}

/// Skips for a plugin whose files are opened by another process, such as a server.
fn opened_here(disk: &Path) -> Verdict<Vec<i32>> {
    let descriptors = os::descriptors_in(disk)?;
    if descriptors.is_empty() {
        return Err(Stop::skip("the plugin holds no descriptor for the file"));
    }
    Ok(descriptors)
}

fn full_disk_while_writing(t: &mut Sandbox) -> Verdict {
    const ROOM: usize = 1000;
    let disk = own_disk(t)?;
    // A large piece is cut short by the kernel. A small one may wait in a buffer until the end.
    for (size, flushes) in [(300_000, false), (ROOM + 1, false), (ROOM + 1, true)] {
        let contents = t.contents(size);
        let mut writer = t.host.open_write(t.uri("f"))?;
        t.remark(&format!("files can no longer grow beyond {ROOM} bytes"));
        let limit = Limit::file_size(ROOM as u64)?;
        let mut outcome = writer.append(&contents);
        if flushes {
            outcome = outcome.and_then(|()| writer.flush());
        } else {
            outcome = outcome.and_then(|()| writer.close());
        }
        let stored = fs::metadata(disk.join("f")).map_or(0, |file| file.len());
        // Python closes again after a failure, and then comes cleanup.
        writer.close().ok();
        drop((writer, limit));
        ensure(
            implemented(outcome)?.is_err() || stored == size as u64,
            "an error from append, flush or close",
            format!("OK from each, with {stored} of {size} bytes stored"),
        )?;
    }
    Ok(())
}

fn full_disk_while_copying(t: &mut Sandbox) -> Verdict {
    own_disk(t)?;
    t.given(&[Write("f", 3000), Write("g", 10)])?;
    t.remark("files can no longer grow beyond 1000 bytes");
    let limit = Limit::file_size(1000)?;
    let copied = implemented(t.host.copy(t.uri("f"), t.uri("g")))?;
    drop(limit);
    if copied.is_ok() {
        let whole = t.expect_file("g", t.model.bytes("f"));
        whole.map_err(|stop| stop.during("since the copy reported OK"))?;
    } else if t.has(Slot::CopyFile) && t.step(Read("g")).is_err() {
        t.warn("a failed copy damages its target, which the header says it must not");
    }
    t.check(&[Read("f")])
}

/// Syncing is something that the header only recommends, so a plugin that does not is skipped.
fn failed_sync(t: &mut Sandbox) -> Verdict {
    let disk = own_disk(t)?;
    let mut writer = t.host.open_write(t.uri("f"))?;
    writer.append("data")?;
    writer.flush()?;
    opened_here(&disk)?.into_iter().try_for_each(os::spoil)?;
    t.remark("the plugin's descriptor now fails every call");
    // Either answer will do, and the host checks that the position agrees with it.
    writer.tell().ok();
    if implemented(writer.sync())?.is_ok() {
        return Err(Stop::skip(
            "sync does not reach the disk, or does not report its failure",
        ));
    }
    Ok(())
}

fn failed_read(t: &mut Sandbox) -> Verdict {
    let disk = own_disk(t)?;
    let (uri, contents) = t.sample(100_000)?;
    let reader = t.host.open_read(uri)?;
    opened_here(&disk)?.into_iter().try_for_each(os::spoil)?;
    t.remark("the plugin's descriptor now fails every call");
    let reply = reader.read(50_000, 1000);
    match code_of(&implemented(reply.status.clone())?) {
        None => expect_bytes(&reply.value, &contents[50_000..51_000]),
        code => ensure(
            code != Some(Code::OutOfRange),
            "the right bytes, or an error other than OUT_OF_RANGE",
            describe(&reply.status),
        ),
    }
}

/// Runs `action` while `path` has `mode`, on a thread that permissions bind even if it is root's.
fn with_mode<T: Send>(
    t: &Sandbox,
    path: &Path,
    mode: u32,
    action: impl FnOnce() -> T + Send,
) -> Verdict<T> {
    t.remark(&format!(
        "on disk: {:?} gets the mode {mode:03o}",
        path.file_name().unwrap_or_default()
    ));
    os::set_mode(path, mode)?;
    t.host.flush_caches();
    let result = os::without_privileges(action);
    // A plugin that works on other threads may have deleted it.
    os::set_mode(path, 0o700).ok();
    Ok(result?)
}

fn failed_recursive_delete(t: &mut Sandbox) -> Verdict {
    let disk = own_disk(t)?;
    for (tree, stuck) in [
        ("d", Write("d/locked/f", 1)),
        ("e", CreateDir("e/locked/d")),
    ] {
        let locked = format!("{tree}/locked");
        t.given(&[CreateDirAll(&locked), stuck])?;
        let (host, uri) = (&*t.host, t.uri(tree));
        let reply = with_mode(t, &disk.join(locked), 0o500, || host.delete_all(uri))?;
        if !disk.join(tree).exists() {
            return Err(Stop::skip("permissions do not stop the plugin"));
        }
        let status = implemented(reply.status)?;
        ensure(
            status.is_err() && reply.value != Undeleted::default(),
            "an error, and a count of what is left",
            format!("{} with {:?}", describe(&status), reply.value),
        )?;
    }
    Ok(())
}

/// Looks at `d/f` in every way. Each answer must be true, or an error that denies nothing.
fn look(t: &Sandbox) -> impl FnOnce() -> Verdict + Send {
    let (host, file, directory) = (&*t.host, t.uri("d/f"), t.uri("d"));
    let honest = |what: &str, answer: Result<bool>| {
        let got = match &answer {
            Ok(true) => return Ok(()),
            Ok(false) => "OK and a wrong answer".into(),
            Err(error) if error.code() == Code::NotFound => error.to_string(),
            Err(_) => return Ok(()),
        };
        Err(Stop::fail(
            format!("{what} to tell the truth or name the real error"),
            got,
        ))
    };
    move || {
        honest("path_exists", host.path_exists(&file).map(|()| true))?;
        honest("stat", host.stat(&file).map(|stat| stat.length == 10))?;
        honest(
            "get_file_size",
            host.file_size(&file).map(|size| size == 10),
        )?;
        honest("opening", host.open_read(&file).map(|_| true))?;
        honest(
            "a region",
            host.open_region(&file).map(|it| it.bytes().len() == 10),
        )?;
        honest(
            "get_children",
            host.list(&directory).map(|names| names == ["f"]),
        )
    }
}

fn one_nested_file(t: &mut Sandbox) -> Verdict<PathBuf> {
    let disk = own_disk(t)?;
    t.require_directories()?;
    t.given(&[CreateDir("d"), Write("d/f", 10)])?;
    Ok(disk)
}

fn no_permission(t: &mut Sandbox) -> Verdict {
    let disk = one_nested_file(t)?;
    with_mode(t, &disk.join("d"), 0, look(t))??;
    if t.has(Slot::GetMatchingPaths) {
        let (host, pattern) = (&*t.host, t.uri("d/*"));
        let found = with_mode(t, &disk.join("d"), 0, || host.glob(pattern))?;
        if found.is_ok_and(|found| found.is_empty()) {
            t.warn("a glob hides a directory that it cannot list, as TensorFlow's default does");
        }
    }
    Ok(())
}

fn no_descriptors_left(t: &mut Sandbox) -> Verdict {
    one_nested_file(t)?;
    t.host.flush_caches();
    t.remark("the process can open no more files");
    let _limit = Limit::descriptors(0)?;
    look(t)()
}

fn write_protected_file(t: &mut Sandbox) -> Verdict {
    let disk = own_disk(t)?;
    t.given(&[Write("f", 10)])?;
    let (host, uri) = (&*t.host, t.uri("f"));
    with_mode(t, &disk.join("f"), 0o400, || {
        expect_bytes(&host.read(&uri)?, t.model.bytes("f"))?;
        if_supported(host.open_region(&uri).map(drop).map_err(Stop::from))
    })?
}
