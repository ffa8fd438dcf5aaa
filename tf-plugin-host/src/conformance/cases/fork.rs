//! Forks, as `multiprocessing` and data loaders make them: with no exec, and in the midst of things.

use std::io::{BufRead, BufReader, Write as _};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::conformance::case::{Cases, EVERY_MODE, Needs, Scene, WRITABLE};
use crate::conformance::kind::Kind;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{
    Stop, Verdict, ensure, expect_bytes, expect_eq, expect_read, if_supported, implemented,
};
use crate::os::{self, Forked, Socket};
use crate::{Code, Writer};

/// More than one part of an upload usually holds.
const LARGE: usize = 9 << 20;

const THREADS: usize = 3;
const MOST_FORKS: usize = 40;

/// Ends the forks early on slow storage, where a thread is nearly always inside a call.
const TIME_LIMIT: Duration = Duration::from_millis(700);

/// A file that another process has written. A plugin that lives in memory cannot see it.
const WITNESS: Scene = Scene {
    name: "witness",
    set: |t| match t.mode().is_writable() {
        true => t.given(&[Write("f", 1)]),
        false => Ok(()),
    },
};

pub(super) fn add(cases: &mut Cases) {
    type Run = fn(&mut Sandbox) -> Verdict;
    let mut add = |consequence, list: &[(&str, Needs, Run)]| {
        cases.group("fork", consequence);
        for &(name, needs, run) in list {
            let case = cases.add(name, needs, move |t| {
                // Only in a process that we control are no locks of other tests held.
                match t.channel.is_isolated {
                    true => run(t),
                    false => Err(Stop::skip("it needs a process of its own")),
                }
            });
            (case.kind, case.scene) = (Kind::Fork, Some(WITNESS));
        }
    };
    add(
        "A multiprocessing worker hangs or gets wrong data, or takes its parent down with it.",
        &[
            ("child_reads", EVERY_MODE, child_reads),
            ("child_writes", WRITABLE, child_writes),
            ("inherited_reader", EVERY_MODE, inherited_reader),
            ("amid_calls", EVERY_MODE, amid_calls),
        ],
    );
    add(
        "A worker that ends while its parent writes a file doubles, replaces or aborts that file.",
        &[
            ("inherited_writer", WRITABLE, |t| inherited_writers(t, 100)),
            ("inherited_large_writer", WRITABLE, |t| {
                inherited_writers(t, LARGE)
            }),
            ("child_outlives_a_writer", WRITABLE, child_outlives_writers),
        ],
    );
}

/// A forked process, which does nothing until it is told to.
struct Child {
    process: Forked,
    socket: Socket,
}

impl Child {
    /// The child runs `job` on its copy of `inherited`, and exits as Python does: through the exit
    /// handlers, with files still open.
    fn fork<T>(
        t: &Sandbox,
        inherited: &mut T,
        job: impl FnOnce(&mut T) -> Verdict,
    ) -> Verdict<Self> {
        let (socket, mut theirs) = os::socket_pair()?;
        t.remark("fork");
        let pause = t.channel.pause();
        let forked = os::fork()?;
        drop(pause);
        if let Some(process) = forked {
            return Ok(Self { process, socket });
        }
        drop(socket);
        t.channel.set_quiet(false);
        if let Ok(1..) = BufReader::new(&theirs).read_line(&mut String::new()) {
            let verdict = panic::catch_unwind(AssertUnwindSafe(|| job(inherited)));
            let mut verdict =
                verdict.unwrap_or_else(|_| Err(Stop::fail("no panic", "a panic in the case")));
            if let Some(violation) = t.host.take_violations().first() {
                verdict = Err(Stop::broke(violation));
            }
            t.remark("the child exits");
            // The parent takes silence for a crash.
            let _ = writeln!(theirs, "{}", serde_json::json!(verdict));
        }
        os::exit()
    }

    fn start(mut self) -> Verdict<Self> {
        writeln!(self.socket)?;
        Ok(self)
    }

    fn join(self) -> Verdict {
        let status = self.process.wait()?;
        let mut line = String::new();
        self.socket.set_nonblocking(true)?;
        let _ = BufReader::new(&self.socket).read_line(&mut line);
        let verdict = serde_json::from_str::<Verdict>(&line).ok();
        let is_clean = status.success() && verdict.is_some();
        let exit = ensure(is_clean, "no crash", format!("a crash ({status})"));
        (verdict.unwrap_or(Ok(())).and(exit)).map_err(|stop| stop.during("in a forked child"))
    }
}

