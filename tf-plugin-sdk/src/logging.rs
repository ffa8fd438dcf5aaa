//! Sends `log` records to stderr. Newer TensorFlow releases no longer export `TF_Log`.

use std::sync::OnceLock;

use log::{LevelFilter, Log, Metadata, Record};

use crate::raw::{Inherited, os};

const VARIABLE: &str = "TF_PLUGIN_LOG";

/// Set only if it is the logger in force.
static INSTALLED: OnceLock<&Logger> = OnceLock::new();

/// Installs the logger, unless the program has one, as a test that runs a plugin in-process may.
pub(crate) fn install(plugin_module: &'static str) {
    static LOGGER: OnceLock<Logger> = OnceLock::new();
    let logger = LOGGER.get_or_init(|| Logger {
        plugin_module,
        levels: Inherited::new(Levels(Vec::new())),
    });
    if log::set_logger(logger).is_ok() {
        INSTALLED.get_or_init(|| logger).read_variable();
    }
}

pub(crate) fn variable_changed(variable: &str) {
    if let Some(logger) = INSTALLED.get().filter(|_| variable == VARIABLE) {
        logger.read_variable();
    }
}

/// Prints one line whatever the level.
pub(crate) fn print(line: std::fmt::Arguments<'_>) {
    os::write_stderr(format!("tf-plugin: {line}\n").as_bytes());
}

struct Logger {
    plugin_module: &'static str,
    levels: Inherited<Levels>,
}

impl Logger {
    fn read_variable(&self) {
        let setting = std::env::var_os(VARIABLE).unwrap_or_default();
        let (levels, mistakes) = Levels::new(self.plugin_module, &setting.to_string_lossy());
        let max_level = levels.0.iter().map(|&(_, level)| level).max();
        self.levels.lock().set(levels);
        log::set_max_level(max_level.unwrap_or(LevelFilter::Off));
        for mistake in mistakes {
            print(format_args!(
                "ignoring {mistake:?} in {VARIABLE}: the levels are off, error, warn, info, debug \
                 and trace"
            ));
        }
    }

    fn level_of(&self, module: &str) -> LevelFilter {
        self.levels.lock().of(module)
    }
}

/// Modules and their levels. The last entry that covers a module applies.
struct Levels(Vec<(String, LevelFilter)>);

impl Levels {
    /// Also returns the parts of `setting` that name no level.
    fn new(plugin_module: &str, setting: &str) -> (Self, Vec<String>) {
        let mut own_level = LevelFilter::Warn;
        let (mut named, mut mistakes) = (Vec::new(), Vec::new());
        for part in setting
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
        {
            let (module, level) = part.rsplit_once('=').unwrap_or(("", part));
            // Python's logging spells this level out.
            let level = level.trim().to_ascii_lowercase().replace("warning", "warn");
            match (module.trim(), level.parse()) {
                ("", Ok(level)) => own_level = level,
                (module, Ok(level)) => named.push((module.replace('-', "_"), level)),
                (_, Err(_)) => mistakes.push(part.to_owned()),
            }
        }
        let own_crates = plugin_module
            .split("::")
            .take(1)
            .chain([env!("CARGO_CRATE_NAME"), "tf_plugin_remote"]);
        let own = own_crates.map(|name| (name.to_owned(), own_level));
        (Self(own.chain(named).collect()), mistakes)
    }

    fn of(&self, module: &str) -> LevelFilter {
        let covers = |parent: &str| {
            let rest = module.strip_prefix(parent);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        };
        let entry = self.0.iter().rfind(|(parent, _)| covers(parent));
        entry.map_or(LevelFilter::Off, |&(_, level)| level)
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= self.level_of(metadata.target())
    }

    fn log(&self, record: &Record<'_>) {
        let (level, target) = (record.level(), record.target());
        if level <= self.level_of(record.module_path().unwrap_or(target)) {
            print(format_args!("{level} {target}: {}", record.args()));
        }
    }

    fn flush(&self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_level_covers_the_plugin_and_the_sdk_but_not_their_dependencies() {
        let (levels, _) = Levels::new("demo::inner", " Debug ");
        assert_eq!(levels.of("demo::store"), LevelFilter::Debug);
        assert_eq!(levels.of("tf_plugin_sdk::shim"), LevelFilter::Debug);
        assert_eq!(levels.of("tf_plugin_remote::io"), LevelFilter::Debug);
        assert_eq!(levels.of("demo_client"), LevelFilter::Off);
    }

    #[test]
    fn other_crates_log_when_named() {
        let (levels, _) = Levels::new("demo", "demo-client = trace,");
        assert_eq!(levels.of("demo_client::pool"), LevelFilter::Trace);
        assert_eq!(levels.of("demo"), LevelFilter::Warn);
    }

    #[test]
    fn pythons_name_for_a_level_works() {
        let (levels, _) = Levels::new("demo", "client=WARNING");
        assert_eq!(levels.of("client"), LevelFilter::Warn);
    }

    #[test]
    fn a_mistake_is_reported_and_the_rest_applies() {
        let (levels, mistakes) = Levels::new("demo", "loud,info");
        assert_eq!(mistakes, ["loud"]);
        assert_eq!(levels.of("demo"), LevelFilter::Info);
    }
}
