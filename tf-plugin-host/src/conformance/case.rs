//! What a case is, and which plugins it is for.

use super::folder::{FIXTURE_ADVICE, Folder, Mode};
use super::kind::Kind;
use super::profile::Ability;
use super::sandbox::Sandbox;
use super::step::Step;
use super::verdict::{Stop, Verdict};
use crate::os;

/// What a case asks of a plugin before it makes sense.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    modes: &'static [Mode],
    ability: Option<Ability>,
    /// An ability that rules out what the case looks at.
    contrary: Option<Ability>,
    flag: Option<Flag>,
}

/// What only the caller or the system can provide.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    Denied,
    Full,
    Mirror,
    RenameOntoOpenFiles,
}

impl Flag {
    fn is_given(self, folder: &Folder) -> bool {
        let is_local = folder.local.is_some() && folder.abilities.contains(Ability::LocalDisk);
        match self {
            Self::Denied => folder.denied.is_some(),
            Self::Full => folder.full().is_some(),
            Self::Mirror => folder.mirror.is_some() || is_local,
            Self::RenameOntoOpenFiles => os::DELETES_OPEN_FILES || !is_local,
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Denied => {
                "pass `--denied URI`, or `denied` to the macro, with a folder in which the server \
                 refuses this user everything. For local files, that is `SCHEME://{locked}`"
            }
            Self::Full => {
                "pass `--full URI`, or `full` to the macro, with a folder that takes small files \
                 and refuses one of 1 MiB"
            }
            Self::Mirror => {
                "pass `--mirror FOLDER`, or `mirror` to the macro, with the local folder that the \
                 server shows as the root"
            }
            Self::RenameOntoOpenFiles => {
                "Windows may refuse a rename onto a local file that is open"
            }
        }
    }
}

pub(super) const EVERY_MODE: Needs =
    Needs::modes(&[Mode::Posix, Mode::ObjectStore, Mode::Planted, Mode::Fixed]);
/// Wherever a case can choose its own files. It must ask for them all before its first call, as
/// that is how the standard fixture comes to hold them.
pub(super) const OWN_FILES: Needs =
    Needs::modes(&[Mode::Posix, Mode::ObjectStore, Mode::Planted, Mode::Packed]);
/// For files that no archive could be asked to hold, or that change as the case goes on.
pub(super) const FRESH_FILES: Needs =
    Needs::modes(&[Mode::Posix, Mode::ObjectStore, Mode::Planted]);
pub(super) const WRITABLE: Needs = Needs::modes(&[Mode::Posix, Mode::ObjectStore]);
pub(super) const REPLACING: Needs = WRITABLE.given(Flag::RenameOntoOpenFiles);
pub(super) const READ_ONLY: Needs = Needs::modes(&[Mode::Planted, Mode::Packed]);
pub(super) const FIXED: Needs = Needs::modes(&[Mode::Fixed]);
pub(super) const ON_DISK: Needs = FRESH_FILES.and(Ability::LocalDisk);
pub(super) const WRITABLE_DISK: Needs = WRITABLE.and(Ability::LocalDisk);

pub(super) enum Fit {
    Runs,
    /// The plugin claims too little, as this says.
    LeftOut(String),
    /// The case stands in for others, which run.
    Unrelated,
}

impl Needs {
    const fn modes(modes: &'static [Mode]) -> Self {
        Self {
            modes,
            ability: None,
            contrary: None,
            flag: None,
        }
    }

    pub(super) const fn and(mut self, ability: Ability) -> Self {
        self.ability = Some(ability);
        self
    }

    pub(super) const fn unless(mut self, ability: Ability) -> Self {
        self.contrary = Some(ability);
        self
    }

    pub(super) const fn given(mut self, flag: Flag) -> Self {
        self.flag = Some(flag);
        self
    }

    /// Whether the standard fixture has a folder for the case.
    pub(super) fn is_packed(self) -> bool {
        self.modes.contains(&Mode::Packed)
    }

    pub(super) fn is_denied(self) -> bool {
        matches!(self.flag, Some(Flag::Denied))
    }

