//! A side's own capabilities together: whether they clash, and what they add to the negotiation.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::record::{OP, REQUEST_ID};
use super::{Capability, Field, Flow, Operation, Record};
use crate::wire::fields::Column;
use crate::wire::{Fields, Message, Packet};
use crate::{Capabilities, ResultCode, Version};

/// Why a [`Capability`] was not declared. The `Config` is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidDeclaration {
    /// The name is malformed or taken, or the version is 0.
    #[error("a capability needs a version from 1 on, and a free name of printable ASCII with no `/` or `;`")]
    Name,
    /// The named operation or its answer has a code that is taken.
    #[error("operation {0} needs a code from 9 on that nothing else has, and so does its answer")]
    Operation(&'static str),
    /// The named field is not among the reserved ones, or another has its number.
    #[error("field `{0}` needs a number from 22 to 31 that no different field has")]
    Field(&'static str),
    /// HELLO or HELLO_ACK has the named field already.
    #[error("field `{0}` is in HELLO or HELLO_ACK already")]
    Greeting(&'static str),
    /// The named operation or field is marked with a later version than its capability has.
    #[error("`{0}` has a `since` above the version of its capability, so it could never be sent")]
    Since(&'static str),
    /// The named result code is taken.
    #[error("result {0} needs a code from 10 on that has no other name")]
    Result(&'static str),
}

/// The two packets of the negotiation, by their operations' codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Greeting {
    Hello = 0,
    HelloAck = 1,
}

/// Capabilities of a host's own, each at the version in force: those of a `Config`, or those of
/// them that a connection was granted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared(Vec<Arc<Capability>>);

/// The same declarations, as a clone of a `Config` has.
impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(Arc::as_ptr).eq(other.0.iter().map(Arc::as_ptr))
    }
}

impl Eq for Declared {}

impl Declared {
    /// Adds `new` here, and to the `list` that this side announces.
    pub(crate) fn add(
        &mut self,
        new: Capability,
        list: &mut Capabilities,
    ) -> Result<(), InvalidDeclaration> {
        let all: Vec<_> = self.0.iter().map(|known| &**known).chain([&new]).collect();
        check_name(&new, &all)?;
        check_versions(&new)?;
        check_operations(&all)?;
        check_fields(&all)?;
        check_results(&all)?;
        list.insert(new.name, new.version);
        self.0.push(Arc::new(new));
        Ok(())
    }

    /// Those that `list` has, each at the version that it has there.
    pub(crate) fn among(&self, list: &Capabilities) -> Self {
        let listed = |own: &Arc<Capability>| Some(own.at(list.version(own.name)?));
        Self(self.0.iter().filter_map(listed).collect())
    }

    pub(crate) fn version(&self, name: &str) -> Option<u32> {
        self.0.iter().find(|own| own.name == name).map(|own| own.version)
    }

    /// The operation with this code, or else the one that it answers, of any version.
    pub(crate) fn operation(&self, code: u8) -> Option<Operation> {
        let mut operations = self.0.iter().flat_map(|own| &own.operations).copied();
        let answered = operations.clone().find(|operation| operation.answer() == Some(code));
        operations.find(|operation| operation.code == code).or(answered)
    }

    pub(crate) fn declares(&self, operation: Operation) -> bool {
        self.0.iter().any(|own| own.operations.contains(&operation))
    }

    /// The capability of `operation`, if the version in force has it.
    pub(crate) fn owner(&self, operation: Operation) -> Option<&Arc<Capability>> {
        self.0
            .iter()
            .find(|own| operation.since <= own.version && own.operations.contains(&operation))
    }

    /// Reads what the capabilities in `list` have added to the peer's greeting. One whose fields
    /// cannot be read leaves the list, since it would otherwise work with wrong values.
    pub(crate) fn read_greeting(
        &self,
        greeting: Greeting,
        packet: &Packet,
        list: &mut Capabilities,
    ) -> Record {
        let (Self(listed), mut record) = (self.among(list), Record::new());
        if listed.is_empty() {
            return record;
        }
        let column = |number| {
            listed.iter().flat_map(|own| own.columns_in(greeting)).find(|own| own.number == number)
        };
        if record.read(packet, column).is_err() {
            let read = record.columns().last().map_or(0, |column| column.number);
            let flagged = Fields::new(packet).into_iter().flat_map(|fields| fields.reserved());
            let lost: Vec<_> = flagged.filter(|&number| number > read.into()).collect();
            for own in &listed {
                let mut needed = own.columns_in(greeting).filter(|&column| own.sends(column));
                if needed.any(|column| lost.contains(&column.number.into())) {
                    list.remove(own.name);
                }
            }
        }
        record.retain(|column| column.number > REQUEST_ID.column.number);
        record
    }

    /// Adds these capabilities' fields and minor version to `message`, which is that `greeting`.
    /// The values of HELLO_ACK are made from the fields of `hello`.
    pub(crate) fn write_greeting(
        &self,
        greeting: Greeting,
        message: Message<'_>,
        hello: &Record,
    ) -> Packet {
        let (plain, mut record) = (message.to_packet(), Record::new());
        if self.0.is_empty() || record.read(&plain, |_| None).is_err() {
            return plain;
        }
        for own in &self.0 {
            for (_, column, make) in own.additions_to(greeting) {
                if own.sends(*column) {
                    record.insert(*column, make(hello));
                }
            }
        }
        let minor = self.0.iter().map(|own| own.minor).fold(Version::CURRENT.minor, u16::max);
        record.with(Field::VERSION_MINOR, minor).to_packet()
    }
}

fn check_name(new: &Capability, all: &[&Capability]) -> Result<(), InvalidDeclaration> {
    let parsed = format!("{}/{}", new.name, new.version).parse::<Capabilities>();
    let is_free = !Capabilities::default().contains(new.name)
        && all.iter().filter(|own| own.name == new.name).count() == 1;
    let is_valid = parsed.is_ok_and(|list| list.contains(new.name));
    (is_free && is_valid).then_some(()).ok_or(InvalidDeclaration::Name)
}

fn check_versions(new: &Capability) -> Result<(), InvalidDeclaration> {
    let operations = new.operations.iter().map(|operation| (operation.name(), operation.since));
    let mut all =
        operations.chain(new.later_fields.iter().map(|(field, since)| (field.name, *since)));
    match all.find(|&(_, since)| since > new.version) {
        Some((name, _)) => Err(InvalidDeclaration::Since(name)),
        None => Ok(()),
    }
}

fn check_operations(all: &[&Capability]) -> Result<(), InvalidDeclaration> {
    // Within a capability, several requests may have one answer, and a push may have its code.
    let mut taken: Vec<(u8, &str, Option<Flow>)> = Vec::new();
    for own in all {
        for operation in &own.operations {
            for (code, flow) in operation.codes().zip([Some(operation.flow), None]) {
                let clashes = |&(other, name, other_flow): &(u8, &str, Option<Flow>)| {
                    let may_share = matches!(
                        (flow, other_flow),
                        (None, None | Some(Flow::Push)) | (Some(Flow::Push), None)
                    );
                    other == code && !(may_share && name == own.name)
                };
                if Message::OPERATIONS.contains(&code) || taken.iter().any(clashes) {
                    return Err(InvalidDeclaration::Operation(operation.name()));
                }
                taken.push((code, own.name, flow));
            }
        }
    }
    Ok(())
}

fn check_fields(all: &[&Capability]) -> Result<(), InvalidDeclaration> {
    let fields = || all.iter().flat_map(|own| &own.fields);
    // From the last, so that a clash names what is new.
    for field in fields().rev() {
        let clashes = fields().any(|other| other.number == field.number && other != field);
        if clashes || !Column::RESERVED.contains(&field.number) {
            return Err(InvalidDeclaration::Field(field.name));
        }
    }
    for greeting in [Greeting::Hello, Greeting::HelloAck] {
        let mut taken = Vec::from([OP.column.number, REQUEST_ID.column.number]);
        taken.extend(Message::fields_of(greeting as u8).iter().map(|&field| field as u8));
        for field in all.iter().flat_map(|own| own.columns_in(greeting)) {
            if taken.contains(&field.number) {
                return Err(InvalidDeclaration::Greeting(field.name));
            }
            taken.push(field.number);
        }
    }
    Ok(())
}

fn check_results(all: &[&Capability]) -> Result<(), InvalidDeclaration> {
    let results = || all.iter().flat_map(|own| &own.results);
    for &(code, name) in results().rev() {
        let clashes = results().any(|&(other, other_name)| other == code && other_name != name);
        if clashes || ResultCode::ALL.contains(&code) {
            return Err(InvalidDeclaration::Result(name));
        }
    }
    Ok(())
}
