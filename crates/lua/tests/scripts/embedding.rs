//! What a host relies on, which Lua cannot see.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use archext::client::{Config, PlainConnection};
use archext::wire::Message;
use archext::{Role, Time};
use archext_lua::Binding;
use mlua::{Lua, Result, Table, Value};

fn offline() -> Rc<RefCell<PlainConnection>> {
    Rc::new(RefCell::new(PlainConnection::new(Config::default())))
}

/// A plain connection in the world, with its events still in it.
fn negotiated() -> Arc<Mutex<PlainConnection>> {
    let server = Arc::new(archext::server::Config::default());
    let mut server = archext::server::PlainConnection::new(server, Role::World);
    let mut plain = PlainConnection::new(Config::default());
    plain.handle_connect(Role::World);
    server.handle_packet(Time::ZERO, plain.poll_packet(Time::ZERO).unwrap());
    while let Some(output) = server.poll_output() {
        if let archext::server::Output::Reply(reply) = output {
            plain.handle_packet(Time::ZERO, reply.into_packet());
        }
    }
    plain.session_mut().enter_world();
    Arc::new(Mutex::new(plain))
}

#[test]
fn tables_that_exist_are_added_to() -> Result<()> {
    let lua = Lua::new();
    lua.load("Enum = { Own = 1, ArchCoreResult = { Own = 2 } }; C_ChatInfo = { Own = 3 }")
        .exec()?;
    Binding::install(&lua, offline(), || ())?;
    let own = "return Enum.Own, Enum.ArchCoreResult.Own, C_ChatInfo.Own, Enum.ArchCoreResult.OK";
    assert_eq!(lua.load(own).eval::<(u8, u8, u8, u8)>()?, (1, 2, 3, 0));
    Ok(())
}

#[test]
fn a_name_that_is_taken_is_a_clear_error() -> Result<()> {
    let lua = Lua::new();
    lua.globals().set("Enum", "mine")?;
    let error = Binding::install(&lua, offline(), || ()).unwrap_err();
    assert_eq!(error.to_string(), "runtime error: `Enum` is a string, not a table");
    Ok(())
}

#[test]
fn the_host_is_woken_for_what_was_queued_with_the_lock_free() -> Result<()> {
    let (lua, plain, wakes) = (Lua::new(), negotiated(), Arc::new(AtomicU32::new(0)));
    let (shared, count) = (Arc::clone(&plain), Arc::clone(&wakes));
    Binding::install(&lua, plain, move || {
        assert!(shared.try_lock().is_ok());
        count.fetch_add(1, Ordering::Relaxed);
    })?;
    for (call, total) in [
        ("SendAddonMessage('')", 0),
        ("C_ArchCore.RequestTexts('npc_name', {})", 0),
        ("SendAddonMessage('Demo')", 1),
        ("C_ArchCore.RequestTexts('npc_name', { 1 })", 2),
    ] {
        lua.load(call).exec()?;
        assert_eq!(wakes.load(Ordering::Relaxed), total, "{call}");
    }
    Ok(())
}

#[test]
fn the_binding_keeps_no_state_open_and_its_events_wait_for_the_next() -> Result<()> {
    let (old, new) = (Lua::new(), Lua::new());
    let mut binding = Binding::install(&old, negotiated(), || ())?;
    drop(old);
    assert!(binding.poll_event()?.is_none());
    binding.reload(&new, || ())?;
    let is_string: mlua::Function =
        new.load("function(it) return type(it) == 'string' end").eval()?;
    assert!(is_string.call::<bool>(binding.poll_event()?.unwrap().1)?);
    Ok(())
}

#[test]
fn a_new_state_gets_ready_and_what_the_old_one_had_not_polled() -> Result<()> {
    let (old, new, plain) = (Lua::new(), Lua::new(), negotiated());
    let mut binding = Binding::install(&old, Arc::clone(&plain), || ())?;
    assert!(binding.poll_event()?.is_some());
    let unknown = Message::Result { request_id: 0, result: 200 }.to_packet();
    plain.lock().unwrap().handle_packet(Time::ZERO, unknown);
    while let Some(event) = plain.lock().unwrap().poll_event() {
        binding.handle_event(&event);
    }

    binding.reload(&new, || ())?;
    old.load("RegisterAddonMessagePrefix('Old')").exec()?;
    assert_eq!(new.load("#C_ChatInfo.GetRegisteredAddonMessagePrefixes()").eval::<u8>()?, 0);
    assert_eq!(binding.poll_event()?.unwrap().0, "ARCHCORE_EXTENSIONS_READY");
    let failure = new.unpack_multi(binding.poll_event()?.unwrap().1)?;
    assert_eq!((String::new(), 200, String::from("UNKNOWN"), 0), failure);
    assert!(binding.poll_event()?.is_none());
    Ok(())
}

#[test]
fn a_panic_on_the_network_thread_does_not_spread_to_lua() -> Result<()> {
    let (lua, plain) = (Lua::new(), negotiated());
    Binding::install(&lua, Arc::clone(&plain), || ())?;
    let network = thread::spawn(move || {
        let _held = plain.lock();
        panic!("the host's own fault");
    });
    assert!(network.join().is_err());
    assert!(lua.load("C_ArchCore.IsAvailable()").eval::<bool>()?);
    Ok(())
}

/// Every function and number below `table`, by its path.
fn outline(path: &str, table: &Table, found: &mut BTreeMap<String, Option<i64>>) -> Result<()> {
    table.for_each(|name: String, value: Value| match &value {
        Value::Table(child) if name != "_G" => outline(&format!("{path}.{name}"), child, found),
        _ => Ok(_ = found.insert(format!("{path}.{name}"), value.as_i64())),
    })
}

#[test]
fn the_annotations_declare_exactly_what_is_installed() -> Result<()> {
    let fresh = || Lua::new_with(mlua::StdLib::NONE, mlua::LuaOptions::new());
    let (installed, annotated) = (fresh()?, fresh()?);
    Binding::install(&installed, offline(), || ())?;
    annotated.load(include_str!("../../annotations/archext.lua")).exec()?;
    let (mut real, mut declared) = (BTreeMap::new(), BTreeMap::new());
    outline("", &installed.globals(), &mut real)?;
    outline("", &annotated.globals(), &mut declared)?;
    assert_eq!(real, declared);
    Ok(())
}