fn in_child(t: &Sandbox, job: impl FnOnce() -> Verdict) -> Verdict {
    Child::fork(t, &mut (), |()| job())?.start()?.join()
}

/// Whether one process sees the files of another.
fn is_shared(t: &Sandbox) -> Verdict<bool> {
    if !t.mode().is_writable() {
        return Ok(true);
    }
    let witness = t.folder.sibling(WITNESS.name).child("f");
    match t.host.open_read(witness.uri) {
        Err(error) if error.code() == Code::NotFound => Ok(false),
        opened => Ok(opened.map(|_| true)?),
    }
}

/// Looks at a file in each way, with nothing left in the caches.
fn look(t: &Sandbox, uri: &str, contents: &[u8]) -> Verdict {
    t.host.flush_caches();
    let size = t.host.file_size(uri).map_err(Stop::from);
    if_supported(size.and_then(|size| expect_eq("the size", size, contents.len() as u64)))?;
    expect_read(&t.host.open_read(uri)?, contents, 0, contents.len() + 1)
}

/// Gives the child a file that a plugin which lives in memory may not have passed on.
fn provide(t: &Sandbox, is_shared: bool, uri: &str, contents: &[u8]) -> Verdict {
    if !is_shared {
        t.host.create_dir_all(t.uri("")).ok();
        t.host.write(uri, contents)?;
    }
    Ok(())
}

/// Parent and child read different files at once, so a connection that they share mixes them up.
fn child_reads(t: &mut Sandbox) -> Verdict {
    let (ours, theirs, is_shared) = (t.sample(70_000)?, t.sample(300_000)?, is_shared(t)?);
    let t = &*t;
    let read_ours = || (0..3).try_for_each(|_| look(t, &ours.0, &ours.1));
    let read_theirs = || {
        provide(t, is_shared, &theirs.0, &theirs.1)?;
        (0..3).try_for_each(|_| look(t, &theirs.0, &theirs.1))
    };
    read_ours()?;
    let child = Child::fork(t, &mut (), |()| {
        read_theirs()?;
        in_child(t, read_theirs)
    })?;
    let child = child.start()?;
    let meanwhile = read_ours();
    child.join()?;
    meanwhile.map_err(|stop| stop.during("in the parent, beside its child"))?;
    read_ours().map_err(|stop| stop.during("in the parent, after its child has ended"))
}

fn child_writes(t: &mut Sandbox) -> Verdict {
    let ((uri, contents), is_shared) = (t.sample(100)?, is_shared(t)?);
    let [ours, theirs] = [70_000, 300_000].map(|length| t.contents(length));
    let child = Child::fork(t, &mut (), |()| {
        provide(t, is_shared, &uri, &contents)?;
        t.host.write(t.uri("child"), &theirs)?;
        t.expect_file("child", &theirs)
    })?;
    let child = child.start()?;
    let meanwhile = t.host.write(t.uri("parent"), &ours);
    child.join()?;
    meanwhile?;
    t.host.flush_caches();
    if is_shared {
        t.expect_file("child", &theirs)?;
    }
    t.expect_file("parent", &ours)?;
    t.given(&[Write("later", 100), Read("later")])
}

/// The child may be refused, but must get no wrong bytes, and must not disturb the parent.
fn inherited_reader(t: &mut Sandbox) -> Verdict {
    let ((uri, contents), is_shared) = (t.sample(600_000)?, is_shared(t)?);
    let (mut reader, piece) = (Some(t.host.open_read(&uri)?), contents.len().div_ceil(8));
    let read = |reader: &Option<_>, index: usize| {
        let offset = (index * piece) as u64;
        (reader.iter()).try_for_each(|reader| expect_read(reader, &contents, offset, piece))
    };
    read(&reader, 0)?;
    let child = Child::fork(t, &mut reader, |inherited| {
        provide(t, is_shared, &uri, &contents)?;
        let probe = inherited.as_ref().map(|reader| reader.read_at(0, piece));
        if let Some(Ok(bytes)) = probe.map(implemented).transpose()? {
            expect_bytes(&bytes, &contents[..piece])?;
            (1..8).rev().try_for_each(|index| read(inherited, index))?;
        }
        *inherited = None;
        Ok(())
    })?;
    let child = child.start()?;
    let meanwhile = (1..4).try_for_each(|index| read(&reader, index));
    child.join()?;
    meanwhile.map_err(|stop| stop.during("in the parent, beside its child"))?;
    let afterwards = (4..9).try_for_each(|index| read(&reader, index));
    afterwards.map_err(|stop| stop.during("in the parent, after its child has ended"))
}

