//! The connection's language, and texts on demand (§6).

use std::time::Duration;

use super::result::{INVALID_REQUEST, NOT_AVAILABLE};
use super::server::{Connection, Note};
use super::texts::{self, KINDS};
use super::wire::field::*;
use super::wire::{little_endian, op, write_text, Ext};

pub const OFFERED: [&str; 6] = ["en", "fr", "fr-CA", "pt-BR", "de", "zh-CN"];
pub const DEFAULT: &str = "de";

pub fn normalise(code: &[u8]) -> Option<String> {
    let code = std::str::from_utf8(code).ok()?.trim_ascii();
    let mut subtags = Vec::new();
    for tag in code.split(['-', '_']) {
        let letters = tag.chars().all(|c| c.is_ascii_alphabetic());
        let letters_or_digits = tag.chars().all(|c| c.is_ascii_alphanumeric());
        subtags.push(match (subtags.is_empty(), tag.len()) {
            (true, 2..=3) if letters => tag.to_lowercase(),
            (false, 2) if letters_or_digits => tag.to_uppercase(),
            (false, 4) if letters => tag[..1].to_uppercase() + &tag[1..].to_lowercase(),
            (false, 3..=8) if letters_or_digits => tag.to_lowercase(),
            _ => return None,
        });
    }
    (code.len() <= 16).then(|| subtags.join("-"))
}

pub fn base(code: &str) -> &str {
    code.split('-').next().unwrap()
}

impl Connection {
    pub fn language(&self) -> &'static str {
        let wish = self.wish.as_deref().or(self.stored.as_deref()).unwrap_or(DEFAULT);
        let offered = |code| OFFERED.into_iter().find(|&offer| offer == code);
        offered(wish).or(offered(base(wish))).unwrap_or(DEFAULT)
    }

    pub fn authenticate(&mut self, stored: Option<&str>, in_world: bool) {
        let before = self.language();
        self.authenticated = true;
        self.stored = stored.map(str::to_owned);
        self.save_wish_if_new();
        if in_world && self.has("language") && self.language() != before {
            self.acknowledge_language(0);
        }
    }

    pub fn announce_account_language(&mut self) {
        if self.has("language") && self.wish.is_none() && self.stored.is_some() {
            self.acknowledge_language(0);
        }
    }

    pub fn save_wish_if_new(&mut self) {
        if self.wish != self.stored {
            self.save_wish();
        }
    }

    fn save_wish(&mut self) {
        if let (true, Some(wish)) = (self.authenticated, &self.wish) {
            self.notes.push_back(Note::Save(wish.clone()));
            self.stored = Some(wish.clone());
        }
    }

    pub fn with_languages(&self, message: Ext) -> Ext {
        message.with_block(LANGUAGE, self.language()).with_block(LANGUAGES, OFFERED.join(";"))
    }

    fn acknowledge_language(&mut self, id: u32) {
        self.reply(self.with_languages(Ext::new(op::LANGUAGE_ACK).with_number(REQUEST_ID, id)));
    }

    pub fn set_language(&mut self, now: Duration, request: &Ext) -> Result<(), u8> {
        let wish = normalise(request.block(LANGUAGE));
        if !self.has("language") || wish.is_none() {
            return Err(INVALID_REQUEST);
        }
        if !self.language_bucket.take(now) {
            return Err(self.throttle());
        }
        self.wish = wish;
        self.save_wish();
        self.acknowledge_language(request.number(REQUEST_ID));
        Ok(())
    }

    pub fn answer_texts(&mut self, now: Duration, request: &Ext) -> Result<(), u8> {
        if self.login {
            return Err(NOT_AVAILABLE);
        }
        let (kind, ids) = (request.text(TEXT_KIND), request.block(TEXT_IDS));
        let has_1_to_64_ids = (1..=64).any(|count| ids.len() == 4 * count);
        if !self.has("language") || !KINDS.contains(&kind.as_str()) || !has_1_to_64_ids {
            return Err(INVALID_REQUEST);
        }
        if !self.text_bucket.take(now) {
            return Err(self.throttle());
        }
        let mut block = Vec::new();
        for id in ids.chunks(4).map(little_endian) {
            let (step, text) = texts::resolve(self.language(), &kind, id);
            self.reached.insert(step);
            block.extend(write_text(id, text));
        }
        let reply = Ext::new(op::TEXT_REPLY)
            .with_number(REQUEST_ID, request.number(REQUEST_ID))
            .with_block(LANGUAGE, self.language())
            .with_block(TEXT_KIND, kind)
            .with_block(TEXTS, block);
        self.reply(reply);
        Ok(())
    }
}
