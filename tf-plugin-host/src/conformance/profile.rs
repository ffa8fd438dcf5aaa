//! What a plugin claims to be: a profile, and single abilities.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Code, Error, os};

/// The semantics that a plugin is held to: a preset of [`Ability`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Profile {
    /// Those of a local disk: parents must exist, and a file is visible from the moment it is
    /// opened.
    #[default]
    Posix,
    /// Those of a bucket: parents may be implied, and data need be visible only after sync or
    /// close.
    ObjectStore,
    /// Nothing is written through the plugin. It is compared with a [fixture](super::Suite::fixture).
    ReadOnly,
}

/// One promise of a local disk that another store may or may not keep.
///
/// A case that needs an ability is left out, as a skip, unless the plugin claims it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ability {
    /// A directory outlives its last entry, and never shares its name with a file.
    RealDirectories,
    /// Writing under a missing parent is NOT_FOUND.
    StrictParents,
    /// Opening a directory, or a path beneath a file, is FAILED_PRECONDITION and never NOT_FOUND.
    ExactErrors,
    /// While a rename replaces a file, others see the old file or the new one.
    AtomicRename,
    /// A file exists from the moment it is opened for writing.
    VisibleAfterOpen,
    /// Others see data after a flush, with no sync or close.
    VisibleAfterFlush,
    /// No character is refused in a name.
    AnyName,
    /// A name may have 255 bytes, and a path over 1,024.
    LongNames,
    /// The files may be those of a folder on this machine.
    LocalDisk,
    /// Of two appends to one file at the same moment, neither erases the other. That takes a real
    /// append, a lock or a conditional write.
    AtomicAppend,
}

const PROFILES: [(Profile, &str); 3] = [
    (Profile::Posix, "posix"),
    (Profile::ObjectStore, "object-store"),
    (Profile::ReadOnly, "read-only"),
];

const ABILITIES: [(Ability, &str); 10] = [
    (Ability::RealDirectories, "real-directories"),
    (Ability::StrictParents, "strict-parents"),
    (Ability::ExactErrors, "exact-errors"),
    (Ability::AtomicRename, "atomic-rename"),
    (Ability::VisibleAfterOpen, "visible-after-open"),
    (Ability::VisibleAfterFlush, "visible-after-flush"),
    (Ability::AnyName, "any-name"),
    (Ability::LongNames, "long-names"),
    (Ability::LocalDisk, "local-disk"),
    (Ability::AtomicAppend, "atomic-append"),
];

/// A set of abilities.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Abilities(u32);

impl Abilities {
    pub(super) fn contains(self, ability: Ability) -> bool {
        self.0 & 1 << ability as u32 != 0
    }

    pub(super) fn with(self, ability: Ability) -> Self {
        Self(self.0 | 1 << ability as u32)
    }

    pub(super) fn without(self, ability: Ability) -> Self {
        Self(self.0 & !(1 << ability as u32))
    }
}

impl Profile {
    pub(super) fn abilities(self) -> Abilities {
        let claimed: &[Ability] = match self {
            Self::Posix => &ABILITIES.map(|(ability, _)| ability),
            Self::ObjectStore => &[],
            Self::ReadOnly => &[Ability::AnyName, Ability::LongNames, Ability::LocalDisk],
        };
        let is_kept_by_this_disk = |ability: &Ability| match ability {
            Ability::LongNames => os::HAS_LONG_PATHS,
            Ability::ExactErrors => os::HAS_EXACT_ERRORS,
            _ => true,
        };
        let claimed = claimed.iter().copied().filter(is_kept_by_this_disk);
        claimed.fold(Abilities::default(), Abilities::with)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(PROFILES[*self as usize].1)
    }
}

impl fmt::Display for Ability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(ABILITIES[*self as usize].1)
    }
}

/// Parses `posix`, `object-store` or `read-only`, whatever the case and the separator.
impl FromStr for Profile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text, "profiles", &PROFILES)
    }
}

/// Parses a name such as `atomic-rename`, whatever the case and the separator.
impl FromStr for Ability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text, "abilities", &ABILITIES)
    }
}

fn parse<T: Copy>(text: &str, kind: &str, names: &[(T, &str)]) -> Result<T, Error> {
    let letters = |name: &str| name.replace(['-', '_', ' '], "").to_ascii_lowercase();
    let found = names.iter().find(|it| letters(it.1) == letters(text));
    found.map(|it| it.0).ok_or_else(|| {
        let names = Vec::from_iter(names.iter().map(|it| it.1)).join(", ");
        Error::new(Code::InvalidArgument, format!("the {kind} are {names}"))
    })
}
