//! Runs a scenario: a Lua script that steers the players from outside their states.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure, Context, Result};
use archext::client::{Config, Mode};
use archext::server::{Group, Position};
use archext::{Name, Time};
use archext_lua::SharedSession;
use mlua::{BString, FromLuaMulti, IntoLuaMulti, Lua, MultiValue, Variadic};

use super::addons::{self, AddOn};
use super::console::Console;
use super::files::{folder_of, Script};
use super::guard::{compile, seconds, Guard, State};
use super::memory::Memory;
use super::value::Plain;
use super::{Bench, Server};

/// A scenario that waits in an endless loop uses hardly any processor time in one frame.
const MAX_LENGTH: Duration = Duration::from_secs(24 * 60 * 60);
/// Longer than the handshake and the negotiation can take together.
const MAX_JOIN: Duration = Duration::from_secs(60);

struct Director {
    bench: Bench<Memory>,
    guard: Rc<Guard>,
    folder: PathBuf,
    /// What ends the run without being the scenario's fault, such as a closed output.
    failure: Option<anyhow::Error>,
}

enum Action {
    Type(BString),
    Eval(BString),
    Reload,
    Quit,
    Drop,
    Move(Position),
    Join(Group, u64),
    Ban(bool),
    Lag(Duration),
    Stall(Duration),
}

pub(super) fn play(path: &Path, bench: Bench<Memory>) -> Result<()> {
    let script = Script::read(path)?;
    let guard = Guard::new(Console::new("scenario", &bench.report), bench.watchdog.clone());
    let folder = folder_of(path).into();
    let director =
        Rc::new(RefCell::new(Director { bench, guard: Rc::clone(&guard), folder, failure: None }));
    guard.run(Time::ZERO, || {
        let state = guard.new_state(Time::ZERO)?;
        define_host(&state, &director)?;
        state.run_own(include_str!("lua/scenario.lua"))?;
        match compile(&state.lua, &script) {
            Ok(scenario) => state.call("protect", scenario)?,
            Err(problem) => guard.console.error(problem.as_bytes(), &[]),
        }
        Ok(())
    });
    let director = &mut *director.borrow_mut();
    director.failure.take().map_or(Ok(()), Err)?;
    director.bench.finish(false)?;
    ensure!(!director.bench.players.is_empty(), "nobody joined; a scenario starts with join(name)");
    Ok(())
}

/// The class `ScenarioHost`. Values are made in the scenario's state only once the director is no
/// longer borrowed, since making one may run a finaliser.
fn define_host(state: &State, director: &Rc<RefCell<Director>>) -> mlua::Result<()> {
    type Options = (String, Option<String>, Option<Vec<PathBuf>>, bool);
    state.define("join", director, |director, _, (name, lang, paths, classic): Options| {
        Outcome(director.borrow_mut().join(&name, lang, paths, classic).map(|()| Vec::new()))
    })?;
    state.define("wait", director, |director, _, span: f64| {
        Outcome(director.borrow_mut().wait(Duration::from_secs_f64(span)).map(|()| Vec::new()))
    })?;
    state.define("act", director, |director, _, (name, action): (String, Action)| {
        Outcome(director.borrow_mut().act(&name, action))
    })?;
    state.define("now", director, |director, _, ()| seconds(director.borrow().bench.now.into()))?;
    state.define("expect", director, |director, _, ()| {
        director.borrow().bench.report.has_substance.set(true);
    })
}

impl Director {
    fn join(
        &mut self,
        name: &str,
        lang: Option<String>,
        paths: Option<Vec<PathBuf>>,
        classic: bool,
    ) -> Result<()> {
        let name: Name = name.trim_ascii().parse()?;
        let mut config = Config::default();
        config.extensions = !classic;
        config.language = lang.map(|code| code.parse()).transpose()?.or(self.bench.lang);
        let addons = paths.map(|paths| self.read_addons(paths)).transpose()?;

        let (now, bench) = (self.bench.now, &mut self.bench);
        let mut player = bench.new_player(name, config, addons)?;
        let place = match bench.players.iter().position(|player| player.name == name) {
            Some(place) => {
                let old = &mut bench.players[place];
                let is_offline = old.line.with_session(|session| session.mode()) == Mode::Offline;
                ensure!(is_offline, "{name} has joined already; call quit or drop first");
                old.log_out(now.into());
                old.take_events();
                player.profile.saved.swap(&old.profile.saved);
                std::mem::swap(old, &mut player);
                place
            }
            None => {
                bench.players.push(player);
                bench.players.len() - 1
            }
        };
        bench.server.connect(place, &bench.players[place]);
        self.settle()?;
        while !self.bench.server.can_enter(&self.bench.players[place]) {
            ensure!(self.bench.now < now + MAX_JOIN, "{name} cannot enter the world");
            self.run_frame()?;
        }
        self.bench.server.enter(&self.bench.players[place])?;
        self.bench.players[place].log_in(self.bench.now.into());
        Ok(())
    }

