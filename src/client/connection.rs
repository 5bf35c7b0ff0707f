use core::mem;

use super::{Config, Event, Session};
use crate::link::{self, Key, Link, Outgoing};
use crate::wire::Packet;
use crate::{Ignored, Role, Time, WriteBuffer};

/// The client's end of one socket after another: a [`Link`] and a [`Session`] joined.
///
/// Make it once, and call [`connect`](Self::connect) for each socket. AddOn messages, texts and
/// the language go through [`session_mut`](Self::session_mut).
///
/// # Polling
///
/// Go round these steps for as long as the socket lives. Polling late loses nothing.
///
/// 1. Call [`poll_event`](Self::poll_event) until it gives `None`, and act on each event. An error
///    ends the connection.
/// 2. Call [`poll_transmit`](Self::poll_transmit) and write, until it gives `false` or the socket
///    is full.
/// 3. Read and call [`handle_input`](Self::handle_input), or [`handle_eof`](Self::handle_eof) if
///    reading or writing fails. Wait no longer than [`poll_timeout`](Self::poll_timeout), and then
///    call [`handle_timeout`](Self::handle_timeout).
///
/// No call blocks, so a network thread and a render thread can share it behind a mutex that is
/// never held across IO.
#[derive(Debug)]
pub struct Connection {
    session: Session,
    socket: Option<Socket>,
}

#[derive(Debug)]
struct Socket {
    link: Link,
    role: Role,
    /// When the unparsed input came.
    arrival: Time,
    at_eof: bool,
    has_transmitted: bool,
}

impl Connection {
    /// A client with no socket yet.
    pub fn new(config: Config) -> Self {
        Self { session: Session::new(config), socket: None }
    }

    /// Starts the handshake on a socket that has just connected, with a fresh random key.
    ///
    /// Any earlier socket counts as closed. Its remaining events come first, with the failures of
    /// what it had queued, but not its error. What it left in the [`WriteBuffer`] is discarded.
    pub fn connect(&mut self, role: Role, key: Key, now: Time) {
        self.catch_up();
        self.session.handle_disconnect();
        let link = Link::client(&self.session.config.link, key, now);
        self.socket =
            Some(Socket { link, role, arrival: now, at_eof: false, has_transmitted: false });
    }

    /// The session, for the agreement and the counts.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The session, to enter and leave the world, send messages, ask for texts and set the language.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Takes bytes that arrived at `now`, split anywhere.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        self.catch_up();
        if let Some(socket) = &mut self.socket {
            socket.arrival = now;
            socket.link.handle_input(now, bytes);
        }
    }

    /// The socket is closed or broken. What it gave is still delivered, and then whatever was not
    /// written fails.
    pub fn handle_eof(&mut self) {
        if let Some(socket) = &mut self.socket {
            socket.at_eof = true;
            socket.link.handle_eof();
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and poll again. What can go out
    /// already has no deadline, so after any send call [`poll_transmit`](Self::poll_transmit) first.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.socket.as_ref()?.link.poll_timeout().or(self.session.poll_timeout())
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.catch_up();
        self.session.handle_timeout(now);
        if let Some(socket) = &mut self.socket {
            socket.link.handle_timeout(now);
        }
    }

    /// Parses on to the next event, one frame at a time.
    ///
    /// # Errors
    /// The connection has ended, and all its failures were reported. Every later call says the
    /// same, until the next [`connect`](Self::connect).
    pub fn poll_event(&mut self) -> Result<Option<Event>, link::Error> {
        loop {
            if let Some(event) = self.session.poll_event() {
                return Ok(Some(event));
            }
            match self.parse_frame() {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) => return self.session.poll_event().map(Some).ok_or(error),
            }
        }
    }

    /// Queues a packet of any type but 0x48 and 0xAC.
    ///
    /// # Errors
    /// The connection is not open, the packet has one of those types or is too large, or too much
    /// output is waiting. Nothing was queued.
    pub fn send_game_packet(&mut self, packet: Packet) -> Result<(), link::SendError> {
        let socket = self.socket.as_mut().filter(|socket| !socket.at_eof);
        let sender = socket.ok_or(link::SendError::NotOpen)?.link.open_sender()?;
        if let Some(earlier) = self.session.poll_unpaced() {
            sender.push(Outgoing::Reply(earlier));
        }
        sender.send_game_packet(packet)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    ///
    /// An empty `out` says that its bytes were written by `now`. So read the clock anew after a
    /// write that may have blocked, and call until this gives `false`.
    pub fn poll_transmit(&mut self, now: Time, out: &mut WriteBuffer) -> bool {
        let Some(socket) = &mut self.socket else { return false };
        // What an ended connection has not written is reported as failed, so it must not go out.
        if socket.at_eof || socket.link.receiver.has_failed() {
            out.clear();
            return false;
        }
        // Whatever `out` holds at first was meant for an earlier socket.
        if !mem::replace(&mut socket.has_transmitted, true) {
            out.clear();
        }
        if !out.is_empty() {
            return true;
        }
        if let Ok(sender) = socket.link.open_sender() {
            if let Some(packet) = self.session.poll_packet(now) {
                sender.push(Outgoing::Reply(packet));
            }
        }
        // All of it, so that `out` alone stands between the session's packet and the socket.
        socket.link.sender.transmit_all(out)
    }

    /// Parses what arrived earlier before time moves on, so that it counts as of its arrival.
    fn catch_up(&mut self) {
        while self.parse_frame() == Ok(true) {}
    }

    /// Tells whether there was one.
    fn parse_frame(&mut self) -> Result<bool, link::Error> {
        let Some(socket) = &mut self.socket else { return Ok(false) };
        match socket.link.poll_event().inspect_err(|_| self.session.handle_disconnect())? {
            None => return Ok(false),
            Some(link::Event::Connected) => self.session.handle_connect(socket.role),
            Some(link::Event::Packet(packet)) => self.session.handle_packet(socket.arrival, packet),
            Some(link::Event::UnknownOperation(code)) => {
                self.session
                    .events
                    .push_back(Event::Ignored(Ignored::UnknownHandshakeOperation(code)));
            }
        }
        Ok(true)
    }
}

impl AsMut<Session> for Connection {
    fn as_mut(&mut self) -> &mut Session {
        self.session_mut()
    }
}
