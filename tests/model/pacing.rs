//! The client's pacing against the model's bucket, for any limits, over a network with jitter.

use std::time::Duration;

use archext::client::{Config, PlainConnection, To};
use archext::wire::Packet;
use archext::{Role, Time};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::history::ALL;
use crate::reference::bucket::{Bucket, Rate};
use crate::reference::wire::{field, op, Ext};
use crate::seeded;

fn in_the_world(rate: Rate) -> PlainConnection {
    let ack = Ext::new(op::HELLO_ACK)
        .with_number(field::MAJOR, 1_u16)
        .with_block(field::CAPABILITIES, ALL)
        .with_number(field::BURST, rate.burst)
        .with_number(field::PER_SECOND, rate.per_second);
    let mut plain = PlainConnection::new(Config::default());
    plain.handle_connect(Role::World);
    while plain.poll_packet(Time::ZERO).is_some() {}
    plain.handle_packet(Time::ZERO, Packet::from_bytes(ack.encode()).unwrap());
    plain.session_mut().enter_world();
    plain
}

/// When each message leaves, if each batch is queued so many milliseconds after the last is gone.
fn departures(rate: Rate, batches: &[(u64, usize)]) -> Vec<Duration> {
    let (mut plain, mut now, mut times) = (in_the_world(rate), Time::ZERO, Vec::new());
    for &(pause, count) in batches {
        now += Duration::from_millis(pause);
        for _ in 0..count {
            plain.session_mut().send_message("A".parse().unwrap(), To::Say, &[]).unwrap();
        }
        loop {
            plain.handle_timeout(now);
            while plain.poll_packet(now).is_some() {
                times.push(now.since_origin());
            }
            let Some(deadline) = plain.poll_timeout() else { break };
            assert!(deadline > now, "a deadline is in the past");
            now = deadline;
        }
    }
    times
}

proptest! {
    #![proptest_config(seeded::config("pacing", 128))]

    #[test]
    fn a_paced_client_is_never_throttled_under_500_ms_of_jitter(
        burst in prop_oneof![1..=8_u16, 1..=60_u16, Just(20), 1..=u16::MAX],
        per_second in prop_oneof![1..=30_u16, Just(10), 1..=u16::MAX],
        batches in vec((0..3000_u64, 1..60_usize), 1..5),
        delays in vec(prop_oneof![Just(0), Just(500), 0..=500_u64], 1..40),
        server_clock_percent in 99..=101_u32,
    ) {
        let rate = Rate { burst, per_second };
        let departures = departures(rate, &batches);
        prop_assert_eq!(departures.len(), batches.iter().map(|batch| batch.1).sum::<usize>());

        let (mut bucket, mut arrival) = (Bucket::new(rate), Duration::ZERO);
        for (nth, (departure, &delay)) in departures.iter().zip(delays.iter().cycle()).enumerate() {
            // No packet overtakes another.
            arrival = arrival.max(*departure + Duration::from_millis(delay));
            prop_assert!(bucket.take(arrival * server_clock_percent / 100), "message {}", nth);
        }
    }
}
