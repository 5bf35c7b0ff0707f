//! Structured messages there and back, with the model's bytes in between.

use arbitrary::{Result, Unstructured};
use archext::wire::{texts, Message};

use crate::reference::wire::field::*;
use crate::reference::wire::{self, op, Ext, OPERATIONS, WIDTHS};

pub fn run(data: &[u8]) {
    let Ok(expected) = any_message(&mut Unstructured::new(data)) else { return };
    let message = typed(&expected);
    let packet = message.to_packet();
    assert_eq!(packet.as_bytes(), expected.canonical().encode());
    assert_eq!(Message::decode(&packet), Ok(message));
}

fn any_message(input: &mut Unstructured<'_>) -> Result<Ext> {
    let mut message = Ext::new(input.int_in_range(0..=op::TEXT_REPLY)?);
    for &field in OPERATIONS[message.op() as usize] {
        message = match field {
            TEXT_IDS => message.with_block(field, ids_there_and_back(input.arbitrary()?)),
            TEXTS => message.with_block(field, texts_there_and_back(input.arbitrary()?)),
            _ if WIDTHS[field] == 0 => message.with_block(field, input.arbitrary::<&[u8]>()?),
            _ => message.with_number(field, input.arbitrary::<u32>()?),
        };
    }
    Ok(message)
}

fn ids_there_and_back(ids: Vec<u32>) -> Vec<u8> {
    let block = texts::encode_ids(&ids);
    assert_eq!(block.chunks(4).map(wire::little_endian).collect::<Vec<_>>(), ids);
    assert_eq!(texts::decode_ids(&block).unwrap().collect::<Vec<_>>(), ids);
    block
}

fn texts_there_and_back(mut rows: Vec<(u32, String)>) -> Vec<u8> {
    // One first text in 256 is moved across the limit of 65,535 bytes.
    if let Some((_, text)) = rows.first_mut().filter(|(id, _)| id % 256 == 255) {
        text.insert_str(0, &"x".repeat(65_530));
    }
    let block = texts::encode(rows.clone());
    let expected: Vec<_> = rows.into_iter().map(|(id, text)| wire::write_text(id, text)).collect();
    assert_eq!(block, expected.concat());
    let back = texts::decode(&block).map(|row| row.ok().map(|(id, text)| (id, text.to_vec())));
    assert_eq!(back.collect::<Option<_>>(), wire::read_texts(&block));
    block
}

fn typed(message: &Ext) -> Message<'_> {
    let byte = |field| message.number(field) as u8;
    let short = |field| message.number(field) as u16;
    let block = |field| message.block(field);
    let (request_id, language) = (message.number(REQUEST_ID), block(LANGUAGE));
    let (version_major, version_minor) = (short(MAJOR), short(MINOR));
    let (software, capabilities) = (block(SOFTWARE), block(CAPABILITIES));
    let (prefix, channel) = (block(PREFIX), byte(CHANNEL));
    let (target, payload) = (block(TARGET), block(PAYLOAD));
    let (languages, text_kind) = (block(LANGUAGES), block(TEXT_KIND));
    match message.op() {
        op::HELLO => {
            Message::Hello { version_major, version_minor, software, capabilities, language }
        }
        op::HELLO_ACK => Message::HelloAck {
            version_major,
            version_minor,
            software,
            capabilities,
            max_payload: short(MAX_PAYLOAD),
            rate_burst: short(BURST),
            rate_per_sec: short(PER_SECOND),
            language,
            languages,
            tables_fingerprint: block(FINGERPRINT),
        },
        op::ADDON_SEND => Message::AddonSend { request_id, prefix, channel, target, payload },
        op::ADDON_RECV => Message::AddonRecv {
            prefix,
            channel,
            target,
            sender_cid: message.number(SENDER_CID) as i32,
            sender_name: block(SENDER_NAME),
            payload,
        },
        op::RESULT => Message::Result { request_id, result: byte(RESULT) },
        op::SET_LANGUAGE => Message::SetLanguage { request_id, language },
        op::LANGUAGE_ACK => Message::LanguageAck { request_id, language, languages },
        op::TEXT_REQUEST => {
            Message::TextRequest { request_id, text_kind, text_ids: block(TEXT_IDS) }
        }
        _ => Message::TextReply { request_id, language, text_kind, texts: block(TEXTS) },
    }
}
