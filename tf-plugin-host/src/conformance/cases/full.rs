//! A folder with no room for a large file. No call may claim what was not stored.

use crate::conformance::case::{Cases, Flag, WRITABLE};
use crate::conformance::kind::Kind;
use crate::conformance::profile::Ability;
use crate::conformance::sandbox::Sandbox;
use crate::conformance::step::Step::*;
use crate::conformance::verdict::{Stop, Verdict, expect_bytes, implemented};
use crate::{Code, Host, Result, Writer};

const LARGE: usize = 1 << 20;
const SMALL: usize = 100;

/// Acts on the URI of a file in the full folder.
type Run = fn(&mut Sandbox, &str) -> Verdict;

const CASES: [(&str, Run); 7] = [
    ("write", |t, uri| write(t, uri, LARGE, None)),
    ("write_in_pieces", |t, uri| write(t, uri, 4096, None)),
    ("flush", |t, uri| {
        let is_promise = t.claims(Ability::VisibleAfterFlush);
        write(t, uri, LARGE, Some((Writer::flush, is_promise)))
    }),
    ("sync", |t, uri| {
        write(t, uri, LARGE, Some((Writer::sync, true)))
    }),
    ("append", append),
    ("copy_file", |t, uri| {
        transfer(t, uri, |host, from, to| host.copy(from, to))
    }),
    ("rename_file", |t, uri| {
        transfer(t, uri, |host, from, to| host.rename(from, to))
    }),
];

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "full",
        "A job reports a saved checkpoint that is missing or cut short.",
    );
    for (name, run) in CASES {
        let needs = WRITABLE.given(Flag::Full);
        cases
            .add(name, needs, move |t| in_the_full_folder(t, run))
            .kind = Kind::Race;
    }
}

fn in_the_full_folder(t: &mut Sandbox, run: Run) -> Verdict {
    let folder = t
        .folder
        .full()
        .ok_or_else(|| Stop::skip("no folder is full"))?;
    let entered = folder.enter(t.host);
    entered.map_err(|stop| stop.during("when making a folder under the full one"))?;
    let verdict = run(t, &format!("{}/f", folder.uri));
    // What a failed write left may fill the room that the next case needs.
    let _quiet = t.channel.quiet();
    t.host.delete_all(&folder.uri).status.ok();
    verdict
}

fn stored(t: &Sandbox, uri: &str) -> Verdict<Vec<u8>> {
    t.host.flush_caches();
    match t
        .host
        .open_read(uri)
        .and_then(|it| it.read_at(0, 2 * LARGE))
    {
        Err(error) if error.code() == Code::NotFound => Ok(Vec::new()),
        bytes => Ok(bytes?),
    }
}

/// The file must hold the first `acknowledged` bytes of `contents`, and no wrong ones after them.
fn expect_stored(t: &Sandbox, uri: &str, contents: &[u8], acknowledged: usize) -> Verdict {
    let found = stored(t, uri)?;
    let expected = &contents[..found.len().clamp(acknowledged, contents.len())];
    expect_bytes(&found, expected)
        .map_err(|stop| stop.during(format!("since {acknowledged} bytes were acknowledged")))?;
    match acknowledged >= LARGE {
        true => Err(Stop::skip(
            "the full folder took 1 MiB, so nothing was refused",
        )),
        false => Ok(()),
    }
}

/// A call that pushes data on, and whether its OK promises that the data is stored.
type Publish = (fn(&mut Writer) -> Result<()>, bool);

/// Writes a small start and then too much, in pieces of `size`.
fn write(t: &mut Sandbox, uri: &str, size: usize, publish: Option<Publish>) -> Verdict {
    let contents = t.contents(SMALL + LARGE);
    let (start, rest) = contents.split_at(SMALL);
    let mut writer = t.host.open_write(uri)?;
    let (mut accepted, mut acknowledged) = (0, 0);
    let appended = [start]
        .into_iter()
        .chain(rest.chunks(size))
        .try_for_each(|piece| {
            writer.append(piece)?;
            accepted += piece.len();
            if let Some((publish, is_promise)) = publish {
                publish(&mut writer)?;
                acknowledged = if is_promise { accepted } else { 0 };
            }
            Ok(())
        });
    // Callers close a file that has failed. They have had their error, so that OK promises nothing.
    if implemented(appended.and(writer.close()))?.is_ok() {
        acknowledged = accepted;
    }
    drop(writer);
    expect_stored(t, uri, &contents, acknowledged)
}

fn append(t: &mut Sandbox, uri: &str) -> Verdict {
    let contents = t.contents(SMALL + LARGE);
    t.host.write(uri, &contents[..SMALL])?;
    let mut writer = t.host.open_append(uri)?;
    let appended = writer.append(&contents[SMALL..]).and(writer.close());
    drop(writer);
    let acknowledged = implemented(appended)?.map_or(SMALL, |()| contents.len());
    expect_stored(t, uri, &contents, acknowledged)
}

fn transfer(t: &mut Sandbox, uri: &str, call: fn(&Host, &str, &str) -> Result<()>) -> Verdict {
    t.given(&[Write("f", LARGE)])?;
    let contents = t.model.bytes("f");
    // UNIMPLEMENTED is a refusal here, as for a rename between two disks.
    if call(t.host, &t.uri("f"), uri).is_ok() {
        return expect_stored(t, uri, contents, LARGE);
    }
    expect_stored(t, uri, contents, 0)?;
    let source = t.expect_file("f", contents);
    source.map_err(|stop| stop.during("the source, after the error"))
}
