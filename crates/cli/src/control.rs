//! The sandbox's control packets: a line of text in a game packet, the same both ways.

use std::fmt;

use archext::wire::Packet;

/// The type of a control packet.
pub const PACKET_TYPE: u8 = 0x7E;
const TEXT_FLAG: u8 = 1;

/// Why a packet holds no control text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// It has another type.
    OtherType,
    /// It ends before its text does.
    CutShort,
    /// Its text is not UTF-8.
    NotUtf8,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OtherType => "the packet is no control packet",
            Self::CutShort => "the control packet is cut short",
            Self::NotUtf8 => "the control packet's text is not UTF-8",
        })
    }
}

impl std::error::Error for Unreadable {}

/// The packet for a command or a reply.
pub fn to_packet(text: &str) -> Packet {
    // `Packet::new` refuses a text whose length would not fit.
    let len = (text.len() as u32).to_le_bytes();
    Packet::new(PACKET_TYPE, &[&[TEXT_FLAG], &len[..], text.as_bytes()].concat())
}

/// The command or reply in a packet. It is the peer's text: escape it before showing it.
pub fn to_text(packet: &Packet) -> Result<&str, Unreadable> {
    if packet.packet_type() != PACKET_TYPE {
        return Err(Unreadable::OtherType);
    }
    let fields = match packet.body() {
        [flags, fields @ ..] if flags & TEXT_FLAG != 0 => fields,
        _ => return Ok(""),
    };
    let (len, rest) = fields.split_first_chunk().ok_or(Unreadable::CutShort)?;
    let text = rest.get(..u32::from_le_bytes(*len) as usize).ok_or(Unreadable::CutShort)?;
    std::str::from_utf8(text).map_err(|_| Unreadable::NotUtf8)
}
