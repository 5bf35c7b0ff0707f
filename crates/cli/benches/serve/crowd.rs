//! A crowd on one spot, in which everybody says 255 bytes at once. One thread reads for all of them.
//! It needs `ulimit -n` above the number of players.

use std::io::{ErrorKind, Read};
use std::thread;
use std::time::{Duration, Instant};

use archext::Channel::Say;
use socket2::SockRef;

use crate::common::{Client, Server};
use crate::{peak_mebibytes, show};

/// So long without a byte, and the rest is lost.
const SILENCE: Duration = Duration::from_secs(10);

/// In bytes a second, for the whole crowd.
const SLOW_PACE: f64 = 100e6;

/// Both ends share one machine here. With larger buffers the system runs short of memory for TCP,
/// and stalls sockets whose readers are not at fault.
const RECEIVE_BUFFER: usize = 32 << 10;

pub(super) fn run() {
    for (players, reader, pace) in
        [(4000, "fast", f64::INFINITY), (4000, "slow", SLOW_PACE), (6000, "fast", f64::INFINITY)]
    {
        let server = Server::start(&[]);
        let mut crowd: Vec<_> = (0..players)
            .map(|number| Client::player(server.world, &format!("P{number:04}")))
            .collect();
        for player in &crowd {
            SockRef::from(&player.socket).set_recv_buffer_size(RECEIVE_BUFFER).unwrap();
        }
        let (idle, began) = (peak_mebibytes(&server), Instant::now());
        for player in &mut crowd {
            player.send_addon(Say, "", &[7; 255]);
            player.socket.set_nonblocking(true).unwrap();
        }
        let lost = read_all(&mut crowd, pace);
        let (time, peak) = (began.elapsed(), peak_mebibytes(&server));
        let (before, after) = (show(idle, "MiB"), show(peak, "MiB"));
        println!("crowd of {players}, {reader} reader: {time:.1?}, idle {before}, peak {after}, {lost} lost");
        assert!(lost == 0 && peak <= idle.map(|idle| 2.0 * idle));
    }
}

/// Gives the number of messages that never came. All have one length, so bytes are counted.
fn read_all(crowd: &mut [Client], pace: f64) -> usize {
    let (began, mut buffer) = (Instant::now(), vec![0; 32 << 10]);
    let mut header = [0; 5];
    while crowd[0].socket.peek(&mut header).ok() != Some(header.len()) {}
    let frame_len = u32::from_le_bytes(header[1..].try_into().unwrap()) as usize;
    let (expected, mut total, mut last_heard) = (crowd.len().pow(2) * frame_len, 0, began);
    while total < expected && last_heard.elapsed() < SILENCE {
        for player in &mut *crowd {
            match player.socket.read(&mut buffer) {
                Ok(len @ 1..) => (total, last_heard) = (total + len, Instant::now()),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                ended => panic!("a player was disconnected: {ended:?}"),
            }
            thread::sleep(
                Duration::from_secs_f64(total as f64 / pace).saturating_sub(began.elapsed()),
            );
        }
    }
    (expected - total) / frame_len
}
