use core::time::Duration;

use super::{frame, CipherPath, Direction};
use crate::wire::Message;

/// The link's limits. Start from `Config::default()` and change what you need.
///
/// Waiting output has three budgets, so that no kind of traffic starves another. A packet is
/// admitted, whatever its size, while its own budget is not yet exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How long the handshake may take. Default: 10 s.
    pub handshake_timeout: Duration,
    /// The largest frame before the handshake is complete. Default: 256 bytes.
    pub max_handshake_frame: usize,
    /// The largest frame that a client sends and a server takes. Default: 64 KiB.
    pub max_frame_to_server: usize,
    /// The largest frame that a client takes, and that a server's game packets may need. Replies
    /// are never refused, so lower it only if texts are short. Default: 8 MiB, which holds any
    /// TEXT_REPLY.
    pub max_frame_to_client: usize,
    /// Whether game packets pass that come in clear after the handshake. Default: they do not.
    pub allow_clear_game_packets: bool,
    /// The bytes of waiting game packets past which sending one is an error. Default: 1 MiB.
    pub game_budget: usize,
    /// The bytes of waiting replies past which a server stops reading that connection.
    /// Default: 256 KiB.
    pub reply_budget: usize,
    /// How much input is still taken, beyond one whole frame, from a host that reads on although
    /// `wants_input` is `false`. Default: 1 MiB.
    pub max_paused_input: usize,
    /// The bytes of waiting AddOn deliveries past which a server drops further ones.
    /// Default: 256 KiB.
    pub delivery_budget: usize,
    /// How long a client whose socket is full may draw on a [`Reserve`](crate::server::Reserve)
    /// before it counts as stalled. Default: 5 s.
    pub lag_timeout: Duration,
    /// How long a server's connection that is ending waits for a socket that takes none of its last
    /// output. Default: 10 s.
    pub close_timeout: Duration,
    /// Which code the `fast-cipher` feature runs. Default: the fastest.
    pub cipher_path: CipherPath,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            handshake_timeout: Duration::from_secs(10),
            max_handshake_frame: 256,
            max_frame_to_server: 64 << 10,
            max_frame_to_client: 8 << 20,
            allow_clear_game_packets: false,
            game_budget: 1 << 20,
            reply_budget: 256 << 10,
            max_paused_input: 1 << 20,
            delivery_budget: 256 << 10,
            lag_timeout: Duration::from_secs(5),
            close_timeout: Duration::from_secs(10),
            cipher_path: CipherPath::default(),
        }
    }
}

impl Config {
    pub(super) fn max_frame(&self, direction: Direction) -> usize {
        let configured = match direction {
            Direction::ToServer => self.max_frame_to_server,
            Direction::ToClient => self.max_frame_to_client,
        };
        // A frame's size field has 32 bits.
        configured.min(u32::MAX as usize)
    }

    /// The longest payload that fits a frame to the server, whatever else its ADDON_SEND holds.
    pub(crate) fn longest_payload(&self) -> u16 {
        let (prefix, target) = (&[0; 16], &[0; 48]);
        let payload = &[0];
        let fullest = Message::AddonSend { request_id: 1, prefix, channel: 1, target, payload };
        let others = fullest.to_packet().as_bytes().len() - payload.len();
        self.longest_packet(Direction::ToServer)
            .saturating_sub(others)
            .try_into()
            .unwrap_or(u16::MAX)
    }

    /// The most bytes that a packet may have.
    pub(crate) fn longest_packet(&self, direction: Direction) -> usize {
        frame::longest_packet(self.max_frame(direction))
    }
}
