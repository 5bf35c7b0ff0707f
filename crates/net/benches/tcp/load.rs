//! Many clients on one thread. They decrypt and check all that they get.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{self, SocketAddr};
use std::time::{Duration, Instant};

use archext::link::{self, Event, Link};
use archext::wire::{Message, Packet};
use archext::{Channel, Time, WriteBuffer};
use hdrhistogram::Histogram;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use crate::game;

/// After so long with no input, what is missing counts as lost.
const PATIENCE: Duration = Duration::from_secs(20);

/// So many clients are in the middle of logging in at once.
const STORM: usize = 500;

#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Say,
    Whisper,
    Move { may_wait: bool },
}

pub(crate) struct Crowd {
    clients: Vec<(TcpStream, Link)>,
    crowd_len: usize,
    poll: Poll,
    ready: Events,
    input: Vec<u8>,
    out: WriteBuffer,
    origin: Instant,
    entered: usize,
    /// In microseconds, from the write to the read.
    delays: Histogram<u64>,
}

impl Crowd {
    /// Neighbours in the world are not neighbours in the order of arrival.
    pub(crate) fn log_in(server: SocketAddr, players: usize, crowd_len: usize) -> io::Result<Self> {
        let mut crowd = Self {
            clients: Vec::new(),
            crowd_len,
            poll: Poll::new()?,
            ready: Events::with_capacity(64),
            input: vec![0; 64 << 10],
            out: WriteBuffer::new(),
            origin: Instant::now(),
            entered: 0,
            delays: Histogram::new(3).map_err(io::Error::other)?,
        };
        while crowd.entered < players {
            while crowd.clients.len() < players.min(crowd.entered + STORM) {
                crowd.connect(server)?;
            }
            crowd.receive(None, players / crowd_len)?;
        }
        Ok(crowd)
    }

    /// Players speak at random moments, with payloads of 8 to 255 bytes of which most are short.
    pub(crate) fn talk(
        &mut self,
        traffic: Traffic,
        per_second: f64,
        span: Duration,
    ) -> io::Result<Histogram<u64>> {
        let (players, mut random) = (self.clients.len(), fastrand::Rng::with_seed(1));
        let rate = per_second * players as f64;
        let count = if rate > 0.0 { (rate * span.as_secs_f64()) as usize } else { players };
        let mut due = Instant::now();
        for number in 0..count {
            let speaker = if rate > 0.0 { random.usize(..players) } else { number };
            if rate > 0.0 {
                due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / rate);
            }
            while let Some(wait) = due.checked_duration_since(Instant::now()).filter(|_| rate > 0.0)
            {
                self.receive(Some(wait), 0)?;
            }
            let mut payload = vec![7; 8 + (random.f64().powi(2) * 248.0) as usize];
            payload[..8].copy_from_slice(&(self.origin.elapsed().as_micros() as u64).to_le_bytes());
            let message = |channel: Channel, target: &str| {
                let (channel, target) = (channel.code(), target.as_bytes());
                Message::AddonSend {
                    request_id: 1,
                    prefix: b"Bench",
                    channel,
                    target,
                    payload: &payload,
                }
                .to_packet()
            };
            let packet = match traffic {
                Traffic::Say => message(Channel::Say, ""),
                Traffic::Whisper => message(Channel::Whisper, &game::name(random.usize(..players))),
                Traffic::Move { may_wait } => {
                    let packet_type = if may_wait { game::UNHURRIED_MOVE } else { game::MOVE };
                    Packet::new(packet_type, &[&payload[..8], &[7; 32]].concat())
                }
            };
            self.clients[speaker].1.send(packet).map_err(io::Error::other)?;
            self.write(speaker)?;
        }
        let audience = if matches!(traffic, Traffic::Whisper) { 1 } else { self.crowd_len };
        while self.delays.len() < (count * audience) as u64 {
            self.receive(None, 0)?;
        }
        Ok(self.delays.clone())
    }

    fn connect(&mut self, server: SocketAddr) -> io::Result<()> {
        let stream = net::TcpStream::connect(server)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let (mut stream, number, mut key) =
            (TcpStream::from_std(stream), self.clients.len(), [0; 32]);
        self.poll.registry().register(&mut stream, Token(number), Interest::READABLE)?;
        getrandom::fill(&mut key)?;
        self.clients.push((stream, Link::client(&link::Config::default(), key.into(), Time::ZERO)));
        self.write(number)
    }

    fn write(&mut self, number: usize) -> io::Result<()> {
        let (stream, link) = &mut self.clients[number];
        while link.poll_transmit(&mut self.out) {
            stream.write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }

    /// With no `wait`, something must come.
    fn receive(&mut self, wait: Option<Duration>, crowds: usize) -> io::Result<()> {
        self.poll.poll(&mut self.ready, wait.or(Some(PATIENCE)))?;
        if wait.is_none() && self.ready.is_empty() {
            return Err(io::Error::other(format!(
                "messages were lost: {} came",
                self.delays.len()
            )));
        }
        for number in self.ready.iter().map(|event| event.token().0).collect::<Vec<_>>() {
            while self.read(number, crowds)? == self.input.len() {}
            self.write(number)?;
        }
        Ok(())
    }

    fn read(&mut self, number: usize, crowds: usize) -> io::Result<usize> {
        let (stream, link) = &mut self.clients[number];
        let len = match stream.read(&mut self.input) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(0),
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            outcome => outcome?,
        };
        link.handle_input(Time::ZERO, &self.input[..len]);
        let now = self.origin.elapsed().as_micros() as u64;
        while let Some(event) = link.poll_event().map_err(io::Error::other)? {
            let Event::Packet(packet) = event else {
                let (software, capabilities) = (b"bench", b"addon-msg/1");
                let hello = Message::Hello {
                    version_major: 1,
                    version_minor: 2,
                    software,
                    capabilities,
                    language: b"",
                };
                for packet in [hello.to_packet(), game::enter_packet(number, number % crowds)] {
                    link.send(packet).map_err(io::Error::other)?;
                }
                continue;
            };
            let payload = match (packet.packet_type(), Message::decode(&packet)) {
                (game::ENTER, _) => {
                    self.entered += 1;
                    continue;
                }
                (game::MOVE | game::UNHURRIED_MOVE, _) => packet.body(),
                (_, Ok(Message::AddonRecv { payload, .. })) => payload,
                (_, Ok(Message::HelloAck { .. })) => continue,
                (_, other) => return Err(io::Error::other(format!("the server sent {other:?}"))),
            };
            assert!(payload[8..].iter().all(|&byte| byte == 7), "a payload has changed");
            self.delays += now - u64::from_le_bytes(*payload.first_chunk().unwrap());
        }
        Ok(len)
    }
}
