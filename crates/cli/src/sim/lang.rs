//! The scenario `lang`: §6 and the tables fingerprint.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use archext::text::{Catalogue, Titles};
use archext::wire::{Message, Packet};
use archext::{client, server, TextKind};

use super::stage::Stage;

const SERVER_TABLES: &str = "sha256:5eed";
/// Any type but 0x48 and 0xAC would do for the stand-in of a view packet.
const VIEW_PACKET: u8 = 0x0F;
const FERRYMAN: u32 = 3;

/// For a reader of `fr-CA`, NPC 1 is found at the first step of the fallback, 2 at the second, and so on.
const NPC_NAMES: &[(u32, Option<&str>, &str)] = &[
    (1, Some("fr-CA"), "Dépanneur"),
    (1, Some("fr"), "Épicier"),
    (2, Some("fr"), "Forgeronne"),
    (2, Some("en"), "Blacksmith"),
    (FERRYMAN, None, "<Ferryman>Eloi"),
    (FERRYMAN, Some("en"), "Eloi the Ferryman"),
    (FERRYMAN, Some("de"), "Eloi der Fährmann"),
    (4, None, "npc_guard_04"),
    (4, Some("en"), "Gate Guard"),
    (5, None, "Scarecrow"),
];

pub(super) fn play(trace: &mut dyn Write) -> Result<()> {
    let stage = &mut Stage::new(server_config()?, trace);
    two_languages(stage)?;
    fallback(stage)?;
    changes(stage)?;
    account_language(stage)
}

fn server_config() -> Result<server::Config> {
    let mut texts = Catalogue::new();
    for &(id, language, text) in NPC_NAMES {
        texts.insert(TextKind::NpcName, id, language.map(str::parse).transpose()?, text)?;
    }
    let titles = [("Ferryman".into(), "Passeur".into())].into();
    texts.set_titles("fr".parse()?, Titles { titles, ..Titles::default() });

    let mut config = server::Config::default();
    config.default_language = "fr".parse()?;
    config.languages =
        ["en", "fr", "fr-CA", "de"].into_iter().map(str::parse).collect::<Result<_, _>>()?;
    config.texts = Arc::new(texts);
    config.tables_fingerprint = Some(SERVER_TABLES.parse()?);
    Ok(config)
}

fn two_languages(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading(
        "lang: one character in French and then in English, with fresh and stale tables",
    )?;
    let visits = [
        ("fr", SERVER_TABLES, "same", "<Passeur> Eloi"),
        ("en", "sha256:01d0", "different", "Eloi the Ferryman"),
    ];
    for (wish, tables, outcome, npc) in visits {
        let mut config = client::Config::default();
        (config.language, config.tables_fingerprint) = (Some(wish.parse()?), Some(tables.parse()?));
        stage.connect("Alice", config)?;
        stage.expect(&[&granted(wish, outcome)])?;
        enter_by_the_ferry(stage, "Alice")?;
        stage.expect(&[
            &format!("server saves {wish} on the account"),
            &format!("Alice sees the NPC {npc}"),
        ])?;
    }
    Ok(())
}

fn fallback(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("lang: every step of the fallback")?;
    change_language(stage, "FR-ca", "fr-CA", "fr-CA")?;
    let steps = [
        ("has a row in fr-CA", "Dépanneur"),
        ("has a row in fr", "Forgeronne"),
        ("has a title in fr", "<Passeur> Eloi"),
        ("has a row in en", "Gate Guard"),
        ("has its original text", "Scarecrow"),
        ("does not exist", ""),
    ];
    for (id, (why, text)) in (1..).zip(steps) {
        stage
            .client("Alice", &format!("asks for an NPC that {why}"))?
            .request_texts(TextKind::NpcName, &[id])?;
        stage.expect(&[&format!("Alice gets npc_name in fr-CA: [({id}, {text:?})]")])?;
    }
    Ok(())
}

fn changes(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("lang: SET_LANGUAGE with an unknown, an offered and a malformed code")?;
    change_language(stage, "ko", "ko", "fr")?;
    change_language(stage, "de", "de", "de")?;

    // The client's own types cannot hold a malformed code.
    stage.connect_bare("Rogue")?;
    stage.note("Rogue", "sends HELLO, and asks for the language \"klingon!\"")?;
    stage.send_raw_hello("Rogue", "language/1")?;
    stage.send_raw("Rogue", Message::SetLanguage { request_id: 1, language: b"klingon!" })?;
    stage.expect(&["Rogue gets HELLO_ACK", "Rogue gets RESULT INVALID_REQUEST"])
}

fn account_language(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("lang: the account's language, with no wish and on the original client")?;
    stage.connect("Alice", client::Config::default())?;
    stage.expect(&[&granted("fr", "none local")])?;
    enter_by_the_ferry(stage, "Alice")?;
    stage.expect(&["Alice is now served in de", "Alice sees the NPC Eloi der Fährmann"])?;

    stage.connect_bare("Alice")?;
    enter_by_the_ferry(stage, "Alice")?;
    stage.expect(&["Alice sees the NPC Eloi der Fährmann"])
}

fn granted(language: &str, tables: &str) -> String {
    format!("Alice is granted addon-msg/1;client-tables/1;language/1, language {language}, tables: {tables}")
}

fn change_language(stage: &mut Stage<'_>, code: &str, saved: &str, applied: &str) -> Result<()> {
    stage
        .client("Alice", &format!("asks for the language {code}"))?
        .set_language(Some(code.parse()?));
    stage.expect(&[
        &format!("server saves {saved} on the account"),
        &format!("Alice is now served in {applied}"),
    ])
}

/// Enters the world, where the server sends an NPC's name in a packet of the game's own.
fn enter_by_the_ferry(stage: &mut Stage<'_>, name: &'static str) -> Result<()> {
    stage.note(name, "enters the world")?;
    stage.enter(name)?;
    let id = stage.connection(name)?;
    let session = stage.net.hub.session(id).context("the connection has ended")?;
    let view = Packet::new(VIEW_PACKET, session.text(TextKind::NpcName, FERRYMAN).as_bytes());
    Ok(stage.net.hub.send_game_packet(id, view)?)
}
