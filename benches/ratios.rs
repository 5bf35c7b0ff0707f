//! Times the server's whole path against the `blowfish` crate's share of the same work.
//!
//! ```text
//! cargo bench -p archext --bench ratios --features fast-cipher -- [--portable] [CASE]...
//! ```
//!
//! Prints `name ours_ns reference_ns ratio` for each case, with the times for one outgoing packet.
//!
//! Ours runs from the senders' encrypted bytes going into a hub to every recipient's coming out.
//! The reference is what `BlowfishLE` needs to decrypt and encrypt as many blocks, under the same
//! keys in the same order, in place and with nothing else to do. The two take turns, and each
//! keeps its best time for each part of a round.

mod common;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use archext::link::CipherPath;
use archext::server::{Character, ConnectionId, Event, Hub};
use archext::wire::{Message, Packet};
use archext::{Channel, Time, WriteBuffer};
use blowfish::cipher::{Array, BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use blowfish::BlowfishLE;

use common::Player;

const TIME_FOR_A_CASE: Duration = Duration::from_secs(4);

/// More than one, so that each side also runs with the caches as it leaves them itself.
const ROUNDS_IN_A_ROW: usize = 3;

/// A round is timed in this many parts.
const PARTS: usize = 20;

/// How many players hear a SAY, its sender among them.
const CROWD: usize = 50;

/// Each turn comes this much later than the last, so that nobody is throttled.
const TURN_INTERVAL: Duration = Duration::from_secs(1);

const PREFIX: &[u8] = b"Demo";
const GAME_PACKET_LEN: usize = 16 << 10;

/// The guard, the size and the counter of a frame. One more byte closes it.
const FRAME_HEADER_LEN: usize = 9;

#[derive(Clone, Copy)]
enum Traffic {
    /// With a payload of this many bytes.
    Say(usize),
    /// Likewise.
    Whisper(usize),
    /// The server sends each packet back to its client.
    Game,
}

struct Case {
    name: &'static str,
    traffic: Traffic,
    players: usize,
    /// How many players send in one turn, before the server writes.
    senders: usize,
    /// How many turns make a round.
    turns: usize,
}

const CASES: [Case; 7] = [
    Case { name: "say-255", traffic: Traffic::Say(255), players: 100, senders: 1, turns: 100 },
    Case { name: "say-32", traffic: Traffic::Say(32), players: 100, senders: 1, turns: 100 },
    Case { name: "crowd-32", traffic: Traffic::Say(32), players: 100, senders: 16, turns: 8 },
    Case {
        name: "whisper-255",
        traffic: Traffic::Whisper(255),
        players: 100,
        senders: 1,
        turns: 100,
    },
    Case {
        name: "whisper-32",
        traffic: Traffic::Whisper(32),
        players: 100,
        senders: 1,
        turns: 100,
    },
    Case {
        name: "say-255-10k",
        traffic: Traffic::Say(255),
        players: 10_000,
        senders: 1,
        turns: 200,
    },
    Case { name: "game-16k", traffic: Traffic::Game, players: 100, senders: 1, turns: 100 },
];

fn main() -> ExitCode {
    let mut path = CipherPath::Fastest;
    // `cargo test --benches` does not pass `--bench`, and gets the fewest rounds.
    let mut time_for_a_case = Duration::ZERO;
    let mut chosen = Vec::new();
    for argument in std::env::args().skip(1) {
        match (argument.as_str(), CASES.iter().find(|case| case.name == argument)) {
            (_, Some(case)) => chosen.push(case),
            ("--bench", _) => time_for_a_case = TIME_FOR_A_CASE,
            ("--portable", _) => path = CipherPath::Portable,
            _ => {
                let names = CASES.map(|case| case.name).join(", ");
                eprintln!("{argument:?} is neither --portable nor one of {names}");
                return ExitCode::FAILURE;
            }
        }
    }
    if chosen.is_empty() {
        chosen.extend(&CASES);
    }

    eprintln!("cipher: {}", path.implementation());
    for case in chosen {
        let (ours, reference) = measure(case, path, time_for_a_case);
        println!("{} {ours:.1} {reference:.1} {:.2}", case.name, reference / ours);
    }
    ExitCode::SUCCESS
}

/// Our nanoseconds and the reference's, for one outgoing packet.
fn measure(case: &Case, path: CipherPath, time: Duration) -> (f64, f64) {
    let (hub, mut players) = common::populate(case.players, case.players / CROWD, path);
    let turns: Vec<_> = (0..case.turns).map(|i| Turn::plan(case, i, &hub, &mut players)).collect();
    let keys: Keys = players.iter().map(|player| (player.id, KeyPair::of(player))).collect();
    let mut server = Server { hub, now: Time::ZERO, out: WriteBuffer::new() };

    // The first round is checked in full, and shows the reference in which order to use the keys.
    let (mut steps, mut round_len) = (Vec::new(), 0);
    for turn in &turns {
        let writes = server.play_and_keep(turn);
        turn.check(&writes, &keys);
        steps.push(reference_steps(turn, &writes, &keys));
        round_len += total_len(&writes);
    }

    let mut scratch: Vec<_> = (0..GAME_PACKET_LEN as u64 / 8).flat_map(u64::to_le_bytes).collect();
    let (mut ours, mut reference) = (Stopwatch::new(), Stopwatch::new());
    let (last, began) = (turns.len() - 1, Instant::now());
    loop {
        // Keeping all the output would time the copying, so of these rounds the last turn is
        // decrypted and the rest counted.
        for _ in 0..ROUNDS_IN_A_ROW {
            let (mut len, mut kept) = (0, Vec::new());
            ours.time_round(turns.len(), |i| match i == last {
                true => kept = server.play_and_keep(&turns[i]),
                false => server.play(&turns[i], |_, bytes| len += black_box(bytes).len()),
            });
            turns[last].check(&kept, &keys);
            assert_eq!(len + total_len(&kept), round_len);
        }
        for _ in 0..ROUNDS_IN_A_ROW {
            reference.time_round(turns.len(), |i| run_reference(&steps[i], &mut scratch));
        }
        if began.elapsed() >= time {
            break;
        }
    }

    let packets: usize = turns.iter().flat_map(|turn| turn.expected.values()).map(Vec::len).sum();
    (ours.best_nanos() / packets as f64, reference.best_nanos() / packets as f64)
}

/// Keeps the best time of each part of a round. On a busy machine a whole round of the reference
/// would seldom run undisturbed, which would flatter us.
struct Stopwatch([Duration; PARTS]);

impl Stopwatch {
    fn new() -> Self {
        Self([Duration::MAX; PARTS])
    }

    fn time_round(&mut self, turns: usize, mut play: impl FnMut(usize)) {
        for (part, best) in self.0.iter_mut().enumerate() {
            let start = Instant::now();
            (part * turns / PARTS..(part + 1) * turns / PARTS).for_each(&mut play);
            *best = start.elapsed().min(*best);
        }
    }

    fn best_nanos(&self) -> f64 {
        self.0.iter().sum::<Duration>().as_nanos() as f64
    }
}

/// Encrypted bytes, each with their connection.
type Transfers = Vec<(ConnectionId, Vec<u8>)>;

fn total_len(transfers: &Transfers) -> usize {
    transfers.iter().map(|(_, bytes)| bytes.len()).sum()
}

/// What arrives between two drains, and the plain packets that must come of it.
#[derive(Default)]
struct Turn {
    reads: Transfers,
    expected: BTreeMap<ConnectionId, Vec<Packet>>,
}

impl Turn {
    /// The crowds take turns, and so do the players within each.
    fn plan(case: &Case, number: usize, hub: &Hub, players: &mut [Player]) -> Self {
        let crowds = players.len() / CROWD;
        let member = |rank: usize| rank % CROWD * crowds + number % crowds;
        let mut turn = Self::default();
        for rank in (number / crowds * case.senders..).take(case.senders) {
            let sender = &players[member(rank)];
            let content = |len| (0..len).map(|i| (i * 7 + rank + number) as u8).collect::<Vec<_>>();
            let ((sent, delivered), recipients) = match case.traffic {
                Traffic::Say(len) => (
                    addon_packets(hub, sender, Channel::Say, "", &content(len)),
                    (0..CROWD).map(member).collect(),
                ),
                Traffic::Whisper(len) => {
                    let target = member(rank + CROWD / 2);
                    let name = &players[target].name;
                    (
                        addon_packets(hub, sender, Channel::Whisper, name, &content(len)),
                        vec![target],
                    )
                }
                Traffic::Game => {
                    let envelope_len = Packet::new(0x0F, &[0]).as_bytes().len() - 1;
                    let packet = Packet::new(0x0F, &content(GAME_PACKET_LEN - envelope_len));
                    ((packet.clone(), packet), vec![member(rank)])
                }
            };
            for recipient in recipients {
                turn.expected.entry(players[recipient].id).or_default().push(delivered.clone());
            }
            let sender = &mut players[member(rank)];
            turn.reads.push((sender.id, sender.encrypt(sent)));
        }
        turn
    }

    /// Decrypts what the server wrote with the `blowfish` crate, and compares it with the plan.
    fn check(&self, writes: &Transfers, keys: &Keys) {
        let mut received = BTreeMap::<_, Vec<_>>::new();
        for (id, bytes) in writes {
            for blocks in encrypted_parts(bytes) {
                let mut plain = blocks.to_vec();
                keys[id].to_client.decrypt_blocks(Array::slice_as_chunks_mut(&mut plain).0);
                plain.truncate(stated_len(&plain));
                received.entry(*id).or_default().push(Packet::from_bytes(plain).unwrap());
            }
        }
        assert_eq!(received, self.expected);
    }
}

/// An ADDON_SEND, and the ADDON_RECV that it becomes.
fn addon_packets(
    hub: &Hub,
    sender: &Player,
    channel: Channel,
    target: &str,
    payload: &[u8],
) -> (Packet, Packet) {
    let (prefix, channel, target) = (PREFIX, channel.code(), target.as_bytes());
    let (sender_cid, sender_name) = (hub.player(sender.id).unwrap().cid(), sender.name.as_bytes());
    let sent = Message::AddonSend { request_id: 0, prefix, channel, target, payload };
    let relayed = Message::AddonRecv { prefix, channel, target, sender_cid, sender_name, payload };
    (sent.to_packet(), relayed.to_packet())
}

/// The size that a frame or a packet gives for itself, after its first byte.
fn stated_len(bytes: &[u8]) -> usize {
    u32::from_le_bytes(bytes[1..5].try_into().unwrap()) as usize
}

/// The padded and encrypted packet of each frame.
fn encrypted_parts(mut frames: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while !frames.is_empty() {
        let (frame, rest) = frames.split_at(stated_len(frames));
        parts.push(&frame[FRAME_HEADER_LEN..frame.len() - 1]);
        frames = rest;
    }
    parts
}

/// A host's loop around a hub, without the sockets.
struct Server {
    hub: Hub,
    now: Time,
    out: WriteBuffer,
}

impl Server {
    fn play(&mut self, turn: &Turn, mut write: impl FnMut(ConnectionId, &[u8])) {
        self.now += TURN_INTERVAL;
        for (id, bytes) in &turn.reads {
            self.hub.handle_input(*id, self.now, bytes);
            while let Some((id, event)) = self.hub.poll_event() {
                let Ok(Event::GamePacket(packet)) = event else { panic!("{id} gave {event:?}") };
                self.hub.send_game_packet(id, packet).unwrap();
            }
        }
        while let Some(id) = self.hub.poll_writable() {
            while self.hub.poll_transmit(id, &mut self.out) {
                write(id, &self.out);
                self.out.clear();
            }
        }
    }

    fn play_and_keep(&mut self, turn: &Turn) -> Transfers {
        let mut writes = Vec::new();
        self.play(turn, |id, bytes| writes.push((id, bytes.to_vec())));
        writes
    }
}

type Keys = BTreeMap<ConnectionId, KeyPair>;

struct KeyPair {
    to_server: Box<BlowfishLE>,
    to_client: Box<BlowfishLE>,
}

impl KeyPair {
    fn of(player: &Player) -> Self {
        let expand = |key: &[u8]| Box::new(BlowfishLE::new_from_slice(key).unwrap());
        Self { to_server: expand(&player.client_key), to_client: expand(&player.server_key) }
    }
}

/// One call of the `blowfish` crate, on so many bytes.
enum Step<'a> {
    Decrypt(&'a BlowfishLE, usize),
    Encrypt(&'a BlowfishLE, usize),
}

/// The cipher's work in a turn, listed beforehand so that it needs no lookup and no copy.
fn reference_steps<'a>(turn: &Turn, writes: &Transfers, keys: &'a Keys) -> Vec<Step<'a>> {
    let len = |frames| encrypted_parts(frames).concat().len();
    let reads = turn.reads.iter().map(|(id, bytes)| Step::Decrypt(&keys[id].to_server, len(bytes)));
    let writes = writes.iter().map(|(id, bytes)| Step::Encrypt(&keys[id].to_client, len(bytes)));
    reads.chain(writes).collect()
}

fn run_reference(steps: &[Step<'_>], scratch: &mut [u8]) {
    let (blocks, _) = Array::slice_as_chunks_mut(black_box(scratch));
    for step in steps {
        match *step {
            Step::Decrypt(key, len) => key.decrypt_blocks(&mut blocks[..len / 8]),
            Step::Encrypt(key, len) => key.encrypt_blocks(&mut blocks[..len / 8]),
        }
    }
}
