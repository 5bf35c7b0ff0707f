//! What is shown of a packet, and what is kept back.

use archext::wire::{texts, Message, Packet};

use crate::common::{archext, Scratch};
use crate::{capture, decoded, in_hex, ok, run, whisper};

#[test]
fn fields_are_named_and_read_by_their_meaning() {
    let (text_kind, text_ids) = (b"npc_name", &texts::encode_ids(&[7, 9]));
    let texts = &texts::encode([(7, "Éloi"), (9, "")]);
    let input = [
        whisper(b"hi"),
        in_hex(Message::Result { request_id: 1, result: 3 }),
        in_hex(Message::TextRequest { request_id: 2, text_kind, text_ids }),
        in_hex(Message::TextReply { request_id: 2, language: b"fr", text_kind, texts }),
    ];
    let expected = r#"1 ADDON_SEND (0xAC, 51 bytes, in clear)
    request_id: 1
    prefix: "Demo"
    channel: WHISPER (1)
    target: "Zoé"
    payload: 2 bytes
2 RESULT (0xAC, 30 bytes, in clear)
    request_id: 1
    result: THROTTLED (3)
3 TEXT_REQUEST (0xAC, 53 bytes, in clear)
    request_id: 2
    text_kind: "npc_name"
    text_ids: [7, 9]
4 TEXT_REPLY (0xAC, 68 bytes, in clear)
    request_id: 2
    language: "fr"
    text_kind: "npc_name"
    texts: 2
        7: "Éloi"
        9: ""
"#;
    assert_eq!(ok(input.concat()), expected);
}

#[test]
fn a_packet_that_a_peer_would_skip_is_shown_and_decoding_goes_on() {
    let bodies: [&[u8]; 3] = [&[1, 0, 0x40, 0x80, 99], &[3, 0, 0, 0, 2, 1], &[1]];
    let input = bodies.map(|body| const_hex::encode(Packet::new(Packet::EXTENSION, body)));
    let expected = "1 extension packet (0xAC, 25 bytes, in clear)
    op: 99
    field 22: reserved
    field 31: reserved
    reserved fields: 0 bytes
    ignored: operation 99 is unknown
2 extension packet (0xAC, 26 bytes, in clear)
    op: 2
    ignored: field `request_id` is cut short
3 extension packet (0xAC, 21 bytes, in clear)
    ignored: the field flags are cut short
";
    assert_eq!(ok(input.concat()), expected);
}

#[test]
fn an_unknown_operation_shows_all_its_fields_but_no_block_unless_asked() {
    let block = |content: &[u8]| [&(content.len() as u32).to_le_bytes(), content].concat();
    let known = [&[9, 7, 0, 0, 0][..], &block(b"secret"), &[1], &block(b"key")].concat();
    let packet = |flags: u32, body: &[u8]| {
        let flags = flags | 1 | 1 << 1 | 1 << 9 | 1 << 10 | 1 << 18;
        const_hex::encode(Packet::new(Packet::EXTENSION, &[&flags.to_le_bytes(), body].concat()))
    };
    let with_reserved = packet(1 << 22 | 1 << 24, &[&known[..], b"hidden"].concat());
    let expected = "1 extension packet (0xAC, 53 bytes, in clear)
    op: 9
    request_id: 7
    prefix: 6 bytes
    channel: WHISPER (1)
    text_kind: 3 bytes
    field 22: reserved
    field 24: reserved
    reserved fields: 6 bytes
    ignored: operation 9 is unknown
";
    assert_eq!(ok(&with_reserved), expected);
    let (shown, _) = run(with_reserved.as_bytes(), true);
    assert!(["secret", "key", "hidden"]
        .iter()
        .all(|it| shown.contains(&format!("text: \"{it}\""))));

    let unflagged = ok(packet(0, &[&known[..], b"more"].concat()));
    assert!(
        unflagged.contains("text_kind: 3 bytes\n    after the fields: 4 bytes\n"),
        "{unflagged}"
    );
    let cut = ok(packet(1 << 22, &known[..12]));
    assert!(cut.contains("7\n    field 22: reserved\n    field `prefix` is cut short\n"), "{cut}");
}

#[test]
fn a_known_operation_shows_the_size_of_its_reserved_fields() {
    let packet = Packet::new(Packet::EXTENSION, b"\x01\0\x40\0\x04abc");
    let printed = ok(const_hex::encode(packet));
    assert!(printed.ends_with("clear)\n    field 22: reserved\n    reserved fields: 3 bytes\n"));
}

#[test]
fn payloads_and_game_packets_are_shown_only_on_request() {
    let scratch = Scratch::new();
    let game = const_hex::encode(Packet::new(0x0F, b"\x01secret"));
    let file = scratch.write("packets.txt", whisper(b"secret\xFF") + &game);
    let print = |flags: &[&str]| {
        let output = archext().args(["decode", &file]).args(flags).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let hidden = print(&[]);
    assert!(hidden.contains("payload: 7 bytes\n") && hidden.contains("body: 7 bytes\n"));
    assert!(!hidden.contains("secret") && !hidden.contains(&const_hex::encode("secret")));
    let shown = print(&["--show-payloads"]);
    assert!(shown.contains("hex: 736563726574ff\n        text: \"secret\\xff\"\n"), "{shown}");
    assert!(shown.contains("hex: 01736563726574\n"), "{shown}");
}

#[test]
fn keys_are_not_shown_even_on_request() {
    assert_eq!(run(capture().as_bytes(), true), (decoded(), None));
    let unknown_step = const_hex::encode(Packet::new(Packet::HANDSHAKE, b"\x03\x09\x03\0\0\0key"));
    let (printed, _) = run(unknown_step.as_bytes(), true);
    assert_eq!(printed, "1 unknown operation 9 (0x48, 29 bytes, in clear)\n");
}

#[test]
fn a_peers_text_cannot_break_a_line_or_drive_a_terminal() {
    let text = "a\n\x1B[2J\"\\'\u{9B}\u{202E}é".as_bytes();
    let escaped = r#""a\n\u{1b}[2J\"\\'\u{9b}\u{202e}é""#;
    let language = in_hex(Message::SetLanguage { request_id: 0, language: text });
    assert!(ok(language).ends_with(&format!("language: {escaped}\n")));
    assert!(run(whisper(text).as_bytes(), true).0.ends_with(&format!("text: {escaped}\n")));

    let name = |target| Message::AddonSend {
        request_id: 0,
        prefix: b"",
        channel: 1,
        target,
        payload: b"",
    };
    assert!(ok(in_hex(name(b"\x8C\x1B\x9D"))).ends_with("target: \"Œ\\u{1b}\\u{9d}\"\n"));
}
