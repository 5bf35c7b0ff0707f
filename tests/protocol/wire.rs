//! §2 and §3, beyond the vectors.

use archext::wire::{texts, DecodeError, Field, Fields, InvalidPacket, Message, Packet, Value};
use archext::Bytes;

use crate::sim::{addon_send, game_packet};

fn extension(flags: u32, fields: &[u8]) -> Packet {
    Packet::new(0xAC, &[&flags.to_le_bytes(), fields].concat())
}

#[test]
fn a_packet_is_its_envelope_and_at_least_one_byte() {
    let packet = Packet::new(0x0F, &[]);
    assert_eq!(hex::encode(&packet), "d6150000000f00000000000000000000000000006b");
    assert_eq!((packet.packet_type(), packet.body()), (0x0F, &[0][..]));
    assert_eq!(format!("{packet:?}"), "Packet(type 0x0F, 21 bytes)");
    assert_eq!(Packet::from_bytes(Bytes::from(packet.clone())), Ok(packet));
}

#[test]
fn a_wrong_envelope_is_refused_with_its_cause() {
    let changed = |change: fn(&mut Vec<u8>)| {
        let mut bytes = game_packet(b"\x01").as_bytes().to_vec();
        change(&mut bytes);
        Packet::from_bytes(bytes).map(drop)
    };
    assert_eq!(changed(|bytes| bytes[0] = 0xD7), Err(InvalidPacket::Opening));
    assert_eq!(changed(|bytes| bytes.clear()), Err(InvalidPacket::Opening));
    assert_eq!(changed(|bytes| bytes[1] = 22), Err(InvalidPacket::Size));
    assert_eq!(changed(|bytes| bytes.push(0x6B)), Err(InvalidPacket::Size));
    assert_eq!(changed(|bytes| (bytes[1], _) = (20, bytes.remove(19))), Err(InvalidPacket::Size));
    assert_eq!(changed(|bytes| bytes[20] = 0), Err(InvalidPacket::Closing));
    assert_eq!(
        changed(|bytes| bytes[6..19].fill(0xFF)),
        Ok(()),
        "the rest of the header is never checked"
    );
}

#[test]
fn absent_fields_are_zero_or_empty() {
    let expected =
        Message::AddonSend { request_id: 0, prefix: b"", channel: 0, target: b"", payload: b"" };
    assert_eq!(Message::decode(&extension(1, &[2])), Ok(expected));
}

#[test]
fn an_empty_block_sets_no_flag_and_a_zero_number_does() {
    let packet = addon_send("", 0, b"", b"").to_packet();
    let fields: Vec<_> = Fields::new(&packet).unwrap().flatten().collect();
    let expected = [(Field::Op, 2), (Field::RequestId, 7), (Field::Channel, 0)];
    assert_eq!(fields, expected.map(|(field, number)| (field, Value::Number(number))));
}

#[test]
fn fields_of_other_operations_are_skipped_but_must_be_whole() {
    // RESULT, with a `sender_cid` before its code and a `language` after it.
    let flags = 1 | 1 << 12 | 1 << 15 | 1 << 16;
    let whole = extension(flags, b"\x04\xFF\xFF\xFF\xFF\x03\x02\0\0\0fr");
    assert_eq!(Message::decode(&whole), Ok(Message::Result { request_id: 0, result: 3 }));
    assert_eq!(
        format!("{:?}", Fields::new(&whole).unwrap()),
        "[Ok((Op, 4)), Ok((SenderCid, -1)), Ok((Result, 3)), Ok((Language, <2 bytes>))]"
    );
    let cut = extension(flags, b"\x04\xFF\xFF\xFF\xFF\x03\x02\0\0\0f");
    assert_eq!(Message::decode(&cut), Err(DecodeError::FieldCutShort(Field::Language)));
    let last_cut = extension(1 | 1 << 21, b"\x04\x01");
    assert_eq!(
        Message::decode(&last_cut),
        Err(DecodeError::FieldCutShort(Field::TablesFingerprint))
    );
}

#[test]
fn listing_fields_ends_at_the_first_that_is_cut_short() {
    let packet = extension(0b111, &[4, 1, 0]);
    let fields: Vec<_> = Fields::new(&packet).unwrap().collect();
    assert_eq!(
        fields,
        [Ok((Field::Op, Value::Number(4))), Err(DecodeError::FieldCutShort(Field::RequestId))]
    );
}

#[test]
fn a_negative_cid_goes_there_and_back() {
    let sent = Message::AddonRecv {
        prefix: b"P",
        channel: 2,
        target: b"",
        sender_cid: i32::MIN,
        sender_name: b"",
        payload: b"",
    };
    assert_eq!(Message::decode(&sent.to_packet()), Ok(sent));
}

#[test]
fn an_unknown_operation_or_another_type_is_named() {
    assert_eq!(Message::decode(&extension(1, &[9])), Err(DecodeError::UnknownOperation(9)));
    assert_eq!(Message::decode(&game_packet(&[0; 8])), Err(DecodeError::OtherType(0x0F)));
}

#[test]
fn a_message_shows_the_size_of_its_payload_only() {
    assert_eq!(
        format!("{:?}", addon_send("P", 2, b"", b"secret")),
        "ADDON_SEND { op: 2, request_id: 7, prefix: <1 bytes>, channel: 2, payload: <6 bytes> }"
    );
}

#[test]
fn a_text_reply_whose_texts_are_cut_short_is_malformed() {
    let block = texts::encode([(1, "one"), (2, "two")]);
    for len in (1..block.len()).filter(|&len| len != 9) {
        let reply = Message::TextReply {
            request_id: 1,
            language: b"fr",
            text_kind: b"npc_name",
            texts: &block[..len],
        };
        assert_eq!(
            Message::decode(&reply.to_packet()),
            Err(DecodeError::FieldCutShort(Field::Texts))
        );
        assert_eq!(texts::decode(&block[..len]).filter(Result::is_err).take(2).count(), 1);
    }
}

#[test]
fn a_text_is_cut_to_65535_bytes_at_a_character_boundary() {
    for (text, kept) in [("a".repeat(70_000), 65_535), ("é".repeat(40_000), 65_534)] {
        let block = texts::encode([(1, &text)]);
        assert_eq!(texts::decode(&block).collect::<Vec<_>>(), [Ok((1, &text.as_bytes()[..kept]))]);
    }
}

#[test]
fn reserved_fields_are_named_by_their_numbers() {
    let packet = extension(1 | 1 << 21 | 1 << 22 | 1 << 31, &[0; 5]);
    assert_eq!(Fields::new(&packet).unwrap().reserved().collect::<Vec<_>>(), [22, 31]);
}
