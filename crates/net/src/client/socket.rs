//! One socket's life on the network thread.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{self, Shutdown, ToSocketAddrs};
use std::time::Duration;

use archext::{link, Role, Time, WriteBuffer};
use mio::net::TcpStream;
use mio::{Interest, Token};

use super::network::Network;
use super::{End, Event};
use crate::{lock, random_key};

/// An answer that waits in the socket still counts, so time runs out only once the socket is empty,
/// or after so many reads in a row.
const MAX_READS_AHEAD_OF_TIME: u32 = 256;

/// How often pacing goes on while the host leaves its events untaken.
const PAUSED_PERIOD: Duration = Duration::from_millis(20);

/// Closing a socket that has unread input resets it, which can destroy the last output on its way.
/// So input is discarded until the server closes too, but no longer than this.
const FAREWELL: Duration = Duration::from_secs(1);

struct Socket {
    stream: TcpStream,
    out: WriteBuffer,
    input: Box<[u8]>,
    /// Since when the socket has taken none of `out`.
    full_since: Option<Time>,
    /// Held back until the connection has told of all that came before it.
    failure: Option<io::Error>,
}

impl Network {
    /// Opens a socket, and carries its bytes until it ends.
    pub(super) fn converse(&mut self, address: &str, role: Role) -> End {
        let (mut socket, key) =
            match self.open(address).and_then(|socket| Ok((socket, random_key()?))) {
                Ok(opened) => opened,
                Err(error) => return End::Unreachable(error),
            };
        let mut state = lock(&self.shared.state);
        if state.order.is_some() {
            return End::Link(link::Error::Closed);
        }
        state.connection.connect(role, key, self.now());
        drop(state);

        match (self.carry(&mut socket), socket.failure.take()) {
            (error, Some(cause)) if error.is_eof() => End::Io(cause),
            (link::Error::Closed, None) => {
                self.say_farewell(&mut socket);
                End::Link(link::Error::Closed)
            }
            (fault, _) => End::Link(fault),
        }
    }

    /// Tries each of a name's addresses in turn.
    fn open(&self, address: &str) -> io::Result<Socket> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in address.to_socket_addrs()? {
            outcome = outcome.or_else(|_| {
                net::TcpStream::connect_timeout(&address, self.options.socket_timeout)
            });
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        self.poll.registry().register(
            &mut stream,
            Token(1),
            Interest::READABLE | Interest::WRITABLE,
        )?;
        let input = vec![0; 16 << 10].into();
        Ok(Socket { stream, out: WriteBuffer::new(), input, full_since: None, failure: None })
    }

    fn carry(&mut self, socket: &mut Socket) -> link::Error {
        let mut reads_in_a_row = 0;
        loop {
            if let Err(end) = self.publish_events() {
                return end;
            }
            if socket.failure.is_none() {
                socket.failure = self.write(socket).err();
            }
            let (before_reading, wants_input) =
                (self.now(), lock(&self.shared.state).wants_input());
            let has_read = wants_input && self.read(socket);
            reads_in_a_row = if has_read { reads_in_a_row + 1 } else { 0 };

            let mut state = lock(&self.shared.state);
            let is_due =
                state.connection.poll_timeout().is_some_and(|deadline| deadline <= before_reading);
            // A host that has given an order may never take its events.
            let may_declare = wants_input && reads_in_a_row % MAX_READS_AHEAD_OF_TIME == 0
                || state.order.is_some();
            if socket.failure.is_some() && !has_read && may_declare {
                state.connection.handle_eof();
            } else if is_due && may_declare {
                state.connection.handle_timeout(before_reading);
            } else if !has_read {
                let stalled_at = socket.full_since.map(|since| since + self.options.socket_timeout);
                let deadline = state.connection.poll_timeout().into_iter().chain(stalled_at).min();
                drop(state);
                let least = if wants_input { Duration::ZERO } else { PAUSED_PERIOD };
                self.wait(deadline.map(|deadline| least.max(deadline - self.now())));
            }
        }
    }

    fn publish_events(&self) -> Result<(), link::Error> {
        let mut state = lock(&self.shared.state);
        let before = state.events.len();
        let outcome = loop {
            match state.connection.poll_event() {
                Ok(Some(event)) => state.events.push_back(Event::Protocol(event)),
                ended => break ended.map(drop),
            }
        };
        if state.events.len() > before {
            self.shared.arrived.notify_all();
        }
        outcome
    }

    fn write(&self, Socket { stream, out, full_since, .. }: &mut Socket) -> io::Result<()> {
        let patience = self.options.socket_timeout;
        while lock(&self.shared.state).connection.poll_transmit(self.now(), out) {
            match stream.write(out) {
                Ok(written) => {
                    out.advance(written);
                    *full_since = None;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) if self.now() - *full_since.get_or_insert(self.now()) < patience => break,
                Err(_) => {
                    let cause = format!("the socket took no output for {patience:?}");
                    return Err(io::Error::new(ErrorKind::TimedOut, cause));
                }
            }
        }
        Ok(())
    }

    /// Tells whether the connection has something new to look at.
    fn read(&self, Socket { stream, input, failure, .. }: &mut Socket) -> bool {
        let outcome = stream.read(input);
        let mut state = lock(&self.shared.state);
        match outcome {
            Ok(len @ 1..) => {
                state.unseen_input =
                    if state.events.is_empty() { len } else { state.unseen_input + len };
                state.connection.handle_input(self.now(), &input[..len]);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            ended => {
                *failure = failure.take().or(ended.err());
                state.connection.handle_eof();
            }
        }
        true
    }

    fn say_farewell(&mut self, Socket { stream, input, .. }: &mut Socket) {
        let deadline = self.now() + FAREWELL;
        _ = stream.shutdown(Shutdown::Write);
        while self.now() < deadline {
            match stream.read(input) {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait(Some(deadline - self.now()))
                }
                _ => return,
            }
        }
    }
}
