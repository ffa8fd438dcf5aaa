//! Two processes make the same change. Nothing that either was told is stored may be gone.

use std::time::{Duration, Instant};

use crate::conformance::case::{Cases, REPLACING, WRITABLE};
use crate::conformance::kind::Kind;
use crate::conformance::profile::Ability;
use crate::conformance::rival::{Call, Rival};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::verdict::{
    Stop, Verdict, describe, ensure, expect_bytes, honest, implemented, unless_aborted,
};
use crate::error::code_of;
use crate::{Code, Result};

/// Ends a race early on slow storage, where the waits make calls overlap anyway.
const TIME_LIMIT: Duration = Duration::from_millis(500);

const SIDES: [&str; 2] = ["first", "second"];

/// A name, the size that the file has at first, and whether the first writer syncs before the rival.
const APPENDS: [(&str, Option<usize>, bool); 4] = [
    ("appends_to_one_file", Some(6), false),
    ("appends_to_one_new_file", None, false),
    // More than the smallest part of an upload, which a store may build on without fetching it.
    ("appends_to_one_large_file", Some(6 << 20), false),
    ("appends_after_a_sync", Some(6), true),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "rivals",
        "One worker's lines vanish from a shared log, with no error.",
    );
    for (name, size, syncs) in APPENDS {
        cases.add(name, WRITABLE, move |t| {
            let mut rival = t.rival()?;
            overlapping_appends(t, &mut rival, size, syncs).map(drop)
        });
    }
    let atomic = WRITABLE.and(Ability::AtomicAppend);
    cases
        .add("appends_at_one_moment", atomic, racing_appends)
        .kind = Kind::Race;

    cases.group(
        "rivals",
        "Two workers that publish one checkpoint or model destroy it, or fail.",
    );
    cases
        .add(
            "renames_of_one_directory",
            WRITABLE,
            renames_of_one_directory,
        )
        .kind = Kind::Race;
    cases
        .add("renames_onto_one_file", REPLACING, renames_onto_one_file)
        .kind = Kind::Race;

    cases.group(
        "rivals",
        "Workers that make the model's directory as they start fail now and then.",
    );
    cases
        .add("one_new_directory", WRITABLE, one_new_directory)
        .kind = Kind::Race;
}

/// The numbers of the rounds to run: at least `least`, and up to `most` while there is time.
fn rounds(least: usize, most: usize) -> impl Iterator<Item = usize> {
    let started = Instant::now();
    (0..most).take_while(move |&round| round < least || started.elapsed() < TIME_LIMIT)
}

/// A file's contents as the server has them, or `None` if it is missing.
fn stored(t: &Sandbox, uri: &str, most: usize) -> Verdict<Option<Vec<u8>>> {
    t.host.flush_caches();
    match t.host.open_read(uri).and_then(|it| it.read_at(0, most)) {
        Err(error) if error.code() == Code::NotFound => Ok(None),
        bytes => Ok(Some(bytes?)),
    }
}

/// A file that two processes append lines to.
struct Log {
    uri: String,
    start: Vec<u8>,
    /// Each line, and whether a sync or close has acknowledged it.
    lines: Vec<(String, bool)>,
}

impl Log {
    fn new(t: &mut Sandbox, name: &str, size: Option<usize>) -> Verdict<Self> {
        let (uri, start) = (t.uri(name), t.contents(size.unwrap_or(0)));
        if size.is_some() {
            t.host.write(&uri, &start)?;
        }
        let lines = Vec::new();
        Ok(Self { uri, start, lines })
    }

    /// The lines may come in any order, but none twice.
    fn verify(&self, t: &Sandbox) -> Verdict {
        let found = stored(t, &self.uri, self.start.len() + (64 << 10))?.unwrap_or_default();
        let (start, added) = found.split_at(self.start.len().min(found.len()));
        expect_bytes(start, &self.start).map_err(|it| it.during("which the file held before"))?;
        let mut added = String::from_utf8_lossy(added).into_owned();
        for (line, is_acknowledged) in &self.lines {
            let expected = format!("the line {line:?}, which was acknowledged");
            ensure(
                added.contains(line) || !is_acknowledged,
                expected,
                "a file without it",
            )?;
            added = added.replacen(line, "", 1);
        }
        ensure(
            added.is_empty(),
            "each line once",
            format!("also {added:?}"),
        )
    }
}

