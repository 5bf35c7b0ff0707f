//! The two examples, run against each other on loopback.

#![allow(clippy::duplicate_mod, reason = "each example has its own `mod game`")]

#[allow(dead_code, reason = "its `main` only names the usual ports")]
#[path = "../examples/blocking_client.rs"]
mod blocking_client;
#[allow(dead_code, reason = "its `main` only names the usual ports")]
#[path = "../examples/tokio_server/main.rs"]
mod tokio_server;

use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::oneshot;

/// Reached only by a test that fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// The login and the world port, which stay bound while servers come and go.
struct Ports([TcpListener; 2]);

/// Dropping it ends the server and all its connections.
struct Server {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

/// What a running client shows.
struct Screen(Receiver<String>);

impl Ports {
    fn free() -> Self {
        Self([(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()))
    }

    fn serve(&self) -> Server {
        let listeners = self.0.each_ref().map(|listener| listener.try_clone().unwrap());
        let (stop, stopped) = oneshot::channel();
        let run = async move {
            let [login, world] = listeners.map(|listener| {
                listener.set_nonblocking(true).unwrap();
                tokio::net::TcpListener::from_std(listener).unwrap()
            });
            tokio::select! {
                outcome = tokio_server::serve(login, world) => outcome.unwrap(),
                _ = stopped => {}
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Server { stop: Some(stop), thread: Some(thread::spawn(move || runtime.block_on(run))) }
    }

    fn play(&self, name: &'static str, language: Option<&str>) -> Screen {
        let [login, world]: [SocketAddr; 2] = self.0.each_ref().map(|it| it.local_addr().unwrap());
        let language = language.map(|code| code.parse().unwrap());
        let (lines, screen) = mpsc::channel();
        thread::spawn(move || {
            // A client has no way to quit, and must not outlive its test and its ports.
            let show = |line| {
                if lines.send(line).is_err() {
                    std::panic::resume_unwind(Box::new(()));
                }
            };
            blocking_client::play(login, world, name, language, &show)
        });
        Screen(screen)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.stop.take());
        self.thread.take().map(JoinHandle::join);
    }
}

impl Screen {
    #[track_caller]
    fn shows(&self, lines: &[&str]) {
        for line in lines {
            assert_eq!(self.0.recv_timeout(PATIENCE).as_deref(), Ok(*line));
        }
    }

    /// The lines before the first that is `line`.
    #[track_caller]
    fn until(&self, line: &str) -> Vec<String> {
        let lines = std::iter::repeat_with(|| self.0.recv_timeout(PATIENCE).unwrap());
        lines.take_while(|shown| shown != line).collect()
    }
}

#[test]
fn a_wish_made_at_login_is_carried_to_the_world() {
    let ports = Ports::free();
    let _server = ports.serve();
    ports.play("Alice", Some("de-AT")).shows(&[
        "connected to Example 1.0, language en",
        "the language is now de",
        "connected to Example 1.0, language de",
        "Alice says Hello!",
    ]);
}

#[test]
fn a_greeting_reaches_everyone_in_the_servers_own_world() {
    let ports = Ports::free();
    let _server = ports.serve();
    let alice = ports.play("Alice", None);
    alice.until("Alice says Hello!");
    let zoe = ports.play("Zoé", None);
    zoe.until("Zoé says Hello!");
    alice.shows(&["Zoé says Hello!"]);
}

#[test]
fn a_client_reconnects_with_its_wish_to_a_server_that_has_forgotten_it() {
    let ports = Ports::free();
    let server = ports.serve();
    let alice = ports.play("Alice", Some("fr"));
    alice.until("Alice says Hello!");

    drop(server);
    let _server = ports.serve();
    alice.shows(&[
        "disconnected: the connection was closed",
        "connected to Example 1.0, language fr",
        "connected to Example 1.0, language fr",
        "Alice says Hello!",
    ]);
}

#[test]
fn a_client_gives_up_on_a_name_that_stays_in_use() {
    let ports = Ports::free();
    let _server = ports.serve();
    let first = ports.play("Alice", None);
    first.until("Alice says Hello!");

    let second = ports.play("ALICE", None);
    for _ in 0..5 {
        second.until("disconnected: `enter ALICE` was answered \"error the name is in use\"");
    }
    assert_eq!(second.0.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn the_accounts_last_wish_applies_to_a_client_without_one() {
    let ports = Ports::free();
    let _server = ports.serve();
    // The first two find the world's port dead, so that the name stays free.
    let dead_end =
        Ports([ports.0[0].try_clone().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap()]);
    for wish in ["fr", "de"] {
        let screen = dead_end.play("Alice", Some(wish));
        screen.until(&format!("the language is now {wish}"));
        let logged_in = dead_end.0[1].accept().unwrap();
        drop(screen);
        drop(logged_in);
    }

    ports.play("Alice", None).shows(&[
        "connected to Example 1.0, language en",
        "connected to Example 1.0, language en",
        "the language is now de",
        "Alice says Hello!",
    ]);
}
