//! The `archext` command.

use std::process::ExitCode;

use clap::Parser;

/// Tools for the ArchLord 0xAC extension protocol.
#[derive(Parser)]
#[command(name = "archext", version)]
enum Command {}

fn run(command: Command) -> anyhow::Result<()> {
    match command {}
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
