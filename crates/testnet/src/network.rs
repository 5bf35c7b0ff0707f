//! The hub, its sockets and the clock.

use std::collections::BTreeMap;
use std::iter;
use std::time::Duration;

use archext::link::{self, Direction, Link};
use archext::server::{ConnectionId, Hub, HubError, PlayerId};
use archext::{client, Name, Role, Time};

use crate::socket::{Socket, Step};
use crate::{Error, Event, Peer, Pipe, Side};

/// A hub and its clients on a virtual clock, which starts at [`Time::ZERO`].
///
/// Bytes move only within [`poll_event`](Self::poll_event), [`next_event`](Self::next_event) and
/// [`wait`](Self::wait). A socket goes by the id that the hub gave it, and a method panics if it is
/// given an id from elsewhere.
#[derive(Debug)]
pub struct Network {
    /// The server. Use it as its host would, and leave its input and output to the network.
    pub hub: Hub,
    now: Time,
    sockets: Vec<Socket>,
    places: BTreeMap<ConnectionId, usize>,
    /// Whose turn it is: every client's end has one, and then every server's end. Going on from
    /// here after an event keeps a crowd's events linear in time.
    turn: usize,
}

impl Network {
    /// A network with no clients yet.
    pub fn new(hub: Hub) -> Self {
        Self { hub, now: Time::ZERO, sockets: Vec::new(), places: BTreeMap::new(), turn: 0 }
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Opens a socket to the hub for a [`client::Connection`], or for an `Rc<RefCell<_>>` of one.
    pub fn connect(&mut self, role: Role, client: impl Into<Peer>) -> ConnectionId {
        self.open(role, client.into(), None)
    }

    /// Opens a socket to the hub for a bare link, which only shakes hands by itself.
    pub fn connect_raw(&mut self, role: Role) -> ConnectionId {
        let key = key(self.sockets.len(), Direction::ToServer).into();
        self.connect(role, Link::client(&link::Config::default(), key, self.now))
    }

    /// Opens a socket to a server from before the extensions, which shakes hands and then ignores
    /// every packet. The hub has no connection with this id.
    pub fn connect_to_classic_server(
        &mut self,
        role: Role,
        client: impl Into<Peer>,
    ) -> ConnectionId {
        let key = key(self.sockets.len(), Direction::ToClient).into();
        let server = Link::server(&link::Config::default(), key, self.now);
        let id = self.open(role, client.into(), Some(server.into()));
        self.hub.close(id);
        id
    }

    /// Drops a real client's socket if it is still open, and connects that client to the hub again.
    ///
    /// # Panics
    /// The peer is a bare link.
    pub fn reconnect(&mut self, old: ConnectionId, role: Role) -> ConnectionId {
        assert!(!matches!(self.peer(old), Peer::Raw(_)), "a bare link serves one socket only");
        self.disconnect(old);
        let end = self.socket(old).client.take().expect("it had a peer just now");
        self.connect(role, end.peer)
    }

    /// Drops a socket. The bytes on their way are lost, and both sides see the end at once.
    pub fn disconnect(&mut self, id: ConnectionId) {
        self.expect_end(id);
        self.pipes(id).into_iter().for_each(Pipe::cut);
        if let Some(end) = &mut self.socket(id).client {
            end.peer.handle_eof();
        }
    }

    /// Makes this connection's end an [`Event::Ended`] rather than an error. Call it before either
    /// side's `finish`. [`disconnect`](Self::disconnect) and [`Hub::close`] imply it.
    pub fn expect_end(&mut self, id: ConnectionId) {
        self.socket(id).may_end = true;
    }

    /// Puts a character in the world, and tells a real client so, as the game's own packets would.
    ///
    /// # Errors
    /// As for [`Hub::enter_world`].
    pub fn enter_world(&mut self, id: ConnectionId, name: Name) -> Result<PlayerId, HubError> {
        let player = self.hub.enter_world(id, name)?;
        self.peer(id).with_client(|client| client.session_mut().enter_world());
        Ok(player)
    }

    /// The real client at the end of a socket.
    ///
    /// # Panics
    /// The peer is a bare link, is shared, or has reconnected.
    pub fn client(&mut self, id: ConnectionId) -> &mut client::Connection {
        let Peer::Client(client) = self.peer(id) else { panic!("{id:?} owns no real client") };
        client
    }

    /// The bare link at the end of a socket.
    ///
    /// # Panics
    /// The peer is a real client.
    pub fn link(&mut self, id: ConnectionId) -> &mut Link {
        let Peer::Raw(link) = self.peer(id) else { panic!("{id:?} has no bare link") };
        link
    }

    /// One direction of a socket.
    pub fn pipe(&mut self, id: ConnectionId, direction: Direction) -> &mut Pipe {
        let [to_server, to_client] = self.pipes(id);
        match direction {
            Direction::ToServer => to_server,
            Direction::ToClient => to_client,
        }
    }

    /// Both directions of a socket, with the one to the server first.
    pub fn pipes(&mut self, id: ConnectionId) -> [&mut Pipe; 2] {
        let socket = self.socket(id);
        [&mut socket.to_server, &mut socket.to_client]
    }

    /// The key that encrypts one direction of a socket. Keys are counted rather than random.
    pub fn key(&self, id: ConnectionId, direction: Direction) -> [u8; 32] {
        key(self.places[&id], direction)
    }

    /// Carries bytes until something happens, without letting time pass. It gives `None` once
    /// nothing moves any more.
    ///
    /// # Errors
    /// A connection ended unexpectedly.
    pub fn poll_event(&mut self) -> Result<Option<Event>, Error> {
        let (sockets, mut idle_turns) = (self.sockets.len(), 0);
        loop {
            if let Some(event) = self.poll_hub()? {
                return Ok(Some(event));
            }
            if self.write_from_hub() {
                idle_turns = 0;
                continue;
            }
            if idle_turns == 2 * sockets {
                let deadline = self.hub.poll_timeout();
                if deadline.is_some_and(|deadline| deadline <= self.now) {
                    self.hub.handle_timeout(self.now);
                }
                // A write that a full pipe refused moves no byte, and may still release a sender.
                let is_read = !self.sockets.iter().any(|it| it.has_input_for(&self.hub, self.now));
                if is_read && self.hub.poll_timeout() == deadline {
                    self.turn = 0;
                    return Ok(None);
                }
                idle_turns = 0;
                continue;
            }
            let socket = &mut self.sockets[self.turn % sockets];
            let (id, side) =
                (socket.id, if self.turn < sockets { Side::Client } else { Side::Server });
            match socket.step(side, &mut self.hub, self.now) {
                Step::Idle => {
                    idle_turns += 1;
                    self.turn = (self.turn + 1) % (2 * sockets);
                }
                Step::Moved => idle_turns = 0,
                Step::Event(event) => return Ok(Some(event)),
                Step::Ended(cause) => return self.report_end(id, side, cause).map(Some),
            }
        }
    }

    /// Lets time pass until something happens. It gives `None` once the clock has reached `until`
    /// and nothing moves. The clock jumps from one deadline or arrival to the next.
    ///
    /// # Errors
    /// A connection ended unexpectedly, or a machine keeps a deadline that has passed.
    pub fn next_event(&mut self, until: Time) -> Result<Option<Event>, Error> {
        loop {
            if let Some(event) = self.poll_event()? {
                return Ok(Some(event));
            }
            let deadlines = self.sockets.iter().flat_map(Socket::deadlines);
            let deadline = deadlines.chain(self.hub.poll_timeout()).min();
            if let Some(stale) = deadline.filter(|&deadline| deadline <= self.now) {
                return Err(Error::StaleDeadline(stale));
            }
            if self.now >= until {
                return Ok(None);
            }
            // What has arrived already is waiting for its reader, not for the clock.
            let arrivals = self.sockets.iter().flat_map(Socket::arrivals);
            self.now = arrivals.filter(|&at| at > self.now).chain(deadline).fold(until, Time::min);
        }
    }

    /// Lets so much time pass, and gives all that happened.
    ///
    /// # Errors
    /// As for [`next_event`](Self::next_event).
    pub fn wait(&mut self, span: Duration) -> Result<Vec<Event>, Error> {
        let until = self.now + span;
        iter::from_fn(|| self.next_event(until).transpose()).collect()
    }

    /// Gives up the hub and the peers, for a benchmark that carries the bytes itself from here on.
    pub fn into_parts(self) -> (Hub, BTreeMap<ConnectionId, Peer>) {
        let peer = |socket: Socket| Some((socket.id, socket.client?.peer));
        (self.hub, self.sockets.into_iter().filter_map(peer).collect())
    }

    fn open(&mut self, role: Role, mut peer: Peer, classic_server: Option<Peer>) -> ConnectionId {
        let (place, now) = (self.sockets.len(), self.now);
        peer.with_client(|it| it.connect(role, key(place, Direction::ToServer).into(), now));
        let id = self.hub.accept(role, key(place, Direction::ToClient).into(), now);
        self.sockets.push(Socket::new(id, peer, classic_server));
        self.places.insert(id, place);
        id
    }

    fn poll_hub(&mut self) -> Result<Option<Event>, Error> {
        match self.hub.poll_event() {
            None => Ok(None),
            Some((id, Ok(event))) => Ok(Some(Event::Server(id, event))),
            Some((id, Err(cause))) => {
                self.socket(id).hub_has_ended = true;
                self.report_end(id, Side::Server, cause).map(Some)
            }
        }
    }

    /// Gives each connection with new output its turn to write. Tells whether anything moved.
    fn write_from_hub(&mut self) -> bool {
        let mut has_moved = false;
        while let Some(id) = self.hub.poll_writable() {
            has_moved |= self.sockets[self.places[&id]].write_from(&mut self.hub, self.now);
        }
        has_moved
    }

    fn report_end(&self, id: ConnectionId, side: Side, cause: link::Error) -> Result<Event, Error> {
        if self.sockets[self.places[&id]].may_end {
            Ok(Event::Ended(id, side, cause))
        } else {
            Err(Error::UnexpectedEnd { id, side, cause })
        }
    }

    fn peer(&mut self, id: ConnectionId) -> &mut Peer {
        let end = self.socket(id).client.as_mut();
        &mut end.unwrap_or_else(|| panic!("the client of {id:?} has reconnected")).peer
    }

    fn socket(&mut self, id: ConnectionId) -> &mut Socket {
        let place = self.places.get(&id).unwrap_or_else(|| panic!("{id:?} has no socket here"));
        &mut self.sockets[*place]
    }
}

fn key(place: usize, direction: Direction) -> [u8; 32] {
    let mut key = [if direction == Direction::ToServer { 0xC1 } else { 0x5E }; 32];
    key[..8].copy_from_slice(&(place as u64).to_le_bytes());
    key
}
