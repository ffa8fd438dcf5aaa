//! Plays a script against the mock host, as `tests/tensorflow/fidelity/replay.cc` does against TensorFlow.
//!
//! Usage: `replay <2.21 | 2.22> < script`, or `replay libraries` to print where the plugins are.

use std::ffi::OsString;
use std::io::stdin;

use tf_plugin_host::{Host, Layout, Plugin, Result, Setting, Writer};

fn main() {
    let layout = match std::env::args().nth(1).as_deref() {
        Some("2.21") => Layout::V2_21,
        Some("2.22") => Layout::V2_22,
        _ => return println!("{}\n{}", c_plugins::RECORDING, c_plugins::VARIANTS),
    };
    let mut host = Host::new(layout);
    for line in stdin().lines() {
        let line = line.unwrap();
        println!("> {line}");
        let result = perform(&mut host, &Vec::from_iter(line.split('\t')));
        println!("= {result}");
    }
    // TensorFlow never cleans up, and the recording plugin breaks the contract on purpose.
    std::mem::forget(host);
}

fn perform(host: &mut Host, words: &[&str]) -> String {
    let number = |text: &str| text.parse::<usize>().unwrap();
    match *words {
        ["register", library] => status(host.register(Plugin::library(library))),
        ["write", uri, ref calls @ ..] => answer(host.open_write(uri), |it| write(it, calls)),
        ["append", uri, ref calls @ ..] => answer(host.open_append(uri), |it| write(it, calls)),
        ["read", uri, offset, length] => answer(host.open_read(uri), |reader| {
            let reply = reader.read(number(offset) as u64, number(length));
            format!("{} {}", status(reply.status), digest(&reply.value))
        }),
        ["read_file", uri] => answer(host.read(uri), |bytes| digest(&bytes)),
        ["read_file_to_string", uri] => answer(host.read_file_to_string(uri), |it| digest(&it)),
        ["write_file", uri, text] => status(host.write(uri, text)),
        ["region", uri] => answer(host.open_region(uri), |region| digest(region.bytes())),
        ["exists", uri] => status(host.path_exists(uri)),
        ["all_exist", ref uris @ ..] => u8::from(host.all_exist(uris)).to_string(),
        ["each_exists", ref uris @ ..] => {
            let (all, statuses) = host.paths_exist(uris);
            let statuses = statuses.into_iter().map(|it| format!(" {}", status(it)));
            format!("{}{}", u8::from(all), String::from_iter(statuses))
        }
        ["stat", uri] => answer(host.stat(uri), |it| {
            format!(
                "{} {} {}",
                it.length,
                it.mtime_nsec,
                u8::from(it.is_directory)
            )
        }),
        ["is_directory", uri] => status(host.is_directory(uri)),
        ["size", uri] => answer(host.file_size(uri), |size| size.to_string()),
        ["list", uri] => answer(host.list(uri), names),
        ["glob", pattern] => answer(host.glob(pattern), names),
        ["create_dir", uri] => status(host.create_dir(uri)),
        ["create_dir_all", uri] => status(host.create_dir_all(uri)),
        ["delete_file", uri] => status(host.delete_file(uri)),
        ["delete_dir", uri] => status(host.delete_dir(uri)),
        ["delete_all", uri] => {
            let reply = host.delete_all(uri);
            format!(
                "{} {} {}",
                status(reply.status),
                reply.value.files,
                reply.value.dirs
            )
        }
        ["rename", from, to] => status(host.rename(from, to)),
        ["copy", from, to] => status(host.copy(from, to)),
        ["flush_caches"] => {
            host.flush_caches();
            status(Ok(()))
        }
        ["option", scheme, kind, ref values @ ..] => {
            let values = values.iter();
            let value = match kind {
                "integers" => Setting::Integers(values.map(|it| it.parse().unwrap()).collect()),
                "reals" => Setting::Reals(values.map(|it| it.parse().unwrap()).collect()),
                _ => Setting::Buffers(values.map(|&it| it.into()).collect()),
            };
            status(host.set_option(scheme, kind, value))
        }
        _ => panic!("unknown operation {words:?}"),
    }
}

/// Each call is a slot's name, or a number of bytes to append.
fn write(mut writer: Writer, calls: &[&str]) -> String {
    let results = calls.iter().map(|&call| match call {
        "flush" => status(writer.flush()),
        "sync" => status(writer.sync()),
        "close" => status(writer.close()),
        "tell" => answer(writer.tell(), |position| position.to_string()),
        length => {
            status(writer.append(length.repeat(length.parse::<usize>().unwrap() / length.len())))
        }
    });
    Vec::from_iter(results).join(" ")
}

fn status(result: Result<()>) -> String {
    result.map_or_else(|error| error.code().to_string(), |()| "OK".into())
}

fn answer<T>(result: Result<T>, show: impl FnOnce(T) -> String) -> String {
    result.map_or_else(
        |error| status(Err(error)),
        |value| format!("OK {}", show(value)),
    )
}

fn names(names: Vec<OsString>) -> String {
    names.join(" ".as_ref()).into_string().unwrap()
}

fn digest(bytes: &[u8]) -> String {
    let hash = bytes.iter().fold(0_u32, |hash, &byte| {
        hash.wrapping_mul(31).wrapping_add(byte.into())
    });
    format!("{}#{hash}", bytes.len())
}
