//! Raw bytes into the decoder. It agrees with the model's, and decode, encode and decode agree.

use archext::wire::{Fields, Message, Packet, Value};

use crate::reference::wire::{self, Ext, EXTENSION};

pub fn run(data: &[u8]) {
    let whole = Packet::from_bytes(data.to_vec());
    assert_eq!(whole.is_ok(), wire::is_packet(data));
    // Few inputs have a right envelope, so each is tried as a body too.
    for packet in whole.into_iter().chain([Packet::new(EXTENSION, data)]) {
        check(&packet);
    }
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
