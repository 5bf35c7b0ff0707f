use core::time::Duration;

use super::{CipherPath, Direction};

/// The link's limits. Start from `Config::default()` and change what you need.
///
/// Waiting output has three budgets, so that no kind of traffic starves another. A packet is
/// admitted, whatever its size, while its own budget is not yet exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// How long the handshake may take. 10 s.
    pub handshake_timeout: Duration,
    /// The largest frame before the handshake is complete. 256 bytes.
    pub max_handshake_frame: usize,
    /// The largest frame that a client sends and a server takes. 64 KiB.
    pub max_frame_to_server: usize,
    /// The largest frame that a client takes, and that a server's game packets may need. 8 MiB,
    /// which holds any TEXT_REPLY: replies are never refused, so lower it only if texts are short.
    pub max_frame_to_client: usize,
    /// Lets game packets through that come in clear after the handshake; never 0xAC. Off.
    pub allow_clear_game_packets: bool,
    /// Waiting game packets, past which sending one is an error. 1 MiB.
    pub game_budget: usize,
    /// A server's waiting replies, past which it stops reading that connection. 256 KiB.
    pub reply_budget: usize,
    /// Input that a server still takes after it asked its host to stop reading. 1 MiB.
    pub max_paused_input: usize,
    /// A server's waiting AddOn deliveries, past which further ones are dropped. 256 KiB.
    pub delivery_budget: usize,
    /// Which code the `fast-cipher` feature runs.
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

    /// Whether a client may send a packet of this many bytes.
    pub(crate) fn fits_to_server(&self, packet_len: usize) -> bool {
        super::frame::len_for(packet_len) <= self.max_frame(Direction::ToServer)
    }
}
