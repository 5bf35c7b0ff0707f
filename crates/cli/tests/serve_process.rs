//! `archext serve` as a process: flags, ports, output streams, signals and descriptors.

mod common;

use std::io::Read;
use std::net::TcpListener;

use archext::wire::Packet;
use common::{refusal, Client, Server};

#[test]
fn a_port_in_use_is_one_line_that_names_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let error = refusal(&["serve", "--login-port", "0", "--world-port", &port]);
    assert!(error.contains(&format!("cannot listen on 127.0.0.1:{port}")), "{error}");
    assert!(error.contains("--world-port"), "{error}");
}

#[test]
fn a_bad_flag_is_one_line_that_names_it() {
    for (flag, value, cause) in [
        ("--bind", "127.0.0.1:80", "IP address"),
        ("--language", "french", "such as `fr`"),
        ("--languages", "en;x", "\"x\""),
        ("--languages", ";", "at least one"),
        ("--view-radius", "-1", "0 or more"),
        ("--view-radius", "NaN", "finite"),
        ("--stall-timeout", "0", "above 0"),
        ("--max-wait", "-1", "from 0 up"),
        ("--log-level", "loud", "debug"),
    ] {
        let error = refusal(&[&Server::ON_FREE_PORTS[..], &[flag, value]].concat());
        assert!(error.contains(flag) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_log_that_is_closed_or_never_read_stops_nobody() {
    for close in [true, false] {
        let mut server = Server::start(&["--log-level", "debug"]);
        let unread = server.process.stderr.take().filter(|_| !close);
        // Long lines of several topics, which together overfill a pipe.
        for _ in 0..100 {
            let mut client = Client::extended(server.world, "");
            client.send_packet(Packet::new(0x02, &[]));
            client.ok(&format!("auth {}", "\u{10FFFF}".repeat(64)));
        }
        // The pipe was full if it lacks lines that were logged long before the server is killed.
        if let Some(mut unread) = unread {
            server.process.kill().unwrap();
            let mut log = Vec::new();
            unread.read_to_end(&mut log).unwrap();
            let logged = String::from_utf8_lossy(&log).matches("control packet").count();
            assert!((1..100).contains(&logged), "the pipe took {logged} of 100 long lines");
        }
    }
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::net::TcpStream;
    use std::process::Command;

    use archext::link::Error;

    use super::*;

    fn with_forty_descriptors() -> Server {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -n 40 && exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_archext")]);
        Server::spawn(limited.args(Server::ON_FREE_PORTS))
    }

    #[test]
    fn lines_left_out_are_counted_at_their_own_level() {
        let mut server = Server::start(&["--log-level", "warn"]);
        for _ in 0..110 {
            let mut socket = TcpStream::connect(server.world).unwrap();
            socket.write_all(&[0; 32]).unwrap();
            _ = socket.read_to_end(&mut Vec::new());
        }
        common::signal(&server.process, "INT");
        let count = server.wait_for_log("left out");
        assert!(count.contains("WARN") && count.contains("Fault"), "{count}");
    }

    #[test]
    fn ctrl_c_closes_the_connections_and_exits_with_success() {
        let mut server = Server::start(&[]);
        let mut ada = Client::player(server.world, "Ada");
        common::signal(&server.process, "INT");
        assert_eq!(ada.next_packet(), Err(Error::Closed));
        server.wait_for_log("stopped");
        assert!(server.process.wait().unwrap().success());
    }

    #[test]
    fn running_out_of_file_descriptors_does_not_end_the_server() {
        let mut server = with_forty_descriptors();
        let mut ada = Client::player(server.world, "Ada");
        let crowd: Vec<_> = (0..60).map(|_| TcpStream::connect(server.world).unwrap()).collect();
        server.wait_for_log("cannot accept");
        ada.ok("ping");
        drop(crowd);
        Client::player(server.world, "Bob");
    }

    #[test]
    fn peers_that_shake_hands_and_fall_silent_make_way_oldest_first() {
        let mut server = with_forty_descriptors();
        let mut ada = Client::player(server.world, "Ada");
        let mut silent: Vec<_> = (0..45).map(|_| Client::classic(server.world)).collect();
        Client::extended(server.login, "").ok("auth Bob");
        assert_eq!(silent[0].next_packet(), Err(Error::Closed));
        silent[44].ok("ping");
        ada.ok("ping");
        server.wait_for_log("made way");
    }
}
