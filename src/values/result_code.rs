use core::fmt;

/// Why the server refused a request (§7). A later version may add numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResultCode(pub u8);

macro_rules! result_codes {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        impl ResultCode {
            $($(#[$doc])* pub const $name: Self = Self($code);)*

            /// Every code of §7, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its name in §7, or `UNKNOWN`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                    _ => "UNKNOWN",
                }
            }
        }
    };
}

result_codes! {
    /// Reserved: success is not confirmed.
    OK = 0,
    /// The prefix is empty, too long or has a forbidden character.
    INVALID_PREFIX = 1,
    /// The payload is longer than `max_payload`.
    MESSAGE_TOO_LONG = 2,
    /// The rate limit was reached.
    THROTTLED = 3,
    /// The whisper's target is unknown or offline.
    TARGET_OFFLINE = 4,
    /// This server does not serve that channel, or texts.
    NOT_AVAILABLE = 5,
    /// The sender has no party, or no guild.
    NOT_IN_GROUP = 6,
    /// The prefix is reserved, or the sender has a chat ban.
    NOT_ALLOWED = 7,
    /// The whisper's target was not granted `addon-msg`.
    TARGET_NO_EXTENSION = 8,
    /// A language or text request is malformed, or `language` was not granted.
    INVALID_REQUEST = 9,
}

impl fmt::Display for ResultCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for ResultCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}({})", self.0)
    }
}
