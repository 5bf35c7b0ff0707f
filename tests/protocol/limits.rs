//! The limits that a client announces, keeps and shares out.

use archext::client::{self, Event, SendError, To};
use archext::wire::{Field, Message};
use archext::{Ignored, Role, Time};

use crate::script::{negotiated, receive, sent, ACK};
use crate::sim::{ms, p, Sim};

#[test]
fn a_payload_over_the_announced_limit_is_skipped_and_reported() {
    let mut plain = negotiated(ACK);
    let mut hear = |len| {
        let (prefix, target, sender_name, payload) = (b"Demo", b"", b"Bob", &vec![0; len]);
        let message =
            Message::AddonRecv { prefix, channel: 2, target, sender_cid: 1, sender_name, payload };
        receive(&mut plain, Time::ZERO, message)
    };
    assert!(matches!(hear(255)[..], [Event::Message(_)]));
    for len in [256, 8_000_000] {
        assert_eq!(hear(len), [Event::Ignored(Ignored::Invalid(Field::Payload))]);
    }
}

#[test]
fn the_announced_payload_limit_can_be_met_by_the_fullest_message() {
    for max_frame in [1000, 1001, 1009, 64 << 10] {
        let mut sim = Sim::with(|config| {
            (config.limits.max_payload, config.link.max_frame_to_server) = (u16::MAX, max_frame);
        });
        let name = "N".repeat(48);
        let alix = sim.player(&name);
        let longest = sim.client(alix).agreement().unwrap().limits.max_payload;
        assert!(usize::from(longest) > max_frame - 130);
        let (prefix, payload) = (p("Sixteen.letters!"), vec![7; longest.into()]);
        sim.client(alix).send_message(prefix, To::Whisper(p(&name)), &payload).unwrap();
        sim.settle();
        assert_eq!(sim.payloads(alix), [payload]);
    }
}

#[test]
fn an_addon_that_keeps_the_queue_full_does_not_lock_another_out() {
    let mut plain = negotiated(ACK);
    // Frames of 17 ms, of which six or seven pass between two tokens.
    let mut frames = (0..2000).map(|frame| ms(frame * 17));
    for _ in 0..50 {
        while plain.session_mut().send_message(p("Big"), To::Say, b"").is_ok() {}
        let small = plain.session_mut().send_message(p("Small"), To::Say, b"").unwrap();
        let mut ids = Vec::new();
        while !ids.contains(&small.get()) {
            while plain.session_mut().send_message(p("Big"), To::Say, b"").is_ok() {}
            for packet in sent(&mut plain, frames.next().unwrap()) {
                let Ok(Message::AddonSend { request_id, .. }) = Message::decode(&packet) else {
                    panic!()
                };
                ids.push(request_id);
            }
        }
        assert!(ids.iter().take(2).any(|&id| id == small.get()), "{ids:?}");
    }
}

#[test]
fn any_number_of_prefixes_queue_twice_the_capacity_at_most() {
    let mut plain = negotiated(ACK);
    let mut send =
        |number: usize| plain.session_mut().send_message(p(&format!("P{number}")), To::Say, b"");
    assert_eq!((0..1000).filter(|&number| send(number).is_ok()).count(), 512);
}

#[test]
fn a_queue_that_is_full_because_the_host_never_entered_the_world_says_so() {
    let mut sim = Sim::new();
    let alix = sim.connect(Role::World, client::Config::default());
    let session = sim.client(alix);
    let refusal = |session: &mut client::Session| {
        (0..1000).find_map(|_| session.send_message(p("Demo"), To::Say, b"").err()).unwrap()
    };
    assert_eq!((refusal(session), session.pending_messages()), (SendError::NotInWorld, 256));
    assert!(SendError::NotInWorld.to_string().contains("`enter_world`"));
    session.enter_world();
    assert_eq!(refusal(session), SendError::QueueFull);
}

#[test]
fn a_plain_client_asks_for_no_more_input_while_1024_events_wait() {
    let mut plain = negotiated(ACK);
    let taken = (0..2000).take_while(|_| {
        plain.handle_packet(Time::ZERO, Message::Result { request_id: 0, result: 1 }.to_packet());
        plain.wants_input()
    });
    assert_eq!(taken.count(), 1023);
    plain.poll_event();
    assert!(plain.wants_input());
}
