//! Peers that behave badly, one kind after another on one server. Those that stall stay connected,
//! so the peak is of all together. Meanwhile a witness times its own round trips.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use archext::wire::{texts, Message, Packet};
use archext::Channel::{Say, Whisper};

use crate::common::{control, Client, Scratch, Server};
use crate::{peak_mebibytes, show, summary};

const MEMORY_LIMIT_MIB: f64 = 64.0;
const HUGE_REPLIES_LIMIT_MIB: f64 = 256.0;
const PEERS: usize = 50;
/// Enough for the replies to overfill the kernel's buffers and the server's own.
const FLOOD_LEN: usize = 2 << 20;

/// Gives the peers that stay.
type Treatment = fn(SocketAddr) -> Vec<Client>;

pub(super) fn run() {
    let server = Server::start(&[]);
    let treatments: [(&str, Treatment); 9] = [
        ("nobody", |_| {
            thread::sleep(Duration::from_secs(1));
            Vec::new()
        }),
        ("50 never read", never_read),
        ("50 drip single bytes", drip),
        ("1000 declare 4 GiB", declare_four_gibibytes),
        ("50 flood text requests", |world| flood(world, "Texts", &text_request())),
        ("50 flood refusals", |world| flood(world, "Refused", &refused_message())),
        ("50 flood control packets", |world| flood(world, "Control", &control::to_packet("ping"))),
        ("4 flood and read", flood_and_read),
        ("100000 come and go", come_and_go),
    ];
    let mut witness = Client::player(server.world, "Witness");
    witness.ok("move -100000 0");
    let mut staying = Vec::new();
    for (name, treat) in treatments {
        let (started, world, mut delays) = (Instant::now(), server.world, Vec::new());
        let peers = thread::spawn(move || treat(world));
        while delays.is_empty() || !peers.is_finished() {
            let asked = Instant::now();
            witness.ok("move -100000 1");
            delays.push(asked.elapsed());
            thread::sleep(Duration::from_millis(2));
        }
        staying.push(peers.join().unwrap());
        witness.send_addon(Whisper, "Witness", b"served");
        assert_eq!(witness.heard(), ["Witness: served"]);

        let (time, peak) = (started.elapsed(), peak_mebibytes(&server));
        let (shown, delays) = (show(peak, "MiB"), summary(delays));
        println!("rough, {name}: {time:.1?}, peak {shown}, the witness's round trip {delays}");
        assert!(peak.is_none_or(|peak| peak < MEMORY_LIMIT_MIB));
    }
    drop((server, staying));
    huge_replies();
}

/// On a server of their own, 500 peers that never read each ask three times for 64 texts of 65,535
/// bytes. A good client asks for the same all along.
fn huge_replies() {
    let (scratch, text) = (Scratch::new(), "n".repeat(65_535));
    let texts =
        scratch.write("texts.csv", format!("kind,ref_id,lang,text\nquest_desc,1,,{text}\n"));
    let server = Server::start(&["--texts", &texts]);
    let (world, mut good) = (server.world, Client::player(server.world, "Good"));
    let peers = thread::spawn(move || {
        let mut peers = players(world, "Greedy", 500);
        for peer in &mut peers {
            let requests = peer.frame(text_request()).repeat(3);
            peer.socket.write_all(&requests).unwrap();
        }
        thread::sleep(Duration::from_secs(10));
        peers
    });
    let mut delays = Vec::new();
    while delays.is_empty() || !peers.is_finished() {
        let asked = Instant::now();
        good.send_packet(text_request());
        assert!(good.next_packet().unwrap().body().len() > 64 * text.len());
        delays.push(asked.elapsed());
        thread::sleep(Duration::from_millis(100));
    }
    let peak = peak_mebibytes(&server);
    let (shown, delays) = (show(peak, "MiB"), summary(delays));
    println!("rough, 500 ask for huge replies: peak {shown}, a good client's reply {delays}");
    assert!(peak.is_none_or(|peak| peak < HUGE_REPLIES_LIMIT_MIB));
}

