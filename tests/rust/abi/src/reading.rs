use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tf_plugin_sdk::Version;
use tf_plugin_sdk::prelude::*;

use crate::rig::{Rig, Scripted, code, host_over, message};

/// The count, the bytes and the code of one read through the slot.
fn read_with(read: fn(u64, &mut ReadBuf<'_>) -> Result<()>, len: usize) -> (i64, Vec<u8>, String) {
    let read = Some(read);
    let host = host_over(Scripted {
        read,
        ..Scripted::default()
    });
    let (count, reply) = host.open_read("t:///f").unwrap().read_counted(0, len);
    (count, reply.value, code(reply.status))
}

#[test]
fn only_a_short_read_is_out_of_range() {
    let rig = Rig::new().fill(&["f=abcd"]);
    let reader = rig.host.open_read("t:///f").unwrap();
    for (offset, len, bytes, expected) in [
        (0, 4, "abcd", "OK"),
        (2, 4, "cd", "OUT_OF_RANGE"),
        (4, 1, "", "OUT_OF_RANGE"),
        (9, 0, "", "OK"),
        (i64::MAX as u64 - 1, 8, "", "OUT_OF_RANGE"),
        (u64::MAX, 8, "", "OUT_OF_RANGE"),
    ] {
        let (count, reply) = reader.read_counted(offset, len);
        assert_eq!(
            (count, &*reply.value),
            (bytes.len() as i64, bytes.as_bytes()),
            "at {offset}"
        );
        assert_eq!(code(reply.status), expected, "at {offset}");
    }
}

#[test]
fn a_reader_at_the_end_sees_the_file_grow() {
    let rig = Rig::new().fill(&["f=ab"]);
    let reader = rig.host.open_read("t:///f").unwrap();
    assert_eq!(reader.read_at(2, 2).unwrap(), b"");
    std::fs::write(rig.path("f"), "abcd").unwrap();
    assert_eq!(reader.read_at(2, 2).unwrap(), b"cd");
}

#[test]
fn pieces_are_gathered_until_the_buffer_is_full() {
    let one_byte = |offset, buf: &mut ReadBuf<'_>| {
        buf.fill_with(|space| {
            // Under valgrind, this also shows that the space is initialised.
            assert!(space.iter().all(|&byte| byte == 0));
            space[0] = offset as u8;
            Ok(1)
        })?;
        Ok(())
    };
    assert_eq!(read_with(one_byte, 4), (4, vec![0, 1, 2, 3], "OK".into()));
}

#[test]
fn a_reader_that_reports_the_end_is_not_asked_again() {
    let read = |offset, buf: &mut ReadBuf<'_>| {
        assert_eq!(offset, 0);
        buf.put(b"ab");
        buf.set_end_of_file();
        Ok(())
    };
    assert_eq!(read_with(read, 4), (2, b"ab".into(), "OUT_OF_RANGE".into()));
}

#[test]
fn a_failure_after_some_bytes_is_no_short_read() {
    let read = |offset, buf: &mut ReadBuf<'_>| {
        buf.put(b"a");
        match offset {
            0 => Ok(()),
            _ => Err(Error::new(Code::OutOfRange, "416")),
        }
    };
    assert_eq!(read_with(read, 4), (-1, vec![], "UNKNOWN".into()));
}

#[test]
fn a_failure_to_open_is_no_end_of_file() {
    let rig = Rig::new().fill(&["f=a"]);
    rig.steps.fail("open_read", Code::OutOfRange);
    assert_eq!(code(rig.host.open_read("t:///f")), "UNKNOWN");
    assert_eq!(code(rig.host.open_region("t:///f")), "UNKNOWN");
}

#[test]
fn a_swapped_cursor_is_not_believed() {
    let swap = |_, buf: &mut ReadBuf<'_>| {
        *buf = ReadBuf::new(&mut []);
        buf.set_end_of_file();
        Ok(())
    };
    assert_eq!(read_with(swap, 4), (-1, vec![], "INTERNAL".into()));
}

#[test]
fn a_claim_beyond_the_buffer_is_not_believed() {
    let boast = |_, buf: &mut ReadBuf<'_>| {
        buf.fill_with(|space| Ok(space.len() + 1))?;
        Ok(())
    };
    assert_eq!(read_with(boast, 4), (-1, vec![], "INTERNAL".into()));
}

#[test]
fn a_read_starts_over_when_the_file_is_replaced() {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let read = |_, buf: &mut ReadBuf<'_>| {
        let contents = if CALLS.fetch_add(1, Relaxed) == 0 {
            b"o"
        } else {
            b"n"
        };
        buf.put(contents);
        buf.set_version(Version::new(contents));
        Ok(())
    };
    assert_eq!(read_with(read, 3), (3, b"nnn".into(), "OK".into()));
}

#[test]
fn a_file_that_never_settles_is_aborted() {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let read = |_, buf: &mut ReadBuf<'_>| {
        let contents = [CALLS.fetch_add(1, Relaxed) as u8];
        buf.put(&contents);
        buf.set_version(Version::new(contents));
        Ok(())
    };
    assert_eq!(read_with(read, 3), (-1, vec![], "ABORTED".into()));
}

#[test]
fn the_default_region_holds_the_file_at_a_tensors_alignment() {
    let rig = Rig::new().fill(&["f=abcd", "empty=", "d/"]);
    let region = rig.host.open_region("t:///f").unwrap();
    assert_eq!(
        (region.bytes(), region.bytes().as_ptr().addr() % 64),
        (&b"abcd"[..], 0)
    );
    assert_eq!(code(rig.host.open_region("t:///empty")), "INVALID_ARGUMENT");
    assert_eq!(code(rig.host.open_region("t:///d")), "FAILED_PRECONDITION");
}

#[test]
fn an_authors_region_is_aligned_and_never_empty() {
    static BYTES: &[u8] = b"abcd";
    for region in [BYTES, &BYTES[1..]] {
        let host = host_over(Scripted {
            region,
            ..Scripted::default()
        });
        let opened = host.open_region("t:///f").unwrap();
        assert_eq!(
            (opened.bytes(), opened.bytes().as_ptr().addr() % 64),
            (region, 0)
        );
    }
    assert_eq!(
        code(host_over(Scripted::default()).open_region("t:///f")),
        "INVALID_ARGUMENT"
    );
}

#[test]
fn a_region_of_a_file_that_shrinks_is_an_error() {
    let rig = Rig::new().fill(&["f=abcd"]);
    let path = rig.path("f");
    rig.steps.before_each(move |step| match step {
        "open_read /f" => Ok(std::fs::write(&path, "a")?),
        _ => Ok(()),
    });
    let expected = "map t:///f: the file ended after 1 of its 4 bytes";
    assert_eq!(message(rig.host.open_region("t:///f")), expected);
}
