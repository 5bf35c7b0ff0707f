//! `archext addon`: a test bench for AddOn authors.
//!
//! Each `player` has a Lua state, in which `client.lua` plays the game client and `sandbox.lua`
//! narrows the standard library. A `guard` stops AddOns that run away, and the `watchdog` ends the
//! process for the few that cannot be stopped. The server is in `memory`, or `remote`.

mod console;
mod guard;
mod memory;
mod player;
mod remote;
mod watchdog;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{bail, Context, Result};
use archext::client::Config;
use archext::{Language, Name, Time};

use crate::inputs::{self, Inputs};
use crate::{output, seconds};
use memory::Memory;
use player::{Player, Script};
use remote::Remote;
use watchdog::Watchdog;

const FRAMES_PER_SECOND: u32 = 60;

/// Run AddOns for a few players, and print what they print
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The Lua files, which each player loads in this order
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A player's name; give it once for each player
    #[arg(long = "player", value_name = "NAME", default_values = ["Alice", "Bob"])]
    #[arg(value_parser = |name: &str| name.trim_ascii().parse::<Name>())]
    players: Vec<Name>,
    /// How long to run: virtual seconds, or real ones with --server
    #[arg(long, value_name = "N", default_value = "10")]
    #[arg(value_parser = seconds::from_zero, allow_negative_numbers = true)]
    seconds: Duration,
    /// The language that the players wish for
    #[arg(long, value_name = "CODE")]
    lang: Option<Language>,
    /// The world port of an `archext serve`, in place of the in-memory server
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "Inputs")]
    server: Option<String>,
    #[command(flatten, next_help_heading = "The in-memory server")]
    inputs: Inputs,
}

/// A server, the way to it, and the clock.
trait Network {
    /// Returns once the player has negotiated and is in the world, in the party and in the guild.
    fn join(&mut self, player: &mut Player) -> Result<()>;

    /// Carries the players' traffic until the run is `until` old, and tells how old it really is.
    fn advance(&mut self, players: &mut [Player], until: Duration) -> Duration;
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let read = |path: &PathBuf| inputs::read(path, |source| Ok(Script::new(path, source)));
    let scripts: Rc<[Script]> = args.files.iter().map(read).collect::<Result<_>>()?;
    let mut names = BTreeSet::new();
    if let Some(name) = args.players.iter().find(|&name| !names.insert(name)) {
        bail!("two players are called {name}");
    }
    let mut network: Box<dyn Network> = match &args.server {
        Some(address) => Box::new(Remote::new(address)),
        None => Box::new(Memory::new(args.inputs.load(output::warn)?)),
    };

    let mut config = Config::default();
    config.language = args.lang;
    let watchdog = Watchdog::start();
    let mut players = Vec::new();
    for &name in &args.players {
        let mut player = Player::new(name, config.clone(), Rc::clone(&scripts), watchdog.clone());
        network.join(&mut player).with_context(|| format!("{name} cannot enter the world"))?;
        players.push(player);
    }
    let played = play(&mut *network, &mut players, args.seconds);

    // An error counts even if the output was closed after it.
    match players.iter().map(|player| player.console.errors()).sum::<u64>() {
        0 => played,
        1 => bail!("the run had 1 error"),
        errors => bail!("the run had {errors} errors"),
    }
}

fn play(network: &mut dyn Network, players: &mut [Player], length: Duration) -> Result<()> {
    players.iter_mut().for_each(|player| player.load(Time::ZERO));
    for frame in 0.. {
        let due = Duration::from_secs(frame) / FRAMES_PER_SECOND;
        let now = network.advance(players, due.min(length));
        for player in &mut *players {
            player.run_frame(now.into());
            player.console.check_output()?;
        }
        if now >= length {
            break;
        }
    }
    // What the last frame queued still reaches other clients of a sandbox.
    network.advance(players, length);
    players.iter().for_each(Player::warn_of_unsent);
    Ok(())
}
