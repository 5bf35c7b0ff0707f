//! One client and one server on each of the layers, and a capability for the extension tests.

use std::sync::Arc;
use std::time::Duration;
use std::{iter, mem};

use archext::extension::{Capability, Field, Operation, Record};
use archext::link::{self, Verdict};
use archext::server::{self, Call, ChannelMessage, ConnectionId, Delivery, Hub, Output};
use archext::server::{PlayerId, Reader, Roster, Status, Writer};
use archext::wire::Packet;
use archext::{client, Bytes, Rate, ResultCode, Role, Time};

use crate::sim::{drain, events, key, p, server_config, RADIUS};

pub(crate) const SLOT: Field<u16> = Field::reserved(22, "slot");
pub(crate) const NOTE: Field<Bytes> = Field::reserved(24, "note");
pub(crate) const COLOUR: Field<u32> = Field::reserved(23, "colour").since(2);
pub(crate) const READ: Operation = Operation::request(9, "READ", 10);
pub(crate) const WRITE: Operation = Operation::notice(11, "WRITE");
pub(crate) const CHANGED: Operation = Operation::push(12, "CHANGED");
pub(crate) const SEARCH: Operation =
    Operation::request(13, "SEARCH", 10).rate(Rate { burst: 5, per_second: 5 });
pub(crate) const PAINT: Operation = Operation::notice(14, "PAINT").since(2);
pub(crate) const PAINTED: Operation = Operation::push(15, "PAINTED").since(2);
pub(crate) const EMPTY_SLOT: ResultCode = ResultCode(10);

/// What a host of that `version` declares. Version 1 has never heard of colours.
pub(crate) fn notes(version: u32) -> Capability {
    let first = Capability::new("notes", version).minor_version(3).field(SLOT).field(NOTE);
    let first = [READ, WRITE, CHANGED, SEARCH].into_iter().fold(first, Capability::operation);
    let first = first.result(EMPTY_SLOT, "EMPTY_SLOT");
    match version {
        1 => first,
        _ => first.field(COLOUR).operation(PAINT).operation(PAINTED),
    }
}

pub(crate) fn slot(number: u16) -> Record {
    Record::new().with(SLOT, number)
}

pub(crate) fn serving(own: impl IntoIterator<Item = Capability>) -> server::Config {
    let mut config = server_config();
    own.into_iter().for_each(|capability| config.declare(capability).unwrap());
    config
}

pub(crate) fn asking(own: impl IntoIterator<Item = Capability>) -> client::Config {
    let mut config = client::Config::default();
    own.into_iter().for_each(|capability| config.declare(capability).unwrap());
    config
}

/// The server's layer. The client is a `PlainConnection` on the last, and a `Connection` otherwise.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Layer {
    Hub,
    Connection,
    Halves,
    Plain,
}

/// Those that have a link.
pub(crate) fn linked_layers() -> impl Iterator<Item = Layer> {
    layers().take(3)
}

/// Each is printed, so that a failure's output ends with its layer.
pub(crate) fn layers() -> impl Iterator<Item = Layer> {
    let all = [Layer::Hub, Layer::Connection, Layer::Halves, Layer::Plain];
    all.into_iter().inspect(|layer| println!("on {layer:?}"))
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant)]
enum Ends {
    Hub(client::Connection, Hub, ConnectionId),
    Connection(client::Connection, server::Connection),
    Halves(client::Connection, Reader, Writer),
    Plain(client::PlainConnection, server::PlainConnection),
}

#[derive(Debug)]
pub(crate) struct Pair {
    ends: Ends,
    /// The world of a server that is no hub.
    roster: Roster<()>,
    player: Option<PlayerId>,
    pub(crate) now: Time,
    /// Whether the server's output is taken.
    pub(crate) client_reads: bool,
    /// Without this, an end fails the test.
    pub(crate) may_end: bool,
    pub(crate) server_end: Option<link::Error>,
    pub(crate) client_end: Option<link::Error>,
    events: Vec<client::Event>,
    server_events: Vec<server::Event>,
}

impl Pair {
    /// Nothing has moved yet.
    pub(crate) fn unconnected(
        layer: Layer,
        server: server::Config,
        client: client::Config,
    ) -> Self {
        let (server, now) = (Arc::new(server), Time::ZERO);
        let accept = || server::Connection::new(Arc::clone(&server), Role::World, key(1), now);
        let mut linked = client::Connection::new(client.clone());
        linked.connect(Role::World, key(2), now);
        let ends = match layer {
            Layer::Hub => {
                let mut hub = Hub::new(server, RADIUS);
                let id = hub.accept(Role::World, key(1), now);
                Ends::Hub(linked, hub, id)
            }
            Layer::Connection => Ends::Connection(linked, accept()),
            Layer::Halves => {
                let Ok((reader, writer)) = accept().split();
                Ends::Halves(linked, reader, writer)
            }
            Layer::Plain => {
                let mut plain = client::PlainConnection::new(client);
                plain.handle_connect(Role::World);
                Ends::Plain(plain, server::PlainConnection::new(server, Role::World))
            }
        };
        Self {
            ends,
            roster: Roster::new(RADIUS),
            player: None,
            now,
            client_reads: true,
            may_end: false,
            server_end: None,
            client_end: None,
            events: Vec::new(),
            server_events: Vec::new(),
        }
    }

