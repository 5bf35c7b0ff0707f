//! The client driver against an `archext serve` that is paused or killed.

mod common;

use archext::client::{Config, Event as Heard, Session};
use archext::Role;
use archext_lua::Binding;
use archext_net::client::{Client, Event};
use common::{Server, PATIENCE};
use mlua::Lua;

#[test]
fn lua_hears_not_available_for_what_was_queued_when_the_server_hangs_up() {
    let (server, mut config) = (Server::start(&[]), Config::default());
    config.hello_timeout = PATIENCE;
    let (client, lua) = (Client::new(config, Default::default()).unwrap(), Lua::new());
    let mut binding = Binding::install(&lua, client.session(), client.waker()).unwrap();
    client.connect(server.world, Role::World);
    let mut take_events = |until: fn(&Event) -> bool| loop {
        let event = client.wait_event(Some(PATIENCE)).unwrap();
        if let Event::Protocol(event) = &event {
            binding.handle_event(event);
        }
        if until(&event) {
            break;
        }
    };
    take_events(|event| matches!(event, Event::Protocol(Heard::Negotiated(_))));
    client.with_session(Session::enter_world);
    let burst = "for n = 1, 250 do assert(C_ChatInfo.SendAddonMessage('Test', n, 'SAY') == 0) end";
    lua.load(burst).exec().unwrap();
    drop(server);
    take_events(|event| matches!(event, Event::Disconnected { .. }));

    let mut failed = 0;
    while let Some((name, arguments)) = binding.poll_event().unwrap() {
        if name == "ARCHCORE_ADDON_MESSAGE_FAILED" {
            assert_eq!(arguments[2].to_string().unwrap(), "NOT_AVAILABLE");
            failed += 1;
        }
    }
    assert!(failed > 0);
    assert_eq!(failed + client.with_session(|session| session.sent_messages()), 250);
}

#[cfg(unix)]
#[test]
fn a_client_that_is_stopped_and_continued_while_it_reads_goes_on() {
    use std::io;
    use std::net::{TcpListener, TcpStream};
    use std::process::Stdio;
    use std::thread;

    let (server, gate) = (Server::start(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = gate.local_addr().unwrap().port().to_string();
    let mut login = common::archext();
    login.args(["login", "--port", &port, "--handshake-timeout", "30"]);
    let login = login.stdout(Stdio::piped()).spawn().unwrap();
    // Once its first step is here, it waits for the answer.
    let (near, _) = gate.accept().unwrap();
    near.peek(&mut [0]).unwrap();
    for name in ["STOP", "CONT"].repeat(3) {
        common::signal(&login, name);
    }
    let far = TcpStream::connect(server.login).unwrap();
    for ends in [[&near, &far], [&far, &near]] {
        let [mut from, mut to] = ends.map(|end| end.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
    }
    let output = login.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
