//! A side's own capabilities together: whether they clash, and what they add to the negotiation.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;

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
    /// The named result code is taken.
    #[error("result {0} needs a code from 10 on that has no other name")]
    Result(&'static str),
}

/// The numbers of the fields that §3 gives HELLO, and HELLO_ACK.
const IN_HELLO: &[u8] = &[2, 3, 4, 5, 16];
const IN_HELLO_ACK: &[u8] = &[2, 3, 4, 5, 6, 7, 8, 16, 17, 21];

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
        check_operations(&all)?;
        check_fields(&all)?;
        check_results(&all)?;
        list.insert(new.name, new.version);
        self.0.push(Arc::new(new));
        Ok(())
    }

    /// Those that `list` has, each at the version that it has there.
    pub(crate) fn among(&self, list: &Capabilities) -> Granted {
        let listed = |own: &Arc<Capability>| Some(own.at(list.version(own.name)?));
        Granted(self.0.iter().filter_map(listed).collect())
    }

    /// The operation with this code, or else the one that it answers, granted or not.
    pub(crate) fn operation(&self, code: u8) -> Option<Operation> {
        find_operation(&self.0, code)
    }

    /// Reads what the capabilities in `list` have added to the peer's HELLO or HELLO_ACK. One whose
    /// fields cannot be read leaves the list, since it would otherwise work with wrong values.
    pub(crate) fn read_greeting(&self, packet: &Packet, list: &mut Capabilities) -> Record {
        let (listed, mut record) = (self.among(list), Record::new());
        if listed.0.is_empty() {
            return record;
        }
        let is_hello = matches!(Message::decode(packet), Ok(Message::Hello { .. }));
        let column = |number| {
            listed.iter().flat_map(|own| greeting(own, is_hello)).find(|own| own.number == number)
        };
        if record.read(packet, column).is_err() {
            let read = record.columns().last().map_or(0, |column| column.number);
            let flagged = Fields::new(packet).into_iter().flat_map(|fields| fields.reserved());
            let lost: Vec<_> = flagged.filter(|&number| number > read.into()).collect();
            for own in listed.iter() {
                let mut needed = greeting(own, is_hello).filter(|&column| own.sends(column));
                if needed.any(|column| lost.contains(&column.number.into())) {
                    list.remove(own.name);
                }
            }
        }
        record.retain(|column| column.number > 1);
        record
    }
}

fn find_operation(all: &[Arc<Capability>], code: u8) -> Option<Operation> {
    let mut operations = all.iter().flat_map(|own| &own.operations).copied();
    let answered = operations.clone().find(|operation| operation.answer() == Some(code));
    operations.find(|operation| operation.code == code).or(answered)
}

/// The fields that a capability adds to HELLO, or else to HELLO_ACK.
fn greeting(own: &Capability, is_hello: bool) -> impl Iterator<Item = Column> + '_ {
    let entries = if is_hello { &own.hello } else { &own.hello_ack };
    entries.iter().map(|&(column, _)| column)
}

/// Own capabilities, each at the version in force.
#[derive(Debug, Default)]
pub(crate) struct Granted(Vec<Arc<Capability>>);

impl Granted {
    pub(crate) fn version(&self, name: &str) -> Option<u32> {
        self.iter().find(|own| own.name == name).map(|own| own.version)
    }

    /// As [`Declared::operation`].
    pub(crate) fn operation(&self, code: u8) -> Option<Operation> {
        find_operation(&self.0, code)
    }

    /// The capability of `operation`, if the version in force has it.
    pub(crate) fn owner(&self, operation: Operation) -> Option<&Arc<Capability>> {
        self.0
            .iter()
            .find(|own| operation.since <= own.version && own.operations.contains(&operation))
    }

    /// Adds these capabilities' fields and minor version to a HELLO or, given what the client's
    /// HELLO had, to a HELLO_ACK.
    pub(crate) fn extend_greeting(&self, message: Message<'_>, hello: Option<&Record>) -> Packet {
        let (plain, mut record) = (message.to_packet(), Record::new());
        if self.0.is_empty() || record.read(&plain, |_| None).is_err() {
            return plain;
        }
        for own in self.iter() {
            let entries = if hello.is_none() { &own.hello } else { &own.hello_ack };
            for (column, make) in entries.iter().filter(|(column, _)| own.sends(*column)) {
                record.insert(*column, make(hello.unwrap_or(&Record::new())));
            }
        }
        let minor = self.iter().map(|own| own.minor).fold(Version::CURRENT.minor, u16::max);
        record.with(Field::VERSION_MINOR, minor).to_packet()
    }

    fn iter(&self) -> impl Iterator<Item = &Capability> {
        self.0.iter().map(|own| &**own)
    }
}

fn check_name(new: &Capability, all: &[&Capability]) -> Result<(), InvalidDeclaration> {
    let parsed = format!("{}/{}", new.name, new.version).parse::<Capabilities>();
    let is_free = !Capabilities::default().contains(new.name)
        && all.iter().filter(|own| own.name == new.name).count() == 1;
    let is_valid = parsed.is_ok_and(|list| list.contains(new.name));
    (is_free && is_valid).then_some(()).ok_or(InvalidDeclaration::Name)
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
    for field in fields() {
        let clashes = fields().any(|other| other.number == field.number && other != field);
        if clashes || !Column::RESERVED.contains(&field.number) {
            return Err(InvalidDeclaration::Field(field.name));
        }
    }
    for (is_hello, standard) in [(true, IN_HELLO), (false, IN_HELLO_ACK)] {
        let mut taken = [&[0, 1], standard].concat();
        for field in all.iter().flat_map(|own| greeting(own, is_hello)) {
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
    for &(code, name) in results() {
        let clashes = results().any(|&(other, other_name)| other == code && other_name != name);
        if clashes || ResultCode::ALL.contains(&code) {
            return Err(InvalidDeclaration::Result(name));
        }
    }
    Ok(())
}
