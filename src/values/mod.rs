//! The protocol's small values. Each is valid by construction and knows nothing of packets.

mod bucket;
mod capability;
mod channel;
mod clock;
mod escaped;
mod fingerprint;
mod language;
mod limits;
mod name;
mod payload;
mod peer;
mod prefix;
mod result_code;
mod short;
mod text_kind;
mod time;
mod utf8;

pub(crate) use bucket::Bucket;
pub use capability::{Capabilities, InvalidCapabilities};
pub use channel::Channel;
pub(crate) use clock::{Clock, Timer};
pub use escaped::Escaped;
pub use fingerprint::{Fingerprint, InvalidFingerprint, Tables};
pub use language::{InvalidLanguage, Language};
pub use limits::{Limits, Rate};
pub use name::{InvalidName, Name};
pub use payload::Payload;
pub use peer::{Role, Software, Version};
pub use prefix::{InvalidPrefix, Prefix};
pub use result_code::ResultCode;
pub use text_kind::{TextKind, UnknownTextKind};
pub use time::Time;
pub(crate) use utf8::cut;
