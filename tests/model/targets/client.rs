//! Anything a server can send, into a client's connection, amid any calls from its host.

use std::collections::BTreeSet;
use std::time::Duration;

use arbitrary::Unstructured;
use archext::client::{Cause, Config, Connection, Event, Failure, Request, RequestId, Texts, To};
use archext::wire::Packet;
use archext::{link, Role, TextKind, Time, WriteBuffer};

use super::own;
use super::peer::{assert_safe_to_log, later, Peer};
use crate::history::{byte, pick};
use crate::reference::link::{Listener, TO_SERVER};
use crate::reference::wire::{field, op, Ext};

struct Host {
    client: Connection,
    now: Duration,
    /// The ids of the messages and notices that were accepted, and are not written.
    owed: BTreeSet<u32>,
    /// The ids of the requests that were accepted and must have an outcome.
    awaited: BTreeSet<u32>,
    /// The ids that have had theirs. A server can refuse a message that is still on its way out.
    settled: BTreeSet<u32>,
}

/// Tells whether the input got as far as the outcome of a request.
pub fn run(data: &[u8]) -> bool {
    let input = &mut Unstructured::new(data);
    let mut config = Config::default();
    config.declare(own::capability()).unwrap();
    config.extensions = byte(input) % 8 != 1;
    config.link.allow_clear_game_packets = pick(input, &[false, true]);
    config.tables_fingerprint = pick(input, &["X", ""]).parse().ok();
    if pick(input, &[false, true]) {
        (config.message_queue, config.text_queue, config.remembered_requests) = (3, 3, 2);
    }
    let mut host = Host {
        client: Connection::new(config),
        now: Duration::ZERO,
        owed: [].into(),
        awaited: [].into(),
        settled: [].into(),
    };
    // The client outlives its sockets.
    for _ in 0..3 {
        host.use_one_socket(input);
        if input.is_empty() {
            break;
        }
    }
    host.client.handle_eof();
    assert!(host.poll().is_some(), "the client outlived its socket");
    assert!(host.owed.is_subset(&host.settled), "messages were neither written nor failed");
    assert!(host.awaited.is_subset(&host.settled), "requests had no outcome");
    !host.settled.is_empty()
}

impl Host {
    fn use_one_socket(&mut self, input: &mut Unstructured<'_>) {
        let role = pick(input, &[Role::World, Role::World, Role::Login]);
        let (mut peer, mut listener) = (Peer::server(), Listener::new(&TO_SERVER[0]));
        let (mut out, mut first_error) = (WriteBuffer::new(), None);
        self.client.connect(role, TO_SERVER[0].key.into(), self.now.into());
        self.client.handle_input(self.now.into(), &peer.opening(input));
        while !input.is_empty() {
            let now = Time::from(self.now);
            match byte(input) % 36 {
                0..=11 => {
                    let piece_len = pick(input, &[usize::MAX, usize::MAX, 1, 7]);
                    for piece in peer.next_bytes(input).chunks(piece_len) {
                        self.client.handle_input(now, piece);
                        let error = self.poll();
                        assert!(first_error.is_none() || first_error == error, "it did not last");
                        first_error = error;
                    }
                }
                12 => self.client.handle_input(now, &peer.next_bytes(input)),
                13..=17 => self.write(&mut out, &mut listener, pick(input, &[usize::MAX, 9, 60])),
                18..=20 => {
                    self.now = later(self.now, input);
                    self.client.handle_timeout(self.now.into());
                    let deadline = self.client.poll_timeout();
                    assert!(deadline.is_none_or(|deadline| deadline > self.now.into()));
                }
                21 => return,
                call => self.call(call, input),
            }
        }
    }

    fn call(&mut self, call: u8, input: &mut Unstructured<'_>) {
        let session = self.client.session_mut();
        match call {
            22 | 23 => session.enter_world(),
            24 => session.leave_world(),
            25 => session.set_language(pick(input, &["fr", "de", ""]).parse().ok()),
            26 => self
                .awaited
                .extend(session.request_texts(TextKind::NpcName, &[1]).map(RequestId::get)),
            27 => _ = self.client.send_game_packet(Packet::new(0x7E, b"game")),
            32 | 33 => {
                let id = session.request(own::FETCH, own::record(byte(input)));
                self.awaited.extend(id.map(RequestId::get));
            }
            34 => self.owed.extend(session.request(own::STORE, own::record(1)).map(RequestId::get)),
            35 => self.client.finish(),
            _ => {
                let prefix = pick(input, &["A", "B"]).parse().unwrap();
                let id = session.send_message(prefix, pick(input, &[To::Say, To::Server]), b"!");
                self.owed.extend(id.map(RequestId::get));
            }
        }
    }

    fn write(&mut self, out: &mut WriteBuffer, listener: &mut Listener, mut room: usize) {
        while self.client.poll_transmit(self.now.into(), out) && room > 0 {
            let count = out.len().min(room);
            let packets = listener.hear(&out[..count]);
            for message in packets.iter().filter_map(|packet| Ext::read(packet, &own::WIDTHS)) {
                let id = message.number(field::REQUEST_ID);
                let has_no_answer = [op::ADDON_SEND, own::STORE_CODE].contains(&message.op());
                assert!(!has_no_answer || self.owed.remove(&id), "written twice, or after failing");
            }
            out.advance(count);
            room -= count;
        }
    }

    /// Gives the error that has ended the connection, if any.
    fn poll(&mut self) -> Option<link::Error> {
        loop {
            let polled = self.client.poll_event();
            assert_safe_to_log(&polled);
            let id = match polled {
                Ok(Some(Event::Failed(Failure { id, request, cause, .. }))) => {
                    let has_no_answer =
                        matches!(request, Some(Request::Message(_) | Request::Own(own::STORE)));
                    if has_no_answer && !matches!(cause, Cause::Refused(_)) {
                        assert!(self.owed.remove(&id.unwrap().get()), "written and failed");
                    }
                    id
                }
                Ok(Some(Event::Answered { id, .. })) => Some(id),
                Ok(Some(Event::Texts(Texts { id, .. }) | Event::LanguageChanged { id, .. })) => id,
                Ok(Some(_)) => None,
                end => return end.err(),
            };
            assert!(id.is_none_or(|id| self.settled.insert(id.get())), "a second outcome");
        }
    }
}
