//! The schema of §2, and reading and writing by it.
//!
//! What is inlined here sees each field's type as a constant, which takes a fifth off decoding.

use core::fmt;
use core::ops::Range;

use bytes::BufMut;

use super::{Cursor, DecodeError, Packet};

const FLAGS_LEN: usize = 4;

/// How a field is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(unreachable_pub, reason = "a sealed trait names it")]
pub enum Type {
    U8,
    U16,
    U32,
    I32,
    Block,
}

/// One row of the schema: a field of §2, or a reserved one to which a host has given a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) number: u8,
    pub(crate) wire_type: Type,
    pub(crate) name: &'static str,
}

impl Column {
    /// The numbers that §2 keeps for later versions.
    pub(crate) const RESERVED: Range<u8> = SCHEMA.len() as u8..u32::BITS as u8;

    /// The field of §2 with this number.
    pub(crate) fn standard(number: u8) -> Option<Self> {
        SCHEMA.get(usize::from(number)).map(|&(field, ..)| field.column())
    }

    fn flag(self) -> u32 {
        1 << self.number
    }

    /// The size of a number, or of a block's length.
    fn fixed_len(self) -> usize {
        match self.wire_type {
            Type::U8 => 1,
            Type::U16 => 2,
            Type::U32 | Type::I32 | Type::Block => 4,
        }
    }
}

macro_rules! schema {
    ($($number:literal $type:ident $field:ident $name:literal,)*) => {
        /// A field of a 0xAC packet (§2). Its number is its bit in the field flags.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Field {
            $(#[doc = concat!("`", $name, "`")] $field = $number,)*
        }

        const SCHEMA: &[(Field, Type, &str)] = &[$((Field::$field, Type::$type, $name)),*];
    };
}

schema! {
    0  U8    Op                "op",
    1  U32   RequestId         "request_id",
    2  U16   VersionMajor      "version_major",
    3  U16   VersionMinor      "version_minor",
    4  Block Software          "software",
    5  Block Capabilities      "capabilities",
    6  U16   MaxPayload        "max_payload",
    7  U16   RateBurst         "rate_burst",
    8  U16   RatePerSec        "rate_per_sec",
    9  Block Prefix            "prefix",
    10 U8    Channel           "channel",
    11 Block Target            "target",
    12 I32   SenderCid         "sender_cid",
    13 Block SenderName        "sender_name",
    14 Block Payload           "payload",
    15 U8    Result            "result",
    16 Block Language          "language",
    17 Block Languages         "languages",
    18 Block TextKind          "text_kind",
    19 Block TextIds           "text_ids",
    20 Block Texts             "texts",
    21 Block TablesFingerprint "tables_fingerprint",
}

impl Field {
    /// Its name in §2.
    pub const fn name(self) -> &'static str {
        SCHEMA[self as usize].2
    }

    pub(crate) const fn column(self) -> Column {
        Column { number: self as u8, wire_type: SCHEMA[self as usize].1, name: self.name() }
    }
}

/// What a field holds. `Debug` shows only the size of a block, which may be a payload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    /// Any of the integer types.
    Number(i64),
    /// A memory block.
    Block(&'a [u8]),
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Block(bytes) => write!(f, "<{} bytes>", bytes.len()),
        }
    }
}

/// The fields that a 0xAC packet has, in order, whatever its operation: for tools that show
/// packets. Reserved fields come after all known ones, and are left unread.
#[derive(Clone)]
pub struct Fields<'a> {
    unread: u32,
    cursor: Cursor<'a>,
}

impl<'a> Fields<'a> {
    /// Starts reading a packet.
    ///
    /// # Errors
    /// It is not of type 0xAC, or ends within its field flags.
    pub fn new(packet: &'a Packet) -> Result<Self, DecodeError> {
        Self::of_body(packet.extension_body()?)
    }

    pub(super) fn of_body(body: &'a [u8]) -> Result<Self, DecodeError> {
        let mut cursor = Cursor(body);
        let unread = cursor.u32().ok_or(DecodeError::FlagsCutShort)?;
        Ok(Self { unread, cursor })
    }

    /// The numbers of the reserved fields that the packet has. Their types are unknown, so they
    /// cannot be read.
    pub fn reserved(&self) -> impl Iterator<Item = u32> {
        let flags = self.unread;
        (SCHEMA.len() as u32..u32::BITS).filter(move |number| flags >> number & 1 != 0)
    }

