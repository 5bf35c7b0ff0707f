//! The `archext` command.

mod sim;

use std::process::ExitCode;

use clap::Parser;

/// Tools for the ArchLord 0xAC extension protocol.
#[derive(Parser)]
#[command(name = "archext", version)]
enum Command {
    Sim(sim::Args),
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Sim(args) => sim::run(&args),
    }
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
