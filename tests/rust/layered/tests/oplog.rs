//! The operation log of a plugin that knows nothing of it, read from a process's stderr.

use std::process::Command;
use std::{env, fs};

use tf_plugin_host::{Host, this_plugin};

/// Makes a copy of this program run the job.
const AS_CHILD: &str = "RUN_LOGGED_JOB";

fn job() {
    let (host, folder) = (
        Host::load(this_plugin!()).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let uri = |name: &str| format!("slow://{}/{name}", folder.path().display());
    let mut writer = host.open_write(uri("a")).unwrap();
    for bytes in ["hello", ", ", "world"] {
        writer.append(bytes).unwrap();
    }
    writer.close().unwrap();
    let reader = host.open_read(uri("a")).unwrap();
    assert_eq!(reader.read_at(7, 5).unwrap(), b"world");
    assert!(!host.exists(uri("absent")).unwrap());
    host.rename(uri("a"), uri("b")).unwrap();
    assert_eq!(fs::read(folder.path().join("b")).unwrap(), b"hello, world");
}

fn log_with(setting: &str) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    let child = child.env(AS_CHILD, "1").env("TF_PLUGIN_OPLOG", setting);
    let output = child.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_variable_chooses_what_is_printed() {
    if env::var_os(AS_CHILD).is_some() {
        return job();
    }
    assert_eq!(log_with(""), "");
    assert_eq!(log_with("off"), "");
    let mistake = "tf-plugin: ignoring \"loud\" in TF_PLUGIN_OPLOG: the settings are off, summary \
                   and calls\n";
    assert_eq!(log_with("loud"), mistake);

    let summary = log_with(" Summary ");
    assert!(summary.starts_with("tf-plugin: operations on slow:// in process "));
    let rows = summary.lines().skip(2);
    let mut rows: Vec<Vec<_>> = rows.map(|row| row.split_whitespace().collect()).collect();
    // Each call sleeps for 20 ms.
    assert!(
        rows.iter()
            .all(|row| !row[4].ends_with("µs") && !row[4].ends_with("ns"))
    );
    rows.sort();
    let counts: Vec<_> = rows.iter().map(|row| row[..4].join(" ")).collect();
    let expected = "append 3 0 12, close 1 0 0, open_read 1 0 0, open_write 1 0 0, read 1 0 5, \
                    rename 1 0 0, stat 1 1 0";
    assert_eq!(counts.join(", "), expected);

    let calls = log_with("calls");
    for part in [
        "/a at 7: 5 bytes in ",
        "/absent: NOT_FOUND in ",
        "/b: OK in ",
    ] {
        assert!(calls.contains(part), "{calls}");
    }
    assert_eq!(calls.matches("operations on slow://").count(), 1);
}
