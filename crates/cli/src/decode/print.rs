//! The lines of the output, and the count of the breaks among them.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::{bail, Result};
use archext::link::{Direction, Step, Tapped};
use archext::wire::{Message, Packet};
use itoa::Buffer;

use super::place::Place;
use crate::escape::Quoted;

pub(super) struct Printer<W: Write> {
    out: BufWriter<W>,
    show_payloads: bool,
    first_break: Option<String>,
    later_breaks: u64,
}

/// What stands before a packet's name.
pub(super) struct Label {
    pub(super) place: Place,
    pub(super) number: u64,
    pub(super) direction: Option<Direction>,
}

pub(super) fn sender(direction: Direction) -> &'static str {
    match direction {
        Direction::ToServer => "client",
        Direction::ToClient => "server",
    }
}

impl<W: Write> Printer<W> {
    pub(super) fn new(out: W, show_payloads: bool) -> Self {
        let out = BufWriter::with_capacity(64 << 10, out);
        Self { out, show_payloads, first_break: None, later_breaks: 0 }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// A line about a connection.
    pub(super) fn remark(&mut self, place: Place, remark: impl Display) -> io::Result<()> {
        self.stamp(place)?;
        self.line(remark)
    }

    /// A break after which reading goes on.
    pub(super) fn broken(&mut self, place: Place, cause: impl Display) -> io::Result<()> {
        match self.first_break {
            None => self.first_break = Some(format!("{place}: {cause}")),
            Some(_) => self.later_breaks += 1,
        }
        match place {
            Place::Line(_) => self.line(format_args!("broken: {place}: {cause}")),
            Place::Moment { .. } => self.remark(place, format_args!("broken: {cause}")),
        }
    }

    /// Fails if any break was printed.
    pub(super) fn verdict(&self) -> Result<()> {
        match (&self.first_break, self.later_breaks) {
            (None, _) => Ok(()),
            (Some(first), 0) => bail!("{first}"),
            (Some(first), more) => bail!("{first} (and {more} more; look for `broken:`)"),
        }
    }

    pub(super) fn packet(&mut self, label: &Label, tapped: &Tapped) -> io::Result<()> {
        let packet = &tapped.packet;
        match (tapped.step, packet.packet_type()) {
            // Nothing of a handshake packet's body is shown, since it may hold a key.
            (Some(step), _) => {
                self.heading(label, &step.to_string(), tapped)?;
                match step {
                    Step::PublicKey | Step::PrivateKey => self.line("    key: not shown"),
                    _ => Ok(()),
                }
            }
            (None, Packet::EXTENSION) => {
                let message = Message::decode(packet);
                self.heading(label, message.map_or("extension packet", |it| it.name()), tapped)?;
                self.fields(packet, message.err())
            }
            (None, _) => {
                self.heading(label, "game packet", tapped)?;
                self.private("    body: ", packet.body())
            }
        }
    }

    fn heading(&mut self, label: &Label, name: &str, tapped: &Tapped) -> io::Result<()> {
        self.stamp(label.place)?;
        self.put([Buffer::new().format(label.number), " "])?;
        if let Some(direction) = label.direction {
            self.put([sender(direction), ": "])?;
        }
        let mut packet_type = const_hex::Buffer::<1>::new();
        let packet_type = packet_type.format_upper(&[tapped.packet.packet_type()]);
        let how = if tapped.encrypted { "encrypted" } else { "in clear" };
        self.put([name, " (0x", packet_type, ", "])?;
        self.put([Buffer::new().format(tapped.packet.as_bytes().len()), " bytes, ", how, ")\n"])
    }

    fn stamp(&mut self, place: Place) -> io::Result<()> {
        let Place::Moment { time, connection } = place else { return Ok(()) };
        write!(self.out, "{time}")?;
        self.put([" [", Buffer::new().format(connection), "] "])
    }

    /// What §9 keeps out of logs: its size, and the rest only on request.
    pub(super) fn private(&mut self, label: &str, bytes: &[u8]) -> io::Result<()> {
        let unit = if bytes.len() == 1 { "byte" } else { "bytes" };
        self.put([label, Buffer::new().format(bytes.len()), " ", unit, "\n"])?;
        if !self.show_payloads {
            return Ok(());
        }
        self.put(["        hex: ", &const_hex::encode(bytes), "\n        text: "])?;
        self.quoted(bytes)
    }

    pub(super) fn quoted(&mut self, text: &[u8]) -> io::Result<()> {
        if Quoted(text).is_plain() {
            return self.put([&b"\""[..], text, b"\"\n"]);
        }
        self.line(Quoted(text))
    }

    pub(super) fn line(&mut self, line: impl Display) -> io::Result<()> {
        writeln!(self.out, "{line}")
    }

    /// For the lines that every packet has, where `write!` would take most of the time. Inlining
    /// it takes 9% off a text of short messages.
    #[inline(always)]
    pub(super) fn put<const N: usize>(&mut self, parts: [impl AsRef<[u8]>; N]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.out.write_all(part.as_ref()))
    }
}