/// The rival appends while this process has the file open for appending. Returns whether the store
/// refused it for that.
fn overlapping_appends(
    t: &mut Sandbox,
    rival: &mut Rival,
    size: Option<usize>,
    syncs: bool,
) -> Verdict<bool> {
    const LINES: [&str; 4] = ["before\n", "rival\n", "after\n", "rival again\n"];
    let mut log = Log::new(t, "log", size)?;
    let append = |line: &str| Call::Append(log.uri.clone(), line.into());
    let mut writer = t.host.open_append(&log.uri)?;
    writer.append(LINES[0])?;
    if syncs {
        writer.sync()?;
    }
    let theirs = honest(implemented(rival.make(append(LINES[1]))?)?)?;
    let ours = writer.append(LINES[2]).and(writer.close());
    let ours = unless_aborted(ours)?.is_some();
    drop(writer);

    let has_one_writer = code_of(&theirs).is_some_and(|code| code != Code::Aborted);
    if has_one_writer {
        let again = rival.make(append(LINES[3]))?.map_err(Stop::from);
        again.map_err(|stop| stop.during("once the first writer has closed"))?;
        t.warn("a file has one writer at a time, so a second process cannot append to it");
    }
    let acknowledged = [syncs || ours, theirs.is_ok(), ours, has_one_writer];
    log.lines = Vec::from_iter(LINES.map(String::from).into_iter().zip(acknowledged));
    log.verify(t).map(|()| has_one_writer)
}

fn racing_appends(t: &mut Sandbox) -> Verdict {
    let mut rival = t.rival()?;
    let has_one_writer = overlapping_appends(t, &mut rival, Some(6), false)?;
    let mut log = Log::new(t, "raced", Some(6))?;
    let _quiet = t.quietly("two processes each open, append a line and close, again and again");
    for round in rounds(2, 12) {
        let lines = SIDES.map(|side| [0, 1, 2, 3].map(|it| format!("{side} {round}.{it}\n")));
        let [ours, theirs] =
            (lines.clone()).map(|it| it.map(|it| Call::Append(log.uri.clone(), it)));
        let statuses = rival.race(t.host, [&ours, &theirs])?;
        for (line, status) in lines
            .into_iter()
            .flatten()
            .zip(statuses.into_iter().flatten())
        {
            let is_acknowledged = match has_one_writer {
                true => honest(status)?.is_ok(),
                false => unless_aborted(status)?.is_some(),
            };
            log.lines.push((line, is_acknowledged));
        }
    }
    ensure(
        log.lines.iter().any(|it| it.1),
        "some append to succeed",
        "none",
    )?;
    log.verify(t)
}

/// The directory `tmp-N`, which is to become `final-N`.
struct Export {
    from: String,
    to: String,
}

impl Export {
    const FILES: [&str; 4] = ["a", "b", "d/c", "d/e"];

    /// Each file holds its own name.
    fn write(t: &Sandbox, number: usize) -> Verdict<Self> {
        let [from, to] = ["tmp", "final"].map(|name| t.uri(&format!("{name}-{number}")));
        t.host.create_dir_all(format!("{from}/d"))?;
        for name in Self::FILES {
            t.host.write(format!("{from}/{name}"), name)?;
        }
        Ok(Self { from, to })
    }

    fn rename(&self) -> Call {
        Call::Rename(self.from.clone(), self.to.clone())
    }

