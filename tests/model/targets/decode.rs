//! Raw bytes into the decoders. They agree with the model's, and decode, encode and decode agree.

use archext::extension::{Capability, Field, Record};
use archext::server::Delivery;
use archext::wire::{Fields, Message, Packet, Value};
use archext::{Bytes, Limits};

use crate::reference::relay::from_another_process;
use crate::reference::wire::field::{REQUEST_ID, SENDER_CID};
use crate::reference::wire::{self, Ext, EXTENSION, WIDTHS};

#[derive(Clone, Copy)]
enum Type {
    Undeclared,
    Block,
    U8,
    U16,
    U32,
    I32,
}

pub fn run(data: &[u8]) {
    // The last bytes also say what is declared of the fields 22 to 31.
    let mut types = [Type::Undeclared; 10];
    for (declared, &byte) in types.iter_mut().zip(data.iter().rev()) {
        use Type::*;
        *declared = [Undeclared, Block, U8, U16, U32, I32][usize::from(byte % 6)];
    }
    let whole = Packet::from_bytes(data.to_vec());
    assert_eq!(whole.is_ok(), wire::is_packet(data));
    check_delivery(data);
    // Few inputs have a right envelope, so each is tried as a body too.
    for packet in whole.into_iter().chain([Packet::new(EXTENSION, data)]) {
        check(&packet);
        check_declared(&packet, types);
        check_delivery(packet.as_bytes());
    }
}

fn check_delivery(bytes: &[u8]) {
    let limits = Limits { max_payload: 8, ..Limits::default() };
    let message = wire::is_packet(bytes).then(|| Ext::decode(bytes)).flatten();
    let expected = message.and_then(|message| from_another_process(&message, limits.max_payload));
    let delivery = Delivery::from_bytes(limits, bytes.to_vec()).ok();
    assert_eq!(delivery.map(|it| it.as_bytes().to_vec()), expected.map(|it| it.encode()));
}

fn check_declared(packet: &Packet, types: [Type; 10]) {
    let mut capability = Capability::new("own", 1);
    for (number, declared) in (22..).zip(types) {
        capability = match declared {
            Type::Undeclared => capability,
            Type::Block => capability.field(Field::<Bytes>::reserved(number, "own")),
            Type::U8 => capability.field(Field::<u8>::reserved(number, "own")),
            Type::U16 => capability.field(Field::<u16>::reserved(number, "own")),
            Type::U32 => capability.field(Field::<u32>::reserved(number, "own")),
            Type::I32 => capability.field(Field::<i32>::reserved(number, "own")),
        };
    }
    let widths = types.map(|it| [None, Some(0), Some(1), Some(2), Some(4), Some(4)][it as usize]);
    match (capability.decode(packet), Ext::read(packet.as_bytes(), &widths)) {
        (Err(_), None) => {}
        (Ok((code, id, record)), Some(expected)) => {
            assert_eq!((code.into(), id), (expected.op(), expected.number(REQUEST_ID)));
            let standard = WIDTHS.iter().enumerate().map(|(field, width)| match width {
                0 => Type::Block,
                _ if field == SENDER_CID => Type::I32,
                _ => Type::U32,
            });
            for (field, declared) in standard.chain(types).enumerate().skip(2) {
                check_field(&record, &expected, field, declared);
            }
        }
        (ours, expected) => panic!("decoded {ours:?}, and the model {expected:?}"),
    }
}

fn check_field(record: &Record, expected: &Ext, field: usize, declared: Type) {
    let at = field as u8;
    let number = match declared {
        Type::Block | Type::Undeclared => {
            return assert_eq!(record.get::<Bytes>(Field::reserved(at, "")), expected.block(field));
        }
        Type::U8 => record.get::<u8>(Field::reserved(at, "")).into(),
        Type::U16 => record.get::<u16>(Field::reserved(at, "")).into(),
        Type::U32 => record.get::<u32>(Field::reserved(at, "")),
        Type::I32 => record.get::<i32>(Field::reserved(at, "")) as u32,
    };
    assert_eq!(number, expected.number(field), "field {field}");
}

fn check(packet: &Packet) {
    match (Message::decode(packet), Ext::decode(packet.as_bytes())) {
        (Err(_), None) => {}
        (Ok(message), Some(expected)) => {
            let again = message.to_packet();
            assert_eq!(again.as_bytes(), expected.canonical().encode());
            assert_eq!(Message::decode(&again), Ok(message));
            for (field, value) in Fields::new(packet).unwrap().map(Result::unwrap) {
                match value {
                    Value::Number(n) => assert_eq!(n as u32, expected.number(field as usize)),
                    Value::Block(bytes) => assert_eq!(bytes, expected.block(field as usize)),
                }
            }
        }
        (ours, expected) => panic!("decoded {ours:?}, and the model {expected:?}"),
    }
}
