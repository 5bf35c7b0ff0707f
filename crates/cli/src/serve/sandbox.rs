//! What stands in for the game: accounts, characters and bans. It does no IO.

use std::collections::BTreeSet;

use archext::server::{Character, Player, PlayerId, RelayRequest, Roster, World};
use archext::{Language, Name, Role, TextKind};
use archext_net::server::{Connection, Handle};

use super::accounts::Accounts;
use super::command::{Command, Refusal};

const MAX_BANS: usize = 10_000;
const MAX_IGNORED: usize = 256;

pub(super) struct Sandbox {
    roster: Roster<Handle>,
    accounts: Accounts,
    /// By name and apart from the roster, so that leaving does not lift one.
    bans: BTreeSet<Name>,
}

/// One connection's place in the sandbox.
#[derive(Default)]
pub(super) struct Seat {
    account: Option<Box<str>>,
    player: Option<PlayerId>,
}

impl Seat {
    fn player(&self) -> Result<PlayerId, Refusal> {
        self.player.ok_or(Refusal::new("not in the world; send `enter NAME` first"))
    }

    fn ensure_outside(&self) -> Result<(), Refusal> {
        match self.player {
            Some(_) => Err(Refusal::new("already in the world; send `leave` first")),
            None => Ok(()),
        }
    }
}

impl Sandbox {
    pub(super) fn new(view_radius: f64) -> Self {
        let roster = Roster::new(view_radius);
        Self { roster, accounts: Accounts::default(), bans: BTreeSet::new() }
    }

    /// Carries out a command, and gives the VALUE of its reply, which is empty for most.
    pub(super) fn execute(
        &mut self,
        seat: &mut Seat,
        connection: &mut Connection,
        command: Command<'_>,
    ) -> Result<String, Refusal> {
        match command {
            Command::Ping => {}
            Command::Auth(account) => {
                seat.ensure_outside()?;
                connection.session_mut().authenticate(self.accounts.load(account));
                seat.account = Some(account.into());
            }
            Command::Enter(name) => return Ok(self.enter(seat, connection, name)?.to_string()),
            Command::Leave => {
                seat.player()?;
                self.leave(seat);
            }
            Command::Move(position) => self.roster.move_to(seat.player()?, position)?,
            Command::Join(group, number) => self.roster.set_group(seat.player()?, group, number)?,
            Command::Ban(name) => self.set_banned(name, true)?,
            Command::Unban(name) => self.set_banned(name, false)?,
            Command::Ignore(name) => self.ignore(seat.player()?, name)?,
            Command::Npc(id) => {
                return Ok(connection.session().text(TextKind::NpcName, id).into_owned())
            }
        }
        Ok(String::new())
    }

    pub(super) fn relay(&self, seat: &Seat, connection: &mut Connection, request: RelayRequest) {
        if let Some(sender) = seat.player.and_then(|player| self.roster.get(player)) {
            connection.relay(request, &self.roster, sender);
        }
    }

    pub(super) fn save_language(&mut self, seat: &Seat, wish: Language) {
        if let Some(account) = &seat.account {
            self.accounts.save(account, wish);
        }
    }

    pub(super) fn leave(&mut self, seat: &mut Seat) {
        if let Some(player) = seat.player.take() {
            self.roster.leave(player);
        }
    }

    fn enter(
        &mut self,
        seat: &mut Seat,
        connection: &mut Connection,
        name: Name,
    ) -> Result<i32, Refusal> {
        if connection.session().role() != Role::World {
            return Err(Refusal::new("this is the login port; enter on the world port"));
        }
        if seat.account.is_none() {
            return Err(Refusal::new("not authenticated; send `auth ACCOUNT` first"));
        }
        seat.ensure_outside()?;
        let player =
            self.roster.enter_on(name, connection.handle().clone(), connection.session_mut())?;
        let (id, cid) = (player.id(), player.cid());
        seat.player = Some(id);
        self.roster.set_chat_banned(id, self.bans.contains(&name))?;
        Ok(cid)
    }

    fn set_banned(&mut self, name: Name, banned: bool) -> Result<(), Refusal> {
        if banned {
            ensure_room(&self.bans, name, MAX_BANS, "ban list")?;
            self.bans.insert(name);
        } else {
            self.bans.remove(&name);
        }
        if let Some(player) = self.roster.find(&name).map(Player::id) {
            self.roster.set_chat_banned(player, banned)?;
        }
        Ok(())
    }

    fn ignore(&mut self, player: PlayerId, name: Name) -> Result<(), Refusal> {
        if let Some(player) = self.roster.get(player) {
            ensure_room(player.ignore_list(), name, MAX_IGNORED, "ignore list")?;
        }
        Ok(self.roster.set_ignored(player, name, true)?)
    }
}

fn ensure_room(list: &BTreeSet<Name>, name: Name, limit: usize, what: &str) -> Result<(), Refusal> {
    if list.len() >= limit && !list.contains(&name) {
        return Err(Refusal(format!("the {what} is full, at {limit} names").into()));
    }
    Ok(())
}
