use std::io::{ErrorKind, Read, Write};
use std::mem;
use std::net::{SocketAddr, TcpStream};

use archext::link::{self, Event, Link};
use archext::wire::{texts, Message, Packet};
use archext::{Channel, ResultCode, Time, WriteBuffer};

use super::{control, PATIENCE};

/// A blocking client on a bare link: it paces nothing, and shows every packet that the server sends.
pub struct Client {
    pub socket: TcpStream,
    pub link: Link,
    /// The packets that came while a control reply was awaited.
    received: Vec<Packet>,
}

impl Client {
    pub const KEY: [u8; 32] = *b"the-test-client's-own-secret-key";

    /// Shakes hands, and sends no HELLO.
    pub fn classic(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let link = Link::client(&link::Config::default(), Self::KEY.into(), Time::ZERO);
        let mut client = Self { socket, link, received: Vec::new() };
        assert_eq!(client.next_event(), Ok(Event::Connected));
        client
    }

    /// Shakes hands and negotiates. An empty `language` is no wish.
    pub fn extended(address: SocketAddr, language: &str) -> Self {
        let mut client = Self::classic(address);
        client.hello(language);
        client
    }

    /// An extended client that has entered the world, on an account of the same name.
    pub fn player(address: SocketAddr, name: &str) -> Self {
        let mut client = Self::extended(address, "");
        client.enter(name);
        client
    }

    /// Gives the HELLO_ACK.
    pub fn hello(&mut self, language: &str) -> Packet {
        self.send(Message::Hello {
            version_major: 1,
            version_minor: 2,
            software: b"test client",
            capabilities: b"addon-msg/1;client-tables/1;language/1",
            language: language.as_bytes(),
        });
        let answer = self.next_packet().unwrap();
        assert_eq!(Message::decode(&answer).unwrap().name(), "HELLO_ACK");
        answer
    }

    /// Authenticates and enters, and gives the CID.
    pub fn enter(&mut self, name: &str) -> i32 {
        self.ok(&format!("auth {name}"));
        let reply = self.command(&format!("enter {name}"));
        reply.strip_prefix("ok ").unwrap_or_else(|| panic!("{reply}")).parse().unwrap()
    }

    /// Sends a control packet, and gives its reply.
    pub fn command(&mut self, command: &str) -> String {
        self.send_packet(control::to_packet(command));
        self.next_reply()
    }

    #[track_caller]
    pub fn ok(&mut self, command: &str) {
        assert_eq!(self.command(command), "ok", "{command}");
    }

    pub fn next_reply(&mut self) -> String {
        loop {
            let packet = self.next_packet().unwrap();
            match control::to_text(&packet) {
                Ok(reply) => return reply.to_owned(),
                Err(_) => self.received.push(packet),
            }
        }
    }

    /// Every other packet that the server has queued for this client so far. A `ping` is answered
    /// in order with them, so nothing needs a pause.
    pub fn received(&mut self) -> Vec<Packet> {
        self.ok("ping");
        mem::take(&mut self.received)
    }

    /// The same, each in a few words, such as `Ada: hello` or `NOT_ALLOWED`.
    pub fn heard(&mut self) -> Vec<String> {
        let describe = |packet| match Message::decode(&packet).unwrap() {
            Message::AddonRecv { sender_name, payload, .. } => {
                format!("{}: {}", sender_name.escape_ascii(), payload.escape_ascii())
            }
            Message::Result { result, .. } => ResultCode(result).to_string(),
            Message::LanguageAck { request_id, language, .. } => {
                format!("language {request_id} {}", language.escape_ascii())
            }
            other => other.name().into(),
        };
        self.received().into_iter().map(describe).collect()
    }

    pub fn send_addon(&mut self, channel: Channel, target: &str, payload: &[u8]) {
        self.send(Self::addon_message(channel, target, payload));
    }

    pub fn addon_message<'a>(channel: Channel, target: &'a str, payload: &'a [u8]) -> Message<'a> {
        let (channel, target) = (channel.code(), target.as_bytes());
        Message::AddonSend { request_id: 1, prefix: b"Test", channel, target, payload }
    }

    /// Asks for one text.
    pub fn text(&mut self, kind: &str, id: u32) -> String {
        let (text_kind, text_ids) = (kind.as_bytes(), &id.to_le_bytes());
        self.send(Message::TextRequest { request_id: 1, text_kind, text_ids });
        let reply = self.next_packet().unwrap();
        let Ok(Message::TextReply { texts, .. }) = Message::decode(&reply) else {
            panic!("{:?}", Message::decode(&reply));
        };
        let (_, text) = texts::decode(texts).next().unwrap().unwrap();
        String::from_utf8(text.to_vec()).unwrap()
    }

    pub fn send(&mut self, message: Message<'_>) {
        self.send_packet(message.to_packet());
    }

    pub fn send_packet(&mut self, packet: Packet) {
        let frame = self.frame(packet);
        self.socket.write_all(&frame).unwrap();
    }

    /// The encrypted bytes for a packet. Servers do not check counters, so they can be repeated.
    pub fn frame(&mut self, packet: Packet) -> Vec<u8> {
        self.link.send(packet).unwrap();
        self.output()
    }

    pub fn next_packet(&mut self) -> Result<Packet, link::Error> {
        match self.next_event()? {
            Event::Packet(packet) => Ok(packet),
            other => panic!("{other:?}"),
        }
    }

    fn next_event(&mut self) -> Result<Event, link::Error> {
        loop {
            if let Some(event) = self.link.poll_event()? {
                return Ok(event);
            }
            let handshake = self.output();
            self.socket.write_all(&handshake).unwrap();
            let mut buffer = [0; 4096];
            match self.socket.read(&mut buffer) {
                // The end of another test's process can interrupt a read that has a timeout.
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) => self.link.handle_eof(),
                len => self.link.handle_input(Time::ZERO, &buffer[..len.unwrap()]),
            }
        }
    }

    fn output(&mut self) -> Vec<u8> {
        let mut out = WriteBuffer::new();
        self.link.poll_transmit(&mut out);
        out.to_vec()
    }
}
