//! The server in memory: the test network, with the bench as the host of both sides.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, Context, Result};
use archext::client::{self, Mode};
use archext::server::{self, Config, ConnectionId, Group, Hub, PlayerId, Position, World};
use archext::{Name, Role, Time};
use archext_lua::SharedSession;
use archext_testnet::{Error, Event, Network, Side};

use super::console::Report;
use super::line::Line;
use super::{Player, Server};
use crate::inputs::VIEW_RADIUS;

/// What kind of server it is.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct Kind {
    /// Print each message with its time, sender, prefix, channel, size and outcome
    #[arg(long)]
    trace: bool,
    /// Refuse PARTY and GUILD with NOT_AVAILABLE, as today's ArchCore does
    #[arg(long)]
    no_groups: bool,
    /// Play a server that has no extensions
    #[arg(long)]
    classic: bool,
}

pub(super) struct Memory {
    net: Network,
    kind: Kind,
    report: Rc<Report>,
    /// The network's time at which the run's clock starts.
    start: Time,
    seats: BTreeMap<Name, Seat>,
    /// Each player's present socket, with their place among the players.
    owners: BTreeMap<ConnectionId, usize>,
}

/// What the server and the line remember of a player from one connection to the next.
struct Seat {
    socket: ConnectionId,
    lag: Duration,
    is_banned: bool,
}

impl Memory {
    pub(super) fn new(mut config: Config, kind: Kind, report: &Rc<Report>) -> Self {
        config.report_messages = kind.trace;
        let mut net = Network::new(Hub::new(Arc::new(config), VIEW_RADIUS));
        net.hub.roster_mut().set_groups_available(!kind.no_groups);
        let (start, seats, owners) = Default::default();
        Self { net, kind, report: Rc::clone(report), start, seats, owners }
    }

    /// Opens a socket for the player at this place.
    pub(super) fn connect(&mut self, place: usize, player: &Player) {
        let Line::Memory(client) = player.line.clone() else { return };
        let socket = match self.kind.classic {
            true => self.net.connect_to_classic_server(Role::World, client),
            false => self.net.connect(Role::World, client),
        };
        let new = Seat { socket, lag: Duration::ZERO, is_banned: false };
        let seat = self.seats.entry(player.name).or_insert(new);
        self.owners.remove(&seat.socket);
        self.owners.insert(socket, place);
        seat.socket = socket;
        let lag = seat.lag;
        self.set_lag(player.name, lag);
    }

    /// Whether the negotiation is over, and the server has seen an earlier connection end.
    pub(super) fn can_enter(&self, player: &Player) -> bool {
        matches!(
            player.line.with_session(|session| session.mode()),
            Mode::Negotiated | Mode::Classic
        ) && self.net.hub.roster().find(&player.name).is_none()
    }

    /// Puts the player on the one spot, in the one party and the one guild.
    pub(super) fn enter(&mut self, player: &Player) -> Result<()> {
        let Seat { socket, is_banned, .. } = self.seats[&player.name];
        if self.kind.classic {
            player.line.with_session(client::Session::enter_world);
        } else {
            self.net.enter_world(socket, player.name)?;
        }
        self.set_group(player, Group::Party, Some(1))?;
        self.set_group(player, Group::Guild, Some(1))?;
        self.set_banned(player.name, is_banned)
    }

    /// Closes the socket. What was written to it still arrives.
    pub(super) fn close(&mut self, player: &Player) {
        self.net.expect_end(self.seats[&player.name].socket);
        if let Line::Memory(client) = &player.line {
            client.borrow_mut().handle_eof();
        }
    }

    pub(super) fn disconnect(&mut self, name: Name) {
        self.net.disconnect(self.seats[&name].socket);
    }

    pub(super) fn move_to(&mut self, name: Name, position: Position) -> Result<()> {
        let Some(character) = self.character(name)? else { return Ok(()) };
        Ok(self.net.hub.roster_mut().move_to(character, position)?)
    }

