//! The chores of the server's host, which may come in any order. The model follows the hub's pace.

use std::time::Duration;

use archext::server::{Event, Outcome};
use archext::ResultCode;

use super::socket::Full;
use super::{Seat, Stage};
use crate::history::{Valve, SEATS};
use crate::reference::server::Note;
use crate::reference::wire::{self, field, op, Ext, HANDSHAKE};

const JITTER: Duration = Duration::from_millis(500);

/// A read that is shorter than any packet may be timed with the next.
const SHORTEST_PACKET: usize = 21;

impl Stage {
    pub(super) fn server_reads(&mut self, seat: usize) -> bool {
        let moment = self.moment();
        let Seat { player, socket: Some(socket) } = &mut self.seats[seat] else { return false };
        if socket.end.is_some() || socket.is_late || !self.hub.wants_input(socket.id) {
            return false;
        }
        let count = socket.admit(Valve::ServerReads, socket.to_server.len());
        if count == 0 {
            return false;
        }
        if let Some(player) = player {
            player.may_be_throttled |= self.elapsed > socket.waiting_since + JITTER;
        }
        let (bytes, packets) = socket.to_server.read(count);
        self.hub.handle_input(socket.id, self.now.into(), &bytes);
        for packet in packets {
            match wire::type_of(&packet) {
                HANDSHAKE => self.model.connections[socket.number].shake_hands(),
                _ => socket.unparsed.push_back((socket.reads.len(), packet)),
            }
        }
        socket.reads.push((moment, count));
        true
    }

    /// Polls one event, which must be the model's next. Tells whether there was one.
    pub(super) fn server_polls(&mut self) -> bool {
        let polled = self.hub.poll_event();
        (0..SEATS).for_each(|seat| self.follow_input(seat));
        self.follow_holds(polled.is_none());
        let Some((id, event)) = polled else { return false };
        let is_its = |seat: &Seat| seat.socket.as_ref().is_some_and(|socket| socket.id == id);
        let seat = self.seats.iter().position(is_its).expect("a closed connection has an event");
        let socket = self.seats[seat].socket.as_mut().unwrap();
        // A connection has no event while its message is held, and has one as soon as it is not.
        self.model.relay(socket.number);
        let note = match event {
            Ok(Event::LanguageChanged(language)) => {
                socket.reported_language = language.to_string();
                return true;
            }
            Ok(Event::DeliveriesDropped(count)) => {
                socket.reported_drops += count;
                let output = &self.model.connections[socket.number].output;
                self.outcome.reached.extend(output.is_stalled.then_some("stall"));
                return true;
            }
            Ok(Event::Connected) => Note::Connected,
            Ok(Event::GamePacket(packet)) => Note::Game(packet.as_bytes().to_vec()),
            Ok(Event::Negotiated(deal)) => Note::Negotiated(deal.capabilities.to_string()),
            Ok(Event::SaveLanguage(wish)) => Note::Save(wish.to_string()),
            Ok(Event::Abuse(abuse)) => Note::Abuse(abuse.count),
            Ok(Event::Report(report)) => Note::Report(match report.outcome {
                Outcome::Relayed { recipients } => Ok(recipients),
                Outcome::Refused(code) => Err(code.0),
                outcome => panic!("the model knows nothing of {outcome:?}"),
            }),
            Ok(Event::Ignored(_)) => Note::Ignored,
            Ok(event) => panic!("the model knows nothing of {event:?}"),
            Err(error) => {
                self.check_end(seat, error);
                self.close(seat);
                return true;
            }
        };
        let expected = self.model.connections[socket.number].notes.pop_front();
        assert_eq!(Some(note), expected, "the next event of seat {seat}");
        true
    }