    /// Alix is in the world, with nothing left to read.
    pub(crate) fn new(layer: Layer, server: server::Config, client: client::Config) -> Self {
        let mut pair = Self::unconnected(layer, server, client);
        pair.settle();
        pair.enter("Alix");
        pair.events();
        pair.server_events();
        pair
    }

    pub(crate) fn with_notes(layer: Layer) -> Self {
        Self::new(layer, serving([notes(2)]), asking([notes(2)]))
    }

    /// The character takes the place of any other.
    pub(crate) fn enter(&mut self, name: &str) {
        if let Ends::Hub(_, hub, id) = &mut self.ends {
            hub.leave_world(*id);
            hub.enter_world(*id, p(name)).unwrap();
        } else {
            self.player.into_iter().for_each(|player| self.roster.leave(player));
            let entered = self.roster.enter_on(p(name), (), self.ends.session_mut());
            self.player = Some(entered.unwrap().id());
        }
        self.client().enter_world();
    }

    pub(crate) fn client(&mut self) -> &mut client::Session {
        match &mut self.ends {
            Ends::Plain(client, _) => client.session_mut(),
            linked => linked.client().session_mut(),
        }
    }

    pub(crate) fn client_connection(&mut self) -> &mut client::Connection {
        self.ends.client()
    }

    pub(crate) fn writer(&mut self) -> &mut Writer {
        let Ends::Halves(.., writer) = &mut self.ends else { unreachable!("it is not split") };
        writer
    }

    pub(crate) fn status(&mut self) -> Status {
        match &mut self.ends {
            Ends::Hub(_, hub, id) => hub.session(*id).unwrap().status().clone(),
            other => other.session_mut().status().clone(),
        }
    }

    pub(crate) fn reconfigure(&mut self, config: server::Config) {
        match &mut self.ends {
            Ends::Hub(_, hub, _) => hub.reconfigure(Arc::new(config)).unwrap(),
            other => other.session_mut().reconfigure(Arc::new(config)).unwrap(),
        }
    }

    pub(crate) fn set_server_rate(&mut self, rate: Rate) {
        match &mut self.ends {
            Ends::Hub(_, hub, id) => hub.set_message_rate(*id, rate),
            other => other.session_mut().set_message_rate(rate),
        }
    }

    pub(crate) fn screen(
        &mut self,
        judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static,
    ) {
        match &mut self.ends {
            Ends::Hub(_, hub, id) => hub.screen(*id, judge),
            Ends::Connection(_, server) => server.screen(judge),
            Ends::Halves(_, reader, _) => reader.screen(judge),
            Ends::Plain(..) => unreachable!("its host sees each packet anyway"),
        }
    }

    pub(crate) fn trace(&mut self, tracer: impl FnMut(&[u8]) + Send + Sync + 'static) {
        match &mut self.ends {
            Ends::Hub(_, hub, id) => hub.trace(*id, tracer),
            Ends::Connection(_, server) => server.trace(tracer),
            Ends::Halves(.., writer) => writer.trace(tracer),
            Ends::Plain(..) => unreachable!("its host sees each packet anyway"),
        }
    }

    /// Routes it to its sender alone, and tells whether that was done.
    pub(crate) fn route(&mut self, message: ChannelMessage) -> bool {
        if let Ends::Hub(_, hub, id) = &mut self.ends {
            return hub.route(*id, message, []).is_ok();
        }
        let sender = self.roster.get(self.player.unwrap()).unwrap();
        message.route(sender, [], |_| ()).map(|delivery| self.deliver(&delivery)).is_some()
    }

    /// The client's socket is gone.
    pub(crate) fn disconnect(&mut self) {
        self.may_end = true;
        match &mut self.ends {
            Ends::Plain(client, _) => client.handle_disconnect(),
            linked => linked.client().handle_eof(),
        }
    }

    pub(crate) fn events(&mut self) -> Vec<client::Event> {
        self.settle();
        mem::take(&mut self.events)
    }

    pub(crate) fn server_events(&mut self) -> Vec<server::Event> {
        self.settle();
        mem::take(&mut self.server_events)
    }

    /// The calls among the server's events.
    pub(crate) fn calls(&mut self) -> Vec<Call> {
        let call = |event| if let server::Event::Call(call) = event { Some(call) } else { None };
        self.server_events().into_iter().filter_map(call).collect()
    }

    pub(crate) fn call(&mut self) -> Call {
        let [call] = self.calls().try_into().unwrap();
        call
    }

