//! A game client in small: the socket lives on a network thread, and Lua in a frame loop.
//!
//! The two share the `Connection` behind a mutex that is never held across IO or while Lua runs.
//! So a Lua call answers at once, and what it queues is in the connection's own queue: paced, and
//! either written or reported. Only events cross in a channel.
//!
//! Run it with `cargo run -p archext-lua --example threads`. It brings its own server.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use archext::client::{Config, Connection, Event};
use archext::link::Key;
use archext::server::{self, Hub};
use archext::wire::Packet;
use archext::{Role, Time, WriteBuffer};
use archext_lua::Binding;
use mlua::{Function, Lua};

/// Sends more at once than the server's burst of 20, and is done when each has come back or failed.
const ADDON: &str = r#"
    Outcomes, Done = {}, false
    C_ChatInfo.RegisterAddonMessagePrefix("Echo")

    ---@param event ArchCore.Event
    function OnEvent(event, ...)
      if event == "ARCHCORE_EXTENSIONS_READY" then
        for number = 1, 30 do
          assert(C_ChatInfo.SendAddonMessage("Echo", number, "SAY") == 0)
        end
      elseif event == "CHAT_MSG_ADDON" then
        table.insert(Outcomes, (select(2, ...)))
      elseif event == "ARCHCORE_ADDON_MESSAGE_FAILED" then
        table.insert(Outcomes, (select(3, ...)))
      end
      Done = #Outcomes == 30
    end
"#;

const FRAME: Duration = Duration::from_millis(16);

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", play(usize::MAX)?.join(" "));
    Ok(())
}

/// The render thread. It gives what became of each message.
fn play(server_reads: usize) -> Result<Vec<String>, Box<dyn Error>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let socket = TcpStream::connect(listener.local_addr()?)?;
    socket.set_nodelay(true)?;
    thread::spawn(move || serve(listener.accept()?.0, server_reads));

    let connection = Arc::new(Mutex::new(Connection::new(Config::default())));
    let (to_frames, events) = mpsc::channel();
    let network = Network { connection: Arc::clone(&connection), socket, start: Instant::now() };
    let network = thread::spawn(move || network.run(&to_frames));

    let lua = Lua::new();
    let network_thread = network.thread().clone();
    let mut binding = Binding::install(&lua, connection, move || network_thread.unpark())?;
    lua.load(ADDON).set_name("Echo").exec()?;
    let on_event: Function = lua.globals().get("OnEvent")?;

    let mut is_last_frame = false;
    while !is_last_frame && !lua.globals().get::<bool>("Done")? {
        thread::sleep(FRAME);
        is_last_frame = network.is_finished();
        events.try_iter().for_each(|event| binding.handle_event(&event));
        while let Some((name, arguments)) = binding.poll_event()? {
            if let Err(error) = on_event.call::<()>((name, arguments)) {
                eprintln!("{error}");
            }
        }
    }
    Ok(lua.globals().get("Outcomes")?)
}

struct Network {
    connection: Arc<Mutex<Connection>>,
    socket: TcpStream,
    start: Instant,
}

impl Network {
    /// The network thread. A blocking read cannot be woken, so it leaves that to a second thread.
    fn run(&self, to_frames: &Sender<Event>) {
        self.connection.lock().unwrap().connect(Role::World, random_key(), self.now());
        let this_thread = thread::current();
        thread::scope(|scope| {
            scope.spawn(|| self.read(&this_thread));
            let ending = self.drive(to_frames);
            eprintln!("the connection has ended: {ending}");
            _ = self.socket.shutdown(Shutdown::Both);
        });
    }

    fn drive(&self, to_frames: &Sender<Event>) -> archext::link::Error {
        let mut out = WriteBuffer::new();
        loop {
            let mut connection = self.connection.lock().unwrap();
            connection.handle_timeout(self.now());
            loop {
                match connection.poll_event() {
                    // This server's only game packet says that the character has entered.
                    Ok(Some(Event::GamePacket(_))) => connection.session_mut().enter_world(),
                    Ok(Some(event)) => _ = to_frames.send(event),
                    Ok(None) => break,
                    Err(ending) => return ending,
                }
            }
            let has_output = connection.poll_transmit(self.now(), &mut out);
            let deadline = connection.poll_timeout();
            drop(connection);

            // A wake-up that comes before the thread parks is kept, so none is missed.
            match (has_output, deadline) {
                (true, _) => match (&self.socket).write_all(&out) {
                    Ok(()) => out.clear(),
                    Err(_) => self.connection.lock().unwrap().handle_eof(),
                },
                (false, Some(deadline)) => thread::park_timeout(deadline - self.now()),
                (false, None) => thread::park(),
            }
        }
    }

    fn read(&self, network_thread: &Thread) {
        let mut buffer = [0; 4096];
        while let Ok(len @ 1..) = (&self.socket).read(&mut buffer) {
            self.connection.lock().unwrap().handle_input(self.now(), &buffer[..len]);
            network_thread.unpark();
        }
        self.connection.lock().unwrap().handle_eof();
        network_thread.unpark();
    }

    fn now(&self) -> Time {
        self.start.elapsed().into()
    }
}

fn random_key() -> Key {
    let mut key = [0; 32];
    getrandom::fill(&mut key).expect("the system gives random bytes");
    key.into()
}

/// A server for one player, which hangs up after so many reads in the world.
fn serve(mut socket: TcpStream, mut reads: usize) -> io::Result<()> {
    let (start, mut buffer, mut out) = (Instant::now(), [0; 4096], WriteBuffer::new());
    let mut hub = Hub::new(Arc::new(server::Config::default()), 8000.0);
    let id = hub.accept(Role::World, random_key(), Time::ZERO);
    loop {
        while let Some((_, event)) = hub.poll_event() {
            if let server::Event::Negotiated(_) = event.map_err(io::Error::other)? {
                hub.enter_world(id, "Alice".parse().unwrap()).map_err(io::Error::other)?;
                hub.send_game_packet(id, Packet::new(0x0F, &[])).map_err(io::Error::other)?;
            }
        }
        while hub.poll_transmit(id, &mut out) {
            socket.write_all(&out)?;
            out.clear();
        }
        let len = socket.read(&mut buffer)?;
        reads -= usize::from(hub.player(id).is_some());
        if len == 0 || reads == 0 {
            return Ok(());
        }
        hub.handle_input(id, start.elapsed().into(), &buffer[..len]);
    }
}

#[test]
fn a_burst_from_the_frame_loop_is_paced_and_arrives_in_order() {
    assert_eq!(play(usize::MAX).unwrap(), (1..=30).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[test]
fn what_is_still_queued_when_the_server_hangs_up_fails_with_an_event() {
    let outcomes = play(1).unwrap();
    assert!(!outcomes.is_empty() && outcomes.iter().all(|outcome| outcome == "NOT_AVAILABLE"));
}
