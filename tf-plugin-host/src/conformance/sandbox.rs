//! What a case works with: a host, a folder of its own, and a model of what that holds.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::channel::{Channel, Quiet};
use super::findings::Findings;
use super::folder::{Folder, Mode};
use super::launch::Plugins;
use super::model::Model;
use super::profile::Ability;
use super::rival::{Call, Rival};
use super::verdict::{Stop, Verdict, expect_read};
use crate::error::code_of;
use crate::proxy::Proxy;
use crate::raw::Slot;
use crate::{Code, Host, Writer};

/// One run of one case.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) name: String,
    pub(super) folder: Folder,
    pub(super) seed: u64,
    /// How long a call may take.
    pub(super) timeout: Duration,
    /// The port that is reserved for a proxy, and the server behind it.
    pub(super) proxy: Option<(u16, String)>,
}

pub(super) struct Sandbox<'a> {
    pub(super) host: &'a mut Host,
    pub(super) plugins: &'a Plugins,
    pub(super) folder: Folder,
    /// Goes before each path, which is cheaper on a server than a new folder.
    pub(super) prefix: String,
    pub(super) seed: u64,
    pub(super) timeout: Duration,
    pub(super) proxy: Option<&'a Proxy>,
    pub(super) channel: &'a Arc<Channel>,
    pub(super) model: Model,
    /// Writers that a script leaves open.
    pub(super) held: Vec<Writer>,
    pub(super) findings: &'a mut Findings,
    pub(super) contents_made: u64,
    /// The file of the author's fixture that `sample` must give.
    pub(super) chosen_sample: Option<String>,
}

impl<'a> Sandbox<'a> {
    pub(super) fn enter(
        host: &'a mut Host,
        plugins: &'a Plugins,
        Job {
            folder,
            seed,
            timeout,
            ..
        }: Job,
        proxy: Option<&'a Proxy>,
        channel: &'a Arc<Channel>,
        findings: &'a mut Findings,
    ) -> Verdict<Self> {
        (folder.enter(host)).map_err(|stop| stop.during("when making the case's folder"))?;
        let model = match (folder.mode, &folder.local) {
            (Mode::Fixed, Some(fixture)) => Model::load(fixture)?,
            _ => Model::default(),
        };
        channel.send('!', "");
        Ok(Self {
            host,
            plugins,
            folder,
            prefix: String::new(),
            seed,
            timeout,
            proxy,
            channel,
            model,
            held: Vec::new(),
            findings,
            contents_made: 0,
            chosen_sample: None,
        })
    }

    /// Starts afresh in a new folder.
    pub(super) fn move_to(&mut self, folder: Folder) -> Verdict {
        folder.enter(self.host)?;
        (self.folder, self.model, self.contents_made) = (folder, Model::default(), 0);
        self.channel.send('!', "");
        Ok(())
    }

    pub(super) fn mode(&self) -> Mode {
        self.folder.mode
    }

    pub(super) fn claims(&self, ability: Ability) -> bool {
        self.folder.abilities.contains(ability)
    }

    /// The URI of a path inside the folder. The empty path is the folder itself.
    pub(super) fn uri(&self, path: &str) -> String {
        match path {
            "" => self.folder.uri.clone(),
            _ => format!("{}/{}{path}", self.folder.uri, self.prefix),
        }
    }

    pub(super) fn has(&self, slot: Slot) -> bool {
        (self.host.raw(&self.folder.scheme)).is_ok_and(|filesystem| filesystem.has(slot))
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.findings.warnings.contains(&warning) {
            self.findings.warnings.push(warning);
        }
    }

    /// Adds a line to the trace.
    pub(super) fn remark(&self, text: &str) {
        self.channel.send('#', text);
    }

    /// Replaces the trace with one remark until the result is dropped.
    pub(super) fn quietly(&self, what: &str) -> Quiet {
        self.remark(&format!("{what}; the calls are not shown"));
        self.channel.quiet()
    }

    /// Bytes that differ from all made before, and from themselves at any offset that a bug
    /// favours.
    pub(super) fn contents(&mut self, length: usize) -> Vec<u8> {
        const PRIME_PERIOD: usize = 65_521;
        self.contents_made += 1;
        let mut bytes = vec![0; length.min(PRIME_PERIOD)];
        fastrand::Rng::with_seed(self.contents_made).fill(&mut bytes);
        let mut bytes = bytes.repeat(length.div_ceil(PRIME_PERIOD));
        bytes.truncate(length);
        bytes
    }

    /// Checks a file's contents through a new reader.
    pub(super) fn expect_file(&self, path: &str, contents: &[u8]) -> Verdict {
        let reader = self.host.open_read(self.uri(path))?;
        expect_read(&reader, contents, 0, contents.len() + 1)
            .map_err(|stop| stop.during(format!("in {path:?}")))
    }

    /// The folder on this machine's disk, if what the plugin stores appears there unchanged.
    pub(super) fn disk(&mut self) -> Verdict<PathBuf> {
        let elsewhere = || Stop::skip("the plugin does not keep its files on this machine's disk");
        let local = self.folder.local.clone().ok_or_else(elsewhere)?;
        if self.mode().is_writable() {
            let contents = self.contents(16);
            self.host.write(self.uri("probe"), &contents)?;
            let is_mirror = fs::read(local.join("probe")).is_ok_and(|found| found == contents);
            self.host.delete_file(self.uri("probe"))?;
            if !is_mirror {
                return Err(elsewhere());
            }
        }
        Ok(local)
    }

    /// The local folder in which the plugin, or its server, keeps the case's files.
    pub(super) fn mirror(&mut self) -> Verdict<PathBuf> {
        self.folder.mirror.clone().map_or_else(|| self.disk(), Ok)
    }

    /// Starts a second process, and skips unless it sees this one's files.
    pub(super) fn rival(&self) -> Verdict<Rival> {
        let mut rival = Rival::start(self.plugins, self.channel)?;
        self.host.write(self.uri("witness"), "x")?;
        match rival.make(Call::Exists(self.uri("witness")))? {
            Err(error) if error.code() == Code::NotFound => Err(Stop::skip(
                "a second process does not see the plugin's files, as when they live in memory",
            )),
            Err(error) => Err(Stop::from(error).during("in a second process")),
            Ok(()) => {
                self.channel.send('!', "");
                Ok(rival)
            }
        }
    }

    /// Skips if the files are on this machine's disk, and that would refuse or confuse the names.
    pub(super) fn require_names(&self, names: &[impl AsRef<OsStr>]) -> Verdict {
        if names.is_empty() || self.folder.local.is_none() && self.folder.mirror.is_none() {
            return Ok(());
        }
        let names = BTreeSet::from_iter(names.iter().map(|name| name.as_ref().to_owned()));
        let trial = tempfile::tempdir()?;
        for name in &names {
            let _ = fs::write(trial.path().join(name), "");
        }
        let kept = fs::read_dir(&trial)?.filter_map(|entry| Some(entry.ok()?.file_name()));
        match BTreeSet::from_iter(kept) == names {
            true => Ok(()),
            false => Err(Stop::skip("this machine's disk cannot keep such names")),
        }
    }

    /// Skips unless the plugin can list. One that cannot, such as HTTP, need have no directories,
    /// and may treat names as URLs.
    pub(super) fn require_directories(&self) -> Verdict {
        if !self.mode().is_writable()
            && code_of(&self.host.list(self.uri(""))) == Some(Code::Unimplemented)
        {
            return Err(Stop::skip(
                "the plugin cannot list, so it need have no directories",
            ));
        }
        Ok(())
    }
}
