//! Plays a history on the crate's machines and on the model, and compares them at every turn.

mod actions;
pub mod audit;
pub mod config;
mod network;
mod player;
mod socket;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use archext::server::Hub;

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
    seats: [Seat; SEATS],
    now: Duration,
    /// The time that has really passed, which a clock that steps back does not lower.
    elapsed: Duration,
    serial: u32,
    cids: BTreeSet<i32>,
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
        Self {
            hub: Hub::new(Arc::new(config::server_config(&setup.settings)), VIEW_RADIUS),
            model: Server::new(setup.settings),
            audit: Audit::default(),
            seats,
            now: Duration::from_secs(60),
            elapsed: Duration::ZERO,
            serial: 0,
            cids: BTreeSet::new(),
            outcome: Outcome::default(),
        }
    }

    /// Lets everything through that was held up, and then closes every connection.
    fn finish(mut self) -> Outcome {
        self.seats.iter_mut().flat_map(|seat| &mut seat.socket).for_each(Socket::open_all_valves);
        self.settle();
        self.wait(Duration::from_secs(3600));
        assert_eq!(self.next_deadline(), None, "a timer never ends");
        self.seats.iter().flat_map(|seat| &seat.player).for_each(Player::check_at_rest);
        (0..SEATS).for_each(|seat| self.close(seat));

        assert_eq!(self.hub.roster().len(), self.model.characters.len());
        self.audit.check_rate(self.model.settings.message_rate);
        self.outcome.reached.extend(self.model.connections.iter().flat_map(|c| &c.reached));
        self.outcome
    }
}
