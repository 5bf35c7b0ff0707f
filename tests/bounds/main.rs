//! How much memory a peer can make a server hold, by a counting allocator. `--nocapture` shows the
//! figures.

mod crowd;
mod rig;
#[path = "../support/seeded.rs"]
#[allow(dead_code, reason = "only the switch for long runs is of use here")]
mod seeded;

use std::iter;
use std::sync::Arc;

use archext::link::{self, Error, Link};
use archext::server::{Config, PlainConnection};
use archext::text::Catalogue;
use archext::wire::{texts, Message, Packet};
use archext::{client, Rate, Role, TextKind, Time, WriteBuffer};
use rig::{addon_send, Client, Meter, Rig, KIB, MIB};

const IDLE: u64 = 11 * KIB;
/// For one unfinished frame.
const INPUT: u64 = 256 * KIB;
/// For waiting replies and deliveries.
const OUTPUT: u64 = 2 * MIB;
/// For waiting game packets, which the host sends.
const GAME_OUTPUT: u64 = 8 * MIB;
/// For a host that reads on when it was told not to.
const PAUSED_INPUT: u64 = 4 * MIB;

const WHISPER: u8 = 1;
const SAY: u8 = 2;

#[track_caller]
fn assert_within(what: &str, measured: u64, bound: u64) {
    println!("{what}: {measured} (at most {bound})");
    assert!(measured <= bound);
}

/// No rate limit gets in the way, and item 1 has a text of `text_len` bytes.
fn generous(text_len: usize) -> Config {
    let mut catalogue = Catalogue::new();
    catalogue.insert(TextKind::ItemDesc, 1, None, &"x".repeat(text_len)).unwrap();
    let mut config = Config::default();
    config.texts = Arc::new(catalogue);
    config.limits.rate = Rate { burst: u16::MAX, per_second: u16::MAX };
    config
}

fn text_request() -> Packet {
    let text_ids = &texts::encode_ids(&[1; texts::MAX_IDS]);
    Message::TextRequest { request_id: 1, text_kind: b"item_desc", text_ids }.to_packet()
}

/// It earns the smallest reply there is, which costs the most for each byte of the budget.
fn refused_message() -> Packet {
    addon_send(b"", SAY, b"")
}

fn game_packet(frame_len: usize) -> Packet {
    Packet::new(0x7E, &vec![0; (frame_len - 10) / 8 * 8 - 20])
}

#[test]
fn a_declared_size_of_4_gib_allocates_nothing_beyond_the_bytes_that_came() {
    for (opening, guard) in [(Rig::accept as fn(&mut Rig) -> Client, 0xD6), (Rig::connect, 0xB1)] {
        let mut rig = Rig::new(Config::default());
        let client = opening(&mut rig);
        rig.feed(client.id, &[]);
        let before = rig.meter.total;
        rig.with_hub(|hub| hub.handle_input(client.id, Time::ZERO, &[guard, 255, 255, 255, 255]));
        assert_within("a server told 4 GiB allocates", rig.meter.total - before, 5);
        let before = rig.meter.held;
        rig.poll();
        assert!(matches!(rig.error, Some(Error::FrameTooLarge { size: u32::MAX, .. })));
        assert!(rig.meter.held < before && rig.meter.peak < 2 * IDLE);
    }

    let mut meter = Meter::default();
    let mut client = meter.watch(|| client::Connection::new(client::Config::default()));
    meter.watch(|| client.connect(Role::World, [2; 32].into(), Time::ZERO));
    let before = meter.total;
    let polled = meter.watch(|| {
        client.handle_input(Time::ZERO, &[0xD6, 255, 255, 255, 255]);
        client.poll_event()
    });
    assert!(matches!(polled, Err(Error::FrameTooLarge { .. })));
    assert_within("a client told 4 GiB allocates", meter.total - before, 5);
}

#[test]
fn a_frame_that_is_only_announced_reserves_nothing() {
    let mut rig = Rig::new(Config::default());
    let mut client = rig.connect();
    let (frame, before) = (client.frame(game_packet(64 << 10)), rig.meter.total);
    rig.feed(client.id, &frame[..9]);
    assert_within("a server told 64 KiB allocates", rig.meter.total - before, 9);
}

