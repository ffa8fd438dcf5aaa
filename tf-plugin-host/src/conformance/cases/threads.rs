//! Calls from several threads at once, as tf.data and sharded checkpoints make them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::fixture::on_several_files;
use crate::Code;
use crate::conformance::case::{Cases, EVERY_MODE, OWN_FILES, REPLACING, WRITABLE};
use crate::conformance::folder::Mode;
use crate::conformance::kind::Kind;
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Verdict, ensure, expect_bytes, expect_eq, expect_names, expect_read, if_supported,
};
use crate::raw::Slot;

const THREADS: usize = 4;

/// Ends a race early on slow storage, where the waits make calls overlap anyway.
const TIME_LIMIT: Duration = Duration::from_millis(700);

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "threads",
        "Parallel input pipelines and sharded saves fail now and then, or mix up data.",
    );
    cases
        .add("one_reader", EVERY_MODE, on_several_files(one_reader))
        .kind = Kind::Race;
    cases.add("lookups", OWN_FILES, lookups).kind = Kind::Race;
    cases.add("writers", WRITABLE, writers).kind = Kind::Race;
    let flushing = cases.add("reading_during_flushes", WRITABLE, reading_during_flushes);
    flushing.kind = Kind::Race;
    flushing
        .or_else("TensorBoard loses a run while it is written, and a killed job its summaries.");
    let atomic = REPLACING.and(Ability::AtomicRename);
    let replacing = cases.add("replacing_a_file", atomic, replacing_a_file);
    replacing.kind = Kind::Race;
    replacing
        .or_else("TensorFlow takes every rename for atomic, so an evaluator finds no checkpoint.");
    cases
        .add("one_new_directory", WRITABLE, one_new_directory)
        .kind = Kind::Race;
}

/// Calls `turn` with a thread's number and a round's, on all threads at once.
fn race(t: &Sandbox, rounds: usize, turn: impl Fn(usize, usize) -> Verdict + Sync) -> Verdict {
    let _quiet = t.quietly(&format!("{THREADS} threads at once"));
    let (barrier, has_stopped) = (Barrier::new(THREADS), AtomicBool::new(false));
    let run = |thread| {
        barrier.wait();
        let started = Instant::now();
        let goes_on = |&round: &usize| {
            round == 0 || !has_stopped.load(Relaxed) && started.elapsed() < TIME_LIMIT
        };
        let verdict = (0..rounds).take_while(goes_on).try_for_each(|round| {
            // On waking, this thread cuts into another at some random point, even on one core.
            if round % 4 == 3 {
                thread::sleep(Duration::from_micros(1));
            }
            turn(thread, round)
        });
        has_stopped.fetch_or(verdict.is_err(), Relaxed);
        verdict
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || run(thread))));
        let mut verdicts = threads.into_iter().map(|thread| thread.join());
        verdicts.try_for_each(|verdict| verdict.expect("a case does not panic"))
    })
}

fn one_reader(t: &mut Sandbox) -> Verdict {
    let (uri, contents) = t.sample(600_000)?;
    let (reader, seed) = (t.host.open_read(uri)?, t.seed);
    race(t, 4000, |thread, round| {
        let mut random = Rng::with_seed(seed ^ (round * THREADS + thread) as u64);
        let longest = if round % 8 == 0 { 100_000 } else { 2000 };
        let offset = random.u64(..contents.len() as u64);
        expect_read(&reader, &contents, offset, random.usize(1..longest))
    })
}

/// Each thread has names and sizes of its own, so any shared buffer shows.
fn lookups(t: &mut Sandbox) -> Verdict {
    let mut places = Vec::new();
    for thread in 0..THREADS {
        let (directory, name) = (format!("d{thread}"), "f".repeat(1 + 9 * thread));
        let file = format!("{directory}/{name}");
        t.given(&[CreateDir(&directory), Write(&file, 100 + thread)])?;
        places.push((
            t.uri(&directory),
            name,
            t.uri(&file),
            t.model.bytes(&file).to_vec(),
        ));
    }
    let globs = t.check(&[Glob("d0/*")]).is_ok() && !t.folder.uri.contains(['*', '?', '[', '\\']);
    let host = &*t.host;
    let translations: Vec<_> = places
        .iter()
        .map(|place| host.translate(&place.2))
        .collect();
    if t.has(Slot::TranslateName) {
        race(t, 2000, |thread, _| {
            let translation = host.translate(&places[thread].2);
            expect_eq("the translation", &translation, &translations[thread])
        })?;
    }
    race(t, 300, |thread, _| {
        let (directory, name, file, contents) = &places[thread];
        expect_eq("the length", host.stat(file)?.length, contents.len() as i64)?;
        expect_read(&host.open_read(file)?, contents, 0, contents.len())?;
        let listed = host.list(directory).map_err(Into::into);
        if_supported(listed.and_then(|names| expect_names(names, [name])))?;
        if globs {
            expect_names(host.glob(format!("{directory}/*"))?, [file])?;
        }
        Ok(())
    })
}

