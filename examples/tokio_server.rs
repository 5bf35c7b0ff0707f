//! A server on tokio that keeps a world of its own, and lends it to the relay.
//!
//! Each connection reads and writes side by side. The world's lock is held only to find a message's
//! recipients, never for the cipher or a socket.
//!
//! ```text
//! cargo run --example tokio_server
//! ```

mod game;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use archext::server::{
    Character, Config, Connection, Event, Grant, Output, Position, Reader, RelayRequest, World,
    Writer,
};
use archext::{Language, Name, Role, Time, WriteBuffer};
use game::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, Notify};
use tokio::time::{sleep, timeout};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let login = TcpListener::bind("127.0.0.1:11002").await?;
    let world = TcpListener::bind("127.0.0.1:11008").await?;
    println!("listening login={} world={}", login.local_addr()?, world.local_addr()?);
    serve(login, world).await
}

pub(crate) async fn serve(login: TcpListener, world: TcpListener) -> Result<()> {
    let mut config = Config::default();
    config.software = "Example 1.0".into();
    config.languages = vec!["en".parse()?, "fr".parse()?, "de".parse()?];
    let (database, queries) = mpsc::channel(1024);
    tokio::spawn(run_database(queries));
    let server = Arc::new(Server {
        config: Arc::new(config),
        realm: Mutex::default(),
        database,
        origin: Instant::now(),
    });

    loop {
        let (role, accepted) = tokio::select! {
            accepted = login.accept() => (Role::Login, accepted),
            accepted = world.accept() => (Role::World, accepted),
        };
        let Ok((stream, peer)) = accepted else {
            // Most likely out of file descriptors, until some connection ends.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let server = Arc::clone(&server);
        tokio::spawn(async move {
            if let Err(end) = server.attend(stream, role).await {
                eprintln!("{peer}: {end}");
            }
        });
    }
}

// The world. The relay borrows it through two traits, so nothing is kept twice.

#[derive(Default)]
struct Realm {
    /// `Name` hashes as a whisper must match: without letter case.
    players: HashMap<Name, Player>,
    last_cid: i32,
}

struct Player {
    cid: i32,
    name: Name,
    position: Position,
    grant: Grant,
    outbox: Arc<Outbox>,
}

impl World for Realm {
    type Character = Player;

    fn find(&self, name: &Name) -> Option<&Player> {
        self.players.get(name)
    }

    fn view_radius(&self) -> f64 {
        8000.0
    }

    /// The relay measures the distances. A large world would give only the cells around `_center`.
    fn near(&self, _center: Position) -> impl Iterator<Item = &Player> {
        self.players.values()
    }
}

impl Character for Player {
    fn cid(&self) -> i32 {
        self.cid
    }

    fn name(&self) -> Name {
        self.name
    }

    fn position(&self) -> Position {
        self.position
    }

    fn grant(&self) -> Grant {
        self.grant
    }

    fn is_chat_banned(&self) -> bool {
        false
    }
}

// The database. Queries share one queue, so saves land in order and a load sees those before it.

enum Query {
    LoadLanguage(String, oneshot::Sender<Option<Language>>),
    SaveLanguage(String, Language),
}

async fn run_database(mut queries: mpsc::Receiver<Query>) {
    let mut accounts = HashMap::new();
    while let Some(query) = queries.recv().await {
        // A real database's round trip goes here.
        sleep(Duration::from_millis(5)).await;
        match query {
            Query::LoadLanguage(account, answer) => {
                _ = answer.send(accounts.get(&account).copied())
            }
            Query::SaveLanguage(account, language) => _ = accounts.insert(account, language),
        }
    }
}

// A connection: the handshake, and then its two halves.

struct Server {
    config: Arc<Config>,
    realm: Mutex<Realm>,
    database: mpsc::Sender<Query>,
    origin: Instant,
}

impl Server {
    async fn attend(&self, mut stream: TcpStream, role: Role) -> Result<()> {
        stream.set_nodelay(true)?;
        let patience = self.config.link.handshake_timeout;
        let (reader, writer) = timeout(patience, self.shake_hands(&mut stream, role)).await??;

        let (writer, queued, written) = (Mutex::new(writer), Notify::new(), Notify::new());
        let outbox = Arc::new(Outbox { writer, queued, written });
        let mut client =
            Client { server: self, role, reader, outbox: &outbox, account: None, name: None };
        let (input, output) = stream.split();
        let end = tokio::select! {
            end = client.read(input) => end,
            end = outbox.write(output) => end,
        };
        if let Some(name) = client.name {
            self.realm.lock().unwrap().players.remove(&name);
        }
        end
    }

    async fn shake_hands(&self, stream: &mut TcpStream, role: Role) -> Result<(Reader, Writer)> {
        let config = Arc::clone(&self.config);
        let mut connection = Connection::new(config, role, game::random_key()?, self.now());
        let (mut out, mut buffer) = (WriteBuffer::new(), [0; 256]);
        loop {
            while let Some(event) = connection.poll_event()? {
                if let Event::Connected = event {
                    return Ok(connection.split().expect("it splits once it is connected"));
                }
            }
            while connection.poll_transmit(&mut out) {
                stream.write_all(&out).await?;
                out.clear();
            }
            match stream.read(&mut buffer).await? {
                0 => connection.handle_eof(),
                len => connection.handle_input(self.now(), &buffer[..len]),
            }
        }
    }

    fn now(&self) -> Time {
        self.origin.elapsed().into()
    }
}

/// The sending half, which anyone with a packet for this client can reach.
struct Outbox {
    writer: Mutex<Writer>,
    queued: Notify,
    written: Notify,
}

impl Outbox {
    fn queue<T>(&self, push: impl FnOnce(&mut Writer) -> T) -> T {
        let outcome = push(&mut self.writer.lock().unwrap());
        self.queued.notify_one();
        outcome
    }

    async fn write(&self, mut socket: WriteHalf<'_>) -> Result<()> {
        loop {
            let mut out = WriteBuffer::new();
            // The lock is free again before the write.
            while self.writer.lock().unwrap().poll_transmit(&mut out) {
                timeout(Duration::from_secs(60), socket.write_all(&out)).await??;
                out.clear();
                self.written.notify_one();
            }
            // An idle connection keeps no buffer.
            drop(out);
            self.queued.notified().await;
        }
    }
}

/// The receiving half, and what the game knows of this connection.
struct Client<'a> {
    server: &'a Server,
    role: Role,
    reader: Reader,
    outbox: &'a Arc<Outbox>,
    account: Option<String>,
    name: Option<Name>,
}

