//! Typed settings, from the environment, the wheel's `configure` and TensorFlow's `SetOption`.

mod byte_size;
mod facts;
mod value;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

pub use byte_size::ByteSize;
pub use facts::Facts;
pub use value::OptionValue;
pub(crate) use value::{Given, Item};

use self::value::AnyText;
use crate::raw::Inherited;
use crate::{Error, Result, Stats};

/// The settings of one scheme, which its constructor declares by reading them.
///
/// Users set the option `block_size` of the scheme `demo` in these ways:
///
/// - The environment variable `TF_PLUGIN_DEMO_BLOCK_SIZE`, read at the scheme's first use. Dots in
///   a scheme are dropped, and an empty variable counts as unset.
/// - The wheel's `configure("demo", block_size=...)`, or TensorFlow's C++
///   `Env::SetOption("demo", "block_size", values)`, at any time. They win over the variable.
/// - `configure("demo://host", block_size=...)`, which gives that host a filesystem of its own.
///
/// A name that the constructor did not read, or a value of the wrong type, is `INVALID_ARGUMENT`.
/// So read every option, before any work that can fail. Messages never show a value, which may be
/// a secret. To check a new setting, the SDK runs the constructor once and drops the result.
///
/// ```
/// use std::time::Duration;
/// use tf_plugin_sdk::{ByteSize, Live, Options, Result};
///
/// struct Demo {
///     endpoint: Option<String>,
///     block_size: ByteSize,
///     timeout: Live<Duration>,
/// }
///
/// fn connect(options: &Options) -> Result<Demo> {
///     Ok(Demo {
///         endpoint: options.fixed("endpoint", None)?,
///         block_size: options.fixed("block_size", ByteSize::mib(8))?,
///         timeout: options.live("timeout", Duration::from_secs(30))?,
///     })
/// }
///
/// let demo = connect(&Options::new("demo").with("timeout", "250ms"))?;
/// assert_eq!(demo.timeout.get(), Duration::from_millis(250));
/// assert_eq!(demo.block_size.bytes(), 8 << 20);
/// assert_eq!(demo.endpoint, None);
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
pub struct Options {
    given: BTreeMap<Name, Given>,
    declared: RefCell<Declared>,
    stats: Stats,
}

/// An option's name in lower case with underscores, however it was typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name(String);

/// An option and its new value, or `None` to take back what was set.
pub(crate) type Change = (Name, Option<Given>);

/// The options that a constructor read.
pub(crate) struct Declared {
    scheme: String,
    /// An option has one entry for each time that it was read.
    readers: BTreeMap<Name, Vec<Option<Setter>>>,
    /// The values in force, without any that may be a secret.
    shown: Mutex<BTreeMap<Name, String>>,
    /// How the names of the variables that it read start, in capitals.
    variables: Vec<String>,
    pub facts: Facts,
}

/// Checks a value, or says what was expected.
type Setter = Box<dyn Fn(&Given) -> Result<Commit, String> + Send + Sync>;
/// Puts a checked value in force, and gives it as it may be shown.
type Commit = Box<dyn FnOnce() -> String>;

/// An option that changes within the running filesystem, and so for open files too.
///
/// Clones share the value.
#[derive(Clone)]
pub struct Live<T>(Arc<Inherited<T>>);

impl Options {
    /// Options in which nothing is set, not even by the environment, for testing a constructor.
    pub fn new(scheme: &str) -> Self {
        Self {
            given: BTreeMap::new(),
            declared: RefCell::new(Declared {
                scheme: scheme.to_owned(),
                readers: BTreeMap::new(),
                shown: Mutex::default(),
                variables: vec![variable_prefix(scheme)],
                facts: Facts::default(),
            }),
            stats: Stats::default(),
        }
    }

    /// Sets an option to `text`, as its environment variable would.
    #[must_use]
    pub fn with(self, name: &str, text: impl Into<Vec<u8>>) -> Self {
        self.with_all([(Name::new(name), Given::Variable(text.into()))])
    }

    /// Declares an option and returns its value, which is final for this filesystem.
    ///
    /// After a change the constructor runs again. Files that are open keep the old filesystem.
    pub fn fixed<T: OptionValue>(&self, name: &str, default: T) -> Result<T> {
        let name = Name::new(name);
        let value = self.read(&name, default)?;
        self.declare(name, None);
        Ok(value)
    }

