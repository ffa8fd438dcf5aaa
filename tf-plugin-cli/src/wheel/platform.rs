//! The systems that TensorFlow has wheels for, and all that differs between them.

use std::env::consts::{ARCH, OS};
use std::fmt;

/// The oldest that TensorFlow's own wheels are for.
pub const OLDEST_MACOS: &str = "12.0";

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    /// With the processor, as a wheel's tag spells it.
    Linux(&'static str),
    MacOs,
    Windows,
}

impl Platform {
    pub fn here() -> Self {
        match OS {
            "macos" => Self::MacOs,
            "windows" => Self::Windows,
            _ => Self::Linux(ARCH),
        }
    }

    pub fn of_target(triple: &str) -> Option<Self> {
        match triple {
            "x86_64-unknown-linux-gnu" => Some(Self::Linux("x86_64")),
            "aarch64-unknown-linux-gnu" => Some(Self::Linux("aarch64")),
            "aarch64-apple-darwin" => Some(Self::MacOs),
            "x86_64-pc-windows-msvc" | "x86_64-pc-windows-gnu" => Some(Self::Windows),
            _ => None,
        }
    }

    /// Takes the first 20 bytes of a shared library.
    pub fn of_header(header: &[u8]) -> Option<Self> {
        match header {
            // ELF ends these bytes with the file's type, 3 for a library, and its processor.
            [0x7f, b'E', b'L', b'F', .., 3, 0, 62, 0] => Some(Self::Linux("x86_64")),
            [0x7f, b'E', b'L', b'F', .., 3, 0, 183, 0] => Some(Self::Linux("aarch64")),
            // Loading it will show whether it suits this machine.
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Linux(ARCH)),
            // Mach-O's magic number, and then ARM64.
            [0xcf, 0xfa, 0xed, 0xfe, 12, 0, 0, 1, ..] => Some(Self::MacOs),
            [b'M', b'Z', ..] => Some(Self::Windows),
            _ => None,
        }
    }

    pub fn is_linux(self) -> bool {
        matches!(self, Self::Linux(_))
    }

    /// The library's name in the package.
    pub fn library_name(self) -> &'static str {
        match self {
            Self::Windows => "plugin.dll",
            _ => "plugin.so",
        }
    }

    /// Windows has `python3` only as a link to its store.
    pub fn python(self) -> &'static str {
        match self {
            Self::Windows => "python",
            _ => "python3",
        }
    }
}

/// Prints a wheel's tag. That of Linux is a start, which auditwheel replaces.
impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linux(machine) => write!(formatter, "linux_{machine}"),
            Self::MacOs => write!(formatter, "macosx_{}_arm64", OLDEST_MACOS.replace('.', "_")),
            Self::Windows => write!(formatter, "win_amd64"),
        }
    }
}