    pub(super) fn fit(self, folder: &Folder) -> Fit {
        let is_for = |mode| self.modes.contains(&mode);
        let is_claimed = |ability: &Ability| folder.abilities.contains(*ability);
        if self.contrary.as_ref().is_some_and(is_claimed) {
            return Fit::Unrelated;
        }
        match (folder.mode, self.ability.filter(|it| !is_claimed(it))) {
            (mode, None) if is_for(mode) => match self.flag {
                Some(flag) if !flag.is_given(folder) => Fit::LeftOut(flag.advice().into()),
                _ => Fit::Runs,
            },
            (mode, Some(ability)) if is_for(mode) => Fit::LeftOut(format!(
                "the plugin does not claim {ability}. If it can, pass `--with {ability}`, or \
                 `with = [Ability::{ability:?}]` to the macro"
            )),
            (Mode::Fixed, _) if self.is_packed() => Fit::LeftOut(NEEDS_THE_STANDARD_FIXTURE.into()),
            (Mode::Fixed, _) if is_for(Mode::Planted) => {
                Fit::LeftOut("the case plants its own files, which takes an empty fixture".into())
            }
            (Mode::Fixed | Mode::Planted, _) if is_for(Mode::Posix) => {
                Fit::LeftOut("the read-only profile writes nothing".into())
            }
            _ => Fit::Unrelated,
        }
    }
}

/// Files that several cases only read. A process of its own makes them once, in the folder `name`.
#[derive(Clone, Copy)]
pub(super) struct Scene {
    pub(super) name: &'static str,
    pub(super) set: fn(&mut Sandbox) -> Verdict,
}

pub(super) struct Case {
    pub(super) name: String,
    /// What would go wrong in TensorFlow.
    pub(super) consequence: &'static str,
    pub(super) run: Box<dyn Fn(&mut Sandbox) -> Verdict + Send + Sync>,
    pub(super) kind: Kind,
    pub(super) scene: Option<Scene>,
    /// Whether a skip is a failure.
    pub(super) is_essential: bool,
    pub(super) needs: Needs,
}

const NEEDS_THE_STANDARD_FIXTURE: &str = "the case has files of its own. `tf-plugin fixture FOLDER` \
    writes them: pack or upload that folder, and pass it as the fixture";

const CANNOT_WRITE: &str = ".\nIf the plugin cannot write, pass `--profile read-only`, or \
    `profile = Profile::ReadOnly` to the macro";

impl Case {
    /// Gives this case a consequence of its own.
    pub(super) fn or_else(&mut self, consequence: &'static str) {
        self.consequence = consequence;
    }

    /// Where the case works: in the folder `place` of the run's, or in its part of the fixture.
    pub(super) fn folder(&self, run: &Folder, place: &str) -> Folder {
        let packed = self.needs.is_packed().then(|| run.packed(&self.name));
        packed.flatten().unwrap_or_else(|| run.child(place))
    }

    /// The essential case cannot be skipped, and its failure is often a mistake in the set-up.
    pub(super) fn conclude(&self, verdict: Verdict, mode: Mode) -> Verdict {
        match verdict {
            Err(Stop::Skip(reason)) if self.is_essential => {
                let advice = if mode.is_writable() { CANNOT_WRITE } else { "" };
                Err(Stop::fail(
                    format!("a file that can be read back{advice}"),
                    reason,
                ))
            }
            Err(Stop::Fail { expected, got }) if self.is_essential && !mode.is_writable() => {
                Err(Stop::fail(format!("{expected}.\n{FIXTURE_ADVICE}"), got))
            }
            verdict => verdict,
        }
    }
}

/// Collects cases. Each takes the group and consequence that were named last.
#[derive(Default)]
pub(super) struct Cases {
    pub(super) list: Vec<Case>,
    group: &'static str,
    consequence: &'static str,
}

impl Cases {
    pub(super) fn group(&mut self, group: &'static str, consequence: &'static str) {
        (self.group, self.consequence) = (group, consequence);
    }

    pub(super) fn add(
        &mut self,
        name: &str,
        needs: Needs,
        run: impl Fn(&mut Sandbox) -> Verdict + Send + Sync + 'static,
    ) -> &mut Case {
        self.list.push(Case {
            name: format!("{}::{name}", self.group),
            consequence: self.consequence,
            run: Box::new(run),
            kind: Kind::Plain,
            scene: None,
            is_essential: false,
            needs,
        });
        let last = self.list.len() - 1;
        &mut self.list[last]
    }

    /// A case that sets a scene and then checks some steps against the model.
    pub(super) fn script(
        &mut self,
        name: &str,
        given: &[Step<'static>],
        steps: &[Step<'static>],
    ) -> &mut Case {
        let changes = steps.iter().any(|step| step.is_change());
        let (given, steps) = (given.to_vec(), steps.to_vec());
        self.add(name, if changes { WRITABLE } else { OWN_FILES }, move |t| {
            t.given(&given)?;
            t.check(&steps)
        })
    }
}
