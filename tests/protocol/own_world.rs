//! What a host with its own world and tasks need not remember, or cannot get wrong.

use std::future::{poll_fn, Future};
use std::sync::{mpsc, Arc, Mutex};
use std::thread;
use std::time::Duration;

use archext::link::{self, Link};
use archext::server::{
    Character, Connection, Delivery, DeliveryError, Event, Grant, Output, Position, Presence,
    RelayRequest, Roster, Status, World,
};
use archext::wire::Message;
use archext::{Ignored, Name, ResultCode, Role, Time, WriteBuffer};

use crate::output::{open, received, refused, wire};
use crate::script::ALL;
use crate::sim::{addon_send, drain, events, game_packet, hello, key, p, server_config};

struct Avatar {
    cid: i32,
    name: Name,
    status: Status,
    /// The lock around its session, for a host that takes it to answer.
    session_lock: Mutex<()>,
}

#[derive(Default)]
struct Town {
    avatars: Vec<Avatar>,
    banned: Vec<i32>,
}

impl Character for Avatar {
    fn cid(&self) -> i32 {
        self.cid
    }

    fn name(&self) -> Name {
        self.name
    }

    fn position(&self) -> Position {
        Position::default()
    }

    fn grant(&self) -> Grant {
        let _session = self.session_lock.try_lock().expect("this would be a deadlock");
        self.status.grant()
    }

    fn status(&self) -> Option<&Status> {
        Some(&self.status)
    }
}

impl World for Town {
    type Character = Avatar;

    fn find(&self, name: &Name) -> Option<&Avatar> {
        self.avatars.iter().find(|avatar| avatar.name == *name)
    }

    fn view_radius(&self) -> f64 {
        1.0
    }

    fn near(&self, _: Position) -> impl Iterator<Item = &Avatar> {
        self.avatars.iter()
    }

    fn is_chat_banned(&self, avatar: &Avatar) -> bool {
        self.banned.contains(&avatar.cid)
    }
}

struct Line {
    server: Connection,
    client: Link,
    cid: i32,
}

impl Town {
    /// The character enters before its client has sent HELLO.
    fn enter_classic(&mut self, name: &str) -> Line {
        let ((mut server, client), cid) = (open(None), self.avatars.len() as i32);
        server.session_mut().enter_world();
        let (name, status) = (p(name), server.session().status().clone());
        self.avatars.push(Avatar { cid, name, status, session_lock: Mutex::new(()) });
        Line { server, client, cid }
    }

    fn enter(&mut self, name: &str) -> Line {
        let mut line = self.enter_classic(name);
        line.greet();
        line
    }

    /// Relays on `line` with its session locked, and gives the recipients' CIDs too.
    fn relay(
        &self,
        line: &mut Line,
        request: RelayRequest,
        sender: i32,
    ) -> Option<(Delivery, Vec<i32>)> {
        let _session = self.avatars[line.cid as usize].session_lock.lock().unwrap();
        let (sender, mut recipients) = (&self.avatars[sender as usize], Vec::new());
        let note = |to: &Avatar| recipients.push(to.cid);
        Some((line.server.session_mut().relay(request, self, sender, note)?, recipients))
    }

    fn send(&self, line: &mut Line, channel: u8, target: &str) -> Option<(Delivery, Vec<i32>)> {
        let request = line.request(channel, target);
        self.relay(line, request, line.cid)
    }
}

impl Line {
    fn feed(&mut self, message: Message<'_>) -> Vec<Event> {
        self.server.handle_input(Time::ZERO, &wire(&mut self.client, [message.to_packet()]));
        events(|| self.server.poll_event()).0
    }

    fn greet(&mut self) {
        self.feed(hello(ALL, ""));
        assert_eq!(self.heard(), ["HELLO_ACK"]);
    }

    fn request(&mut self, channel: u8, target: &str) -> RelayRequest {
        match self.feed(addon_send("Demo", channel, target.as_bytes(), b"")).pop() {
            Some(Event::Relay(request)) => request,
            other => panic!("not a message: {other:?}"),
        }
    }

    fn heard(&mut self) -> Vec<&'static str> {
        received(&mut self.client, &drain(|out| self.server.poll_transmit(out)))
    }
}

const WHISPER: u8 = 1;
const SAY: u8 = 2;

