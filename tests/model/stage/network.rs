//! Moves bytes and time for the hub, the model and the clients alike.

use std::mem;
use std::time::Duration;

use archext::server::Event;
use archext::{ResultCode, WriteBuffer};

use super::{Seat, Stage};
use crate::history::{Valve, SEATS};
use crate::reference::server::{Note, Traffic};
use crate::reference::wire::{field, op, Ext};

const JITTER: Duration = Duration::from_millis(500);

impl Stage {
    /// Goes on until nothing can move without time passing.
    pub(super) fn settle(&mut self) {
        self.compare_events();
        let moves =
            [Self::client_writes, Self::server_reads, Self::server_writes, Self::client_reads];
        let mut moved = true;
        while mem::take(&mut moved) {
            for (seat, step) in (0..SEATS).flat_map(|seat| moves.map(|step| (seat, step))) {
                moved |= step(self, seat);
            }
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        let players = self.seats.iter().flat_map(|seat| &seat.player);
        let deadlines = players.map(|player| player.client.poll_timeout());
        deadlines.chain([self.hub.poll_timeout()]).flatten().min().map(|time| time.since_origin())
    }

    pub(super) fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(deadline) = self.next_deadline().filter(|&deadline| deadline < end) {
            self.set_clock(deadline.max(self.now));
        }
        self.set_clock(end);
    }

    pub(super) fn set_clock(&mut self, now: Duration) {
        self.elapsed += now.saturating_sub(self.now);
        self.now = now;
        self.hub.handle_timeout(now.into());
        self.model.tell_time(now);
        for player in self.seats.iter_mut().flat_map(|seat| &mut seat.player) {
            player.client.handle_timeout(now.into());
        }
        assert!(self.next_deadline().is_none_or(|next| next > now), "a deadline is in the past");
        self.settle();
    }

    /// The server's host closes the seat's socket.
    pub(super) fn close(&mut self, seat: usize) {
        let Some(socket) = self.seats[seat].socket.take() else { return };
        self.hub.close(socket.id);
        self.model.close(socket.number);
        if let Some(player) = &mut self.seats[seat].player {
            player.disconnect(self.now);
        }
    }

    fn client_writes(&mut self, seat: usize) -> bool {
        let Seat { player: Some(player), socket: Some(socket) } = &mut self.seats[seat] else {
            return false;
        };
        if socket.to_server.len() == 0 {
            socket.waiting_since = self.now;
        }
        let before = socket.to_server.len();
        let goes_on = player.poll_events(self.now);
        while goes_on && player.client.poll_transmit(self.now.into(), &mut player.out) {
            let count = socket.admit(Valve::ClientWrites, player.out.len());
            if count == 0 {
                break;
            }
            self.outcome.transcript.extend_from_slice(&player.out[..count]);
            let packets = socket.to_server.write(&player.out[..count]);
            packets.iter().for_each(|packet| player.wrote(packet));
            player.out.advance(count);
        }
        let moved = socket.to_server.len() > before;
        if !goes_on {
            assert!(!player.is_connected(), "a client ended a sound connection");
            self.close(seat);
        }
        moved
    }

    fn server_reads(&mut self, seat: usize) -> bool {
        let Seat { player, socket: Some(socket) } = &mut self.seats[seat] else { return false };
        let connection = &mut self.model.connections[socket.number];
        let paused = connection.is_over_budget(Traffic::Reply);
        assert_eq!(self.hub.wants_input(socket.id), !paused, "whether to read");
        let count =
            socket.admit(Valve::ServerReads, if paused { 0 } else { socket.to_server.len() });
        if count == 0 {
            return false;
        }
        if let Some(player) = player {
            player.may_be_throttled |= self.now > socket.waiting_since + JITTER;
        }
        let (bytes, packets) = socket.to_server.read(count);
        self.hub.handle_input(socket.id, self.now.into(), &bytes);
        if !packets.is_empty() {
            for packet in packets {
                self.audit.server_read(socket.number, self.elapsed, &packet);
                connection.input.push_back((self.now, packet));
            }
            self.model.parse(socket.number);
            self.compare_events();
        }
        true
    }

