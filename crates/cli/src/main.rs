//! The `archext` command.

mod addon;
mod control;
mod decode_command;
mod inputs;
mod login;
mod serve;
mod sim;
mod socket;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::Parser;

/// Tools for the ArchLord 0xAC extension protocol.
#[derive(Parser)]
#[command(name = "archext", version)]
enum Command {
    Sim(sim::Args),
    /// Run a sandbox server for developing clients and AddOns
    Serve(serve::Args),
    Login(login::Args),
    Decode(decode_command::Args),
    Addon(addon::Args),
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Sim(args) => sim::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Login(args) => login::run(args),
        Command::Decode(args) => decode_command::run(args),
        Command::Addon(args) => addon::run(&args),
    }
}

/// A bad value is told in one line, like any other error. The rest keep clap's usage and hints.
fn parse() -> anyhow::Result<Command> {
    Command::try_parse().map_err(|error| {
        if error.kind() != ErrorKind::ValueValidation {
            error.exit();
        }
        let message = error.to_string();
        let line = message.lines().next().unwrap_or_default();
        anyhow::anyhow!("{}", line.trim_start_matches("error: "))
    })
}

fn main() -> ExitCode {
    match parse().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