    pub(super) fn set_group(
        &mut self,
        player: &Player,
        group: Group,
        number: Option<u64>,
    ) -> Result<()> {
        let character = self.character(player.name)?;
        let profile = &player.profile;
        let is_in = if group == Group::Party { &profile.is_in_party } else { &profile.is_in_guild };
        is_in.set(number.is_some());
        let Some(character) = character else { return Ok(()) };
        Ok(self.net.hub.roster_mut().set_group(character, group, number)?)
    }

    pub(super) fn set_banned(&mut self, name: Name, is_banned: bool) -> Result<()> {
        self.seats.entry(name).and_modify(|seat| seat.is_banned = is_banned);
        let Ok(Some(character)) = self.character(name) else { return Ok(()) };
        Ok(self.net.hub.roster_mut().set_chat_banned(character, is_banned)?)
    }

    pub(super) fn set_lag(&mut self, name: Name, lag: Duration) {
        self.seats.entry(name).and_modify(|seat| seat.lag = lag);
        self.net.pipes(self.seats[&name].socket).into_iter().for_each(|pipe| pipe.set_lag(lag));
    }

    pub(super) fn stall(&mut self, name: Name, span: Duration) {
        let end = self.net.now() + span;
        self.net.pipes(self.seats[&name].socket).into_iter().for_each(|pipe| pipe.stall_until(end));
    }

    /// `None` on a classic server, which has no roster here.
    fn character(&self, name: Name) -> Result<Option<PlayerId>> {
        match self.net.hub.player(self.seats[&name].socket) {
            None if !self.kind.classic => bail!("{name} is not in the world"),
            character => Ok(character.map(server::Player::id)),
        }
    }

    fn carry(&mut self, players: &mut [Player], until: Time) -> Result<()> {
        loop {
            let (socket, problem) = match self.net.next_event(until) {
                Ok(None) => return Ok(()),
                Ok(Some(Event::Client(socket, event))) => {
                    if let Some(&place) = self.owners.get(&socket) {
                        players[place].inbox.push(event);
                    }
                    continue;
                }
                Ok(Some(Event::Server(socket, server::Event::DeliveriesDropped(count)))) => {
                    (socket, format!("messages that the server dropped: {count}"))
                }
                Ok(Some(Event::Server(_, server::Event::Report(message)))) => {
                    let time = (self.net.now() - self.start).as_secs_f64();
                    self.report.print(format_args!("{time:.3} {message}"));
                    continue;
                }
                Ok(Some(_)) => continue,
                Err(Error::UnexpectedEnd { id, side: Side::Server, cause }) => {
                    (id, format!("the server hung up: {cause}"))
                }
                Err(Error::UnexpectedEnd { id, cause, .. }) => {
                    (id, format!("the connection ended: {cause}"))
                }
                Err(other) => return Err(other.into()),
            };
            let place = self.owners.get(&socket).with_context(|| problem.clone())?;
            players[*place].console.error(problem.as_bytes(), &[]);
        }
    }
}

impl Server for Memory {
    fn new_line(&mut self, config: client::Config) -> Result<Line> {
        Ok(Line::Memory(Rc::new(client::Connection::new(config).into())))
    }

    fn join(&mut self, players: &mut [Player]) -> Result<()> {
        players.iter().enumerate().for_each(|(place, player)| self.connect(place, player));
        self.carry(players, Time::ZERO)?;
        // A client takes a few seconds to give up on a classic server, before the run begins.
        while !players.iter().all(|player| self.can_enter(player)) {
            self.start += Duration::from_secs(1);
            self.carry(players, self.start)?;
        }
        players.iter().try_for_each(|player| self.enter(player))
    }

    fn advance(&mut self, players: &mut [Player], until: Duration) -> Result<Duration> {
        self.carry(players, self.start + until).map(|()| until)
    }
}