    /// On a local disk one wins, and the other finds no source.
    fn verify(&self, t: &Sandbox, statuses: [&Result<()>; 2]) -> Verdict {
        let has_moved = statuses.iter().any(|it| it.is_ok());
        let [first, second] = statuses.map(describe);
        let outcome = format!("after the two renames gave {first}, and {second}");
        for name in Self::FILES {
            let is_in = |folder: &str| -> Verdict<bool> {
                let found = stored(t, &format!("{folder}/{name}"), 100)?;
                Ok(found.is_some_and(|bytes| bytes == name.as_bytes()))
            };
            let place = if has_moved {
                "the target"
            } else {
                "the source or the target"
            };
            ensure(
                is_in(&self.to)? || !has_moved && is_in(&self.from)?,
                format!("{name:?} to be whole in {place}, {outcome}"),
                "a lost file",
            )?;
        }
        let is_aborted = statuses.iter().any(|it| code_of(it) == Some(Code::Aborted));
        ensure(
            has_moved || is_aborted,
            "one rename to succeed, or else ABORTED",
            outcome,
        )
    }
}

fn renames_of_one_directory(t: &mut Sandbox) -> Verdict {
    /// How far into the first rename the second starts, in eighths.
    const DELAYS: [u32; 8] = [0, 4, 2, 6, 1, 5, 3, 7];
    let mut rival = t.rival()?;
    let (alone, started) = (Export::write(t, 0)?.rename(), Instant::now());
    if let Err(error) = alone.make(t.host) {
        let code = error.code();
        return Err(Stop::Skip(format!(
            "the plugin does not rename directories: {code}"
        )));
    }
    let duration = started.elapsed();
    let _quiet = t.quietly("two processes rename one directory");
    for round in rounds(DELAYS.len(), 3 * DELAYS.len()) {
        let export = Export::write(t, round + 1)?;
        let delay = duration * DELAYS[round % DELAYS.len()] / 8;
        let calls = [Duration::ZERO, delay].map(|delay| [Call::Wait(delay), export.rename()]);
        let [ours, theirs] = rival.race(t.host, [&calls[0], &calls[1]])?;
        export.verify(t, [&ours[1], &theirs[1]])?;
    }
    Ok(())
}

fn renames_onto_one_file(t: &mut Sandbox) -> Verdict {
    let (mut rival, target) = (t.rival()?, t.uri("checkpoint"));
    // All have one length, since TensorFlow's default copies, and would leave the tail of another.
    let contents = |name: &str| format!("{name:>20}\n").repeat(50).into_bytes();
    let _quiet = t.quietly("two processes rename files of their own onto \"checkpoint\"");
    for round in rounds(2, 12) {
        let names = SIDES.map(|side| [0, 1, 2, 3].map(|it| format!("{side}-{round}-{it}")));
        for name in names.iter().flatten() {
            t.host.write(t.uri(name), contents(name))?;
        }
        let rename = |name: &String| Call::Rename(t.uri(name), target.clone());
        let [ours, theirs] = names.each_ref().map(|names| names.each_ref().map(rename));
        let statuses = rival.race(t.host, [&ours, &theirs])?;

        // The last file of either side may have won. So may one that was aborted after that.
        let (mut candidates, mut has_moved) = (Vec::new(), false);
        for (names, statuses) in names.iter().zip(statuses) {
            let start = candidates.len();
            for (name, status) in names.iter().zip(statuses) {
                if unless_aborted(status)?.is_some() {
                    has_moved = true;
                    candidates.truncate(start);
                }
                candidates.push(name);
            }
        }
        let found = stored(t, &target, 4096)?;
        let is_whole = candidates.iter().any(|name| found == Some(contents(name)));
        let got = found.map_or("no file".into(), |it| {
            format!("another of {} bytes", it.len())
        });
        ensure(
            is_whole || !has_moved,
            format!("one of {candidates:?}, whole"),
            got,
        )?;
    }
    Ok(())
}

fn one_new_directory(t: &mut Sandbox) -> Verdict {
    let mut rival = t.rival()?;
    let _quiet = t.quietly("two processes create the same directories");
    for round in rounds(2, 12) {
        let uris = [0, 1, 2, 3].map(|it| t.uri(&format!("{round}-{it}/a/b/c")));
        let calls = uris.clone().map(Call::CreateDirAll);
        let statuses = rival.race(t.host, [&calls, &calls])?;
        t.host.flush_caches();
        for (uri, status) in uris.iter().cycle().zip(statuses.into_iter().flatten()) {
            if unless_aborted(status)?.is_some() {
                t.host.is_directory(uri)?;
            }
        }
    }
    Ok(())
}
