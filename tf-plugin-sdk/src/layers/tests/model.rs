//! Every stack of layers must answer as the bare store does.

use fastrand::Rng;

use super::*;

const FILES: [&str; 5] = ["/a/x", "/a/y", "/ab/x", "/b/x", "/b/deep/y"];
const DIRECTORIES: [&str; 4] = ["/a", "/ab", "/b", "/b/deep"];

/// The same calls go to the layers and to a second, bare store.
struct Trial {
    random: Rng,
    rig: Rig,
    layered: Arc<dyn Filesystem>,
    model: Store,
    readers: Vec<OpenFile>,
    /// Reads fail at random, and no layer repeats them.
    may_fail: bool,
}

struct OpenFile {
    path: &'static str,
    file: Box<dyn RandomAccessFile>,
    position: usize,
}

impl Trial {
    fn new(seed: u64, has_faults: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let (rig, choice) = (Rig::new(Behaviour::random(&mut random)), (seed % 32) as u8);
        if has_faults {
            let dice = Mutex::new(random.fork());
            rig.store.on_reply(move |call| match call {
                Call::Read { .. } if lock(&dice).u8(..12) == 0 => Err(Error::unavailable("lost")),
                _ => Ok(()),
            });
        }
        Self {
            layered: rig.stack(choice, &mut random),
            model: Store::new(Behaviour::HELPFUL),
            readers: Vec::new(),
            may_fail: has_faults && choice & 1 == 0,
            random,
            rig,
        }
    }

