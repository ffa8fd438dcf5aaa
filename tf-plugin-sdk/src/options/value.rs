//! The types that an option can have, and how each is written.

use std::path::PathBuf;
use std::time::Duration;

use super::byte_size::ByteSize;
use crate::raw::os;

/// A type that an option can have.
///
/// | Type | As text | `SetOption` also takes |
/// |---|---|---|
/// | `bool` | `true`, `yes`, `on`, `1` and their opposites | 0 or 1 |
/// | Integers | `42` | an integer |
/// | `f64` | `0.5` | an integer or a real |
/// | `String`, `PathBuf` | anything, kept as it is | |
/// | [`ByteSize`] | `4096`, `64KiB`, `1.5 GB`; `K`, `M`, `G` and `T` are binary | bytes |
/// | [`Duration`] | `30` (seconds), `250ms`, `5s`, `2min`, `1h`, `1d` | seconds |
/// | `Vec<T>` | items with commas between them | a list |
/// | `Option<T>` | as `T`, for an option with no default | |
///
/// Case and outer spaces matter only in strings and paths.
#[diagnostic::on_unimplemented(
    message = "an option cannot have the type `{Self}`",
    note = "use `bool`, a number, `String`, `PathBuf`, `ByteSize` or `Duration`, or a `Vec` or `Option` of one",
    note = "for any other type, use `Options::parsed`"
)]
pub trait OptionValue: sealed::FromItems + Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: sealed::FromItems + Clone + Send + Sync + 'static> OptionValue for T {}

/// What a user set an option to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Given {
    Variable(Vec<u8>),
    List(Vec<Item>),
}

impl Given {
    pub fn is_blank(&self) -> bool {
        matches!(self, Self::Variable(text) if text.trim_ascii().is_empty())
    }

    /// On failure, says what was expected.
    pub fn parse<T: OptionValue>(&self) -> Result<T, String> {
        let value = match self {
            Self::Variable(text) => T::from_variable(text),
            Self::List(items) => T::from_items(items),
        };
        value.ok_or_else(T::expected)
    }
}

/// The value for a user to read, unless it is text, which may be a secret.
pub(super) fn shown<T: OptionValue>(value: &T) -> String {
    value.shown()
}

const HIDDEN: &str = "(not shown)";
const UNSET: &str = "(none)";

pub(crate) use sealed::Item;
use sealed::{FromItem, FromItems};

mod sealed {
    #[derive(Clone, Debug, PartialEq)]
    pub enum Item {
        Integer(i64),
        Real(f64),
        Text(Vec<u8>),
    }

    pub trait FromItem: Sized {
        fn expected() -> String;
        fn from_item(item: &Item) -> Option<Self>;
        fn shown(&self) -> String;
    }

    pub trait FromItems: Sized {
        fn expected() -> String;
        fn from_items(items: &[Item]) -> Option<Self>;
        fn shown(&self) -> String;

        fn from_variable(text: &[u8]) -> Option<Self> {
            Self::from_items(&[Item::Text(text.to_vec())])
        }
    }
}

impl Item {
    /// The item as lower-case text, so that numbers and their spellings share one parser.
    fn word(&self) -> Option<String> {
        Some(match self {
            Self::Integer(number) => number.to_string(),
            Self::Real(number) => format!("{number:?}"),
            Self::Text(text) => str::from_utf8(text).ok()?.trim().to_ascii_lowercase(),
        })
    }

    /// A number that is not negative, times the factor of the unit that follows it.
    fn quantity(&self, factor_of: impl Fn(&str) -> Option<u64>) -> Option<u128> {
        let word = self.word()?;
        let number = word.trim_end_matches(char::is_alphabetic);
        let factor = factor_of(&word[number.len()..])?;
        let number = number.trim_end();
        if let Ok(whole) = number.parse::<u64>() {
            return Some(u128::from(whole) * u128::from(factor));
        }
        let product = number.parse::<f64>().ok()? * factor as f64;
        (product >= 0.0).then_some(product.round() as u128)
    }

    fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text),
            Self::Integer(_) | Self::Real(_) => None,
        }
    }
}

impl<T: FromItem> FromItems for T {
    fn shown(&self) -> String {
        FromItem::shown(self)
    }

