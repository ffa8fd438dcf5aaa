//! A second process changes the store at the worst moment.

use super::memory::{SMALLEST_PART, State};
use super::{Memory, filesystem, outage, uri};
use crate::Attributes;
use crate::prelude::*;

fn append(fs: &dyn Filesystem, line: &[u8]) -> Result<()> {
    let mut file = fs.open_append(uri("log").as_uri())?;
    file.append(line)?;
    file.close()
}

fn rival_appends(state: &mut State) {
    let old = state.objects.get("log").map_or(&[][..], |(bytes, _)| bytes);
    state.store("log", [old, b"B"].concat().into(), Attributes::new());
}

fn rename(store: &Memory) -> Result<()> {
    let fs = filesystem(store, &[("concurrency", "1")]);
    fs.rename(uri("tmp").as_uri(), uri("final").as_uri())
}

fn with_source() -> Memory {
    let store = Memory::default();
    for path in ["tmp/a", "tmp/b", "tmp/c"] {
        store.store(path, path);
    }
    store
}

#[test]
fn an_append_erases_no_other_append_at_any_size() {
    for len in [None, Some(0), Some(6), Some(SMALLEST_PART)] {
        for (store, has_flushed) in [Memory::default, Memory::tree]
            .into_iter()
            .flat_map(|new| [(new(), false), (new(), true)])
        {
            store.state().lacking.insert("precondition");
            len.inspect(|&len| store.store("log", vec![0; len]));
            let mut file = filesystem(&store, &[])
                .open_append(uri("log").as_uri())
                .unwrap();
            if has_flushed {
                file.append(b"1").and_then(|()| file.flush()).unwrap();
            }
            append(&filesystem(&store, &[]), b"B").unwrap();
            let closed = file.append(b"A").and_then(|()| file.close());
            assert_eq!(closed.unwrap_err().code(), Code::Aborted, "{len:?}");
            assert!(store.load("log").ends_with(b"B"), "{len:?}");
        }
    }
}

#[test]
fn a_conditional_write_closes_the_gap_after_the_check() {
    for (len, method) in [
        (None, "put"),
        (Some(6), "put"),
        (Some(SMALLEST_PART), "complete_upload"),
    ] {
        let store = Memory::default();
        len.inspect(|&len| store.store("log", vec![0; len]));
        store.state().rival = Some((method, "log", Box::new(rival_appends)));
        let refusal = append(&filesystem(&store, &[]), b"A").unwrap_err();
        assert_eq!(refusal.code(), Code::Aborted);
        assert!(store.load("log").ends_with(b"B"), "{len:?}");
    }
}

#[test]
fn a_lost_reply_to_a_conditional_write_is_not_taken_for_a_rival() {
    let store = Memory::default();
    store.store("log", "old");
    let mut is_first = true;
    store.state().lost_reply =
        outage(move |method, _| method == "put" && std::mem::take(&mut is_first));
    append(&filesystem(&store, &[]), b"A").unwrap();
    assert_eq!(store.load("log"), b"oldA");
}

#[test]
fn a_rename_that_another_process_has_finished_takes_nothing_back() {
    let store = with_source();
    let finish = |state: &mut State| {
        for name in ["a", "b", "c"] {
            let (bytes, _) = state.objects.remove(&format!("tmp/{name}")).unwrap();
            state.store(&format!("final/{name}"), bytes, Attributes::new());
        }
    };
    store.state().rival = Some(("copy", "tmp/b", Box::new(finish)));
    assert_eq!(rename(&store).unwrap_err().code(), Code::Aborted);
    assert_eq!(store.paths(), ["final/a", "final/b", "final/c"]);
}

#[test]
fn a_rename_whose_copies_a_rival_has_taken_back_keeps_its_source() {
    let store = with_source();
    let undo = |state: &mut State| drop(state.objects.remove("final/a"));
    store.state().rival = Some(("copy", "tmp/c", Box::new(undo)));
    assert_eq!(rename(&store).unwrap_err().code(), Code::Aborted);
    assert_eq!(store.load("tmp/a"), b"tmp/a");
}

#[test]
fn a_rollback_leaves_a_name_that_it_was_refused() {
    let store = with_source();
    let copy = |state: &mut State| drop(state.store("final/b", "B".into(), Attributes::new()));
    store.state().rival = Some(("copy", "tmp/b", Box::new(copy)));
    store.state().fault = Some(Box::new(|method, path| {
        ((method, path) == ("copy", "tmp/b")).then(|| Error::permission_denied("403"))
    }));
    assert_eq!(rename(&store).unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(store.paths(), ["final/b", "tmp/a", "tmp/b", "tmp/c"]);
}
