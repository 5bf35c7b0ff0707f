//! The facts about a connection that others than its session need. This is their one home.

use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

use spin::{Mutex, Once};

use super::mailbox::{Mail, Mailbox};
use super::{Account, Config, Grant};
use crate::extension::{Declared, Flow, InvalidMessage, Operation, Record};
use crate::link::write_buffer::Owner;
use crate::link::Direction;
use crate::wire::{Message, Packet};
use crate::{Language, ResultCode};

/// Counts the entries into the world of all connections. It tells whether a message was routed
/// before a character entered. Its values are only compared, so no output depends on them.
static ENTRIES: AtomicU64 = AtomicU64::new(0);

const NEVER_ENTERED: u64 = 0;
const HAS_LEFT: u64 = u64::MAX;

/// One character's time in the world on one connection. No two are equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stay(u64);

/// Its number depends on the rest of the process, so it stays out of logs.
impl fmt::Debug for Stay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stay")
    }
}

/// The characters that a message may reach: those that had entered when it was routed.
#[derive(Clone, Copy)]
pub(super) struct Reach(u64);

impl Reach {
    pub(super) const ANYBODY: Self = Self(HAS_LEFT);

    pub(super) fn present() -> Self {
        Self(ENTRIES.load(SeqCst))
    }
}

/// A live view of one connection, for the rest of the server. Keep a clone on the player.
///
/// It is always up to date, so nothing has to be copied at entry or after a late HELLO. Any thread
/// may use it under any lock. Two are equal if they are of the same connection.
#[derive(Clone)]
pub struct Status(pub(super) Arc<Shared>);

pub(super) struct Shared {
    stay: AtomicU64,
    pub(super) has_ended: AtomicBool,
    /// Its writer takes no more AddOn messages, though its reader may not have ended yet.
    pub(super) has_closed_output: AtomicBool,
    /// The host has written the last batch, though it may not have come for the next.
    pub(super) is_written: AtomicBool,
    /// Set once HELLO_ACK is in the mailbox, so that nothing can overtake it.
    pub(super) granted: Once<(Grant, Declared)>,
    pub(super) mailbox: Mailbox,
    /// The most bytes that a packet to the client may have.
    longest_packet: usize,
    /// How many deliveries were dropped.
    pub(super) dropped: AtomicU64,
    pub(super) language: Mutex<Language>,
    /// `None` until the player is authenticated.
    pub(super) account: Mutex<Option<Account>>,
}

impl Owner for Shared {
    fn note_written(&self) {
        self.is_written.store(true, Relaxed);
    }
}

/// Why a message that the client did not ask for was not queued. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PushError {
    /// The connection was not granted the operation, or has ended.
    #[error("the connection was not granted this operation, or has ended")]
    NotGranted,
    /// The character that it was for has left the world.
    #[error("the character has left the world")]
    Left,
    /// Over half of the budget for replies is in use.
    #[error("too much output is waiting for this client; try again when some is written")]
    Full,
    /// The message does not fit its declaration.
    #[error(transparent)]
    Invalid(#[from] InvalidMessage),
}

impl Status {
    pub(super) fn new(config: &Config) -> Self {
        Self(Arc::new(Shared {
            stay: NEVER_ENTERED.into(),
            has_ended: false.into(),
            has_closed_output: false.into(),
            is_written: true.into(),
            granted: Once::new(),
            mailbox: Mailbox::new(config.link.reply_budget),
            longest_packet: config.link.longest_packet(Direction::ToClient),
            dropped: 0.into(),
            language: Mutex::new(config.default_language),
            account: Mutex::new(None),
        }))
    }

    /// What the connection was granted, which is nothing before HELLO.
    pub fn grant(&self) -> Grant {
        self.0.granted.get().map_or(Grant::NONE, |(grant, _)| *grant)
    }

    /// The version at which one of the host's own capabilities was granted, if it was.
    pub fn own_version(&self, capability: &str) -> Option<u32> {
        self.own()?.version(capability)
    }

    /// The language applied to the connection, classic or not.
    pub fn language(&self) -> Language {
        *self.0.language.lock()
    }

    /// Whether the session was told of an account.
    pub fn is_authenticated(&self) -> bool {
        self.account().is_some()
    }

