//! What stands in for the game: accounts, characters and bans. It does no IO.

use std::collections::BTreeSet;
use std::sync::Arc;

use archext::server::{
    Character, Delivery, Player, PlayerId, Presence, RelayRequest, Roster, Session, World,
};
use archext::{Language, Name, Role, TextKind};

use super::accounts::Accounts;
use super::command::{Command, Refusal};
use super::outbox::{Outbox, Recipient};

const MAX_BANS: usize = 10_000;
const MAX_IGNORED: usize = 256;

pub(super) struct Sandbox {
    roster: Roster<Recipient>,
    accounts: Accounts,
    /// By name and apart from the roster, so that leaving does not lift one.
    bans: BTreeSet<Name>,
}

/// One connection's place in the sandbox.
pub(super) struct Seat {
    outbox: Arc<Outbox>,
    account: Option<Box<str>>,
    player: Option<PlayerId>,
}

impl Seat {
    pub(super) fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, account: None, player: None }
    }

    fn player(&self) -> Result<PlayerId, Refusal> {
        self.player.ok_or(Refusal::new("not in the world; send `enter NAME` first"))
    }

    fn ensure_outside(&self) -> Result<(), Refusal> {
        match self.player {
            Some(_) => Err(Refusal::new("already in the world; send `leave` first")),
            None => Ok(()),
        }
    }

    fn presence(&self, session: &Session) -> Presence<Recipient> {
        Presence::Connected(self.outbox.recipient(), session.grant())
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
        session: &mut Session,
        command: Command<'_>,
    ) -> Result<String, Refusal> {
        match command {
            Command::Ping => {}
            Command::Auth(account) => {
                seat.ensure_outside()?;
                session.authenticate(self.accounts.load(account));
                seat.account = Some(account.into());
            }
            Command::Enter(name) => return Ok(self.enter(seat, session, name)?.to_string()),
            Command::Leave => {
                seat.player()?;
                self.leave(seat);
                session.leave_world();
            }
            Command::Move(position) => self.roster.move_to(seat.player()?, position)?,
            Command::Join(group, number) => self.roster.set_group(seat.player()?, group, number)?,
            Command::Ban(name) => self.set_banned(name, true)?,
            Command::Unban(name) => self.set_banned(name, false)?,
            Command::Ignore(name) => self.ignore(seat.player()?, name)?,
            Command::Npc(id) => return Ok(session.text(TextKind::NpcName, id).into_owned()),
        }
        Ok(String::new())
    }

    /// Routes an AddOn message, and adds the connections that get it to `recipients`.
    pub(super) fn route(
        &self,
        seat: &Seat,
        session: &mut Session,
        request: RelayRequest,
        recipients: &mut Vec<Recipient>,
    ) -> Option<Delivery> {
        let sender = self.roster.get(seat.player?)?;
        session.relay(request, &self.roster, sender, |other| recipients.extend(other.connection()))
    }

    /// HELLO may come after `enter`.
    pub(super) fn update_grant(&mut self, seat: &Seat, session: &Session) {
        if let Some(player) = seat.player {
            // A seat's player is always in the roster.
            _ = self.roster.set_presence(player, seat.presence(session));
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
            seat.outbox.end_visit();
        }
    }

    fn enter(
        &mut self,
        seat: &mut Seat,
        session: &mut Session,
        name: Name,
    ) -> Result<i32, Refusal> {
        if seat.outbox.peer.role != Role::World {
            return Err(Refusal::new("this is the login port; enter on the world port"));
        }
        if seat.account.is_none() {
            return Err(Refusal::new("not authenticated; send `auth ACCOUNT` first"));
        }
        seat.ensure_outside()?;
        let player = self.roster.enter(name, seat.presence(session))?;
        let (id, cid) = (player.id(), player.cid());
        seat.player = Some(id);
        self.roster.set_chat_banned(id, self.bans.contains(&name))?;
        session.enter_world();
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
