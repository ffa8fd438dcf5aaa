//! One plugin's calls to another's scheme. Mostly the test itself plays the first plugin.

use std::io::ErrorKind;

use tf_plugin_host::Layout;
use tf_plugin_sdk::{AnyScheme, forward_filesystem, prelude::*};

use crate::rig::{Rig, Scripted, code, host_over, host_with, message};

const FS: AnyScheme = AnyScheme::new();

macro_rules! uri {
    ($text:expr) => {
        UriBuf::parse($text).unwrap().as_uri()
    };
}

#[test]
fn every_code_arrives_unchanged() {
    let rig = Rig::new().fill(&["f=1"]);
    let reader = FS.open_read(uri!("t:///f")).unwrap();
    for code in [
        Code::NotFound,
        Code::PermissionDenied,
        Code::Unauthenticated,
        Code::Unavailable,
        Code::DataLoss,
        Code::Aborted,
    ] {
        rig.steps.fail("", code);
        assert_eq!(FS.stat(uri!("t:///f")).unwrap_err().code(), code);
        assert_eq!(FS.list(uri!("t:///")).unwrap_err().code(), code);
        assert_eq!(FS.open_read(uri!("t:///f")).err().unwrap().code(), code);
        assert_eq!(reader.read_vec(0, 1).unwrap_err().code(), code);
        assert_eq!(
            FS.delete_all(uri!("t:///f")).unwrap_err().error.code(),
            code
        );
    }
}

#[test]
fn kinds_of_error_and_metadata_arrive_unchanged() {
    let rig = Rig::new().fill(&["f=123"]);
    let beneath_a_file = FS.stat(uri!("t:///f/x")).unwrap_err();
    assert_eq!(beneath_a_file.io_kind(), ErrorKind::NotADirectory);
    let local = std::fs::metadata(rig.path("f")).unwrap();
    assert_eq!(FS.stat(uri!("t:///f")).unwrap(), local.into());
}

#[test]
fn a_read_keeps_what_it_says_of_the_file() {
    let _host = host_over(Scripted {
        read: Some(|_, buf| {
            buf.put(b"abc");
            buf.set_version(Version::new("tag"));
            buf.set_file_len(3);
            buf.set_end_of_file();
            Ok(())
        }),
        ..Scripted::default()
    });
    let mut space = [0; 9];
    let mut buf = ReadBuf::new(&mut space);
    let reader = FS.open_read(uri!("t:///f")).unwrap();
    reader.read_at(0, &mut buf).unwrap();
    assert_eq!(buf.filled(), b"abc");
    let said = (buf.version(), buf.file_len(), buf.is_end_of_file());
    assert_eq!(said, (Some(Version::new("tag")), Some(3), true));
}

#[test]
fn a_panic_beneath_is_an_error() {
    let rig = Rig::new().fill(&["f=1"]);
    let reader = FS.open_read(uri!("t:///f")).unwrap();
    let mut writer = FS.open_write(uri!("t:///g")).unwrap();
    rig.steps.panic_at("");
    assert_eq!(FS.stat(uri!("t:///f")).unwrap_err().code(), Code::Internal);
    assert_eq!(reader.read_vec(0, 1).unwrap_err().code(), Code::Internal);
    assert_eq!(writer.append(b"1").unwrap_err().code(), Code::Internal);
}

#[test]
fn a_writer_that_is_dropped_or_has_failed_is_never_closed() {
    let rig = Rig::new();
    let mut writer = FS.open_write(uri!("t:///f")).unwrap();
    writer.append(b"1").unwrap();
    drop(writer);
    assert_eq!(rig.steps.take(), ["open_write /f", "append /f", "drop /f"]);

    let mut writer = FS.open_write(uri!("t:///f")).unwrap();
    rig.steps.fail("append", Code::ResourceExhausted);
    writer.append(b"1").unwrap_err();
    assert_eq!(writer.close().unwrap_err().code(), Code::ResourceExhausted);
    assert_eq!(rig.steps.take(), ["open_write /f", "append /f", "drop /f"]);
}

#[test]
fn a_glob_is_spelled_as_its_pattern_under_an_alias_or_a_wrapper() {
    let _rig = Rig::new().fill(&["a/", "a/1*=", "a/12=", "b/", "b/1*="]);
    for (fs, root) in [(FS, "alias:///"), (AnyScheme::by_host(), "w://alias/-/")] {
        let pattern = Pattern::parse(format!(r"{root}[ab]/1\*")).unwrap();
        let found = fs.glob(&pattern).unwrap();
        let found = Vec::from_iter(found.iter().map(UriBuf::to_string));
        assert_eq!(found, [format!("{root}a/1*"), format!("{root}b/1*")]);
    }
}

#[test]
fn a_copy_may_cross_schemes_and_a_rename_may_not() {
    let rig = Rig::new().fill(&["f=123"]);
    let local = |name| format!("file://{}", rig.path(name).display());
    FS.copy(uri!("t:///f"), uri!(local("g"))).unwrap();
    FS.copy(uri!(local("f")), uri!("t:///f")).unwrap();
    let refused = FS.rename(uri!(local("f")), uri!("t:///f")).unwrap_err();
    assert_eq!(refused.code(), Code::Unimplemented);
    assert_eq!(rig.tree(), ["f=123", "g=123"]);
}

#[test]
fn a_scheme_out_of_reach_says_why() {
    let error = FS.stat(uri!("gs://bucket/f")).unwrap_err();
    assert_eq!(error.code(), Code::Unimplemented);
    let text = error.to_string();
    assert!(text.contains("gs://") && text.contains("SDK"), "{text}");
}

#[test]
fn a_scheme_that_leads_to_itself_is_an_error() {
    struct Circle(AnyScheme);
    impl Filesystem for Circle {
        forward_filesystem!(0);
    }
    let host = host_over(Circle(FS));
    for _ in 0..2 {
        assert_eq!(code(host.stat("t:///f")), "INVALID_ARGUMENT");
        assert!(message(host.read("t:///f")).contains("without end"));
    }

    let host = host_over(AnyScheme::by_host());
    host.is_directory(format!("t://{}file/", "t/".repeat(16)))
        .unwrap();
}

#[test]
fn a_constructor_that_uses_its_own_scheme_is_an_error() {
    let host = host_with(Layout::default(), |_| FS.stat(uri!("t:///")).map(|_| FS));
    assert!(message(host.stat("t:///f")).contains("uses that same scheme"));
}