    fn expected() -> String {
        <T as FromItem>::expected()
    }

    fn from_items(items: &[Item]) -> Option<Self> {
        match items {
            [item] => T::from_item(item),
            _ => None,
        }
    }
}

impl<T: FromItem> FromItems for Vec<T> {
    fn shown(&self) -> String {
        let items = self.iter().map(FromItem::shown);
        let list = items.reduce(|list, item| format!("{list}, {item}"));
        list.unwrap_or(UNSET.to_owned())
    }

    fn expected() -> String {
        format!("a list in which each item is {}", T::expected())
    }

    fn from_items(items: &[Item]) -> Option<Self> {
        items.iter().map(T::from_item).collect()
    }

    fn from_variable(text: &[u8]) -> Option<Self> {
        let items = text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let items = items.filter(|item| !item.is_empty());
        items
            .map(|item| T::from_item(&Item::Text(item.to_vec())))
            .collect()
    }
}

impl<T: FromItems> FromItems for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map_or(UNSET.to_owned(), T::shown)
    }

    fn expected() -> String {
        T::expected()
    }

    fn from_items(items: &[Item]) -> Option<Self> {
        T::from_items(items).map(Some)
    }

    fn from_variable(text: &[u8]) -> Option<Self> {
        T::from_variable(text).map(Some)
    }
}

macro_rules! from_item {
    ($type:ty, $expected:expr, $show:expr, |$item:ident| $parse:expr) => {
        impl FromItem for $type {
            fn expected() -> String {
                $expected.into()
            }

            fn from_item($item: &Item) -> Option<Self> {
                $parse
            }

            fn shown(&self) -> String {
                let show: fn(&Self) -> String = $show;
                show(self)
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        from_item!(
            $type,
            format!("one whole number from {} to {}", Self::MIN, Self::MAX),
            Self::to_string,
            |item| item.word()?.parse().ok()
        );
    )*};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

from_item!(f64, "one number", Self::to_string, |item| {
    item.word()?
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
});

from_item!(
    bool,
    "true or false",
    Self::to_string,
    |item| match &*item.word()? {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
);

from_item!(String, "one UTF-8 string", |_| HIDDEN.into(), |item| {
    String::from_utf8(item.text()?.to_vec()).ok()
});

/// A string without its outer spaces, or a number spelled out.
#[derive(Clone)]
pub(super) struct AnyText(pub String);

from_item!(
    AnyText,
    "one UTF-8 string",
    |_| HIDDEN.into(),
    |item| match item.text() {
        Some(text) => Some(Self(str::from_utf8(text).ok()?.trim().to_owned())),
        None => item.word().map(Self),
    }
);

from_item!(
    PathBuf,
    "one path",
    |path| path.display().to_string(),
    |item| Some(os::os_str(item.text()?)?.into())
);

from_item!(
    ByteSize,
    "one size, such as 4096, 64KiB or 1.5GB",
    Self::to_string,
    |item| {
        let bytes = item.quantity(|unit| {
            Some(match unit {
                "" | "b" | "byte" | "bytes" => 1,
                "k" | "ki" | "kib" => 1 << 10,
                "m" | "mi" | "mib" => 1 << 20,
                "g" | "gi" | "gib" => 1 << 30,
                "t" | "ti" | "tib" => 1 << 40,
                "kb" => 1_000,
                "mb" => 1_000_000,
                "gb" => 1_000_000_000,
                "tb" => 1_000_000_000_000,
                _ => return None,
            })
        })?;
        bytes.try_into().ok().map(Self::new)
    }
);

from_item!(
    Duration,
    "one duration, such as 250ms, 30s or 2min",
    |time| format!("{time:?}"),
    |item| {
        const SECOND: u64 = 1_000_000_000;
        let nanoseconds = item.quantity(|unit| {
            Some(match unit {
                "ns" => 1,
                "us" | "µs" => 1_000,
                "ms" | "msec" => 1_000_000,
                "" | "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
                "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
                "h" | "hour" | "hours" => 3_600 * SECOND,
                "d" | "day" | "days" => 86_400 * SECOND,
                _ => return None,
            })
        })?;
        // At most 584 years, so that adding one to an `Instant` cannot overflow.
        nanoseconds.try_into().ok().map(Self::from_nanos)
    }
);
