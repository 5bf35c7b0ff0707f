//! A client with a network thread. It logs in, enters the world, greets whoever is near, and enters
//! again when the connection drops.
//!
//! Start `archext serve` or the `tokio_server` example, and then:
//!
//! ```text
//! cargo run --example blocking_client -- Alice de
//! ```

mod game;

use archext::client::{Config, Event::*, Session, To};
use archext::{Language, Role};
use archext_net::client::{Client, Event, Options};
use game::Result;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let name = args.next().unwrap_or("Alice".into());
    let language = args.next().map(|code| code.parse()).transpose()?;
    play(["127.0.0.1:11002", "127.0.0.1:11008"], &name, language, |line| println!("{line}"))
}

/// Plays until the server has been out of reach several times in a row.
pub(crate) fn play(
    ports: [&str; 2],
    name: &str,
    wish: Option<Language>,
    show: impl Fn(String),
) -> Result<()> {
    let client = Client::new(Config::default(), Options::default())?;
    client.with_session(|session| session.set_language(wish));
    client.connect(ports[0], Role::Login);
    while let Some(event) = client.wait_event(None) {
        describe(&event).into_iter().for_each(&show);
        let Event::Protocol(event) = event else { continue };
        let role = client.with_session(|session| session.role());
        match (&event, answer(&event)?, role) {
            (Negotiated(_) | Classic, ..) => client.send(game::packet(&format!("auth {name}")))?,
            (_, Some("ok"), Some(Role::Login)) => client.connect(ports[1], Role::World),
            (_, Some("ok"), _) => client.send(game::packet(&format!("enter {name}")))?,
            (_, Some(_with_a_cid), _) => client.with_session(enter_and_greet)?,
            _ => {}
        }
    }
    Err("the server is out of reach".into())
}

fn enter_and_greet(session: &mut Session) -> Result<()> {
    session.enter_world();
    // A classic server carries no AddOn messages, and the game goes on without them.
    if session.can_send_messages().is_ok() {
        session.send_message("Greeter".parse()?, To::Say, b"Hello!")?;
    }
    Ok(())
}

/// The game's answer, if this is one. A refusal is an error.
fn answer(event: &archext::client::Event) -> Result<Option<&str>> {
    let GamePacket(packet) = event else { return Ok(None) };
    match game::text(packet) {
        Some(text) if !text.starts_with("ok") => {
            Err(format!("the server answered {text:?}").into())
        }
        text => Ok(text),
    }
}

fn describe(event: &Event) -> Option<String> {
    Some(match event {
        Event::Protocol(Negotiated(agreement)) => {
            let language = agreement.language.as_ref().map_or("unknown", Language::as_str);
            format!("connected to {}, language {language}", agreement.software)
        }
        Event::Protocol(Classic) => "connected to a classic server".into(),
        Event::Protocol(LanguageChanged { language, .. }) => {
            format!("the language is now {language}")
        }
        Event::Protocol(Message(message)) => {
            let sender = message.sender.map_or("the server".into(), |name| name.to_string());
            format!("{sender} says {}", message.payload.escape_ascii())
        }
        Event::Protocol(Failed(failure)) => failure.to_string(),
        Event::Protocol(_) => return None,
        Event::Disconnected { cause, .. } => format!("disconnected: {cause}"),
    })
}
