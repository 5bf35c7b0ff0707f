//! What a client makes of the server's packets.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use super::extended::Extended;
use super::session::{failures, Phase};
use super::{AddonMessage, Agreement, Cause, Config, Event, Failure, Request, Session, Texts};
use crate::extension::Flow;
use crate::wire::{texts, DecodeError, Field, Message, Packet};
use crate::{
    Bytes, Capabilities, Channel, Ignored, Language, Name, Prefix, ResultCode, TextKind, Time,
};

impl Session {
    pub(super) fn handle_packet(&mut self, arrival: Time, packet: Packet) {
        if packet.packet_type() != Packet::EXTENSION {
            self.events.push_back(Event::GamePacket(packet));
        } else if let Err(reason) = self.handle_message(arrival, &packet) {
            self.events.push_back(Event::Ignored(reason));
        }
    }

    fn handle_message(&mut self, arrival: Time, packet: &Packet) -> Result<(), Ignored> {
        let phase = self.current.as_mut().map(|current| &mut current.phase);
        let event = match (phase, Message::decode(packet)) {
            (Some(Phase::Negotiated(extended)), Err(DecodeError::UnknownOperation(code))) => {
                extended.interpret_own(&self.config, code, packet)?
            }
            (_, Err(error)) => return Err(error.into()),
            (
                _,
                Ok(
                    message @ (Message::Hello { .. }
                    | Message::AddonSend { .. }
                    | Message::SetLanguage { .. }
                    | Message::TextRequest { .. }),
                ),
            ) => return Err(Ignored::WrongSide(message.name())),
            (Some(Phase::Negotiated(_)), Ok(Message::Result { request_id, result })) => {
                return self.handle_result(arrival, request_id, ResultCode(result));
            }
            (Some(Phase::Negotiated(extended)), Ok(message)) => {
                extended.interpret(&self.config, message)?
            }
            (Some(phase @ Phase::Waiting(_)), Ok(message)) => {
                let agreement = Agreement::from_ack(&self.config, message, packet);
                let agreement = agreement.ok_or(Ignored::NotNegotiated(message.name()))?;
                let extended = Extended::new(&self.config, agreement);
                let event = Event::Negotiated(extended.agreement.clone());
                *phase = Phase::Negotiated(Box::new(extended));
                event
            }
            (_, Ok(message)) => return Err(Ignored::NotNegotiated(message.name())),
        };
        self.events.push_back(event);
        Ok(())
    }

    fn handle_result(&mut self, arrival: Time, id: u32, code: ResultCode) -> Result<(), Ignored> {
        if code == ResultCode::OK {
            return Err(Ignored::Invalid(Field::Result));
        }
        let Some(current) = &mut self.current else { return Ok(()) };
        let now = current.clock.tick_forward(arrival);
        let Some(extended) = current.extended_mut() else { return Ok(()) };
        let (id, request) = match id {
            0 => (None, None),
            _ => Some(extended.ledger.settle(id).ok_or(Ignored::Unawaited(id))?).unzip(),
        };
        self.events.push_back(Event::Failed(Failure { id, request, cause: Cause::Refused(code) }));

        // With no id it can only be for an AddOn message, the one request of version 1.0.
        let outbox = match request {
            Some(request) => extended.outbox_of(request),
            None => Some(&mut extended.messages),
        };
        let Some(outbox) = outbox else { return Ok(()) };
        // A RESULT proves that its request was written, and so it must not fail a second time.
        if outbox.unwritten().is_some_and(|(unwritten, _)| Some(unwritten) == id) {
            outbox.confirm(now);
            self.sent_messages += u64::from(matches!(request, Some(Request::Message(_))));
        }
        if code == ResultCode::THROTTLED && !outbox.throttle(now) {
            self.events.extend(failures(outbox.take_queued(), Cause::RateExhausted));
        }
        Ok(())
    }
}

