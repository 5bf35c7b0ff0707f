//! What the clients of a scenario see, in words.

use archext::client::{Agreement, Event, Failure, Request};
use archext::wire::{Message, Packet};
use archext::Escaped;
use archext::{link, Language, ResultCode};

pub(super) fn describe_event(event: Event) -> Option<String> {
    Some(match event {
        Event::Connected => return None,
        Event::GamePacket(packet) => describe_view(&packet),
        Event::Negotiated(agreement) => describe_agreement(&agreement),
        Event::Classic => "falls back to classic mode".into(),
        Event::Message(message) => {
            let sender = message.sender.map_or("the server".into(), |name| name.to_string());
            format!("gets {} from {sender}: {}", message.channel, Escaped(&message.payload))
        }
        Event::LanguageChanged { language, .. } => format!("is now served in {language}"),
        Event::Texts(reply) => {
            format!("gets {} in {}: {:?}", reply.kind, reply.language, reply.texts)
        }
        Event::Failed(Failure { request: Some(Request::Message(prefix)), cause, .. }) => {
            format!("loses a {prefix} message: {cause}")
        }
        other => format!("{other:?}"),
    })
}

fn describe_agreement(agreement: &Agreement) -> String {
    let Agreement { capabilities, language, tables, .. } = agreement;
    let language = language.as_ref().map_or("none", Language::as_str);
    format!("is granted {capabilities}, language {language}, tables: {tables}")
}

pub(super) fn describe_packet(event: link::Event) -> Option<String> {
    let link::Event::Packet(packet) = event else { return None };
    Some(match Message::decode(&packet) {
        Ok(Message::Result { result, .. }) => format!("gets RESULT {}", ResultCode(result)),
        Ok(message) => format!("gets {}", message.name()),
        Err(_) => describe_view(&packet),
    })
}

/// The scenarios' only game packet holds the name of an NPC in view.
fn describe_view(packet: &Packet) -> String {
    format!("sees the NPC {}", Escaped(packet.body()))
}