fn text_request() -> Packet {
    let text_ids = &texts::encode_ids(&[1; 64]);
    Message::TextRequest { request_id: 1, text_kind: b"quest_desc", text_ids }.to_packet()
}

fn players(world: SocketAddr, name: &str, count: usize) -> Vec<Client> {
    (0..count).map(|number| Client::player(world, &format!("{name}{number}"))).collect()
}

fn refused_message() -> Packet {
    Message::AddonSend { request_id: 1, prefix: b"", channel: 1, target: b"", payload: b"" }
        .to_packet()
}

/// Each is sent 40,000 empty messages, which take the most memory for their size.
fn never_read(world: SocketAddr) -> Vec<Client> {
    let deaf = players(world, "Deaf", PEERS);
    for number in 0..2000 {
        let mut talker = Client::player(world, &format!("T{number}"));
        let burst = talker.frame(Client::addon_message(Say, "", b"").to_packet()).repeat(20);
        talker.socket.write_all(&burst).unwrap();
        assert_eq!(talker.received().len(), 20);
    }
    deaf
}

/// Each sends all but the end of the largest frame, the last 4,000 bytes one at a time.
fn drip(world: SocketAddr) -> Vec<Client> {
    let mut peers = players(world, "Drip", PEERS);
    let frame = peers[0].frame(Packet::new(0x02, &[0; 65_000]));
    let (bulk, drops) = frame[..frame.len() - 1].split_at(frame.len() - 4001);
    for piece in [bulk].into_iter().chain(drops.chunks(1)) {
        peers.iter_mut().for_each(|peer| peer.socket.write_all(piece).unwrap());
    }
    peers
}

fn declare_four_gibibytes(world: SocketAddr) -> Vec<Client> {
    for _ in 0..1000 {
        let mut peer = Client::classic(world);
        peer.socket.write_all(b"\xB1\xF2\xFF\xFF\xFF").unwrap();
        assert!(peer.next_packet().is_err());
    }
    Vec::new()
}

/// Each writes until the server takes no more, and reads nothing.
fn flood(world: SocketAddr, name: &str, packet: &Packet) -> Vec<Client> {
    let mut peers = players(world, name, PEERS);
    thread::scope(|scope| {
        for peer in &mut peers {
            let frame = peer.frame(packet.clone());
            peer.socket.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
            scope.spawn(move || peer.socket.write_all(&frame.repeat(FLOOD_LEN / frame.len())));
        }
    });
    // The kernel has taken much of it, and the server is still at work.
    thread::sleep(Duration::from_secs(1));
    peers
}

/// Nothing holds these back, so only the server's fairness keeps the witness served.
fn flood_and_read(world: SocketAddr) -> Vec<Client> {
    let mut peers = players(world, "Eager", 4);
    let end = Instant::now() + Duration::from_secs(3);
    thread::scope(|scope| {
        for peer in &mut peers {
            let frames = peer.frame(refused_message()).repeat(1000);
            let mut socket = &peer.socket;
            scope.spawn(move || io::copy(&mut Read::by_ref(&mut socket), &mut io::sink()).unwrap());
            scope.spawn(move || {
                while Instant::now() < end {
                    socket.write_all(&frames).unwrap();
                }
                socket.shutdown(std::net::Shutdown::Write).unwrap();
            });
        }
    });
    Vec::new()
}

/// Each has an account of its own with a language to keep, and enters the world.
fn come_and_go(world: SocketAddr) -> Vec<Client> {
    let visit = |number| {
        let mut visitor = Client::extended(world, "de");
        visitor.enter(&format!("Visitor{number}"));
        // Closing with a reply unread resets the connection, so the system need not hold its port.
        visitor.send_packet(control::to_packet("ping"));
        visitor.socket.peek(&mut [0]).unwrap();
    };
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..100_000).step_by(4).for_each(visit));
        }
    });
    Vec::new()
}