#[test]
fn dripped_bytes_are_reallocated_a_bounded_number_of_times() {
    for frame_len in [4 << 10, 64 << 10] {
        let mut rig = Rig::new(Config::default());
        let mut client = rig.connect();
        let (frame, before) = (client.frame(game_packet(frame_len)), rig.meter.total);
        frame.chunks(1).for_each(|byte| rig.feed(client.id, byte));
        assert_eq!(rig.error, None);
        assert_within("dripping, peak", rig.meter.peak, IDLE + INPUT);
        assert_within("dripping, allocated in all", rig.meter.total - before, 4 * frame_len as u64);
    }
}

/// Leaves the host with bytes that it cannot write.
fn fill_socket(rig: &mut Rig, client: &mut Client) {
    rig.with_hub(|hub| {
        hub.send_game_packet(client.id, Packet::new(0x7E, &[])).unwrap();
        assert!(hub.poll_transmit(client.id, &mut client.out));
    });
}

fn outwait_lag(rig: &mut Rig) {
    for now in [0, 5001].map(Time::from_millis) {
        rig.with_hub(|hub| hub.handle_timeout(now));
    }
    rig.poll();
}

/// The smallest messages, each with one recipient, cost the most for each byte of the reserve.
#[test]
fn a_lagging_peer_holds_a_few_times_the_reserve_and_gives_it_back_when_it_has_stalled() {
    let mut config = generous(0);
    config.reserve = 1 << 20;
    let mut rig = Rig::new(config);
    let (mut deaf, mut talker) = (rig.join(0), rig.join(1));
    fill_socket(&mut rig, &mut deaf);
    let whispers = talker.frame(addon_send(b"A", WHISPER, b"")).repeat(30_000);
    let left = rig.offer(talker.id, &whispers);
    assert!(!left.is_empty(), "the sender should wait for the reserve");
    assert_within("lagging on a reserve of 1 MiB, peak", rig.meter.peak, 4 * MIB);
    outwait_lag(&mut rig);
    assert!(rig.offer(talker.id, left).is_empty());
    assert_within("stalled after lagging, held", rig.meter.held, OUTPUT);
}

#[test]
fn a_peer_that_never_reads_stops_costing_memory() {
    let mut rig = Rig::new(generous(0));
    let (mut deaf, mut talker) = (rig.join(0), rig.join(1));
    let whispers = talker.frame(addon_send(b"A", WHISPER, b"")).repeat(6000);
    let refusals = deaf.frame(refused_message()).repeat(10_000);
    fill_socket(&mut rig, &mut deaf);
    rig.feed(talker.id, &talker.frame(addon_send(b"A", WHISPER, b"")));
    outwait_lag(&mut rig);

    assert!(rig.offer(talker.id, &whispers).is_empty());
    let unread = rig.offer(deaf.id, &refusals).len();
    assert_within("never reading, peak", rig.meter.peak, OUTPUT);

    let full = rig.meter.held;
    assert!(rig.offer(talker.id, &whispers).is_empty());
    assert!(unread > 0 && !rig.hub.wants_input(deaf.id));
    assert_within("never reading, growth once full", rig.meter.held.saturating_sub(full), 0);

    let send = || rig.with_hub(|hub| hub.send_game_packet(deaf.id, Packet::new(0x7E, &[])));
    let refusal = iter::repeat_with(send).find_map(Result::err);
    assert_eq!(refusal, Some(link::SendError::Full.into()));
    assert_within("never reading, peak with game packets", rig.meter.peak, OUTPUT + GAME_OUTPUT);
}

