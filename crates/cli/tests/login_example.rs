//! The blocking client among the drivers' examples, against `archext serve`.

#[allow(dead_code, reason = "its `main` only names the usual ports")]
#[path = "../../net/examples/blocking_client.rs"]
mod blocking_client;
mod common;

use std::sync::mpsc;
use std::{panic, thread};

use archext::Channel;
use common::{Client, Server, PATIENCE};

#[test]
fn the_example_client_goes_from_login_to_world_on_the_sandbox() {
    let server = Server::start(&[]);
    let (login, world) = (server.login.to_string(), server.world);
    let (lines, screen) = mpsc::channel();
    // Once nobody watches, the client must stop rather than try ports that were given up.
    let show = move |line| lines.send(line).unwrap_or_else(|_| panic::resume_unwind(Box::new(())));
    thread::spawn(move || {
        blocking_client::play([&login, &world.to_string()], "Alice", "ko".parse().ok(), show)
    });
    let next = move || screen.recv_timeout(PATIENCE).unwrap();

    assert!(next().ends_with("language ko"));
    assert!(next().ends_with("language ko"));
    assert_eq!(next(), "Alice says Hello!");
    let mut bob = Client::player(world, "Bob");
    bob.send_addon(Channel::Whisper, "alice", b"hi");
    assert_eq!(next(), "Bob says hi");
}
