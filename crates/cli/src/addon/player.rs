//! One player: a connection, and a Lua state that lasts until the next `ReloadUI`.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use archext::client::{Config, Connection, Event};
use archext::{Name, Time};
use mlua::{BorrowedBytes, ChunkMode, Function, Lua, LuaOptions, MultiValue, StdLib, Table};

use super::console::Console;
use super::guard::{describe, Guard, OWN_CHUNK};
use super::watchdog::Watchdog;
use super::FRAMES_PER_SECOND;
use crate::output;

/// So many reloads, each within `QUICK_RELOAD` of the last load, are a loop.
const MAX_QUICK_RELOADS: u32 = 10;
const QUICK_RELOAD: Duration = Duration::from_millis(250);

type Binding = archext_lua::Binding<Rc<RefCell<Connection>>>;

pub(super) struct Script {
    /// Lua takes a name that starts with `@` for a file's.
    chunk_name: String,
    stem: String,
    source: String,
}

impl Script {
    pub(super) fn new(path: &Path, source: &str) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { chunk_name: format!("@{}", path.display()), stem, source: source.into() }
    }
}

pub(super) struct Player {
    pub(super) name: Name,
    pub(super) connection: Rc<RefCell<Connection>>,
    /// The connection's events since the last frame.
    pub(super) inbox: Vec<Event>,
    pub(super) console: Rc<Console>,
    scripts: Rc<[Script]>,
    guard: Rc<Guard>,
    /// `None` before the first load, and once the AddOns are given up on.
    interface: Option<Interface>,
    quick_reloads: u32,
}

struct Interface {
    /// What `client.lua` gives.
    client: Table,
    binding: Binding,
    lua: Lua,
    loaded: Time,
}

impl Player {
    pub(super) fn new(name: Name, config: Config, scripts: Rc<[Script]>, watch: Watchdog) -> Self {
        let console = Rc::new(Console::new(name));
        Self {
            name,
            connection: Rc::new(RefCell::new(Connection::new(config))),
            inbox: Vec::new(),
            guard: Rc::new(Guard::new(Rc::clone(&console), watch)),
            console,
            scripts,
            interface: None,
            quick_reloads: 0,
        }
    }

    /// Loads the files into a new Lua state.
    pub(super) fn load(&mut self, now: Time) {
        let binding = self.interface.take().map(|old| old.binding);
        match self.new_interface(binding, now) {
            Ok(interface) => self.run_scripts(interface),
            Err(error) => self.console.error(describe(&error).as_bytes()),
        }
    }

    pub(super) fn run_frame(&mut self, now: Time) {
        let events = self.inbox.drain(..);
        self.interface.take_if(|_| self.guard.has_given_up());
        let Some(interface) = &mut self.interface else { return };
        events.for_each(|event| interface.binding.handle_event(&event));
        self.guard.renew_budget();
        match interface.run_frame(now) {
            Ok(None) => {}
            Ok(Some(place)) => {
                let is_quick = now - interface.loaded < QUICK_RELOAD;
                self.quick_reloads = if is_quick { self.quick_reloads + 1 } else { 0 };
                self.reload(now, &place);
            }
            // Memory is so full that the bench's own Lua cannot run.
            Err(error) => self.guard.count_stop(&describe(&error)),
        }
    }

    pub(super) fn warn_of_unsent(&self) {
        let count = match self.connection.borrow().session().pending_messages() {
            0 => return,
            1 => "1 message".into(),
            count => format!("{count} messages"),
        };
        let text = format!("the run ended with {count} still queued; try more --seconds");
        output::warn(self.console.line(text.as_bytes()));
    }

    fn reload(&mut self, now: Time, place: &str) {
        if self.quick_reloads <= MAX_QUICK_RELOADS {
            return self.load(now);
        }
        self.console.error(format!("{place}: AddOns unloaded in a ReloadUI loop").as_bytes());
        self.interface = None;
    }

    fn run_scripts(&mut self, interface: Interface) {
        for script in &*self.scripts {
            self.guard.renew_budget();
            let chunk = interface.lua.load(&script.source).set_name(&script.chunk_name);
            let run = |file| interface.call::<()>("run", (file, self.scripts[0].stem.as_str()));
            if let Err(error) = chunk.set_mode(ChunkMode::Text).into_function().and_then(run) {
                let (file, error) = (script.chunk_name.trim_start_matches('@'), describe(&error));
                // A syntax error starts with its file and line already.
                let error = if error.contains(": ") { error } else { format!("{file}: {error}") };
                self.console.error(error.as_bytes());
            }
        }
        self.interface = Some(interface);
    }

    fn new_interface(&self, binding: Option<Binding>, now: Time) -> mlua::Result<Interface> {
        let libraries =
            StdLib::COROUTINE | StdLib::MATH | StdLib::STRING | StdLib::TABLE | StdLib::UTF8;
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        self.guard.attach(&lua)?;
        let binding = match binding {
            Some(mut binding) => binding.reload(&lua, || ()).map(|()| binding)?,
            None => Binding::install(&lua, Rc::clone(&self.connection), || ())?,
        };
        let host = self.host(&lua, now)?;
        let own = |source: &'static str| lua.load(source).set_name(format!("={OWN_CHUNK}"));
        let sandbox: Table = own(include_str!("sandbox.lua")).call(&host)?;
        let client = own(include_str!("client.lua")).call((host, sandbox))?;
        Ok(Interface { client, binding, lua, loaded: now })
    }

    /// The class `Host` of `sandbox.lua`.
    fn host(&self, lua: &Lua, now: Time) -> mlua::Result<Table> {
        let host = lua.create_table()?;
        host.set("player", self.name.to_utf8())?;
        host.set("now", seconds(now))?;
        host.set("framerate", FRAMES_PER_SECOND)?;

        type WithText = fn(&Guard, &Lua, &[u8]);
        let stop: WithText = |guard, lua, cause| guard.stop(lua, &String::from_utf8_lossy(cause));
        for (name, method) in [("stop", stop), ("print", Guard::print), ("report", Guard::report)] {
            let guard = Rc::clone(&self.guard);
            let function = move |lua: &Lua, text: BorrowedBytes<'_>| {
                method(&guard, lua, &text);
                Ok(())
            };
            host.set(name, lua.create_function(function)?)?;
        }
        let guard = Rc::clone(&self.guard);
        host.set("isStopping", lua.create_function(move |_, ()| Ok(guard.is_stopping()))?)?;
        let guard = Rc::clone(&self.guard);
        host.set("place", lua.create_function(move |lua, ()| Ok(guard.place(lua)))?)?;
        let guard = Rc::clone(&self.guard);
        let call = move |lua: &Lua, (entry, function, rest): (Function, Function, MultiValue)| {
            Ok(guard.call(lua, entry, &function, rest))
        };
        host.set("call", lua.create_function(call)?)?;
        Ok(host)
    }
}

impl Interface {
    /// Gives the file and line that asked for a reload, if any did.
    fn run_frame(&mut self, now: Time) -> mlua::Result<Option<String>> {
        self.call::<()>("setTime", seconds(now))?;
        while let Some(event) = self.binding.poll_event()? {
            self.call::<()>("fire", event)?;
        }
        self.call("update", ())
    }

    fn call<R: mlua::FromLuaMulti>(
        &self,
        name: &str,
        arguments: impl mlua::IntoLuaMulti,
    ) -> mlua::Result<R> {
        self.client.get::<Function>(name)?.call(arguments)
    }
}

fn seconds(time: Time) -> f64 {
    time.since_origin().as_secs_f64()
}
