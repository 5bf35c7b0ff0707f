//! Runs an AddOn's code, reports its errors, and stops it when it runs away.
//!
//! Each call has a coroutine of its own, and is stopped by making that yield and never resuming it.
//! An error would not do: `pcall` catches it, and Lua runs message handlers and `__close` for a
//! hook's error with hooks off. Only where Lua cannot yield, as in a sort's comparison, does the
//! hook raise one, and `sandbox.lua` sees to it that nothing goes on from there.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

use mlua::{Function, HookTriggers, Lua, MultiValue, Result, ThreadStatus, Value, VmState};

use super::console::Console;
use super::watchdog::Watchdog;

/// For one file's loading, or for all of one player's handlers in one frame.
const MAX_INSTRUCTIONS: u32 = 25_000_000;
const MAX_OUTPUT: usize = 4 << 20;
/// What a line costs beside its text, so that empty ones run out too.
const LINE_COST: usize = 64;
const MAX_MEMORY: usize = 128 << 20;
const MAX_STOPS: u32 = 10;
const INSTRUCTIONS_PER_HOOK: u32 = 50;
/// How far down the stack to look for an AddOn's file.
const SEARCH_DEPTH: usize = 32;

/// The name under which the bench's own Lua is loaded.
pub(super) const OWN_CHUNK: &str = "(bench)";

/// One player's limits. It outlives their reloads.
pub(super) struct Guard {
    console: Rc<Console>,
    watchdog: Watchdog,
    instructions: Cell<u32>,
    output: Cell<usize>,
    stops: Cell<u32>,
    /// `None` while only the bench's own Lua runs.
    call: RefCell<Option<Call>>,
}

struct Call {
    /// Where to blame an error that leaves no stack: the function, or where memory last leapt.
    place: String,
    memory: usize,
    /// The error to print, once the call must end.
    stop: Option<String>,
    /// The coroutine that was last told to yield. If it is still running, it could not.
    told_to_yield: Option<*const c_void>,
}

impl Guard {
    pub(super) fn new(console: Rc<Console>, watchdog: Watchdog) -> Self {
        let (instructions, output, stops, call) = Default::default();
        Self { console, watchdog, instructions, output, stops, call }
    }

