//! The handshake's order of steps, for both sides.
//!
//! It runs as soon as bytes arrive rather than when events are polled. No host can react to it,
//! and so a step that came in time counts however late the host polls.

use alloc::collections::VecDeque;

use super::handshake::unwrap_key;
use super::inbox::Arrived;
use super::{Cipher, Config, Direction, Error, Event, Key, Receiver, Setup, Step};
use crate::values::Timer;
use crate::Time;

/// How many packets a handshake may skip. Their reports wait until the host polls.
const MAX_SKIPPED: usize = 256;

#[derive(Debug)]
pub(super) struct Opening {
    /// `None` once the handshake is complete.
    awaited: Option<Step>,
    key: Key,
    config: Config,
    timer: Timer,
    skipped: VecDeque<Event>,
}

impl Opening {
    pub(super) fn new(outward: Direction, config: &Config, key: Key, now: Time) -> Self {
        let first = match outward {
            Direction::ToServer => Step::SetAlgo,
            Direction::ToClient => Step::Request,
        };
        let timer = Timer::started(now, config.handshake_timeout);
        Self { awaited: Some(first), key, config: *config, timer, skipped: VecDeque::new() }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.awaited.map(|_| self.timer.deadline())
    }

    pub(super) fn has_run_out(&mut self, now: Time) -> bool {
        self.awaited.is_some() && self.timer.has_run_out(now, self.config.handshake_timeout)
    }

    pub(super) fn poll_event(&mut self) -> Option<Event> {
        self.skipped.pop_front().or(self.awaited.is_none().then_some(Event::Connected))
    }

    /// Takes every step that has arrived. A fault is left in `receiver`, to be polled.
    pub(super) fn advance(
        &mut self,
        now: Time,
        receiver: &mut Receiver,
        mut sender: impl FnMut(Setup),
    ) {
        self.timer.tick(now);
        while let Some(awaited) = self.awaited {
            let Ok(Some(arrived)) = receiver.next(self.config.max_handshake_frame) else { return };
            match self.take_step(awaited, &arrived, receiver, &mut sender) {
                Ok(next) => self.awaited = next,
                Err(error) => _ = receiver.fail(error),
            }
        }
    }

    fn skip(&mut self, report: Event) -> Result<Option<Step>, Error> {
        if self.skipped.len() == MAX_SKIPPED {
            return Err(Error::TooManySkipped);
        }
        self.skipped.push_back(report);
        Ok(self.awaited)
    }

    /// Gives the step to wait for next.
    fn take_step(
        &mut self,
        awaited: Step,
        Arrived { packet, .. }: &Arrived,
        receiver: &mut Receiver,
        sender: &mut impl FnMut(Setup),
    ) -> Result<Option<Step>, Error> {
        let path = self.config.cipher_path;
        let own_cipher = || Cipher::new(self.key.as_bytes(), path);
        let Some((step, block)) = Step::decode(packet)? else {
            let report = receiver.skip_clear(packet);
            return self.skip(report.ok_or(Error::PacketTooEarly(packet.packet_type()))?);
        };
        match (awaited, step) {
            (_, Step::Unknown(code)) => self.skip(Event::UnknownOperation(code)),

            // The server. It expands no key until a client has answered, which a port scan never does.
            (Step::Request, Step::Request) => {
                sender(Setup::Clear(Step::SetAlgo.to_packet(&[])));
                sender(Setup::Clear(Step::PublicKey.to_packet(self.key.as_bytes())));
                Ok(Some(Step::PrivateKey))
            }
            (Step::PrivateKey, Step::PrivateKey) => {
                let own = own_cipher()?;
                receiver.cipher = Some(unwrap_key(block, &own, path)?);
                sender(Setup::Complete(own, Step::Complete.to_packet(&[])));
                Ok(None)
            }

            // The client. Some servers leave out SET_ALGO, and some send COMPLETE in clear.
            (Step::SetAlgo, Step::SetAlgo) => Ok(Some(Step::PublicKey)),
            (Step::SetAlgo | Step::PublicKey, Step::PublicKey) => {
                let server = Cipher::new(block, path)?;
                sender(Setup::Clear(Step::PrivateKey.to_packet(&self.key.wrapped(&server))));
                sender(Setup::Cipher(own_cipher()?));
                receiver.cipher = Some(server);
                Ok(Some(Step::Complete))
            }
            (Step::Complete, Step::Complete) => Ok(None),

            _ => Err(Error::UnexpectedStep(step)),
        }
    }
}
