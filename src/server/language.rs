//! The server's side of §6: the connection's language, and texts on demand.

use alloc::borrow::Cow;
use core::mem;

use super::{Config, Event, Session, Throttled};
use crate::values::Bucket;
use crate::wire::{texts, Message};
use crate::{text, Language, ResultCode, Role, TextKind, Time};

#[derive(Debug)]
pub(super) struct LanguageState {
    /// What this connection asked for, in HELLO or since.
    wish: Option<Language>,
    change_bucket: Bucket,
    text_bucket: Bucket,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Account {
    /// What `account.language` holds.
    pub(super) stored: Option<Language>,
}

impl LanguageState {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            wish: None,
            change_bucket: Bucket::new(config.set_language_rate),
            text_bucket: Bucket::new(config.text_request_rate),
        }
    }
}

impl Session {
    /// The player has logged in to an account, whose `account.language` is `stored`.
    ///
    /// A connection with no wish of its own takes that language. One with another wish asks for it
    /// to be saved, with [`Event::SaveLanguage`].
    pub fn authenticate(&mut self, stored: Option<Language>) {
        *self.status.0.account.lock() = Some(Account { stored });
        let changed = self.apply_language();
        self.save_new_wish();
        // A slow database may answer after the character has entered.
        if self.status.is_in_world() && changed && self.grant().language() {
            self.acknowledge_language(0);
        }
    }

    /// The language applied to this connection, classic or not.
    pub fn language(&self) -> Language {
        self.status.language()
    }

    /// A text in this connection's language, for the host's own packets. Away from the session,
    /// [`text::resolve`] does the same.
    pub fn text(&self, kind: TextKind, id: u32) -> Cow<'_, str> {
        text::resolve(&*self.config.texts, self.language(), kind, id)
    }

    pub(super) fn take_hello_wish(&mut self, wish: Option<Language>) {
        self.language.wish = wish;
        self.apply_language();
        self.save_new_wish();
    }

    /// HELLO_ACK came before the account was known, so it could only name the default.
    pub(super) fn announce_account_language(&mut self) {
        if self.grant().language()
            && self.language.wish.is_none()
            && self.stored_language().is_some()
        {
            self.acknowledge_language(0);
        }
    }

    /// The settings have changed.
    pub(super) fn revise_language(&mut self, offer_has_changed: bool) {
        if (self.apply_language() || offer_has_changed) && self.grant().language() {
            self.acknowledge_language(0);
        }
    }

    pub(super) fn set_language(
        &mut self,
        now: Time,
        request_id: u32,
        code: &[u8],
    ) -> Result<(), ResultCode> {
        self.ensure_language_granted()?;
        let wish = Language::from_bytes(code).map_err(|_| ResultCode::INVALID_REQUEST)?;
        self.language.change_bucket.take(now).map_err(|_| self.throttle(Throttled::SetLanguage))?;

        self.language.wish = Some(wish);
        self.apply_language();
        self.save(wish);
        self.acknowledge_language(request_id);
        Ok(())
    }

    pub(super) fn answer_texts(
        &mut self,
        now: Time,
        request_id: u32,
        text_kind: &[u8],
        ids: &[u8],
    ) -> Result<(), ResultCode> {
        if self.role == Role::Login {
            return Err(ResultCode::NOT_AVAILABLE);
        }
        self.ensure_language_granted()?;
        let kind = TextKind::find(text_kind, &self.config.text_kinds)
            .ok_or(ResultCode::INVALID_REQUEST)?;
        let ids = texts::decode_ids(ids).filter(|ids| (1..=texts::MAX_IDS).contains(&ids.len()));
        let ids = ids.ok_or(ResultCode::INVALID_REQUEST)?;
        self.language.text_bucket.take(now).map_err(|_| self.throttle(Throttled::TextRequest))?;

        let (source, language) = (&*self.config.texts, self.language());
        let texts = &texts::encode(ids.map(|id| (id, text::resolve(source, language, kind, id))));
        self.status.reply(
            Message::TextReply { request_id, language: language.as_bytes(), text_kind, texts }
                .to_packet(),
        );
        Ok(())
    }

    fn stored_language(&self) -> Option<Language> {
        self.status.account()?.stored
    }

    fn ensure_language_granted(&self) -> Result<(), ResultCode> {
        self.grant().language().then_some(()).ok_or(ResultCode::INVALID_REQUEST)
    }

    /// Tells whether the language changed.
    fn apply_language(&mut self) -> bool {
        let applied = self.config.choose_language(self.language.wish.or(self.stored_language()));
        let changed = applied != mem::replace(&mut *self.status.0.language.lock(), applied);
        if changed {
            self.events.push_back(Event::LanguageChanged(applied));
        }
        changed
    }

    fn save_new_wish(&mut self) {
        if let Some(wish) = self.language.wish.filter(|&wish| Some(wish) != self.stored_language())
        {
            self.save(wish);
        }
    }

    fn save(&mut self, wish: Language) {
        if self.status.is_authenticated() {
            *self.status.0.account.lock() = Some(Account { stored: Some(wish) });
            self.events.push_back(Event::SaveLanguage(wish));
        }
    }

    fn acknowledge_language(&mut self, request_id: u32) {
        let (language, languages) = (self.language(), Language::join(&self.config.languages));
        self.status.reply(
            Message::LanguageAck {
                request_id,
                language: language.as_bytes(),
                languages: languages.as_bytes(),
            }
            .to_packet(),
        );
    }
}
