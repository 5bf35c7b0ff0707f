//! The server's side of §4.

use alloc::string::{String, ToString};
use alloc::sync::Arc;

use super::mailbox::Mail;
use super::{Event, Negotiated, Session};
use crate::extension::Greeting;
use crate::wire::{Message, Packet};
use crate::{Capabilities, Fingerprint, Language, Software, Version};

/// What a connection had been granted of the protocol's own capabilities when it was asked. HELLO
/// may come at any time, so keep the [`Status`](super::Status) rather than this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Grant {
    addon_messages: bool,
    language: bool,
}

impl Grant {
    /// What a classic client or a bot has.
    pub const NONE: Self = Self { addon_messages: false, language: false };

    /// What to say of a character whose session is in another process, and takes AddOn messages.
    pub const REMOTE: Self = Self { addon_messages: true, language: false };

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
    pub(super) fn answer_hello(&mut self, hello: Message<'_>, packet: &Packet) {
        let Message::Hello {
            version_major,
            version_minor,
            software,
            capabilities: asked,
            language: wish,
        } = hello
        else {
            return;
        };
        let version = Version { major: version_major, minor: version_minor };
        let config = Arc::clone(&self.config);
        let mut capabilities = match version.is_compatible() {
            true => config.capabilities.grant(asked),
            false => Capabilities::NONE,
        };
        let fields = config.own.read_greeting(Greeting::Hello, packet, &mut capabilities);
        let own = config.own.among(&capabilities);
        let grant = Grant {
            addon_messages: capabilities.contains(Capabilities::ADDON_MSG),
            language: capabilities.contains(Capabilities::LANGUAGE),
        };
        let fingerprint = config.tables_fingerprint.as_ref();
        let fingerprint =
            fingerprint.filter(|_| capabilities.contains(Capabilities::CLIENT_TABLES));
        let granted = capabilities.to_string();
        let software = Software::from_peer(software);
        let negotiated =
            Negotiated { grant, capabilities, software, version, fields: fields.clone() };
        self.events.push_back(Event::Negotiated(negotiated));

        let (mut language, mut languages) = (None, String::new());
        if grant.language {
            self.take_hello_wish(Language::from_bytes(wish).ok());
            (language, languages) = (Some(self.language()), Language::join(&config.languages));
        }
        let ack = Message::HelloAck {
            version_major: Version::CURRENT.major,
            version_minor: Version::CURRENT.minor,
            software: config.software.to_wire(),
            capabilities: granted.as_bytes(),
            max_payload: self.limits.max_payload,
            rate_burst: self.limits.rate.burst,
            rate_per_sec: self.limits.rate.per_second,
            language: language.as_ref().map_or(&[], Language::as_bytes),
            languages: languages.as_bytes(),
            tables_fingerprint: fingerprint.map_or("", Fingerprint::as_str).as_bytes(),
        };
        let ack = own.write_greeting(Greeting::HelloAck, ack, &fields);
        self.status.0.mailbox.post(Mail::Reply(ack));
        self.status.0.granted.call_once(|| (grant, own));
    }
}