    /// Like [`fixed`](Self::fixed), for a size that is of no use below `least`.
    ///
    /// A user who writes `128` and means MiB is refused with a hint. Zero passes, so that it can
    /// turn a feature off.
    pub fn size(&self, name: &str, default: ByteSize, least: ByteSize) -> Result<ByteSize> {
        let name = Name::new(name);
        let size: Option<ByteSize> = self.read(&name, None)?;
        if size.is_some_and(|size| size.bytes() > 0 && size < least) {
            let hint = "a number with no unit counts bytes, so write one, as in 128MiB";
            let expected = format!("at least {least} to be of use: {hint}");
            return Err(self.declared.borrow().wrong_type(&name, &expected));
        }
        let size = size.unwrap_or(default);
        self.declared.borrow().show(&name, size.to_string());
        self.declare(name, None);
        Ok(size)
    }

    /// Like [`fixed`](Self::fixed), for any type that can be parsed. Outer spaces are dropped.
    ///
    /// ```
    /// use std::net::SocketAddr;
    /// use tf_plugin_sdk::Options;
    ///
    /// let options = Options::new("demo").with("server", "127.0.0.1:7000");
    /// let server: Option<SocketAddr> = options.parsed("server")?;
    /// assert_eq!(server.unwrap().port(), 7000);
    /// # Ok::<(), tf_plugin_sdk::Error>(())
    /// ```
    pub fn parsed<T: FromStr<Err: fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        let name = Name::new(name);
        let parse = |AnyText(text)| {
            text.parse().map_err(|reason: T::Err| {
                // A parser may quote its input, which may be a secret.
                let reason = match reason.to_string() {
                    reason if text.is_empty() => reason,
                    reason => reason.replace(&text, "..."),
                };
                let option = self.declared.borrow().describe(&name);
                Error::invalid_argument(format!("{option} is not valid: {reason}"))
            })
        };
        let value = self.read(&name, None)?.map(parse).transpose()?;
        self.declare(name, None);
        Ok(value)
    }

    /// Declares an option that changes with no need for a new filesystem.
    pub fn live<T: OptionValue>(&self, name: &str, default: T) -> Result<Live<T>> {
        let name = Name::new(name);
        let live = Live(Arc::new(Inherited::new(self.read(&name, default)?)));
        let shared = Arc::clone(&live.0);
        let setter = move |given: &Given| -> Result<Commit, String> {
            let (value, shared) = (given.parse::<T>()?, Arc::clone(&shared));
            Ok(Box::new(move || {
                let shown = value::shown(&value);
                shared.lock().set(value);
                shown
            }))
        };
        self.declare(name, Some(Box::new(setter)));
        Ok(live)
    }

    /// Declares that the constructor, or a library that it uses, reads other environment variables.
    ///
    /// When Python changes one whose name starts with any of `prefixes`, in capitals or not, the
    /// constructor runs again, as it does for an option's own variable.
    pub fn watch_variables(&self, prefixes: &[&str]) {
        let prefixes = prefixes.iter().map(|prefix| prefix.to_ascii_uppercase());
        self.declared.borrow_mut().variables.extend(prefixes);
    }

    /// The scheme's counters, for a filesystem that makes requests or keeps a cache of its own.
    pub fn stats(&self) -> Stats {
        self.stats.clone()
    }

    /// Where the filesystem says which server and which credentials it uses.
    pub fn facts(&self) -> Facts {
        self.declared.borrow().facts.clone()
    }

    fn read<T: OptionValue>(&self, name: &Name, default: T) -> Result<T> {
        let value = self.given.get(name).map_or(Ok(default), Given::parse);
        let declared = self.declared.borrow();
        let value = value.map_err(|expected| declared.wrong_type(name, &expected))?;
        declared.show(name, value::shown(&value));
        Ok(value)
    }

    fn declare(&self, name: Name, setter: Option<Setter>) {
        let readers = &mut self.declared.borrow_mut().readers;
        readers.entry(name).or_default().push(setter);
    }

    pub(crate) fn from_environment(scheme: &str) -> Self {
        let prefix = variable_prefix(scheme);
        let given = std::env::vars_os().filter_map(|(variable, text)| {
            let name = Name::new(variable.to_string_lossy().strip_prefix(&prefix)?);
            let text = text.into_encoded_bytes();
            (!text.trim_ascii().is_empty()).then_some((name, Given::Variable(text)))
        });
        Self::new(scheme).with_all(given)
    }

    fn with_all(mut self, given: impl IntoIterator<Item = (Name, Given)>) -> Self {
        self.given.extend(given);
        self
    }

    /// Puts `settings` on top. Empty text hides what is beneath, and so brings back the default.
    pub(crate) fn overlaid(mut self, settings: &BTreeMap<Name, Given>) -> Self {
        self.given.extend(settings.clone());
        self.given.retain(|_, given| !given.is_blank());
        self
    }

    pub(crate) fn counting_in(self, stats: Stats) -> Self {
        Self { stats, ..self }
    }

    /// A hash of all that is set.
    #[cfg(feature = "layers")]
    pub(crate) fn fingerprint(&self) -> crate::Version {
        crate::Version::new(format!("{:?}", self.given))
    }

    pub(crate) fn is_given(&self, name: &Name) -> bool {
        self.given.contains_key(name)
    }

    /// Whether the constructor got as far as `name`, and its value had the right type.
    pub(crate) fn has_read(&self, name: &Name) -> bool {
        self.declared.borrow().readers.contains_key(name)
    }

    /// Ends the declarations, and refuses a setting that none of them read.
    pub(crate) fn finish(self) -> Result<Declared> {
        let declared = self.declared.into_inner();
        match self
            .given
            .keys()
            .find(|name| !declared.readers.contains_key(name))
        {
            Some(name) => Err(declared.unknown(name)),
            None => Ok(declared),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Values can be secrets.
        let mut options = formatter.debug_struct("Options");
        options.field("scheme", &self.declared.borrow().scheme);
        options.field("set", &self.given.keys()).finish()
    }
}

