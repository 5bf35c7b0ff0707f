//! Everybody on one spot sends a burst. A long run of a release build has 2,000 players.

use std::time::Instant;

use archext::server::Config;
use archext::wire::{Message, Packet};
use archext::Time;

use crate::rig::{addon_send, Client, Rig, MIB};
use crate::{assert_within, seeded, SAY};

const BURST: usize = 15;

/// The length of the frame that carries a packet.
fn frame_len(packet: &Packet) -> usize {
    packet.as_bytes().len().next_multiple_of(8) + 10
}

/// Goes round all sockets with `write` until nothing moves. Each has a `WriteBuffer` of its own.
fn assert_linear(host: &str, write: fn(&mut Rig, &mut Client) -> usize) {
    let players = if seeded::effort() > 1 && !cfg!(debug_assertions) { 2000 } else { 40 };
    for payload_len in [1, 255] {
        let mut rig = Rig::new(Config::default());
        // Names of one length make all deliveries as long as each other.
        let mut clients: Vec<_> = (0..players).map(|number| rig.join(1000 + number)).collect();
        let (payload, start) = (vec![7; payload_len], Instant::now());
        for client in &mut clients {
            let burst = client.frame(addon_send(b"Demo", SAY, &payload)).repeat(BURST);
            rig.with_hub(|hub| hub.handle_input(client.id, Time::ZERO, &burst));
        }
        let mut written = 0;
        loop {
            rig.poll();
            match clients.iter_mut().map(|client| write(&mut rig, client)).sum() {
                0 => break,
                round => written += round,
            }
        }
        let (prefix, target, sender_name, payload) = (b"Demo", b"", b"1000", &payload);
        let delivery = Message::AddonRecv {
            prefix,
            channel: SAY,
            target,
            sender_cid: 1,
            sender_name,
            payload,
        };
        assert_eq!(written, players * players * BURST * frame_len(&delivery.to_packet()));
        let what = format!("{players} players, {payload_len} bytes, {host}");
        println!("{what}, time: {:.1?}", start.elapsed());
        assert_within(&format!("{what}, peak"), rig.meter.peak, players as u64 * 100 * MIB / 2000);
    }
}

#[test]
fn a_crowd_takes_linear_memory_from_a_host_that_writes_all_and_then_polls() {
    assert_linear("polling after each round", |rig, client| rig.write(client, usize::MAX, |_| {}));
}

#[test]
fn a_crowd_takes_linear_memory_from_a_host_that_polls_after_each_write() {
    assert_linear("polling after each write", |rig, client| {
        let written = rig.write(client, 1, |_| {});
        rig.poll();
        written
    });
}
