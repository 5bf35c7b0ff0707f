use core::fmt;

use super::handshake::unwrap_key;
use super::inbox::Arrived;
use super::{Cipher, Config, Direction, Error, Receiver, Step};
use crate::wire::Packet;

/// Reads both directions of a captured connection, with the keys that its handshake gives away.
///
/// It checks framing but not the order of things, so that a peer's mistakes can be seen. Give it
/// the bytes in the order in which they were captured, and poll after each piece.
pub struct Tap {
    config: Config,
    to_server: Receiver,
    to_client: Receiver,
}

/// One packet of a captured connection.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tapped {
    /// The packet, in plain.
    pub packet: Packet,
    /// Whether it travelled encrypted.
    pub encrypted: bool,
    /// Which step of the handshake it is, if any.
    pub step: Option<Step>,
}

impl Tap {
    /// A tap at the first byte of a connection, with the frame limits of `config`.
    pub fn new(config: &Config) -> Self {
        Self {
            config: *config,
            to_server: Receiver::new(Direction::ToServer, config),
            to_client: Receiver::new(Direction::ToClient, config),
        }
    }

    /// Takes captured bytes, split anywhere.
    pub fn handle_input(&mut self, direction: Direction, bytes: &[u8]) {
        self.receiver(direction).handle_input(bytes);
    }

    /// The capture has ended. Each direction ends in [`Error::Closed`], unless it was cut short.
    pub fn handle_eof(&mut self) {
        self.to_server.handle_eof();
        self.to_client.handle_eof();
    }

    /// The next whole packet in one direction.
    ///
    /// # Errors
    /// That direction cannot be read any further.
    pub fn poll_packet(&mut self, direction: Direction) -> Result<Option<Tapped>, Error> {
        let limit = self.config.max_frame(direction);
        let Some(Arrived { packet, encrypted }) = self.receiver(direction).next(limit)? else {
            return Ok(None);
        };
        let step =
            self.learn(direction, &packet).map_err(|error| self.receiver(direction).fail(error))?;
        Ok(Some(Tapped { packet, encrypted, step }))
    }

    fn learn(&mut self, direction: Direction, packet: &Packet) -> Result<Option<Step>, Error> {
        let Some((step, block)) = Step::decode(packet)? else { return Ok(None) };
        let path = self.config.cipher_path;
        match (direction, step, &self.to_client.cipher, &self.to_server.cipher) {
            (Direction::ToClient, Step::PublicKey, None, _) => {
                self.to_client.cipher = Some(Cipher::new(block, path)?);
            }
            (Direction::ToServer, Step::PrivateKey, Some(server), None) => {
                self.to_server.cipher = Some(unwrap_key(block, server, path)?);
            }
            _ => {}
        }
        Ok(Some(step))
    }

    fn receiver(&mut self, direction: Direction) -> &mut Receiver {
        match direction {
            Direction::ToServer => &mut self.to_server,
            Direction::ToClient => &mut self.to_client,
        }
    }
}

impl fmt::Debug for Tap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tap").finish_non_exhaustive()
    }
}
