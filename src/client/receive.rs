//! What a client makes of the server's packets.

use alloc::boxed::Box;
use alloc::string::String;

use super::ledger::Ledger;
use super::outbox::Outbox;
use super::session::{failures, Extended, State};
use super::{AddonMessage, Agreement, Cause, Event, Failure, Request, RequestId, Session, Texts};
use crate::values::Bucket;
use crate::wire::{texts, Field, Message, Packet};
use crate::{
    Bytes, Capabilities, Channel, Ignored, Language, Name, Prefix, ResultCode, TextKind, Time,
};

impl Session {
    /// `now` is when it arrived.
    pub(super) fn handle_packet(&mut self, now: Time, packet: Packet) {
        self.handle_timeout(now);
        if packet.packet_type() != Packet::EXTENSION {
            self.events.push_back(Event::GamePacket(packet));
        } else if let Err(reason) = self.handle_message(now, &packet) {
            self.events.push_back(Event::Ignored(reason));
        }
    }

    fn handle_message(&mut self, now: Time, packet: &Packet) -> Result<(), Ignored> {
        let message = Message::decode(packet)?;
        let event = match (&mut self.state, message) {
            (
                _,
                Message::Hello { .. }
                | Message::AddonSend { .. }
                | Message::SetLanguage { .. }
                | Message::TextRequest { .. },
            ) => return Err(Ignored::WrongSide(message.name())),
            (State::Negotiated(_), Message::Result { request_id, result }) => {
                return self.handle_result(
                    now,
                    RequestId::from_wire(request_id),
                    ResultCode(result),
                );
            }
            (State::Negotiated(extended), _) => extended.interpret(message)?,
            (State::Waiting { hello: None, .. }, _) => self.negotiate(message)?,
            _ => return Err(Ignored::NotNegotiated(message.name())),
        };
        self.events.push_back(event);
        Ok(())
    }

    fn negotiate(&mut self, message: Message<'_>) -> Result<Event, Ignored> {
        let config = &self.config;
        let agreement =
            Agreement::from_ack(config, message).ok_or(Ignored::NotNegotiated(message.name()))?;
        let paced = Bucket::staying_under(agreement.limits.rate, config.jitter);
        self.state = State::Negotiated(Box::new(Extended {
            agreement: agreement.clone(),
            messages: Outbox::new(paced, config.message_queue),
            texts: Outbox::new(Bucket::new(config.text_rate), config.text_queue),
            ledger: Ledger::new(config.remembered_requests),
        }));
        Ok(Event::Negotiated(agreement))
    }

    fn handle_result(
        &mut self,
        now: Time,
        id: Option<RequestId>,
        code: ResultCode,
    ) -> Result<(), Ignored> {
        if code == ResultCode::OK {
            return Err(Ignored::Invalid(Field::Result));
        }
        if id.zip(self.extended()).is_some_and(|(id, extended)| extended.messages.is_unwritten(id))
        {
            self.confirm_written(now);
        }
        let State::Negotiated(extended) = &mut self.state else { return Ok(()) };
        let request = id.and_then(|id| extended.ledger.refuse(id));
        self.events.push_back(Event::Failed(Failure { id, request, cause: Cause::Refused(code) }));

        let outbox = match request {
            Some(Request::Message(_)) | None => &mut extended.messages,
            Some(Request::Texts(_)) => &mut extended.texts,
            Some(Request::Language(_)) => return Ok(()),
        };
        if code == ResultCode::THROTTLED && !outbox.throttle(now) {
            self.events.extend(failures(outbox.take_queued(), Cause::RateExhausted));
        }
        Ok(())
    }
}

impl Extended {
    fn interpret(&mut self, message: Message<'_>) -> Result<Event, Ignored> {
        let language_in =
            |code| Language::from_bytes(code).map_err(|_| Ignored::Invalid(Field::Language));
        match message {
            Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload }
                if self.grants(Capabilities::ADDON_MSG) =>
            {
                Ok(Event::Message(AddonMessage {
                    prefix: Prefix::from_bytes(prefix)
                        .map_err(|_| Ignored::Invalid(Field::Prefix))?,
                    channel: Channel::from_code(channel).ok_or(Ignored::Invalid(Field::Channel))?,
                    sender: optional_name(sender_name, Field::SenderName)?,
                    sender_cid,
                    target: optional_name(target, Field::Target)?,
                    // Copied, since an AddOn may keep it, and the packet can be far larger.
                    payload: Bytes::copy_from_slice(payload).into(),
                }))
            }
            Message::LanguageAck { request_id, language, languages }
                if self.grants(Capabilities::LANGUAGE) =>
            {
                let (language, languages) =
                    (language_in(language)?, Language::parse_list(languages));
                self.settle(request_id, |request| matches!(request, Request::Language(_)));
                self.agreement.language = Some(language);
                self.agreement.languages.clone_from(&languages);
                Ok(Event::LanguageChanged { language, languages })
            }
            Message::TextReply { request_id, language, text_kind, texts }
                if self.grants(Capabilities::LANGUAGE) =>
            {
                let kind = TextKind::from_bytes(text_kind)
                    .map_err(|_| Ignored::Invalid(Field::TextKind))?;
                let language = language_in(language)?;
                // No request has more ids, and a list of empty texts is far larger than its bytes.
                if texts::decode(texts).nth(texts::MAX_IDS).is_some() {
                    return Err(Ignored::Invalid(Field::Texts));
                }
                let owned = |(id, text)| (id, String::from_utf8_lossy(text).into_owned());
                let texts = texts::decode(texts).flatten().map(owned).collect();
                let id = self.settle(request_id, |request| matches!(request, Request::Texts(_)));
                Ok(Event::Texts(Texts { id, language, kind, texts }))
            }
            Message::HelloAck { .. } => Err(Ignored::Repeated(message.name())),
            _ => Err(Ignored::NotGranted(message.name())),
        }
    }

    fn settle(&mut self, request_id: u32, answers: fn(Request) -> bool) -> Option<RequestId> {
        RequestId::from_wire(request_id).inspect(|&id| _ = self.ledger.settle(id, answers))
    }
}

/// An overlong name must not pass for none, which would be the server speaking.
fn optional_name(bytes: &[u8], field: Field) -> Result<Option<Name>, Ignored> {
    let name = (!bytes.is_empty()).then(|| Name::from_windows_1252(bytes));
    name.transpose().map_err(|_| Ignored::Invalid(field))
}
