//! The `archext` command. It is a library only for its own binary, tests, benchmarks and fuzz
//! target, and has no stable API.

mod addon;
#[doc(hidden)]
pub mod control;
mod decode;
mod escape;
mod inputs;
mod login;
mod output;
mod seconds;
mod serve;
mod sim;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[doc(hidden)]
pub use decode::decode;

const WRONG_ARGUMENTS: u8 = 2;

/// Tools for the ArchLord 0xAC extension protocol.
#[derive(Parser)]
#[command(name = "archext", version, arg_required_else_help = false)]
enum Command {
    Sim(sim::Args),
    /// Run a sandbox server for developing clients and AddOns
    Serve(serve::Args),
    Login(login::Args),
    Decode(decode::Args),
    Addon(addon::Args),
}

/// Runs the command that the process's arguments name.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let outcome = match Command::try_parse() {
        Ok(command) => run(command),
        Err(misuse) if misuse.use_stderr() => {
            output::error(in_one_line(&misuse));
            return WRONG_ARGUMENTS.into();
        }
        Err(help) => write!(output::Stdout, "{help}").map_err(Into::into),
    };
    match outcome {
        // With a closed output, a reader such as `head` has seen enough.
        Err(error) if !output::is_closed(&error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Sim(args) => sim::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Login(args) => login::run(args),
        Command::Decode(args) => decode::run(args),
        Command::Addon(args) => addon::run(&args),
    }
}

/// The cause and any tips, without the usage that clap puts after them.
fn in_one_line(misuse: &clap::Error) -> String {
    let message = misuse.to_string();
    let paragraphs = message.trim_start_matches("error: ").split("\n\n");
    let told = paragraphs.filter(|it| !it.starts_with("Usage:") && !it.starts_with("For more"));
    let join = |paragraph: &str| paragraph.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    told.map(join).collect::<Vec<_>>().join("; ")
}
