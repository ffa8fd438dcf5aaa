//! Whatever is on the disk, a read gives the right bytes.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

/// Reads `/f` twice, and returns what each time had to fetch.
fn two_reads(disk: &Disk, rig: &Rig) -> [usize; 2] {
    let fs = disk.job(rig, 8);
    [(); 2].map(|()| {
        assert!(Some(whole(&*fs, "/f")) == rig.store.get("/f"));
        fetched(rig)
    })
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn damage_anywhere_is_a_miss_and_is_repaired() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 33 * KIB));
    two_reads(&disk, &rig);
    let entry = disk.entries().remove(0);
    let len = entry.metadata().unwrap().len() as usize;
    let is_repaired = |damage: &dyn Fn(&mut Vec<u8>)| {
        edit(&entry, damage);
        matches!(two_reads(&disk, &rig), [(1..), 0])
    };
    let first_block = len - 33 * KIB;
    for position in (0..first_block).chain((first_block..len).rev().step_by(4 * KIB)) {
        assert!(is_repaired(&|bytes| bytes[position] ^= 4), "{position}");
        assert!(is_repaired(&|bytes| bytes.truncate(position)), "{position}");
    }
    // After a power cut, the checksums can be there without the blocks.
    assert!(is_repaired(&|bytes| bytes[first_block..].fill(0)));
    assert!(is_repaired(&|bytes| {
        bytes[first_block - 12..][..8].rotate_left(4);
        bytes[first_block..][..32 * KIB].rotate_left(16 * KIB);
    }));
}

#[test]
fn an_entry_is_laid_out_as_documented_and_another_format_is_a_miss() {
    let (disk, (rig, bytes)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 99));
    two_reads(&disk, &rig);
    let (entry, uri) = (disk.entries().remove(0), at("/f"));
    let version = rig.store.stat(uri.as_uri()).unwrap().version().unwrap();
    let name = entry.file_name().unwrap().to_str().unwrap();
    let numbers = [
        2,
        version.bits(),
        99,
        u64::from_str_radix(name, 16).unwrap(),
        8,
    ]
    .map(u64::to_le_bytes);
    let header = [b"tfplugin", numbers.as_flattened(), b"bucket/f"].concat();
    let checksum = crc32fast::hash(&[&header[..], &[0; 8], &bytes].concat());
    let expected = [&header[..], &checksum.to_le_bytes(), &bytes].concat();
    assert_eq!(fs::read(&entry).unwrap(), expected);

    edit(&entry, |bytes| bytes[8] = 1);
    assert_eq!(two_reads(&disk, &rig), [99, 0]);
}

#[test]
fn a_damaged_ledger_is_counted_anew() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, 6 * MIB));
    two_reads(&disk, &rig);
    edit(&disk.private_dir().join("ledger"), |bytes| {
        bytes[..16].fill(0)
    });
    rig.store.put("/g", &noise(6 * MIB, 1));
    whole(&*disk.job(&rig, 8), "/g");
    assert!((7 * MIB..=8 * MIB).contains(&disk.used()));
}

#[test]
fn only_the_user_has_access_and_what_others_could_write_is_not_used() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, KIB));
    two_reads(&disk, &rig);
    let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
    assert_eq!(mode(&disk.private_dir()), 0o700);
    assert_eq!(
        Vec::from_iter(disk.files().iter().map(|it| mode(it))),
        [0o600; 2]
    );

    let entry = disk.entries().remove(0);
    set_mode(&entry, 0o666);
    assert_eq!(two_reads(&disk, &rig), [KIB, 0]);
    assert_eq!(mode(&entry), 0o600);

    let elsewhere = disk.0.path().join("elsewhere");
    fs::rename(&entry, &elsewhere).unwrap();
    symlink(&elsewhere, &entry).unwrap();
    assert_eq!(two_reads(&disk, &rig), [KIB, 0]);

    fs::remove_file(&entry).unwrap();
    set_mode(&disk.private_dir(), 0o755);
    assert_eq!(two_reads(&disk, &rig), [KIB, KIB]);
    assert!(disk.entries().is_empty());
}

#[test]
fn a_directory_that_cannot_be_made_or_stays_locked_fails_no_read() {
    let (disk, (rig, _)) = (Disk::new(), Rig::with_file(Behaviour::HELPFUL, KIB));
    fs::write(disk.private_dir(), "in the way").unwrap();
    assert_eq!(two_reads(&disk, &rig), [KIB, KIB]);

    fs::remove_file(disk.private_dir()).unwrap();
    assert_eq!(two_reads(&disk, &rig), [KIB, 0]);
    let ledger = fs::File::open(disk.private_dir().join("ledger")).unwrap();
    assert!(crate::raw::os::private::try_lock(&ledger).unwrap());
    assert_eq!(two_reads(&disk, &rig), [0, 0]);
    rig.store.put("/f", &noise(KIB, 1));
    assert_eq!(two_reads(&disk, &rig), [KIB, KIB]);
}
