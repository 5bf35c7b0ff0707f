//! Plays a history on the crate's machines and on the model, and compares them at every turn.

mod actions;
pub mod audit;
mod characters;
pub mod config;
mod host;
mod network;
mod player;
mod schedule;
mod socket;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use archext::server::{Delivery, Hub, PlayerId};
use archext::WriteBuffer;

use crate::history::{Action, Setup, Step, ALL, SEATS};
use crate::reference::relay::VIEW_RADIUS;
use crate::reference::server::Server;
use audit::Audit;
use player::Player;
use socket::Socket;

#[derive(Default, PartialEq)]
pub struct Outcome {
    /// Every byte that each seat and the server wrote, in order.
    pub transcript: Vec<u8>,
    /// The names of the rules that applied.
    pub reached: BTreeSet<&'static str>,
}

#[derive(Default)]
struct Seat {
    /// `None` for a scripted client.
    player: Option<Player>,
    socket: Option<Socket>,
}

struct Stage {
    hub: Hub,
    model: Server,
    audit: Audit,
    /// A bit for each chore that the host leaves undone.
    neglected: u8,
    shared_buffer: Option<WriteBuffer>,
    /// A message from another world process, and how many entries came before it was routed.
    remote: Option<(Delivery, u64)>,
    seats: [Seat; SEATS],
    now: Duration,
    /// The time that has really passed, which a clock that steps back does not lower.
    elapsed: Duration,
    serial: u32,
    /// Every character that there ever was, by CID.
    players: BTreeMap<i32, PlayerId>,
    outcome: Outcome,
}

/// Panics if the crate departs from the model, or breaks a promise.
pub fn play(setup: &Setup, steps: &[Step]) -> Outcome {
    let mut stage = Stage::new(setup);
    let on_time = (0..SEATS).filter(|seat| setup.latecomers >> seat & 1 == 0);
    for Step(seat, action) in on_time.map(|seat| Step(seat, Action::Join)).chain(steps.to_vec()) {
        stage.act(seat, action);
    }
    stage.finish()
}

impl Stage {
    fn new(setup: &Setup) -> Self {
        let mut seats: [Seat; SEATS] = Default::default();
        for (seat, asks_for) in seats.iter_mut().zip([Some(ALL), Some(setup.capabilities), None]) {
            seat.player = Some(Player::new(setup.settings, asks_for));
        }
        let mut hub = Hub::new(Arc::new(config::server_config(&setup.settings)), VIEW_RADIUS);
        let mut model = Server::new(setup.settings);
        hub.set_lingering(setup.lets_linger);
        model.lets_linger = setup.lets_linger;
        Self {
            hub,
            model,
            audit: Audit::default(),
            neglected: 0,
            shared_buffer: setup.shares_buffer.then(WriteBuffer::new),
            remote: None,
            seats,
            now: Duration::from_secs(60),
            elapsed: Duration::ZERO,
            serial: 0,
            players: BTreeMap::new(),
            outcome: Outcome::default(),
        }
    }

    /// The host catches up while sockets are still full. Then everything is let through that was
    /// held up, and every connection is closed.
    fn finish(mut self) -> Outcome {
        self.act(0, Action::Neglect(0));
        self.wait(schedule::LONGEST_DELAY);
        self.seats.iter_mut().flat_map(|seat| &mut seat.socket).for_each(Socket::open_all_valves);
        self.settle();
        self.wait(Duration::from_secs(3600));
        assert_eq!(self.next_deadline(), None, "a timer never ends");
        self.seats.iter().flat_map(|seat| &seat.player).for_each(Player::check_at_rest);
        (0..SEATS).for_each(|seat| self.close(seat));

        assert_eq!(self.hub.roster().len(), self.model.characters.len());
        self.audit.check_rate(self.model.settings.message_rate);
        self.outcome.reached.extend(self.model.connections.iter().flat_map(|c| &c.reached));
        let mut players = self.seats.iter().flat_map(|seat| &seat.player);
        self.outcome.reached.extend(players.any(|it| it.had_late_answer).then_some("late answer"));
        self.outcome
    }
}
