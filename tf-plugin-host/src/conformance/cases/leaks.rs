//! Descriptors, mappings and memory, on the paths that succeed and on those that fail.

use crate::conformance::case::{Cases, EVERY_MODE, Needs, WRITABLE};
use crate::conformance::folder::Mode;
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{Stop, Verdict, implemented};
use crate::{Host, Result, find_leak, os};

/// Acts on the first URI and leaves all as it was, apart from the second, which is scratch space.
type Action = fn(&Host, &str, &str) -> Result<()>;

const ACTIONS: [(&str, Needs, Action); 11] = [
    ("reader", EVERY_MODE, |host, uri, _| {
        let reader = host.open_read(uri)?;
        reader.read_at(0, 10)?;
        reader.read_at(1 << 30, 10).map(drop)
    }),
    ("region", EVERY_MODE, |host, uri, _| {
        host.open_region(uri).map(drop)
    }),
    ("lookups", EVERY_MODE, |host, uri, _| {
        let _ = (
            host.is_directory(uri),
            host.file_size(uri),
            host.paths_exist(&[uri]),
        );
        host.path_exists(uri).and(host.stat(uri).map(drop))
    }),
    ("get_children", EVERY_MODE, |host, uri, _| {
        host.list(uri).map(drop)
    }),
    ("get_matching_paths", EVERY_MODE, |host, uri, _| {
        host.glob(format!("{uri}/*"))
            .and(host.glob(format!("{uri}/*/x")))
            .map(drop)
    }),
    ("closed_writer", WRITABLE, |host, uri, _| {
        let mut writer = host.open_write(uri)?;
        writer.append("data")?;
        writer.flush()?;
        writer.close()
    }),
    ("unclosed_writer", WRITABLE, |host, uri, _| {
        host.open_write(uri)?.append("data")
    }),
    ("appending_writer", WRITABLE, |host, uri, _| {
        host.open_append(uri)?.close()
    }),
    ("copy_file", WRITABLE, |host, uri, scratch| {
        let _ = host.copy(uri, format!("{scratch}/x"));
        host.copy(uri, scratch)
    }),
    ("rename_file", WRITABLE, |host, uri, scratch| {
        host.rename(uri, scratch)?;
        host.rename(scratch, uri)
    }),
    ("directories", WRITABLE, |host, uri, _| {
        let (outer, inner) = (format!("{uri}/a"), format!("{uri}/a/b"));
        let made = host
            .create_dir_all(&inner)
            .and(host.write(format!("{inner}/f"), "x"));
        let _ = (
            host.create_dir(&inner),
            host.delete_dir(&inner),
            host.delete_file(&inner),
        );
        made.and(host.delete_all(outer).status)
    }),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group("leaks", "A long job runs out of descriptors or memory.");
    for (name, needs, action) in ACTIONS {
        cases.add(name, needs, move |t| repeat(t, action));
    }
    if os::heap_checker().is_err() {
        cases.add("heap", EVERY_MODE, |_| Ok(os::heap_checker().map(drop)?));
    }
}

fn repeat(t: &mut Sandbox, action: Action) -> Verdict {
    os::descriptor_count().ok_or(Stop::skip("this system does not count open files"))?;
    let (file, _) = t.sample(100)?;
    let mut targets = vec![
        ("a file", file.clone()),
        ("a missing path", t.uri("absent/x")),
    ];
    if t.mode() != Mode::Fixed {
        t.given(&[CreateDirAll("d/e"), Write("d/f", 1), Write("empty", 0)])?;
        targets.push(("an empty file", t.uri("empty")));
    }
    // An object store may let these succeed, and pile up objects.
    if !t.mode().is_writable() || t.claims(Ability::RealDirectories) {
        let directory = t.uri(if t.mode() == Mode::Fixed { "" } else { "d" });
        targets.extend([
            ("a directory", directory),
            ("a path beneath a file", file + "/x"),
        ]);
    }
    let scratch = t.uri("scratch");
    for (kind, uri) in targets {
        implemented(action(t.host, &uri, &scratch))?.ok();
        let _quiet = t.quietly("the same again, many times");
        if let Some(leak) = find_leak(|| drop(action(t.host, &uri, &scratch))) {
            return Err(Stop::fail(
                format!("no leak from calls on {kind}"),
                format!("a leak of {leak}"),
            ));
        }
        if t.mode().is_writable() {
            t.host.delete_file(&scratch).ok();
        }
    }
    Ok(())
}
