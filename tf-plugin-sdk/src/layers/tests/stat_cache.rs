use super::*;

fn layered() -> (Rig, Arc<dyn Filesystem>) {
    let rig = Rig::new(Behaviour::HELPFUL);
    for path in ["/run-1/a", "/run-1/b", "/run-10/a", "/f"] {
        rig.store.put(path, b"old");
    }
    let settings = StatCache::new().max_entries(3);
    let fs = settings.build(rig.store.clone(), rig.clock.clone(), Default::default());
    (rig, fs.into())
}

fn len(fs: &dyn Filesystem, path: &str) -> Result<u64, Code> {
    let metadata = fs.stat(at(path).as_uri());
    metadata
        .map(|found| found.len())
        .map_err(|error| error.code())
}

fn is_kept(rig: &Rig, fs: &dyn Filesystem, path: &str) -> bool {
    rig.store.take_calls();
    let _ = len(fs, path);
    rig.store.take_calls().is_empty()
}

#[test]
fn an_answer_lasts_from_the_question_and_hits_do_not_renew_it() {
    let (rig, fs) = layered();
    let clock = rig.clock.clone();
    rig.store
        .during_next("stat", move || clock.sleep(2 * SECOND));
    assert!(!is_kept(&rig, &*fs, "/f"));
    rig.clock.sleep(2 * SECOND);
    assert!(is_kept(&rig, &*fs, "/f"));
    rig.clock.sleep(SECOND);
    assert!(!is_kept(&rig, &*fs, "/f"));
}

#[test]
fn the_least_recently_used_answer_goes() {
    let (rig, fs) = layered();
    let paths = ["/f", "/run-1", "/run-10", "/f", "/run-1/a", "/f", "/run-1"];
    let kept = paths.map(|path| is_kept(&rig, &*fs, path));
    assert_eq!(kept, [false, false, false, true, false, true, false]);
}

#[test]
fn a_new_file_is_seen_at_once() {
    let (rig, fs) = layered();
    assert_eq!(len(&*fs, "/new"), Err(Code::NotFound));
    rig.store.put("/new", b"x");
    assert_eq!(len(&*fs, "/new"), Ok(1));
}

#[test]
fn a_listing_answers_for_its_entries() {
    let (rig, fs) = layered();
    fs.list(at("/run-1").as_uri()).unwrap();
    fs.delete_file(at("/run-1/b").as_uri()).unwrap();
    assert!(is_kept(&rig, &*fs, "/run-1/a"));
    assert_eq!(len(&*fs, "/run-1/b"), Err(Code::NotFound));
}

#[test]
fn a_change_to_a_tree_spares_a_sibling_with_a_longer_name() {
    let (rig, fs) = layered();
    assert_eq!(
        (len(&*fs, "/run-1/a"), len(&*fs, "/run-10/a")),
        (Ok(3), Ok(3))
    );
    fs.delete_all(at("/run-1").as_uri()).unwrap();
    assert_eq!(len(&*fs, "/run-1/a"), Err(Code::NotFound));
    assert!(is_kept(&rig, &*fs, "/run-10/a"));
}

/// Writing from within the backend's call would also deadlock if a lock were held.
#[test]
fn an_answer_that_was_in_flight_during_a_write_is_not_kept() {
    for (call, path) in [("stat", "/run-1/a"), ("list", "/run-1")] {
        let (rig, fs) = layered();
        let writer = fs.clone();
        rig.store.during_next(call, move || {
            assert_eq!(len(&*writer, "/f"), Ok(3));
            write(&*writer, "/run-1/a", b"newer");
        });
        match call {
            "stat" => assert_eq!(len(&*fs, path), Ok(3)),
            _ => assert_eq!(fs.list(at(path).as_uri()).unwrap().len(), 2),
        }
        assert_eq!(len(&*fs, "/run-1/a"), Ok(5));
    }
}

#[test]
fn a_change_that_reports_failure_still_counts() {
    let (rig, fs) = layered();
    assert_eq!(len(&*fs, "/f"), Ok(3));
    rig.store
        .on_reply(|_| Err(Error::unavailable("the reply was lost")));
    fs.delete_file(at("/f").as_uri()).unwrap_err();
    rig.store.on_reply(|_| Ok(()));
    assert_eq!(len(&*fs, "/f"), Err(Code::NotFound));
}

#[test]
fn a_read_that_shows_a_change_drops_the_answer() {
    let (rig, fs) = layered();
    assert_eq!(len(&*fs, "/f"), Ok(3));
    read(&*open(&*fs, "/f"), 0, 100);
    assert!(is_kept(&rig, &*fs, "/f"));
    rig.store.put("/f", b"newer");
    read(&*open(&*fs, "/f"), 0, 1);
    assert_eq!(len(&*fs, "/f"), Ok(5));
}
