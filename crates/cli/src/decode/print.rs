//! What a packet looks like on the screen.

use std::io::{self, BufWriter, Write};

use archext::link::{Direction, Step, Tapped};
use archext::wire::{texts, Field, Fields, Message, Packet, Value};
use archext::{Channel, Name, ResultCode};
use itoa::Buffer;

use crate::escape::{Escaped, Quoted};

pub(super) struct Printer<W: Write> {
    out: BufWriter<W>,
    show_payloads: bool,
    count: u64,
}

impl<W: Write> Printer<W> {
    pub(super) fn new(out: W, show_payloads: bool) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, out), show_payloads, count: 0 }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub(super) fn connection(&mut self, client: &[u8], server: &[u8]) -> io::Result<()> {
        self.count = 0;
        writeln!(self.out, "client {}, server {}", Escaped(client), Escaped(server))
    }

    pub(super) fn packet(&mut self, way: Option<Direction>, tapped: &Tapped) -> io::Result<()> {
        let packet = &tapped.packet;
        match (tapped.step, packet.packet_type()) {
            // Nothing of a handshake packet's body is shown, since it may hold a key.
            (Some(step), _) => {
                self.heading(way, &step.to_string(), tapped)?;
                match step {
                    Step::PublicKey | Step::PrivateKey => writeln!(self.out, "    key: not shown"),
                    _ => Ok(()),
                }
            }
            (None, Packet::EXTENSION) => {
                let message = Message::decode(packet);
                self.heading(way, message.map_or("extension packet", |it| it.name()), tapped)?;
                self.fields(packet, message.is_ok())?;
                message.map(drop).or_else(|error| writeln!(self.out, "    ignored: {error}"))
            }
            (None, _) => {
                self.heading(way, "game packet", tapped)?;
                self.private("    body: ", packet.body())
            }
        }
    }

    fn heading(&mut self, way: Option<Direction>, name: &str, tapped: &Tapped) -> io::Result<()> {
        self.count += 1;
        let from = match way {
            Some(Direction::ToServer) => "client: ",
            Some(Direction::ToClient) => "server: ",
            None => "",
        };
        let mut packet_type = const_hex::Buffer::<1>::new();
        let packet_type = packet_type.format_upper(&[tapped.packet.packet_type()]);
        let how = if tapped.encrypted { "encrypted" } else { "in clear" };
        self.put([Buffer::new().format(self.count), " ", from, name])?;
        self.put([" (0x", packet_type, ", "])?;
        self.put([Buffer::new().format(tapped.packet.as_bytes().len()), " bytes, ", how, ")\n"])
    }

    /// The fields up to any that is cut short.
    fn fields(&mut self, packet: &Packet, op_is_named: bool) -> io::Result<()> {
        let Ok(fields) = Fields::new(packet) else { return Ok(()) };
        for (field, value) in fields.clone().flatten() {
            if field == Field::Op && op_is_named {
                continue;
            }
            self.put(["    ", field.name(), ": "])?;
            match value {
                Value::Number(number) => self.number(field, number)?,
                Value::Block(bytes) => self.block(field, bytes)?,
            }
        }
        fields.reserved().try_for_each(|number| writeln!(self.out, "    field {number}: reserved"))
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
                Some(ids) => writeln!(self.out, "{:?}", ids.collect::<Vec<_>>()),
                None => writeln!(self.out, "{} bytes, which is no multiple of 4", bytes.len()),
            },
            Field::Texts => {
                writeln!(self.out, "{}", texts::decode(bytes).flatten().count())?;
                texts::decode(bytes).flatten().try_for_each(|(id, text)| {
                    write!(self.out, "        {id}: ")?;
                    self.quoted(text)
                })
            }
            _ => self.quoted(bytes),
        }
    }

    /// What §9 keeps out of logs: its size, and the rest only on request.
    fn private(&mut self, label: &str, bytes: &[u8]) -> io::Result<()> {
        let unit = if bytes.len() == 1 { "byte" } else { "bytes" };
        self.put([label, Buffer::new().format(bytes.len()), " ", unit, "\n"])?;
        if !self.show_payloads {
            return Ok(());
        }
        self.put(["        hex: ", &const_hex::encode(bytes), "\n        text: "])?;
        self.quoted(bytes)
    }

    fn quoted(&mut self, text: &[u8]) -> io::Result<()> {
        if Quoted(text).is_plain() {
            return self.put([&b"\""[..], text, b"\"\n"]);
        }
        writeln!(self.out, "{}", Quoted(text))
    }

    /// For the lines that every packet has, where `write!` would take most of the time.
    #[inline(always)]
    fn put<const N: usize>(&mut self, parts: [impl AsRef<[u8]>; N]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.out.write_all(part.as_ref()))
    }
}
