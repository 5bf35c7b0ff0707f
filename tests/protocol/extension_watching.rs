//! Screens, traces and reports.

use std::mem;
use std::sync::{Arc, Mutex};

use archext::client::{self, Cause, Event, To};
use archext::link::{self, Verdict};
use archext::server::{self, Outcome};
use archext::wire::{Message, Packet};
use archext::{Channel, ResultCode, Role, TextKind};

use crate::extension_pair::*;
use crate::link::step;
use crate::script::failures;
use crate::sim::{addon_send, game_packet, ms, p, Sim};

/// What a screen or a trace has noted.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<String>>>);

impl Seen {
    fn note(&self, packet: &Packet) {
        let name = match (Message::decode(packet), notes(2).decode(packet)) {
            (Ok(message), _) => message.name().into(),
            (_, Ok((code, ..))) => format!("op {code}"),
            _ => format!("type {:#04X}", packet.packet_type()),
        };
        self.0.lock().unwrap().push(name);
    }

    fn screen(&self) -> impl FnMut(archext::Time, &Packet) -> Verdict {
        let seen = self.clone();
        move |_, packet| {
            seen.note(packet);
            Verdict::Pass
        }
    }

    fn take(&self) -> Vec<String> {
        mem::take(&mut self.0.lock().unwrap())
    }
}

/// Gives `verdict` on the second packet, and passes the others.
fn on_the_second(verdict: Verdict) -> impl FnMut(archext::Time, &Packet) -> Verdict {
    let mut count = 0;
    move |_, _| {
        count += 1;
        if count == 2 {
            verdict
        } else {
            Verdict::Pass
        }
    }
}

fn ask_three_texts(pair: &mut Pair) {
    for id in 1..=3 {
        pair.client().request_texts(TextKind::NpcName, &[id]).unwrap();
    }
}

fn answered(events: &[Event]) -> Vec<u32> {
    let id = |event: &Event| if let Event::Texts(texts) = event { texts.id } else { None };
    events.iter().filter_map(id).map(|id| id.get()).collect()
}

#[test]
fn screens_and_a_trace_see_every_packet_after_the_handshake_in_order() {
    for layer in linked_layers() {
        let mut pair = Pair::unconnected(layer, serving([notes(2)]), asking([notes(2)]));
        let [incoming, outgoing, at_client] = [(); 3].map(|()| Seen::default());
        pair.screen(incoming.screen());
        pair.client_connection().screen(at_client.screen());
        let traced = outgoing.clone();
        pair.trace(move |bytes| traced.note(&Packet::from_bytes(bytes.to_vec()).unwrap()));
        pair.settle();
        pair.enter("Alix");
        pair.client_connection().send_game_packet(game_packet(b"move")).unwrap();
        pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
        pair.client().request_texts(TextKind::NpcName, &[1]).unwrap();
        pair.client().request(READ, slot(1)).unwrap();
        pair.call().answer(slot(1)).unwrap();
        pair.status().push(CHANGED, slot(1)).unwrap();
        pair.settle();

        assert_eq!(incoming.take(), ["HELLO", "type 0x0F", "ADDON_SEND", "TEXT_REQUEST", "op 9"]);
        let written = ["type 0x48", "HELLO_ACK", "ADDON_RECV", "TEXT_REPLY", "op 10", "op 12"];
        assert_eq!(outgoing.take(), written);
        assert_eq!(at_client.take(), written[1..]);
    }
}

#[test]
fn a_text_request_that_is_dropped_is_not_answered_and_the_next_one_is() {
    for layer in linked_layers() {
        for is_at_server in [true, false] {
            let mut pair = Pair::with_notes(layer);
            match is_at_server {
                true => pair.screen(on_the_second(Verdict::Drop)),
                false => pair.client_connection().screen(on_the_second(Verdict::Drop)),
            }
            ask_three_texts(&mut pair);
            assert_eq!(answered(&pair.events()), [1, 3]);
            pair.wait(11_000);
            assert!(matches!(failures(pair.events())[..], [(2, _, Cause::NoAnswer)]));
        }
    }
}

#[test]
fn a_packet_that_the_link_would_skip_meets_the_screen_too() {
    let mut sim = Sim::new();
    let (id, seen) = (sim.connect_raw(Role::World), Seen::default());
    sim.server_events(id);
    let noted = seen.clone();
    sim.hub.screen(id, move |_, packet| {
        noted.note(packet);
        Verdict::Drop
    });
    let in_clear = [game_packet(b"early").as_bytes(), &step(7, b"")].concat();
    sim.hub.handle_input(id, ms(0), &in_clear);
    sim.settle();
    assert_eq!(seen.take(), ["type 0x0F", "type 0x48"]);
    assert!(sim.server_events(id).is_empty());
}

