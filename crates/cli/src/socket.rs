//! Drives a client's [`Connection`] over a blocking TCP socket.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::Result;
use archext::client::{Connection, Event};
use archext::{link, Role, Time, WriteBuffer};

use crate::key;

/// How long connecting, or one write, may take.
const PATIENCE: Duration = Duration::from_secs(10);

/// Why a connection is over.
#[derive(Debug)]
pub(crate) enum Ending {
    Link(link::Error),
    Io(io::Error),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Link(cause) => cause.fmt(f),
            Self::Io(cause) => cause.fmt(f),
        }
    }
}

impl std::error::Error for Ending {}

/// Each call borrows the connection, so that its owner can share it with a Lua state in between.
pub(crate) struct Socket {
    stream: TcpStream,
    out: WriteBuffer,
    origin: Instant,
    /// Held back until the connection has told of all that came before it.
    failure: Option<io::Error>,
}

impl Socket {
    /// Opens a socket and starts the handshake. The connection's [`Time`] counts from `origin`.
    pub(crate) fn connect(
        connection: &mut Connection,
        address: impl ToSocketAddrs,
        role: Role,
        origin: Instant,
    ) -> Result<Self> {
        let (key, stream) = (key::random()?, open(address)?);
        let socket = Self { stream, out: WriteBuffer::new(), origin, failure: None };
        connection.connect(role, key, socket.now());
        Ok(socket)
    }

    /// Writes and reads until there is an event, or gives `None` at `until`. With a time that has
    /// passed it does what it can without waiting for the server.
    pub(crate) fn next_event(
        &mut self,
        connection: &mut Connection,
        until: Option<Time>,
    ) -> Result<Option<Event>, Ending> {
        let mut is_over = false;
        loop {
            let event = connection.poll_event().map_err(|error| self.ending(error))?;
            if event.is_some() || is_over {
                return Ok(event);
            }
            if let Err(failure) = self.write(connection).and_then(|()| self.read(connection, until))
            {
                self.failure = Some(failure);
                connection.handle_eof();
            }
            let now = self.now();
            connection.handle_timeout(now);
            is_over = until.is_some_and(|until| until <= now);
        }
    }

    fn ending(&mut self, error: link::Error) -> Ending {
        match (error, self.failure.take()) {
            (link::Error::Closed | link::Error::ClosedMidFrame, Some(cause)) => Ending::Io(cause),
            (error, _) => Ending::Link(error),
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed().into()
    }

    fn write(&mut self, connection: &mut Connection) -> io::Result<()> {
        self.stream.set_nonblocking(false)?;
        while connection.poll_transmit(self.now(), &mut self.out) {
            self.stream.write_all(&self.out).map_err(name_timeout)?;
            self.out.clear();
        }
        Ok(())
    }

    fn read(&mut self, connection: &mut Connection, until: Option<Time>) -> io::Result<()> {
        let deadline = until.into_iter().chain(connection.poll_timeout()).min();
        match deadline.map(|deadline| deadline - self.now()) {
            // The standard library refuses a timeout of zero.
            Some(Duration::ZERO) => self.stream.set_nonblocking(true)?,
            wait => self.stream.set_read_timeout(wait)?,
        }
        let mut buffer = [0; 16 << 10];
        match self.stream.read(&mut buffer) {
            Ok(0) => connection.handle_eof(),
            Ok(len) => connection.handle_input(self.now(), &buffer[..len]),
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => {}
                _ => return Err(error),
            },
        }
        Ok(())
    }
}

/// Unix words a write that timed out as "resource temporarily unavailable".
fn name_timeout(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            io::Error::new(ErrorKind::TimedOut, format!("the server read nothing for {PATIENCE:?}"))
        }
        _ => error,
    }
}

/// Tries each of a name's addresses in turn.
fn open(address: impl ToSocketAddrs) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(PATIENCE))?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use archext::client::Config;

    use super::*;

    #[test]
    fn a_reset_is_named_as_the_cause() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (mut connection, address) = (Connection::new(Config::default()), listener.local_addr());
        let mut socket =
            Socket::connect(&mut connection, address.unwrap(), Role::Login, Instant::now())
                .unwrap();
        socket.write(&mut connection).unwrap();
        // Closing a socket that has unread input resets it.
        listener.accept().unwrap().0.peek(&mut [0]).unwrap();
        let ending = socket.next_event(&mut connection, None).unwrap_err();
        assert!(matches!(ending, Ending::Io(_)), "{ending}");
    }
}
