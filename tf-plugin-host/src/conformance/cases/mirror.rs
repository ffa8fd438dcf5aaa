//! What only the server's own folder can hold or show: links, dot files, and the stored bytes.
//!
//! Directories are made through the plugin, so that they belong to the server's user.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::conformance::case::{Cases, FRESH_FILES, Flag, WRITABLE};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Stop, Verdict, ensure, expect_bytes, expect_eq, expect_names, if_supported, implemented,
};
use crate::os::symlink;
use crate::raw::Slot;
use crate::{Host, Result};

/// A call on the folder `root`, which holds `f`, `new/f` and `old/.cfg`.
type Change = fn(&Host, &str) -> Result<()>;

/// None of these may touch `old/.cfg`, although a listing may show `old` as empty.
const BESIDE_A_DOT_FILE: [(&str, Change); 3] = [
    ("delete_dir", |host, root| {
        host.delete_dir(format!("{root}/old"))
    }),
    ("rename_of_a_directory", |host, root| {
        host.rename(format!("{root}/new"), format!("{root}/old"))
    }),
    ("rename_of_a_file", |host, root| {
        host.rename(format!("{root}/f"), format!("{root}/old"))
    }),
];

pub(super) fn add(cases: &mut Cases) {
    let [reading, writing] = [FRESH_FILES, WRITABLE].map(|needs| needs.given(Flag::Mirror));
    cases.group(
        "mirror",
        "A dataset made of links is read in part, or not found.",
    );
    cases.add("link_to_a_file", reading, link_to_a_file);
    cases.add("link_to_a_directory", reading, link_to_a_directory);
    cases.add("dangling_link", reading, dangling_link);

    cases.group("mirror", "gfile.rmtree deletes data outside the directory.");
    cases.add("recursive_delete_spares_link_targets", writing, |t| {
        delete_links(t, "d")
    });
    cases.add("recursive_delete_of_a_link", writing, |t| {
        delete_links(t, "d/link")
    });

    cases.group(
        "mirror",
        "A file that the server's listings hide is destroyed.",
    );
    for (name, change) in BESIDE_A_DOT_FILE {
        let name = format!("{name}_spares_a_dot_file");
        cases.add(&name, writing, move |t| spares_a_dot_file(t, change));
    }
    cases.add(
        "dot_files_move_with_their_directory",
        writing,
        moves_dot_files,
    );

    cases
        .add("stores_what_it_acknowledges", writing, stores)
        .or_else("A job's own process sees its checkpoint, and no other ever does.");
    cases
        .add("outside_change_after_flush_caches", reading, outside_change)
        .or_else("Jobs go on seeing old files, even after Env::FlushFileSystemCaches.");
}

fn link(t: &mut Sandbox, path: &str, target: &str) -> Verdict {
    symlink(target, t.mirror()?.join(path))?;
    t.remark(&format!("on disk: {path:?} points to {target:?}"));
    t.host.flush_caches();
    Ok(())
}

/// Skips if the plugin cannot read `path`, which leads through a link.
fn require_links(t: &Sandbox, path: &str) -> Verdict {
    match t.host.read(t.uri(path)) {
        Ok(_) => Ok(()),
        Err(_) => Err(Stop::skip("the plugin does not follow symbolic links")),
    }
}

fn expect_on_disk(mirror: &Path, path: &str, expected: Option<&[u8]>) -> Verdict {
    let found = match fs::read(mirror.join(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) if error.kind() == ErrorKind::NotADirectory => None,
        found => Some(found?),
    };
    let verdict = match (found, expected) {
        (Some(found), Some(expected)) => expect_bytes(&found, expected),
        (Some(_), None) => Err(Stop::fail("no file", "a file")),
        (None, Some(_)) => Err(Stop::fail("a file", "no file")),
        (None, None) => Ok(()),
    };
    verdict.map_err(|stop| stop.during(format!("at {path:?} on disk")))
}

fn link_to_a_file(t: &mut Sandbox) -> Verdict {
    t.given(&[Write("f", 5000)])?;
    link(t, "link", "f")?;
    require_links(t, "link")?;
    expect_eq("the length", t.host.stat(t.uri("link"))?.length, 5000)?;
    expect_bytes(&t.host.read(t.uri("link"))?, t.model.bytes("f"))?;
    if let Ok(listed) = implemented(t.host.list(t.uri(""))) {
        expect_names(listed?, ["link", "f"])?;
    }
    if t.mode().is_writable() {
        t.host.delete_file(t.uri("link"))?;
        t.verify(&["link"])?;
    }
    Ok(())
}

fn link_to_a_directory(t: &mut Sandbox) -> Verdict {
    t.given(&[CreateDirAll("d/plain"), Write("d/plain/f", 3)])?;
    t.given(&[CreateDir("data"), Write("data/f", 4)])?;
    link(t, "d/link", "../data")?;
    require_links(t, "d/link/f")?;
    t.require_directories()?;
    t.host.is_directory(t.uri("d/link"))?;
    expect_names(t.host.list(t.uri("d"))?, ["link", "plain"])?;
    expect_names(
        t.glob("d/*/f")??,
        ["d/link/f", "d/plain/f"].map(|it| t.uri(it)),
    )
}

