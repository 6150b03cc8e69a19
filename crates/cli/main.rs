//! The `ridgeline` command: argument parsing and wiring.

mod arguments;
mod commands;
mod runner;
mod serve;

use std::process::ExitCode;

use clap::Parser;

const GATE_FAILED: u8 = 1;
/// clap uses the same status for a usage error.
const ERROR: u8 = 2;

fn main() -> ExitCode {
    let cli = arguments::Cli::parse();
    // A panic must not exit with a status that a CI script could mistake for a verdict.
    match std::panic::catch_unwind(|| commands::run(cli)) {
        Ok(Ok(commands::Outcome::Passed)) => ExitCode::SUCCESS,
        Ok(Ok(commands::Outcome::GateFailed)) => GATE_FAILED.into(),
        Ok(Err(error)) => {
            eprintln!("error: {error:#}");
            ERROR.into()
        }
        Err(_) => ERROR.into(),
    }
}
