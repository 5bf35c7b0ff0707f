//! The test network, with names for its clients and a trace that is checked.

use std::collections::BTreeMap;
use std::io::Write;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{ensure, Context, Result};
use archext::client::{self, To};
use archext::server::{self, ConnectionId, Hub, PlayerId};
use archext::wire::Message;
use archext::{Language, Role, Time, Version};
use archext_testnet::{Event, Network};

use super::words::{describe_event, describe_packet};
use crate::inputs::VIEW_RADIUS;

const SERVER: &str = "server";

/// Something that somebody saw, perhaps several times running.
struct Sighting {
    who: &'static str,
    what: String,
    times: usize,
    last_at: Time,
}

pub(super) struct Stage<'a> {
    pub(super) net: Network,
    /// The one account's `language` column.
    account_language: Option<Language>,
    names: BTreeMap<ConnectionId, &'static str>,
    unchecked: Vec<Sighting>,
    trace: &'a mut dyn Write,
}

impl<'a> Stage<'a> {
    pub(super) fn new(config: server::Config, trace: &'a mut dyn Write) -> Self {
        Self {
            net: Network::new(Hub::new(Arc::new(config), VIEW_RADIUS)),
            account_language: None,
            names: BTreeMap::new(),
            unchecked: Vec::new(),
            trace,
        }
    }

    pub(super) fn heading(&mut self, title: &str) -> Result<()> {
        Ok(writeln!(self.trace, "\n# {title}")?)
    }

    /// Connects the client of this crate, in place of any earlier client of that name.
    pub(super) fn connect(&mut self, name: &'static str, config: client::Config) -> Result<()> {
        let id = self.net.connect(Role::World, client::Connection::new(config));
        self.seat(name, id, "connects")
    }

    /// Connects a client that only shakes hands.
    pub(super) fn connect_bare(&mut self, name: &'static str) -> Result<()> {
        let id = self.net.connect_raw(Role::World);
        self.seat(name, id, "connects, with no HELLO")
    }

    pub(super) fn connect_to_classic_server(&mut self, name: &'static str) -> Result<()> {
        let client = client::Connection::new(client::Config::default());
        let id = self.net.connect_to_classic_server(Role::World, client);
        self.seat(name, id, "connects to a server without extensions")
    }

    /// Logs in to the account, and enters the world.
    pub(super) fn enter(&mut self, name: &'static str) -> Result<()> {
        self.settle()?;
        let id = self.connection(name)?;
        self.net.hub.authenticate(id, self.account_language);
        self.net.enter_world(id, name.parse()?)?;
        self.settle()
    }

    /// Notes what a client is about to do, and gives its session to do it.
    pub(super) fn client(
        &mut self,
        name: &'static str,
        does: &str,
    ) -> Result<&mut client::Session> {
        self.note(name, does)?;
        Ok(self.net.client(self.connection(name)?).session_mut())
    }

    pub(super) fn send(
        &mut self,
        name: &'static str,
        does: &str,
        to: To,
        payload: &str,
    ) -> Result<()> {
        self.client(name, does)?.send_message("Demo".parse()?, to, payload.as_bytes())?;
        Ok(())
    }

    /// Has a bare link send a message, unchecked and unpaced.
    pub(super) fn send_raw(&mut self, name: &str, message: Message<'_>) -> Result<()> {
        Ok(self.net.link(self.connection(name)?).send(message.to_packet())?)
    }

    pub(super) fn send_raw_hello(&mut self, name: &str, capabilities: &str) -> Result<()> {
        let Version { major: version_major, minor: version_minor } = Version::CURRENT;
        let capabilities = capabilities.as_bytes();
        self.send_raw(
            name,
            Message::Hello {
                version_major,
                version_minor,
                software: b"",
                capabilities,
                language: b"",
            },
        )
    }

    pub(super) fn connection(&self, name: &str) -> Result<ConnectionId> {
        let found = self.names.iter().find(|(_, other)| **other == name);
        Ok(*found.with_context(|| format!("{name} is not connected"))?.0)
    }

    pub(super) fn player(&mut self, name: &str) -> Result<PlayerId> {
        let id = self.connection(name)?;
        Ok(self.net.hub.player(id).with_context(|| format!("{name} is not in the world"))?.id())
    }

    pub(super) fn note(&mut self, who: &str, what: &str) -> Result<()> {
        self.write_line(self.net.now(), who, what)
    }

    /// Lets time pass, and records what everybody sees.
    pub(super) fn wait(&mut self, span: Duration) -> Result<()> {
        let until = self.net.now() + span;
        while let Some(event) = self.net.next_event(until)? {
            let (who, what) = match event {
                Event::Server(_, event) => (SERVER, self.serve(event)),
                Event::Client(id, event) => (self.names[&id], describe_event(event)),
                Event::Raw(id, event) => (self.names[&id], describe_packet(event)),
                Event::Ended(..) => continue,
            };
            if let Some(what) = what {
                record(&mut self.unchecked, who, what, self.net.now());
            }
        }
        Ok(())
    }

    /// Prints all that was seen since the last check, which must be exactly `expected`.
    pub(super) fn expect(&mut self, expected: &[&str]) -> Result<()> {
        self.settle()?;
        let mut seen = Vec::new();
        for Sighting { who, mut what, times, last_at } in mem::take(&mut self.unchecked) {
            if times > 1 {
                what += &format!(" ({times} times)");
            }
            self.write_line(last_at, who, &what)?;
            seen.push(format!("{who} {what}"));
        }
        ensure!(seen == expected, "a step gave {seen:?} instead of {expected:?}");
        Ok(())
    }

    fn write_line(&mut self, at: Time, who: &str, what: &str) -> Result<()> {
        Ok(writeln!(self.trace, "{:7.3}  {who:<6}  {what}", at.since_origin().as_secs_f64())?)
    }

    fn settle(&mut self) -> Result<()> {
        self.wait(Duration::ZERO)
    }

    /// Acts as the server's host, and tells what it did.
    fn serve(&mut self, event: server::Event) -> Option<String> {
        Some(match event {
            server::Event::SaveLanguage(wish) => {
                self.account_language = Some(wish);
                format!("saves {wish} on the account")
            }
            server::Event::Abuse(abuse) => format!("logs abuse: {abuse}"),
            server::Event::Ignored(reason) => format!("ignores a packet: {reason}"),
            _ => return None,
        })
    }

    fn seat(&mut self, name: &'static str, id: ConnectionId, does: &str) -> Result<()> {
        let earlier = self.connection(name).ok();
        if let Some(earlier) = earlier {
            self.net.disconnect(earlier);
        }
        self.names.insert(id, name);
        self.note(name, does)?;
        self.settle()?;
        self.names.retain(|&id, _| Some(id) != earlier);
        Ok(())
    }
}

fn record(sightings: &mut Vec<Sighting>, who: &'static str, what: String, now: Time) {
    match sightings.last_mut().filter(|last| last.who == who && last.what == what) {
        Some(last) => (last.times, last.last_at) = (last.times + 1, now),
        None => sightings.push(Sighting { who, what, times: 1, last_at: now }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_gives_more_or_less_than_expected_fails() {
        let mut trace = Vec::new();
        let mut stage = Stage::new(server::Config::default(), &mut trace);
        stage.connect("Alice", client::Config::default()).unwrap();
        assert!(stage.expect(&[]).is_err());
        assert!(stage.expect(&["Alice sees something"]).is_err());
        assert!(stage.expect(&[]).is_ok());
    }
}