/// It may be listed or not, but must not hide its neighbours.
fn dangling_link(t: &mut Sandbox) -> Verdict {
    t.given(&[Write("a", 1), Write("z", 1)])?;
    link(t, "link", "absent")?;
    let mut listed = t.host.list(t.uri(""))?;
    listed.retain(|name| name != "link");
    expect_names(listed, ["a", "z"])?;
    if_supported(t.check(&[Glob("?")]))
}

fn delete_links(t: &mut Sandbox, doomed: &str) -> Verdict {
    let mirror = t.mirror()?;
    if !t.has(Slot::DeleteRecursively) {
        return Err(Stop::skip(
            "the delete_recursively slot is null, and TensorFlow's default follows links wherever \
             stat does",
        ));
    }
    t.given(&[
        CreateDir("d"),
        Write("d/f", 3),
        CreateDir("kept"),
        Write("kept/f", 4),
    ])?;
    link(t, "d/link", "../kept")?;
    link(t, "d/file-link", "../kept/f")?;
    link(t, "d/dangling", "absent")?;
    let deleted = implemented(t.host.delete_all(t.uri(doomed)).status)?;
    expect_on_disk(&mirror, "kept/f", Some(t.model.bytes("kept/f")))?;
    if deleted.is_err() {
        t.warn("a recursive delete fails on symbolic links");
        return Ok(());
    }
    let is_gone = mirror.join(doomed).symlink_metadata().is_err();
    ensure(
        is_gone,
        format!("no {doomed:?} on disk after OK"),
        "it is still there",
    )
}

const DOT_FILE: &[u8] = b"settings";

/// Makes the directory `old`, which holds only a dot file.
fn plant_a_dot_file(t: &mut Sandbox) -> Verdict<PathBuf> {
    let mirror = t.mirror()?;
    t.given(&[CreateDir("old")])?;
    // A flat store need not have made it.
    fs::create_dir_all(mirror.join("old"))?;
    fs::write(mirror.join("old/.cfg"), DOT_FILE)?;
    t.remark("on disk: \"old/.cfg\"");
    t.host.flush_caches();
    if t.host
        .list(t.uri("old"))
        .is_ok_and(|names| names.is_empty())
    {
        t.warn("listings hide dot files");
    }
    Ok(mirror)
}

fn spares_a_dot_file(t: &mut Sandbox, change: Change) -> Verdict {
    t.given(&[Write("f", 3), CreateDir("new"), Write("new/f", 4)])?;
    let mirror = plant_a_dot_file(t)?;
    implemented(change(t.host, &t.uri("")))?.ok();
    expect_on_disk(&mirror, "old/.cfg", Some(DOT_FILE))
}

fn moves_dot_files(t: &mut Sandbox) -> Verdict {
    let mirror = plant_a_dot_file(t)?;
    t.given(&[Write("old/f", 4)])?;
    let renamed = implemented(t.host.rename(t.uri("old"), t.uri("new")))?;
    let has_moved = renamed.is_ok() || mirror.join("new/.cfg").exists();
    let path = if has_moved { "new/.cfg" } else { "old/.cfg" };
    expect_on_disk(&mirror, path, Some(DOT_FILE))
}

/// The other cases read back through the plugin, whose caches may hold what the server never got.
fn stores(t: &mut Sandbox) -> Verdict {
    let (mirror, contents) = (t.mirror()?, t.contents(3000));
    let mut writer = t.host.open_write(t.uri("synced"))?;
    writer.append(&contents)?;
    writer.sync()?;
    expect_on_disk(&mirror, "synced", Some(&contents))?;
    for step in [
        Write("f", 300_000),
        Write("f", 100),
        Append("f", 50),
        Copy("f", "g"),
        Rename("g", "h"),
        DeleteFile("f"),
    ] {
        if_supported(t.step(step).map(drop))?;
        for path in ["f", "g", "h"] {
            let expected = t.model.files().find(|it| it.0 == path).map(|it| it.1);
            let verdict = expect_on_disk(&mirror, path, expected);
            verdict.map_err(|stop| stop.during(format!("after {step}")))?;
        }
    }
    Ok(())
}

fn outside_change(t: &mut Sandbox) -> Verdict {
    let mirror = t.mirror()?;
    t.given(&[Write("changed", 10), Write("deleted", 10)])?;
    let paths = ["changed", "deleted", "new"];
    t.verify(&paths)?;
    for step in [Write("changed", 20), Write("new", 20)] {
        let (path, contents) = (step.paths()[0], t.contents(20));
        fs::write(mirror.join(path), &contents)?;
        t.model.apply(step, contents);
    }
    fs::remove_file(mirror.join("deleted"))?;
    t.model.remove("deleted");
    t.remark("on disk: one file is changed, one deleted and one new");
    t.host.flush_caches();
    t.verify(&paths)
}
