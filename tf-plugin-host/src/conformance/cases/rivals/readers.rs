//! A reader gets one version of its file or an error, and never an error without a cause.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::conformance::case::{Cases, EVERY_MODE, REPLACING, WRITABLE};
use crate::conformance::cases::threads::judge_a_part;
use crate::conformance::kind::Kind;
use crate::conformance::profile::Ability;
use crate::conformance::rival::{Call, Rival};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::verdict::{
    Stop, Verdict, ensure, expect_bytes, expect_read, if_supported, implemented, unless_aborted,
};
use crate::raw::Slot;
use crate::{Code, Reader, Result};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The new file's length, in quarters of the old one's.
const LENGTHS: [(&str, usize); 3] = [("a_longer", 5), ("a_shorter", 3), ("an_equal", 4)];

/// A file's size, the size of each read, and which read comes before the file is replaced.
const READERS: [(usize, usize, Option<usize>); 5] = [
    (10_000, 4 * KIB, Some(0)),
    (300_000, 32 * KIB, None),
    (1_200_000, 128 * KIB, Some(0)),
    (1_200_000, 128 * KIB, Some(3)),
    (2_500_000, MIB, Some(0)),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "rivals",
        "An evaluator restores half of one checkpoint and half of the next, with no error.",
    );
    for (name, quarters) in LENGTHS {
        cases.add(&format!("replaced_by_{name}_file"), REPLACING, move |t| {
            let mut rival = t.rival()?;
            let mut readers = READERS.into_iter();
            readers.try_for_each(|reader| replaced_under_a_reader(t, &mut rival, reader, quarters))
        });
    }
    cases.add(
        "replaced_after_the_stat",
        REPLACING,
        replaced_after_the_stat,
    );
    cases
        .add("growing_file", WRITABLE, growing_file)
        .or_else("TensorBoard never sees the summaries that the trainer adds, or sees wrong ones.");
    cases
        .add("unchanged_file", EVERY_MODE, unchanged_file)
        .or_else("Some files cannot be read at all, although no one has touched them.");
    let watching = cases.add(
        "watching_a_rename",
        REPLACING.and(Ability::AtomicRename),
        watch,
    );
    watching.kind = Kind::Race;
    watching
        .or_else("TensorFlow takes every rename for atomic, so an evaluator finds no checkpoint.");
}

