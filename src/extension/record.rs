use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

use super::field::Held;
use super::{Field, FieldType};
use crate::wire::fields::{to_packet, Column};
use crate::wire::{self, DecodeError, Fields, Packet};

pub(super) const OP: Field<u8> = Field::reserved(wire::Field::Op as u8, wire::Field::Op.name());
pub(super) const REQUEST_ID: Field<u32> =
    Field::reserved(wire::Field::RequestId as u8, wire::Field::RequestId.name());

/// The fields of one message. `Debug` shows their names, and none of their values.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record(BTreeMap<u8, (Column, Held)>);

impl Record {
    /// A record with no field.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a field. For a block, `into()` makes [`Bytes`](crate::Bytes) of a `Vec<u8>`, a
    /// `String` or a literal.
    #[must_use]
    pub fn with<T: FieldType>(mut self, field: Field<T>, value: T) -> Self {
        self.insert(field.column, value.hold());
        self
    }

    /// The value of a field. One that is absent is 0 or empty (§2).
    pub fn get<T: FieldType>(&self, field: Field<T>) -> T {
        let held = self.0.get(&field.column.number).and_then(|(_, held)| T::from_held(held));
        held.unwrap_or_default()
    }

    pub(super) fn insert(&mut self, column: Column, held: Held) {
        match held.to_value() {
            Some(_) => self.0.insert(column.number, (column, held)),
            None => self.0.remove(&column.number),
        };
    }

    pub(super) fn take<T: FieldType>(&mut self, field: Field<T>) -> T {
        let value = self.get(field);
        self.0.remove(&field.column.number);
        value
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> + '_ {
        self.0.values().map(|&(column, _)| column)
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(Column) -> bool) {
        self.0.retain(|_, (column, _)| keep(*column));
    }

    /// Adds the fields of `packet`, of which `declared` gives the reserved ones their types. After
    /// an error, the record has those that came before the fault.
    pub(super) fn read(
        &mut self,
        packet: &Packet,
        declared: impl Fn(u8) -> Option<Column>,
    ) -> Result<(), DecodeError> {
        let mut fields = Fields::new(packet)?;
        for field in fields.by_ref() {
            let (field, value) = field?;
            self.insert(field.column(), Held::copy_of(value));
        }
        while let Some(number) = fields.next_number() {
            let Some(column) = declared(number) else {
                // An unknown field is ignored (§2), but nothing behind it can be found.
                let hides = fields.reserved().any(|later| declared(later as u8).is_some());
                return if hides { Err(DecodeError::UndeclaredField(number)) } else { Ok(()) };
            };
            let value = fields.read_column(column).ok_or(DecodeError::ReservedCutShort(number))?;
            self.insert(column, Held::copy_of(value));
        }
        Ok(())
    }

    pub(super) fn to_packet(&self) -> Packet {
        let entries = self.0.values().map(|(column, held)| (*column, held.to_value()));
        to_packet(&entries.collect::<Vec<_>>())
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.columns().map(|column| column.name)).finish()
    }
}
