//! One player's game client: a connection, and a Lua state that lasts until the next reload.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{bail, ensure, Context, Result};
use archext::client::{Event, Failure, Request};
use archext::{Language, Name, Time};
use archext_lua::SharedSession;
use mlua::{MultiValue, Value};

use super::addons::AddOn;
use super::console::{counted, Console};
use super::guard::{seconds, Guard};
use super::interface::{Interface, Profile};
use super::line::Line;
use super::value::Plain;
use super::watchdog::Watchdog;

/// So many reloads, each within `QUICK_RELOAD` of the last load, are a loop.
const MAX_QUICK_RELOADS: u32 = 10;
const QUICK_RELOAD: Duration = Duration::from_millis(250);

pub(super) struct Player {
    pub(super) name: Name,
    pub(super) line: Line,
    /// The connection's events since the last frame.
    pub(super) inbox: Vec<Event>,
    pub(super) console: Console,
    pub(super) profile: Rc<Profile>,
    guard: Rc<Guard>,
    /// `None` before logging in and after logging out.
    interface: Option<Interface>,
    last_frame: Time,
    /// Before this, in seconds, a frame with no event has nothing to run.
    wake_at: f64,
    quick_reloads: u32,
}

impl Player {
    pub(super) fn new(
        name: Name,
        wish: Option<Language>,
        line: Line,
        addons: Rc<[AddOn]>,
        console: Console,
        watchdog: Watchdog,
    ) -> Self {
        let [is_in_party, is_in_guild] = [true; 2].map(Cell::new);
        Self {
            name,
            profile: Rc::new(Profile {
                addons,
                saved: RefCell::default(),
                wish,
                is_in_party,
                is_in_guild,
            }),
            line,
            inbox: Vec::new(),
            guard: Guard::new(console.clone(), watchdog),
            console,
            interface: None,
            last_frame: Time::ZERO,
            wake_at: 0.0,
            quick_reloads: 0,
        }
    }

    pub(super) fn log_in(&mut self, now: Time) {
        self.load(now, false);
    }

    /// Tells the AddOns, and saves their variables.
    pub(super) fn log_out(&mut self, now: Time) {
        self.note_sending();
        if let Some(interface) = self.interface.take() {
            // Closing the state runs finalisers, so it is within the limits too.
            self.guard.run(now, move || interface.call::<()>(now, "logOut", ()));
        }
    }

    pub(super) fn reload(&mut self, now: Time) {
        self.log_out(now);
        self.load(now, true);
    }

    pub(super) fn is_logged_in(&self) -> bool {
        self.interface.is_some()
    }

    pub(super) fn run_frame(&mut self, now: Time) {
        let elapsed = now - mem::replace(&mut self.last_frame, now);
        if self.inbox.is_empty() && seconds(now) < self.wake_at {
            return;
        }
        let events = self.take_events();
        let Some(interface) = &mut self.interface else { return };
        let (wake_at, reload_asked_at): (_, Option<String>) = self.guard.run(now, || {
            interface.fire_events(now, &events)?;
            interface.call(now, "update", elapsed.as_secs_f64())
        });
        self.wake_at = wake_at;
        let Some(place) = reload_asked_at else { return };
        let is_quick = now - interface.loaded_at < QUICK_RELOAD;
        self.quick_reloads = if is_quick { self.quick_reloads + 1 } else { 0 };
        if self.quick_reloads <= MAX_QUICK_RELOADS {
            return self.reload(now);
        }
        self.console.error(format!("{place}: AddOns unloaded in a ReloadUI loop").as_bytes(), &[]);
        self.log_out(now);
    }

    pub(super) fn type_line(&mut self, now: Time, line: &[u8]) -> Result<()> {
        let line = mlua::BString::from(line);
        let is_known: bool =
            self.enter(now, |interface| interface.call(now, "type", line.clone()))?;
        ensure!(is_known, "no AddOn of {} has a command for {line:?}", self.name);
        Ok(())
    }

    pub(super) fn eval(&mut self, now: Time, expression: &[u8]) -> Result<Vec<Plain>> {
        let expression = mlua::BString::from(expression);
        self.enter(now, |interface| {
            let (succeeded, values): (bool, MultiValue) =
                interface.call(now, "eval", expression)?;
            Ok(match values.front() {
                Some(problem) if !succeeded => Err(anyhow::Error::msg(problem.to_string()?)),
                _ => values.iter().map(copy_result).collect(),
            })
        })?
    }

    /// Warns of what the end of the run cuts off, and closes the state without logging out.
    pub(super) fn finish(&mut self, now: Time, warns_of_timers: bool) {
        self.note_sending();
        self.take_events();
        let Some(interface) = self.interface.take() else { return };
        let queued = self.line.with_session(|session| session.pending_messages()) as u64;
        let timers = self.guard.run(now, move || interface.call(now, "waitingTimers", ()));
        let advice = if warns_of_timers { "; try more --seconds" } else { "" };
        let warn = |topic: &str, what: String| {
            self.console
                .warn(topic.as_bytes(), format!("the run ended with {what}{advice}").as_bytes());
        };
        if queued > 0 {
            warn(&self.console.line(b"queued"), counted(queued, "message") + " still queued");
        }
        if timers > 0 && warns_of_timers {
            warn("waiting timers", counted(timers, "timer") + " still waiting");
        }
    }

    /// Empties the inbox, with a warning for each kind of failure in it.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        for event in &self.inbox {
            let Event::Failed(Failure { request, cause, .. }) = event else { continue };
            let text = match request {
                Some(Request::Message(prefix)) => {
                    format!("a message with the prefix {prefix} failed: {cause}")
                }
                _ => format!("a request failed: {cause}"),
            };
            self.console.warn(text.as_bytes(), text.as_bytes());
        }
        mem::take(&mut self.inbox)
    }

    fn load(&mut self, now: Time, is_reload: bool) {
        let Self { guard, profile, line, .. } = self;
        let interface = guard.run(now, || Interface::log_in(guard, profile, line, now, is_reload));
        (self.interface, self.last_frame, self.wake_at) = (Some(interface), now, 0.0);
    }

    /// Runs Lua between two frames.
    fn enter<T>(
        &mut self,
        now: Time,
        run: impl FnOnce(&Interface) -> mlua::Result<T>,
    ) -> Result<T> {
        let interface = self.interface.as_ref();
        let interface = interface.with_context(|| format!("{} has logged out", self.name))?;
        self.wake_at = 0.0;
        Ok(self.guard.run(now, || run(interface)))
    }

    fn note_sending(&self) {
        if self.line.with_session(|session| session.last_message_id()).is_some() {
            self.console.report.has_substance.set(true);
        }
    }
}

/// A run that fails closes its states here, and their finalisers must still be watched.
impl Drop for Player {
    fn drop(&mut self) {
        let interface = self.interface.take();
        self.guard.run(self.last_frame, || {
            drop(interface);
            Ok(())
        });
    }
}

fn copy_result(value: &Value) -> Result<Plain> {
    match Plain::copy(value).context("the value cannot be copied")? {
        Plain::Nil if !value.is_nil() => bail!("a {} cannot be copied", value.type_name()),
        copy => Ok(copy),
    }
}
