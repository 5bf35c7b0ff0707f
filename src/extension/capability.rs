use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::field::Held;
use super::record::{OP, REQUEST_ID};
use super::{Field, FieldType, Flow, Greeting, Operation, Record};
use crate::wire::fields::Column;
use crate::wire::{DecodeError, Packet};
use crate::{Limits, Rate, ResultCode, Version};

/// A field that is added to a greeting, and what makes its value from the client's HELLO.
type Addition = (Greeting, Column, Arc<dyn Fn(&Record) -> Held + Send + Sync>);

/// All that both sides must know of one capability. `declare` on a `Config` checks it.
#[derive(Clone)]
#[must_use = "give it to `Config::declare`"]
pub struct Capability {
    pub(crate) name: &'static str,
    pub(super) version: u32,
    pub(super) minor: u16,
    pub(super) operations: Vec<Operation>,
    pub(super) fields: Vec<Column>,
    /// The fields that came after version 1, each with its version.
    pub(super) later_fields: Vec<(Column, u32)>,
    pub(super) results: Vec<(ResultCode, &'static str)>,
    additions: Vec<Addition>,
    rate: Rate,
    max_len: usize,
}

/// Why a message of a host's own capability was not sent. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidMessage {
    /// The operation goes the other way, or a notice was given an answer.
    #[error("{0} cannot be sent in this way; see how its `Operation` was made")]
    WrongFlow(&'static str),
    /// No capability of this client's `Config` has the operation.
    #[error("{0} is not an operation of any capability that was given to `Config::declare`")]
    UndeclaredOperation(&'static str),
    /// The record has a field that the capability does not declare.
    #[error("field `{0}` is not one that the capability declares")]
    UndeclaredField(&'static str),
    /// The result code is OK, or neither of §7 nor declared.
    #[error("result code {0} is not a refusal that the capability declares")]
    UndeclaredResult(u8),
    /// It is longer than [`Capability::max_len`] or than a frame can carry, or it is an AddOn
    /// message whose payload is over `max_payload`.
    #[error("the message has {len} bytes, over the limit of {limit}")]
    TooLong {
        /// Its size.
        len: usize,
        /// The limit that it is over.
        limit: usize,
    },
}

impl Capability {
    /// A capability with nothing in it yet. Knowing version N means knowing 1 to N.
    pub fn new(name: &'static str, version: u32) -> Self {
        Self {
            name,
            version,
            minor: Version::CURRENT.minor,
            operations: Vec::new(),
            fields: Vec::new(),
            later_fields: Vec::new(),
            results: Vec::new(),
            additions: Vec::new(),
            rate: Limits::default().rate,
            max_len: 16 << 10,
        }
    }

    /// The minor version of the protocol that has this capability. A client announces it when it
    /// asks for the capability, and a server when it grants it. Default: 2.
    pub fn minor_version(mut self, minor: u16) -> Self {
        self.minor = minor;
        self
    }

    /// Adds an operation.
    pub fn operation(mut self, operation: Operation) -> Self {
        self.operations.push(operation);
        self
    }

    /// Adds a reserved field, which any of the capability's messages may then carry.
    pub fn field<T: FieldType>(mut self, field: Field<T>) -> Self {
        let Field { column, since, .. } = field;
        if Column::standard(column.number) != Some(column) {
            self.fields.push(column);
        }
        if since > 1 {
            self.later_fields.push((column, since));
        }
        self
    }

    /// Adds a result code, from 10 on.
    pub fn result(mut self, code: ResultCode, name: &'static str) -> Self {
        self.results.push((code, name));
        self
    }

    /// Adds a field to HELLO, whose value a client makes for each connection. The server finds it
    /// in [`Negotiated::fields`](crate::server::Negotiated::fields).
    pub fn in_hello<T: FieldType>(
        mut self,
        field: Field<T>,
        value: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        self.additions.push((Greeting::Hello, field.column, Arc::new(move |_| value().hold())));
        self.field(field)
    }

    /// Adds a field to HELLO_ACK, whose value a server makes from the client's HELLO. The client
    /// finds it in [`Agreement::fields`](crate::client::Agreement::fields).
    pub fn in_hello_ack<T: FieldType>(
        mut self,
        field: Field<T>,
        value: impl Fn(&Record) -> T + Send + Sync + 'static,
    ) -> Self {
        let make = Arc::new(move |hello: &Record| value(hello).hold());
        self.additions.push((Greeting::HelloAck, field.column, make));
        self.field(field)
    }

    /// The limit that its requests and notices share on each connection. The server answers
    /// THROTTLED past it, and the client stays under it. Default: 20 at once and 10 a second.
    pub fn rate(mut self, rate: Rate) -> Self {
        self.rate = rate;
        self
    }

    /// The most bytes in one of its packets, either way. Default: 16 KiB.
    pub fn max_len(mut self, max_len: usize) -> Self {
        self.max_len = max_len;
        self
    }

    /// The name of a result code of §7 or of this capability, or else `UNKNOWN`.
    pub fn result_name(&self, code: ResultCode) -> &'static str {
        let own = self.results.iter().find(|&&(own, _)| own == code);
        own.map_or(code.name(), |&(_, name)| name)
    }

    /// Reads a 0xAC packet with this capability's fields, for a screen or a trace. It gives the
    /// operation's code, the request id and the other fields.
    ///
    /// # Errors
    /// The packet is of another type or cut short, or an unknown field hides a declared one.
    pub fn decode(&self, packet: &Packet) -> Result<(u8, u32, Record), DecodeError> {
        let mut record = Record::new();
        record.read(packet, |number| self.column(number))?;
        Ok((record.take(OP), record.take(REQUEST_ID), record))
    }

    /// As with the operations of §3, a request id of 0 is left out.
    pub(crate) fn encode(
        &self,
        code: u8,
        id: u32,
        mut record: Record,
    ) -> Result<Packet, InvalidMessage> {
        let is_known = |column: &Column| {
            let is_standard = Column::standard(column.number) == Some(*column);
            self.fields.contains(column) || is_standard && column.number > REQUEST_ID.column.number
        };
        if let Some(unknown) = record.columns().find(|column| !is_known(column)) {
            return Err(InvalidMessage::UndeclaredField(unknown.name));
        }
        record.retain(|column| self.sends(column));
        let record = if id == 0 { record } else { record.with(REQUEST_ID, id) };
        let packet = record.with(OP, code).to_packet();
        self.check_len(&packet).map(|()| packet)
    }

    pub(crate) fn check_len(&self, packet: &Packet) -> Result<(), InvalidMessage> {
        match packet.as_bytes().len() {
            len if len > self.max_len => Err(InvalidMessage::TooLong { len, limit: self.max_len }),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_refusal(&self, code: ResultCode) -> Result<(), InvalidMessage> {
        let is_own = self.results.iter().any(|&(own, _)| own == code);
        let is_standard = code != ResultCode::OK && ResultCode::ALL.contains(&code);
        (is_own || is_standard).then_some(()).ok_or(InvalidMessage::UndeclaredResult(code.0))
    }

    /// The rate limit of a client's operation, and a number that all who share it have in common.
    pub(crate) fn limit_of(&self, operation: Operation) -> (u8, Rate) {
        let shares = |other: &&Operation| other.rate.is_none() && other.flow != Flow::Push;
        match operation.rate {
            Some(rate) => (operation.code, rate),
            None => (self.operations.iter().find(shares).unwrap_or(&operation).code, self.rate),
        }
    }

    /// The same declaration, with `version` in force.
    pub(super) fn at(self: &Arc<Self>, version: u32) -> Arc<Self> {
        match version == self.version {
            true => Arc::clone(self),
            false => Arc::new(Self { version, ..Self::clone(self) }),
        }
    }

    /// Whether the version in force has this field.
    pub(super) fn sends(&self, column: Column) -> bool {
        let is_later =
            |&(later, since): &(Column, u32)| later.number == column.number && since > self.version;
        !self.later_fields.iter().any(is_later)
    }

    pub(super) fn additions_to(&self, greeting: Greeting) -> impl Iterator<Item = &Addition> {
        self.additions.iter().filter(move |(added_to, ..)| *added_to == greeting)
    }

    pub(super) fn columns_in(&self, greeting: Greeting) -> impl Iterator<Item = Column> + '_ {
        self.additions_to(greeting).map(|&(_, column, _)| column)
    }

    fn column(&self, number: u8) -> Option<Column> {
        self.fields.iter().copied().find(|column| column.number == number)
    }
}

impl fmt::Debug for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Capability({}/{})", self.name, self.version)
    }
}
