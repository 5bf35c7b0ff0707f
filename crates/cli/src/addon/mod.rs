//! `archext addon`: a test bench for AddOn authors.
//!
//! `addons` and `files` read what was named. Each `player` has an `interface`: a Lua state in which
//! the files of `lua/` play the game client. A `guard` and the `watchdog` end the run when a script
//! runs away. The server is in `memory`, where a `scenario` can steer the players, or `remote`.

mod addons;
mod console;
mod files;
mod guard;
mod interface;
mod line;
mod memory;
mod player;
mod remote;
mod scenario;
mod value;
mod watchdog;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{bail, Result};
use archext::client::Config;
use archext::{Language, Name, Time};

use crate::inputs::Inputs;
use crate::{output, seconds};
use addons::AddOn;
use console::{Console, Report};
use line::Line;
use memory::{Kind, Memory};
use player::Player;
use remote::Remote;
use watchdog::Watchdog;

const FRAMES_PER_SECOND: u32 = 60;

/// Run AddOns for a few players, and print what they print
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// An AddOn's folder, a folder of AddOns, or a .toc, .xml or .lua file; they load in this order
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A Lua script that has the players join, type, reload, lag and leave
    #[arg(long, value_name = "FILE", conflicts_with_all = ["players", "seconds"])]
    scenario: Option<PathBuf>,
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
    /// The seconds of processor time that one player may take in one frame, before the run ends
    #[arg(long, value_name = "N", default_value = "30")]
    #[arg(value_parser = seconds::above_zero, allow_negative_numbers = true)]
    script_timeout: Duration,
    /// The world port of an `archext serve`, in place of the in-memory server
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["Inputs", "Kind", "scenario"])]
    server: Option<String>,
    #[command(flatten, next_help_heading = "The in-memory server")]
    kind: Kind,
    #[command(flatten)]
    inputs: Inputs,
}

/// A server, the way to it, and the clock.
trait Server {
    /// The way to it for one more player.
    fn new_line(&mut self, config: Config) -> Result<Line>;

    /// Returns once the players have negotiated and are in the world, in one party and one guild.
    fn join(&mut self, players: &mut [Player]) -> Result<()>;

    /// Carries the players' traffic until the run is `until` old, and tells how old it really is.
    fn advance(&mut self, players: &mut [Player], until: Duration) -> Result<Duration>;
}

/// The players, their server and their frames.
struct Bench<S> {
    server: S,
    players: Vec<Player>,
    addons: Rc<[AddOn]>,
    lang: Option<Language>,
    report: Rc<Report>,
    watchdog: Watchdog,
    /// How many frames have followed the one at time 0.
    frames: u64,
    now: Duration,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (addons, report) = (addons::read(&args.paths)?, Rc::<Report>::default());
    let played = if let Some(address) = &args.server {
        Bench::new(Remote::new(address), args, &addons, &report).play(args)
    } else {
        let memory = Memory::new(args.inputs.load(output::warn)?, args.kind, &report);
        let bench = Bench::new(memory, args, &addons, &report);
        match &args.scenario {
            Some(path) => scenario::play(path, bench),
            None => bench.play(args),
        }
    };
    // An error counts even if the output was closed after it.
    report.check_errors()?;
    played?;

    const IDLE: &str = "no AddOn printed or sent anything, and nothing was checked; \
                        a --scenario can type commands and look at the players' state";
    if !report.has_substance.get() {
        // Loose files may be plain tests, which say nothing when they pass.
        if args.scenario.is_some() || addons.iter().any(|addon| !addon.is_loose) {
            bail!(IDLE);
        }
        output::warn(IDLE);
    }
    Ok(())
}

impl<S: Server> Bench<S> {
    fn new(server: S, args: &Args, addons: &Rc<[AddOn]>, report: &Rc<Report>) -> Self {
        Self {
            server,
            players: Vec::new(),
            addons: Rc::clone(addons),
            lang: args.lang,
            report: Rc::clone(report),
            watchdog: Watchdog::start(args.script_timeout),
            frames: 0,
            now: Duration::ZERO,
        }
    }

    /// With the command's AddOns, unless it is given others.
    fn new_player(
        &mut self,
        name: Name,
        config: Config,
        addons: Option<Rc<[AddOn]>>,
    ) -> Result<Player> {
        let addons = addons.unwrap_or_else(|| Rc::clone(&self.addons));
        let console = Console::new(&name.to_utf8(), &self.report);
        let (wish, line) = (config.language, self.server.new_line(config)?);
        Ok(Player::new(name, wish, line, addons, console, self.watchdog.clone()))
    }

    /// A run without a scenario: everybody is in the world before the first AddOn loads.
    fn play(mut self, args: &Args) -> Result<()> {
        let mut names = BTreeSet::new();
        if let Some(name) = args.players.iter().find(|&name| !names.insert(name)) {
            bail!("two players are called {name}");
        }
        let mut config = Config::default();
        config.language = self.lang;
        self.players = args
            .players
            .iter()
            .map(|&name| self.new_player(name, config.clone(), None))
            .collect::<Result<_>>()?;
        self.server.join(&mut self.players)?;
        self.players.iter_mut().for_each(|player| player.log_in(Time::ZERO));
        self.run_frame_at(Duration::ZERO)?;
        while self.now < args.seconds {
            self.run_frame(args.seconds)?;
        }
        self.finish(true)
    }

    /// Runs the next frame, early if the run ends before it is due.
    fn run_frame(&mut self, end: Duration) -> Result<()> {
        self.frames += 1;
        self.run_frame_at(end.min(Duration::from_secs(self.frames) / FRAMES_PER_SECOND))
    }

    fn run_frame_at(&mut self, due: Duration) -> Result<()> {
        self.now = self.server.advance(&mut self.players, due)?;
        self.players.iter_mut().for_each(|player| player.run_frame(self.now.into()));
        Ok(self.report.check_output()?)
    }

    fn finish(&mut self, warns_of_timers: bool) -> Result<()> {
        // What the last frame queued still reaches the server.
        self.server.advance(&mut self.players, self.now)?;
        self.players.iter_mut().for_each(|player| player.finish(self.now.into(), warns_of_timers));
        Ok(self.report.check_output()?)
    }
}
