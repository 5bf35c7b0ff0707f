//! Bytes computed by an implementation apart from this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use archext::link::{Cipher, CipherPath, Direction, Key, Step, Tap};
use archext::wire::{texts, Fields, Message, Packet, Value};
use archext::{client, link, server, Role, Time};
use serde_json::Value as Json;

use crate::sim::{drain, events, p};

fn vectors(section: &str) -> Json {
    serde_json::from_str::<Json>(include_str!("vectors.json")).unwrap()[section].take()
}

fn list(section: &str) -> Vec<Json> {
    vectors(section).as_array().unwrap().clone()
}

fn bytes(text: &Json) -> Vec<u8> {
    hex::decode(text.as_str().unwrap()).unwrap()
}

fn packet(vector: &Json) -> Packet {
    Packet::from_bytes(bytes(&vector["packet"])).unwrap()
}

fn key(text: &Json) -> Key {
    <[u8; 32]>::try_from(bytes(text)).unwrap().into()
}

/// Builds the message that a vector's named fields describe.
fn with_message(vector: &Json, check: impl FnOnce(Message<'_>)) {
    let fields = vector["fields"].as_object().unwrap();
    let blocks: BTreeMap<&str, Vec<u8>> =
        fields.iter().filter(|(_, v)| v.is_string()).map(|(k, v)| (k.as_str(), bytes(v))).collect();
    let b = |name| blocks.get(name).map_or(&[][..], Vec::as_slice);
    let n = |name| fields.get(name).map_or(0, |number| number.as_u64().unwrap());
    let (request_id, channel) = (n("request_id") as u32, n("channel") as u8);
    let (version_major, version_minor) = (n("version_major") as u16, n("version_minor") as u16);
    let [software, capabilities, language, languages, prefix, target, payload, text_kind] = [
        "software",
        "capabilities",
        "language",
        "languages",
        "prefix",
        "target",
        "payload",
        "text_kind",
    ]
    .map(b);
    check(match n("op") {
        0 => Message::Hello { version_major, version_minor, software, capabilities, language },
        1 => Message::HelloAck {
            version_major,
            version_minor,
            software,
            capabilities,
            max_payload: n("max_payload") as u16,
            rate_burst: n("rate_burst") as u16,
            rate_per_sec: n("rate_per_sec") as u16,
            language,
            languages,
            tables_fingerprint: b("tables_fingerprint"),
        },
        2 => Message::AddonSend { request_id, prefix, channel, target, payload },
        3 => {
            let (sender_cid, sender_name) = (n("sender_cid") as i32, b("sender_name"));
            Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload }
        }
        4 => Message::Result { request_id, result: n("result") as u8 },
        5 => Message::SetLanguage { request_id, language },
        6 => Message::LanguageAck { request_id, language, languages },
        7 => Message::TextRequest { request_id, text_kind, text_ids: b("text_ids") },
        _ => Message::TextReply { request_id, language, text_kind, texts: b("texts") },
    });
}

#[test]
fn the_cipher_is_little_endian_blowfish() {
    let vector = vectors("cipher");
    let cipher = Cipher::new(&bytes(&vector["key"]), CipherPath::default()).unwrap();
    let mut block = bytes(&vector["plain"]);
    cipher.encrypt(&mut block);
    assert_eq!(block, bytes(&vector["encrypted"]));
    cipher.decrypt(&mut block);
    assert_eq!(block, bytes(&vector["plain"]));
}

#[test]
fn every_message_encodes_to_its_bytes() {
    assert_eq!(list("messages").len(), 10);
    for vector in list("messages") {
        with_message(&vector, |message| {
            assert_eq!(message.to_packet().as_bytes(), bytes(&vector["packet"]), "{vector}");
        });
    }
}

#[test]
fn every_message_and_every_tolerated_form_decodes_to_its_fields() {
    assert_eq!(list("tolerated").len(), 4);
    for vector in [list("messages"), list("tolerated")].concat() {
        let packet = packet(&vector);
        with_message(&vector, |message| {
            assert_eq!(Message::decode(&packet), Ok(message), "{vector}")
        });
    }
}

#[test]
fn fields_are_listed_under_the_names_of_the_schema() {
    for vector in list("messages") {
        let packet = packet(&vector);
        let named = Fields::new(&packet).unwrap().map(|field| match field.unwrap() {
            (field, Value::Number(number)) => (field.name(), Json::from(number)),
            (field, Value::Block(block)) => (field.name(), Json::from(hex::encode(block))),
        });
        assert_eq!(named.collect::<Json>(), vector["fields"]);
    }
}

