use std::fmt;
use std::panic::panic_any;

use tf_plugin_host::{Host, Layout, Result};
use tf_plugin_sdk::Error;

use crate::rig::{Rig, Scripted, code, host_with, message};

#[test]
fn a_panic_in_any_method_is_internal_with_its_message_and_place() {
    type Call = fn(&Host) -> Result<()>;
    let calls: &[(&str, Call)] = &[
        ("stat", |host| host.path_exists("t:///f")),
        ("stat", |host| host.stat("t:///f").map(drop)),
        ("stat", |host| host.is_directory("t:///d")),
        ("stat", |host| host.file_size("t:///f").map(drop)),
        ("stat", |host| host.paths_exist(&["t:///f"]).1.remove(0)),
        ("open_read", |host| host.open_read("t:///f").map(drop)),
        ("read", |host| host.read("t:///f").map(drop)),
        ("read", |host| host.open_region("t:///f").map(drop)),
        ("list", |host| host.list("t:///d").map(drop)),
        ("list", |host| host.glob("t:///*").map(drop)),
        ("open_write", |host| host.open_write("t:///f").map(drop)),
        ("open_append", |host| host.open_append("t:///f").map(drop)),
        ("append", |host| host.write("t:///f", "a")),
        ("tell", |host| host.open_write("t:///f")?.tell().map(drop)),
        ("flush", |host| host.open_write("t:///f")?.flush()),
        ("sync", |host| host.open_write("t:///f")?.sync()),
        ("close", |host| host.open_write("t:///f")?.close()),
        ("drop", |host| host.open_write("t:///f")?.close()),
        ("create_dir", |host| host.create_dir("t:///new")),
        ("create_dir", |host| host.create_dir_all("t:///new")),
        ("delete_file", |host| host.delete_file("t:///f")),
        ("delete_dir", |host| host.delete_dir("t:///d")),
        ("delete_dir", |host| host.delete_all("t:///d").status),
        ("append", |host| host.copy("t:///f", "t:///g")),
        ("append", |host| host.rename("t:///f", "t:///g")),
    ];
    for (step, call) in calls {
        let rig = Rig::new().fill(&["f=a", "d/"]);
        rig.steps.panic_at(step);
        let outcome = call(&rig.host);
        assert_eq!(code(outcome.clone()), "INTERNAL", "{step}");
        let message = message(outcome);
        assert!(
            message.contains("src/rig.rs:") && message.ends_with("injected"),
            "{message}"
        );
    }
}

#[test]
fn the_process_outlives_a_panic_where_there_is_no_status() {
    for step in ["drop", "close", "flush_caches"] {
        let rig = Rig::new().fill(&["f=a"]);
        rig.steps.panic_at(step);
        drop(rig.host.open_read("t:///f").unwrap());
        drop(rig.host.open_append("t:///f").unwrap());
        rig.host.flush_caches();
        assert!(rig.steps.take().iter().any(|taken| taken.starts_with(step)));
        assert_eq!(rig.host.file_size("t:///f").unwrap(), 1);
    }
}

#[test]
fn a_writer_that_panics_in_append_and_again_in_drop_reports_the_first() {
    let rig = Rig::new();
    let mut writer = rig.host.open_write("t:///f").unwrap();
    rig.steps.before_each(|step| panic!("in {step}"));
    assert!(message(writer.append("a")).ends_with("in append /f"));
    assert!(message(writer.close()).ends_with("in append /f"));
}

#[test]
fn a_constructor_that_panicked_runs_again() {
    let first = std::cell::Cell::new(true);
    let host = host_with(Layout::default(), move |_| {
        assert!(!first.replace(false), "not yet");
        Ok(Scripted::default())
    });
    assert!(message(host.stat("t:///f")).ends_with("not yet"));
    assert_eq!(code(host.stat("t:///f")), "NOT_FOUND");
}

#[derive(Debug)]
struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic_any(());
    }
}

impl fmt::Display for PanicsWhenDropped {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        panic!("nor can it be printed")
    }
}

impl std::error::Error for PanicsWhenDropped {}

#[test]
fn an_error_or_a_payload_that_itself_panics_is_contained() {
    let rig = Rig::new();
    rig.steps
        .before_each(|_| Err(Error::unavailable("down").with_source(PanicsWhenDropped)));
    assert_eq!(code(rig.host.stat("t:///f")), "INTERNAL");
    rig.steps.before_each(|_| panic_any(PanicsWhenDropped));
    assert_eq!(code(rig.host.stat("t:///f")), "INTERNAL");
}