#[test]
fn a_peer_that_never_reads_is_cut_off_by_a_host_that_reads_on() {
    let mut rig = Rig::new(Config::default());
    let mut deaf = rig.join(0);
    let refusals = deaf.frame(refused_message()).repeat(300);
    (0..300).for_each(|_| rig.feed(deaf.id, &refusals));
    assert_within("never reading nor paused, peak", rig.meter.peak, OUTPUT + PAUSED_INPUT);
    while rig.error.is_none() {
        assert_ne!(rig.drain(&mut deaf), 0);
    }
    assert_eq!(rig.error, Some(Error::NotReading));
}

#[test]
fn a_hub_that_is_not_polled_asks_for_no_more_input_and_takes_no_more_than_its_limit() {
    let mut rig = Rig::new(Config::default());
    let mut client = rig.join(0);
    let (id, read) = (client.id, client.frame(game_packet(1 << 10)).repeat(16));
    let mut reads = 0;
    while rig.hub.wants_input(id) {
        rig.with_hub(|hub| hub.handle_input(id, Time::ZERO, &read));
        reads += 1;
    }
    assert_eq!(reads, (64usize << 10).div_ceil(read.len()));
    assert_within("a hub that is not polled, peak", rig.meter.peak, IDLE + INPUT);
    rig.poll();
    assert!(rig.hub.wants_input(id));

    (0..4000).for_each(|_| rig.with_hub(|hub| hub.handle_input(id, Time::ZERO, &read)));
    assert_within("a hub that is not polled nor paused, peak", rig.meter.peak, PAUSED_INPUT);
    rig.poll();
    assert_eq!(rig.error, Some(Error::NotReading));
}

#[test]
fn a_client_that_is_not_polled_asks_for_no_more_input_and_makes_no_events() {
    let (mut meter, mut client) = (Meter::default(), client::Connection::new(Default::default()));
    let mut server = Link::server(&Default::default(), [1; 32].into(), Time::ZERO);
    let mut out = WriteBuffer::new();
    meter.watch(|| client.connect(Role::World, [2; 32].into(), Time::ZERO));
    for _ in 0..2 {
        meter.watch(|| client.poll_transmit(Time::ZERO, &mut out));
        server.handle_input(Time::ZERO, &out);
        out.clear();
        let mut answer = WriteBuffer::new();
        server.poll_transmit(&mut answer);
        meter.watch(|| client.handle_input(Time::ZERO, &answer));
    }
    assert_eq!(server.poll_event(), Ok(Some(link::Event::Connected)));
    server.send(Message::Result { request_id: 0, result: 4 }.to_packet()).unwrap();
    server.poll_transmit(&mut out);
    let read = out.repeat(400);

    while client.wants_input() {
        meter.watch(|| client.handle_input(Time::ZERO, &read));
    }
    assert_within("a client that is not polled, peak", meter.peak, IDLE + INPUT);
    for _ in 0..(60 << 20) / read.len() {
        meter.watch(|| client.handle_input(Time::ZERO, &read));
    }
    assert_within("a client that is not polled nor paused, peak", meter.peak, 32 * MIB);
    assert_eq!(client.poll_event(), Ok(Some(client::Event::Connected)));
    assert_eq!(client.poll_event(), Err(Error::NotReading));
}

/// Sends a request `count` times, and reads only when the server stops listening.
fn flood(request: Packet, text_len: usize, count: usize) -> Meter {
    let mut rig = Rig::new(generous(text_len));
    let mut client = rig.join(0);
    let requests = client.frame(request).repeat(count);
    let (mut left, mut answered) = (&requests[..], 0);
    while !left.is_empty() || !rig.hub.wants_input(client.id) {
        left = rig.offer(client.id, left);
        answered += rig.drain(&mut client);
    }
    answered += rig.drain(&mut client);
    assert!(rig.error.is_none() && answered > count * (40 + texts::MAX_IDS * text_len));
    rig.meter
}

#[test]
fn floods_take_bounded_memory_and_allocate_linearly() {
    for (what, request, text_len, count) in
        [("texts", text_request(), 100, 60), ("refusals", refused_message(), 0, 10_000)]
    {
        let [short, long] = [count, 3 * count].map(|count| flood(request.clone(), text_len, count));
        assert_within(&format!("flood of {what}, peak"), long.peak, OUTPUT);
        let percent = 100 * long.total / short.total;
        assert_within(&format!("flood of {what} three times as long, % allocated"), percent, 310);
    }
}

