//! What must hold once the fault is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use super::attempt::{Attempt, read_through};
use crate::conformance::findings::Breakdown;
use crate::conformance::model::{Model, Place, is_beneath};
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::{self, *};
use crate::conformance::verdict::{Stop, Verdict, ensure, expect_bytes};
use crate::raw::Slot;
use crate::{Code, Error, Reader, Result};

/// Repeats `action` while it gives an error, since a plugin may have dead connections to use up, or
/// shun a server for a while.
pub(super) fn eventually<'a, T>(
    t: &mut Sandbox<'a>,
    mut action: impl FnMut(&mut Sandbox<'a>) -> Verdict<Result<T>>,
) -> Verdict<T> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(5));
    let limit = t.timeout / 4;
    loop {
        match action(t)? {
            Ok(value) => return Ok(value),
            Err(error) if started.elapsed() > limit => {
                t.findings.breakdown = Some(Breakdown::AfterTheFault);
                let expected = format!("a plugin that works again within {limit:.1?}");
                return Err(Stop::fail(expected, error));
            }
            Err(_) => thread::sleep(pause),
        }
        pause = (pause * 2).min(limit / 8);
    }
}

pub(super) fn reads_again(t: &mut Sandbox, reader: &Reader, path: &str) -> Verdict {
    eventually(t, |t| {
        let attempt = read_through(reader, t.model.bytes(path))?;
        Ok(attempt.error.map_or(Ok(()), Err))
    })
}

/// What is at a path.
#[derive(PartialEq)]
enum Found {
    Nothing,
    Directory,
    File(Vec<u8>),
}

impl Found {
    fn in_model(model: &Model, path: &str) -> Self {
        match model.place(path) {
            Place::File => Self::File(model.bytes(path).into()),
            Place::Directory => Self::Directory,
            _ => Self::Nothing,
        }
    }

    fn in_store(t: &mut Sandbox, path: &str, length: Option<usize>) -> Verdict<Self> {
        let unless_absent = |error: Error| match error.code() {
            Code::NotFound => Ok(Self::Nothing),
            _ => Err(error),
        };
        eventually(t, |t| {
            let found = match length {
                None => t.host.is_directory(t.uri(path)).map(|()| Self::Directory),
                Some(length) => (t.host.open_read(t.uri(path)))
                    .and_then(|reader| reader.read_at(0, 2 * length + 1).map(Self::File)),
            };
            Ok(found.or_else(unless_absent))
        })
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(bytes) => bytes,
            _ => &[],
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Nothing => "nothing".into(),
            Self::Directory => "a directory".into(),
            Self::File(bytes) => format!("a file of {} bytes", bytes.len()),
        }
    }

    fn expect(&self, expected: &Self) -> Verdict {
        match (self, expected) {
            (Self::File(got), Self::File(expected)) => expect_bytes(got, expected),
            _ => ensure(self == expected, expected.describe(), self.describe()),
        }
    }
}

/// After OK, the whole change is there. After an error, any part of it may be, but nothing is lost.
pub(super) fn verify(t: &mut Sandbox, step: Step, attempt: &Attempt) -> Verdict {
    let before = t.model.clone();
    t.model.apply(step, attempt.data.clone());
    let after = t.model.clone();
    t.host.flush_caches();

    // Sources come first. One that is gone must have reached its target by then.
    let is_source = |path: &&str| after.place(path) != before.place(path);
    let sources = before.paths().filter(is_source);
    let others = BTreeSet::from_iter(after.paths());
    let mut found = BTreeMap::new();
    for path in sources.chain(others) {
        let [old, new] = [&before, &after].map(|model| Found::in_model(model, path));
        let is_file = old != Found::Directory && new != Found::Directory;
        let length = is_file.then_some(old.bytes().len().max(new.bytes().len()));
        let now = Found::in_store(t, path, length)?;
        let verdict = match attempt.error {
            None => (now.expect(&new)).map_err(|it| it.during(format!("at {path:?} after OK"))),
            Some(_) if !is_file => Ok(()),
            Some(_) => (is_safe(t, step, attempt, [&old, &new, &now]))
                .map_err(|stop| stop.during(format!("at {path:?} after the error"))),
        };
        verdict?;
        found.insert(path, now);
    }

    let Rename(from, to) = step else {
        return Ok(());
    };
    let mut moved = (before.files()).filter(|it| it.0 == from || is_beneath(it.0, from));
    moved.try_for_each(|(source, contents)| {
        let target = source.replacen(from, to, 1);
        let survives = [source, &target]
            .iter()
            .any(|it| found[it].bytes() == contents);
        let expected = format!("the file to be whole at {source:?} or at {target:?}");
        ensure(survives, expected, "a destroyed source")
    })
}

/// Whether a file that a failed change meant to turn from `old` to `new` may be as it is `now`.
fn is_safe(t: &Sandbox, step: Step, attempt: &Attempt, [old, new, now]: [&Found; 3]) -> Verdict {
    let kept = match step {
        Append(..) => old.bytes().len() + attempt.acknowledged,
        _ => attempt.acknowledged,
    };
    let is_atomic =
        matches!(step, Rename(..)) && t.claims(Ability::AtomicRename) && t.has(Slot::RenameFile);
    // As on a local disk, a file that is being written may stop anywhere past what must be kept.
    let may_be_partial = old != new && matches!(new, Found::File(_)) && !is_atomic;
    let is_partial = new.bytes().starts_with(now.bytes()) && now.bytes().len() >= kept;
    if now == new || now == old && attempt.acknowledged == 0 || may_be_partial && is_partial {
        return Ok(());
    }
    let expected = match (may_be_partial, kept) {
        (false, _) if old == new => return now.expect(old),
        (false, _) => format!("{} or {}", old.describe(), new.describe()),
        (true, 0) => "the old contents or the start of the new ones".into(),
        (true, _) => format!("the {kept} bytes that were acknowledged, and only what follows them"),
    };
    Err(Stop::fail(expected, now.describe()))
}