#[test]
fn every_malformed_packet_is_refused_with_its_cause() {
    let causes: Vec<_> = list("malformed")
        .iter()
        .map(|v| Message::decode(&packet(v)).unwrap_err().to_string())
        .collect();
    let cut = |field| format!("field `{field}` is cut short");
    let expected =
        ["the field flags are cut short".into(), cut("request_id"), cut("payload"), cut("payload")];
    assert_eq!(causes, expected);
}

#[test]
fn ids_and_texts_fill_their_blocks() {
    let messages = list("messages");
    let ids = bytes(&messages[8]["fields"]["text_ids"]);
    assert_eq!(texts::encode_ids(&[7, 4_000_000_000]), ids);
    assert_eq!(texts::decode_ids(&ids).unwrap().collect::<Vec<_>>(), [7, 4_000_000_000]);

    let (block, content) =
        (bytes(&messages[9]["fields"]["texts"]), [(7, "<Passeur> Éloi"), (4_000_000_000, "")]);
    assert_eq!(texts::encode(content), block);
    assert_eq!(
        texts::decode(&block).collect::<Vec<_>>(),
        content.map(|(id, text)| Ok((id, text.as_bytes())))
    );
}

#[test]
fn a_whole_connection_has_exactly_these_bytes() {
    let vector = vectors("connection");
    let steps: Vec<_> =
        vector["steps"].as_array().unwrap().iter().map(|step| bytes(&step["bytes"])).collect();
    let game_packet = Packet::from_bytes(bytes(&vector["game_packet"])).unwrap();
    let now = Time::ZERO;

    let mut config = server::Config::default();
    config.software = "Example server 1.0".into();
    config.languages = "en;fr;de;es;pt-BR;ko;ja;zh-CN".split(';').map(p).collect();
    config.tables_fingerprint = Some(p("sha256:00ff"));
    let mut server =
        server::Connection::new(Arc::new(config), Role::World, key(&vector["server_key"]), now);
    let mut config = crate::sim::wishing("fr-CA");
    config.software = "Example 1.0".into();
    let mut client = client::Connection::new(config);
    client.connect(Role::World, key(&vector["client_key"]), now);

    let round_trips = [
        (&steps[0], steps[1..3].concat()),
        (&steps[3], steps[4].clone()),
        (&steps[5], steps[6].clone()),
    ];
    for (up, down) in round_trips {
        assert_eq!(&drain(|out| client.poll_transmit(now, out)), up);
        server.handle_input(now, up);
        events(|| server.poll_event());
        assert_eq!(drain(|out| server.poll_transmit(out)), down);
        client.handle_input(now, &down);
        events(|| client.poll_event());
    }
    client.send_game_packet(game_packet.clone()).unwrap();
    assert_eq!(drain(|out| client.poll_transmit(now, out)), steps[7]);
    server.handle_input(now, &steps[7]);
    assert!(
        matches!(server.poll_event(), Ok(Some(server::Event::GamePacket(got))) if got == game_packet)
    );
}

#[test]
fn a_tap_reads_that_connection_with_no_key_given() {
    let mut tap = Tap::new(&link::Config::default());
    let mut seen = Vec::new();
    for step in vectors("connection")["steps"].as_array().unwrap() {
        let direction =
            if step["from"] == "client" { Direction::ToServer } else { Direction::ToClient };
        tap.handle_input(direction, &bytes(&step["bytes"]));
        let tapped = tap.poll_packet(direction).unwrap().unwrap();
        if let Some(name) = tapped.step {
            assert_eq!(name.to_string(), step["name"].as_str().unwrap());
        }
        seen.push((tapped.step, tapped.encrypted, tapped.packet));
    }
    assert!(matches!(
        seen[3..5],
        [(Some(Step::PrivateKey), false, _), (Some(Step::Complete), true, _)]
    ));
    assert_eq!(seen[5], (None, true, packet(&list("messages")[0])));
    assert_eq!(seen[6], (None, true, packet(&list("messages")[1])));

    tap.handle_input(Direction::ToClient, &[0xA1]);
    tap.handle_eof();
    assert_eq!(tap.poll_packet(Direction::ToServer), Err(link::Error::Closed));
    assert_eq!(tap.poll_packet(Direction::ToClient), Err(link::Error::ClosedMidFrame));
}
