//! The two examples, run against each other on loopback.

#![allow(clippy::duplicate_mod, reason = "each example has its own `mod game`")]

#[allow(dead_code, reason = "its `main` only names the usual ports")]
#[path = "../examples/blocking_client.rs"]
mod blocking_client;
#[allow(dead_code, reason = "its `main` only names the usual ports")]
#[path = "../examples/tokio_server/main.rs"]
mod tokio_server;

use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{panic, thread};

use tokio::runtime::Runtime;

/// Reached only by a test that fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it ends the server and all its connections.
struct Server {
    ports: [SocketAddr; 2],
    _runtime: Runtime,
}

/// What a running client shows, and last of all why it has stopped.
struct Screen(Receiver<String>);

impl Server {
    fn start() -> Self {
        Self::start_at(["127.0.0.1:0".parse().unwrap(); 2])
    }

    fn start_at([login, world]: [SocketAddr; 2]) -> Self {
        let runtime = Runtime::new().unwrap();
        let listeners = runtime.block_on(async { tokio_server::listen(login, world).unwrap() });
        let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        runtime.spawn(tokio_server::serve(listeners));
        Self { ports, _runtime: runtime }
    }

    fn play(&self, name: &'static str, language: Option<&str>) -> Screen {
        let [login, world] = self.ports.map(|port| port.to_string());
        let language = language.map(|code| code.parse().unwrap());
        let (lines, screen) = mpsc::channel();
        thread::spawn(move || {
            // A client has no way to quit, and must not outlive its test and its ports.
            let show =
                |line| lines.send(line).unwrap_or_else(|_| panic::resume_unwind(Box::new(())));
            let end = blocking_client::play([&login, &world], name, language, show).unwrap_err();
            show(end.to_string());
        });
        Screen(screen)
    }
}

impl Screen {
    #[track_caller]
    fn shows(&self, lines: &[&str]) {
        for line in lines {
            assert_eq!(self.0.recv_timeout(PATIENCE).as_deref(), Ok(*line));
        }
    }

    fn until(&self, line: &str) {
        while self.0.recv_timeout(PATIENCE).unwrap() != line {}
    }
}

#[test]
fn a_wish_is_carried_from_login_to_the_world() {
    let server = Server::start();
    server.play("Alice", Some("de-AT")).shows(&[
        "connected to Example 1.0, language de",
        "connected to Example 1.0, language de",
        "Alice says Hello!",
    ]);
}

#[test]
fn a_greeting_reaches_everyone_in_the_servers_own_world() {
    let server = Server::start();
    let alice = server.play("Alice", None);
    alice.until("Alice says Hello!");
    let zoe = server.play("Zoé", None);
    zoe.until("Zoé says Hello!");
    alice.shows(&["Zoé says Hello!"]);
}

#[test]
fn a_client_reconnects_with_its_wish_to_a_server_that_has_forgotten_it() {
    let server = Server::start();
    let alice = server.play("Alice", Some("fr"));
    alice.until("Alice says Hello!");

    let ports = server.ports;
    drop(server);
    let _server = Server::start_at(ports);
    alice.shows(&["disconnected: the connection was closed"]);
    alice.until("connected to Example 1.0, language fr");
    alice.shows(&["Alice says Hello!"]);
}

#[test]
fn a_name_in_use_is_refused() {
    let server = Server::start();
    let bob = server.play("Bob", None);
    bob.until("Bob says Hello!");
    server.play("BOB", None).until("the server answered \"error the name is in use\"");
}
