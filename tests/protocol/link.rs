//! The base layer: framing, the handshake, and what ends a connection.

use std::time::Duration;

use archext::link::{
    Cipher, CipherPath, Config, Direction, Error, Event, Link, SendError, Step, Tap,
};
use archext::wire::{InvalidPacket, Packet};
use archext::{Time, WriteBuffer};

use crate::sim::{drain, events, game_packet, hello, key, ms};

const CLIENT_KEY: [u8; 32] = [1; 32];
const SERVER_KEY: [u8; 32] = [2; 32];

fn client() -> Link {
    Link::client(&Config::default(), CLIENT_KEY.into(), Time::ZERO)
}

fn server() -> Link {
    Link::server(&Config::default(), SERVER_KEY.into(), Time::ZERO)
}

fn feed(link: &mut Link, bytes: &[u8]) -> (Vec<Event>, Option<Error>) {
    link.handle_input(Time::ZERO, bytes);
    events(|| link.poll_event())
}

fn fault(mut link: Link, bytes: &[u8]) -> Error {
    feed(&mut link, bytes).1.expect("the connection should have ended")
}

fn output(link: &mut Link) -> Vec<u8> {
    drain(|out| link.poll_transmit(out))
}

/// An open client and server.
fn pair_with(config: &Config) -> (Link, Link) {
    let mut client = Link::client(config, CLIENT_KEY.into(), Time::ZERO);
    let mut server = Link::server(config, SERVER_KEY.into(), Time::ZERO);
    for _ in 0..2 {
        feed(&mut server, &output(&mut client));
        feed(&mut client, &output(&mut server));
    }
    (client, server)
}

fn pair() -> (Link, Link) {
    pair_with(&Config::default())
}

pub(crate) fn step(operation: u8, block: &[u8]) -> Vec<u8> {
    let body = [&[3, operation][..], &(block.len() as u32).to_le_bytes(), block].concat();
    Packet::new(0x48, &body).as_bytes().to_vec()
}

fn encrypted(key: &[u8], plain: &[u8]) -> Vec<u8> {
    // Receivers check neither the padding nor the counter, so both are wrong here.
    let mut blocks = plain.to_vec();
    blocks.resize(plain.len().next_multiple_of(8), 0xEE);
    Cipher::new(key, CipherPath::default()).unwrap().encrypt(&mut blocks);
    blocks
}

fn frame(guard: u8, key: &[u8], packet: &[u8]) -> Vec<u8> {
    let blocks = encrypted(key, packet);
    [&header(guard, blocks.len() as u32 + 10)[..], &[9; 4], &blocks, &[guard + 0x0E]].concat()
}

fn header(guard: u8, size: u32) -> Vec<u8> {
    [&[guard][..], &size.to_le_bytes()].concat()
}

fn from_client(packet: impl AsRef<[u8]>) -> Vec<u8> {
    frame(0xB1, &CLIENT_KEY, packet.as_ref())
}

#[test]
fn packets_of_any_size_pass_both_ways_in_order() {
    let packets: Vec<_> = (0..20)
        .chain([16_000, 300, 60_000, 1])
        .map(|len| game_packet(&vec![len as u8; len]))
        .collect();
    let (mut client, mut server) = pair();
    for _ in 0..2 {
        packets.iter().for_each(|packet| client.send(packet.clone()).unwrap());
        let expected = packets.iter().cloned().map(Event::Packet).collect();
        assert_eq!(feed(&mut server, &output(&mut client)), (expected, None));
        (client, server) = (server, client);
    }
}

#[test]
fn frames_count_from_1_and_pad_with_zeros_to_a_multiple_of_8() {
    let (mut client, _) = pair();
    let mut expected = Vec::new();
    for (counter, body, padded) in [(1, 4, 24), (2, 5, 32), (3, 1, 24)] {
        let packet = game_packet(&vec![0xFF; body]);
        let mut plain = packet.as_bytes().to_vec();
        plain.resize(padded, 0);
        let mut frame = from_client(plain);
        frame[5..9].copy_from_slice(&[counter, 0, 0, 0]);
        expected.extend(frame);
        client.send(packet).unwrap();
    }
    assert_eq!(output(&mut client), expected);
}

