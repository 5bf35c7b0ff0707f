//! The server's side of §4.

use alloc::string::{String, ToString};
use alloc::sync::Arc;

use super::{Event, Negotiated, Session};
use crate::wire::Message;
use crate::{Capabilities, Fingerprint, Language, Software, Version};

/// What a connection was granted, small enough to keep on each player. Only a [`Session`] can make
/// one that grants anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Grant {
    addon_messages: bool,
    language: bool,
}

impl Grant {
    /// What a classic client or a bot has.
    pub const NONE: Self = Self { addon_messages: false, language: false };

    /// Whether `addon-msg` was granted.
    pub const fn addon_messages(self) -> bool {
        self.addon_messages
    }

    /// Whether `language` was granted.
    pub const fn language(self) -> bool {
        self.language
    }
}

impl Session {
    pub(super) fn answer_hello(
        &mut self,
        version: Version,
        software: &[u8],
        asked: &[u8],
        wish: &[u8],
    ) {
        let config = Arc::clone(&self.config);
        let capabilities = match version.is_compatible() {
            true => config.capabilities.grant(asked),
            false => Capabilities::NONE,
        };
        let grant = Grant {
            addon_messages: capabilities.contains(Capabilities::ADDON_MSG),
            language: capabilities.contains(Capabilities::LANGUAGE),
        };
        let fingerprint = config.tables_fingerprint.as_ref();
        let fingerprint =
            fingerprint.filter(|_| capabilities.contains(Capabilities::CLIENT_TABLES));
        let granted = capabilities.to_string();
        self.grant = Some(grant);
        let software = Software::from_peer(software);
        self.events.push(Event::Negotiated(Negotiated { grant, capabilities, software, version }));

        let (mut language, mut languages) = (None, String::new());
        if grant.language {
            self.take_hello_wish(Language::from_bytes(wish).ok());
            (language, languages) = (Some(self.language()), Language::join(&config.languages));
        }
        self.reply(Message::HelloAck {
            version_major: Version::CURRENT.major,
            version_minor: Version::CURRENT.minor,
            software: config.software.to_wire(),
            capabilities: granted.as_bytes(),
            max_payload: config.limits.max_payload,
            rate_burst: config.limits.rate.burst,
            rate_per_sec: config.limits.rate.per_second,
            language: language.as_ref().map_or(&[], Language::as_bytes),
            languages: languages.as_bytes(),
            tables_fingerprint: fingerprint.map_or("", Fingerprint::as_str).as_bytes(),
        });
    }
}
