//! What one client's events do.

use std::sync::Arc;

use archext::server::{Event, Negotiated};
use archext::wire::Packet;
use archext_net::server::{Connection, End};
use tracing::{debug, enabled, info, warn, Level};

use super::command::{Command, Refusal};
use super::peer::Peer;
use super::repeats::{Allowance, Topic};
use super::sandbox::Seat;
use super::Shared;
use crate::control;
use crate::escape::Quoted;

pub(super) struct Client {
    shared: Arc<Shared>,
    connection: Connection,
    peer: Peer,
    seat: Seat,
    allowance: Allowance,
}

impl Client {
    pub(super) fn new(shared: Arc<Shared>, connection: Connection, peer: Peer) -> Self {
        Self { shared, connection, peer, seat: Seat::default(), allowance: Allowance::default() }
    }

    pub(super) async fn attend(&mut self) {
        if self.shared.repeats.admit(Topic::Connection) {
            info!(peer = %self.peer, "connected");
        }
        let end = loop {
            match self.connection.next_event().await {
                Ok(event) => self.handle(event),
                Err(end) => break end,
            }
        };
        self.shared.sandbox.lock().leave(&mut self.seat);
        log_end(&self.shared, self.peer, &end);
    }

    fn handle(&mut self, event: Event) {
        let peer = self.peer;
        match event {
            Event::Relay(request) => {
                self.shared.sandbox.lock().relay(&self.seat, &mut self.connection, request);
            }
            Event::GamePacket(packet) if packet.packet_type() == control::PACKET_TYPE => {
                let answer = self.answer(&packet);
                if let Err(cause) = self.connection.handle().send(answer) {
                    warn!(%peer, "cannot answer a control packet: {cause}");
                }
            }
            Event::GamePacket(packet) if self.may_log(Topic::Ignored) => {
                info!(%peer, "ignored a packet: the sandbox has no type {:#04X}", packet.packet_type());
            }
            Event::Negotiated(Negotiated { software, version, capabilities, .. })
                if self.may_log(Topic::Agreement) =>
            {
                let language = self.connection.session().language();
                let software = Quoted(software.as_str().as_bytes());
                info!(%peer, %software, %version, %capabilities, %language, "agreed");
            }
            Event::SaveLanguage(wish) => self.shared.sandbox.lock().save_language(&self.seat, wish),
            Event::Abuse(abuse) if self.may_log(Topic::Abuse) => warn!(%peer, "abuse: {abuse}"),
            Event::DeliveriesDropped(count) if self.may_log(Topic::Drop) => {
                warn!(%peer, "the client reads too slowly; {count} AddOn messages for it were dropped");
            }
            Event::Ignored(reason) if self.may_log(Topic::Ignored) => {
                info!(%peer, "ignored a packet: {reason}");
            }
            _ => {}
        }
    }

    fn answer(&mut self, packet: &Packet) -> Packet {
        match self.execute(packet) {
            Ok(value) if value.is_empty() => control::to_packet("ok"),
            Ok(value) => control::to_packet(&format!("ok {value}")),
            Err(Refusal(reason)) => control::to_packet(&format!("error {reason}")),
        }
    }

    fn execute(&mut self, packet: &Packet) -> Result<String, Refusal> {
        let command = Command::parse(control::to_text(packet)?)?;
        let outcome =
            self.shared.sandbox.lock().execute(&mut self.seat, &mut self.connection, command);
        if enabled!(Level::DEBUG) && self.may_log(Topic::Command) {
            debug!(peer = %self.peer, ?command, ?outcome, "control packet");
        }
        outcome
    }

    fn may_log(&mut self, topic: Topic) -> bool {
        self.shared.repeats.admit_from(&mut self.allowance, topic)
    }
}

pub(super) fn log_end(shared: &Shared, peer: Peer, end: &End) {
    let is_ordinary = matches!(end, End::Closed);
    if is_ordinary && shared.repeats.admit(Topic::Connection) {
        info!(%peer, "closed");
    } else if !is_ordinary && shared.repeats.admit(Topic::Fault) {
        warn!(%peer, "closed: {end}");
    }
}
