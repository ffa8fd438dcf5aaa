use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tf_plugin_host::{Host, Layout, Setting};
use tf_plugin_sdk::prelude::*;

use crate::rig::{Scripted, code, construct_with, host_with, message};

/// What the latest constructor read.
type Seen = Rc<RefCell<Option<(u32, Live<String>)>>>;

fn host(layout: Layout) -> (Host, Seen) {
    let seen = Seen::default();
    let latest = Rc::clone(&seen);
    let host = host_with(layout, move |options| {
        let (threads, token) = (
            options.fixed("threads", 4)?,
            options.live("token", "none".into())?,
        );
        if threads == 0 {
            return Err(Error::invalid_argument("threads must be positive"));
        }
        latest.replace(Some((threads, token)));
        Ok(Scripted::default())
    });
    (host, seen)
}

fn use_it(host: &Host, seen: &Seen) -> (u32, String) {
    assert_eq!(code(host.stat("t:///f")), "NOT_FOUND");
    let seen = seen.borrow();
    let (threads, token) = seen.as_ref().unwrap();
    (*threads, token.get())
}

#[test]
fn one_table_serves_both_layouts() {
    for layout in [Layout::V2_21, Layout::V2_22] {
        let (host, seen) = host(layout);
        host.set_option("t", "threads", 9).unwrap();
        host.set_option("t", "token", "a\0b").unwrap();
        assert_eq!(use_it(&host, &seen), (9, "a\0b".into()));
    }
}

#[test]
fn a_live_option_changes_in_place_and_a_fixed_one_builds_anew() {
    let (host, seen) = host(Layout::default());
    use_it(&host, &seen);
    let (_, first_token) = seen.borrow().clone().unwrap();
    host.set_option("t", "Token", "").unwrap();
    assert_eq!(first_token.get(), "");
    host.set_option("t", "threads", 9).unwrap();
    assert_eq!(use_it(&host, &seen), (9, String::new()));
    assert_eq!(code(host.set_option("t", "threads", 0)), "INVALID_ARGUMENT");
    assert_eq!(use_it(&host, &seen), (9, String::new()));
}

#[test]
fn an_open_file_keeps_its_filesystem_until_it_is_dropped() {
    struct Numbered(u8, #[expect(dead_code)] Arc<()>);
    impl Filesystem for Numbered {
        fn stat(&self, _: Uri<'_>) -> Result<Metadata> {
            Ok(Metadata::file(1))
        }

        fn open_read(&self, _: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
            Ok(Box::new(vec![self.0]))
        }
    }

    let alive = Arc::new(());
    let token = Arc::downgrade(&alive);
    let host = host_with(Layout::default(), move |options| {
        Ok(Numbered(
            options.fixed("number", 1)?,
            token.upgrade().unwrap(),
        ))
    });
    let old = host.open_read("t:///f").unwrap();
    host.set_option("t", "number", 2).unwrap();
    let new = host.open_read("t:///f").unwrap();
    assert_eq!(Arc::strong_count(&alive) - 1, 2);
    assert_eq!(
        [old, new].map(|file| file.read_at(0, 1).unwrap()),
        [[1], [2]]
    );
    assert_eq!(Arc::strong_count(&alive) - 1, 1);
}

#[test]
fn a_refused_setting_is_explained_and_forgotten() {
    let (host, seen) = host(Layout::default());
    for (name, value, cause) in [
        (
            "thread",
            Setting::from(1),
            "(TF_PLUGIN_T_THREAD) is unknown: t:// has threads, token",
        ),
        (
            "threads",
            1.5.into(),
            "must be one whole number from 0 to 4294967295",
        ),
        (
            "threads",
            Setting::Integers(vec![1, 2]),
            "must be one whole number",
        ),
        ("threads", 0.into(), "threads must be positive"),
        ("token", 7.into(), "must be one UTF-8 string"),
    ] {
        let outcome = host.set_option("t", name, value);
        assert_eq!(code(outcome.clone()), "INVALID_ARGUMENT");
        assert!(message(outcome.clone()).contains(cause), "{outcome:?}");
    }
    assert_eq!(use_it(&host, &seen), (4, "none".into()));
}

#[test]
fn required_options_can_be_set_one_at_a_time() {
    let host = host_with(Layout::default(), |options| {
        let user: Option<String> = options.fixed("user", None)?;
        let password: Option<String> = options.fixed("password", None)?;
        let login = user.zip(password).map(|_| Scripted::default());
        login.ok_or_else(|| Error::new(Code::Unauthenticated, "set user and password"))
    });
    host.set_option("t", "user", "u").unwrap();
    assert_eq!(code(host.stat("t:///f")), "UNAUTHENTICATED");
    host.set_option("t", "password", "p").unwrap();
    assert_eq!(code(host.stat("t:///f")), "NOT_FOUND");
}

#[test]
fn an_option_with_no_value_is_refused() {
    let (host, _) = host(Layout::default());
    let options = [("threads", Setting::Integers(Vec::new()))];
    let outcome = host
        .raw("t")
        .unwrap()
        .set_filesystem_configuration(&options);
    assert_eq!(code(outcome), "INVALID_ARGUMENT");
}

#[test]
fn a_setting_that_races_the_first_use_is_never_lost() {
    let (started, has_started) = mpsc::channel();
    let (answered, has_answer) = mpsc::channel::<()>();
    let (host, seen) = host(Layout::default());
    thread::scope(|scope| {
        let host = &host;
        scope.spawn(move || {
            construct_with(move |options| {
                options.fixed("threads", 4)?;
                started.send(()).unwrap();
                // Only a setter that does not wait for this constructor can answer by now.
                let _ = has_answer.recv_timeout(Duration::from_millis(200));
                Ok(Scripted::default())
            });
            assert_eq!(code(host.stat("t:///f")), "NOT_FOUND");
        });
        has_started.recv().unwrap();
        let outcome = host.set_option("t", "threads", 9);
        drop(answered);
        outcome.unwrap();
    });
    seen.take();
    assert_eq!(use_it(&host, &seen).0, 9);
}