#[test]
fn a_status_that_was_taken_at_entry_follows_a_late_hello_and_the_end() {
    let mut town = Town::default();
    let (mut alix, mut bob) = (town.enter("Alix"), town.enter_classic("Bob"));
    assert_eq!(town.send(&mut alix, SAY, "").unwrap().1, [0]);
    bob.greet();
    assert_eq!(town.send(&mut alix, SAY, "").unwrap().1, [0, 1]);
    drop(bob);
    assert_eq!(town.send(&mut alix, SAY, "").unwrap().1, [0]);
}

#[test]
fn the_relay_never_asks_for_the_senders_own_grant() {
    let mut town = Town::default();
    let mut alix = town.enter("Alix");
    for channel in [WHISPER, SAY] {
        let (delivery, recipients) = town.send(&mut alix, channel, "Alix").unwrap();
        alix.server.deliver(&delivery).unwrap();
        assert_eq!((recipients, alix.heard()), (vec![0], vec!["ADDON_RECV"]));
    }
}

#[test]
fn the_world_can_keep_the_chat_bans() {
    let mut town = Town::default();
    let [mut alix, mut bob] = ["Alix", "Bob"].map(|name| town.enter(name));
    town.banned.push(alix.cid);
    assert_eq!(town.send(&mut alix, SAY, ""), None);
    let not_allowed = Message::Result { request_id: 7, result: ResultCode::NOT_ALLOWED.0 };
    alix.client.handle_input(Time::ZERO, &drain(|out| alix.server.poll_transmit(out)));
    assert_eq!(alix.client.poll_event(), Ok(Some(link::Event::Packet(not_allowed.to_packet()))));
    assert_eq!(town.send(&mut bob, SAY, "").unwrap().1, [1, 0]);
}

#[test]
fn a_late_delivery_does_not_reach_the_next_character() {
    let mut town = Town::default();
    let [mut alix, mut bob] = ["Alix", "Bob"].map(|name| town.enter(name));
    for channel in [WHISPER, SAY] {
        let (delivery, _) = town.send(&mut alix, channel, "Bob").unwrap();
        assert!(delivery.is_for(bob.server.session().status()));
        bob.server.session_mut().leave_world();
        assert_eq!(bob.server.deliver(&delivery), Err(DeliveryError::Left));
        bob.server.session_mut().enter_world();
        assert_eq!(bob.server.deliver(&delivery), Err(DeliveryError::Left));
        assert!(!delivery.is_for(bob.server.session().status()) && bob.heard().is_empty());
    }
}

#[test]
fn a_request_is_relayed_only_by_its_own_session_and_for_its_own_character() {
    for (by_own_session, sender) in [(true, 1), (false, 0), (false, 1)] {
        let mut town = Town::default();
        let [mut alix, mut bob] = ["Alix", "Bob"].map(|name| town.enter(name));
        let request = alix.request(SAY, "");
        let line = if by_own_session { &mut alix } else { &mut bob };
        assert_eq!(town.relay(line, request, sender), None);
        let (seen, _) = events(|| line.server.poll_event());
        assert!(matches!(seen[..], [Event::Ignored(Ignored::WrongSender)]));
    }
}

#[test]
fn a_roster_character_that_does_not_play_on_the_connection_cannot_be_its_sender() {
    let (mut line, mut roster) = (Town::default().enter("Alix"), Roster::new(1.0));
    let [former, present] = ["Former", "Present"].map(|name| {
        line.server.session_mut().leave_world();
        roster.enter_on(p(name), (), line.server.session_mut()).unwrap().id()
    });
    let [bot, remote, gone] =
        [("Bot", Presence::Bot), ("Remote", Presence::Remote), ("Gone", Presence::Lingering)]
            .map(|(name, presence)| roster.enter(p(name), presence).unwrap().id());
    let is_relayed = [former, bot, remote, gone, present].map(|sender| {
        let (request, sender) = (line.request(SAY, ""), roster.get(sender).unwrap());
        let delivery = line.server.session_mut().relay(request, &roster, sender, drop);
        assert_eq!(line.heard() == ["RESULT"], delivery.is_none());
        delivery.is_some()
    });
    assert_eq!(is_relayed, [false, false, false, false, true]);
}

#[test]
fn the_language_goes_out_ahead_of_the_hosts_first_packet_with_no_call_for_it() {
    let (connection, mut client) = open(Some(hello(ALL, "")));
    let Ok((mut reader, mut writer)) = connection.split();
    reader.session_mut().authenticate(Some(p("de")));
    reader.session_mut().enter_world();
    writer.send_game_packet(game_packet(b"welcome")).unwrap();
    let written = drain(|out| writer.poll_transmit(out));
    assert_eq!(received(&mut client, &written), ["LANGUAGE_ACK", "game"]);
}