/// A file, and the one that waits to replace it.
struct Versions {
    uri: String,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Versions {
    /// They differ in one byte of each read, away from its ends, so that no sample tells them apart.
    fn write(t: &mut Sandbox, size: usize, quarters: usize, read: usize) -> Verdict<Self> {
        let mut new = t.contents(size * 5 / 4);
        let old = new[..size].to_vec();
        new.truncate(size * quarters / 4);
        for byte in new.iter_mut().skip(read * 3 / 4).step_by(read) {
            *byte = !*byte;
        }
        let uri = t.uri(&format!("f{}", t.contents_made));
        t.host.write(&uri, &old)?;
        t.host.write(format!("{uri}.new"), &new)?;
        t.channel.send('!', "");
        Ok(Self { uri, old, new })
    }

    fn replace(&self, rival: &mut Rival) -> Verdict {
        let rename = Call::Rename(format!("{}.new", self.uri), self.uri.clone());
        Ok(rival.make(rename)??)
    }

    /// `reads` are the offset and the bytes of each read of `size`.
    fn expect_one(&self, t: &Sandbox, reads: &[(usize, Vec<u8>)], size: usize) -> Verdict {
        let first_difference = |version: &[u8]| {
            let end = |offset: usize| offset.min(version.len());
            let mut reads = reads.iter();
            let other = reads.find(|(at, bytes)| *bytes != version[end(*at)..end(at + size)]);
            other.map(|(at, _)| at)
        };
        let (Some(not_old), Some(not_new)) =
            (first_difference(&self.old), first_difference(&self.new))
        else {
            return Ok(());
        };
        if !t.has(Slot::RenameFile) && t.claims(Ability::VisibleAfterOpen) {
            return Err(Stop::skip(
                "the rename_file slot is null, and TensorFlow's default overwrites a file in place",
            ));
        }
        let (old, new) = (self.old.len(), self.new.len());
        Err(Stop::fail(
            format!("the old file of {old} bytes, the new one of {new}, or an error"),
            format!(
                "a mix: the read at {not_old} is not of the old, and that at {not_new} not of the new"
            ),
        ))
    }
}

/// The value of a call that may fail, as its file was replaced.
fn unless_refused<T>(t: &mut Sandbox, result: Result<T>) -> Verdict<Option<T>> {
    let result = implemented(result)?;
    if let Some(error) = result
        .as_ref()
        .err()
        .filter(|it| it.code() != Code::Aborted)
    {
        let code = error.code();
        t.warn(format!(
            "a reader whose file was replaced gets {code}, and not ABORTED"
        ));
    }
    Ok(result.ok())
}

fn replaced_under_a_reader(
    t: &mut Sandbox,
    rival: &mut Rival,
    (size, read, first): (usize, usize, Option<usize>),
    quarters: usize,
) -> Verdict {
    let versions = Versions::write(t, size, quarters, read)?;
    let reader = t.host.open_read(&versions.uri)?;
    let (first, mut reads) = (first.map(|index| index * read), Vec::new());
    if let Some(offset) = first {
        reads.push((offset, reader.read_at(offset as u64, read)?));
    }
    versions.replace(rival)?;
    let mut is_refused = false;
    for offset in (0..2 * size).step_by(read).filter(|&it| Some(it) != first) {
        let Some(bytes) = unless_refused(t, reader.read_at(offset as u64, read))? else {
            is_refused = true;
            break;
        };
        let is_last = bytes.len() < read;
        reads.push((offset, bytes));
        if is_last {
            break;
        }
    }
    match versions.expect_one(t, &reads, read) {
        // A store with no strong version can only tell by reading the file again.
        Err(_) if is_refused => t.warn("a reader gets bytes of two versions before it is refused"),
        verdict => verdict?,
    }

    // A cache may have a right to the old file, until it is flushed.
    let read_anew = |t: &Sandbox| {
        let reader = t.host.open_read(&versions.uri)?;
        expect_read(&reader, &versions.new, 0, versions.new.len() + 1)
    };
    if read_anew(t).is_err() {
        t.warn("a new reader misses another process's change until flush_caches");
        t.host.flush_caches();
        read_anew(t).map_err(|stop| stop.during("from a new reader, after flush_caches"))?;
    }
    Ok(())
}

/// `GFile.read` opens and then asks for the size, and `ReadFileToString` does it the other way round.
fn replaced_after_the_stat(t: &mut Sandbox) -> Verdict {
    let mut rival = t.rival()?;
    for (opens_first, quarters) in [(true, 5), (true, 3), (false, 5), (false, 3)] {
        let versions = Versions::write(t, 300_000, quarters, 32 * KIB)?;
        let opened = opens_first.then(|| t.host.open_read(&versions.uri));
        let size = t.host.file_size(&versions.uri)? as usize;
        versions.replace(&mut rival)?;
        let reader = opened.unwrap_or_else(|| t.host.open_read(&versions.uri));
        let Some(bytes) = unless_refused(t, reader.and_then(|it| it.read_at(0, size)))? else {
            continue;
        };
        if bytes.len() < versions.new.len() && versions.new.get(..size) == Some(&bytes) {
            t.warn("a file that is replaced just after the stat that sized the read is cut, as on a local disk");
        }
        versions.expect_one(t, &[(0, bytes)], size)?;
    }
    Ok(())
}

/// The file grows once while its reader is in the middle, and once while it waits at the end.
fn growing_file(t: &mut Sandbox) -> Verdict {
    let (mut rival, uri, mut contents) = (t.rival()?, t.uri("events"), t.contents(300_000));
    t.host.write(&uri, &contents)?;
    let reader = t.host.open_read(&uri)?;
    let mut seen = reader.read_at(0, 4 * KIB)?;
    for event in ["first event", "second event"] {
        rival.make(Call::Append(uri.clone(), event.into()))??;
        contents.extend(event.bytes());
        // The reader may first finish the version that it began, or need its cache flushed.
        for poll in 0..3 {
            if poll == 2 && seen.len() < contents.len() {
                t.host.flush_caches();
            }
            let Some(more) = unless_aborted(reader.read_at(seen.len() as u64, 512 * KIB))? else {
                t.warn("a reader gets ABORTED when another process appends to its file");
                return Ok(());
            };
            seen.extend(more);
        }
        expect_bytes(&seen, &contents).map_err(|stop| stop.during("from the open reader"))?;
    }
    Ok(())
}

pub(in crate::conformance) fn sizes_around_buffers() -> impl Iterator<Item = usize> {
    let buffers = [4 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, 512 * KIB, MIB];
    let sizes = buffers
        .into_iter()
        .flat_map(|size| [size - 1, size, size + 1]);
    sizes.chain([4 * MIB])
}

fn unchanged_file(t: &mut Sandbox) -> Verdict {
    for size in sizes_around_buffers() {
        let (uri, contents) = t.sample(size)?;
        t.channel.send('!', "");
        // As `read_file` does, as `GFile.read` does, and in reads that end where the file does.
        read_through(&t.host.open_read(&uri)?, &contents, MIB)?;
        let reader = t.host.open_read(&uri)?;
        t.host.file_size(&uri)?;
        read_through(&reader, &contents, 512 * KIB)?;
        read_through(&t.host.open_read(&uri)?, &contents, contents.len())?;
    }
    Ok(())
}

/// Reads to the end, and then asks again there as TensorBoard does.
fn read_through(reader: &Reader, contents: &[u8], size: usize) -> Verdict {
    let end = contents.len() as u64;
    let reads = (0..=end).step_by(size).map(|offset| (offset, size));
    let mut reads = reads.chain([(end, 12)]);
    reads.try_for_each(|(offset, size)| expect_read(reader, contents, offset, size))
}

/// The rival saves `checkpoint` again and again. A plugin may ask again for a file that it misses,
/// which hides a gap from `stat` but not from a listing.
fn watch(t: &mut Sandbox) -> Verdict {
    const TIME_LIMIT: Duration = Duration::from_millis(700);
    let (mut rival, contents) = (t.rival()?, "x".repeat(5000));
    let (host, target, temporary) = (&*t.host, t.uri("checkpoint"), t.uri("checkpoint.tmp"));
    let mut save = || -> Verdict {
        rival.make(Call::Write(temporary.clone(), contents.clone()))??;
        Ok(rival.make(Call::Rename(temporary.clone(), target.clone()))??)
    };
    save()?;
    let (folder, is_over) = (t.uri(""), AtomicBool::new(false));
    let look = || -> Verdict<bool> {
        let mut saw_a_part = false;
        while !is_over.load(Relaxed) {
            host.flush_caches();
            if_supported(unless_aborted(host.list(&folder)).and_then(|names| {
                let is_there = names.is_none_or(|it| it.contains(&"checkpoint".into()));
                ensure(
                    is_there,
                    "\"checkpoint\" in every listing",
                    "a listing without it",
                )
            }))?;
            let stat = unless_aborted(host.stat(&target))?;
            saw_a_part |= stat.is_some_and(|it| it.length != contents.len() as i64);
        }
        Ok(saw_a_part)
    };
    let quiet = t.quietly("a second process renames one file after another onto \"checkpoint\"");
    let saw_a_part = thread::scope(|scope| {
        let (watcher, started) = (scope.spawn(look), Instant::now());
        let goes_on = |&round: &usize| {
            !watcher.is_finished() && (round < 10 || started.elapsed() < TIME_LIMIT)
        };
        let saved = (0..200).take_while(goes_on).try_for_each(|_| save());
        is_over.store(true, Relaxed);
        saved.and(watcher.join().expect("a case does not panic"))
    });
    drop(quiet);
    match saw_a_part.map_err(|stop| stop.during("since the plugin claims atomic-rename"))? {
        true => judge_a_part(t),
        false => Ok(()),
    }
}
