//! The statuses that each operation may give in each situation.

use std::fmt;

use super::model::{Model, Place, clean, is_beneath};
use super::profile::{Abilities, Ability};
use super::step::Step;
use crate::Code::{self, AlreadyExists, FailedPrecondition, InvalidArgument, NotFound};
use crate::os;

/// The acceptable answers. `None` stands for OK.
#[derive(Default)]
pub(super) struct Allowed {
    answers: Vec<Option<Code>>,
    /// OK would leave a file and a directory under one name, as only an object store can.
    pub(super) overlaps: bool,
}

impl Allowed {
    fn ok() -> Self {
        Self::default().or(true, None)
    }

    fn error(code: Code) -> Self {
        Self::default().or(true, code)
    }

    fn or(mut self, condition: bool, answer: impl Into<Option<Code>>) -> Self {
        let answer = answer.into();
        if condition && !self.permits(answer) {
            self.answers.push(answer);
        }
        self
    }

    /// For a refusal whose code the header does not fix.
    fn or_any_refusal(self) -> Self {
        let codes = [FailedPrecondition, InvalidArgument, AlreadyExists];
        codes.into_iter().fold(self, |it, code| it.or(true, code))
    }

    fn or_overlap(self, overlaps: bool) -> Self {
        Self {
            overlaps,
            ..self.or(overlaps, None)
        }
    }

    /// OK only if both are. Otherwise either one's error, since the order of checks is free.
    fn and(self, other: Self) -> Self {
        let ok = self.permits(None) && other.permits(None);
        let errors = self.answers.into_iter().chain(other.answers).flatten();
        let start = Self {
            answers: Vec::new(),
            overlaps: ok && other.overlaps,
        };
        errors.fold(start.or(ok, None), |it, code| it.or(true, code))
    }

    pub(super) fn permits(&self, answer: Option<Code>) -> bool {
        self.answers.contains(&answer)
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |answer: &Option<Code>| answer.map_or("OK".into(), |code| code.to_string());
        f.write_str(&Vec::from_iter(self.answers.iter().map(name)).join(" or "))
    }
}

/// Where the local disk is vague about a name of the wrong kind, a plugin may be too.
pub(super) fn allowed(model: &Model, step: Step, abilities: Abilities) -> Allowed {
    let allowed = allowed_everywhere(model, step, abilities);
    let is_exact = match step {
        Step::DeleteFile(_) => os::HAS_EXACT_UNLINK,
        _ => os::HAS_EXACT_ERRORS,
    };
    let is_vague = !is_exact && allowed.permits(Some(FailedPrecondition));
    let may_miss = is_vague && !os::HAS_EXACT_ERRORS;
    (allowed.or(is_vague, Code::PermissionDenied)).or(may_miss, NotFound)
}

fn allowed_everywhere(model: &Model, step: Step, abilities: Abilities) -> Allowed {
    use Place::*;
    let is_flat = !abilities.contains(Ability::RealDirectories);
    let implies_parents = !abilities.contains(Ability::StrictParents);
    let is_vague = !abilities.contains(Ability::ExactErrors);
    let wrong_kind = || Allowed::error(FailedPrecondition).or(is_vague, NotFound);
    let existing = |place| match place {
        File | Directory => Allowed::ok(),
        Missing | Orphan => Allowed::error(NotFound),
        BeneathFile => wrong_kind(),
    };
    let file_to_read = |place| match place {
        Directory => wrong_kind(),
        _ => existing(place),
    };
    let file_to_write = |place| match place {
        File | Missing => Allowed::ok(),
        Orphan => Allowed::error(NotFound).or(implies_parents, None),
        // A server that must refuse may say only that the parent is no directory that it has.
        BeneathFile if !is_flat => wrong_kind(),
        Directory | BeneathFile => Allowed::error(FailedPrecondition).or_overlap(is_flat),
    };

    let Some(&path) = step.paths().first() else {
        return Allowed::ok();
    };
    match (step, model.place(path)) {
        (Step::Region(_), File) if model.bytes(path).is_empty() => Allowed::error(InvalidArgument),
        (Step::Read(_) | Step::ReadAt(..) | Step::Region(_) | Step::DeleteFile(_), place) => {
            file_to_read(place)
        }
        (Step::Write(..) | Step::Append(..) | Step::Hold(_), place) => file_to_write(place),

        (Step::Size(_), Directory) | (Step::IsDirectory(_) | Step::CreateDirAll(_), File) => {
            Allowed::error(FailedPrecondition)
        }
        (Step::List(_) | Step::DeleteDir(_), File) => wrong_kind(),
        (Step::DeleteDir(_), Directory) if !model.children(path).is_empty() => {
            Allowed::error(FailedPrecondition)
        }
        (Step::CreateDir(_), Directory) => Allowed::error(AlreadyExists).or(is_flat, None),
        (Step::CreateDir(_), File) => {
            Allowed::error(AlreadyExists).or(is_vague, FailedPrecondition)
        }
        (Step::CreateDirAll(_), Directory | Orphan) => Allowed::ok(),
        (Step::CreateDir(_) | Step::CreateDirAll(_), place) => file_to_write(place),

        // Refusing is fine, as long as the file survives.
        (Step::Copy(_, to) | Step::Rename(_, to), File) if clean(path) == clean(to) => {
            Allowed::ok().or_any_refusal()
        }
        // The header forbids renaming a directory, and model exporters depend on it.
        (Step::Rename(_, to), Directory) => match model.place(to) {
            _ if clean(path) == clean(to) => Allowed::ok().or_any_refusal(),
            Orphan => (Allowed::error(NotFound).or_any_refusal()).or(
                implies_parents && !is_beneath(&clean(to), &clean(path)),
                None,
            ),
            _ if is_beneath(&clean(to), &clean(path)) => Allowed::default().or_any_refusal(),
            Missing => Allowed::ok().or(true, FailedPrecondition),
            Directory => Allowed::default()
                .or(model.children(to).is_empty(), None)
                .or_any_refusal(),
            File => Allowed::default().or_any_refusal(),
            BeneathFile => (Allowed::default().or_any_refusal().or_overlap(is_flat))
                .or(is_vague && !is_flat, NotFound),
        },
        (Step::Copy(_, to) | Step::Rename(_, to), place) => {
            file_to_read(place).and(file_to_write(model.place(to)))
        }

        // Nothing matches there, and a plugin may say why.
        (Step::Glob(_), BeneathFile) => Allowed::ok().or(true, FailedPrecondition),
        (Step::Glob(_), _) => Allowed::ok(),
        (_, place) => existing(place),
    }
}