#[test]
fn a_reply_that_is_given_to_another_writer_still_reaches_its_own_client_alone() {
    let ((connection, mut client), (classic, _)) = (open(None), open(None));
    let (Ok((mut reader, mut writer)), Ok((_reader, mut other))) =
        (connection.split(), classic.split());
    reader.handle_input(Time::ZERO, &wire(&mut client, [hello(ALL, "").to_packet()]));
    let Ok(Some(Output::Reply(reply))) = reader.poll_output() else { panic!("no reply") };
    other.send_reply(reply);
    assert!(drain(|out| other.poll_transmit(out)).is_empty());
    assert_eq!(received(&mut client, &drain(|out| writer.poll_transmit(out))), ["HELLO_ACK"]);
}

#[test]
fn a_shared_buffer_that_is_written_in_part_gives_each_socket_its_own_bytes() {
    let mut lines = [(); 3].map(|()| (open(None), Vec::new()));
    for (count, ((server, _), _)) in (1..).zip(&mut lines) {
        (0..count).for_each(|_| server.send_game_packet(game_packet(b"")).unwrap());
    }
    let mut out = WriteBuffer::new();
    let mut gone = open(None).0;
    gone.send_game_packet(game_packet(b"never written")).unwrap();
    assert!(gone.poll_transmit(&mut out));
    drop(gone);

    for _ in 0..200 {
        for ((server, _), written) in &mut lines {
            if server.poll_transmit(&mut out) {
                written.push(out[0]);
                out.advance(1);
            }
        }
    }
    let counts = lines.map(|((_, mut client), written)| received(&mut client, &written).len());
    assert_eq!(counts, [1, 2, 3]);
}

/// Fails rather than hangs if a wake is lost.
fn block_on(task: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let limit = Duration::from_secs(60);
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = tokio::time::sleep(limit) => panic!("a task was not woken"),
            () = task => {}
        }
    });
}

#[test]
fn halves_that_were_split_before_the_handshake_wake_each_other_across_threads() {
    const REQUESTS: usize = 2000;
    let mut config = server_config();
    config.link.reply_budget = 0;
    let mut client = Link::client(&config.link, key(1), Time::ZERO);
    let Ok((mut reader, mut writer)) =
        Connection::new(Arc::new(config), Role::World, key(2), Time::ZERO).split();
    assert_eq!(writer.send_game_packet(game_packet(b"")), Err(link::SendError::NotOpen));
    let ((up, input), (output, down)) = (mpsc::channel::<Vec<u8>>(), mpsc::channel());
    let writer = Arc::new(Mutex::new(writer));
    let handle = Arc::clone(&writer);

    let reading = async move {
        while events(|| reader.poll_event()).1.is_none() {
            if !reader.wants_input() {
                poll_fn(|context| reader.poll_ready(context)).await;
            } else if let Ok(bytes) = input.recv() {
                reader.handle_input(Time::ZERO, &bytes);
            } else {
                reader.handle_eof();
            }
        }
        writer.lock().unwrap().finish();
    };
    let writer = Arc::clone(&handle);
    let writing = async move {
        while !writer.lock().unwrap().has_finished() {
            poll_fn(|context| writer.lock().unwrap().poll_ready(context)).await;
            output.send(drain(|out| writer.lock().unwrap().poll_transmit(out))).unwrap();
        }
    };
    let tasks = [thread::spawn(|| block_on(reading)), thread::spawn(|| block_on(writing))];

    while client.poll_event().unwrap().is_none() {
        up.send(wire(&mut client, [])).unwrap();
        client.handle_input(Time::ZERO, &down.recv().unwrap());
    }
    handle.lock().unwrap().send_game_packet(game_packet(b"")).unwrap();
    assert_eq!(received(&mut client, &down.recv().unwrap()), ["game"]);

    up.send(wire(&mut client, [hello(ALL, "").to_packet()])).unwrap();
    up.send(wire(&mut client, vec![refused(); REQUESTS])).unwrap();
    drop(up);
    let answers: usize = down.iter().map(|bytes| received(&mut client, &bytes).len()).sum();
    assert_eq!(answers, 1 + REQUESTS);
    tasks.into_iter().for_each(|task| task.join().unwrap());
}