impl Extended {
    fn interpret(&mut self, config: &Config, message: Message<'_>) -> Result<Event, Ignored> {
        let language_in =
            |code| Language::from_bytes(code).map_err(|_| Ignored::Invalid(Field::Language));
        let name_in = |bytes, field| Name::optional(bytes).map_err(|_| Ignored::Invalid(field));
        match message {
            Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload }
                if self.grants(Capabilities::ADDON_MSG) =>
            {
                if payload.len() > self.longest_incoming.into() {
                    return Err(Ignored::Invalid(Field::Payload));
                }
                Ok(Event::Message(AddonMessage {
                    prefix: Prefix::from_bytes(prefix)
                        .map_err(|_| Ignored::Invalid(Field::Prefix))?,
                    channel: Channel::from_code(channel).ok_or(Ignored::Invalid(Field::Channel))?,
                    sender: name_in(sender_name, Field::SenderName)?,
                    sender_cid,
                    target: name_in(target, Field::Target)?,
                    // Copied, since an AddOn may keep it, and the packet can be far larger.
                    payload: Bytes::copy_from_slice(payload).into(),
                }))
            }
            Message::LanguageAck { request_id, language, languages }
                if self.grants(Capabilities::LANGUAGE) =>
            {
                let (language, languages) =
                    (language_in(language)?, Language::parse_list(languages));
                // However late it is, the server applies this language from now on.
                let id = match self.ledger.awaiting(request_id) {
                    Some(Request::Language(_)) => self.ledger.settle(request_id).map(|(id, _)| id),
                    _ => None,
                };
                self.agreement.language = Some(language);
                self.agreement.languages.clone_from(&languages);
                Ok(Event::LanguageChanged { id, language, languages })
            }
            Message::TextReply { request_id, language, text_kind, texts }
                if self.grants(Capabilities::LANGUAGE) =>
            {
                let awaited = match self.ledger.awaiting(request_id) {
                    Some(Request::Texts(kind)) => Some(kind),
                    _ if request_id == 0 => None,
                    _ => return Err(Ignored::Unawaited(request_id)),
                };
                let kind = TextKind::find(text_kind, awaited.as_slice())
                    .or_else(|| TextKind::find(text_kind, &config.text_kinds))
                    .ok_or(Ignored::Invalid(Field::TextKind))?;
                let (language, texts) = (language_in(language)?, owned_texts(texts)?);
                let id = self.ledger.settle(request_id).map(|(id, _)| id);
                Ok(Event::Texts(Texts { id, language, kind, texts }))
            }
            Message::HelloAck { .. } => Err(Ignored::Repeated(message.name())),
            _ => Err(Ignored::NotGranted(message.name())),
        }
    }

    /// Takes a packet whose operation is not of §3.
    fn interpret_own(
        &mut self,
        config: &Config,
        code: u8,
        packet: &Packet,
    ) -> Result<Event, Ignored> {
        let named = config.own.operation(code).ok_or(DecodeError::UnknownOperation(code))?;
        if named.code == code && named.flow != Flow::Push {
            return Err(Ignored::WrongSide(named.name()));
        }
        let request_id = packet.request_id();
        let operation = match self.ledger.awaiting(request_id) {
            Some(Request::Own(asked)) if asked.answer() == Some(code) => asked,
            // A late answer that is also a push still tells how things stand, as LANGUAGE_ACK does.
            _ if named.flow == Flow::Push => named,
            _ => return Err(Ignored::Unawaited(request_id)),
        };
        let capability = self.own.owner(operation).ok_or(Ignored::NotGranted(operation.name()))?;
        capability.check_len(packet).map_err(|_| Ignored::TooLong(operation.name()))?;
        let (_, _, record) = capability.decode(packet)?;
        Ok(match operation.answer().and_then(|_| self.ledger.settle(request_id)) {
            Some((id, _)) => Event::Answered { id, operation, record },
            None => Event::Pushed { operation, record },
        })
    }
}

fn owned_texts(block: &[u8]) -> Result<Vec<(u32, String)>, Ignored> {
    let owned = |(id, text)| (id, String::from_utf8_lossy(text).into_owned());
    // No request has more ids, and a list of empty texts is far larger than its bytes.
    let texts: Vec<_> =
        texts::decode(block).flatten().take(texts::MAX_IDS + 1).map(owned).collect();
    (texts.len() <= texts::MAX_IDS).then_some(texts).ok_or(Ignored::Invalid(Field::Texts))
}
