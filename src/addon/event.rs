//! The five events of §8.

use alloc::format;
use alloc::string::String;

use crate::client::{self, AddonMessage, Cause, Failure, Request, RequestId, Texts};
use crate::{Language, ResultCode, Software, Version};

/// What AddOns are told. It is exhaustive, so that a binding cannot miss one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// `CHAT_MSG_ADDON`: a message with a registered prefix.
    Message(AddonMessage),
    /// `ARCHCORE_EXTENSIONS_READY`: the character is in the world, on a connection that has
    /// negotiated.
    Ready {
        /// The server's name for itself.
        software: Software,
        /// The server's version of the protocol.
        version: Version,
    },
    /// `ARCHCORE_ADDON_MESSAGE_FAILED`: a message or a text request did not get through.
    Failed {
        /// The message's prefix, `<texts:kind>` for a text request, or empty if it is not known.
        prefix: String,
        /// The server's RESULT, or NOT_AVAILABLE for a failure that it did not send.
        result: ResultCode,
        /// The request's id, if the server gave one.
        id: Option<RequestId>,
    },
    /// `ARCHCORE_LANGUAGE_CHANGED`.
    LanguageChanged {
        /// The applied language.
        language: Language,
        /// The languages on offer, joined by `;`.
        languages: String,
    },
    /// `ARCHCORE_TEXTS`: the answer to a text request.
    Texts(Texts),
}

impl Event {
    /// The name under which AddOns register for it.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Message(_) => "CHAT_MSG_ADDON",
            Self::Ready { .. } => "ARCHCORE_EXTENSIONS_READY",
            Self::Failed { .. } => "ARCHCORE_ADDON_MESSAGE_FAILED",
            Self::LanguageChanged { .. } => "ARCHCORE_LANGUAGE_CHANGED",
            Self::Texts(_) => "ARCHCORE_TEXTS",
        }
    }

    /// `None` for what is no AddOn's business. READY comes from the session, not from an event.
    pub(super) fn translate(event: &client::Event) -> Option<Self> {
        match event {
            client::Event::Message(message) => Some(Self::Message(message.clone())),
            client::Event::LanguageChanged { language, languages, .. } => {
                let (language, languages) = (*language, Language::join(languages));
                Some(Self::LanguageChanged { language, languages })
            }
            client::Event::Texts(texts) => Some(Self::Texts(texts.clone())),
            client::Event::Failed(failure) => Self::from_failure(failure),
            _ => None,
        }
    }

    /// `None` for a language change or a request of the host's own, which no AddOn asked for.
    fn from_failure(Failure { id, request, cause }: &Failure) -> Option<Self> {
        let prefix = match request {
            Some(Request::Message(prefix)) => prefix.as_str().into(),
            Some(Request::Texts(kind)) => format!("<texts:{kind}>"),
            Some(Request::Language(_) | Request::Own(_)) => return None,
            None => String::new(),
        };
        let result = match cause {
            Cause::Refused(result) => *result,
            _ => ResultCode::NOT_AVAILABLE,
        };
        Some(Self::Failed { prefix, result, id: *id })
    }
}
