//! A Lua state that reports its scripts' errors, and ends the run when one of them runs away.

use std::cell::{Cell, RefCell};
use std::process;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use archext::Time;
use mlua::{BorrowedBytes, ChunkMode, FromLuaMulti, Function, HookTriggers, IntoLuaMulti, Lua};
use mlua::{LuaOptions, Result, StdLib, Table, VmState};

use super::console::Console;
use super::files::Script;
use super::watchdog::{Meter, Watchdog};

/// For one state in one frame.
const MAX_OUTPUT: usize = 16 << 20;
/// What a line costs beside its text, so that empty ones run out too.
const LINE_COST: usize = 64;
const MAX_MEMORY: usize = 256 << 20;
const INSTRUCTIONS_PER_HOOK: u32 = 1000;
const TRACEBACK_DEPTH: usize = 32;
/// The name under which the bench's own Lua is loaded.
const OWN_CHUNK: &str = "(bench)";

/// The limits of one player, or of the scenario.
pub(super) struct Guard {
    pub(super) console: Console,
    watchdog: Watchdog,
    meter: Arc<Meter>,
    output: Cell<usize>,
    /// The frame that `meter` and `output` count for.
    frame: Cell<Time>,
    /// Where to blame an error that leaves no stack: the function that was last entered.
    entered: RefCell<String>,
}

/// A state with `lua/sandbox.lua` in it.
pub(super) struct State {
    /// The class `Host`, to which the state's owner adds its own functions.
    pub(super) host: Table,
    /// The class `Bench`.
    pub(super) bench: Table,
    pub(super) lua: Lua,
}

impl Guard {
    pub(super) fn new(console: Console, watchdog: Watchdog) -> Rc<Self> {
        let (meter, output, frame, entered) = Default::default();
        Rc::new(Self { console, watchdog, meter, output, frame, entered })
    }

    pub(super) fn new_state(self: &Rc<Self>, now: Time) -> Result<State> {
        let libraries = StdLib::COROUTINE | StdLib::MATH | StdLib::OS | StdLib::STRING;
        let lua = Lua::new_with(libraries | StdLib::TABLE | StdLib::UTF8, LuaOptions::new())?;
        lua.set_memory_limit(MAX_MEMORY)?;
        let guard = Rc::clone(self);
        let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_HOOK);
        lua.set_global_hook(triggers, move |lua, _| match guard.watchdog.overdue(&guard.meter) {
            Some(cause) => guard.abort(lua, &cause),
            None => Ok(VmState::Continue),
        })?;
        // An error in a finaliser comes only here, in pieces.
        let (console, pieces) = (self.console.clone(), RefCell::new(String::new()));
        lua.set_warning_function(move |_, piece, has_more| {
            pieces.borrow_mut().push_str(piece);
            if !has_more {
                console.error(pieces.take().as_bytes(), &[]);
            }
            Ok(())
        });

