use super::*;

/// A reader that has had `0123`, with and without the caches beneath it.
fn readers() -> impl Iterator<Item = (Rig, Arc<dyn Filesystem>, Box<dyn RandomAccessFile>)> {
    (0..16).map(|choice| {
        let rig = Rig::new(Behaviour::HELPFUL);
        rig.store.put("/f", b"01234567");
        let fs = rig.stack(choice, &mut fastrand::Rng::with_seed(choice.into()));
        let fs = Continuity::new().wrap(fs, &Options::new("test")).unwrap();
        let file = open(&*fs, "/f");
        assert_eq!([read(&*file, 0, 2), read(&*file, 2, 2)].concat(), b"0123");
        (rig, fs.into(), file)
    })
}

#[test]
fn a_reader_follows_a_file_that_grows() {
    for (rig, _, file) in readers() {
        rig.store.put("/f", b"0123456789");
        assert_eq!(read(&*file, 4, 100), b"456789");
        assert_eq!(read(&*file, 10, 100), b"");
        rig.store.put("/f", b"0123456789ab");
        assert_eq!(read(&*file, 10, 100), b"ab");
    }
}

#[test]
fn a_reader_of_a_replaced_file_fails_until_it_starts_again() {
    for replacement in [&b"x123456789"[..], b"012x4567", b"01", b""] {
        for (rig, fs, file) in readers() {
            rig.store.put("/f", replacement);
            fs.flush_caches();
            for _ in 0..2 {
                assert_eq!(file.read_vec(4, 100).unwrap_err().code(), Code::Aborted);
            }
            assert_eq!(scan(&*file, 3), replacement);
        }
    }
}
