//! The text of a control packet, parsed.

use std::borrow::Cow;
use std::str::FromStr;

use archext::server::{Group, Position};
use archext::Name;

const MAX_ACCOUNT_CHARS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Command<'a> {
    Ping,
    Auth(&'a str),
    Enter(Name),
    Leave,
    Move(Position),
    Join(Group, Option<u64>),
    Ban(Name),
    Unban(Name),
    Ignore(Name),
    Npc(u32),
}

/// The REASON of an `error` reply. It never repeats the command.
#[derive(Debug)]
pub(super) struct Refusal(pub(super) Cow<'static, str>);

impl Refusal {
    pub(super) const fn new(reason: &'static str) -> Self {
        Self(Cow::Borrowed(reason))
    }
}

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.to_string().into())
    }
}

impl<'a> Command<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Refusal> {
        let (verb, rest) = first_word(text);
        Ok(match verb {
            "ping" | "leave" if !rest.is_empty() => {
                return Err(Refusal::new("this command takes no argument"));
            }
            "ping" => Self::Ping,
            "auth" => Self::Auth(account(rest)?),
            "enter" => Self::Enter(rest.parse()?),
            "leave" => Self::Leave,
            "move" => Self::Move(position(rest)?),
            "party" => Self::Join(Group::Party, group_number(rest)?),
            "guild" => Self::Join(Group::Guild, group_number(rest)?),
            "ban" => Self::Ban(rest.parse()?),
            "unban" => Self::Unban(rest.parse()?),
            "ignore" => Self::Ignore(rest.parse()?),
            "npc" => Self::Npc(number(rest, "an NPC's id is a number from 0 to 4294967295")?),
            _ => {
                return Err(Refusal::new(
                    "unknown command; the commands are ping, auth, enter, leave, move, party, \
                     guild, ban, unban, ignore and npc",
                ));
            }
        })
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii();
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_ascii_start())
}

fn account(text: &str) -> Result<&str, Refusal> {
    let fits = (1..=MAX_ACCOUNT_CHARS).contains(&text.chars().count());
    fits.then_some(text).ok_or(Refusal::new("an account has 1 to 64 characters"))
}

fn position(text: &str) -> Result<Position, Refusal> {
    let (x, z) = first_word(text);
    let usage = "a position is two numbers, X and Z";
    Ok(Position { x: number(x, usage)?, z: number(z, usage)? })
}

fn group_number(text: &str) -> Result<Option<u64>, Refusal> {
    let number = number(text, "a group is a whole number, and 0 leaves it")?;
    Ok(Some(number).filter(|&number| number != 0))
}

fn number<T: FromStr>(text: &str, usage: &'static str) -> Result<T, Refusal> {
    text.parse().map_err(|_| Refusal::new(usage))
}
