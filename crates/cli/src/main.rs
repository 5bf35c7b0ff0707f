//! The `archext` command.

mod control;
mod decode_command;
mod inputs;
mod login;
mod serve;
mod sim;
mod socket;

use std::process::ExitCode;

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
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Sim(args) => sim::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Login(args) => login::run(args),
        Command::Decode(args) => decode_command::run(args),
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
