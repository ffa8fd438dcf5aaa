//! The `tf-plugin` command.

mod check;
mod features;
mod fixture;
mod new;
mod wheel;

use std::process::ExitCode;

use clap::Parser;

/// Create, check and package TensorFlow filesystem plugins.
#[derive(Parser)]
#[command(name = "tf-plugin", version)]
enum Command {
    New(new::Arguments),
    Check(check::Arguments),
    Fixture(fixture::Arguments),
    Wheel(wheel::Arguments),
}

/// The status for a command that could not run. clap uses it for wrong arguments too.
const CANNOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::New(arguments) => new::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Check(arguments) => check::run(arguments),
        Command::Fixture(arguments) => fixture::run(arguments).map(|()| ExitCode::SUCCESS),
        Command::Wheel(arguments) => wheel::run(arguments).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(CANNOT_RUN)
    })
}
