//! What the two examples have in place of a game: the control packets of `archext serve`.
//! A real host has its own packets here.

use archext::wire::Packet;

pub(crate) type Error = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Result<T> = std::result::Result<T, Error>;

const CONTROL: u8 = 0x7E;
const HAS_TEXT: u8 = 1;

/// A command such as `enter Alice`, or its answer.
pub(crate) fn packet(text: &str) -> Packet {
    let len = (text.len() as u32).to_le_bytes();
    Packet::new(CONTROL, &[&[HAS_TEXT][..], &len, text.as_bytes()].concat())
}

/// The text of a control packet.
pub(crate) fn text(packet: &Packet) -> Option<&str> {
    let body = (packet.packet_type() == CONTROL).then(|| packet.body())?;
    let (len, rest) = body.strip_prefix(&[HAS_TEXT])?.split_first_chunk()?;
    std::str::from_utf8(rest.get(..u32::from_le_bytes(*len) as usize)?).ok()
}
