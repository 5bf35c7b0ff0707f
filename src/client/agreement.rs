//! The client's side of §4: what it asks in HELLO, and what it makes of the answer.

use alloc::string::ToString;
use alloc::vec::Vec;

use super::Config;
use crate::extension::{Greeting, Record};
use crate::wire::{Message, Packet};
use crate::{Capabilities, Fingerprint, Language, Limits, Rate, Software, Tables, Version};

/// What the server agreed to in HELLO_ACK.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Agreement {
    /// The server's name for itself.
    pub software: Software,
    /// The server's version of the protocol.
    pub version: Version,
    /// What was granted of what the client asked for.
    pub capabilities: Capabilities,
    /// The limits on AddOn messages. If no frame could carry the announced `max_payload`, this has
    /// the largest that one can.
    pub limits: Limits,
    /// The applied language, if `language` was granted. It follows each LANGUAGE_ACK.
    pub language: Option<Language>,
    /// The languages on offer, in the server's order.
    pub languages: Vec<Language>,
    /// The server's fingerprint, if it announced a valid one.
    pub tables_fingerprint: Option<Fingerprint>,
    /// How that compares with the client's.
    pub tables: Tables,
    /// The fields of HELLO_ACK, if any of the host's own capabilities was granted.
    pub fields: Record,
}

pub(super) fn hello(config: &Config, wish: Option<Language>) -> Packet {
    let wish = wish.filter(|_| config.capabilities.contains(Capabilities::LANGUAGE));
    let capabilities = config.capabilities.to_string();
    let hello = Message::Hello {
        version_major: Version::CURRENT.major,
        version_minor: Version::CURRENT.minor,
        software: config.software.to_wire(),
        capabilities: capabilities.as_bytes(),
        language: wish.as_ref().map_or(&[], Language::as_bytes),
    };
    config.own.among(&config.capabilities).write_greeting(Greeting::Hello, hello, &Record::new())
}

impl Agreement {
    /// `None` for any message but HELLO_ACK.
    pub(super) fn from_ack(config: &Config, message: Message<'_>, packet: &Packet) -> Option<Self> {
        let Message::HelloAck {
            version_major,
            version_minor,
            software,
            capabilities,
            max_payload,
            rate_burst,
            rate_per_sec,
            language,
            languages,
            tables_fingerprint,
        } = message
        else {
            return None;
        };
        let version = Version { major: version_major, minor: version_minor };
        let mut capabilities = match version.is_compatible() {
            true => config.capabilities.accept(capabilities),
            false => Capabilities::NONE,
        };
        let fields = config.own.read_greeting(Greeting::HelloAck, packet, &mut capabilities);
        let if_granted = |name, field| if capabilities.contains(name) { field } else { &[][..] };
        let announced =
            Fingerprint::from_bytes(if_granted(Capabilities::CLIENT_TABLES, tables_fingerprint))
                .ok();
        Some(Self {
            software: Software::from_peer(software),
            version,
            limits: Limits {
                max_payload,
                rate: Rate { burst: rate_burst, per_second: rate_per_sec },
            },
            language: Language::from_bytes(if_granted(Capabilities::LANGUAGE, language)).ok(),
            languages: Language::parse_list(if_granted(Capabilities::LANGUAGE, languages)),
            tables: Tables::compare(announced.as_ref(), config.tables_fingerprint.as_ref()),
            tables_fingerprint: announced,
            capabilities,
            fields,
        })
    }
}
