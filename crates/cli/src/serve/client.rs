//! The reading task: what a client's packets do.

use std::sync::Arc;

use anyhow::Result;
use archext::server::{DeliveryError, Event, Negotiated, Output, Reader, RelayRequest};
use archext::wire::Packet;
use tokio::io::AsyncRead;
use tracing::{debug, enabled, info, warn, Level};

use super::command::{Command, Refusal};
use super::outbox::Outbox;
use super::repeats::{Allowance, Topic};
use super::sandbox::Seat;
use super::stream::{read, take_turns};
use super::writing::Writing;
use super::Server;
use crate::control;
use crate::escape::Quoted;

/// The reading task's state. However the task ends, dropping this takes the character out of the
/// world and lets the writing task finish.
pub(super) struct Client<'a> {
    server: &'a Server,
    reader: Reader,
    outbox: Arc<Outbox>,
    seat: Seat,
    allowance: Allowance,
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        self.server.sandbox.lock().leave(&mut self.seat);
        self.outbox.close();
    }
}

impl<'a> Client<'a> {
    pub(super) fn new(server: &'a Server, reader: Reader, outbox: Arc<Outbox>) -> Self {
        let seat = Seat::new(Arc::clone(&outbox));
        Self { server, reader, outbox, seat, allowance: Allowance::default() }
    }

    /// Always ends in an error, of which [`archext::link::Error::Closed`] is the ordinary one.
    ///
    /// A failure to write ends it only where it waits for its own client, so a message that was
    /// accepted goes to all of its recipients.
    pub(super) async fn read_from(
        &mut self,
        mut socket: impl AsyncRead + Unpin,
        writing: &mut Writing,
    ) -> Result<()> {
        loop {
            while let Some(output) = self.reader.poll_output()? {
                match output {
                    Output::Reply(reply) => self.outbox.send_reply(reply),
                    Output::Event(Event::Relay(request)) => self.relay(request).await,
                    Output::Event(Event::GamePacket(packet))
                        if packet.packet_type() == control::PACKET_TYPE =>
                    {
                        let answer = self.answer(&packet);
                        writing.unless_failed(self.outbox.send_game_packet(answer)).await??;
                    }
                    Output::Event(event) => self.handle(event),
                }
            }
            if !self.reader.wants_input() {
                writing.unless_failed(self.outbox.wait_for_room()).await?;
                continue;
            }
            self.outbox.flush();
            let take = |bytes: &[u8]| match bytes {
                [] => self.reader.handle_eof(),
                bytes => self.reader.handle_input(self.server.now(), bytes),
            };
            let len = writing.unless_failed(read(&mut socket, take)).await??;
            take_turns(len).await;
        }
    }

    fn handle(&mut self, event: Event) {
        let (server, peer) = (self.server, self.outbox.peer);
        match event {
            Event::Negotiated(negotiated) => self.agree(&negotiated),
            Event::SaveLanguage(wish) => server.sandbox.lock().save_language(&self.seat, wish),
            Event::Abuse(abuse) if self.may_log(Topic::Abuse) => warn!(%peer, "abuse: {abuse}"),
            Event::Ignored(reason) => server.log_ignored(&mut self.allowance, peer, reason),
            Event::GamePacket(packet) => {
                let reason = format!("the sandbox has no type {:#04X}", packet.packet_type());
                server.log_ignored(&mut self.allowance, peer, reason);
            }
            _ => {}
        }
    }

    fn agree(&mut self, Negotiated { software, version, capabilities, .. }: &Negotiated) {
        self.server.sandbox.lock().update_grant(&self.seat, self.reader.session());
        if self.may_log(Topic::Agreement) {
            let (peer, language) = (self.outbox.peer, self.reader.session().language());
            let software = Quoted(software.as_str().as_bytes());
            info!(%peer, %software, %version, %capabilities, %language, "agreed");
        }
    }

    async fn relay(&mut self, request: RelayRequest) {
        let (session, mut recipients) = (self.reader.session_mut(), Vec::new());
        let routed =
            self.server.sandbox.lock().route(&self.seat, session, request, &mut recipients);
        let Some(delivery) = routed else { return };
        for recipient in recipients {
            let Err(drops @ DeliveryError::Dropped { total }) = recipient.deliver(&delivery).await
            else {
                continue;
            };
            if total.is_power_of_two() && self.server.repeats.admit(Topic::Drop) {
                warn!(peer = %recipient.peer(), "{drops}");
            }
        }
    }

    fn answer(&mut self, packet: &Packet) -> Packet {
        let outcome = self.execute(packet);
        // What entering the world has to say comes before the `ok`.
        while let Some(reply) = self.reader.poll_reply() {
            self.outbox.send_reply(reply);
        }
        match outcome {
            Ok(value) if value.is_empty() => control::to_packet("ok"),
            Ok(value) => control::to_packet(&format!("ok {value}")),
            Err(Refusal(reason)) => control::to_packet(&format!("error {reason}")),
        }
    }

    fn execute(&mut self, packet: &Packet) -> Result<String, Refusal> {
        let command = Command::parse(control::to_text(packet)?)?;
        let session = self.reader.session_mut();
        let outcome = self.server.sandbox.lock().execute(&mut self.seat, session, command);
        if enabled!(Level::DEBUG) && self.may_log(Topic::Command) {
            debug!(peer = %self.outbox.peer, ?command, ?outcome, "control packet");
        }
        outcome
    }

    fn may_log(&mut self, topic: Topic) -> bool {
        self.server.repeats.admit_from(&mut self.allowance, topic)
    }
}
