use core::time::Duration;

use crate::{link, Capabilities, Fingerprint, Language, Rate, Software};

/// A client's settings. Start from `Config::default()` and change what you need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// With this off the client sends no HELLO, and is a classic client. On.
    pub extensions: bool,
    /// What HELLO calls this client.
    pub software: Software,
    /// What to ask for. All that this crate implements.
    pub capabilities: Capabilities,
    /// The language wished for at first. `None`, for "automatic": the account's, or the server's.
    pub language: Option<Language>,
    /// The fingerprint of the client's own tables, to compare with the server's. None.
    pub tables_fingerprint: Option<Fingerprint>,
    /// How long to wait for HELLO_ACK before falling back to classic mode. 3 s.
    pub hello_timeout: Duration,
    /// How long a text request or a language change may go unanswered. 10 s.
    pub answer_timeout: Duration,
    /// How much the network may bunch messages without one being THROTTLED. 500 ms.
    pub jitter: Duration,
    /// How many AddOn messages may wait. 256.
    pub message_queue: usize,
    /// How many text requests may wait. 1,024.
    pub text_queue: usize,
    /// The pace of text requests. 100 at once and 100 a second.
    pub text_rate: Rate,
    /// How many requests are remembered after they went out, so that a RESULT can name one. 1,024.
    pub remembered_requests: usize,
    /// The link's limits. A [`PlainConnection`](super::PlainConnection) uses only `max_frame_to_server`.
    pub link: link::Config,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            extensions: true,
            software: Software::default(),
            capabilities: Capabilities::default(),
            language: None,
            tables_fingerprint: None,
            hello_timeout: Duration::from_secs(3),
            answer_timeout: Duration::from_secs(10),
            jitter: Duration::from_millis(500),
            message_queue: 256,
            text_queue: 1024,
            text_rate: Rate { burst: 100, per_second: 100 },
            remembered_requests: 1024,
            link: link::Config::default(),
        }
    }
}