    /// Puts a new state under the limits.
    pub(super) fn attach(self: &Rc<Self>, lua: &Lua) -> Result<()> {
        lua.set_memory_limit(MAX_MEMORY)?;
        let guard = Rc::clone(self);
        let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_HOOK);
        lua.set_global_hook(triggers, move |lua, _| guard.hook(lua))
    }

    pub(super) fn renew_budget(&self) {
        self.instructions.set(0);
        self.output.set(0);
        self.watchdog.reset();
    }

    /// Whether the player's AddOns ran away so often that they are run no more.
    pub(super) fn has_given_up(&self) -> bool {
        self.stops.get() >= MAX_STOPS
    }

    /// Calls `entry(function, ...)`, where `entry` catches and reports ordinary errors and gives the
    /// text of any other. Tells whether the function may be called again.
    pub(super) fn call(
        &self,
        lua: &Lua,
        entry: Function,
        function: &Function,
        arguments: MultiValue,
    ) -> bool {
        if self.has_given_up() {
            return false;
        }
        let place = definition(function);
        let suspect = self.console.line(place.as_bytes());
        let memory = lua.used_memory();
        self.call.replace(Some(Call { place, memory, stop: None, told_to_yield: None }));
        let outcome = self.watchdog.watch(suspect, || {
            let thread = lua.create_thread(entry)?;
            let unreported: Value = thread.resume((function, arguments))?;
            match thread.status() {
                ThreadStatus::Resumable => Ok(Some("attempt to yield outside a coroutine".into())),
                _ => lua.unpack::<Option<String>>(unreported),
            }
        });
        let Some(Call { place, stop, .. }) = self.call.take() else { return false };
        let failure = outcome.unwrap_or_else(|error| Some(describe(&error)));
        let stop = stop.or(failure.map(|failure| format!("{place}: {failure}")));
        stop.inspect(|error| self.count_stop(error)).is_none()
    }

    pub(super) fn count_stop(&self, error: &str) {
        self.console.error(error.as_bytes());
        self.renew_budget();
        self.stops.set(self.stops.get() + 1);
        if self.stops.get() == MAX_STOPS {
            self.console.error(format!("AddOns unloaded after {MAX_STOPS} stops").as_bytes());
        }
    }

    /// Has the running call end at the next hook.
    pub(super) fn stop(&self, lua: &Lua, cause: &str) {
        let error = format!("{}: {cause}", self.place(lua));
        if let Some(call) = &mut *self.call.borrow_mut() {
            call.stop.get_or_insert(error);
        }
    }

    /// The file and line of the AddOn that is running.
    pub(super) fn place(&self, lua: &Lua) -> String {
        caller(lua).or_else(|| Some(self.call.borrow().as_ref()?.place.clone())).unwrap_or_default()
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.call.borrow().as_ref().is_some_and(|call| call.stop.is_some())
    }

    pub(super) fn print(&self, lua: &Lua, text: &[u8]) {
        self.write(lua, text, Console::print);
    }

    /// Prints an error, under the file and line from which it came if it does not name them itself.
    pub(super) fn report(&self, lua: &Lua, message: &[u8]) {
        let names_a_file = callers(lua).any(|(file, _)| {
            message.strip_prefix(file.as_bytes()).is_some_and(|rest| rest.starts_with(b":"))
        });
        let place = if names_a_file { String::new() } else { self.place(lua) + ": " };
        self.write(lua, &[place.as_bytes(), message].concat(), Console::error);
    }

    fn write(&self, lua: &Lua, text: &[u8], write: fn(&Console, &[u8])) {
        self.output.set(self.output.get().saturating_add(text.len() + LINE_COST));
        if self.output.get() > MAX_OUTPUT {
            self.stop(lua, "script printed too much");
        } else if !self.is_stopping() {
            write(&self.console, text);
        }
    }

    fn hook(&self, lua: &Lua) -> Result<VmState> {
        if self.call.borrow().is_none() {
            return Ok(VmState::Continue);
        }
        self.instructions.set(self.instructions.get().saturating_add(INSTRUCTIONS_PER_HOOK));
        if self.instructions.get() > MAX_INSTRUCTIONS || self.watchdog.is_overdue() {
            self.stop(lua, "script ran too long");
        }
        let Some(call) = &mut *self.call.borrow_mut() else { return Ok(VmState::Continue) };
        if call.stop.is_none() {
            call.follow_memory(lua);
            return Ok(VmState::Continue);
        }
        let thread = Some(lua.current_thread().to_pointer());
        if call.told_to_yield.take() == thread {
            return Err(mlua::Error::runtime("stopped"));
        }
        call.told_to_yield = thread;
        Ok(VmState::Yield)
    }
}

impl Call {
    fn follow_memory(&mut self, lua: &Lua) {
        if lua.used_memory() > self.memory + (1 << 10).max(self.memory / 8) {
            self.memory = lua.used_memory();
            if let Some(place) = caller(lua) {
                self.place = place;
            }
        }
    }
}

/// An error's own words, without mlua's heading or a traceback.
pub(super) fn describe(error: &mlua::Error) -> String {
    match error {
        mlua::Error::SyntaxError { message, .. } | mlua::Error::MemoryError(message) => {
            message.clone()
        }
        other => other.to_string().lines().take(1).collect(),
    }
}

fn definition(function: &Function) -> String {
    let info = function.info();
    let file = info.short_src.unwrap_or_default();
    match info.line_defined {
        Some(line @ 1..) => format!("{file}:{line}"),
        _ => file,
    }
}

/// The AddOns' files and lines on the stack, innermost first.
fn callers(lua: &Lua) -> impl Iterator<Item = (String, usize)> + '_ {
    let place = |frame: &mlua::Debug<'_>| {
        let file = frame.source().short_src.filter(|file| file != OWN_CHUNK)?;
        Some((file.into_owned(), frame.current_line()?))
    };
    (0..SEARCH_DEPTH).map_while(move |level| lua.inspect_stack(level, place)).flatten()
}

fn caller(lua: &Lua) -> Option<String> {
    callers(lua).next().map(|(file, line)| format!("{file}:{line}"))
}
