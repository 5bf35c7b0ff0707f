//! A made-up `saved-vars/1` and a query on the SERVER channel, on both sides of a network in memory.
//!
//! This is an illustration and no standard: the specification only reserves the name and the
//! channel. Run it with `cargo run --example own_capability`. `docs/extending.md` is the guide.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Cause, SendError, To};
use archext::extension::{Capability, Field, Operation, Record};
use archext::server::{self, Call, ChannelMessage, Character, ConnectionId, Hub};
use archext::{Bytes, Channel, Name, ResultCode, Role};
use archext_testnet::{Event, Network};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

// Both sides share this declaration. A value travels in the protocol's own field `payload`.
const KEY: Field<Bytes> = Field::reserved(22, "key");
const STORE: Operation = Operation::request(9, "STORE", 10);
const FETCH: Operation = Operation::request(11, "FETCH", 12);
const NO_SUCH_KEY: ResultCode = ResultCode(10);

fn saved_vars() -> Capability {
    Capability::new("saved-vars", 1)
        .minor_version(3)
        .field(KEY)
        .operation(STORE)
        .operation(FETCH)
        .result(NO_SUCH_KEY, "NO_SUCH_KEY")
}

/// The server's host, and the network that it is on.
struct Realm {
    net: Network,
    saved: HashMap<(Name, Bytes), Bytes>,
}

impl Realm {
    fn new(config: server::Config) -> Self {
        Self { net: Network::new(Hub::new(Arc::new(config), 8000.0)), saved: HashMap::new() }
    }

    fn join(&mut self, name: &str, config: client::Config) -> Result<ConnectionId> {
        let id = self.net.connect(Role::World, client::Connection::new(config));
        self.run()?;
        self.net.enter_world(id, name.parse()?)?;
        Ok(id)
    }

    fn session(&mut self, id: ConnectionId) -> &mut client::Session {
        self.net.client(id).session_mut()
    }

    /// Serves for a second, and gives what the clients have seen.
    fn run(&mut self) -> Result<Vec<(ConnectionId, client::Event)>> {
        let (until, mut seen) = (self.net.now() + Duration::from_secs(1), Vec::new());
        while let Some(event) = self.net.next_event(until)? {
            match event {
                Event::Server(id, server::Event::Call(call)) => self.serve(id, call)?,
                Event::Server(_, server::Event::Channel(query)) => self.answer(*query)?,
                Event::Server(_, server::Event::Ignored(reason)) => return Err(reason.into()),
                Event::Client(id, event) => seen.push((id, event)),
                _ => {}
            }
        }
        Ok(seen)
    }

    /// The call has passed the grant, the size limit and the rate limit already.
    fn serve(&mut self, id: ConnectionId, call: Call) -> Result {
        let Some(player) = self.net.hub.player(id) else {
            return Ok(call.refuse(ResultCode::NOT_ALLOWED)?);
        };
        let key = (player.name(), call.record().get(KEY));
        match (call.operation(), self.saved.get(&key)) {
            (STORE, _) => {
                self.saved.insert(key, call.record().get(Field::PAYLOAD));
                call.answer(Record::new())?;
            }
            (_, Some(value)) => call.answer(Record::new().with(Field::PAYLOAD, value.clone()))?,
            (_, None) => call.refuse(NO_SUCH_KEY)?,
        }
        Ok(())
    }

    fn answer(&self, mut query: ChannelMessage) -> Result {
        match query.payload() {
            b"online?" => query.answer(self.net.hub.roster().len().to_string().as_bytes())?,
            _ => query.refuse(ResultCode::INVALID_REQUEST),
        }
        Ok(())
    }
}

fn extended_client() -> Result<client::Config> {
    let mut config = client::Config::default();
    config.declare(saved_vars())?;
    Ok(config)
}

fn key(name: &'static str) -> Record {
    Record::new().with(KEY, name.into())
}

/// A line for each thing that a client has seen.
fn describe(event: &client::Event) -> String {
    match event {
        client::Event::Answered { operation: FETCH, record, .. } => {
            format!("fetched {}", record.get(Field::PAYLOAD).escape_ascii())
        }
        client::Event::Answered { operation: STORE, .. } => "stored".into(),
        client::Event::Message(answer) => format!("online: {}", answer.payload.escape_ascii()),
        client::Event::Failed(client::Failure { cause: Cause::Refused(code), .. }) => {
            format!("refused with {}", saved_vars().result_name(*code))
        }
        other => format!("{other:?}"),
    }
}

fn on_an_extended_server() -> Result {
    let mut config = server::Config::default();
    config.declare(saved_vars())?;
    config.own_channels.push(Channel::Server);
    let mut realm = Realm::new(config);

    let mut classic = client::Config::default();
    classic.extensions = false;
    let alice = realm.join("Alice", extended_client()?)?;
    let bob = realm.join("Bob", client::Config::default())?;
    let carol = realm.join("Carol", classic)?;

    let session = realm.session(alice);
    session.request(STORE, key("theme").with(Field::PAYLOAD, "dark".into()))?;
    session.request(FETCH, key("theme"))?;
    session.request(FETCH, key("font"))?;
    session.send_message("Census".parse()?, To::Server, b"online?")?;

    let (to_alice, to_others): (Vec<_>, Vec<_>) =
        realm.run()?.into_iter().partition(|&(id, _)| id == alice);
    let lines: Vec<_> = to_alice.iter().map(|(_, event)| describe(event)).collect();
    println!("Alice has saved-vars/1:\n  {}", lines.join("\n  "));
    assert_eq!(lines, ["stored", "fetched dark", "refused with NO_SUCH_KEY", "online: 3"]);

    assert_eq!(to_others, []);
    let agreement = realm.session(bob).agreement().ok_or("Bob has no agreement")?;
    assert_eq!(agreement.version, archext::Version::CURRENT);
    assert_eq!(agreement.capabilities, archext::Capabilities::default());
    assert_eq!(realm.session(carol).mode(), client::Mode::Classic);
    println!("Bob has a plain 1.2 client and Carol a classic one. They have noticed nothing.");
    Ok(())
}

fn on_a_plain_server() -> Result {
    let mut realm = Realm::new(server::Config::default());
    let alice = realm.join("Alice", extended_client()?)?;

    let session = realm.session(alice);
    assert_eq!(session.request(FETCH, key("theme")), Err(SendError::NotGranted));
    session.send_message("Census".parse()?, To::Server, b"online?")?;

    let lines: Vec<_> = realm.run()?.iter().map(|(_, event)| describe(event)).collect();
    assert_eq!(lines, ["refused with NOT_AVAILABLE"]);
    println!("A plain 1.2 server notices nothing either. Alice's FETCH is never sent to it,");
    println!("and her query is {}.", lines[0]);
    Ok(())
}

fn main() -> Result {
    println!("This saved-vars/1 is an illustration, and no standard.");
    on_an_extended_server()?;
    on_a_plain_server()
}

#[test]
fn plays() -> Result {
    main()
}
