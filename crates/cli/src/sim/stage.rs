//! A server and its clients with encrypted bytes between them, and the trace that is checked.

use std::io::Write;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure, Context, Result};
use archext::client::{self, To};
use archext::link::{self, Key, Link};
use archext::server::{self, ConnectionId, Hub, PlayerId};
use archext::wire::Message;
use archext::{Language, Role, Time, Version, WriteBuffer};

use super::actor::Actor;
use crate::inputs::VIEW_RADIUS;

const SERVER: &str = "server";

/// The far end of a client's socket.
enum Remote {
    Hub(ConnectionId),
    /// A server from before the extensions: it shakes hands, and drops what it does not know.
    Classic(Box<Link>),
}

struct Seat {
    name: &'static str,
    actor: Actor,
    remote: Remote,
}

/// Something that somebody saw, perhaps several times running.
struct Sighting {
    who: &'static str,
    what: String,
    times: usize,
    last_at: Time,
}

pub(super) struct Stage<'a> {
    pub(super) hub: Hub,
    /// The one account's `language` column.
    account_language: Option<Language>,
    seats: Vec<Seat>,
    keys_made: u8,
    now: Time,
    unchecked: Vec<Sighting>,
    trace: &'a mut dyn Write,
}

impl<'a> Stage<'a> {
    pub(super) fn new(config: server::Config, trace: &'a mut dyn Write) -> Self {
        Self {
            hub: Hub::new(Arc::new(config), VIEW_RADIUS),
            account_language: None,
            seats: Vec::new(),
            keys_made: 0,
            now: Time::ZERO,
            unchecked: Vec::new(),
            trace,
        }
    }

    pub(super) fn heading(&mut self, title: &str) -> Result<()> {
        Ok(writeln!(self.trace, "\n# {title}")?)
    }

    /// Connects the client of this crate, in place of any earlier client of that name.
    pub(super) fn connect(&mut self, name: &'static str, config: client::Config) -> Result<()> {
        let (actor, remote) = (self.extended(config), self.accept());
        self.seat(Seat { name, actor, remote }, "connects")
    }

    /// Connects a client that only shakes hands.
    pub(super) fn connect_bare(&mut self, name: &'static str) -> Result<()> {
        let link = Link::client(&link::Config::default(), self.key(), self.now);
        let remote = self.accept();
        self.seat(
            Seat { name, actor: Actor::Bare(Box::new(link)), remote },
            "connects, with no HELLO",
        )
    }

    pub(super) fn connect_to_classic_server(&mut self, name: &'static str) -> Result<()> {
        let actor = self.extended(client::Config::default());
        let remote =
            Remote::Classic(Box::new(Link::server(&link::Config::default(), self.key(), self.now)));
        self.seat(Seat { name, actor, remote }, "connects to a server without extensions")
    }

    /// Logs in to the account, and enters the world.
    pub(super) fn enter(&mut self, name: &'static str) -> Result<()> {
        self.settle()?;
        let id = self.connection(name)?;
        self.hub.authenticate(id, self.account_language);
        self.hub.enter_world(id, name.parse()?)?;
        if let Actor::Extended(client) = &mut self.find(name)?.actor {
            client.session_mut().enter_world();
        }
        self.settle()
    }

    /// Notes what a client is about to do, and gives its session to do it.
    pub(super) fn client(
        &mut self,
        name: &'static str,
        does: &str,
    ) -> Result<&mut client::Session> {
        self.note(name, does)?;
        let Actor::Extended(client) = &mut self.find(name)?.actor else {
            bail!("{name} has no session")
        };
        Ok(client.session_mut())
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
        let Actor::Bare(link) = &mut self.find(name)?.actor else {
            bail!("{name} is no bare link")
        };
        Ok(link.send(message.to_packet())?)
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

    pub(super) fn connection(&mut self, name: &str) -> Result<ConnectionId> {
        let Remote::Hub(id) = self.find(name)?.remote else { bail!("{name} is on another server") };
        Ok(id)
    }

    pub(super) fn player(&mut self, name: &str) -> Result<PlayerId> {
        let id = self.connection(name)?;
        Ok(self.hub.player(id).with_context(|| format!("{name} is not in the world"))?.id())
    }

    pub(super) fn note(&mut self, who: &str, what: &str) -> Result<()> {
        self.write_line(self.now, who, what)
    }

    /// Lets time pass, from one deadline of the machines to the next.
    pub(super) fn wait(&mut self, span: Duration) -> Result<()> {
        let end = self.now + span;
        while self.now < end {
            self.settle()?;
            self.now =
                self.seats.iter().filter_map(|seat| seat.actor.poll_timeout()).fold(end, Time::min);
        }
        self.settle()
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

    /// Carries bytes both ways until nothing moves.
    fn settle(&mut self) -> Result<()> {
        let (mut out, mut moved) = (WriteBuffer::new(), true);
        while mem::take(&mut moved) {
            self.serve()?;
            for Seat { name, actor, remote } in &mut self.seats {
                moved |= remote.poll_transmit(&mut self.hub, &mut out);
                for what in actor.receive(self.now, &out)? {
                    record(&mut self.unchecked, name, what, self.now);
                }
                out.clear();
                while actor.poll_transmit(self.now, &mut out) {
                    remote.handle_input(&mut self.hub, self.now, &out)?;
                    out.clear();
                    moved = true;
                }
            }
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<()> {
        while let Some((_, event)) = self.hub.poll_event() {
            let what = match event? {
                server::Event::SaveLanguage(wish) => {
                    self.account_language = Some(wish);
                    format!("saves {wish} on the account")
                }
                server::Event::Abuse(abuse) => format!("logs abuse: {abuse}"),
                server::Event::Ignored(reason) => format!("ignores a packet: {reason}"),
                _ => continue,
            };
            record(&mut self.unchecked, SERVER, what, self.now);
        }
        Ok(())
    }

    fn seat(&mut self, seat: Seat, does: &str) -> Result<()> {
        if let Ok(earlier) = self.connection(seat.name) {
            self.hub.close(earlier);
        }
        self.note(seat.name, does)?;
        self.seats.retain(|other| other.name != seat.name);
        self.seats.push(seat);
        self.settle()
    }

    fn extended(&mut self, config: client::Config) -> Actor {
        let mut client = client::Connection::new(config);
        client.connect(Role::World, self.key(), self.now);
        Actor::Extended(Box::new(client))
    }

    fn accept(&mut self) -> Remote {
        let key = self.key();
        Remote::Hub(self.hub.accept(Role::World, key, self.now))
    }

    /// Counted rather than random, so that every run has the same bytes.
    fn key(&mut self) -> Key {
        self.keys_made += 1;
        [self.keys_made; 32].into()
    }

    fn find(&mut self, name: &str) -> Result<&mut Seat> {
        let seat = self.seats.iter_mut().find(|seat| seat.name == name);
        seat.with_context(|| format!("{name} is not connected"))
    }
}

impl Remote {
    fn poll_transmit(&mut self, hub: &mut Hub, out: &mut WriteBuffer) -> bool {
        match self {
            Self::Hub(id) => hub.poll_transmit(*id, out),
            Self::Classic(link) => link.poll_transmit(out),
        }
    }

    fn handle_input(&mut self, hub: &mut Hub, now: Time, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Hub(id) => hub.handle_input(*id, now, bytes),
            Self::Classic(link) => {
                link.handle_input(now, bytes);
                while link.poll_event()?.is_some() {}
            }
        }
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
