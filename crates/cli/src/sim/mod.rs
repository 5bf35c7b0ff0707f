//! `archext sim`: the scenarios of §10, in memory and on a virtual clock.

mod addon;
mod lang;
mod stage;
mod words;

use std::io::Write;

use crate::output::Stdout;

/// Play the specification's scenarios in memory, and check every step
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The scenario to play; both if none is named
    scenario: Option<Scenario>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Scenario {
    /// AddOn messages: channels, refusals, pacing, classic peers
    Addon,
    /// Languages, localised texts and the tables fingerprint
    Lang,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let trace = &mut Stdout;
    if args.scenario != Some(Scenario::Lang) {
        addon::play(trace)?;
    }
    if args.scenario != Some(Scenario::Addon) {
        lang::play(trace)?;
    }
    Ok(writeln!(trace, "\nEvery step gave the expected result.")?)
}
