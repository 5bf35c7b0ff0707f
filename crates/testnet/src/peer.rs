//! The machines that a socket can join to the server.

use std::cell::RefCell;
use std::rc::Rc;

use archext::client::Connection;
use archext::link::{self, Link};
use archext::server::ConnectionId;
use archext::{Time, WriteBuffer};

use crate::Event;

/// The client's end of a socket.
#[derive(Debug)]
pub enum Peer {
    /// A real client.
    Client(Box<Connection>),
    /// A real client that something else holds too, such as a Lua binding. It must not be borrowed
    /// while the network is polled.
    Shared(Rc<RefCell<Connection>>),
    /// A bare link: the original client, or one that breaks the rules on purpose.
    Raw(Box<Link>),
}

/// Makes a call that both kinds of machine have, on whichever this peer is.
macro_rules! either {
    ($peer:expr, |$machine:ident| $on_client:expr $(, $on_link:expr)?) => {
        match $peer {
            Peer::Client($machine) => $on_client,
            Peer::Shared(shared) => {
                let $machine = &mut *shared.borrow_mut();
                $on_client
            }
            Peer::Raw($machine) => either!(@last $on_client $(, $on_link)?),
        }
    };
    (@last $only:expr) => { $only };
    (@last $first:expr, $last:expr) => { $last };
}

impl Peer {
    /// Does nothing to a bare link.
    pub(crate) fn with_client(&mut self, action: impl FnOnce(&mut Connection)) {
        match self {
            Self::Client(client) => action(client),
            Self::Shared(shared) => action(&mut shared.borrow_mut()),
            Self::Raw(_) => {}
        }
    }

    pub(crate) fn handle_input(&mut self, now: Time, bytes: &[u8]) {
        either!(self, |it| it.handle_input(now, bytes));
    }

    pub(crate) fn handle_eof(&mut self) {
        either!(self, |it| it.handle_eof());
    }

    pub(crate) fn poll_timeout(&self) -> Option<Time> {
        either!(self, |it| it.poll_timeout())
    }

    pub(crate) fn handle_timeout(&mut self, now: Time) {
        either!(self, |it| it.handle_timeout(now));
    }

    pub(crate) fn poll_transmit(&mut self, now: Time, out: &mut WriteBuffer) -> bool {
        either!(self, |it| it.poll_transmit(now, out), it.poll_transmit(out))
    }

    pub(crate) fn poll_event(&mut self, id: ConnectionId) -> Result<Option<Event>, link::Error> {
        Ok(either!(
            self,
            |it| it.poll_event()?.map(|event| Event::Client(id, event)),
            it.poll_event()?.map(|event| Event::Raw(id, event))
        ))
    }
}

impl From<Connection> for Peer {
    fn from(client: Connection) -> Self {
        Self::Client(Box::new(client))
    }
}

impl From<Rc<RefCell<Connection>>> for Peer {
    fn from(client: Rc<RefCell<Connection>>) -> Self {
        Self::Shared(client)
    }
}

impl From<Link> for Peer {
    fn from(link: Link) -> Self {
        Self::Raw(Box::new(link))
    }
}
