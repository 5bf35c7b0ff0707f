use super::{InvalidKeyLength, Step};
use crate::wire::InvalidPacket;

/// Why a connection has ended. It comes after every packet that arrived before the fault, and
/// then again on each poll. Close the socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The ordinary end: the input ended between two frames, or the host called `finish`.
    #[error("the connection was closed")]
    Closed,
    /// The input ended within a frame.
    #[error("the connection was closed in the middle of a frame")]
    ClosedMidFrame,
    /// The handshake took too long.
    #[error("the handshake was not complete in time")]
    HandshakeTimeout,
    /// The host went on reading although `wants_input` was `false`, until too much had piled up.
    #[error("too much input has piled up; stop reading while `wants_input` is false")]
    NotReading,
    /// The host's screen gave [`Verdict::Close`](super::Verdict::Close).
    #[error("the host's screen has closed the connection")]
    Screened,
    /// The connection was ending, and its socket would not take the last output.
    #[error("the connection has ended, and the peer did not take its last output")]
    OutputAbandoned,
    /// The peer keeps sending packets that have no place in the handshake.
    #[error("too many packets were skipped during the handshake")]
    TooManySkipped,
    /// The peer is the older 32-bit game client.
    #[error("the peer is the older 32-bit ArchLord client, which is not supported")]
    LegacyClient,
    /// A frame starts with a byte that opens none.
    #[error("unknown guard byte {0:#04X}: the peer does not speak this protocol")]
    UnknownGuard(u8),
    /// A frame starts with the guard that this side itself sends.
    #[error("a frame has the other direction's guard: both ends play the same side")]
    WrongDirection,
    /// A frame's last byte does not match its first.
    #[error("a frame has the wrong closing byte")]
    WrongClosingByte,
    /// No frame can have the declared size.
    #[error("a frame declares the impossible size {0}")]
    ImpossibleSize(u32),
    /// The declared size is over the limit.
    #[error("a frame declares {size} bytes, over the limit of {limit}")]
    FrameTooLarge {
        /// What the frame declares.
        size: u32,
        /// The limit in force.
        limit: usize,
    },
    /// The keys differ, or the frame was damaged.
    #[error("a frame does not decrypt to a packet: {0}")]
    Undecryptable(InvalidPacket),
    /// A handshake packet ends within a field.
    #[error("a handshake packet is cut short")]
    HandshakeCutShort,
    /// A handshake step came out of order, or twice.
    #[error("handshake step {0} is out of order or repeated")]
    UnexpectedStep(Step),
    /// The peer's key cannot be used.
    #[error("the peer's key is unusable: {0}")]
    UnusableKey(#[from] InvalidKeyLength),
    /// The client's key is not whole cipher blocks.
    #[error("the client's key has {0} bytes, which is no multiple of 8")]
    RaggedKey(usize),
    /// An encrypted frame came before the keys were exchanged.
    #[error("an encrypted frame came before the keys were exchanged")]
    EncryptedTooEarly,
    /// Another packet came before COMPLETE.
    #[error("a packet of type {0:#04X} came before the handshake was complete")]
    PacketTooEarly(u8),
    /// A packet came in clear after COMPLETE.
    #[error("a packet of type {0:#04X} came in clear after the handshake")]
    ClearPacket(u8),
}

impl Error {
    /// Whether the input only ran out, between two frames or inside one. A host that knows why its
    /// socket ended can report that cause instead.
    pub fn is_eof(&self) -> bool {
        matches!(self, Self::Closed | Self::ClosedMidFrame)
    }
}

/// Why a packet was not queued. The connection is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The handshake is not complete, or the connection has ended.
    #[error("the connection is not open; send between the `Connected` event and its end")]
    NotOpen,
    /// Packets of this type are the machines' own.
    #[error("packets of type {0:#04X} are not game packets; the connection writes them itself")]
    ReservedType(u8),
    /// The peer would refuse the frame.
    #[error("the packet needs a frame of {size} bytes, over the peer's limit of {limit}")]
    TooLarge {
        /// The size of the frame.
        size: usize,
        /// The largest that the peer takes.
        limit: usize,
    },
    /// The budget for game packets is exceeded.
    #[error("too much output is waiting; write it out with `poll_transmit`, then send again")]
    Full,
}