#[test]
fn the_largest_reply_is_built_one_at_a_time() {
    let (text_len, reply_len) = (8 << 10, 64 * 8 * KIB);
    let peak = flood(text_request(), text_len, 4).peak;
    assert_within("flood of 512 KiB replies, peak", peak, 4 * reply_len);
}

#[test]
fn a_small_packet_that_the_host_keeps_does_not_keep_its_whole_read() {
    let mut rig = Rig::new(Config::default());
    let (mut deaf, mut talker) = (rig.connect(), rig.connect());
    rig.forward_to = Some(deaf.id);
    let skipped = talker.frame(Packet::new(Packet::EXTENSION, &[0xFF; 4000]));
    let read = [talker.frame(Packet::new(0x7E, &[])), skipped].concat();
    let before = rig.meter.held;
    (0..100).for_each(|_| rig.feed(talker.id, &read));
    assert_within("a forwarded packet of 21 bytes holds", (rig.meter.held - before) / 100, 200);
    assert_eq!(rig.drain(&mut deaf), 100 * 34);
}

#[test]
fn a_small_payload_that_an_addon_keeps_does_not_keep_its_whole_packet() {
    let (mut meter, mut session) =
        (Meter::default(), client::PlainConnection::new(Default::default()));
    let mut server = PlainConnection::new(Arc::default(), Role::World);
    session.handle_connect(Role::World);
    server.handle_packet(Time::ZERO, session.poll_packet(Time::ZERO).unwrap());
    session.handle_packet(Time::ZERO, server.poll_reply().unwrap().into_packet());
    while session.poll_event().is_some() {}

    let (prefix, target, sender_name, payload) = (b"A", b"", b"Bob", b"!");
    let message =
        Message::AddonRecv { prefix, channel: SAY, target, sender_cid: 1, sender_name, payload };
    let body = [message.to_packet().body(), &[0; 50_000]].concat();
    let kept = meter.watch(|| {
        session.handle_packet(Time::ZERO, Packet::new(Packet::EXTENSION, &body));
        session.poll_event()
    });
    assert!(matches!(kept, Some(client::Event::Message(_))));
    assert_within("a kept payload of 1 byte holds", meter.held, 1);
}

#[test]
fn a_relayed_message_takes_one_allocation_and_none_for_each_recipient() {
    for (channel, players) in [(WHISPER, 2), (SAY, 2), (SAY, 20)] {
        for payload_len in [32, 255] {
            let mut rig = Rig::new(Config::default());
            let mut clients: Vec<_> = (0..players).map(|number| rig.join(number)).collect();
            let message = clients[1].frame(addon_send(b"Prefix", channel, &vec![7; payload_len]));
            let mut relay = |rig: &mut Rig| {
                let before = rig.meter.allocations;
                rig.wait(100);
                rig.feed(clients[1].id, &message);
                assert!(rig.drain(&mut clients[0]) > payload_len + 40);
                clients.iter_mut().for_each(|client| _ = rig.drain(client));
                rig.meter.allocations - before
            };
            (0..2).for_each(|_| _ = relay(&mut rig));
            let most = (0..10).map(|_| relay(&mut rig)).max().unwrap();
            assert_within(&format!("allocations, channel {channel}, {players} players"), most, 1);
        }
    }
}

/// What a connection holds: the memory that closing it gives back.
fn cost_of_idling(traffic: impl Fn(&mut Rig, &mut Client)) -> u64 {
    let mut rig = Rig::new(generous(100));
    let (_other, mut client) = (rig.join(1), rig.join(0));
    traffic(&mut rig, &mut client);
    rig.drain(&mut client);
    assert_eq!(rig.error, None);
    rig.with_hub(|hub| hub.leave_world(client.id));
    let with_buffer = rig.meter.held;
    rig.meter.watch(|| client.out = WriteBuffer::new());
    let held = rig.meter.held;
    assert!(with_buffer - held <= 64 * KIB, "the host's write buffer keeps too much");
    rig.close(client);
    held - rig.meter.held
}