impl Client<'_> {
    async fn read(&mut self, mut socket: ReadHalf<'_>) -> Result<()> {
        let mut buffer = [0; 4096];
        loop {
            while let Some(output) = self.reader.poll_output()? {
                match output {
                    Output::Reply(reply) => self.outbox.queue(|writer| writer.send_reply(reply)),
                    Output::Event(event) => self.handle(event).await?,
                }
            }
            if !self.reader.wants_input() {
                // The client leaves its replies unread, so it has to wait too.
                self.outbox.written.notified().await;
                continue;
            }
            match socket.read(&mut buffer).await? {
                0 => self.reader.handle_eof(),
                len => self.reader.handle_input(self.server.now(), &buffer[..len]),
            }
        }
    }

    async fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::GamePacket(packet) => {
                let answer = match game::text(&packet).and_then(|text| text.split_once(' ')) {
                    Some(("auth", account)) => self.authenticate(account).await,
                    Some(("enter", name)) => self.enter(name),
                    _ => Err("unknown command".into()),
                };
                let answer = answer.unwrap_or_else(|reason| format!("error {reason}"));
                self.outbox.queue(|writer| writer.send_game_packet(game::packet(&answer)))?;
            }
            // HELLO may come after the character has entered.
            Event::Negotiated(negotiated) => {
                let mut realm = self.server.realm.lock().unwrap();
                if let Some(player) = self.name.and_then(|name| realm.players.get_mut(&name)) {
                    player.grant = negotiated.grant;
                }
            }
            Event::Relay(request) => self.relay(request),
            Event::SaveLanguage(language) => {
                let account = self.account.clone().expect("saves follow `authenticate`");
                self.server.database.send(Query::SaveLanguage(account, language)).await?;
            }
            Event::Abuse(abuse) => eprintln!("abuse: {abuse}"),
            Event::Ignored(reason) => eprintln!("ignored a packet: {reason}"),
            _ => {}
        }
        Ok(())
    }

    async fn authenticate(&mut self, account: &str) -> Result<String> {
        let (answer, stored) = oneshot::channel();
        self.server.database.send(Query::LoadLanguage(account.into(), answer)).await?;
        self.reader.session_mut().authenticate(stored.await?);
        self.account = Some(account.into());
        Ok("ok".into())
    }

    fn enter(&mut self, name: &str) -> Result<String> {
        if self.role != Role::World || self.account.is_none() || self.name.is_some() {
            return Err("enter once, on the world port, after auth".into());
        }
        let name = name.parse()?;
        let mut realm = self.server.realm.lock().unwrap();
        if realm.players.contains_key(&name) {
            return Err("the name is in use".into());
        }
        realm.last_cid += 1;
        let (cid, position) = (realm.last_cid, Position::default());
        let (grant, outbox) = (self.reader.session().grant(), Arc::clone(self.outbox));
        realm.players.insert(name, Player { cid, name, position, grant, outbox });
        self.name = Some(name);
        self.reader.session_mut().enter_world();
        Ok(format!("ok {cid}"))
    }

    fn relay(&mut self, request: RelayRequest) {
        let realm = self.server.realm.lock().unwrap();
        let Some(sender) = self.name.and_then(|name| realm.find(&name)) else { return };
        let mut outboxes = Vec::new();
        let note = |recipient: &Player| outboxes.push(Arc::clone(&recipient.outbox));
        // If it is refused, the next `poll_output` gives the RESULT.
        let delivery = self.reader.session_mut().relay(request, &*realm, sender, note);
        drop(realm);

        let Some(delivery) = delivery else { return };
        for outbox in outboxes {
            // A client that reads too slowly loses the message, and holds up nobody else.
            _ = outbox.queue(|writer| writer.deliver(&delivery));
        }
    }
}
