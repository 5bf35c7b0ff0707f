use crate::wire::DecodeError;

/// Why a packet from the peer was skipped. The connection goes on; §3 asks for a line in the log.
///
/// It holds none of the peer's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ignored {
    /// A handshake packet has this unknown operation.
    #[error("handshake operation {0} is unknown")]
    UnknownHandshakeOperation(u8),
    /// A 0xAC packet is malformed, or has an unknown operation.
    #[error(transparent)]
    Undecodable(#[from] DecodeError),
    /// The named operation is one that this side sends.
    #[error("{0} is meant for the other side")]
    WrongSide(&'static str),
    /// The named operation came before the negotiation, or to a client in classic mode.
    #[error("{0} came on a connection that has not negotiated")]
    NotNegotiated(&'static str),
    /// HELLO or HELLO_ACK came a second time.
    #[error("{0} came a second time")]
    Repeated(&'static str),
    /// The named operation needs a capability that was not granted.
    #[error("{0} needs a capability that was not granted")]
    NotGranted(&'static str),
    /// ADDON_SEND came from a player who is not in the world.
    #[error("ADDON_SEND came from outside the world, before `enter_world`")]
    NotInWorld,
    /// The host gave `relay` a request of another connection or of a character that has left, or
    /// a sender that does not play on this connection.
    #[error(
        "ADDON_SEND was not relayed, since it is not from this connection's present character"
    )]
    WrongSender,
    /// A game packet of this type came in clear before the client's first encrypted frame.
    #[error("a game packet of type {0:#04X} came in clear, before the client began to encrypt")]
    ClearPacket(u8),
    /// The server answered a request that has had its outcome already, or was never made.
    #[error("the server answered request {0}, which is not waiting for an answer")]
    Unawaited(u32),
    /// A message of a host's own capability is longer than that capability allows.
    #[error("{0} is longer than its capability allows")]
    TooLong(&'static str),
    /// The server sent a value that it may not.
    #[error("field `{}` has a value that is not allowed", .0.name())]
    Invalid(crate::wire::Field),
}
