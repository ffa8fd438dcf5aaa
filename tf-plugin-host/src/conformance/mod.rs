//! The conformance suite: named cases that a plugin must pass to work in TensorFlow.
//!
//! [`conformance!`](crate::conformance!) turns the cases into `cargo test` cases. [`Suite`] runs
//! them from your own code:
//!
//! ```no_run
//! use tf_plugin_host::conformance::{Profile, Suite};
//!
//! let report = Suite::new(tf_plugin_host::this_plugin!())
//!     .profile(Profile::ObjectStore)
//!     .root("demo://bucket/tests")
//!     .env("DEMO_ENDPOINT", "http://127.0.0.1:9000")
//!     .run()?;
//! assert!(report.passed(), "{report}");
//! # Ok::<(), tf_plugin_host::Error>(())
//! ```
//!
//! Each case runs in a process of its own, so a crash or a hang fails that case alone. The process
//! is a fresh copy of the calling program that never reaches `main`: configure the plugin through
//! the environment. With `TF_PLUGIN_DEBUG=1`, cases run in the calling process and print each call.

mod case;
mod cases;
mod channel;
mod findings;
mod folder;
mod harness;
mod kind;
mod launch;
mod locked;
mod model;
mod plan;
mod profile;
mod report;
mod rival;
mod root;
mod rules;
mod sandbox;
mod script;
mod session;
mod settings;
mod standard_fixture;
mod step;
mod suite;
mod supervisor;
mod transcript;
mod turns;
mod verdict;
mod worker;

pub use harness::main;
pub use profile::{Ability, Profile};
pub use report::{CaseReport, Failure, Outcome, Report};
pub use standard_fixture::write_fixture;
pub use suite::{Run, Suite};

/// Makes every conformance case a named test, for `cargo test` and nextest.
///
/// It defines `main`, so it fills a file of its own, such as `tests/conformance.rs`:
///
/// ```no_run
/// tf_plugin_host::conformance!();
/// ```
///
/// The built-in test harness cannot report a skip, so turn it off in `Cargo.toml`:
///
/// ```toml
/// [[test]]
/// name = "conformance"
/// harness = false
/// ```
///
/// It builds and tests the crate's own cdylib, unless the first argument names another `plugin`.
/// Every other argument calls the [`Suite`](crate::conformance::Suite) method of that name.
/// The values are evaluated in order, when the test runs. `Crate`, `Plugin`, `Profile` and
/// `Ability` are in scope.
///
/// ```no_run
/// tf_plugin_host::conformance!(profile = Profile::ReadOnly, env = ("DEMO_MODE", "fast"));
/// ```
#[macro_export]
macro_rules! conformance {
    (@set $suite:ident, env, $pair:expr) => {{
        let (name, value) = $pair;
        $suite.env(name, value)
    }};
    (@set $suite:ident, $setting:ident, $value:expr) => {
        $suite.$setting($value)
    };
    (plugin = $plugin:expr $(, $setting:ident = $value:expr)* $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            #[allow(unused_imports)]
            use $crate::{Crate, Plugin, conformance::{Ability, Profile}};
            let suite = $crate::conformance::Suite::new($plugin);
            $(let suite = $crate::conformance!(@set suite, $setting, $value);)*
            $crate::conformance::main([suite])
        }

        // Only the built-in harness sees this, and under it no case would run.
        #[test]
        fn conformance_needs_its_own_harness() {
            let _ = main;
            ::core::panic!(
                "add this to Cargo.toml:\n\n[[test]]\nname = {:?}\nharness = false\n",
                ::core::env!("CARGO_CRATE_NAME"),
            );
        }
    };
    ($($setting:ident = $value:expr),* $(,)?) => {
        $crate::conformance!(plugin = $crate::this_plugin!() $(, $setting = $value)*);
    };
}
