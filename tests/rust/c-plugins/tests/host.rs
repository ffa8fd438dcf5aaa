//! The host's own API, on the correct C plugin.

use tempfile::TempDir;
use tf_plugin_host::{Code, Host, Layout, Plugin, Setting};

fn load() -> (Host, TempDir, String) {
    let host = Host::load(Plugin::library(c_plugins::CORRECT)).unwrap();
    let folder = TempDir::new().unwrap();
    let root = format!("cfs://{}", folder.path().display());
    (host, folder, root)
}

#[test]
fn files_go_in_and_come_out() {
    let (host, folder, root) = load();
    host.create_dir_all(format!("{root}/a/b")).unwrap();
    host.write(format!("{root}/a/f"), "hello").unwrap();

    assert_eq!(std::fs::read(folder.path().join("a/f")).unwrap(), b"hello");
    assert_eq!(host.read(format!("{root}/a/./f")).unwrap(), b"hello");
    assert_eq!(host.list(format!("{root}/a")).unwrap(), ["b", "f"]);
    let matches = host.glob(format!("{root}/*/f")).unwrap();
    assert_eq!(matches, [format!("{root}/a/f").as_str()]);
    let region = host.open_region(format!("{root}/a/f")).unwrap();
    assert_eq!(region.bytes(), b"hello");
    let reader = host.open_read(format!("{root}/a/f")).unwrap();
    assert_eq!(reader.read_at(3, 10).unwrap(), b"lo");
}

#[test]
fn an_errno_becomes_a_code_and_a_message() {
    let (host, folder, root) = load();
    let error = host.stat(format!("{root}/x")).unwrap_err();
    let path = folder.path().join("x");
    let message = format!("{}; No such file or directory", path.display());
    assert_eq!((error.code(), error.message()), (Code::NotFound, &*message));
}

#[test]
fn a_taken_scheme_is_refused_and_the_first_keeps_working() {
    let (mut host, _folder, root) = load();
    let second = host.register(Plugin::library(c_plugins::CORRECT));
    assert_eq!(second.unwrap_err().code(), Code::AlreadyExists);
    assert!(host.exists(root).unwrap());
}

#[test]
fn options_and_payloads_pass_through_both_layouts() {
    for layout in [Layout::V2_21, Layout::V2_22] {
        let mut host = Host::new(layout);
        host.register(Plugin::library(c_plugins::CORRECT)).unwrap();
        let error = host.set_option("cfs", "colour", "red").unwrap_err();
        assert_eq!(error.payload("option"), Some("colour"));
        let empty = host.set_option("cfs", "colour", Setting::Reals(Vec::new()));
        assert_eq!(empty.unwrap_err().code(), Code::InvalidArgument);
    }
}

#[test]
fn a_handle_outlives_its_host() {
    let (host, folder, root) = load();
    let mut writer = host.open_write(format!("{root}/f")).unwrap();
    drop(host);
    writer.append("late").unwrap();
    drop(writer);
    assert_eq!(std::fs::read(folder.path().join("f")).unwrap(), b"late");
}

#[test]
fn loading_names_what_is_wrong() {
    let error = Host::load(Plugin::library("absent.so")).unwrap_err();
    assert!(error.message().contains("absent.so"), "{error}");
}
