//! The operations of §3.

use alloc::sync::Arc;
use core::{fmt, iter};

use super::fields::{body_len, to_packet, write_body, Entry, Member};
use super::packet::{write_envelope, ENVELOPE_LEN};
use super::{texts, DecodeError, Field, Fields, Packet, Value};

/// Makes the enum, its reader and its writer from one table. Each operation lists its fields in
/// the order of their numbers.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $op:literal $name:literal from $side:ident: $variant:ident {
            $($field:ident $member:ident: $type:ty,)*
        }
    )*) => {
        /// A 0xAC message, with the fields that §3 gives its operation.
        ///
        /// A field that is absent reads as 0 or empty. `Debug` shows only the size of each block.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Message<'a> {
            $($(#[$doc])* $variant {
                $(#[doc = concat!("See [`Field::", stringify!($field), "`].")] $member: $type,)*
            },)*
        }

        impl<'a> Message<'a> {
            /// The operation's name in §3, such as `HELLO_ACK`.
            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }

            /// The operations of §3.
            pub(crate) const OPERATIONS: &'static [u8] = &[$($op),*];

            /// The fields that §3 gives an operation.
            pub(crate) const fn fields_of(operation: u8) -> &'static [Field] {
                match operation {
                    $($op => &[$(Field::$field),*],)*
                    _ => &[],
                }
            }

            fn read(fields: &mut Fields<'a>) -> Result<Self, DecodeError> {
                match u8::read(fields, Field::Op)? {
                    $($op => Ok(Self::$variant {
                        $($member: Member::read(fields, Field::$field)?,)*
                    }),)*
                    unknown => Err(DecodeError::UnknownOperation(unknown)),
                }
            }

            fn with_entries<T>(&self, write: impl FnOnce(&[Entry<'a>]) -> T) -> T {
                match *self {
                    $(Self::$variant { $($member,)* } => write(&[
                        (Field::Op.column(), Some(Value::Number($op))),
                        $(entry(Side::$side, Field::$field, $member.value()),)*
                    ]),)*
                }
            }
        }
    };
}

operations! {
    /// Asks for capabilities (§4).
    0 "HELLO" from Client: Hello {
        VersionMajor version_major: u16,
        VersionMinor version_minor: u16,
        Software software: &'a [u8],
        Capabilities capabilities: &'a [u8],
        Language language: &'a [u8],
    }
    /// Grants capabilities, and announces the limits (§4).
    1 "HELLO_ACK" from Server: HelloAck {
        VersionMajor version_major: u16,
        VersionMinor version_minor: u16,
        Software software: &'a [u8],
        Capabilities capabilities: &'a [u8],
        MaxPayload max_payload: u16,
        RateBurst rate_burst: u16,
        RatePerSec rate_per_sec: u16,
        Language language: &'a [u8],
        Languages languages: &'a [u8],
        TablesFingerprint tables_fingerprint: &'a [u8],
    }
    /// An AddOn message to relay (§5).
    2 "ADDON_SEND" from Client: AddonSend {
        RequestId request_id: u32,
        Prefix prefix: &'a [u8],
        Channel channel: u8,
        Target target: &'a [u8],
        Payload payload: &'a [u8],
    }
    /// A relayed AddOn message (§5).
    3 "ADDON_RECV" from Server: AddonRecv {
        Prefix prefix: &'a [u8],
        Channel channel: u8,
        Target target: &'a [u8],
        SenderCid sender_cid: i32,
        SenderName sender_name: &'a [u8],
        Payload payload: &'a [u8],
    }
    /// Refuses a request (§7).
    4 "RESULT" from Server: Result {
        RequestId request_id: u32,
        Result result: u8,
    }
    /// Changes the connection's language (§6).
    5 "SET_LANGUAGE" from Client: SetLanguage {
        RequestId request_id: u32,
        Language language: &'a [u8],
    }
    /// Names the applied language (§6).
    6 "LANGUAGE_ACK" from Server: LanguageAck {
        RequestId request_id: u32,
        Language language: &'a [u8],
        Languages languages: &'a [u8],
    }
    /// Asks for texts (§6). [`texts`] reads and writes the ids.
    7 "TEXT_REQUEST" from Client: TextRequest {
        RequestId request_id: u32,
        TextKind text_kind: &'a [u8],
        TextIds text_ids: &'a [u8],
    }
    /// Gives texts (§6). [`texts`] reads and writes them.
    8 "TEXT_REPLY" from Server: TextReply {
        RequestId request_id: u32,
        Language language: &'a [u8],
        TextKind text_kind: &'a [u8],
        Texts texts: &'a [u8],
    }
}

enum Side {
    Client,
    Server,
}

/// Leaves out an empty block (§2), and the request id of a client that gave none.
fn entry(from: Side, field: Field, value: Value<'_>) -> Entry<'_> {
    match (from, field, value) {
        (_, _, Value::Block([])) | (Side::Client, Field::RequestId, Value::Number(0)) => {
            (field.column(), None)
        }
        _ => (field.column(), Some(value)),
    }
}

impl<'a> Message<'a> {
    /// Reads a packet of type 0xAC. Reserved fields, and those of other operations, are ignored.
    ///
    /// # Errors
    /// The packet has another type, is cut short, or has an unknown operation.
    pub fn decode(packet: &'a Packet) -> Result<Self, DecodeError> {
        Self::from_body(packet.extension_body()?)
    }

    /// Taking the body rather than a reader takes a tenth off decoding.
    pub(crate) fn from_body(body: &'a [u8]) -> Result<Self, DecodeError> {
        let mut fields = Fields::of_body(body)?;
        let message = Self::read(&mut fields)?;
        fields.finish()?;
        if let Self::TextReply { texts, .. } = message {
            texts::decode(texts).try_for_each(|text| text.map(drop))?;
        }
        Ok(message)
    }

    /// Writes the message as a plain packet.
    ///
    /// # Panics
    /// The packet would have 4 GiB or more.
    pub fn to_packet(&self) -> Packet {
        self.with_entries(to_packet)
    }

    /// The same bytes in one allocation that any number of queues can share. A `Packet` would
    /// allocate again when first cloned, and copying one makes a short whisper 7% slower.
    pub(crate) fn to_shared(self) -> Arc<[u8]> {
        self.with_entries(|entries| {
            let mut shared: Arc<[u8]> =
                iter::repeat_n(0, ENVELOPE_LEN + body_len(entries)).collect();
            write_body(entries, write_envelope(Arc::make_mut(&mut shared), Packet::EXTENSION));
            shared
        })
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct(self.name());
        self.with_entries(|entries| {
            for (field, value) in entries {
                if let Some(value) = value {
                    debug.field(field.name, value);
                }
            }
        });
        debug.finish()
    }
}
