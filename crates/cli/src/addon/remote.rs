//! A sandbox server over TCP, on the real clock.

use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{iter, process, thread};

use anyhow::{bail, Context, Result};
use archext::client::{self, Config, Session};
use archext::{Escaped, Role};
use archext_net::client::{Client, End, Event, Options};

use super::line::Line;
use super::{Player, Server};
use crate::control;

/// How long a control packet's reply may take.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct Remote {
    address: String,
    /// The run's, from its first frame.
    start: Option<Instant>,
    /// In the order of the players.
    clients: Vec<Rc<Client>>,
}

impl Remote {
    pub(super) fn new(address: &str) -> Self {
        Self { address: address.into(), start: None, clients: Vec::new() }
    }
}

impl Server for Remote {
    fn new_line(&mut self, config: Config) -> Result<Line> {
        let mut options = Options::default();
        options.retry_delays.clear();
        let client = Rc::new(Client::new(config, options)?);
        self.clients.push(Rc::clone(&client));
        Ok(Line::Remote(client))
    }

    fn join(&mut self, players: &mut [Player]) -> Result<()> {
        // The first player's CID, which no other run on this server can have chosen.
        let mut group = None;
        for (player, client) in players.iter_mut().zip(&self.clients) {
            let (name, address) = (player.name, &self.address);
            let entered = Entry { address, client, player }.enter(&mut group);
            entered.with_context(|| format!("{name} cannot enter the world"))?;
        }
        Ok(())
    }

    fn advance(&mut self, players: &mut [Player], until: Duration) -> Result<Duration> {
        let start = *self.start.get_or_insert_with(Instant::now);
        thread::sleep(until.saturating_sub(start.elapsed()));
        for (player, client) in players.iter_mut().zip(&self.clients) {
            for event in iter::from_fn(|| client.poll_event()) {
                match event {
                    Event::Protocol(event) => player.inbox.push(event),
                    Event::Disconnected { cause, .. } => player.console.connection_ended(cause),
                }
            }
        }
        Ok(start.elapsed())
    }
}

/// What the last frames queued, and has a token, still reaches the server.
impl Drop for Remote {
    fn drop(&mut self) {
        const LAST_WRITE: Duration = Duration::from_millis(100);
        self.clients.iter().for_each(|client| client.close());
        let deadline = Instant::now() + LAST_WRITE;
        for client in &self.clients {
            let left = || deadline.checked_duration_since(Instant::now());
            while left().and_then(|left| client.wait_event(Some(left))).is_some() {}
        }
    }
}

/// A player on the way into the world.
struct Entry<'a> {
    address: &'a str,
    client: &'a Client,
    player: &'a mut Player,
}

impl Entry<'_> {
    fn enter(&mut self, group: &mut Option<String>) -> Result<()> {
        self.client.connect(self.address, Role::World);
        self.wait_for(|event| match event {
            client::Event::Negotiated(_) => Ok(Some(())),
            client::Event::Classic => bail!("the server has no extensions"),
            _ => Ok(None),
        })?;
        // An account of its own, since an account remembers the language of earlier runs.
        self.command(&format!("auth addon-bench-{}", process::id()))?;
        let cid = self.command(&format!("enter {}", self.player.name.to_utf8()))?;
        let group = group.get_or_insert(cid);
        self.command(&format!("party {group}"))?;
        self.command(&format!("guild {group}"))?;
        self.client.with_session(Session::enter_world);
        Ok(())
    }

    /// Gives the VALUE of the reply.
    fn command(&mut self, command: &str) -> Result<String> {
        self.client.send(control::to_packet(command))?;
        let reply = self.wait_for(|event| match event {
            client::Event::GamePacket(packet) => {
                Ok(control::to_text(packet).ok().map(String::from))
            }
            _ => Ok(None),
        })?;
        match reply.split_once(' ').unwrap_or((&reply, "")) {
            ("ok", value) => Ok(value.into()),
            (_, reason) => bail!("the server refuses: {}", Escaped(reason.as_bytes())),
        }
    }

    /// Every event is kept for the AddOns too.
    fn wait_for<T>(&mut self, wanted: impl Fn(&client::Event) -> Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let event = match self.client.wait_event(Some(left)) {
                Some(Event::Protocol(event)) => event,
                Some(Event::Disconnected { cause: End::Unreachable(cause), .. }) => {
                    bail!("cannot connect to {}: {cause}", self.address)
                }
                Some(Event::Disconnected { cause, .. }) => bail!(cause),
                None => break,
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
