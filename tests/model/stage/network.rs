//! Moves bytes and time for the hub, the model and the clients alike.

use std::mem;
use std::time::Duration;

use super::schedule::LONGEST_DELAY;
use super::socket::Moment;
use super::{Seat, Stage};
use crate::history::{Chore, Valve, SEATS};

impl Stage {
    /// Goes on until nothing can move without time passing.
    pub(super) fn settle(&mut self) {
        let mut moved = true;
        while mem::take(&mut moved) {
            for seat in 0..SEATS {
                moved |= self.client_writes(seat);
                moved |= self.does(Chore::Read) && self.server_reads(seat);
                while self.does(Chore::Poll) && self.server_polls() {
                    moved = true;
                }
                moved |=
                    self.does(Chore::Write) && self.is_due(seat) && self.server_writes(seat, false);
                moved |= self.client_reads(seat);
            }
        }
        if self.neglected == 0 {
            self.check_nothing_is_put_off();
        }
    }

    fn does(&self, chore: Chore) -> bool {
        self.neglected >> chore as u8 & 1 == 0
    }

    pub(super) fn moment(&self) -> Moment {
        Moment { now: self.now, elapsed: self.elapsed }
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
        if span >= LONGEST_DELAY && self.neglected == 0 {
            self.check_stalls_hold_up_nobody();
        }
    }

    /// Nobody is told yet.
    pub(super) fn move_clock(&mut self, now: Duration) {
        self.elapsed += now.saturating_sub(self.now);
        self.now = now;
    }

    pub(super) fn set_clock(&mut self, now: Duration) {
        self.move_clock(now);
        self.hub.handle_timeout(now.into());
        self.follow_timers();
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
        self.model.end(socket.number);
        if let Some(player) = &mut self.seats[seat].player {
            player.disconnect(self.elapsed);
        }
    }

    fn client_writes(&mut self, seat: usize) -> bool {
        let Seat { player: Some(player), socket: Some(socket) } = &mut self.seats[seat] else {
            return false;
        };
        if socket.to_server.len() == 0 {
            socket.waiting_since = self.elapsed;
        }
        let before = socket.to_server.len();
        let goes_on = player.poll_events(self.elapsed);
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
        moved || !goes_on
    }

    fn client_reads(&mut self, seat: usize) -> bool {
        let Seat { player, socket: Some(socket) } = &mut self.seats[seat] else { return false };
        let mut moved = false;
        while let count @ 1.. = socket.admit(Valve::ClientReads, socket.to_client.len()) {
            let (bytes, packets) = socket.to_client.read(count);
            if let Some(player) = player {
                packets.into_iter().for_each(|packet| player.will_read(self.elapsed, packet));
                player.client.handle_input(self.now.into(), &bytes);
            }
            moved = true;
        }
        moved
    }
}