    /// Has the model parse what the hub has parsed, and end where the hub's input has ended.
    fn follow_input(&mut self, seat: usize) {
        let Seat { player, socket: Some(socket) } = &mut self.seats[seat] else { return };
        for told in socket.parsed.try_iter() {
            let connection = &self.model.connections[socket.number];
            assert!(!connection.is_paused(), "input was parsed past the budget for replies");
            assert!(connection.held.is_none(), "a packet overtook a held message");
            let (mut read, packet) = socket.unparsed.pop_front().expect("nobody sent a packet");
            while socket.reads[read].0.now != told.since_origin() {
                assert!(socket.reads[read].1 < SHORTEST_PACKET, "a packet has a wrong time");
                player.iter_mut().for_each(|player| player.may_be_throttled = true);
                read += 1;
            }
            let arrival = socket.reads[read].0;
            self.audit.server_read(socket.number, arrival.elapsed, &packet);
            self.model.parse(socket.number, arrival.now, packet);
        }
        let has_ended = self.hub.session(socket.id).is_none_or(|it| it.status().has_ended());
        if has_ended && !socket.is_mute {
            socket.is_mute = true;
            let connection = &self.model.connections[socket.number];
            assert!(socket.unparsed.is_empty() && connection.held.is_none(), "input was lost");
            assert_eq!(connection.notes, [], "events were lost at the end");
            self.model.end(socket.number);
        }
    }

    /// Whether the hub has named the seat's connection for a turn to write.
    pub(super) fn is_due(&mut self, seat: usize) -> bool {
        while let Some(id) = self.hub.poll_writable() {
            let mut sockets = self.seats.iter_mut().flat_map(|seat| &mut seat.socket);
            sockets.find(|socket| socket.id == id).into_iter().for_each(|it| it.writable = true);
        }
        self.seats[seat].socket.as_ref().is_some_and(|socket| socket.writable)
    }

    /// Writes until the hub has no more or the socket is full, or if `is_hasty` one batch at most.
    /// Tells whether anything changed.
    pub(super) fn server_writes(&mut self, seat: usize, is_hasty: bool) -> bool {
        let Some(socket) = &mut self.seats[seat].socket else { return false };
        let output = &mut self.model.connections[socket.number].output;
        let mut own = std::mem::take(&mut socket.out);
        let (out, mut moved) = (self.shared_buffer.as_mut().unwrap_or(&mut own), false);
        if !out.is_empty() && socket.full.as_ref().is_none_or(|full| full.unwritten != **out) {
            self.outcome.reached.insert("bytes set aside");
        }
        while self.hub.poll_transmit(socket.id, out) {
            let (since, stuck_since) = (self.elapsed, self.elapsed);
            let full = socket.full.get_or_insert(Full { since, stuck_since, unwritten: vec![] });
            if full.unwritten.is_empty() {
                (full.unwritten, moved) = (out.to_vec(), true);
                for packet in socket.handed.hear(out) {
                    let (wrote, expected) = (Ext::decode(&packet), output.next(Some(&packet)));
                    let shown = expected.as_deref().map(Ext::decode);
                    assert!(expected.as_ref() == Some(&packet), "wrote {wrote:?}, not {shown:?}");
                    self.audit.server_wrote(socket.number, &packet);
                    let refusal = wrote.filter(|message| message.op() == op::RESULT);
                    let code = refusal.map(|it| ResultCode(it.number(field::RESULT) as u8));
                    self.outcome.reached.extend(code.map(|code| code.name()));
                }
            }
            assert!(full.unwritten == **out, "the rest of a partial write has changed");
            let count = socket.admit(Valve::ServerWrites, out.len());
            let Some(full) = socket.full.as_mut().filter(|_| count > 0) else {
                (socket.writable, socket.out) = (true, own);
                return moved;
            };
            self.outcome.transcript.extend(full.unwritten.drain(..count));
            (full.stuck_since, moved) = (self.elapsed, true);
            socket.to_client.write(&out[..count]);
            out.advance(count);
            if is_hasty && out.is_empty() {
                (socket.writable, socket.out, socket.full) = (true, own, None);
                return true;
            }
        }
        if socket.may_be_abandoned
            && socket.full.as_ref().is_some_and(|full| !full.unwritten.is_empty())
        {
            // The hub has given up on this socket, and `check_end` demands that it says so.
            (socket.writable, socket.out) = (false, own);
            return moved;
        }
        assert!(socket.full.take().is_none_or(|full| full.unwritten.is_empty()), "bytes were lost");
        let lost = output.next(None).map(|packet| Ext::decode(&packet));
        assert_eq!(lost, None, "a client that has not stalled lost a packet");
        (socket.writable, socket.out, output.is_stalled) = (false, own, false);
        true
    }
}
