//! What a Lua call and an event cost, against the least that mlua needs for the same values.
//!
//! Prints `name ours_ns reference_ns ratio` for each case, best of several interleaved rounds. The
//! reference of a call is a Rust function that takes the same arguments and does nothing. That of
//! an event is a call of the same handler with the same ten values.

use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use archext::client::{Config, Event, PlainConnection};
use archext::wire::Message;
use archext::{Role, Time};
use archext_lua::Binding;
use mlua::{Function, Lua, Result, Value};

const BATCH: usize = 200;
const ROUNDS: usize = 2000;

const CALLS: [(&str, &str, &str); 6] = [
    ("send-32", "C_ChatInfo.SendAddonMessage", "'Demo', short, 'SAY'"),
    ("send-255", "C_ChatInfo.SendAddonMessage", "'Demo', long, 'WHISPER', 'Zoé'"),
    ("send-refused", "C_ChatInfo.SendAddonMessage", "'Demo', huge, 'SAY'"),
    ("is-registered", "C_ChatInfo.IsAddonMessagePrefixRegistered", "'Demo'"),
    ("is-available", "C_ArchCore.IsAvailable", ""),
    ("get-limits", "C_ArchCore.GetLimits", ""),
];

/// Puts the session on a new connection, with an empty queue.
fn negotiate(plain: &mut PlainConnection) {
    plain.handle_connect(Role::World);
    plain.poll_packet(Time::ZERO);
    let ack = Message::HelloAck {
        version_major: 1,
        version_minor: 2,
        software: b"bench",
        capabilities: b"addon-msg/1",
        max_payload: 255,
        rate_burst: 20,
        rate_per_sec: 10,
        language: b"",
        languages: b"",
        tables_fingerprint: b"",
    };
    plain.handle_packet(Time::ZERO, ack.to_packet());
    while plain.poll_event().is_some() {}
}

fn time(batch: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    batch()?;
    Ok(start.elapsed().as_nanos() as f64 / BATCH as f64)
}

/// `round` gives our time and the reference's.
fn report(name: &str, mut round: impl FnMut() -> Result<(f64, f64)>) -> Result<()> {
    let (mut ours, mut reference) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        let times = round()?;
        (ours, reference) = (ours.min(times.0), reference.min(times.1));
    }
    println!("{name} {ours:.0} {reference:.0} {:.2}", reference / ours);
    Ok(())
}

fn main() -> Result<()> {
    let (lua, plain) = (Lua::new(), Arc::new(Mutex::new(PlainConnection::new(Config::default()))));
    let mut binding = Binding::install(&lua, Arc::clone(&plain), || ())?;
    lua.load("RegisterAddonMessagePrefix('Demo')").exec()?;

    let nothing = lua.create_function(|_, values: (Value, Value, Value, Value)| {
        Ok(black_box(values).0.is_nil())
    })?;
    for (name, function, arguments) in CALLS {
        let function: Function = lua.load(function).eval()?;
        let repeat = format!(
            "local short, long, huge = ('x'):rep(32), ('x'):rep(255), ('x'):rep(1 << 24)
             return function(call) for _ = 1, {BATCH} do call({arguments}) end end"
        );
        let repeat: Function = lua.load(repeat).eval()?;
        report(name, || {
            negotiate(&mut plain.lock().unwrap());
            let times = (time(|| repeat.call(&function))?, time(|| repeat.call(&nothing))?);
            let queued = if matches!(name, "send-32" | "send-255") { BATCH } else { 0 };
            assert_eq!(plain.lock().unwrap().session().pending_messages(), queued);
            Ok(times)
        })?;
    }

    let handler = "local bytes = 0
        return function(_, _, text) bytes = bytes + #text end, function() return bytes end";
    let (handler, bytes_seen): (Function, Function) = lua.load(handler).eval()?;
    plain.lock().unwrap().session_mut().enter_world();
    binding.poll_event()?.expect("READY is due");
    let text = "x".repeat(255);
    let (prefix, target, sender_name, payload) = (b"Demo", b"Alice", b"Bob", text.as_bytes());
    let packet =
        Message::AddonRecv { prefix, channel: 1, target, sender_cid: 2, sender_name, payload }
            .to_packet();
    report("event-255", || {
        let receive = |_| {
            let mut plain = plain.lock().unwrap();
            plain.handle_packet(Time::ZERO, packet.clone());
            plain.poll_event()
        };
        let events: Vec<Event> = (0..BATCH).flat_map(receive).collect();
        let ours = time(|| {
            events.into_iter().for_each(|event| binding.handle_event(&event));
            while let Some(event) = binding.poll_event()? {
                handler.call::<()>(event)?;
            }
            Ok(())
        })?;
        let values = ("Demo", text.as_str(), "WHISPER", "Bob", "Alice", 0, 0, "", 0, 2);
        let reference = || (0..BATCH).try_for_each(|_| handler.call(("CHAT_MSG_ADDON", values)));
        Ok((ours, time(reference)?))
    })?;
    assert_eq!(bytes_seen.call::<usize>(())?, 2 * ROUNDS * BATCH * text.len());
    Ok(())
}
