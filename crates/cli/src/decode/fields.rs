//! The fields of a 0xAC packet, each shown by its meaning.

use std::io::{self, Write};

use archext::wire::{texts, DecodeError, Field, Fields, Packet, Value};
use archext::{Channel, Name, ResultCode};
use itoa::Buffer;

use super::print::Printer;

impl<W: Write> Printer<W> {
    /// All that can be read of a packet. `refusal` is why a peer would skip it.
    pub(super) fn fields(
        &mut self,
        packet: &Packet,
        refusal: Option<DecodeError>,
    ) -> io::Result<()> {
        if let Ok(fields) = Fields::new(packet) {
            self.each_field(fields, refusal)?;
        }
        refusal.map_or(Ok(()), |refusal| self.line(format_args!("    ignored: {refusal}")))
    }

    fn each_field(
        &mut self,
        mut fields: Fields<'_>,
        refusal: Option<DecodeError>,
    ) -> io::Result<()> {
        let is_unknown = matches!(refusal, Some(DecodeError::UnknownOperation(_)));
        let reserved: Vec<_> = fields.reserved().collect();
        let mut cut = None;
        for entry in fields.by_ref() {
            match entry {
                Ok((Field::Op, _)) if refusal.is_none() => {}
                Ok((field, value)) => {
                    self.put(["    ", field.name(), ": "])?;
                    match value {
                        Value::Number(number) => self.number(field, number)?,
                        // An unknown operation may keep a payload in any block.
                        Value::Block(bytes) if is_unknown => self.private("", bytes)?,
                        Value::Block(bytes) => self.block(field, bytes)?,
                    }
                }
                Err(error) => cut = Some(error),
            }
        }
        for number in &reserved {
            self.line(format_args!("    field {number}: reserved"))?;
        }
        match cut {
            Some(cut) if Some(cut) != refusal => self.line(format_args!("    {cut}")),
            None if !reserved.is_empty() => self.private("    reserved fields: ", fields.rest()),
            None if is_unknown && !fields.rest().is_empty() => {
                self.private("    after the fields: ", fields.rest())
            }
            _ => Ok(()),
        }
    }

    fn number(&mut self, field: Field, number: i64) -> io::Result<()> {
        let name = match (field, u8::try_from(number)) {
            (Field::Channel, Ok(code)) => Channel::from_code(code).map_or("UNKNOWN", Channel::name),
            (Field::Result, Ok(code)) => ResultCode(code).name(),
            _ => return self.put([Buffer::new().format(number), "\n"]),
        };
        self.put([name, " (", Buffer::new().format(number), ")\n"])
    }

    fn block(&mut self, field: Field, bytes: &[u8]) -> io::Result<()> {
        match field {
            Field::Payload => self.private("", bytes),
            Field::Target | Field::SenderName => match Name::from_windows_1252(bytes) {
                Ok(name) => self.quoted(name.to_utf8().as_bytes()),
                Err(_) => self.quoted(bytes),
            },
            Field::TextIds => match texts::decode_ids(bytes) {
                Some(ids) => self.line(format_args!("{:?}", ids.collect::<Vec<_>>())),
                None => self.line(format_args!("{} bytes, which is no multiple of 4", bytes.len())),
            },
            Field::Texts => {
                self.line(texts::decode(bytes).flatten().count())?;
                texts::decode(bytes).flatten().try_for_each(|(id, text)| {
                    self.put(["        ", Buffer::new().format(id), ": "])?;
                    self.quoted(text)
                })
            }
            _ => self.quoted(bytes),
        }
    }
}