#[test]
fn a_server_that_closes_acts_on_nothing_from_that_packet_on() {
    for layer in linked_layers() {
        let mut pair = Pair::with_notes(layer);
        let status = pair.status();
        pair.screen(on_the_second(Verdict::Close));
        pair.may_end = true;
        for number in 1..=3 {
            pair.client().request(WRITE, slot(number)).unwrap();
        }
        assert_eq!(pair.call().record(), &slot(1));
        assert_eq!((pair.server_end, status.has_ended()), (Some(link::Error::Screened), true));
    }
}

#[test]
fn a_client_that_closes_fails_what_was_not_answered_before() {
    let mut pair = Pair::with_notes(Layer::Connection);
    pair.client_connection().screen(on_the_second(Verdict::Close));
    pair.may_end = true;
    ask_three_texts(&mut pair);
    let mut events = pair.events();
    let lost = failures(events.split_off(1));
    assert_eq!(answered(&events), [1]);
    assert!(matches!(lost[..], [(2, _, Cause::Disconnected), (3, _, Cause::Disconnected)]));
    assert_eq!(pair.client_end, Some(link::Error::Screened));
}

#[test]
fn a_screen_is_told_when_a_packet_arrived_and_not_when_it_was_polled() {
    for layer in linked_layers() {
        let mut config = serving([notes(1)]);
        config.link.reply_budget = 0;
        let mut pair = Pair::new(layer, config, asking([notes(1)]));
        let arrivals = Arc::new(Mutex::new(Vec::new()));
        let noted = Arc::clone(&arrivals);
        pair.screen(move |arrival, _| {
            noted.lock().unwrap().push(arrival);
            Verdict::Pass
        });
        pair.client_reads = false;
        for _ in 0..3 {
            pair.client().request_texts(TextKind::NpcName, &[1]).unwrap();
            pair.wait(1_000);
        }
        assert_eq!(arrivals.lock().unwrap().len(), 1);
        pair.client_reads = true;
        pair.settle();
        assert_eq!(*arrivals.lock().unwrap(), [0, 1_000, 2_000].map(ms));
    }
}

fn reports(events: Vec<server::Event>) -> Vec<server::Report> {
    let report =
        |event| if let server::Event::Report(report) = event { Some(*report) } else { None };
    events.into_iter().filter_map(report).collect()
}

#[test]
fn each_message_is_reported_with_its_outcome_and_without_its_payload() {
    for layer in layers() {
        let mut config = serving([]);
        (config.report_messages, config.own_channels) = (true, vec![Channel::Server]);
        let mut pair = Pair::new(layer, config, client::Config::default());
        for to in [To::Say, To::Whisper(p("Nobody")), To::Server] {
            pair.client().send_message(p("Demo"), to, b"hunter2").unwrap();
        }
        let lines: Vec<_> = reports(pair.server_events()).iter().map(ToString::to_string).collect();
        let expected = [
            "Alix Demo SAY 7 bytes: relayed to 1".into(),
            format!("Alix Demo WHISPER 7 bytes: {}", ResultCode::TARGET_OFFLINE),
            "Alix Demo SERVER 7 bytes: taken by the host".into(),
        ];
        assert_eq!(lines, expected);
    }
}

#[test]
fn a_message_that_is_refused_at_any_step_is_reported_with_none_of_the_peers_text() {
    let mut sim =
        Sim::with(|config| (config.report_messages, config.limits.rate.burst) = (true, 1));
    let alix = sim.raw_player("Alix");
    let player = sim.id(alix);
    for (is_banned, prefix, channel, len, code) in [
        (true, "Demo", 2, 0, ResultCode::NOT_ALLOWED),
        (false, "a\nb", 2, 1, ResultCode::INVALID_PREFIX),
        (false, "Demo", 2, 300, ResultCode::MESSAGE_TOO_LONG),
        (false, "Demo", 99, 2, ResultCode::NOT_AVAILABLE),
        (false, "Demo", 2, 3, ResultCode::THROTTLED),
    ] {
        sim.hub.roster_mut().set_chat_banned(player, is_banned).unwrap();
        sim.exchange(alix, addon_send(prefix, channel, b"", &vec![0; len]));
        let [report] = &reports(sim.server_events(alix))[..] else { panic!() };
        assert_eq!((report.sender, report.prefix), (p("Alix"), prefix.parse().ok()));
        assert_eq!(
            (report.channel, report.payload_len, report.outcome),
            (channel, len, Outcome::Refused(code))
        );
        assert!(!report.to_string().contains('\n'));
    }
}
