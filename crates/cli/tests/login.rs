//! `archext login`, against `archext serve` and against servers that behave otherwise.

mod common;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use archext::link::{Cipher, CipherPath};
use archext::wire::{Message, Packet};
use common::{archext, Scratch, Server, PATIENCE};
use serde_json::{json, Value};

struct Outcome {
    success: bool,
    printed: String,
    errors: String,
}

fn login(port: u16, flags: &[&str]) -> Outcome {
    let output = archext().args(["login", "--port", &port.to_string()]).args(flags).output();
    let output = output.unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Outcome { success: output.status.success(), printed, errors }
}

impl Outcome {
    #[track_caller]
    fn json(&self) -> Value {
        assert!(self.success, "{}", self.errors);
        serde_json::from_str(&self.printed).unwrap()
    }

    #[track_caller]
    fn fails(&self, stage: &str, cause: &str) {
        let errors = &self.errors;
        assert!(errors.contains(stage) && errors.contains(cause), "{errors}");
        assert_eq!((self.success, &*self.printed, errors.lines().count()), (false, "", 1));
    }
}

/// A server that follows a script, with framing of its own.
struct Mock {
    socket: TcpStream,
    cipher: Option<Cipher>,
}

const SET_ALGO: u8 = 6;
const PUBLIC_KEY: u8 = 1;
const COMPLETE: u8 = 3;

fn step(operation: u8, block: &[u8]) -> Packet {
    let len = (block.len() as u32).to_le_bytes();
    // As older peers did, it writes the length of an empty block without setting its flag.
    let flags = if block.is_empty() { 1 } else { 3 };
    Packet::new(Packet::HANDSHAKE, &[&[flags, operation][..], &len, block].concat())
}

fn ack(version_major: u16, software: &str) -> Packet {
    Message::HelloAck {
        version_major,
        version_minor: 0,
        software: software.as_bytes(),
        capabilities: b"addon-msg/1;saved-vars/1",
        max_payload: 100,
        rate_burst: 5,
        rate_per_sec: 2,
        language: b"",
        languages: b"",
        tables_fingerprint: b"",
    }
    .to_packet()
}

impl Mock {
    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket.write_all(bytes.as_ref()).unwrap();
    }

    fn skip_frame(&mut self) {
        let mut head = [0; 5];
        self.socket.read_exact(&mut head).unwrap();
        let size = u32::from_le_bytes(head[1..].try_into().unwrap());
        self.socket.read_exact(&mut vec![0; size as usize - head.len()]).unwrap();
    }

    /// The counter stays at 0, since peers count differently.
    fn frame(&self, packet: &Packet) -> Vec<u8> {
        let mut blocks = packet.as_bytes().to_vec();
        blocks.resize(blocks.len().next_multiple_of(8), 0xEE);
        self.cipher.as_ref().unwrap().encrypt(&mut blocks);
        let size = (blocks.len() as u32 + 10).to_le_bytes();
        [&[0xA1][..], &size, &[0; 4], &blocks, &[0xAF]].concat()
    }

    fn send(&mut self, packet: &Packet) {
        self.write(self.frame(packet));
    }

    fn exchange_keys(&mut self, key_len: usize) {
        let key = vec![0x5A; key_len];
        self.cipher = Some(Cipher::new(&key, CipherPath::default()).unwrap());
        self.write(step(PUBLIC_KEY, &key));
        self.skip_frame();
    }

    /// The usual handshake, up to and including the client's HELLO.
    fn shake_hands(&mut self) {
        self.write(step(SET_ALGO, &[]));
        self.exchange_keys(32);
        self.send(&step(COMPLETE, &[]));
        self.skip_frame();
    }

    fn stay(&mut self) {
        _ = self.socket.read_to_end(&mut Vec::new());
    }
}

/// The script starts once the client's REQUEST is read, and the socket closes when it ends.
fn against(flags: &[&str], script: impl FnOnce(&mut Mock) + Send) -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let socket = listener.accept().unwrap().0;
            socket.set_nodelay(true).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            let mut mock = Mock { socket, cipher: None };
            mock.skip_frame();
            script(&mut mock);
        });
        login(listener.local_addr().unwrap().port(), flags)
    })
}

