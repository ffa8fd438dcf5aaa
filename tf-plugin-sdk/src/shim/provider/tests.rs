use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::*;
use crate::{Counter, Metadata, RandomAccessFile, UriBuf};

/// Each of its files holds which filesystem this is, and its two options.
struct Numbered([u8; 3]);

impl Filesystem for Numbered {
    fn stat(&self, _: Uri<'_>) -> Result<Metadata> {
        Ok(Metadata::file(3))
    }

    fn open_read(&self, _: Uri<'_>) -> Result<Box<dyn RandomAccessFile>> {
        Ok(Box::new(self.0.to_vec()))
    }
}

fn provider() -> Provider {
    let built = AtomicU8::new(0);
    let scheme = Scheme::new(move |options: &Options| {
        options.watch_variables(&["vendor_"]);
        options.fixed::<Option<String>>("token", None)?;
        let (a, b) = (options.fixed("a", 0)?, options.fixed("b", 0)?);
        Ok(Numbered([built.fetch_add(1, Relaxed), a, b]))
    });
    Provider::new("numbered", scheme)
}

fn uri(host: &str) -> UriBuf {
    UriBuf::parse(format!("numbered://{host}/f")).unwrap()
}

fn read(provider: &Provider, host: &str) -> Vec<u8> {
    let file = provider.open_read(uri(host).as_uri()).unwrap();
    file.read_vec(0, 3).unwrap()
}

fn set(provider: &Provider, host: Option<&str>, changes: &[(&str, Option<&str>)]) -> Result<()> {
    let given = |text: &str| Given::Variable(text.into());
    let change = |&(name, text): &(&str, Option<&str>)| (Name::new(name), text.map(given));
    let changes: Vec<_> = changes.iter().map(change).collect();
    provider.configure(&host.map(Vec::from), &changes)
}

#[test]
fn a_host_that_is_set_apart_inherits_the_rest() {
    let provider = provider();
    let options = |host| read(&provider, host)[1..].to_vec();
    set(&provider, Some("partner"), &[("a", Some("1"))]).unwrap();
    assert_eq!([options("Partner"), options("own")], [[1, 0], [0, 0]]);
    set(&provider, None, &[("a", Some("2")), ("b", Some("3"))]).unwrap();
    assert_eq!([options("partner"), options("own")], [[1, 3], [2, 3]]);
    set(&provider, Some("partner"), &[("a", None), ("b", Some(""))]).unwrap();
    assert_eq!([options("partner"), options("own")], [[2, 0], [2, 3]]);
}

#[test]
fn one_refused_option_undoes_the_others() {
    let provider = provider();
    let before = read(&provider, "own");
    for wrong in [("b", Some("many")), ("c", Some("1"))] {
        let refusal = set(&provider, None, &[("a", Some("1")), wrong]).unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        assert_eq!(read(&provider, "own"), before);
    }
}

#[test]
fn only_a_variable_that_the_constructor_reads_builds_anew() {
    let provider = provider();
    for (variable, is_read) in [
        ("TF_PLUGIN_NUMBERED_A", true),
        ("VENDOR_KEY", true),
        ("vendor_key", true),
        ("TF_PLUGIN_OTHER_A", false),
        ("OMP_NUM_THREADS", false),
    ] {
        let before = read(&provider, "own");
        provider.variable_changed(variable);
        assert_eq!(read(&provider, "own") != before, is_read, "{variable}");
    }
}

#[test]
fn counters_outlast_a_change_and_text_is_never_shown() {
    let provider = provider();
    read(&provider, "own");
    set(
        &provider,
        None,
        &[("token", Some("s3cr3t")), ("a", Some("7"))],
    )
    .unwrap();
    read(&provider, "own");
    assert_eq!(provider.stats().get(Counter::BytesRead), 6);
    let instance = provider.instance(uri("own").as_uri()).unwrap();
    let shown: Vec<_> = instance.options.shown().into_values().collect();
    assert_eq!(shown, ["7", "0", "(not shown)"]);
}
