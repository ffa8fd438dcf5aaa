//! For plugins that show a local folder: what can only be set up or seen on the disk itself.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write as _};

use crate::conformance::case::{Cases, ON_DISK, WRITABLE_DISK};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Stop, Verdict, ensure, expect_bytes, expect_eq, expect_names, if_supported,
};
use crate::os;

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "disk",
        "Large datasets and checkpoints are cut short or read at the wrong place.",
    );
    cases.add("file_over_4_gib", ON_DISK, huge_file);
    cases
        .add("directory_of_5000_files", ON_DISK, huge_directory)
        .or_else("A job trains on only some of a dataset's shards.");
    cases
        .add("new_entries_are_usable", WRITABLE_DISK, permissions)
        .or_else("Anyone but root is locked out of the files that the job wrote.");
}

fn huge_file(t: &mut Sandbox) -> Verdict {
    const OFFSET: u64 = (4 << 30) + 5;
    let (disk, uri) = (t.disk()?, t.uri("huge"));
    let (marker, size) = (t.contents(100), OFFSET + 100);
    os::require_sparse_files()?;
    let mut file = File::create(disk.join("huge"))?;
    let made = (file.seek(SeekFrom::Start(OFFSET))).and_then(|_| file.write_all(&marker));
    made.map_err(|error| Stop::Skip(format!("the disk takes no file of 4 GiB: {error}")))?;
    t.remark(&format!("on disk: \"huge\" has {size} bytes"));
    t.host.flush_caches();

    expect_eq("the length", t.host.stat(&uri)?.length, size as i64)?;
    expect_eq("the size", t.host.file_size(&uri)?, size)?;
    let reader = t.host.open_read(&uri)?;
    expect_bytes(&reader.read_at(OFFSET, 200)?, &marker)?;
    expect_bytes(&reader.read_at(3 << 30, 10)?, &[0; 10])?;
    if !t.mode().is_writable() {
        return Ok(());
    }
    let position = t
        .host
        .open_append(&uri)
        .and_then(|mut writer| writer.tell());
    let position = position.map_err(Stop::from);
    if_supported(position.and_then(|position| expect_eq("the position", position, size)))
}

fn huge_directory(t: &mut Sandbox) -> Verdict {
    let disk = t.disk()?;
    // Links are much quicker to make than files.
    let names = Vec::from_iter((0..5050).map(|index| format!("part-{index:05}")));
    File::create(disk.join(&names[0]))?;
    for name in &names[1..] {
        if name.ends_with("00") {
            // A slow disk is not a hang.
            t.channel.send('.', "");
        }
        let linked = fs::hard_link(disk.join(&names[0]), disk.join(name));
        linked.map_err(|error| Stop::Skip(format!("the disk takes no hard links: {error}")))?;
    }
    t.remark("on disk: 5,050 files");
    t.host.flush_caches();
    let listed = t.host.list(t.uri(""))?;
    names
        .iter()
        .try_for_each(|name| fs::remove_file(disk.join(name)))?;
    expect_names(listed, names)
}

fn permissions(t: &mut Sandbox) -> Verdict {
    let disk = t.disk()?;
    for (step, needed) in [
        (Write("written", 1), 0o600),
        (Append("appended", 1), 0o600),
        (Copy("written", "copied"), 0o600),
        (CreateDir("made"), 0o700),
        (CreateDirAll("a/b"), 0o700),
    ] {
        match t.step(step) {
            Err(Stop::Skip(_)) => continue,
            outcome => outcome?,
        };
        let path = step.paths().pop().unwrap_or_default();
        let mode = os::mode(&disk.join(path))?;
        let expected = format!("at least the mode {needed:o} after {step}");
        ensure(mode & needed == needed, expected, format!("{mode:o}"))?;
    }
    let _open = (
        t.host.open_read(t.uri("written"))?,
        t.host.open_write(t.uri("new"))?,
    );
    if os::descriptors_in(&disk)?
        .into_iter()
        .any(os::survives_exec)
    {
        t.warn("open files lack O_CLOEXEC, so programs that the job starts inherit them");
    }
    Ok(())
}
