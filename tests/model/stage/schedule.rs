//! The hub chooses when it acts. These checks say how early and how late that may be.

use std::time::Duration;

use archext::link::Error;

use super::socket::{End, Full, Socket};
use super::Stage;
use crate::reference::output::Traffic;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const LAG_TIME: Duration = Duration::from_secs(5);
const CLOSE_TIME: Duration = Duration::from_secs(10);

/// Enough for every socket to stall in turn, and then to be given up.
pub const LONGEST_DELAY: Duration = Duration::from_secs(60);

impl Stage {
    fn sockets(&self) -> impl Iterator<Item = &Socket> {
        self.seats.iter().flat_map(|seat| &seat.socket)
    }

    fn full_connections(&self) -> Vec<usize> {
        self.sockets().filter(|socket| socket.full.is_some()).map(|socket| socket.number).collect()
    }

    /// The hub was just told the time.
    pub(super) fn follow_timers(&mut self) {
        for socket in self.seats.iter_mut().flat_map(|seat| &mut seat.socket) {
            let connection = &mut self.model.connections[socket.number];
            if socket.full.as_ref().is_some_and(|full| self.elapsed > full.since + LAG_TIME) {
                connection.output.stall();
            }
            let is_stuck = |full: &Full| self.elapsed > full.stuck_since + CLOSE_TIME;
            socket.may_be_abandoned |=
                connection.ended && socket.full.as_ref().is_some_and(is_stuck);
            // After a step back the hub may take either clock, so the host then reads no more.
            socket.is_late |= !connection.has_shaken_hands()
                && self.elapsed > socket.accepted.elapsed + HANDSHAKE_TIME;
            socket.is_overdue |= socket.is_late && self.now > socket.accepted.now + HANDSHAKE_TIME;
        }
    }

    /// The hub was just polled, and `is_drained` if it had no event.
    pub(super) fn follow_holds(&mut self, is_drained: bool) {
        let full = self.full_connections();
        for socket in self.seats.iter_mut().flat_map(|seat| &mut seat.socket) {
            let is_held = self.model.connections[socket.number].held.is_some();
            let awaits_a_full_one =
                || self.model.awaited(socket.number).iter().any(|it| full.contains(it));
            socket.may_wait = is_held && (socket.may_wait || awaits_a_full_one());
            if is_held && is_drained && full.is_empty() {
                self.outcome.reached.insert("held for a turn");
            }
        }
    }

    pub(super) fn check_end(&mut self, seat: usize, error: Error) {
        let socket = self.seats[seat].socket.as_ref().unwrap();
        let output = &self.model.connections[socket.number].output;
        match (error, socket.end) {
            (Error::Closed | Error::ClosedMidFrame, Some(End::Graceful)) => {
                assert!(output.is_done() && socket.full.is_none(), "the last output was lost");
            }
            (Error::OutputAbandoned, Some(End::Graceful)) => {
                assert!(socket.may_be_abandoned, "the last output was abandoned early");
                self.outcome.reached.insert("output abandoned");
            }
            (Error::HandshakeTimeout, _) if socket.is_late => {
                self.outcome.reached.insert("handshake timeout");
            }
            (Error::UnknownGuard(_), Some(End::Garbage)) => {}
            (_, end) => panic!("seat {seat} ended with {error:?}, after {end:?}"),
        }
    }

    /// The host has done all that it was asked to, so whatever still waits needs a reason.
    pub(super) fn check_nothing_is_put_off(&mut self) {
        let full = self.full_connections();
        let backlog = |&it: &usize| self.model.connections[it].output.backlog(Traffic::Delivery);
        let most_drawn: usize = full.iter().map(|number| backlog(number) + (16 << 10)).sum();
        for socket in self.seats.iter().flat_map(|seat| &seat.socket) {
            let connection = &self.model.connections[socket.number];
            let (output, is_full) = (&connection.output, socket.full.is_some());
            let language = self.hub.session(socket.id).unwrap().language();
            assert_eq!(language.as_str(), connection.language());
            assert!(is_full || output.is_done(), "the hub does not know that it has to write");
            assert!(!socket.is_overdue, "a handshake outlived its time");
            if output.is_over_budget(Traffic::Delivery) && !output.is_stalled {
                self.outcome.reached.insert("drawn on the reserve");
            }
            if connection.held.is_some() {
                let is_short = most_drawn > self.model.settings.reserve / 2;
                assert!(socket.may_wait && is_short, "a message is held for no reason");
                self.outcome.reached.insert("held for the reserve");
            } else if connection.ended {
                assert!(is_full, "an end is put off for no reason");
                self.outcome.reached.insert("end behind output");
            } else {
                assert_eq!(connection.notes, [], "events are missing");
                assert_eq!(socket.reported_language, connection.language());
                let is_paused = connection.is_paused();
                assert_eq!(self.hub.wants_input(socket.id), !is_paused, "whether to read");
                let is_parsed = socket.unparsed.is_empty() && socket.end.is_none();
                assert!(is_paused || is_parsed, "input is put off for no reason");
                self.outcome.reached.extend(is_paused.then_some("paused input"));
                if !is_full && !output.is_closed {
                    assert_eq!(socket.reported_drops, output.lost, "the drops that were reported");
                }
            }
        }
    }

    /// Every timer has had the time to run out.
    pub(super) fn check_stalls_hold_up_nobody(&self) {
        for socket in self.sockets() {
            let connection = &self.model.connections[socket.number];
            assert!(connection.held.is_none(), "a stalled client holds one up");
            assert!(!connection.ended, "a connection waits for ever to end");
        }
    }
}
