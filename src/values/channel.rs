use core::fmt;

/// Who an AddOn message is for (§5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Channel {
    /// One character, by name.
    Whisper = 1,
    /// Everyone within the view radius, the sender included.
    Say = 2,
    /// The sender's party, the sender included.
    Party = 3,
    /// The sender's guild, the sender included.
    Guild = 4,
    /// Reserved.
    Raid = 5,
    /// Reserved for named channels.
    Named = 6,
    /// Reserved for messages to the server itself.
    Server = 7,
}

impl Channel {
    /// Every channel, in the order of their numbers.
    pub const ALL: &[Self] = &[
        Self::Whisper,
        Self::Say,
        Self::Party,
        Self::Guild,
        Self::Raid,
        Self::Named,
        Self::Server,
    ];

    /// The channel with this number on the wire.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|channel| channel.code() == code)
    }

    /// Its number on the wire.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// Its name in §5 and in Lua, such as `WHISPER`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Whisper => "WHISPER",
            Self::Say => "SAY",
            Self::Party => "PARTY",
            Self::Guild => "GUILD",
            Self::Raid => "RAID",
            Self::Named => "CHANNEL",
            Self::Server => "SERVER",
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
