//! The files that every case which only reads would plant, for a plugin that cannot be given any.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::case::Case;
use super::cases;
use super::channel::Channel;
use super::findings::Findings;
use super::folder::{Folder, packed_path};
use super::launch::Plugins;
use super::sandbox::{Job, Sandbox};
use super::step::Step::Write;
use super::verdict::{Stop, Verdict, cannot_run, if_supported};
use crate::raw::symbols::Built;
use crate::{Host, Layout, Result};

/// For the cases that take whichever file of a fixture is nearest to the size they want.
const SAMPLE_SIZES: [usize; 5] = [1, 10, 50, 100, 300_000];

/// Writes the standard fixture into `folder`, which must be missing or empty.
///
/// Pack or upload it, and name it as the [fixture](super::Suite::fixture) of a read-only plugin.
/// Every case that only reads then runs, and every change must be refused.
///
/// # Errors
///
/// If the folder holds something already, or cannot be written.
pub fn write_fixture(folder: impl AsRef<Path>) -> Result<()> {
    let folder = folder.as_ref();
    let unusable =
        |cause: &str| cannot_run(format!("cannot write to {}: {cause}", folder.display()));
    let entries = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
    if entries.map_err(|it| unusable(&it.to_string()))?.count() > 0 {
        return Err(unusable("it is not empty"));
    }
    let of_case = |case: &Case| plant(folder.join(packed_path(&case.name)), &case.run);
    let mut packed = cases::all().iter().filter(|case| case.needs.is_packed());
    match plant(folder.join("any"), &samples).and_then(|()| packed.try_for_each(of_case)) {
        Err(Stop::Fail { got, .. }) => Err(unusable(&got)),
        _ => Ok(()),
    }
}

fn samples(t: &mut Sandbox) -> Verdict {
    for size in SAMPLE_SIZES
        .into_iter()
        .chain(cases::sizes_around_buffers())
    {
        t.given(&[Write(&format!("{size}-bytes"), size)])?;
    }
    // An archive may compress this one, and store the others as they are.
    let text = String::from_iter((0..50_000).map(|number| format!("line {number}\n")));
    Ok(fs::write(t.disk()?.join("lines.txt"), text)?)
}

/// Runs a case with no plugin. It plants its files, and its first call then ends it as a skip.
fn plant(folder: PathBuf, run: &dyn Fn(&mut Sandbox) -> Verdict) -> Verdict {
    let job = Job {
        name: String::new(),
        folder: Folder::unserved(folder),
        seed: 0,
        timeout: Duration::ZERO,
        proxy: None,
    };
    let (tested, others) = (Built::Library(PathBuf::new()), Vec::new());
    let (mut host, plugins) = (Host::new(Layout::default()), Plugins { tested, others });
    let (channel, mut findings) = (Channel::new(io::sink(), false), Findings::default());
    let mut sandbox = Sandbox::enter(&mut host, &plugins, job, None, &channel, &mut findings)?;
    if_supported(run(&mut sandbox))
}
