use core::fmt;
use core::marker::PhantomData;

use bytes::Bytes;

use crate::wire::fields::{Column, Type};
use crate::wire::{self, Value};

/// A field of a 0xAC packet, with the Rust type of its value.
///
/// The fields of §2 are constants, such as [`Field::PAYLOAD`], and any message may use them.
pub struct Field<T> {
    pub(super) column: Column,
    pub(super) since: u32,
    value: PhantomData<fn() -> T>,
}

/// The types that a field can have: `u8`, `u16`, `u32`, `i32`, and [`Bytes`] for a memory block.
pub trait FieldType: sealed::FieldType {}

impl<T: FieldType> Field<T> {
    /// One of the fields 22 to 31, which §2 reserves. A capability must declare it with
    /// [`Capability::field`](super::Capability::field).
    pub const fn reserved(number: u8, name: &'static str) -> Self {
        Self::new(Column { number, wire_type: T::WIRE_TYPE, name })
    }

    /// The field exists only where at least this version of its capability was granted. Elsewhere
    /// it is left out, since the peer could read nothing behind it. Default: 1.
    #[must_use]
    pub const fn since(mut self, version: u32) -> Self {
        self.since = version;
        self
    }

    const fn new(column: Column) -> Self {
        Self { column, since: 1, value: PhantomData }
    }
}

macro_rules! standard_fields {
    ($($type:ty: $($constant:ident = $field:ident),*;)*) => {$(
        impl Field<$type> {$(
            #[doc = concat!("See [`wire::Field::", stringify!($field), "`].")]
            pub const $constant: Self = Self::new(wire::Field::$field.column());
        )*}
    )*};
}

standard_fields! {
    u8: CHANNEL = Channel, RESULT = Result;
    u16: VERSION_MAJOR = VersionMajor, VERSION_MINOR = VersionMinor, MAX_PAYLOAD = MaxPayload,
        RATE_BURST = RateBurst, RATE_PER_SEC = RatePerSec;
    i32: SENDER_CID = SenderCid;
    Bytes: SOFTWARE = Software, CAPABILITIES = Capabilities, PREFIX = Prefix, TARGET = Target,
        SENDER_NAME = SenderName, PAYLOAD = Payload, LANGUAGE = Language, LANGUAGES = Languages,
        TEXT_KIND = TextKind, TEXT_IDS = TextIds, TEXTS = Texts,
        TABLES_FINGERPRINT = TablesFingerprint;
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.column.fmt(f)
    }
}

pub(super) use sealed::Held;

#[allow(unreachable_pub, reason = "a public trait needs these, and no host may name them")]
mod sealed {
    use super::{Bytes, Type};

    /// A value that a record owns.
    #[derive(Clone, PartialEq, Eq)]
    #[allow(missing_debug_implementations, reason = "it may be a payload")]
    pub enum Held {
        Number(i64),
        Block(Bytes),
    }

    pub trait FieldType: Default {
        const WIRE_TYPE: Type;
        fn hold(self) -> Held;
        fn from_held(held: &Held) -> Option<Self>;
    }
}

impl Held {
    /// Copies a block, since a host may keep it and the packet's buffer can be far larger.
    pub(super) fn copy_of(value: Value<'_>) -> Self {
        match value {
            Value::Number(number) => Self::Number(number),
            Value::Block(bytes) => Self::Block(Bytes::copy_from_slice(bytes)),
        }
    }

    /// `None` for an empty block, which sets no flag (§2).
    pub(super) fn to_value(&self) -> Option<Value<'_>> {
        match self {
            Self::Number(number) => Some(Value::Number(*number)),
            Self::Block(bytes) => (!bytes.is_empty()).then(|| Value::Block(bytes)),
        }
    }
}

macro_rules! field_types {
    ($($type:ty: $wire_type:ident in $held:ident,)*) => {$(
        impl FieldType for $type {}

        impl sealed::FieldType for $type {
            const WIRE_TYPE: Type = Type::$wire_type;

            fn hold(self) -> Held {
                Held::$held(self.into())
            }

            fn from_held(held: &Held) -> Option<Self> {
                let Held::$held(value) = held else { return None };
                value.clone().try_into().ok()
            }
        }
    )*};
}

field_types! {
    u8: U8 in Number,
    u16: U16 in Number,
    u32: U32 in Number,
    i32: I32 in Number,
    Bytes: Block in Block,
}
