use super::*;

fn layered() -> (Rig, Vec<u8>, Box<dyn Filesystem>) {
    let (rig, bytes) = Rig::with_file(Behaviour::HELPFUL, 100);
    let fs = Retry::new()
        .attempts(4)
        .build(rig.store.clone(), rig.clock.clone());
    (rig, bytes, fs)
}

#[test]
fn only_calls_that_may_run_twice_are_repeated() {
    type Operation = fn(&dyn Filesystem, Uri<'_>) -> Result<()>;
    let operations: [(&str, usize, Operation); 18] = [
        ("stat", 4, |fs, uri| fs.stat(uri).map(drop)),
        ("list", 4, |fs, uri| fs.list(uri).map(drop)),
        ("glob", 4, |fs, _| {
            fs.glob(&Pattern::parse("a://b/*")?).map(drop)
        }),
        ("open_read", 4, |fs, uri| fs.open_read(uri).map(drop)),
        ("open_write", 4, |fs, uri| fs.open_write(uri).map(drop)),
        ("open_append", 4, |fs, uri| fs.open_append(uri).map(drop)),
        ("open_region", 4, |fs, uri| fs.open_region(uri).map(drop)),
        ("read", 4, |fs, uri| {
            fs.open_read(uri)?.read_vec(0, 1).map(drop)
        }),
        ("create_dir_all", 4, |fs, uri| fs.create_dir_all(uri)),
        ("copy", 4, |fs, uri| fs.copy(uri, at("/g").as_uri())),
        ("rename", 1, |fs, uri| fs.rename(uri, at("/g").as_uri())),
        ("create_dir", 1, |fs, uri| fs.create_dir(uri)),
        ("delete_file", 1, |fs, uri| fs.delete_file(uri)),
        ("delete_dir", 1, |fs, uri| fs.delete_dir(uri)),
        ("delete_all", 1, |fs, uri| Ok(fs.delete_all(uri)?)),
        ("append", 1, |fs, uri| fs.open_write(uri)?.append(b"x")),
        ("flush", 1, |fs, uri| fs.open_write(uri)?.flush()),
        ("close", 1, |fs, uri| fs.open_write(uri)?.close()),
    ];
    for (name, attempts, operation) in operations {
        let (rig, _, fs) = layered();
        rig.store.on_reply(move |call| match call.name() == name {
            true => Err(Error::unavailable("down")),
            false => Ok(()),
        });
        let error = operation(&*fs, at("/f").as_uri()).unwrap_err();
        assert_eq!(error.code(), Code::Unavailable);
        assert_eq!(rig.store.take_count(name), attempts, "{name}");
    }
}

#[test]
fn a_lasting_error_is_returned_at_once() {
    let (rig, _, fs) = layered();
    assert_eq!(
        fs.stat(at("/absent").as_uri()).unwrap_err().code(),
        Code::NotFound
    );
    assert_eq!(
        (rig.store.take_count("stat"), rig.clock.now()),
        (1, Duration::ZERO)
    );
}

#[test]
fn a_failed_attempt_leaves_no_bytes_behind() {
    let (rig, bytes, fs) = layered();
    let (file, failures) = (open(&*fs, "/f"), Mutex::new(0..3));
    let lose = move |_| {
        lock(&failures)
            .next()
            .map_or(Ok(()), |_| Err(Error::unavailable("cut")))
    };
    rig.store.on_reply(lose);
    assert_eq!(read(&*file, 0, 1000), bytes);
}

#[test]
fn nested_layers_wait_and_give_up_once() {
    let (rig, _, fs) = layered();
    let fs = Retry::new().build(fs, rig.clock.clone());
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    let error = fs.stat(at("/f").as_uri()).unwrap_err();
    assert_eq!(error.to_string(), "gave up after attempt 4: down");
    assert_eq!(rig.store.take_count("stat"), 4);
    assert!((700..=1400).contains(&rig.clock.now().as_millis()));
}

#[test]
fn delays_double_up_to_the_limit_with_jitter() {
    let retry = Retry::new().initial_delay(SECOND).max_delay(5 * SECOND);
    let delays: Vec<_> = retry.delays().collect();
    assert_eq!(delays.len(), 5);
    for (delay, longest) in delays.iter().zip([1, 2, 4, 5, 5].map(|n| n * SECOND)) {
        assert!((longest / 2..=longest).contains(delay), "{delays:?}");
    }
    assert_ne!(delays, retry.delays().collect::<Vec<_>>());
    let endless = retry.attempts(200).max_delay(Duration::MAX);
    assert!(endless.delays().last().unwrap() >= Duration::MAX / 3);
}

#[test]
fn a_wait_that_the_server_asks_for_is_obeyed_up_to_a_minute() {
    for (asked, waited) in [(3, 3), (86_400, 60)] {
        let (rig, _, fs) = layered();
        let busy = Error::new(Code::ResourceExhausted, "busy").with_retry_after(asked * SECOND);
        rig.store.on_reply(move |_| Err(busy.clone()));
        fs.exists(at("/f").as_uri()).unwrap_err();
        assert_eq!(rig.clock.now(), 3 * waited * SECOND);
    }
}

#[test]
fn a_derived_operation_repeats_one_step_and_hides_only_what_was_chosen() {
    let (rig, _, fs) = layered();
    let fs = Derive::new()
        .glob()
        .wrap(fs, &Options::new("test"))
        .unwrap();
    let calls = Mutex::new(0..);
    rig.store
        .on_reply(move |call| match (call.name(), lock(&calls).next()) {
            ("list", Some(0 | 1)) => Err(Error::unavailable("down")),
            _ => Ok(()),
        });
    let found = fs.glob(&Pattern::parse("test://bucket/*").unwrap());
    assert_eq!(found.unwrap(), [at("/f")]);
    assert_eq!(rig.store.take_calls(), [Call::Other("list"); 3]);
    fs.copy(at("/f").as_uri(), at("/g").as_uri()).unwrap();
    assert_eq!(rig.store.take_count("copy"), 1);
}

#[test]
fn a_timeout_replaces_the_number_of_attempts() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 100);
    let options = Options::new("test").with("retry_timeout", "10min");
    let retry = Retry::new().with_options(&options).unwrap();
    let fs = retry.build(rig.store.clone(), rig.clock.clone());
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    fs.stat(at("/f").as_uri()).unwrap_err();
    assert_eq!(rig.clock.now().as_secs_f64().round(), 600.0);
    assert!(rig.store.take_count("stat") > 60);
}

#[test]
fn retries_are_counted() {
    let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 100);
    let options = Options::new("test").with("retry_max_delay", "0");
    let fs = Retry::new().wrap(rig.store.clone(), &options).unwrap();
    rig.store.on_reply(|_| Err(Error::unavailable("down")));
    fs.stat(at("/f").as_uri()).unwrap_err();
    assert_eq!(options.stats().get(crate::Counter::Retries), 5);
}
