//! A server in memory, on a virtual clock, with real encrypted bytes and no delay.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use archext::link::Key;
use archext::server::{Config, ConnectionId, Event, Group, Hub};
use archext::{Role, Time, WriteBuffer};

use super::{Network, Player};
use crate::inputs::VIEW_RADIUS;

pub(super) struct Memory {
    hub: Hub,
    /// In the order of the players. `None` once it has closed.
    sockets: Vec<Option<ConnectionId>>,
    out: WriteBuffer,
}

impl Memory {
    pub(super) fn new(config: Config) -> Self {
        let hub = Hub::new(Arc::new(config), VIEW_RADIUS);
        Self { hub, sockets: Vec::new(), out: WriteBuffer::new() }
    }

    /// Carries bytes both ways until none are left. `players` are those who joined last.
    fn settle(&mut self, players: &mut [Player], now: Time) {
        let first = self.sockets.len() - players.len();
        let mut is_moving = true;
        while std::mem::take(&mut is_moving) {
            for index in 0..players.len() {
                // All hear each speaker before the next, or a crowd would overfill their queues.
                if self.speak(first + index, &players[index], now) {
                    self.listen(players, now);
                    is_moving = true;
                }
            }
            self.listen(players, now);
        }
    }

    /// Tells whether the player had bytes for the server.
    fn speak(&mut self, seat: usize, player: &Player, now: Time) -> bool {
        let Some(socket) = self.sockets[seat] else { return false };
        let mut connection = player.connection.borrow_mut();
        connection.handle_timeout(now);
        let mut has_spoken = false;
        while connection.poll_transmit(now, &mut self.out) {
            self.hub.handle_input(socket, now, &self.out);
            self.out.clear();
            has_spoken = true;
        }
        has_spoken
    }

    fn listen(&mut self, players: &mut [Player], now: Time) {
        let Self { hub, sockets, out } = self;
        let first = sockets.len() - players.len();
        let sockets = &mut sockets[first..];
        while let Some((socket, event)) = hub.poll_event() {
            let Some(index) = sockets.iter().position(|&it| it == Some(socket)) else { continue };
            let Player { console, connection, .. } = &players[index];
            match event {
                Ok(Event::DeliveriesDropped(count)) => {
                    console.error(format!("messages that the server dropped: {count}").as_bytes());
                }
                Ok(_) => {}
                Err(cause) => {
                    console.error(format!("the server hung up: {cause}").as_bytes());
                    connection.borrow_mut().handle_eof();
                }
            }
        }
        for (player, place) in players.iter_mut().zip(sockets) {
            let Some(socket) = *place else { continue };
            let mut connection = player.connection.borrow_mut();
            while hub.poll_transmit(socket, out) {
                connection.handle_input(now, out);
                out.clear();
            }
            while let Some(event) = connection.poll_event().transpose() {
                match event {
                    Ok(event) => player.inbox.push(event),
                    Err(cause) => {
                        player.console.connection_ended(cause);
                        hub.close(socket);
                        *place = None;
                        break;
                    }
                }
            }
        }
    }
}

impl Network for Memory {
    fn join(&mut self, player: &mut Player) -> Result<()> {
        // These keys guard nothing, and fixed ones keep the run the same every time.
        let key = |seed| Key::from([seed; 32]);
        let socket = self.hub.accept(Role::World, key(1), Time::ZERO);
        player.connection.borrow_mut().connect(Role::World, key(2), Time::ZERO);
        self.sockets.push(Some(socket));
        self.settle(slice::from_mut(player), Time::ZERO);

        let character = self.hub.enter_world(socket, player.name)?;
        for group in [Group::Party, Group::Guild] {
            self.hub.roster_mut().set_group(character, group, Some(1))?;
        }
        player.connection.borrow_mut().session_mut().enter_world();
        Ok(())
    }

    fn advance(&mut self, players: &mut [Player], until: Duration) -> Duration {
        self.settle(players, until.into());
        until
    }
}

#[cfg(test)]
mod tests {
    use archext::client::{self, To};

    use super::super::Watchdog;
    use super::*;

    /// A server that has room for two long messages to each player.
    fn joined<const N: usize>(names: [&str; N]) -> (Memory, [Player; N]) {
        let mut config = Config::default();
        config.link.delivery_budget = 400;
        let (mut memory, watchdog) = (Memory::new(config), Watchdog::start());
        let players = names.map(|name| {
            let (name, config) = (name.parse().unwrap(), client::Config::default());
            let mut player = Player::new(name, config, Vec::new().into(), watchdog.clone());
            memory.join(&mut player).unwrap();
            player
        });
        (memory, players)
    }

    fn say(player: &Player) {
        let (mut connection, prefix) = (player.connection.borrow_mut(), "Demo".parse().unwrap());
        connection.session_mut().send_message(prefix, To::Say, &[0; 255]).unwrap();
    }

    #[test]
    fn a_crowd_that_speaks_at_once_loses_nothing() {
        let (mut memory, mut players) = joined(["A", "B", "C", "D", "E"]);
        players.iter().for_each(say);
        memory.advance(&mut players, Duration::ZERO);
        for Player { inbox, .. } in players {
            assert_eq!(
                inbox.iter().filter(|it| matches!(it, client::Event::Message(_))).count(),
                5
            );
        }
    }

    #[test]
    fn dropped_deliveries_are_an_error() {
        let (mut memory, mut players) = joined(["A"]);
        (0..3).for_each(|_| say(&players[0]));
        memory.advance(&mut players, Duration::ZERO);
        assert_eq!(players[0].console.errors(), 1);
    }

    #[test]
    fn each_end_reports_a_broken_link_once() {
        let (mut memory, mut players) = joined(["A"]);
        memory.hub.handle_input(memory.sockets[0].unwrap(), Time::ZERO, &[0; 32]);
        for seconds in 0..3 {
            memory.advance(&mut players, Duration::from_secs(seconds));
            assert_eq!(players[0].console.errors(), 2);
        }
    }
}
