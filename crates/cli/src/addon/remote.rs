//! A sandbox server over TCP, on the real clock.

use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{bail, Context, Result};
use archext::client::Event;
use archext::{Role, Time};

use super::{Player, Server};
use crate::control;
use crate::escape::Escaped;
use crate::socket::Socket;

/// How long a control packet's reply may take.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Remote {
    address: String,
    /// The connections' clock counts from here.
    origin: Instant,
    /// The run's, from its first frame.
    start: Option<Instant>,
    /// In the order of the players. `None` once it has closed.
    sockets: Vec<Option<Socket>>,
    /// The first player's CID, which no other run on this server can have chosen.
    group: Option<String>,
}

impl Remote {
    pub(super) fn new(address: &str) -> Self {
        let (start, sockets, group) = Default::default();
        Self { address: address.into(), origin: Instant::now(), start, sockets, group }
    }

    fn carry(&mut self, players: &mut [Player]) {
        for (player, place) in players.iter_mut().zip(&mut self.sockets) {
            while let Some(socket) = place {
                match socket.next_event(&mut player.connection.borrow_mut(), Some(Time::ZERO)) {
                    Ok(Some(event)) => player.inbox.push(event),
                    Ok(None) => break,
                    Err(cause) => {
                        player.console.connection_ended(cause);
                        *place = None;
                    }
                }
            }
        }
    }

    fn enter(&mut self, player: &mut Player) -> Result<()> {
        let Self { address, origin, .. } = self;
        let socket =
            Socket::connect(&mut player.connection.borrow_mut(), &*address, Role::World, *origin);
        let socket = socket.with_context(|| format!("cannot connect to {address}"))?;
        let mut entry = Entry { socket, origin: *origin, player };
        entry.negotiate()?;
        // An account of its own, since an account remembers the language of earlier runs.
        entry.command(&format!("auth addon-bench-{}", process::id()))?;
        let cid = entry.command(&format!("enter {}", entry.player.name.to_utf8()))?;
        let group = self.group.get_or_insert(cid);
        entry.command(&format!("party {group}"))?;
        entry.command(&format!("guild {group}"))?;
        entry.player.connection.borrow_mut().session_mut().enter_world();
        self.sockets.push(Some(entry.socket));
        Ok(())
    }
}

impl Server for Remote {
    fn join(&mut self, players: &mut [Player]) -> Result<()> {
        players.iter_mut().try_for_each(|player| {
            self.enter(player).with_context(|| format!("{} cannot enter the world", player.name))
        })
    }

    fn advance(&mut self, players: &mut [Player], until: Duration) -> Result<Duration> {
        let start = *self.start.get_or_insert_with(Instant::now);
        self.carry(players);
        thread::sleep(until.saturating_sub(start.elapsed()));
        self.carry(players);
        Ok(start.elapsed())
    }
}

/// A player on the way into the world.
struct Entry<'a> {
    socket: Socket,
    origin: Instant,
    player: &'a mut Player,
}

impl Entry<'_> {
    fn negotiate(&mut self) -> Result<()> {
        self.wait_for(|event| match event {
            Event::Negotiated(_) => Ok(Some(())),
            Event::Classic => bail!("the server has no extensions"),
            _ => Ok(None),
        })
    }

    /// Gives the VALUE of the reply.
    fn command(&mut self, command: &str) -> Result<String> {
        self.player.connection.borrow_mut().send_game_packet(control::to_packet(command))?;
        let reply = self.wait_for(|event| match event {
            Event::GamePacket(packet) => Ok(control::to_text(packet).ok().map(String::from)),
            _ => Ok(None),
        })?;
        match reply.split_once(' ').unwrap_or((&reply, "")) {
            ("ok", value) => Ok(value.into()),
            (_, reason) => bail!("the server refuses: {}", Escaped(reason.as_bytes())),
        }
    }

    /// Every event is kept for the AddOns too.
    fn wait_for<T>(&mut self, wanted: impl Fn(&Event) -> Result<Option<T>>) -> Result<T> {
        let deadline = Time::from(self.origin.elapsed() + PATIENCE);
        while Time::from(self.origin.elapsed()) < deadline {
            let mut connection = self.player.connection.borrow_mut();
            let Some(event) = self.socket.next_event(&mut connection, Some(deadline))? else {
                break;
            };
            let found = wanted(&event)?;
            self.player.inbox.push(event);
            if let Some(found) = found {
                return Ok(found);
            }
        }
        bail!("the server does not answer; --server takes the world port of `archext serve`")
    }
}