#[test]
fn bytes_split_anywhere_or_joined_give_the_same_events() {
    let packets = [game_packet(b"one"), game_packet(&[2; 500])];
    let private_key = step(2, &encrypted(&SERVER_KEY, &CLIENT_KEY));
    let stream =
        [step(0, b""), private_key, from_client(&packets[0]), from_client(&packets[1])].concat();
    let expected = [&[Event::Connected][..], &packets.map(Event::Packet)].concat();
    for offset in 0..=stream.len() {
        let mut server = server();
        let seen = [feed(&mut server, &stream[..offset]).0, feed(&mut server, &stream[offset..]).0];
        assert_eq!(seen.concat(), expected, "split at {offset}");
    }
    let mut server = server();
    assert_eq!(
        stream.chunks(1).flat_map(|byte| feed(&mut server, byte).0).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn partial_writes_lose_nothing_and_hold_back_what_follows() {
    let (mut client, mut server) = pair();
    let (mut out, mut seen) = (WriteBuffer::new(), Vec::new());
    client.send(game_packet(b"one")).unwrap();
    assert!(client.poll_transmit(&mut out));
    client.send(game_packet(b"two")).unwrap();
    assert!(client.poll_transmit(&mut out));
    assert_eq!((out.as_ref().len(), format!("{out:?}").as_str()), (34, "WriteBuffer(34 bytes)"));
    while client.poll_transmit(&mut out) {
        seen.extend(feed(&mut server, &out[..out.len().min(5)]).0);
        out.advance(5);
    }
    assert_eq!(seen, [b"one", b"two"].map(|body| Event::Packet(game_packet(body))));
}

#[test]
fn one_drain_encrypts_about_16_kib() {
    let (mut client, _) = pair();
    (0..20).for_each(|_| client.send(game_packet(&[0; 1004])).unwrap());
    let mut out = WriteBuffer::new();
    client.poll_transmit(&mut out);
    assert_eq!(out.len(), 16 * 1034);
}

#[test]
fn a_fault_comes_after_earlier_packets_and_stays() {
    let (_, mut server) = pair();
    let good = from_client(game_packet(b"good"));
    let seen = feed(&mut server, &[&good[..], &[0x47], &good].concat());
    assert_eq!(seen, (vec![Event::Packet(game_packet(b"good"))], Some(Error::UnknownGuard(0x47))));
    server.handle_eof();
    assert_eq!(feed(&mut server, &good), (vec![], Some(Error::UnknownGuard(0x47))));
    assert_eq!(server.send(game_packet(b"")), Err(SendError::NotOpen));
}

#[test]
fn each_framing_fault_is_named() {
    let mut unclosed = from_client(game_packet(b""));
    *unclosed.last_mut().unwrap() = 0xAF;
    let cases = [
        (vec![0xA1], Error::WrongDirection),
        (
            from_client(&game_packet(&[0; 5]).as_bytes()[..24]),
            Error::Undecryptable(InvalidPacket::Size),
        ),
        (unclosed, Error::WrongClosingByte),
        (header(0xB1, 0), Error::ImpossibleSize(0)),
        (header(0xB1, 26), Error::ImpossibleSize(26)),
        (header(0xB1, 35), Error::ImpossibleSize(35)),
        (header(0xD6, 20), Error::ImpossibleSize(20)),
        (header(0xB1, u32::MAX), Error::FrameTooLarge { size: u32::MAX, limit: 65_536 }),
        (
            frame(0xB1, &SERVER_KEY, game_packet(b"").as_bytes()),
            Error::Undecryptable(InvalidPacket::Opening),
        ),
        (
            from_client(&game_packet(&[0; 20]).as_bytes()[..32]),
            Error::Undecryptable(InvalidPacket::Size),
        ),
    ];
    for (bytes, expected) in cases {
        assert_eq!(fault(pair().1, &bytes), expected);
    }
    assert_eq!(fault(pair().0, &[0xB1]), Error::WrongDirection);
}

#[test]
fn the_largest_frame_is_256_bytes_then_64_kib_at_the_server_and_8_mib_at_the_client() {
    for (mut link, limit) in
        [(server(), 256), (client(), 256), (pair().1, 64 << 10), (pair().0, 8 << 20)]
    {
        assert_eq!(feed(&mut link, &header(0xD6, limit)), (vec![], None));
    }
    for (link, limit) in
        [(server(), 256), (client(), 256), (pair().1, 64 << 10), (pair().0, 8 << 20)]
    {
        let size = limit as u32 + 1;
        assert_eq!(fault(link, &header(0xD6, size)), Error::FrameTooLarge { size, limit });
    }
}

#[test]
fn sending_too_large_a_packet_is_the_callers_error_and_harms_nothing() {
    let mut config = Config::default();
    config.max_frame_to_server = 50;
    let (mut client, mut server) = pair_with(&config);
    assert_eq!(
        client.send(game_packet(&[0; 21])),
        Err(SendError::TooLarge { size: 58, limit: 50 })
    );
    assert_eq!(client.send(Packet::new(0x48, &[])), Err(SendError::ReservedType(0x48)));
    client.send(game_packet(&[0; 20])).unwrap();
    assert_eq!(
        feed(&mut server, &output(&mut client)),
        (vec![Event::Packet(game_packet(&[0; 20]))], None)
    );
}

#[test]
fn nothing_can_be_sent_before_the_handshake_is_complete() {
    assert_eq!(client().send(game_packet(b"")), Err(SendError::NotOpen));
    assert_eq!(server().send(game_packet(b"")), Err(SendError::NotOpen));
}

#[test]
fn the_older_client_is_told_apart() {
    let opening = hex::decode("d610004800000000000000000001006b").unwrap();
    assert_eq!(fault(server(), &opening), Error::LegacyClient);
    assert!(Error::LegacyClient.to_string().contains("32-bit"));
    assert!(matches!(fault(client(), &opening), Error::FrameTooLarge { .. }));
}

#[test]
fn a_step_out_of_order_or_repeated_ends_the_connection() {
    let cases = [
        (server(), step(2, &[0; 32]), Step::PrivateKey),
        (server(), step(0, b"").repeat(2), Step::Request),
        (server(), step(3, b""), Step::Complete),
        (client(), step(6, b"").repeat(2), Step::SetAlgo),
        (client(), step(3, b""), Step::Complete),
        (client(), step(1, &SERVER_KEY).repeat(2), Step::PublicKey),
        (client(), [step(1, &SERVER_KEY), step(6, b"")].concat(), Step::SetAlgo),
        (pair().1, from_client(step(0, b"")), Step::Request),
        (pair().0, step(3, b""), Step::Complete),
    ];
    for (link, bytes, step) in cases {
        assert_eq!(fault(link, &bytes), Error::UnexpectedStep(step));
    }
}

#[test]
fn a_packet_before_complete_that_no_original_client_sends_ends_the_connection() {
    assert_eq!(fault(server(), hello("", "").to_packet().as_bytes()), Error::PacketTooEarly(0xAC));
    assert_eq!(fault(client(), game_packet(b"").as_bytes()), Error::PacketTooEarly(0x0F));
    assert_eq!(fault(server(), &from_client(game_packet(b""))), Error::EncryptedTooEarly);
    let early = [step(1, &SERVER_KEY), frame(0xA1, &SERVER_KEY, game_packet(b"").as_bytes())];
    assert_eq!(fault(client(), &early.concat()), Error::PacketTooEarly(0x0F));
}

#[test]
fn a_key_that_cannot_be_used_ends_the_connection() {
    for len in [0, 3, 57] {
        assert!(matches!(fault(client(), &step(1, &vec![7; len])), Error::UnusableKey(_)));
    }
    assert!(matches!(
        fault(server(), &[step(0, b""), step(2, b"")].concat()),
        Error::UnusableKey(_)
    ));
    assert_eq!(fault(server(), &[step(0, b""), step(2, &[7; 31])].concat()), Error::RaggedKey(31));
    assert_eq!(fault(server(), Packet::new(0x48, &[3, 0, 9]).as_bytes()), Error::HandshakeCutShort);
}

#[test]
fn a_handshake_packet_with_no_fields_is_a_request() {
    let mut server = server();
    feed(&mut server, Packet::new(0x48, &[0]).as_bytes());
    assert!(output(&mut server).ends_with(&step(1, &SERVER_KEY)));
}

#[test]
fn unknown_handshake_operations_are_reported_and_skipped() {
    let stream = [
        step(4, b""),
        step(1, &SERVER_KEY),
        step(5, b"x"),
        step(3, b""),
        frame(0xA1, &SERVER_KEY, &step(7, b"")),
    ];
    let unknown = Event::UnknownOperation;
    assert_eq!(
        feed(&mut client(), &stream.concat()),
        (vec![unknown(4), unknown(5), Event::Connected, unknown(7)], None)
    );
}

#[test]
fn the_client_takes_no_set_algo_any_key_size_and_complete_in_clear() {
    for server_key in [&[7; 4][..], &[7; 56]] {
        let mut client = client();
        output(&mut client);
        let stream = [
            step(1, server_key),
            step(3, b""),
            frame(0xA1, server_key, game_packet(b"hi").as_bytes()),
        ];
        let expected = vec![Event::Connected, Event::Packet(game_packet(b"hi"))];
        assert_eq!(feed(&mut client, &stream.concat()), (expected, None));
        assert_eq!(output(&mut client), step(2, &encrypted(server_key, &CLIENT_KEY)));
    }
}

#[test]
fn a_clear_packet_after_an_encrypted_one_passes_only_by_setting_and_never_as_0xac() {
    let clear = game_packet(b"");
    let stream = [&from_client(&clear), clear.as_bytes()].concat();
    assert_eq!(fault(pair().1, &stream), Error::ClearPacket(0x0F));
    assert_eq!(fault(pair().0, clear.as_bytes()), Error::ClearPacket(0x0F));
    assert_eq!(fault(pair().1, hello("", "").to_packet().as_bytes()), Error::ClearPacket(0xAC));

    let mut config = Config::default();
    config.allow_clear_game_packets = true;
    let stream = [&stream, hello("", "").to_packet().as_bytes()].concat();
    let expected = (vec![Event::Packet(clear); 2], Some(Error::ClearPacket(0xAC)));
    assert_eq!(feed(&mut pair_with(&config).1, &stream), expected);
}

#[test]
fn the_handshake_has_10_seconds_on_both_sides() {
    for mut link in [
        Link::client(&Config::default(), key(1), ms(500)),
        Link::server(&Config::default(), key(1), ms(500)),
    ] {
        link.handle_timeout(ms(10_500));
        assert_eq!(link.poll_event(), Ok(None));
        let deadline = link.poll_timeout().unwrap();
        assert_eq!(deadline - ms(10_500), Duration::from_nanos(1));
        link.handle_timeout(deadline);
        assert_eq!((link.poll_event(), link.poll_timeout()), (Err(Error::HandshakeTimeout), None));
    }
}

#[test]
fn a_handshake_counts_if_it_is_handed_in_before_the_timeout_is_declared() {
    for (told, expected) in
        [(10_000, Ok(Some(Event::Connected))), (10_001, Err(Error::HandshakeTimeout))]
    {
        let to_client = [step(1, &SERVER_KEY), step(3, b"")];
        let to_server = [step(0, b""), step(2, &encrypted(&SERVER_KEY, &CLIENT_KEY))];
        for (mut link, steps) in [(client(), to_client), (server(), to_server)] {
            link.handle_timeout(ms(told));
            link.handle_input(ms(50_000), &steps.concat());
            assert_eq!(link.poll_timeout(), None);
            link.handle_timeout(ms(60_000));
            assert_eq!(link.poll_event(), expected);
        }
    }
}

#[test]
fn a_server_skips_and_reports_clear_game_packets_up_to_the_first_encrypted_frame() {
    let (clear, first) = (game_packet(b"clear"), game_packet(b"first"));
    let steps = [step(0, b""), step(2, &encrypted(&SERVER_KEY, &CLIENT_KEY)), from_client(&first)];
    for place in 0..3 {
        let mut stream = steps.to_vec();
        stream.insert(place, clear.as_bytes().to_vec());
        let mut expected = vec![Event::Connected, Event::Packet(first.clone())];
        expected.insert(place / 2, Event::ClearPacket(0x0F));
        assert_eq!(feed(&mut server(), &stream.concat()), (expected, None));
    }
}

#[test]
fn clear_packets_extend_no_limit_of_the_handshake() {
    let clear = game_packet(b"");
    assert_eq!(feed(&mut server(), &clear.as_bytes().repeat(256)).1, None);
    assert_eq!(fault(server(), &clear.as_bytes().repeat(257)), Error::TooManySkipped);
    let large = game_packet(&[0; 237]);
    assert_eq!(fault(server(), large.as_bytes()), Error::FrameTooLarge { size: 257, limit: 256 });

    let mut server = server();
    server.handle_input(ms(9999), clear.as_bytes());
    server.handle_timeout(ms(10_001));
    let expected = (vec![Event::ClearPacket(0x0F)], Some(Error::HandshakeTimeout));
    assert_eq!(events(|| server.poll_event()), expected);
}

#[test]
fn the_end_of_input_comes_after_its_packets_and_says_if_a_frame_was_cut() {
    let whole = from_client(game_packet(b""));
    for (extra, expected) in [(0, Error::Closed), (1, Error::ClosedMidFrame)] {
        let (_, mut server) = pair();
        server.handle_input(Time::ZERO, &[&whole[..], &whole[..extra]].concat());
        server.handle_eof();
        assert_eq!(
            feed(&mut server, &whole),
            (vec![Event::Packet(game_packet(b""))], Some(expected))
        );
    }
}

#[test]
fn a_link_splits_only_after_complete_and_loses_nothing_by_it() {
    let mut server = *server().split().unwrap_err();
    let private_key = step(2, &encrypted(&SERVER_KEY, &CLIENT_KEY));
    server.handle_input(
        Time::ZERO,
        &[step(0, b""), private_key, from_client(game_packet(b"up"))].concat(),
    );
    assert_eq!(server.poll_event(), Ok(Some(Event::Connected)));

    let (mut receiver, mut sender) = server.split().unwrap();
    assert_eq!(receiver.poll_event(), Ok(Some(Event::Packet(game_packet(b"up")))));
    sender.send(game_packet(b"down")).unwrap();
    let expected = vec![Event::Connected, Event::Packet(game_packet(b"down"))];
    assert_eq!(feed(&mut client(), &drain(|out| sender.poll_transmit(out))), (expected, None));
}

#[test]
fn a_tap_keeps_the_first_keys_and_shows_steps_that_are_out_of_order() {
    let mut tap = Tap::new(&Config::default());
    let mut see = |direction, bytes: &[u8]| {
        tap.handle_input(direction, bytes);
        tap.poll_packet(direction).map(|tapped| tapped.unwrap().step)
    };
    assert_eq!(see(Direction::ToClient, &step(1, &SERVER_KEY)), Ok(Some(Step::PublicKey)));
    assert_eq!(see(Direction::ToClient, &step(1, &CLIENT_KEY)), Ok(Some(Step::PublicKey)));
    assert_eq!(
        see(Direction::ToClient, &frame(0xA1, &SERVER_KEY, &step(9, b""))),
        Ok(Some(Step::Unknown(9)))
    );
    assert_eq!(see(Direction::ToServer, &step(2, &[0; 5])), Err(Error::RaggedKey(5)));
    assert_eq!(see(Direction::ToServer, &step(0, b"")), Err(Error::RaggedKey(5)));
}

#[test]
fn after_a_gap_a_tap_goes_on_at_the_next_whole_frame() {
    let way = Direction::ToClient;
    let [lost, kept] = [game_packet(&[0xA1; 40]), game_packet(b"kept")];
    let [broken, whole] = [&lost, &kept].map(|it| frame(0xA1, &SERVER_KEY, it.as_bytes()));
    for piece_len in [1, 16, 17, 200] {
        let mut tap = Tap::new(&Config::default());
        tap.handle_input(way, &[&step(1, &SERVER_KEY), &broken[..5]].concat());
        assert!(tap.poll_packet(way).unwrap().is_some());
        assert_eq!(tap.unparsed_len(way), 5);
        tap.handle_gap(way);
        let rest = [&broken[7..], &broken[..9], &whole].concat();
        rest.chunks(piece_len).for_each(|piece| tap.handle_input(way, piece));
        assert_eq!(tap.poll_packet(way).unwrap().unwrap().packet, kept);
    }
}

#[test]
fn a_guard_or_a_handshake_step_tells_which_way_a_frame_travels() {
    let cases = [
        (vec![0xB1], Some(Direction::ToServer)),
        (vec![0xA1], Some(Direction::ToClient)),
        (step(2, &[0; 32])[..21].to_vec(), Some(Direction::ToServer)),
        (step(6, b""), Some(Direction::ToClient)),
        (step(9, b""), None),
        (Packet::new(0x0F, &[1, 6]).as_bytes().to_vec(), None),
        ([&[0], &step(6, b"")[1..]].concat(), None),
    ];
    for (bytes, expected) in cases {
        assert_eq!(Direction::of_frame(&bytes), expected, "{bytes:02X?}");
    }
}
