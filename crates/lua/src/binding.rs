use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use archext::addon::Interface;
use archext::client;
use mlua::{Lua, MaybeSend, MultiValue, Result, WeakLua};

use crate::shared::{lock, SharedSession};
use crate::values::Namespace;
use crate::{arch_core, chat_info, events};

/// The AddOn API in one Lua state, and the way by which events reach it.
///
/// # Polling
///
/// Once a frame, pass all of the session's new events to [`handle_event`](Self::handle_event). Then
/// call [`poll_event`](Self::poll_event) until it gives `None`, even if there were none, and run
/// each event's handlers before the next call. Nothing is borrowed or locked meanwhile, so handlers
/// may call any function of the API.
///
/// Do so once between `leave_world` and the next `enter_world` too, or the last character's
/// messages fire for the next.
pub struct Binding<S> {
    session: S,
    /// Weak, because the host owns the state and decides when it closes.
    lua: WeakLua,
    /// Behind a mutex only so that the crate also builds with mlua's `send` feature.
    interface: Arc<Mutex<Interface>>,
}

impl<S: SharedSession + MaybeSend> Binding<S> {
    /// Defines `C_ChatInfo`, `C_ArchCore`, their enums in `Enum`, and two globals. Tables that
    /// exist are added to, and all stay plain and writable.
    ///
    /// `wake` is called, with no lock held, whenever Lua has queued something. It should make the
    /// thread that drives the session poll again, and must not block. A host with one thread passes
    /// `|| ()`.
    ///
    /// # Errors
    /// One of those tables' names is taken by something else, or Lua is out of memory.
    pub fn install(
        lua: &Lua,
        session: S,
        wake: impl Fn() + Clone + MaybeSend + 'static,
    ) -> Result<Self> {
        let (globals, interface) = (Namespace::globals(lua), Arc::default());
        chat_info::define_prefixes(&globals, &interface)?;
        chat_info::define_send(&globals, session.clone(), wake.clone())?;
        arch_core::define(&globals, &session, wake)?;
        Ok(Self { session, lua: lua.weak(), interface })
    }

    /// Moves to a new Lua state, as [`install`](Self::install) would, and keeps the events that
    /// were not polled yet. The new state has no prefixes, and gets READY again.
    ///
    /// # Errors
    /// As for `install`. The binding then stays with the old state.
    pub fn reload(
        &mut self,
        lua: &Lua,
        wake: impl Fn() + Clone + MaybeSend + 'static,
    ) -> Result<()> {
        // The old state keeps an interface of its own, which its last finalisers may still use.
        let old = mem::replace(self, Self::install(lua, self.session.clone(), wake)?);
        let mut interface = mem::take(&mut *lock(&old.interface));
        interface.reload();
        *lock(&self.interface) = interface;
        Ok(())
    }

    /// Looks at an event of the session, of any kind and any age.
    pub fn handle_event(&mut self, event: &client::Event) {
        lock(&self.interface).handle_event(event);
    }

    /// The name and the arguments of the next event for the AddOns. The arguments belong to the
    /// state that was last given to `install` or `reload`. Once the host has dropped that state,
    /// this gives `None`, and the events wait for a `reload`.
    ///
    /// # Errors
    /// Lua has no memory for the arguments. That event is skipped.
    pub fn poll_event(&mut self) -> Result<Option<(&'static str, MultiValue)>> {
        let Some(lua) = self.lua.try_upgrade() else { return Ok(None) };
        let event = self.session.with_session(|session| lock(&self.interface).poll_event(session));
        event.map(|event| Ok((event.name(), events::arguments(&lua, event)?))).transpose()
    }
}

impl<S> fmt::Debug for Binding<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding").field("interface", &self.interface).finish_non_exhaustive()
    }
}
