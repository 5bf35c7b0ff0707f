//! One Lua state of a player, from loading the AddOns to logging out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use archext::client::Event;
use archext::{Language, Time};
use archext_lua::SharedSession;
use mlua::{FromLuaMulti, IntoLua, IntoLuaMulti, Lua, Result, Table, Value};

use super::addons::AddOn;
use super::guard::{compile, seconds, Guard, State};
use super::line::Line;
use super::value::Plain;
use super::FRAMES_PER_SECOND;

const GAME_CLIENT: [&str; 5] = [
    include_str!("lua/helpers.lua"),
    include_str!("lua/timers.lua"),
    include_str!("lua/frames.lua"),
    include_str!("lua/addons.lua"),
    include_str!("lua/client.lua"),
];

/// What a player's Lua states share.
pub(super) struct Profile {
    pub(super) addons: Rc<[AddOn]>,
    /// The saved variables, by the AddOn's name and their own.
    pub(super) saved: RefCell<BTreeMap<String, Plain>>,
    pub(super) wish: Option<Language>,
    pub(super) is_in_party: Cell<bool>,
    pub(super) is_in_guild: Cell<bool>,
}

pub(super) struct Interface {
    binding: archext_lua::Binding<Line>,
    state: State,
    pub(super) loaded_at: Time,
}

impl Interface {
    /// Loads the AddOns, and fires the events of entering the world in the game's order.
    pub(super) fn log_in(
        guard: &Rc<Guard>,
        profile: &Rc<Profile>,
        line: &Line,
        now: Time,
        is_reload: bool,
    ) -> Result<Self> {
        let state = guard.new_state(now)?;
        let binding = archext_lua::Binding::install(&state.lua, line.clone(), || ())?;
        let applied = line.with_session(|session| session.agreement()?.language);
        state.host.set("locale", locale(profile.wish.or(applied).unwrap_or(Language::ENGLISH)))?;
        state.host.set("framerate", FRAMES_PER_SECOND)?;
        define_profile(&state, profile)?;
        GAME_CLIENT.into_iter().try_for_each(|source| state.run_own(source))?;

        let mut interface = Self { binding, state, loaded_at: now };
        interface.call::<()>(now, "loadAddOns", ())?;
        for event in ["VARIABLES_LOADED", "ADDONS_LOADED"] {
            interface.call::<()>(now, "fire", event)?;
        }
        // The binding was given no event yet, so this is READY alone.
        interface.fire_events(now, &[])?;
        interface.call::<()>(now, "logIn", is_reload)?;
        Ok(interface)
    }

    pub(super) fn fire_events(&mut self, now: Time, events: &[Event]) -> Result<()> {
        events.iter().for_each(|event| self.binding.handle_event(event));
        while let Some(event) = self.binding.poll_event()? {
            self.call::<()>(now, "fire", event)?;
        }
        Ok(())
    }

    /// Calls a function of the class `Bench`.
    pub(super) fn call<R: FromLuaMulti>(
        &self,
        now: Time,
        name: &str,
        arguments: impl IntoLuaMulti,
    ) -> Result<R> {
        self.state.bench.raw_set("now", seconds(now))?;
        self.state.call(name, arguments)
    }
}

/// The class `GameHost`.
fn define_profile(state: &State, profile: &Rc<Profile>) -> Result<()> {
    let addons = profile.addons.iter().map(|addon| describe(&state.lua, addon));
    state.host.set("addons", addons.collect::<Result<Vec<_>>>()?)?;
    state.define("compile", profile, |profile, lua, (addon, file): (usize, usize)| {
        let scripts = profile.addons[addon - 1].scripts.as_deref().unwrap_or_default();
        compile(lua, &scripts[file - 1])
    })?;
    state.define("restore", profile, |profile, lua, key: String| {
        profile.saved.borrow().get(&key).unwrap_or(&Plain::Nil).into_lua(lua)
    })?;
    state.define("save", profile, |profile, _, (key, value): (String, Value)| {
        let saved = Plain::copy(&value).map(|copy| profile.saved.borrow_mut().insert(key, copy));
        saved.err().map(|problem| problem.to_string())
    })?;
    state.define("isIn", profile, |profile, _, group: String| {
        if group == "party" { &profile.is_in_party } else { &profile.is_in_guild }.get()
    })
}

/// The class `AddOn`.
fn describe(lua: &Lua, addon: &AddOn) -> Result<Table> {
    let table = lua.create_table()?;
    table.set("name", addon.name.as_str())?;
    table.set("isLoose", addon.is_loose)?;
    table.set("fields", addon.fields.clone())?;
    table.set("required", addon.list(&["dependencies", "requireddeps"]))?;
    table.set("optional", addon.list(&["optionaldeps"]))?;
    let variables = addon.list(&["savedvariables", "savedvariablespercharacter"]);
    table
        .set("variables", Vec::from_iter(variables.iter().flat_map(|it| it.split_whitespace())))?;
    match &addon.scripts {
        Ok(scripts) => table.set("files", scripts.len())?,
        Err(problem) => table.set("problem", format!("{problem:#}"))?,
    }
    Ok(table)
}

/// A language as `GetLocale` spells it, such as `deDE`.
fn locale(language: Language) -> String {
    let (base, region) = match language.as_str() {
        "en" => ("en", "US"),
        "ja" => ("ja", "JP"),
        "ko" => ("ko", "KR"),
        "pt" => ("pt", "BR"),
        "zh" => ("zh", "CN"),
        code => code.split_once('-').unwrap_or((code, code)),
    };
    format!("{base}{}", region.to_uppercase())
}