    /// A path is taken from the scenario's folder if it exists there, and else as a command's is.
    fn read_addons(&self, paths: Vec<PathBuf>) -> Result<Rc<[AddOn]>> {
        let find = |path| Some(self.folder.join(&path)).filter(|it| it.exists()).unwrap_or(path);
        addons::read(&Vec::from_iter(paths.into_iter().map(find)))
    }

    fn wait(&mut self, span: Duration) -> Result<()> {
        let end = self.bench.now + span;
        ensure!(end <= MAX_LENGTH, "a scenario cannot last over 24 virtual hours");
        // A frame's time is rounded to nanoseconds, which must not cost a frame more.
        while self.bench.now + Duration::from_nanos(10) < end {
            self.run_frame()?;
        }
        Ok(())
    }

    fn act(&mut self, name: &str, action: Action) -> Result<Vec<Plain>> {
        let name: Name = name.trim_ascii().parse()?;
        let place = self.bench.players.iter().position(|player| player.name == name);
        let place = place.with_context(|| format!("{name} has not joined"))?;
        // What was sent before a change of the world goes out before it. A stall takes it along.
        if !matches!(action, Action::Eval(_) | Action::Type(_) | Action::Lag(_) | Action::Stall(_))
        {
            self.settle()?;
        }
        let Bench { server, players, now, report, .. } = &mut self.bench;
        let (player, now) = (&mut players[place], Time::from(*now));
        match action {
            Action::Eval(expression) => {
                report.has_substance.set(true);
                return player.eval(now, &expression);
            }
            Action::Type(line) => player.type_line(now, &line)?,
            Action::Reload | Action::Quit if !player.is_logged_in() => {
                bail!("{name} has logged out")
            }
            Action::Reload => player.reload(now),
            Action::Quit => {
                player.log_out(now);
                self.settle()?;
                self.bench.server.close(&self.bench.players[place]);
                self.settle()?;
            }
            Action::Drop => {
                server.disconnect(name);
                self.settle()?;
            }
            Action::Move(position) => server.move_to(name, position)?,
            Action::Join(group, number) => {
                server.set_group(player, group, Some(number).filter(|&number| number != 0))?;
            }
            Action::Ban(is_banned) => server.set_banned(name, is_banned)?,
            Action::Lag(lag) => server.set_lag(name, lag),
            Action::Stall(span) => server.stall(name, span),
        }
        Ok(Vec::new())
    }

    /// Carries what can move without time passing.
    fn settle(&mut self) -> Result<()> {
        let Bench { server, players, now, .. } = &mut self.bench;
        server.advance(players, *now).map(drop)
    }

    fn run_frame(&mut self) -> Result<()> {
        if let Err(failure) = self.bench.run_frame(Duration::MAX) {
            self.bench.report.is_ending.set(true);
            self.failure = Some(failure);
        }
        self.guard.start_frame(self.bench.now.into());
        self.failure.as_ref().map_or(Ok(()), |failure| Err(anyhow!("{failure}")))
    }
}

/// An action's name and its arguments, which `scenario.lua` has checked.
impl FromLuaMulti for Action {
    fn from_lua_multi(values: MultiValue, lua: &Lua) -> mlua::Result<Self> {
        let (name, arguments): (String, MultiValue) = lua.unpack_multi(values)?;
        Ok(match name.as_str() {
            "type" => Self::Type(lua.unpack_multi(arguments)?),
            "eval" => Self::Eval(lua.unpack_multi(arguments)?),
            "reload" => Self::Reload,
            "quit" => Self::Quit,
            "drop" => Self::Drop,
            "move" => lua.unpack_multi(arguments).map(|(x, z)| Self::Move(Position { x, z }))?,
            "party" => Self::Join(Group::Party, lua.unpack_multi(arguments)?),
            "guild" => Self::Join(Group::Guild, lua.unpack_multi(arguments)?),
            "ban" => Self::Ban(lua.unpack_multi(arguments)?),
            "lag" => Self::Lag(Duration::from_secs_f64(lua.unpack_multi(arguments)?)),
            "stall" => Self::Stall(Duration::from_secs_f64(lua.unpack_multi(arguments)?)),
            _ => return Err(mlua::Error::runtime(format!("there is no action {name}"))),
        })
    }
}

/// In Lua, `true` and the values, or `false` and the cause.
struct Outcome(Result<Vec<Plain>>);

impl IntoLuaMulti for Outcome {
    fn into_lua_multi(self, lua: &Lua) -> mlua::Result<MultiValue> {
        match self.0 {
            Ok(values) => (true, Variadic::from_iter(values)).into_lua_multi(lua),
            Err(cause) => (false, format!("{cause:#}")).into_lua_multi(lua),
        }
    }
}
