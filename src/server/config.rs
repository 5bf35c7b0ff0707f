use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use crate::text::{Catalogue, TextSource};
use crate::{link, Capabilities, Fingerprint, Language, Limits, Rate, Software};

/// What all of a server's connections share. Start from `Config::default()`, change what you need,
/// and put it in an `Arc`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// What HELLO_ACK calls this server.
    pub software: Software,
    /// What the server can grant. All that this crate implements.
    pub capabilities: Capabilities,
    /// The limits on AddOn messages.
    pub limits: Limits,
    /// The language of a player who wishes for none that is offered: `World.Language`. English.
    pub default_language: Language,
    /// The languages on offer, in the order in which clients list them. Include the default
    /// language if players may pick it. English alone.
    pub languages: Vec<Language>,
    /// Where texts come from. An empty catalogue.
    pub texts: Arc<dyn TextSource + Send + Sync>,
    /// The fingerprint to announce. None.
    pub tables_fingerprint: Option<Fingerprint>,
    /// SET_LANGUAGE for each connection. 20 at once and 2 a second.
    pub set_language_rate: Rate,
    /// TEXT_REQUEST for each connection. 500 at once and 150 a second.
    pub text_request_rate: Rate,
    /// Abuse is reported at a connection's first THROTTLED, and at each multiple of this. 50.
    pub abuse_report_interval: u64,
    /// The link's limits, which a [`PlainConnection`](super::PlainConnection) has no use for.
    pub link: link::Config,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            software: Software::default(),
            capabilities: Capabilities::default(),
            limits: Limits::default(),
            default_language: Language::ENGLISH,
            languages: vec![Language::ENGLISH],
            texts: Arc::new(Catalogue::new()),
            tables_fingerprint: None,
            set_language_rate: Rate { burst: 20, per_second: 2 },
            text_request_rate: Rate { burst: 500, per_second: 150 },
            abuse_report_interval: 50,
            link: link::Config::default(),
        }
    }
}

impl Config {
    /// The language applied for a wish (§6): itself if offered, else its base, else the default.
    pub(super) fn choose_language(&self, wish: Option<Language>) -> Language {
        let mut candidates = wish.into_iter().flat_map(|wish| [wish, wish.base()]);
        candidates
            .find(|language| self.languages.contains(language))
            .unwrap_or(self.default_language)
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
