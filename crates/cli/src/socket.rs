//! Drives a client's [`Connection`] over a blocking TCP socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use archext::client::{Connection, Event};
use archext::{link, Role, Time, WriteBuffer};

/// How long connecting, or one write, may take.
const PATIENCE: Duration = Duration::from_secs(10);

/// Each call borrows the connection, so that its owner can share it with a Lua state in between.
pub(crate) struct Socket {
    stream: TcpStream,
    out: WriteBuffer,
    origin: Instant,
}

impl Socket {
    /// Opens a socket and starts the handshake. The connection's [`Time`] counts from `origin`.
    pub(crate) fn connect(
        connection: &mut Connection,
        address: impl ToSocketAddrs,
        role: Role,
        origin: Instant,
    ) -> Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).context("the system gives no random key")?;
        let socket = Self { stream: open(address)?, out: WriteBuffer::new(), origin };
        connection.connect(role, key.into(), socket.now());
        Ok(socket)
    }

    /// Writes and reads until there is an event, or gives `None` at `until`. With a time that has
    /// passed it does what it can without waiting for the server.
    pub(crate) fn next_event(
        &mut self,
        connection: &mut Connection,
        until: Option<Time>,
    ) -> Result<Option<Event>, link::Error> {
        let mut is_over = false;
        loop {
            let event = connection.poll_event()?;
            if event.is_some() || is_over {
                return Ok(event);
            }
            if self.write(connection).and_then(|()| self.read(connection, until)).is_err() {
                connection.handle_eof();
            }
            let now = self.now();
            connection.handle_timeout(now);
            is_over = until.is_some_and(|until| until <= now);
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed().into()
    }

    fn write(&mut self, connection: &mut Connection) -> io::Result<()> {
        self.stream.set_nonblocking(false)?;
        while connection.poll_transmit(self.now(), &mut self.out) {
            self.stream.write_all(&self.out)?;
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