    /// The bytes that are not yet read. After the last known field, they hold the reserved ones.
    pub fn rest(&self) -> &'a [u8] {
        self.cursor.0
    }

    /// Checks that the fields that the operation has no use for are whole.
    pub(super) fn finish(&mut self) -> Result<(), DecodeError> {
        self.skip_below(SCHEMA.len() as u32)
    }

    #[inline(always)]
    fn read_up_to(&mut self, wanted: Field) -> Result<Option<Value<'a>>, DecodeError> {
        self.skip_below(wanted as u32)?;
        let present = self.unread & wanted.column().flag() != 0;
        present.then(|| self.read(wanted)).transpose()
    }

    #[inline(always)]
    fn skip_below(&mut self, number: u32) -> Result<(), DecodeError> {
        while self.unread.trailing_zeros() < number {
            self.next().transpose()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, field: Field) -> Result<Value<'a>, DecodeError> {
        self.read_column(field.column()).ok_or(DecodeError::FieldCutShort(field))
    }

    /// The number of the next field that the packet has.
    pub(crate) fn next_number(&self) -> Option<u8> {
        (self.unread != 0).then(|| self.unread.trailing_zeros() as u8)
    }

    /// Reads the next field, which must be `column`. Gives `None` if it is cut short.
    #[inline(always)]
    pub(crate) fn read_column(&mut self, column: Column) -> Option<Value<'a>> {
        self.unread &= !column.flag();
        match column.wire_type {
            Type::U8 => self.cursor.u8().map(Member::value),
            Type::U16 => self.cursor.u16().map(Member::value),
            Type::U32 => self.cursor.u32().map(Member::value),
            Type::I32 => self.cursor.u32().map(|bits| (bits as i32).value()),
            Type::Block => self.cursor.block().map(Value::Block),
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<(Field, Value<'a>), DecodeError>;

    fn next(&mut self) -> Option<Self::Item> {
        let &(field, ..) = SCHEMA.get(self.unread.trailing_zeros() as usize)?;
        let value = self.read(field);
        if value.is_err() {
            self.unread = 0;
        }
        Some(value.map(|value| (field, value)))
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

impl Packet {
    pub(super) fn extension_body(&self) -> Result<&[u8], DecodeError> {
        match self.packet_type() {
            Self::EXTENSION => Ok(self.body()),
            other => Err(DecodeError::OtherType(other)),
        }
    }

    /// The request id of a 0xAC packet, even one that is malformed further on, or else 0.
    pub(crate) fn request_id(&self) -> u32 {
        Fields::new(self)
            .and_then(|mut fields| u32::read(&mut fields, Field::RequestId))
            .unwrap_or(0)
    }
}

/// The Rust type of one of a message's fields.
pub(super) trait Member<'a>: Sized + Default {
    fn value(self) -> Value<'a>;
    fn from_value(value: Value<'a>) -> Option<Self>;

    /// Reads on to `field`. An absent field has its default value (§2).
    #[inline(always)]
    fn read(fields: &mut Fields<'a>, field: Field) -> Result<Self, DecodeError> {
        Ok(fields.read_up_to(field)?.and_then(Self::from_value).unwrap_or_default())
    }
}

impl<'a> Member<'a> for &'a [u8] {
    fn value(self) -> Value<'a> {
        Value::Block(self)
    }

    fn from_value(value: Value<'a>) -> Option<Self> {
        let Value::Block(bytes) = value else { return None };
        Some(bytes)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl<'a> Member<'a> for $type {
            fn value(self) -> Value<'a> {
                Value::Number(self.into())
            }

            fn from_value(value: Value<'a>) -> Option<Self> {
                let Value::Number(number) = value else { return None };
                number.try_into().ok()
            }
        }
    )*};
}
numbers!(u8, u16, u32, i32);

/// A field as a message lists it for writing, with no value if it is left out.
pub(crate) type Entry<'a> = (Column, Option<Value<'a>>);

/// How many bytes [`write_body`] needs.
pub(super) fn body_len(entries: &[Entry<'_>]) -> usize {
    let lens = written(entries).map(|(field, _, content)| field.fixed_len() + content.len());
    FLAGS_LEN + lens.sum::<usize>()
}

/// A 0xAC packet with these fields, which are listed in the order of their numbers.
pub(crate) fn to_packet(entries: &[Entry<'_>]) -> Packet {
    Packet::build(Packet::EXTENSION, body_len(entries), |body| write_body(entries, body))
}

/// Writes the flags and the fields, which are listed in the order of their numbers.
pub(super) fn write_body(entries: &[Entry<'_>], mut body: &mut [u8]) {
    body.put_u32_le(written(entries).map(|(field, ..)| field.flag()).sum());
    for (field, fixed, content) in written(entries) {
        // A copy of varying length is a call, so an arm for each size takes a quarter off encoding.
        match field.fixed_len() {
            1 => body.put_u8(fixed as u8),
            2 => body.put_u16_le(fixed as u16),
            _ => body.put_u32_le(fixed as u32),
        }
        if !content.is_empty() {
            body.put_slice(content);
        }
    }
}

/// Each present field with its fixed part, a number or a length, and the bytes that follow it.
fn written<'a>(entries: &'a [Entry<'a>]) -> impl Iterator<Item = (Column, i64, &'a [u8])> {
    entries.iter().filter_map(|&(field, value)| match value? {
        Value::Number(number) => Some((field, number, &[][..])),
        Value::Block(bytes) => Some((field, bytes.len() as i64, bytes)),
    })
}
