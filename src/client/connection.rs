use alloc::boxed::Box;
use core::mem;

use super::{Config, Event, Session};
use crate::link::{self, Key, Link, Outgoing, Screen, Verdict};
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
/// never held across IO. If the one reads and the other polls, read only while
/// [`wants_input`](Self::wants_input) holds.
#[derive(Debug)]
pub struct Connection {
    session: Session,
    screen: Screen,
    socket: Option<Socket>,
}

#[derive(Debug)]
struct Socket {
    link: Link,
    stage: Stage,
    /// When the latest input came. It follows a clock that steps back, or it would look like a jump
    /// forward once that input is parsed.
    arrival: Time,
    /// How many of the session's packets wait in the link, ahead of a game packet.
    queued: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Open,
    /// All is written after `finish`, and the host is due to learn of the end.
    Finished,
    /// The input has ended.
    AtEof,
}

impl Connection {
    /// A client with no socket yet.
    pub fn new(config: Config) -> Self {
        Self { session: Session::new(config), screen: Screen::default(), socket: None }
    }

    /// Starts the handshake on a socket that has just connected, with a fresh random key.
    ///
    /// Any earlier socket counts as closed. Its remaining events come first, with the failures of
    /// what it had queued, but not its error. What it left in the [`WriteBuffer`] is discarded.
    pub fn connect(&mut self, role: Role, key: Key, now: Time) {
        while self.parse_frame() == Ok(true) {}
        self.session.begin(role);
        let link = Link::client(&self.session.config.link, key, now);
        self.socket = Some(Socket { link, stage: Stage::Open, arrival: now, queued: 0 });
    }

    /// Ends the connection gracefully. It takes nothing new, and what is queued still goes out at
    /// its pace. Then [`poll_event`](Self::poll_event) gives [`link::Error::Closed`]. Messages that
    /// wait for the world fail, and so do requests that have had no answer by then.
    pub fn finish(&mut self) {
        self.session.finish();
    }

    /// The session, for the agreement and the counts.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The session, to enter and leave the world, send messages, ask for texts and set the language.
    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.session
    }

    /// Gives `judge` a say over each packet after the handshake, 0xAC too, before the session acts
    /// on it. It holds for all later sockets as well.
    pub fn screen(&mut self, judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static) {
        self.screen.0 = Some(Box::new(judge));
    }

    /// Takes bytes that arrived at `now`, split anywhere. They count however late that is, until
    /// [`handle_timeout`](Self::handle_timeout) declares that time has run out.
    pub fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        if let Some(socket) = &mut self.socket {
            socket.arrival = now;
            socket.link.handle_input(now, bytes);
        }
    }

    /// `false` once 64 KiB of input wait to be polled. Stop reading until events are polled.
    pub fn wants_input(&self) -> bool {
        self.socket.as_ref().is_some_and(|socket| socket.link.wants_input())
    }

    /// The socket is closed or broken. What it gave is still delivered, and then whatever was not
    /// written fails.
    pub fn handle_eof(&mut self) {
        if let Some(socket) = &mut self.socket {
            socket.stage = Stage::AtEof;
            socket.link.handle_eof();
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and poll again. What can go out
    /// already has no deadline, so after any send call [`poll_transmit`](Self::poll_transmit) first.
    pub fn poll_timeout(&self) -> Option<Time> {
        let socket = self.socket.as_ref()?;
        if socket.stage == Stage::Finished {
            return Some(Time::ZERO);
        }
        socket.link.poll_timeout().or(self.session.poll_timeout())
    }

    /// Tells the time. Calling early or often does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        let Some(socket) = &mut self.socket else { return };
        socket.arrival = socket.arrival.min(now);
        socket.link.handle_timeout(now);
        if socket.stage == Stage::Finished {
            socket.stage = Stage::AtEof;
            socket.link.receiver.hang_up();
        }
        self.session.declare_time(now);
        if !socket.link.receiver.has_fresh_input() {
            self.session.expire();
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
                Ok(false) => return Ok(self.session.poll_event()),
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
        let socket = self
            .socket
            .as_mut()
            .filter(|socket| socket.stage == Stage::Open && !self.session.is_finishing());
        let Socket { link, queued, .. } = socket.ok_or(link::SendError::NotOpen)?;
        let sender = link.open_sender()?;
        if let Some(earlier) = self.session.poll_unpaced() {
            sender.push(Outgoing::Reply(earlier));
            *queued += 1;
        }
        sender.send_game_packet(packet)
    }

    /// Refills `out` if it is empty, and tells whether it has bytes to write.
    ///
    /// An empty `out` says that its bytes were written by `now`. So read the clock anew after a
    /// write that may have blocked, and call until this gives `false`.
    pub fn poll_transmit(&mut self, now: Time, out: &mut WriteBuffer) -> bool {
        let Some(Socket { link, stage, arrival, queued }) = &mut self.socket else { return false };
        *arrival = now.min(*arrival);
        let unwritten = link.sender.unwritten(out);
        // What an ended connection has not written is reported as failed, so it must not go out.
        if *stage != Stage::Open || link.receiver.has_failed() {
            out.clear();
            return false;
        }
        if unwritten > 0 {
            return true;
        }
        if let Ok(sender) = link.open_sender() {
            if let Some(packet) = self.session.poll_packet(now, mem::take(queued)) {
                sender.push(Outgoing::Reply(packet));
            }
        }
        // All of it, so that `out` alone stands between the session's packet and the socket.
        let has_bytes = link.sender.transmit_all(out);
        if self.session.is_finishing() && !has_bytes && !self.session.has_more_to_send() {
            *stage = Stage::Finished;
        }
        has_bytes
    }

    /// Gives the session the next frame, and tells whether there was one.
    fn parse_frame(&mut self) -> Result<bool, link::Error> {
        let Some(socket) = &mut self.socket else { return Ok(false) };
        let receiver = &mut socket.link.receiver;
        let ignored = match self.screen.poll_event(receiver, |_| socket.arrival) {
            Err(error) => {
                socket.stage = Stage::AtEof;
                self.session.handle_disconnect();
                return Err(error);
            }
            Ok(None) if socket.stage == Stage::Finished => {
                receiver.hang_up();
                return Ok(true);
            }
            Ok(None) => {
                self.session.expire();
                return Ok(false);
            }
            Ok(Some(link::Event::Connected)) => {
                self.session.handle_connect();
                return Ok(true);
            }
            Ok(Some(link::Event::Packet(packet))) => {
                self.session.handle_packet(socket.arrival, packet);
                return Ok(true);
            }
            Ok(Some(link::Event::UnknownOperation(code))) => {
                Ignored::UnknownHandshakeOperation(code)
            }
            Ok(Some(link::Event::ClearPacket(packet_type))) => Ignored::ClearPacket(packet_type),
        };
        self.session.events.push_back(Event::Ignored(ignored));
        Ok(true)
    }
}

impl AsMut<Session> for Connection {
    fn as_mut(&mut self) -> &mut Session {
        self.session_mut()
    }
}