#[track_caller]
fn negotiates(handshake: impl FnOnce(&mut Mock) + Send) -> Outcome {
    let outcome = against(&["--json"], |mock| {
        handshake(mock);
        mock.send(&ack(1, "Mock"));
    });
    assert_eq!(outcome.json()["capabilities"], json!({"addon-msg": 1}));
    outcome
}

fn tables(fingerprint: &str) -> Scratch {
    let folder = Scratch::new();
    folder.write("tables.toml", format!("# exported\r\nfingerprint = \"{fingerprint}\"\r\n"));
    folder
}

#[test]
fn the_agreement_with_the_sandbox_is_printed_as_text_and_as_json() {
    let server = Server::start(&["--languages", "en;fr;pt-BR"]);
    let software = concat!("archext ", env!("CARGO_PKG_VERSION"));
    let expected = format!(
        "mode: extended
software: {software}
version: 1.2
capabilities: addon-msg/1, client-tables/1, language/1
limits: 255 bytes a message, 20 messages at once, 10 a second
language: pt-BR
languages: en, fr, pt-BR
tables: none announced
"
    );
    assert_eq!(login(server.login.port(), &["--lang", "PT_br"]).printed, expected);
    let expected = json!({
        "mode": "extended", "software": software, "version": "1.2",
        "capabilities": {"addon-msg": 1, "client-tables": 1, "language": 1},
        "limits": {"max_payload": 255, "rate_burst": 20, "rate_per_sec": 10},
        "language": "fr", "languages": ["en", "fr", "pt-BR"], "tables": "none announced",
    });
    assert_eq!(login(server.world.port(), &["--json"]).json(), expected);
}

#[test]
fn local_tables_are_compared_with_the_servers() {
    let [own, other, empty] = [tables("sha256:00ff"), tables("sha256:0100"), Scratch::new()];
    let server = Server::start(&["--tables", own.path()]);
    let with =
        |folder: &Scratch| login(server.login.port(), &["--json", "--tables", folder.path()]);
    assert_eq!(with(&own).json()["tables"], "same");
    assert_eq!(with(&other).json()["tables"], "different");
    assert_eq!(login(server.login.port(), &["--json"]).json()["tables"], "none local");

    let missing = with(&empty);
    assert_eq!(missing.json()["tables"], "none local");
    assert!(missing.errors.starts_with("warning: ") && missing.errors.contains("tables.toml"));
}

#[test]
fn a_malformed_language_is_refused() {
    let server = Server::start(&[]);
    let outcome = login(server.login.port(), &["--lang", "french"]);
    assert!(!outcome.success && outcome.errors.contains("such as `fr`"), "{}", outcome.errors);
}

#[test]
fn a_server_may_leave_out_set_algo_and_have_a_key_of_4_to_56_bytes() {
    for key_len in [4, 5, 56] {
        negotiates(|mock| {
            mock.exchange_keys(key_len);
            mock.send(&step(COMPLETE, &[]));
            mock.skip_frame();
        });
    }
}

#[test]
fn a_server_may_send_complete_and_game_packets_in_clear() {
    negotiates(|mock| {
        mock.exchange_keys(32);
        mock.write(step(COMPLETE, &[]));
        mock.skip_frame();
        mock.write(Packet::new(0x0F, &[1, 42]));
        mock.send(&Packet::new(0x0F, &[1, 43]));
    });
}

#[test]
fn unknown_operations_are_skipped_with_a_few_warnings() {
    let outcome = negotiates(|mock| {
        mock.write(step(9, b"later"));
        mock.shake_hands();
        (0..50).for_each(|_| mock.send(&Packet::new(Packet::EXTENSION, &[1, 0, 0, 0, 99])));
    });
    let warnings: Vec<_> = outcome.errors.lines().collect();
    assert_eq!(warnings[0], "warning: ignored a packet: handshake operation 9 is unknown");
    assert_eq!(warnings[1..], ["warning: ignored a packet: operation 99 is unknown"; 9]);
}