impl Name {
    pub fn new(typed: &str) -> Self {
        Self(
            typed
                .trim()
                .to_ascii_lowercase()
                .replace(['-', '.', ' '], "_"),
        )
    }

    pub fn variable(&self, scheme: &str) -> String {
        variable_prefix(scheme) + &self.0.to_ascii_uppercase()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Declared {
    /// Makes the changes in the running filesystem, or returns false if any needs a new one.
    pub fn set_live(&self, changes: &[Change]) -> Result<bool> {
        let mut commits = Vec::new();
        for (name, given) in changes {
            let given = given.as_ref().filter(|given| !given.is_blank());
            let (Some(given), Some(readers)) = (given, self.readers.get(name)) else {
                return Ok(false);
            };
            for reader in readers {
                let Some(setter) = reader else {
                    return Ok(false);
                };
                let commit = setter(given).map_err(|expected| self.wrong_type(name, &expected))?;
                commits.push((name, commit));
            }
        }
        for (name, commit) in commits {
            self.show(name, commit());
        }
        Ok(true)
    }

    pub fn watches(&self, variable: &str) -> bool {
        let variable = variable.to_ascii_uppercase();
        (self.variables.iter()).any(|prefix| variable.starts_with(prefix))
    }

    pub fn shown(&self) -> BTreeMap<Name, String> {
        let shown = self.shown.lock();
        shown.unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn show(&self, name: &Name, value: String) {
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        shown.insert(name.clone(), value);
    }

    fn describe(&self, name: &Name) -> String {
        format!("the option {name} ({})", name.variable(&self.scheme))
    }

    fn wrong_type(&self, name: &Name, expected: &str) -> Error {
        Error::invalid_argument(format!("{} must be {expected}", self.describe(name)))
    }

    fn unknown(&self, name: &Name) -> Error {
        let (option, scheme) = (self.describe(name), &self.scheme);
        let known: Vec<_> = self
            .readers
            .keys()
            .map(|Name(name)| name.as_str())
            .collect();
        Error::invalid_argument(match known.as_slice() {
            [] => format!("{option} is unknown: {scheme}:// has no options"),
            known => format!("{option} is unknown: {scheme}:// has {}", known.join(", ")),
        })
    }
}

pub(crate) fn variable_prefix(scheme: &str) -> String {
    format!(
        "TF_PLUGIN_{}_",
        scheme.replace('.', "").to_ascii_uppercase()
    )
}

impl<T: Clone> Live<T> {
    /// The present value.
    pub fn get(&self) -> T {
        self.0.lock().clone()
    }
}

impl<T> fmt::Debug for Live<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Live").finish_non_exhaustive()
    }
}

/// Reads an option for which zero makes no sense.
pub fn positive<T>(options: &Options, name: &str, default: T) -> Result<T>
where
    T: OptionValue + Default + PartialEq,
{
    match options.fixed(name, default)? {
        zero if zero == T::default() => Err(Error::invalid_argument(format!(
            "the option {name} must be more than 0"
        ))),
        value => Ok(value),
    }
}
