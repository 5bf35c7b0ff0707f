use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use crate::extension::{Capability, Declared, InvalidDeclaration};
use crate::text::{Catalogue, TextSource};
use crate::{link, Capabilities, Channel, Fingerprint, Language, Limits, Rate, Software, TextKind};

/// What all of a server's connections share. Start from `Config::default()`, change what you need,
/// and put it in an `Arc`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// What HELLO_ACK calls this server. Default: this crate's name and version.
    pub software: Software,
    /// What the server can grant. Default: all that this crate implements, and whatever is
    /// [declared](Self::declare).
    pub capabilities: Capabilities,
    /// The limits on AddOn messages. A `max_payload` that no frame could carry is announced as the
    /// largest that one can.
    pub limits: Limits,
    /// The language of a player who wishes for none that is offered: `World.Language`.
    /// Default: English.
    pub default_language: Language,
    /// The languages on offer, in the order in which clients list them. Include the default
    /// language if players may pick it. Default: English alone.
    pub languages: Vec<Language>,
    /// What a wish gets that is not offered. Default: the rule of §6.
    pub language_rule: LanguageRule,
    /// Where texts come from. Default: an empty catalogue.
    pub texts: Arc<dyn TextSource + Send + Sync>,
    /// The kinds of text that are served besides those of §6. Default: none.
    pub text_kinds: Vec<TextKind>,
    /// Those of SERVER, RAID and CHANNEL that the host serves by itself, through
    /// [`Event::Channel`](super::Event::Channel). Default: none, so they are NOT_AVAILABLE.
    pub own_channels: Vec<Channel>,
    /// The fingerprint to announce. Default: none.
    pub tables_fingerprint: Option<Fingerprint>,
    /// The limit on SET_LANGUAGE for each connection. Default: 20 at once and 2 a second.
    pub set_language_rate: Rate,
    /// The limit on TEXT_REQUEST for each connection. Default: 500 at once and 150 a second.
    pub text_request_rate: Rate,
    /// Abuse is reported at a connection's first THROTTLED, and at each multiple of this number.
    /// Default: 50.
    pub abuse_report_interval: u64,
    /// Whether each AddOn message gives an [`Event::Report`](super::Event::Report). Default: no.
    pub report_messages: bool,
    /// The size of a [`Hub`](super::Hub)'s [`Reserve`](super::Reserve). Default: 16 MiB.
    pub reserve: usize,
    /// The link's limits.
    pub link: link::Config,
    pub(super) own: Declared,
}

/// How a wish that is not offered finds a language. If it finds none, it gets the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LanguageRule {
    /// Its base language, as §6 has it: `fr-CA` selects `fr`, and `pt` does not select `pt-BR`.
    #[default]
    Base,
    /// The first offered language with the same base, as in ArchCore: `pt` selects `pt-BR`.
    SameBase,
}

/// A setting that a running server cannot change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FixedSetting {
    /// A client skips a message that is longer than it was told to expect.
    #[error("`max_payload` cannot change while running, since all clients must have the same")]
    MaxPayload,
    /// The reserve is made once.
    #[error("`reserve` cannot change while running")]
    Reserve,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            software: Software::default(),
            capabilities: Capabilities::default(),
            limits: Limits::default(),
            default_language: Language::ENGLISH,
            languages: vec![Language::ENGLISH],
            language_rule: LanguageRule::default(),
            text_kinds: Vec::new(),
            own_channels: Vec::new(),
            texts: Arc::new(Catalogue::new()),
            tables_fingerprint: None,
            set_language_rate: Rate { burst: 20, per_second: 2 },
            text_request_rate: Rate { burst: 500, per_second: 150 },
            abuse_report_interval: 50,
            report_messages: false,
            reserve: 16 << 20,
            own: Declared::default(),
            link: link::Config::default(),
        }
    }
}

impl Config {
    /// Offers a capability of the host's own. Its requests then come as
    /// [`Event::Call`](super::Event::Call).
    ///
    /// # Errors
    /// It is malformed, or clashes with the protocol or with one that was declared before.
    pub fn declare(&mut self, capability: Capability) -> Result<(), InvalidDeclaration> {
        self.own.add(capability, &mut self.capabilities)
    }

    /// Whether a server that runs with `present` can move to these settings.
    ///
    /// # Errors
    /// They differ in a setting that is fixed.
    pub fn may_replace(&self, present: &Self) -> Result<(), FixedSetting> {
        if self.max_payload() != present.max_payload() {
            return Err(FixedSetting::MaxPayload);
        }
        (self.reserve == present.reserve).then_some(()).ok_or(FixedSetting::Reserve)
    }

    /// As HELLO_ACK announces it.
    pub(super) fn max_payload(&self) -> u16 {
        self.limits.max_payload.min(self.link.longest_payload())
    }

    /// The language applied for a wish (§6).
    pub(super) fn choose_language(&self, wish: Option<Language>) -> Language {
        let Some(wish) = wish else { return self.default_language };
        let is_near = |offered: &Language| match self.language_rule {
            LanguageRule::Base => *offered == wish.base(),
            LanguageRule::SameBase => offered.base() == wish.base(),
        };
        let exact = self.languages.contains(&wish).then_some(wish);
        exact
            .or_else(|| self.languages.iter().copied().find(is_near))
            .unwrap_or(self.default_language)
    }

    /// Only the channels that §5 reserves can be the host's.
    pub(super) fn serves_itself(&self, channel: Channel) -> bool {
        matches!(channel, Channel::Raid | Channel::Named | Channel::Server)
            && self.own_channels.contains(&channel)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("software", &self.software)
            .field("capabilities", &self.capabilities)
            .field("limits", &self.limits)
            .field("default_language", &self.default_language)
            .field("languages", &self.languages)
            .field("tables_fingerprint", &self.tables_fingerprint)
            .finish_non_exhaustive()
    }
}