    /// Lets time pass, waking the client at its own deadlines only.
    pub(crate) fn wait(&mut self, millis: u64) {
        let until = self.now + Duration::from_millis(millis);
        self.settle();
        while self.now < until {
            let deadline = match &mut self.ends {
                Ends::Plain(client, _) => client.poll_timeout(),
                linked => linked.client().poll_timeout(),
            };
            self.now = deadline.map_or(until, |deadline| deadline.min(until));
            match &mut self.ends {
                Ends::Plain(client, _) => client.handle_timeout(self.now),
                linked => linked.client().handle_timeout(self.now),
            }
            self.settle();
        }
    }

    /// Carries packets both ways until nothing moves.
    pub(crate) fn settle(&mut self) {
        loop {
            let mut has_moved = self.carry_to_server();
            while let Some(event) = self.poll_server() {
                has_moved = true;
                self.serve(event);
            }
            has_moved |= self.client_reads && self.carry_to_client();
            let (new, end) = match &mut self.ends {
                Ends::Plain(client, _) => events(|| Ok(client.poll_event())),
                linked => events(|| linked.client().poll_event()),
            };
            has_moved |= !new.is_empty();
            self.events.extend(new);
            self.client_end = end;
            if !has_moved {
                let end = self.client_end.or(self.server_end);
                return assert!(self.may_end || end.is_none(), "the connection has ended: {end:?}");
            }
        }
    }

    fn carry_to_server(&mut self) -> bool {
        let now = self.now;
        if let Ends::Plain(client, server) = &mut self.ends {
            let packets = iter::from_fn(|| client.poll_packet(now));
            return packets.map(|packet| server.handle_packet(now, packet)).count() > 0;
        }
        let bytes = drain(|out| self.ends.client().poll_transmit(now, out));
        match &mut self.ends {
            _ if bytes.is_empty() => return false,
            Ends::Hub(_, hub, id) => hub.handle_input(*id, now, &bytes),
            Ends::Connection(_, server) => server.handle_input(now, &bytes),
            Ends::Halves(_, reader, _) => reader.handle_input(now, &bytes),
            Ends::Plain(..) => unreachable!(),
        }
        true
    }

    fn carry_to_client(&mut self) -> bool {
        let bytes = match &mut self.ends {
            // A hub's host writes only where it is told to.
            Ends::Hub(_, hub, _) => match hub.poll_writable() {
                Some(id) => drain(|out| hub.poll_transmit(id, out)),
                None => return false,
            },
            Ends::Connection(_, server) => drain(|out| server.poll_transmit(out)),
            Ends::Halves(.., writer) => drain(|out| writer.poll_transmit(out)),
            Ends::Plain(client, server) => {
                let packets =
                    iter::from_fn(|| server.poll_reply()).map(|reply| reply.into_packet());
                return packets.map(|packet| client.handle_packet(self.now, packet)).count() > 0;
            }
        };
        if !bytes.is_empty() {
            self.ends.client().handle_input(self.now, &bytes);
        }
        !bytes.is_empty()
    }

    fn poll_server(&mut self) -> Option<server::Event> {
        let polled = match &mut self.ends {
            Ends::Hub(_, hub, _) => hub.poll_event().map(|(_, event)| event).transpose(),
            Ends::Connection(_, server) => server.poll_event(),
            Ends::Halves(_, reader, _) => reader.poll_event(),
            // Its replies come first, and its host takes no more than the socket does.
            Ends::Plain(..) if !self.client_reads => Ok(None),
            Ends::Plain(client, server) => loop {
                match server.poll_output()? {
                    Output::Reply(reply) => client.handle_packet(self.now, reply.into_packet()),
                    Output::Event(event) => break Ok(Some(event)),
                }
            },
        };
        self.server_end = self.server_end.or(polled.as_ref().err().copied());
        polled.ok()?
    }

    fn serve(&mut self, event: server::Event) {
        let server::Event::Relay(request) = event else { return self.server_events.push(event) };
        let sender = self.roster.get(self.player.unwrap()).unwrap();
        if let Some(delivery) = self.ends.session_mut().relay(request, &self.roster, sender, |_| ())
        {
            self.deliver(&delivery);
        }
    }

    fn deliver(&mut self, delivery: &Delivery) {
        match &mut self.ends {
            Ends::Hub(..) => unreachable!("a hub delivers by itself"),
            Ends::Connection(_, server) => server.deliver(delivery).unwrap(),
            Ends::Halves(.., writer) => writer.deliver(delivery).unwrap(),
            Ends::Plain(client, _) => {
                let packet = Packet::from_bytes(delivery.as_bytes().to_vec());
                client.handle_packet(self.now, packet.unwrap());
            }
        }
    }
}

impl Ends {
    fn client(&mut self) -> &mut client::Connection {
        match self {
            Self::Hub(client, ..) | Self::Connection(client, _) | Self::Halves(client, ..) => {
                client
            }
            Self::Plain(..) => unreachable!("this client has no link"),
        }
    }

    fn session_mut(&mut self) -> &mut server::Session {
        match self {
            Self::Hub(..) => unreachable!("a hub keeps its sessions"),
            Self::Connection(_, server) => server.session_mut(),
            Self::Halves(_, reader, _) => reader.session_mut(),
            Self::Plain(_, server) => server.session_mut(),
        }
    }
}