fn writers(t: &mut Sandbox) -> Verdict {
    let shards = Vec::from_iter(
        (0..THREADS).map(|thread| (t.uri(&format!("shard-{thread}")), t.contents(200_000))),
    );
    let host = &*t.host;
    race(t, 25, |thread, round| {
        let (shard, contents) = &shards[thread];
        let [temporary, copy, done] =
            ["tmp", "copy", "done"].map(|it| format!("{shard}-{round}.{it}"));
        let mut writer = host.open_write(&temporary)?;
        contents
            .chunks(5000)
            .try_for_each(|chunk| writer.append(chunk))?;
        writer.close()?;
        host.copy(&temporary, &copy)?;
        host.rename(&copy, &done)?;
        expect_bytes(&host.read(&done)?, contents)?;
        Ok(host.delete_file(temporary).and(host.delete_file(done))?)
    })
}

/// Every worker of a distributed job makes the model's directory as it starts.
fn one_new_directory(t: &mut Sandbox) -> Verdict {
    let (host, root) = (&*t.host, t.uri(""));
    race(t, 100, |_, round| {
        let directory = format!("{root}/{round}/a/b/c");
        host.create_dir_all(&directory)?;
        Ok(host.is_directory(&directory)?)
    })
}

/// One thread saves the `checkpoint` file again and again while the others watch it.
fn replacing_a_file(t: &mut Sandbox) -> Verdict {
    t.given(&[Write("checkpoint", 5000)])?;
    let (host, contents) = (&*t.host, t.model.bytes("checkpoint"));
    let (target, temporary) = (t.uri("checkpoint"), t.uri("checkpoint.tmp"));
    let saw_a_part = AtomicBool::new(false);
    race(t, 150, |thread, _| {
        if thread == 0 {
            host.write(&temporary, contents)?;
            return Ok(host.rename(&temporary, &target)?);
        }
        for _ in 0..3 {
            thread::sleep(Duration::from_micros(1));
            saw_a_part.fetch_or(host.stat(&target)?.length != 5000, Relaxed);
        }
        Ok(())
    })?;
    match saw_a_part.into_inner() {
        true => judge_a_part(t),
        false => Ok(()),
    }
}

/// For a file that was seen half written, while a rename replaced it.
pub(super) fn judge_a_part(t: &mut Sandbox) -> Verdict {
    // The object-store profile promises nothing here, so the author made this claim by name.
    let is_claimed = t.mode() == Mode::ObjectStore;
    ensure(!is_claimed, "the old file or the new one, whole", "a part")?;
    // TensorFlow's own default copies, so copying cannot be a failure.
    if t.has(Slot::RenameFile) {
        t.warn("a rename is not atomic, so a reader can see half a checkpoint");
    }
    Ok(())
}

/// One thread adds to an event file while the others watch. What was synced must stay in sight.
fn reading_during_flushes(t: &mut Sandbox) -> Verdict {
    const EVENT: usize = 1000;
    const ROUNDS: usize = 150;
    let (contents, uri) = (t.contents(EVENT * (ROUNDS + 1)), t.uri("events"));
    let mut writer = t.host.open_write(&uri)?;
    writer.append(&contents[..EVENT])?;
    writer.sync()?;
    let (host, writer, synced) = (&*t.host, Mutex::new(writer), AtomicUsize::new(EVENT));
    race(t, ROUNDS, |thread, _| {
        let known = synced.load(SeqCst);
        if thread == 0 {
            let mut writer = writer.lock().expect("one thread writes");
            writer.append(&contents[known..known + EVENT])?;
            writer.flush()?;
            writer.sync()?;
            synced.store(known + EVENT, SeqCst);
            return Ok(());
        }
        thread::sleep(Duration::from_micros(1));
        let seen = match thread {
            1 => (host.file_size(&uri))
                .map(|size| ensure(size >= known as u64, format!("{known} bytes or more"), size)),
            _ => (host.open_read(&uri).and_then(|it| it.read_at(0, known)))
                .map(|bytes| expect_bytes(&bytes, &contents[..known])),
        };
        let seen = match seen {
            // A store may refuse to mix two versions of an object.
            Err(error) if error.code() == Code::Aborted => Ok(()),
            seen => seen.unwrap_or_else(|error| Err(error.into())),
        };
        seen.map_err(|stop| stop.during("while another thread flushes the file"))
    })
}