#[test]
fn an_idle_connection_holds_11_kib_whatever_it_has_carried() {
    fn send(rig: &mut Rig, client: &mut Client, packet: Packet, times: usize) {
        let bytes = client.frame(packet).repeat(times);
        let mut left = &bytes[..];
        while rig.drain(client) > 0 || !left.is_empty() {
            left = rig.offer(client.id, left);
        }
    }
    // The queue for output and the buffer for input keep some room, which this fills.
    let chat = |read_len: usize| {
        move |rig: &mut Rig, client: &mut Client| {
            send(rig, client, addon_send(b"A", WHISPER, b""), 16);
            // Only four frames together have a length that is a multiple of 8.
            let frames = [34, 34, 34, read_len - 102].map(|len| client.frame(game_packet(len)));
            rig.feed(client.id, &frames.concat());
        }
    };
    let heavy = |rig: &mut Rig, client: &mut Client| {
        send(rig, client, game_packet(64 << 10), 1);
        send(rig, client, text_request(), 20);
        send(rig, client, refused_message(), 2000);
        send(rig, client, addon_send(b"A", WHISPER, &[7; 255]), 300);
    };
    assert_within("idle, new", cost_of_idling(|_, _| {}), IDLE);
    let most = (256..=512).step_by(32).map(|len| cost_of_idling(chat(len))).max().unwrap();
    assert_within("idle, after messages", most, IDLE);
    assert_within("idle, after heavy traffic", cost_of_idling(heavy), IDLE);
}

#[test]
fn a_host_that_polls_nothing_leaves_no_list_growing() {
    let mut rig = Rig::new(Config::default());
    let request = rig.accept().output();
    let mut churn = |count| {
        for _ in 0..count {
            rig.with_hub(|hub| {
                let id = hub.accept(Role::World, [1; 32].into(), Time::ZERO);
                hub.handle_input(id, Time::ZERO, &request);
                assert!(hub.wants_input(id));
                hub.close(id);
            });
        }
        rig.meter.held
    };
    let after_few = churn(100);
    assert_within("a hub that is never polled, after 10,000 connections", churn(9900), after_few);
}

/// Key schedules take most of the time, so only a long run lets every connection get as far as
/// the world. The others end at each earlier point, in each way.
#[test]
fn a_hundred_thousand_connections_leave_nothing_behind() {
    let one_in = (500 / seeded::effort() as usize).max(1);
    let mut rig = Rig::new(Config::default());
    let request = {
        let mut client = rig.accept();
        let request = client.output();
        rig.close(client);
        request
    };
    let wave = |rig: &mut Rig, size: usize| {
        let arrive = |number: usize| {
            if number % one_in > 0 {
                let client = rig.accept();
                rig.feed(client.id, &request[..number % (request.len() + 1)]);
                return client;
            }
            let mut client = rig.join(number);
            rig.scatter(client.id, number);
            rig.feed(client.id, &client.frame(addon_send(b"A", SAY, b"left unread")));
            client
        };
        let clients: Vec<_> = (0..size).map(arrive).collect();
        rig.wait(10_001);
        let now = rig.now;
        clients.iter().step_by(3).for_each(|client| rig.with_hub(|hub| hub.handle_eof(client.id)));
        clients.iter().step_by(7).for_each(|client| rig.with_hub(|hub| hub.close(client.id)));
        rig.with_hub(|hub| hub.handle_timeout(now));
        rig.poll();
        clients.into_iter().for_each(|client| rig.close(client));
        assert!(rig.hub.roster().is_empty() && rig.hub.poll_timeout().is_none());
        rig.meter.held
    };
    let after_first = wave(&mut rig, 5000);
    let after_all = (1..20).map(|_| wave(&mut rig, 5000)).last().unwrap();
    assert_within("an empty hub after 5,000 connections", after_first, IDLE);
    assert_within("an empty hub after 100,000 connections", after_all, after_first);
}
