//! A server in memory, on a virtual clock, with real encrypted bytes and no delay.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use archext::link::Key;
use archext::server::{Config, ConnectionId, Group, Hub};
use archext::{Role, Time, WriteBuffer};

use super::{Network, Player};
use crate::inputs::VIEW_RADIUS;

pub(super) struct Memory {
    hub: Hub,
    /// In the order of the players.
    sockets: Vec<ConnectionId>,
    out: WriteBuffer,
}

impl Memory {
    pub(super) fn new(config: Config) -> Self {
        let hub = Hub::new(Arc::new(config), VIEW_RADIUS);
        Self { hub, sockets: Vec::new(), out: WriteBuffer::new() }
    }

    /// Carries bytes both ways until none are left. `players` are those who joined last.
    fn settle(&mut self, players: &mut [Player], now: Time) {
        let Self { hub, sockets, out } = self;
        let sockets = &sockets[sockets.len() - players.len()..];
        let mut is_moving = true;
        while std::mem::take(&mut is_moving) {
            for (player, &socket) in players.iter_mut().zip(sockets) {
                let mut connection = player.connection.borrow_mut();
                connection.handle_timeout(now);
                while connection.poll_transmit(now, out) {
                    hub.handle_input(socket, now, out);
                    out.clear();
                    is_moving = true;
                }
                while hub.poll_event().is_some() {}
                while hub.poll_transmit(socket, out) {
                    connection.handle_input(now, out);
                    out.clear();
                    is_moving = true;
                }
                while let Ok(Some(event)) = connection.poll_event() {
                    player.inbox.push(event);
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
        self.sockets.push(socket);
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
