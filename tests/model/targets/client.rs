//! Anything a server can send, into a client's connection, amid any calls from its host.

use std::collections::BTreeSet;
use std::time::Duration;

use arbitrary::Unstructured;
use archext::client::{Cause, Config, Connection, Event, Failure, Request, To};
use archext::wire::Packet;
use archext::{link, Role, TextKind, Time, WriteBuffer};

use super::peer::{assert_safe_to_log, later, Peer};
use crate::history::{byte, pick};
use crate::reference::link::{Listener, TO_SERVER};
use crate::reference::wire::{field, op, Ext};

struct Host {
    client: Connection,
    now: Duration,
    /// The ids of the messages that were accepted, and are neither written nor reported as failed.
    owed: BTreeSet<u32>,
    /// A server can refuse a message that is still on its way out. That is its report.
    refused: BTreeSet<u32>,
}

pub fn run(data: &[u8]) {
    let input = &mut Unstructured::new(data);
    let mut config = Config::default();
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
        refused: [].into(),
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
    assert!(
        host.owed.is_subset(&host.refused),
        "messages were neither written nor reported as failed"
    );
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
            match byte(input) % 32 {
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
            26 => _ = session.request_texts(TextKind::NpcName, &[1]),
            27 => _ = self.client.send_game_packet(Packet::new(0x7E, b"game")),
            _ => {
                let prefix = pick(input, &["A", "B"]).parse().unwrap();
                let id = session.send_message(prefix, To::Say, b"!");
                self.owed.extend(id.map(|id| id.get()));
            }
        }
    }

    fn write(&mut self, out: &mut WriteBuffer, listener: &mut Listener, mut room: usize) {
        while self.client.poll_transmit(self.now.into(), out) && room > 0 {
            let count = out.len().min(room);
            let packets = listener.hear(&out[..count]);
            for message in packets.iter().filter_map(|packet| Ext::decode(packet)) {
                let id = message.number(field::REQUEST_ID);
                assert!(message.op() != op::ADDON_SEND || self.owed.remove(&id), "written twice");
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
            match polled {
                Ok(Some(Event::Failed(Failure {
                    id, request, cause: Cause::Refused(_), ..
                }))) => {
                    self.refused.extend(request.and(id).map(|id| id.get()));
                }
                Ok(Some(Event::Failed(Failure {
                    id, request: Some(Request::Message(_)), ..
                }))) => {
                    assert!(self.owed.remove(&id.unwrap().get()), "written and failed, or twice");
                }
                Ok(Some(_)) => {}
                end => return end.err(),
            }
        }
    }
}
