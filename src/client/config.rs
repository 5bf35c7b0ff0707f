use alloc::vec::Vec;
use core::time::Duration;

use crate::extension::{Capability, Declared, InvalidDeclaration};
use crate::{link, Capabilities, Fingerprint, Language, Rate, Software, TextKind};

/// A client's settings. Start from `Config::default()` and change what you need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Whether the client sends HELLO. If not, it is a classic client. Default: it does.
    pub extensions: bool,
    /// What HELLO calls this client. Default: this crate's name and version.
    pub software: Software,
    /// What to ask for. Default: all that this crate implements, and whatever is
    /// [declared](Self::declare).
    pub capabilities: Capabilities,
    /// The language wished for at first. Default: `None`, which is "automatic" and gets the
    /// account's language or the server's.
    pub language: Option<Language>,
    /// The kinds of text that AddOns may ask for by name besides those of §6. Default: none.
    pub text_kinds: Vec<TextKind>,
    /// The fingerprint of the client's own tables, to compare with the server's. Default: none.
    pub tables_fingerprint: Option<Fingerprint>,
    /// How long to wait for HELLO_ACK before falling back to classic mode. Default: 3 s.
    pub hello_timeout: Duration,
    /// How long a request that has an answer may go without one. Default: 10 s.
    pub answer_timeout: Duration,
    /// How much the network may bunch messages without one being THROTTLED. Default: 500 ms.
    pub jitter: Duration,
    /// How many AddOn messages may wait. When the queue is full, a prefix that has less than its
    /// share of it is still served, up to twice this number in all. Each rate limit of the host's
    /// own capabilities has a queue of this size too. Default: 256.
    pub message_queue: usize,
    /// How many text requests may wait. Default: 1,024.
    pub text_queue: usize,
    /// The pace of text requests. Default: 40 at once and 60 a second, which leaves room for other
    /// packets within the 150 a second that ArchCore takes.
    pub text_rate: Rate,
    /// How many messages are remembered after they went out, so that a RESULT can name one. A
    /// RESULT for an older one is [ignored](crate::Ignored::Unawaited). Default: 1,024.
    pub remembered_requests: usize,
    /// The link's limits. A [`PlainConnection`](super::PlainConnection) uses only `max_frame_to_server`.
    pub link: link::Config,
    pub(super) own: Declared,
}

impl Config {
    /// Asks for a capability of the host's own, which [`Session::request`](super::Session::request)
    /// can then use.
    ///
    /// # Errors
    /// It is malformed, or clashes with the protocol or with one that was declared before.
    pub fn declare(&mut self, capability: Capability) -> Result<(), InvalidDeclaration> {
        self.own.add(capability, &mut self.capabilities)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            extensions: true,
            software: Software::default(),
            capabilities: Capabilities::default(),
            language: None,
            text_kinds: Vec::new(),
            tables_fingerprint: None,
            hello_timeout: Duration::from_secs(3),
            answer_timeout: Duration::from_secs(10),
            jitter: Duration::from_millis(500),
            message_queue: 256,
            text_queue: 1024,
            text_rate: Rate { burst: 40, per_second: 60 },
            remembered_requests: 1024,
            link: link::Config::default(),
            own: Declared::default(),
        }
    }
}