    /// The model has no write buffer, so the server writes either all that it has or nothing.
    fn server_writes(&mut self, seat: usize) -> bool {
        let Some(socket) = &mut self.seats[seat].socket else { return false };
        let expected = &mut self.model.connections[socket.number].output;
        if !socket.writable {
            assert!(expected.is_empty(), "the hub does not know that it has to write");
            return false;
        }
        if socket.admit(Valve::ServerWrites, 1) == 0 {
            return false;
        }
        socket.writable = false;
        let (mut out, mut packets) = (WriteBuffer::new(), Vec::new());
        while self.hub.poll_transmit(socket.id, &mut out) {
            let count = out.len().min(socket.piece_len);
            self.outcome.transcript.extend_from_slice(&out[..count]);
            packets.extend(socket.to_client.write(&out[..count]));
            out.advance(count);
        }
        for packet in &packets {
            self.audit.server_wrote(socket.number, packet);
            if let Some(result) = Ext::decode(packet).filter(|message| message.op() == op::RESULT) {
                self.outcome.reached.insert(ResultCode(result.number(field::RESULT) as u8).name());
            }
        }
        let expected: Vec<_> = expected.drain(..).map(|(_, packet)| packet).collect();
        let show = |all: &[Vec<u8>]| all.iter().map(|one| Ext::decode(one)).collect::<Vec<_>>();
        assert!(packets == expected, "wrote {:?}, not {:?}", show(&packets), show(&expected));

        self.model.parse(socket.number);
        self.compare_events();
        true
    }

    fn client_reads(&mut self, seat: usize) -> bool {
        let Seat { player, socket: Some(socket) } = &mut self.seats[seat] else { return false };
        let mut moved = false;
        while let count @ 1.. = socket.admit(Valve::ClientReads, socket.to_client.len()) {
            let (bytes, packets) = socket.to_client.read(count);
            if let Some(player) = player {
                packets.into_iter().for_each(|packet| player.will_read(self.now, packet));
                player.client.handle_input(self.now.into(), &bytes);
            }
            moved = true;
        }
        moved
    }

    /// Polls the hub, which must tell its host what the model does.
    pub(super) fn compare_events(&mut self) {
        let mut told = Vec::new();
        while let Some((id, event)) = self.hub.poll_event() {
            let (note, times) = match event {
                Ok(Event::LanguageChanged(_)) => continue,
                Ok(Event::DeliveriesDropped(count)) => (Note::Dropped, count as usize),
                Ok(Event::Connected) => (Note::Connected, 1),
                Ok(Event::GamePacket(packet)) => (Note::Game(packet.as_bytes().to_vec()), 1),
                Ok(Event::Negotiated(deal)) => (Note::Negotiated(deal.capabilities.to_string()), 1),
                Ok(Event::SaveLanguage(wish)) => (Note::Save(wish.to_string()), 1),
                Ok(Event::Abuse(abuse)) => (Note::Abuse(abuse.count), 1),
                Ok(Event::Ignored(_)) => (Note::Ignored, 1),
                Ok(event) => panic!("the model knows nothing of {event:?}"),
                Err(_) => (Note::Ended, 1),
            };
            told.extend(vec![(id, note); times]);
        }
        while let Some(id) = self.hub.poll_writable() {
            let mut sockets = self.seats.iter_mut().flat_map(|seat| &mut seat.socket);
            sockets.find(|socket| socket.id == id).into_iter().for_each(|s| s.writable = true);
        }
        for seat in 0..SEATS {
            let Some(socket) = &self.seats[seat].socket else { continue };
            let connection = &mut self.model.connections[socket.number];
            let own = told.iter().filter(|(id, _)| *id == socket.id);
            let mut notes: Vec<_> = own.map(|(_, note)| note.clone()).collect();
            told.retain(|(id, _)| *id != socket.id);
            let mut expected = mem::take(&mut connection.notes);
            // Drops are counted up and told together, so they have no place among the others.
            notes.sort_by_key(|note| *note == Note::Dropped);
            expected.sort_by_key(|note| *note == Note::Dropped);
            assert_eq!(notes, expected, "the events of seat {seat}");
            if connection.ended {
                self.close(seat);
            } else {
                let language = self.hub.session(socket.id).unwrap().language();
                assert_eq!(language.as_str(), connection.language());
            }
        }
        assert_eq!(told, [], "events of closed connections");
    }
}
