//! The clients of a scenario, and what each sees, in words.

use std::iter;

use anyhow::Result;
use archext::client::{self, Agreement, Event, Failure, Request};
use archext::link::{self, Link};
use archext::wire::{Message, Packet};
use archext::{Language, ResultCode, Time, WriteBuffer};

use crate::escape::Escaped;

pub(super) enum Actor {
    /// The client of this crate.
    Extended(Box<client::Connection>),
    /// A bare link: the original client, or one that breaks the rules on purpose.
    Bare(Box<Link>),
}

impl Actor {
    /// Takes the server's bytes and the time, and tells what it sees.
    pub(super) fn receive(&mut self, now: Time, bytes: &[u8]) -> Result<Vec<String>> {
        let seen: Result<Vec<_>, link::Error> = match self {
            Self::Extended(client) => {
                client.handle_input(now, bytes);
                client.handle_timeout(now);
                iter::from_fn(|| client.poll_event().transpose())
                    .map(|event| event.map(describe_event))
                    .collect()
            }
            Self::Bare(link) => {
                link.handle_input(now, bytes);
                iter::from_fn(|| link.poll_event().transpose())
                    .map(|event| event.map(describe_packet))
                    .collect()
            }
        };
        Ok(seen?.into_iter().flatten().collect())
    }

    pub(super) fn poll_transmit(&mut self, now: Time, out: &mut WriteBuffer) -> bool {
        match self {
            Self::Extended(client) => client.poll_transmit(now, out),
            Self::Bare(link) => link.poll_transmit(out),
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Time> {
        match self {
            Self::Extended(client) => client.poll_timeout(),
            Self::Bare(link) => link.poll_timeout(),
        }
    }
}

fn describe_event(event: Event) -> Option<String> {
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

fn describe_packet(event: link::Event) -> Option<String> {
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
