//! What the functions of `C_ChatInfo` answer. The numbers are World of Warcraft's, not those of §7.

macro_rules! script_enum {
    ($(#[$doc:meta])* $type:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[must_use]
        pub enum $type {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $type {
            /// Every result, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its number in Lua.
            pub const fn code(self) -> u8 {
                self as u8
            }

            /// Its name in Lua.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant),)*
                }
            }
        }
    };
}

script_enum! {
    /// `Enum.SendAddonMessageResult`.
    SendResult {
        /// The message is queued.
        Success,
        /// The prefix is malformed, or starts with `AC.`.
        InvalidPrefix,
        /// The text is of the wrong type, or too long.
        InvalidMessage,
        /// The queue is full. This is the only result that is worth a retry.
        AddonMessageThrottle,
        /// No channel has that name.
        InvalidChatType,
        /// Never given: only the server knows, and it answers NOT_IN_GROUP.
        NotInGroup,
        /// A whisper has no target.
        TargetRequired,
        /// A message for a named channel names none.
        InvalidChannel,
        /// Never given.
        ChannelThrottle,
        /// This connection cannot carry AddOn messages.
        GeneralError,
        /// Never given: only the server knows, and it answers NOT_IN_GROUP.
        NotInGuild,
        /// Never given.
        AddOnMessageLockdown,
        /// No character can have the target's name.
        TargetOffline,
    }
}

script_enum! {
    /// `Enum.RegisterAddonMessagePrefixResult`.
    RegisterResult {
        /// The prefix is registered now.
        Success,
        /// It was already.
        DuplicatePrefix,
        /// It is malformed.
        InvalidPrefix,
        /// There is no room for another.
        MaxPrefixes,
    }
}

impl RegisterResult {
    /// Whether the prefix's messages will be delivered.
    pub const fn is_registered(self) -> bool {
        matches!(self, Self::Success | Self::DuplicatePrefix)
    }
}
