//! A client's session facing a server that says whatever a test likes.

use std::iter;

use archext::client::{Cause, Config, Event, Failure, PlainConnection, Request};
use archext::wire::{Message, Packet};
use archext::{Role, Time};

pub(crate) const ALL: &str = "addon-msg/1;client-tables/1;language/1";

/// The fields of a HELLO_ACK that tests vary.
#[derive(Clone, Copy)]
pub(crate) struct Ack<'a> {
    pub(crate) major: u16,
    pub(crate) software: &'a [u8],
    pub(crate) capabilities: &'a str,
    pub(crate) max_payload: u16,
    pub(crate) burst: u16,
    pub(crate) per_second: u16,
    pub(crate) fingerprint: &'a str,
}

pub(crate) const ACK: Ack<'_> = Ack {
    major: 1,
    software: b"test",
    capabilities: ALL,
    max_payload: 255,
    burst: 20,
    per_second: 10,
    fingerprint: "",
};

impl Ack<'_> {
    pub(crate) fn to_packet(self) -> Packet {
        Message::HelloAck {
            version_major: self.major,
            version_minor: 2,
            software: self.software,
            capabilities: self.capabilities.as_bytes(),
            max_payload: self.max_payload,
            rate_burst: self.burst,
            rate_per_sec: self.per_second,
            language: b"fr",
            languages: b"fr;??;EN",
            tables_fingerprint: self.fingerprint.as_bytes(),
        }
        .to_packet()
    }
}

/// A session on a world connection whose HELLO went out at time zero.
pub(crate) fn waiting(config: Config) -> PlainConnection {
    let mut plain = PlainConnection::new(config);
    plain.handle_connect(Role::World);
    sent(&mut plain, Time::ZERO);
    happened(&mut plain);
    plain
}

/// A session in the world, with nothing left to poll.
pub(crate) fn negotiated_with(config: Config, ack: Ack<'_>) -> PlainConnection {
    let mut plain = waiting(config);
    plain.handle_packet(Time::ZERO, ack.to_packet());
    plain.session_mut().enter_world();
    happened(&mut plain);
    plain
}

pub(crate) fn negotiated(ack: Ack<'_>) -> PlainConnection {
    negotiated_with(Config::default(), ack)
}

pub(crate) fn sent(plain: &mut PlainConnection, now: Time) -> Vec<Packet> {
    iter::from_fn(|| plain.poll_packet(now)).take(100_000).collect()
}

pub(crate) fn happened(plain: &mut PlainConnection) -> Vec<Event> {
    iter::from_fn(|| plain.poll_event()).collect()
}

pub(crate) fn receive(plain: &mut PlainConnection, now: Time, message: Message<'_>) -> Vec<Event> {
    plain.handle_packet(now, message.to_packet());
    happened(plain)
}

/// The id, request and cause of each event, which must all be failures.
pub(crate) fn failures(events: Vec<Event>) -> Vec<(u32, Option<Request>, Cause)> {
    let parts = |event| match event {
        Event::Failed(Failure { id, request, cause, .. }) => {
            (id.map_or(0, |id| id.get()), request, cause)
        }
        other => panic!("not a failure: {other:?}"),
    };
    events.into_iter().map(parts).collect()
}