#[test]
fn an_answer_may_come_byte_by_byte() {
    let outcome = against(&["--json"], |mock| {
        mock.shake_hands();
        mock.frame(&ack(1, "Slow")).into_iter().for_each(|byte| mock.write([byte]));
    });
    assert_eq!(outcome.json()["software"], "Slow");
}

#[test]
fn a_silent_server_is_classic() {
    let outcome = against(&["--json"], |mock| {
        mock.shake_hands();
        mock.stay();
    });
    let expected = json!({
        "mode": "classic", "software": null, "version": null, "capabilities": {}, "limits": null,
        "language": null, "languages": [], "tables": "none announced",
    });
    assert_eq!(outcome.json(), expected);
}

#[test]
fn a_server_that_never_stops_sending_game_packets_is_classic_too() {
    let outcome = against(&[], |mock| {
        mock.shake_hands();
        let frame = mock.frame(&Packet::new(0x0F, &[1, 42]));
        while mock.socket.write_all(&frame).is_ok() {
            thread::sleep(std::time::Duration::from_millis(1));
        }
    });
    assert!(outcome.success && outcome.printed.starts_with("mode: classic"), "{}", outcome.errors);
}

#[test]
fn another_major_version_is_granted_nothing_and_is_pointed_out() {
    let outcome = against(&[], |mock| {
        mock.shake_hands();
        mock.send(&ack(2, "Future"));
    });
    let expected = "version: 2.0 (incompatible with this client's 1.2)\ncapabilities: none\n";
    assert!(outcome.success && outcome.printed.contains(expected), "{}", outcome.printed);
}

#[test]
fn a_servers_name_stays_text() {
    let name = "a\nmode: classic\x1B[2J\u{9B}";
    let [text, json] = [&[][..], &["--json"]].map(|flags| {
        against(flags, |mock| {
            mock.shake_hands();
            mock.send(&ack(1, name));
        })
    });
    assert!(text.printed.contains(r"software: a\nmode: classic\u{1b}[2J\u{9b}"));
    assert_eq!(json.json()["software"], name);
    assert!(!json.printed.trim_end().contains(char::is_control));
}

#[test]
fn a_refused_connection_is_named_as_such() {
    // Bound and not listening, so that no other program can have the port.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = reserved.local_addr().unwrap().port();
    let stage = format!("cannot connect to 127.0.0.1:{port}: ");
    login(port, &["--json"]).fails(&stage, "refused");
}

#[test]
fn a_failed_handshake_is_named_with_its_cause() {
    let sending = |bytes: &[u8]| against(&[], |mock| mock.write(bytes));
    let stage = "error: the handshake with 127.0.0.1:";
    sending(b"").fails(stage, "the connection was closed");
    sending(b"HTTP/1.1 400 Bad Request\r\n").fails(stage, "does not speak this protocol");
    sending(step(PUBLIC_KEY, b"key").as_bytes()).fails(stage, "4 to 56 bytes, not 3");
    sending(step(COMPLETE, &[]).as_bytes()).fails(stage, "COMPLETE is out of order");
    sending(ack(1, "Eager").as_bytes()).fails(stage, "before the handshake was complete");
}

#[test]
fn silence_during_the_handshake_is_a_failure_and_not_a_classic_server() {
    against(&["--handshake-timeout", "0.2"], Mock::stay)
        .fails("the handshake with", "not complete in time");
}

#[test]
fn a_server_that_closes_or_breaks_after_complete_is_not_classic() {
    let then = |bytes: &[u8]| {
        against(&[], |mock| {
            mock.shake_hands();
            mock.write(bytes);
        })
    };
    let stage = "completed the handshake, then";
    then(b"").fails(stage, "closed the connection without answering HELLO");
    then(&[0xA1, 34]).fails(stage, "in the middle of a frame");
    then(&[&[0xA1, 34][..], &[0; 31], &[0xAF]].concat()).fails(stage, "does not decrypt");
    then(ack(1, "Careless").as_bytes()).fails(stage, "0xAC came in clear");
}
