//! Loading, registering twice, and options.

use crate::conformance::case::{Cases, EVERY_MODE};
use crate::conformance::sandbox::Sandbox;
use crate::conformance::verdict::{Stop, Verdict, describe, ensure, expect_read, implemented};
use crate::error::code_of;
use crate::raw::{Slot, symbols};
use crate::{Code, Host, Layout, Result, Setting, uri};

/// The one case that belongs to the plugin and not to a scheme. The worker runs it by itself.
pub(in crate::conformance) const NAME: &str = "registration::is_accepted";

pub(super) fn add(cases: &mut Cases) {
    cases.group(
        "registration",
        "The plugin does not load, or no URI ever reaches it.",
    );
    // Only the name and consequence are used: the worker calls `judge`, with no sandbox.
    cases.add("is_accepted", EVERY_MODE, |_| Ok(()));
    cases
        .add("a_second_time", EVERY_MODE, register_again)
        .or_else("Loading the plugin twice, as two imports do, breaks the first registration.");

    cases.group("essentials", "Nothing can be said until this case passes.");
    cases
        .add("a_file_can_be_read", EVERY_MODE, reads_a_file)
        .is_essential = true;

    cases.group(
        "options",
        "Env::SetOption crashes, or breaks the filesystem.",
    );
    cases.add("until_2_21", EVERY_MODE, |t| {
        unknown_options(t, Layout::V2_21)
    });
    cases.add("from_2_22", EVERY_MODE, |t| {
        unknown_options(t, Layout::V2_22)
    });
}

/// Skips if the file is no library, which is the caller's mistake and not a plugin's.
pub(in crate::conformance) fn judge(host: &Host, registered: Result<()>) -> Verdict {
    registered.map_err(|error| match symbols::is_not_a_library(&error) {
        true => Stop::skip(error.message()),
        false => Stop::fail("a plugin that TensorFlow accepts", error),
    })?;
    ensure(!host.schemes().is_empty(), "at least one scheme", "none")?;
    host.schemes().into_iter().try_for_each(|scheme| {
        ensure(
            uri::is_routable(scheme.as_bytes()),
            "a scheme that is a letter followed by letters, digits or dots",
            format!("{scheme:?}, whose URIs TensorFlow takes for relative local paths"),
        )
    })
}

pub(in crate::conformance) fn reads_a_file(t: &mut Sandbox) -> Verdict {
    let (uri, contents) = t.sample(100)?;
    expect_read(&t.host.open_read(uri)?, &contents, 0, contents.len())
}

fn register_again(t: &mut Sandbox) -> Verdict {
    let (uri, contents) = t.sample(100)?;
    let reader = t.host.open_read(&uri)?;
    let again = t.host.register_built(&t.plugins.tested);
    let is_refused = code_of(&again) == Some(Code::AlreadyExists);
    ensure(is_refused, "ALREADY_EXISTS", describe(&again))?;
    expect_read(&reader, &contents, 0, contents.len())?;
    expect_read(&t.host.open_read(&uri)?, &contents, 0, contents.len())?;
    reads_a_file(t)
}

/// The suite knows no option's name, and the header lets a plugin ignore a wrong one. So any status
/// will do, as long as the plugin leaves TensorFlow's memory alone and goes on working.
fn unknown_options(t: &mut Sandbox, layout: Layout) -> Verdict {
    let mut other = t.channel.host(layout);
    other.register_built(&t.plugins.tested).ok();
    let scheme = t.folder.scheme.clone();
    let slot = Slot::SetFilesystemConfiguration;
    let has_setter = other.raw(&scheme)?.has(slot);
    if layout == Layout::V2_21 && has_setter != t.has(slot) {
        t.warn("options work on only one side of TensorFlow 2.22. Fill both slot 23 and slot 29");
    }
    let mut verdict = Ok(());
    for value in [
        Setting::Integers(vec![1, -2, i64::MAX]),
        Setting::Reals(vec![0.5]),
        Setting::Buffers(vec![b"text".into(), b"".into(), b"with\0nul".into()]),
    ] {
        let status = other.set_option(&scheme, "no_such_option", value);
        verdict = verdict.and(implemented(status).map(drop));
    }
    if let Some(violation) = other.take_violations().first() {
        return Err(Stop::broke(violation));
    }
    // TensorFlow never cleans up a filesystem that it has registered.
    std::mem::forget(other);
    verdict.and_then(|()| reads_a_file(t))
}