        let state = State { host: lua.create_table()?, bench: lua.create_table()?, lua };
        state.host.set("label", &*self.console.label)?;
        type Text = BorrowedBytes<'static>;
        state.define("print", self, |guard, lua, text: Text| {
            guard.count_output(lua, &text);
            guard.console.print(&text);
        })?;
        state.define("report", self, |guard, lua, text: Text| guard.report(lua, &text))?;
        state.define("fail", self, |guard, _, text: Text| guard.console.error(&text, &[]))?;
        state.define("warn", self, |guard, lua, (topic, text): (Text, Text)| {
            guard.console.warn(&topic, &[guard.place(lua).as_bytes(), b": ", &text].concat());
        })?;
        state.define("place", self, |guard, lua, ()| guard.place(lua))?;
        state.define("enter", self, |guard, _, function: Function| guard.enter(&function))?;
        state.define("abort", self, |guard, lua, cause: String| -> () {
            guard.abort(lua, &cause)
        })?;
        state.run_own(include_str!("lua/sandbox.lua"))?;
        state.call::<()>("start", seconds(now))?;
        Ok(state)
    }

    /// Runs Lua within the limits of the frame at `now`.
    pub(super) fn run<T>(&self, now: Time, run: impl FnOnce() -> Result<T>) -> T {
        self.start_frame(now);
        // Scripts' errors are caught in Lua, so this one has struck the bench's own code.
        self.watchdog.watch(&self.meter, run).unwrap_or_else(|error| {
            self.console
                .error(format!("{}: {}", self.entered.borrow(), describe(&error)).as_bytes(), &[]);
            process::exit(1)
        })
    }

    pub(super) fn start_frame(&self, now: Time) {
        if self.frame.replace(now) != now {
            self.output.set(0);
            *self.meter.spent.lock() = Duration::ZERO;
        }
    }

    fn enter(&self, function: &Function) {
        let info = function.info();
        let file = info.short_src.unwrap_or_default();
        let place = match info.line_defined {
            Some(line @ 1..) => format!("{file}:{line}"),
            _ => file,
        };
        *self.meter.suspect.lock() = self.console.line(place.as_bytes());
        self.entered.replace(place);
    }

    /// The file and line of the script that is running.
    fn place(&self, lua: &Lua) -> String {
        calls(lua).next().map_or_else(|| self.entered.borrow().clone(), |call| call.place())
    }

    /// Prints an error, under the file and line from which it came if it does not name them itself.
    fn report(&self, lua: &Lua, message: &[u8]) {
        self.count_output(lua, message);
        let names_a_file = calls(lua).any(|Call { file, .. }| {
            message.strip_prefix(file.as_bytes()).is_some_and(|rest| rest.starts_with(b":"))
        });
        let place = if names_a_file { String::new() } else { self.place(lua) + ": " };
        self.console.error(&[place.as_bytes(), message].concat(), &traceback(lua));
    }

    fn count_output(&self, lua: &Lua, text: &[u8]) {
        self.output.set(self.output.get().saturating_add(text.len() + LINE_COST));
        if self.output.get() > MAX_OUTPUT {
            self.abort(lua, "script printed too much");
        }
    }

    /// A Lua error would not do, since a script can catch it and go on.
    fn abort(&self, lua: &Lua, cause: &str) -> ! {
        self.console.error(format!("{}: {cause}", self.place(lua)).as_bytes(), &traceback(lua));
        process::exit(1)
    }
}

impl State {
    /// Adds a function to `host`, with its own handle to `context`.
    pub(super) fn define<C: ?Sized + 'static, A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        name: &str,
        context: &Rc<C>,
        function: impl Fn(&C, &Lua, A) -> R + 'static,
    ) -> Result<()> {
        let context = Rc::clone(context);
        let function = move |lua: &Lua, arguments| Ok(function(&context, lua, arguments));
        self.host.set(name, self.lua.create_function(function)?)
    }

    /// Runs one of the bench's own Lua files.
    pub(super) fn run_own(&self, source: &'static str) -> Result<()> {
        self.lua.load(source).set_name(format!("={OWN_CHUNK}")).call((&self.host, &self.bench))
    }

    /// Calls a function of `bench`.
    pub(super) fn call<R: FromLuaMulti>(
        &self,
        name: &str,
        arguments: impl IntoLuaMulti,
    ) -> Result<R> {
        self.bench.get::<Function>(name)?.call(arguments)
    }
}

/// A script as a function, or its error with the file's name.
pub(super) fn compile(lua: &Lua, script: &Script) -> std::result::Result<Function, String> {
    let Script { name, source } = script;
    let chunk = lua.load(&source[..]).set_name(format!("@{name}")).set_mode(ChunkMode::Text);
    chunk.into_function().map_err(|error| match describe(&error) {
        // A syntax error starts with its file and line already.
        error if error.contains(": ") => error,
        error => format!("{name}: {error}"),
    })
}

pub(super) fn seconds(time: Time) -> f64 {
    time.since_origin().as_secs_f64()
}

/// An error's own words, without mlua's heading or a traceback.
fn describe(error: &mlua::Error) -> String {
    match error {
        mlua::Error::SyntaxError { message, .. } | mlua::Error::MemoryError(message) => {
            message.clone()
        }
        other => other.to_string().lines().take(1).collect(),
    }
}

/// A script's function that is on the stack.
struct Call {
    file: String,
    line: usize,
    name: Option<String>,
}

impl Call {
    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// Innermost first, and without the bench's own.
fn calls(lua: &Lua) -> impl Iterator<Item = Call> + '_ {
    let call = |frame: &mlua::Debug<'_>| {
        let file = frame.source().short_src.filter(|file| file != OWN_CHUNK)?.into_owned();
        Some(Call { file, line: frame.current_line()?, name: frame.names().name.map(Into::into) })
    };
    (0..TRACEBACK_DEPTH).map_while(move |level| lua.inspect_stack(level, call)).flatten()
}

fn traceback(lua: &Lua) -> Vec<String> {
    let line = |call: Call| match &call.name {
        Some(name) => format!("at {}, in {name}", call.place()),
        None => format!("at {}", call.place()),
    };
    let mut lines: Vec<_> = calls(lua).map(line).collect();
    lines.dedup();
    lines
}