    /// Whether a character is in the world on this connection.
    pub fn is_in_world(&self) -> bool {
        self.stay().is_some()
    }

    /// Whether a character is or has been in the world on this connection.
    pub fn has_entered_world(&self) -> bool {
        self.0.stay.load(SeqCst) != NEVER_ENTERED
    }

    /// Whether the session has reported its end, or was dropped.
    pub fn has_ended(&self) -> bool {
        self.0.has_ended.load(SeqCst)
    }

    /// Queues a message of one of the host's own capabilities, made with [`Operation::push`].
    ///
    /// # Errors
    /// It was not granted or does not fit its declaration, or the client reads too slowly.
    pub fn push(&self, operation: Operation, record: Record) -> Result<(), PushError> {
        if operation.flow != Flow::Push {
            return Err(InvalidMessage::WrongFlow(operation.name()).into());
        }
        let capability = self.own().and_then(|own| own.owner(operation));
        let capability = capability.ok_or(PushError::NotGranted)?;
        self.push_packet(capability.encode(operation.code, 0, record)?, None)
    }

    /// With a `stay`, it is only for that character.
    pub(super) fn push_packet(&self, packet: Packet, stay: Option<Stay>) -> Result<(), PushError> {
        self.ensure_fits_frame(&packet)?;
        if !self.0.mailbox.has_room_to_push() {
            return Err(PushError::Full);
        }
        let is_there = || stay.is_none() || self.stay() == stay;
        let is_posted = self.0.mailbox.post_if(Mail::Reply(packet), is_there);
        is_posted.then_some(()).ok_or(if is_there() {
            PushError::NotGranted
        } else {
            PushError::Left
        })
    }

    /// A client would end the connection over a larger frame.
    pub(super) fn ensure_fits_frame(&self, packet: &Packet) -> Result<(), InvalidMessage> {
        let (len, limit) = (packet.as_bytes().len(), self.0.longest_packet);
        (len <= limit).then_some(()).ok_or(InvalidMessage::TooLong { len, limit })
    }

    /// Queues a 0xAC packet. This way is shut until HELLO (§1).
    pub(super) fn reply(&self, packet: Packet) {
        if self.has_negotiated() {
            self.0.mailbox.post(Mail::Reply(packet));
        }
    }

    pub(super) fn refuse(&self, request_id: u32, code: ResultCode) {
        self.reply(Message::Result { request_id, result: code.0 }.to_packet());
    }

    pub(super) fn has_negotiated(&self) -> bool {
        self.0.granted.is_completed()
    }

    pub(super) fn own(&self) -> Option<&Declared> {
        self.0.granted.get().map(|(_, own)| own)
    }

    /// Whether a message for its character could still be written.
    pub(crate) fn is_listening(&self) -> bool {
        self.is_in_world() && !self.has_ended() && !self.0.has_closed_output.load(SeqCst)
    }

    /// After its writer has finished, a connection takes replies only while the host owes it one.
    pub(crate) fn takes_replies(&self) -> bool {
        !self.0.mailbox.is_closed()
    }

    pub(crate) fn account(&self) -> Option<Account> {
        *self.0.account.lock()
    }

    pub(crate) fn stay(&self) -> Option<Stay> {
        Some(Stay(self.0.stay.load(SeqCst)))
            .filter(|stay| !matches!(stay.0, NEVER_ENTERED | HAS_LEFT))
    }

    pub(super) fn begin_stay(&self) -> Stay {
        let stay = Stay(ENTRIES.fetch_add(1, SeqCst) + 1);
        self.0.stay.store(stay.0, SeqCst);
        stay
    }

    /// Does nothing if that stay is over already.
    pub(crate) fn end_stay(&self, stay: Stay) {
        _ = self.0.stay.compare_exchange(stay.0, HAS_LEFT, SeqCst, SeqCst);
    }

    pub(super) fn leave_world(&self) {
        if let Some(stay) = self.stay() {
            self.end_stay(stay);
        }
    }

    pub(super) fn is_within(&self, reach: Reach) -> bool {
        self.0.stay.load(SeqCst) <= reach.0
    }
}

impl PartialEq for Status {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Status {}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Status")
            .field("grant", &self.grant())
            .field("language", &self.language())
            .field("is_in_world", &self.is_in_world())
            .finish_non_exhaustive()
    }
}