    fn pick(&mut self, paths: &[&'static str]) -> &'static str {
        paths[self.random.usize(..paths.len())]
    }

    fn bytes(&mut self) -> Vec<u8> {
        // A frequent length makes files that only their contents tell apart.
        let len = [200, self.random.usize(1..700)][self.random.usize(..2)];
        noise(len, self.random.u64(..))
    }

    #[track_caller]
    fn compare<T: PartialEq + std::fmt::Debug>(&self, call: impl Fn(&dyn Filesystem) -> Result<T>) {
        let answer = |fs| call(fs).map_err(|error| error.code());
        assert_eq!(answer(&*self.layered), answer(&self.model));
    }

    fn step(&mut self) {
        let (path, other) = (self.pick(&FILES), at(self.pick(&FILES)));
        let (file, directory) = (at(path), at(self.pick(&DIRECTORIES)));
        let (file, other, directory) = (file.as_uri(), other.as_uri(), directory.as_uri());
        let length = |uri| move |fs: &dyn Filesystem| fs.stat(uri).map(|m| (m.is_dir(), m.len()));
        match self.random.u8(..60) {
            0..3 => self.write(file, Filesystem::open_write),
            3..5 => self.write(file, Filesystem::open_append),
            5 => self.compare(|fs| fs.copy(file, other)),
            6 => self.compare(|fs| fs.rename(file, other)),
            7 => self.compare(|fs| fs.delete_file(file)),
            8 if self.random.bool() => self.compare(|fs| Ok(fs.delete_all(directory)?)),
            8 => self.compare(|fs| fs.rename(at("/a").as_uri(), at("/b").as_uri())),
            9 => {
                let bytes = self.bytes();
                self.rig.store.put(path, &bytes);
                self.model.put(path, &bytes);
                self.layered.flush_caches();
            }
            10 => self.rig.clock.sleep(self.random.u32(..70) * SECOND),
            11..13 => self.compare(|fs| Ok(fs.list(directory)?.len())),
            13..17 => self.compare(length(file)),
            17..19 => self.compare(length(directory)),
            19..23 => self.open(path),
            _ => self.read(),
        }
    }

    fn write(
        &mut self,
        uri: Uri<'_>,
        open: fn(&dyn Filesystem, Uri<'_>) -> Result<Box<dyn WritableFile>>,
    ) {
        let mut files = [&*self.layered, &self.model].map(|fs| open(fs, uri).unwrap());
        for piece in self.bytes().chunks(self.random.usize(1..150)) {
            let flushes = self.random.u8(..8) == 0;
            for file in &mut files {
                file.append(piece).unwrap();
                if flushes {
                    file.flush().unwrap();
                }
            }
            assert_eq!(files[0].tell().unwrap(), files[1].tell().unwrap());
            if flushes {
                self.compare(|fs| Ok(fs.stat(uri)?.len()));
                self.read();
            }
        }
        files.into_iter().for_each(|file| file.close().unwrap());
    }

    fn open(&mut self, path: &'static str) {
        let opened = self.layered.open_read(at(path).as_uri());
        assert_eq!(opened.is_ok(), self.model.get(path).is_some());
        self.readers.truncate(2);
        if let Ok(file) = opened {
            let position = 0;
            self.readers.insert(
                0,
                OpenFile {
                    path,
                    file,
                    position,
                },
            );
        }
    }

    fn read(&mut self) {
        let random = &mut self.random;
        let Some(reader) = random.choice(&mut self.readers) else {
            return;
        };
        let offset = match random.u8(..10) {
            0 => random.usize(..900),
            1 => 0,
            2 => reader.position.saturating_add_signed(random.isize(-20..20)),
            _ => reader.position,
        };
        let most = [8, 40, 40, 1000][random.usize(..4)];
        let len = random.usize(1..most);
        let expected = self.model.get(reader.path).ok_or(Code::NotFound);
        let expected = expected.map(|all| all.into_iter().skip(offset).take(len).collect());
        let actual = reader.file.read_vec(offset as u64, len);
        let actual = actual.map_err(|error| error.code());
        if !(self.may_fail && actual == Err(Code::Unavailable)) {
            assert_eq!(actual, expected, "{len} at {offset} in {}", reader.path);
        }
        reader.position = offset + actual.map_or(0, |bytes| bytes.len());
    }
}

fn run(has_faults: bool) {
    for seed in 0..320 {
        println!("seed {seed}");
        let mut trial = Trial::new(seed, has_faults);
        (0..300).for_each(|_| trial.step());
    }
}

#[test]
fn every_stack_answers_as_the_store_does() {
    run(false);
}

#[test]
fn a_fault_gives_its_error_or_the_right_bytes() {
    run(true);
}

#[test]
fn every_stack_reaches_the_fast_paths_of_the_backend() {
    for choice in 0..32 {
        let (rig, _) = Rig::with_file(Behaviour::HELPFUL, 10);
        let fs = rig.stack(choice, &mut Rng::with_seed(0));
        let fs = Continuity::new().wrap(fs, &Options::new("test")).unwrap();
        let (from, to) = (at("/f"), at("/g"));
        let (from, to) = (from.as_uri(), to.as_uri());
        fs.open_region(from).unwrap();
        fs.create_dir_all(to).unwrap();
        fs.copy(from, to).unwrap();
        fs.rename(from, to).unwrap();
        fs.glob(&Pattern::parse("test://bucket/*").unwrap())
            .unwrap();
        fs.delete_all(to).unwrap();
        fs.flush_caches();
        let calls: Vec<_> = rig.store.take_calls().into_iter().map(Call::name).collect();
        let expected = "open_region create_dir_all copy rename glob delete_all flush_caches";
        assert_eq!(calls.join(" "), expected);
    }
}

#[test]
fn a_reader_at_the_end_sees_another_process_append() {
    for seed in 0..128 {
        let mut random = Rng::with_seed(seed);
        let (rig, all) = (Rig::new(Behaviour::random(&mut random)), noise(4000, seed));
        rig.store.put("/f", b"");
        let file = open(&*rig.stack((seed % 32) as u8, &mut random), "/f");
        let (mut written, mut position) = (0, 0);
        for _ in 0..80 {
            if random.u8(..4) == 0 {
                written = all.len().min(written + random.usize(..300));
                rig.store.put("/f", &all[..written]);
            }
            let len = random.usize(1..150);
            let expected = &all[position..written.min(position + len)];
            assert_eq!(read(&*file, position, len), expected, "seed {seed}");
            position += expected.len();
        }
    }
}

#[test]
fn a_read_is_of_one_version_and_versions_never_go_back() {
    for seed in 0..128 {
        let mut random = Rng::with_seed(seed);
        let rig = Rig::new(Behaviour {
            tells_version: true,
            ..Behaviour::random(&mut random)
        });
        rig.store.put("/f", &[0; 2000]);
        let file = open(&*rig.stack((seed % 32) as u8, &mut random), "/f");
        let (mut latest, mut seen, mut position) = (0, 0, 0);
        for _ in 0..100 {
            if random.u8(..6) == 0 {
                latest += 1;
                rig.store.put("/f", &[latest; 2000]);
            }
            let len = random.usize(1..200);
            let bytes = read(&*file, position, len);
            assert_eq!(bytes, vec![bytes[0]; len], "seed {seed}");
            assert!(bytes[0] >= seen, "seed {seed}");
            (seen, position) = (bytes[0], (position + len) % 1800);
        }
    }
}

#[test]
fn the_largest_offsets_are_beyond_the_end() {
    for choice in 0..32 {
        let (rig, _) = Rig::with_file(Behaviour::TERSE, 100);
        let file = open(&*rig.stack(choice, &mut Rng::with_seed(1)), "/f");
        for offset in [i64::MAX as usize - 1, i64::MAX as usize, usize::MAX] {
            assert_eq!(read(&*file, offset, 1000), b"");
        }
    }
}
