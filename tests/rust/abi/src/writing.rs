use tf_plugin_host::Writer;
use tf_plugin_sdk::{Code, Error};

use crate::rig::{Rig, code, message};

fn open() -> (Rig, Writer) {
    let rig = Rig::new();
    let writer = rig.host.open_write("t:///f").unwrap();
    rig.steps.take();
    (rig, writer)
}

#[test]
fn a_checkpoints_second_flush_and_close_are_absorbed() {
    let (rig, mut writer) = open();
    for _ in 0..2 {
        writer.flush().unwrap();
        writer.close().unwrap();
    }
    drop(writer);
    assert_eq!(rig.steps.take(), ["flush /f", "close /f", "drop /f"]);
}

#[test]
fn cleanup_without_close_closes() {
    let (rig, mut writer) = open();
    writer.append("a").unwrap();
    drop(writer);
    assert_eq!(rig.steps.take(), ["append /f", "close /f", "drop /f"]);
}

#[test]
fn an_empty_append_succeeds_and_never_reaches_the_author() {
    let (rig, mut writer) = open();
    writer.append_null().unwrap();
    writer.append("").unwrap();
    assert_eq!(rig.steps.take(), [""; 0]);
}

#[test]
fn a_closed_writer_refuses_what_it_cannot_do() {
    let (_rig, mut writer) = open();
    writer.close().unwrap();
    assert_eq!(
        message(writer.append("late")),
        "write t:///f: the file is closed"
    );
    assert_eq!(code(writer.sync()), "FAILED_PRECONDITION");
    assert_eq!(code(writer.tell()), "FAILED_PRECONDITION");
}

#[test]
fn after_a_failure_nothing_succeeds_and_nothing_is_published() {
    type Call = fn(&mut Writer) -> tf_plugin_host::Result<()>;
    let calls: [(&str, Call); 4] = [
        ("append", |writer| writer.append("a")),
        ("flush", Writer::flush),
        ("sync", Writer::sync),
        ("close", Writer::close),
    ];
    for (failing, call) in calls {
        let (rig, mut writer) = open();
        rig.steps.fail(failing, Code::ResourceExhausted);
        let first = call(&mut writer);
        assert_eq!(code(first.clone()), "RESOURCE_EXHAUSTED");
        for (_, later) in calls {
            assert_eq!(later(&mut writer), first);
        }
        drop(writer);
        assert_eq!(
            rig.steps.take(),
            [format!("{failing} /f"), "drop /f".into()]
        );
    }
}

#[test]
fn a_writer_that_cannot_sync_still_stores_its_data() {
    let (rig, mut writer) = open();
    rig.steps.fail("sync", Code::Unimplemented);
    assert_eq!(code(writer.sync()), "UNIMPLEMENTED");
    writer.append("a").unwrap();
    writer.close().unwrap();
    assert_eq!(rig.tree(), ["f=a"]);
}

#[test]
fn a_file_tells_its_old_length_before_the_first_append() {
    let rig = Rig::new().fill(&["f=abc"]);
    assert_eq!(rig.host.open_append("t:///f").unwrap().tell().unwrap(), 3);
}

#[test]
fn an_upload_that_the_server_does_not_implement_is_never_closed() {
    for call in [Writer::flush, Writer::sync] {
        let (rig, mut writer) = open();
        rig.steps.fail("flush", Code::Unimplemented);
        writer.append("a").unwrap();
        assert_eq!(code(call(&mut writer)), "UNIMPLEMENTED");
        assert_eq!(code(writer.close()), "UNIMPLEMENTED");
        assert_eq!(rig.steps.take(), ["append /f", "flush /f", "drop /f"]);
    }
}

#[test]
fn a_writer_that_stores_only_at_close_goes_on() {
    let (rig, mut writer) = open();
    rig.steps.before_each(|step| match step {
        "flush /f" => Err(Error::cannot_flush()),
        _ => Ok(()),
    });
    writer.append("a").unwrap();
    assert_eq!(code(writer.flush()), "UNIMPLEMENTED");
    assert_eq!(code(writer.sync()), "UNIMPLEMENTED");
    writer.append("b").unwrap();
    writer.close().unwrap();
    assert_eq!(rig.tree(), ["f=ab"]);
}
