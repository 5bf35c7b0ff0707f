//! The handshake's order of steps, for both sides.
//!
//! It runs as soon as bytes arrive rather than when events are polled. No host can react to it,
//! and so a step that came in time counts however late the host polls.

use alloc::collections::VecDeque;

use super::handshake::unwrap_key;
use super::inbox::Arrived;
use super::{Cipher, Config, Error, Event, Key, Outgoing, Receiver, Sender, Step};
use crate::Time;

#[derive(Debug)]
pub(super) struct Opening {
    /// `None` once the handshake is complete.
    awaited: Option<Step>,
    key: Key,
    config: Config,
    deadline: Time,
    unknown_operations: VecDeque<u8>,
}

impl Opening {
    pub(super) fn new(awaited: Step, config: &Config, key: Key, now: Time) -> Self {
        Self {
            awaited: Some(awaited),
            key,
            config: *config,
            deadline: now.first_after(config.handshake_timeout),
            unknown_operations: VecDeque::new(),
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.awaited.map(|_| self.deadline)
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        let unknown = self.unknown_operations.pop_front().map(Event::UnknownOperation);
        unknown.or(self.awaited.is_none().then_some(Event::Connected))
    }

    /// Takes every step that has arrived. A fault is left in `receiver`, to be polled.
    pub(super) fn advance(&mut self, receiver: &mut Receiver, sender: &mut Sender) {
        while let Some(awaited) = self.awaited {
            let Ok(Some(arrived)) = receiver.next(self.config.max_handshake_frame) else { return };
            match self.take_step(awaited, &arrived, receiver, sender) {
                Ok(next) => self.awaited = next,
                Err(error) => _ = receiver.fail(error),
            }
        }
    }

    /// Gives the step to wait for next.
    fn take_step(
        &mut self,
        awaited: Step,
        Arrived { packet, .. }: &Arrived,
        receiver: &mut Receiver,
        sender: &mut Sender,
    ) -> Result<Option<Step>, Error> {
        let path = self.config.cipher_path;
        let own_cipher = || Cipher::new(self.key.as_bytes(), path);
        let (step, block) =
            Step::decode(packet)?.ok_or(Error::PacketTooEarly(packet.packet_type()))?;
        match (awaited, step) {
            (_, Step::Unknown(code)) => {
                self.unknown_operations.push_back(code);
                Ok(Some(awaited))
            }

            // The server. It expands no key until a client has answered, which a port scan never does.
            (Step::Request, Step::Request) => {
                sender.push_clear(&Step::SetAlgo.to_packet(&[]));
                sender.push_clear(&Step::PublicKey.to_packet(self.key.as_bytes()));
                Ok(Some(Step::PrivateKey))
            }
            (Step::PrivateKey, Step::PrivateKey) => {
                let own = own_cipher()?;
                receiver.cipher = Some(unwrap_key(block, &own, path)?);
                sender.cipher = Some(own);
                sender.push(Outgoing::Reply(Step::Complete.to_packet(&[])));
                Ok(None)
            }

            // The client. Some servers leave out SET_ALGO, and some send COMPLETE in clear.
            (Step::SetAlgo, Step::SetAlgo) => Ok(Some(Step::PublicKey)),
            (Step::SetAlgo | Step::PublicKey, Step::PublicKey) => {
                let server = Cipher::new(block, path)?;
                sender.push_clear(&Step::PrivateKey.to_packet(&self.key.wrapped(&server)));
                sender.cipher = Some(own_cipher()?);
                receiver.cipher = Some(server);
                Ok(Some(Step::Complete))
            }
            (Step::Complete, Step::Complete) => Ok(None),

            _ => Err(Error::UnexpectedStep(step)),
        }
    }
}
