//! A client on blocking `std::net` sockets. It logs in, picks a language, enters the world, greets
//! whoever is near, and starts over when the connection drops.
//!
//! Start `archext serve` or the `tokio_server` example, and then:
//!
//! ```text
//! cargo run --example blocking_client -- Alice de
//! ```

mod game;

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use archext::client::{Config, Connection, Event, To};
use archext::{Language, Role, Time, WriteBuffer};
use game::Result;

/// How long to wait before each new try, in milliseconds.
const RETRY_DELAYS: [u64; 4] = [100, 300, 1000, 3000];

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let name = args.next().unwrap_or("Alice".into());
    let language = args.next().map(|code| code.parse()).transpose()?;
    let (login, world) = ("127.0.0.1:11002".parse()?, "127.0.0.1:11008".parse()?);
    play(login, world, &name, language, &|line| println!("{line}"))
}

/// Plays until the server has been out of reach several times in a row.
pub(crate) fn play(
    login: SocketAddr,
    world: SocketAddr,
    name: &str,
    language: Option<Language>,
    show: &dyn Fn(String),
) -> Result<()> {
    // One `Connection` serves every socket, and that is what carries the wish from one to the next.
    let connection = Connection::new(Config::default());
    let mut client = Client { connection, origin: Instant::now(), show };
    let mut choice = language;
    let mut delays = RETRY_DELAYS.iter();
    loop {
        let entered =
            client.log_in(login, name, &mut choice).and_then(|()| client.enter(world, name));
        let error = match entered {
            Ok(mut socket) => {
                delays = RETRY_DELAYS.iter();
                client.stay(&mut socket)
            }
            Err(error) => error,
        };
        show(format!("disconnected: {error}"));
        std::thread::sleep(Duration::from_millis(*delays.next().ok_or(error)?));
    }
}

struct Client<'a> {
    connection: Connection,
    origin: Instant,
    show: &'a dyn Fn(String),
}

struct Socket {
    stream: TcpStream,
    out: WriteBuffer,
}

// The game.
impl Client<'_> {
    fn log_in(
        &mut self,
        at: SocketAddr,
        account: &str,
        choice: &mut Option<Language>,
    ) -> Result<()> {
        let mut socket = self.connect(at, Role::Login)?;
        // As if picked, once, in the Options window of the login screen.
        if let Some(language) = choice.take() {
            self.connection.session_mut().set_language(Some(language));
        }
        self.command(&mut socket, &format!("auth {account}"))
    }

    fn enter(&mut self, at: SocketAddr, name: &str) -> Result<Socket> {
        let mut socket = self.connect(at, Role::World)?;
        self.command(&mut socket, &format!("auth {name}"))?;
        self.command(&mut socket, &format!("enter {name}"))?;

        let session = self.connection.session_mut();
        session.enter_world();
        // A classic server carries no AddOn messages, and the game goes on without them.
        if session.can_send_messages().is_ok() {
            session.send_message("Greeter".parse()?, To::Say, b"Hello!")?;
        }
        Ok(socket)
    }

    /// Gives the reason why the connection ended.
    fn stay(&mut self, socket: &mut Socket) -> game::Error {
        loop {
            if let Err(error) = self.next_event(socket) {
                return error;
            }
        }
    }

    fn command(&mut self, socket: &mut Socket, command: &str) -> Result<()> {
        self.connection.send_game_packet(game::packet(command))?;
        loop {
            let Event::GamePacket(packet) = self.next_event(socket)? else { continue };
            match game::text(&packet) {
                Some(answer) if answer.starts_with("ok") => return Ok(()),
                Some(answer) => return Err(format!("`{command}` was answered {answer:?}").into()),
                None => {}
            }
        }
    }

    fn display(&self, event: &Event) {
        let line = match event {
            Event::Negotiated(agreement) => {
                let language = agreement.language.as_ref().map_or("unknown", Language::as_str);
                format!("connected to {}, language {language}", agreement.software)
            }
            Event::Classic => "connected to a classic server".into(),
            Event::LanguageChanged { language, .. } => format!("the language is now {language}"),
            Event::Message(message) => {
                let sender = message.sender.map_or("the server".into(), |name| name.to_string());
                format!("{sender} says {}", message.payload.escape_ascii())
            }
            Event::Failed(failure) => format!("a request failed: {}", failure.cause),
            _ => return,
        };
        (self.show)(line);
    }
}

// The socket. This part is the same in any blocking client.
impl Client<'_> {
    /// Returns once the server has answered HELLO, or has turned out to be classic.
    fn connect(&mut self, at: SocketAddr, role: Role) -> Result<Socket> {
        let stream = TcpStream::connect_timeout(&at, Duration::from_secs(10))?;
        stream.set_nodelay(true)?;
        let mut socket = Socket { stream, out: WriteBuffer::new() };
        self.connection.connect(role, game::random_key()?, self.now());
        while !matches!(self.next_event(&mut socket)?, Event::Negotiated(_) | Event::Classic) {}
        Ok(socket)
    }

    fn next_event(&mut self, socket: &mut Socket) -> Result<Event> {
        loop {
            if let Some(event) = self.connection.poll_event()? {
                self.display(&event);
                return Ok(event);
            }
            // The connection is told of a broken socket, so that it reports what was lost with it.
            if self.write(socket).and_then(|()| self.read(socket)).is_err() {
                self.connection.handle_eof();
            }
            self.connection.handle_timeout(self.now());
        }
    }

    fn write(&mut self, Socket { stream, out }: &mut Socket) -> std::io::Result<()> {
        while self.connection.poll_transmit(self.now(), out) {
            stream.write_all(out)?;
            out.clear();
        }
        Ok(())
    }

    /// Waits for input, but not past the connection's next deadline.
    fn read(&mut self, Socket { stream, .. }: &mut Socket) -> std::io::Result<()> {
        let wait = self.connection.poll_timeout().map(|deadline| deadline - self.now());
        // The standard library refuses a timeout of zero.
        stream.set_read_timeout(wait.map(|wait| wait.max(Duration::from_millis(1))))?;
        let mut buffer = [0; 4096];
        match stream.read(&mut buffer) {
            Ok(0) => self.connection.handle_eof(),
            Ok(len) => self.connection.handle_input(self.now(), &buffer[..len]),
            Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn now(&self) -> Time {
        self.origin.elapsed().into()
    }
}
