//! Two ends and the pipes between them.

use archext::link;
use archext::server::{ConnectionId, Hub};
use archext::Time;

use crate::pipe::Arrival;
use crate::{Event, Peer, Pipe, Side};

#[derive(Debug)]
pub(crate) struct Socket {
    pub(crate) id: ConnectionId,
    /// `None` once the peer has moved to another socket.
    pub(crate) client: Option<End>,
    /// `None` if the server is the hub.
    pub(crate) classic_server: Option<End>,
    pub(crate) to_server: Pipe,
    pub(crate) to_client: Pipe,
    pub(crate) may_end: bool,
    /// The hub has reported this connection's end, so it was not the test that closed it.
    pub(crate) hub_has_ended: bool,
}

/// A machine other than the hub.
#[derive(Debug)]
pub(crate) struct End {
    pub(crate) peer: Peer,
    has_ended: bool,
}

pub(crate) enum Step {
    Idle,
    Moved,
    Event(Event),
    Ended(link::Error),
}

impl Socket {
    pub(crate) fn new(id: ConnectionId, client: Peer, classic_server: Option<Peer>) -> Self {
        let end = |peer| End { peer, has_ended: false };
        Self {
            id,
            client: Some(end(client)),
            classic_server: classic_server.map(end),
            to_server: Pipe::default(),
            to_client: Pipe::default(),
            may_end: false,
            hub_has_ended: false,
        }
    }

    /// Does the next thing that there is to do at one end.
    pub(crate) fn step(&mut self, side: Side, hub: &mut Hub, now: Time) -> Step {
        let Self { id, to_server, to_client, .. } = self;
        match (side, &mut self.client, &mut self.classic_server) {
            (Side::Client, None, _) => Step::Idle,
            (Side::Client, Some(end), _) => end.step(*id, now, to_client, to_server),
            (Side::Server, _, Some(end)) => match end.step(*id, now, to_server, to_client) {
                Step::Event(_) => Step::Moved,
                step => step,
            },
            (Side::Server, _, None) => {
                Step::moved_if(self.write_from(hub, now) || self.read_into(hub, now))
            }
        }
    }

    pub(crate) fn write_from(&mut self, hub: &mut Hub, now: Time) -> bool {
        if hub.session(self.id).is_some() {
            return self.to_client.write(now, |out| hub.poll_transmit(self.id, out));
        }
        self.may_end |= !self.hub_has_ended;
        self.to_client.shut(now)
    }

    pub(crate) fn has_input_for(&self, hub: &Hub, now: Time) -> bool {
        self.to_server.next_arrival().is_some_and(|time| time <= now) && hub.wants_input(self.id)
    }

    fn read_into(&mut self, hub: &mut Hub, now: Time) -> bool {
        match self.has_input_for(hub, now).then(|| self.to_server.read(now)).flatten() {
            Some(Arrival::Bytes(mut bytes)) => {
                hub.handle_input(self.id, now, bytes.make_contiguous());
            }
            Some(Arrival::End) => hub.handle_eof(self.id),
            None => return false,
        }
        true
    }

    /// The deadlines of the machines at its ends, apart from the hub's.
    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Time> + '_ {
        let ends = self.client.iter().chain(&self.classic_server);
        ends.filter(|end| !end.has_ended).filter_map(|end| end.peer.poll_timeout())
    }

    pub(crate) fn arrivals(&self) -> impl Iterator<Item = Time> {
        [self.to_server.next_arrival(), self.to_client.next_arrival()].into_iter().flatten()
    }
}

impl End {
    /// Input comes before timeouts, as it does for a host that reads whenever it wakes.
    fn step(&mut self, id: ConnectionId, now: Time, inward: &mut Pipe, outward: &mut Pipe) -> Step {
        if self.has_ended {
            return Step::moved_if(outward.shut(now));
        }
        match self.peer.poll_event(id) {
            Ok(None) => {}
            Ok(Some(event)) => return Step::Event(event),
            Err(cause) => {
                self.has_ended = true;
                // A client that has ended withdraws what it had not written.
                outward.write(now, |out| self.peer.poll_transmit(now, out));
                return Step::Ended(cause);
            }
        }
        let deadline = self.peer.poll_timeout();
        match inward.read(now) {
            Some(Arrival::Bytes(mut bytes)) => self.peer.handle_input(now, bytes.make_contiguous()),
            Some(Arrival::End) => self.peer.handle_eof(),
            None => {
                let is_due = deadline.is_some_and(|deadline| deadline <= now);
                if is_due {
                    self.peer.handle_timeout(now);
                }
                let has_written = outward.write(now, |out| self.peer.poll_transmit(now, out));
                return Step::moved_if(has_written || self.peer.poll_timeout() != deadline);
            }
        }
        Step::Moved
    }
}

impl Step {
    fn moved_if(has_moved: bool) -> Self {
        if has_moved {
            Self::Moved
        } else {
            Self::Idle
        }
    }
}
