//! The scenario `addon`: §5, §7, and peers that have no extensions.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use archext::client::{self, To};
use archext::server::{self, Group, Position};
use archext::wire::Message;
use archext::{Channel, ResultCode};

use super::stage::Stage;
use crate::inputs::VIEW_RADIUS;

pub(super) fn play(trace: &mut dyn Write) -> Result<()> {
    let stage = &mut Stage::new(server::Config::default(), trace);
    arrivals(stage)?;
    channels(stage)?;
    refusals(stage)?;
    bursts(stage)?;
    classic_peers(stage)
}

fn arrivals(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("addon: two clients, the original client, and one that checks nothing")?;
    let mut config = client::Config::default();
    config.capabilities = "addon-msg/1;saved-vars/1".parse()?;
    for name in ["Alice", "Bob"] {
        stage.connect(name, config.clone())?;
        stage.expect(&[&format!(
            "{name} is granted addon-msg/1, language none, tables: none announced"
        )])?;
        stage.enter(name)?;
    }
    for name in ["Retro", "Rogue"] {
        stage.connect_bare(name)?;
        stage.enter(name)?;
    }
    move_to(stage, "Rogue", -50_000.0)?;
    stage.note("Rogue", "sends HELLO after entering the world")?;
    stage.send_raw_hello("Rogue", "addon-msg/1")?;
    stage.expect(&["Rogue gets HELLO_ACK"])
}

fn channels(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("addon: the four channels")?;
    stage.send("Alice", "whispers to BOB", To::Whisper("BOB".parse()?), "psst")?;
    stage.expect(&["Bob gets WHISPER from Alice: psst"])?;

    move_to(stage, "Bob", VIEW_RADIUS)?;
    stage.send("Alice", "says, with Bob just in range", To::Say, "near")?;
    stage.expect(&["Alice gets SAY from Alice: near", "Bob gets SAY from Alice: near"])?;
    move_to(stage, "Bob", VIEW_RADIUS + 1.0)?;
    stage.send("Alice", "says, with Bob out of range", To::Say, "far")?;
    stage.expect(&["Alice gets SAY from Alice: far"])?;

    for (group, to, channel) in
        [(Group::Party, To::Party, "PARTY"), (Group::Guild, To::Guild, "GUILD")]
    {
        for name in ["Alice", "Bob", "Retro"] {
            let player = stage.player(name)?;
            stage.net.hub.roster_mut().set_group(player, group, Some(1))?;
        }
        stage.send(
            "Bob",
            &format!("sends to the {channel} that Alice and Retro are in"),
            to,
            "hi",
        )?;
        let line = |name| format!("{name} gets {channel} from Bob: hi");
        stage.expect(&[&line("Alice"), &line("Bob")])?;
    }
    Ok(())
}

fn refusals(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("addon: the refusals of §7 (THROTTLED follows)")?;
    let language = Message::SetLanguage { request_id: 1, language: b"fr" };
    let cases = [
        (
            "uses a prefix with a space",
            raw("my addon", Channel::Say, "", &[]),
            ResultCode::INVALID_PREFIX,
        ),
        ("sends 256 bytes", raw("Demo", Channel::Say, "", &[0; 256]), ResultCode::MESSAGE_TOO_LONG),
        (
            "whispers to Nobody",
            raw("Demo", Channel::Whisper, "Nobody", &[]),
            ResultCode::TARGET_OFFLINE,
        ),
        ("sends to RAID", raw("Demo", Channel::Raid, "", &[]), ResultCode::NOT_AVAILABLE),
        (
            "sends to PARTY, but has none",
            raw("Demo", Channel::Party, "", &[]),
            ResultCode::NOT_IN_GROUP,
        ),
        (
            "uses the server's prefix",
            raw("AC.News", Channel::Say, "", &[]),
            ResultCode::NOT_ALLOWED,
        ),
        (
            "whispers to Retro",
            raw("Demo", Channel::Whisper, "Retro", &[]),
            ResultCode::TARGET_NO_EXTENSION,
        ),
        ("sets a language without the capability", language, ResultCode::INVALID_REQUEST),
    ];
    for (does, message, refusal) in cases {
        stage.note("Rogue", does)?;
        stage.send_raw("Rogue", message)?;
        stage.expect(&[&format!("Rogue gets RESULT {refusal}")])?;
    }

    let bob = stage.player("Bob")?;
    stage.net.hub.roster_mut().set_chat_banned(bob, true)?;
    stage.send("Bob", "says, under a chat ban", To::Say, "hey")?;
    stage.expect(&["Bob loses a Demo message: the server refused it with NOT_ALLOWED"])
}

fn bursts(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("addon: a burst of 25, unpaced and paced")?;
    let refill = Duration::from_secs(2);
    stage.wait(refill)?;
    stage.note("Rogue", "whispers to Bob 25 times at once")?;
    for _ in 0..25 {
        stage.send_raw("Rogue", raw("Demo", Channel::Whisper, "Bob", b"part"))?;
    }
    stage.expect(&[
        "server logs abuse: 1 THROTTLED so far, the latest ADDON_SEND from Rogue, prefix Demo, channel 1, 4 bytes",
        "Bob gets WHISPER from Rogue: part (20 times)",
        "Rogue gets RESULT THROTTLED (5 times)",
    ])?;

    let alice = stage.client("Alice", "queues the same 25, and the client paces them")?;
    for _ in 0..25 {
        alice.send_message("Demo".parse()?, To::Whisper("Bob".parse()?), b"part")?;
    }
    stage.expect(&["Bob gets WHISPER from Alice: part (15 times)"])?;
    stage.wait(refill)?;
    stage.expect(&["Bob gets WHISPER from Alice: part (10 times)"])
}

fn classic_peers(stage: &mut Stage<'_>) -> Result<()> {
    stage.heading("addon: peers without extensions")?;
    // Every packet that a bare link receives is in the trace, and each step checks all of the trace.
    stage.send("Alice", "says, next to Retro", To::Say, "bye")?;
    stage.expect(&["Alice gets SAY from Alice: bye"])?;
    stage.note("Retro", "has received no 0xAC packet")?;

    stage.connect_to_classic_server("Carol")?;
    stage.wait(Duration::from_secs(3))?;
    stage.expect(&[])?;
    stage.wait(Duration::from_millis(1))?;
    stage.expect(&["Carol falls back to classic mode"])
}

fn raw<'a>(prefix: &'a str, channel: Channel, target: &'a str, payload: &'a [u8]) -> Message<'a> {
    let (prefix, channel, target) = (prefix.as_bytes(), channel.code(), target.as_bytes());
    Message::AddonSend { request_id: 1, prefix, channel, target, payload }
}

fn move_to(stage: &mut Stage<'_>, name: &str, x: f64) -> Result<()> {
    let player = stage.player(name)?;
    Ok(stage.net.hub.roster_mut().move_to(player, Position { x, z: 0.0 })?)
}
