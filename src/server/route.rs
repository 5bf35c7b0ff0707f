//! Step 6 of the relay: who receives a message.

use core::ops::ControlFlow::{self, Continue};

use super::{Character, Group, Membership, World};
use crate::{Channel, Name, ResultCode};

/// Visits each recipient until `visit` breaks off. For a whisper it gives the target, whose own
/// spelling of its name goes in the packet.
pub(super) fn route<'w, W: World>(
    world: &'w W,
    sender: &'w W::Character,
    channel: Channel,
    target: &[u8],
    visit: impl FnMut(&'w W::Character) -> ControlFlow<()>,
) -> Result<Option<&'w W::Character>, ResultCode> {
    let members_of = |group| match world.group(sender, group) {
        Membership::NotAvailable => Err(ResultCode::NOT_AVAILABLE),
        Membership::NotInGroup => Err(ResultCode::NOT_IN_GROUP),
        Membership::Members(members) => Ok(members),
    };
    match channel {
        Channel::Whisper => return whisper(world, sender, target, visit).map(Some),
        Channel::Say => broadcast(sender, in_earshot(world, sender), visit),
        Channel::Party => broadcast(sender, members_of(Group::Party)?, visit),
        Channel::Guild => broadcast(sender, members_of(Group::Guild)?, visit),
        _ => return Err(ResultCode::NOT_AVAILABLE),
    }
    Ok(None)
}

fn whisper<'w, W: World>(
    world: &'w W,
    sender: &W::Character,
    target: &[u8],
    mut visit: impl FnMut(&'w W::Character) -> ControlFlow<()>,
) -> Result<&'w W::Character, ResultCode> {
    let found = Name::from_windows_1252(target).as_ref().ok().and_then(|name| world.find(name));
    let target = found.ok_or(ResultCode::TARGET_OFFLINE)?;
    // The host is never asked about the sender's connection, whose lock it may be holding.
    let is_other = target.cid() != sender.cid();
    if is_other && target.is_lingering() {
        return Err(ResultCode::TARGET_OFFLINE);
    }
    if is_other && !target.grant().addon_messages() {
        return Err(ResultCode::TARGET_NO_EXTENSION);
    }
    // The sender is not told, or it could find out who ignores it.
    if !(is_other && target.ignores(sender)) {
        _ = visit(target);
    }
    Ok(target)
}

fn in_earshot<'w, W: World>(
    world: &'w W,
    sender: &W::Character,
) -> impl Iterator<Item = &'w W::Character> {
    let (center, radius) = (sender.position(), world.view_radius());
    world.near(center).filter(move |other| other.position().is_within(radius, center))
}

/// The sender always hears itself, once, whether or not `audience` has it.
pub(super) fn broadcast<'w, C: Character>(
    sender: &'w C,
    mut audience: impl Iterator<Item = &'w C>,
    mut visit: impl FnMut(&'w C) -> ControlFlow<()>,
) {
    let sender_cid = sender.cid();
    let hears = |other: &C| {
        other.cid() != sender_cid
            && other.grant().addon_messages()
            && !other.is_lingering()
            && !other.ignores(sender)
    };
    if visit(sender).is_continue() {
        _ = audience.try_for_each(|other| if hears(other) { visit(other) } else { Continue(()) });
    }
}

/// A visitor that never breaks off.
pub(super) fn each<C>(mut visit: impl FnMut(C)) -> impl FnMut(C) -> ControlFlow<()> {
    move |recipient| {
        visit(recipient);
        Continue(())
    }
}