/// Two files that are half written at a fork. The child cleans up one and exits with the other open.
struct Unfinished {
    writers: Vec<Writer>,
    contents: Vec<u8>,
}

impl Unfinished {
    const PATHS: [&str; 2] = ["open-at-exit", "cleaned-up"];
    const LAST_PIECE: usize = 10;

    fn begin(t: &mut Sandbox, length: usize) -> Verdict<(Self, Child)> {
        let (contents, mut writers) = (t.contents(length + 2 * Self::LAST_PIECE), Vec::new());
        for path in Self::PATHS {
            let mut writer = t.host.open_write(t.uri(path))?;
            writer.append(&contents[..length])?;
            // A small piece stays behind in any buffer.
            writer.append(&contents[length..][..Self::LAST_PIECE])?;
            writers.push(writer);
        }
        let child = Child::fork(t, &mut writers, |writers| {
            drop(writers.pop());
            Ok(())
        })?;
        Ok((Self { writers, contents }, child))
    }

    fn close(&mut self) -> Verdict {
        for mut writer in mem::take(&mut self.writers) {
            writer.append(&self.contents[self.contents.len() - Self::LAST_PIECE..])?;
            writer.close()?;
        }
        Ok(())
    }

    fn verify(&self, t: &Sandbox) -> Verdict {
        t.host.flush_caches();
        let verdict = (Self::PATHS.iter()).try_for_each(|path| t.expect_file(path, &self.contents));
        verdict.map_err(|stop| stop.during("which only the parent wrote"))
    }
}

fn inherited_writers(t: &mut Sandbox, length: usize) -> Verdict {
    let (mut files, child) = Unfinished::begin(t, length)?;
    child.start()?.join()?;
    let closed = files.close();
    closed.map_err(|stop| stop.during("in the parent, after its child has ended"))?;
    files.verify(t)
}

/// In a store, a second upload shows only if it is the last.
fn child_outlives_writers(t: &mut Sandbox) -> Verdict {
    let (mut files, child) = Unfinished::begin(t, 100)?;
    files.close()?;
    child.start()?.join()?;
    files.verify(t)
}

/// Whatever locks the threads hold at the fork stay held for ever in the child.
fn amid_calls(t: &mut Sandbox) -> Verdict {
    let ((uri, contents), is_shared) = (t.sample(20_000)?, is_shared(t)?);
    let (t, started) = (&*t, Instant::now());
    let reader = t.host.open_read(&uri)?;
    let work = |name: &str| -> Verdict {
        look(t, &uri, &contents)?;
        if t.mode().is_writable() {
            t.host.write(t.uri(name), &contents)?;
        }
        Ok(())
    };
    let _quiet = t.quietly(&format!("{THREADS} threads read and write"));
    for round in (0..MOST_FORKS).take_while(|&it| it < 3 || started.elapsed() < TIME_LIMIT) {
        let (barrier, has_forked) = (Barrier::new(THREADS + 1), AtomicBool::new(false));
        let keep_busy = |thread| -> Verdict {
            barrier.wait();
            while !has_forked.load(Relaxed) {
                work(&format!("thread-{thread}"))?;
                expect_read(&reader, &contents, 0, contents.len())?;
            }
            Ok(())
        };
        let child = thread::scope(|scope| {
            let threads = Vec::from_iter((0..THREADS).map(|it| scope.spawn(move || keep_busy(it))));
            barrier.wait();
            // On waking, this thread cuts into the others at some other point each time.
            thread::sleep(Duration::from_micros(200 + 130 * round as u64));
            let child = Child::fork(t, &mut (), |()| {
                provide(t, is_shared, &uri, &contents)?;
                work("child")?;
                let inherited = reader.read_at(0, contents.len());
                inherited.map_or(Ok(()), |bytes| expect_bytes(&bytes, &contents))
            });
            has_forked.store(true, Relaxed);
            let mut verdicts = threads.into_iter().map(|thread| thread.join());
            (verdicts.try_for_each(|verdict| verdict.expect("a case does not panic"))).and(child)
        })?;
        child.start()?.join()?;
        t.channel.send('!', "");
    }
    Ok(())
}
