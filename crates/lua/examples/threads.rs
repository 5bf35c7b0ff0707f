//! A game client in small: `archext-net` keeps the socket on its network thread, and Lua lives in a
//! frame loop. A Lua call answers at once, and what it queues is paced, and either written or
//! reported.
//!
//! Run it with `cargo run -p archext-lua --example threads`. It brings its own server.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use archext::client::{Event::Negotiated, Session};
use archext::server::{self, Roster};
use archext::Role;
use archext_lua::Binding;
use archext_net::client::{Client, Event};
use archext_net::server::{Listener, Server};
use mlua::{Function, Lua};

/// Sends more at once than the server's burst of 20, and is done when each has come back or failed.
const ADDON: &str = r#"
    Outcomes, Done = {}, false
    C_ChatInfo.RegisterAddonMessagePrefix("Echo")

    ---@param event ArchCore.Event
    function OnEvent(event, ...)
      if event == "ARCHCORE_EXTENSIONS_READY" then
        for number = 1, 30 do
          assert(C_ChatInfo.SendAddonMessage("Echo", number, "SAY") == 0)
        end
      elseif event == "CHAT_MSG_ADDON" then
        table.insert(Outcomes, (select(2, ...)))
      elseif event == "ARCHCORE_ADDON_MESSAGE_FAILED" then
        table.insert(Outcomes, (select(3, ...)))
      end
      Done = #Outcomes == 30
    end
"#;

const FRAME: Duration = Duration::from_millis(16);

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Runtime::new()?;
    let address = runtime.block_on(async { start_server() })?;
    println!("{}", play(address)?.join(" "));
    Ok(())
}

/// The render thread. It gives what became of each message.
fn play(server: SocketAddr) -> Result<Vec<String>, Box<dyn Error>> {
    let (client, lua) = (Client::new(Default::default(), Default::default())?, Lua::new());
    let mut binding = Binding::install(&lua, client.session(), client.waker())?;
    lua.load(ADDON).exec()?;
    let on_event: Function = lua.globals().get("OnEvent")?;
    client.connect(server, Role::World);
    while !lua.globals().get::<bool>("Done")? {
        while let Some(event) = client.poll_event() {
            let Event::Protocol(event) = event else { return Err(format!("{event:?}").into()) };
            // A real game enters when its own packets say so.
            if let Negotiated(_) = event {
                client.with_session(Session::enter_world);
            }
            binding.handle_event(&event);
        }
        while let Some((name, arguments)) = binding.poll_event()? {
            on_event.call::<()>((name, arguments))?;
        }
        thread::sleep(FRAME);
    }
    Ok(lua.globals().get("Outcomes")?)
}

fn start_server() -> std::io::Result<SocketAddr> {
    let server = Server::new(server::Config::default(), Default::default());
    let listener = server.listen((Ipv4Addr::LOCALHOST, 0).into(), Role::World)?;
    let address = listener.local_addr();
    tokio::spawn(serve_one(listener));
    address
}

async fn serve_one(mut listener: Listener) -> Option<()> {
    let (mut connection, mut world) = (listener.accept().await, Roster::new(8000.0));
    let (name, handle) = ("Alice".parse().ok()?, connection.handle().clone());
    let alice = world.enter_on(name, handle, connection.session_mut()).ok()?.id();
    loop {
        if let server::Event::Relay(request) = connection.next_event().await.ok()? {
            connection.relay(request, &world, world.get(alice)?);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_from_the_frame_loop_is_paced_and_arrives_in_order() {
    let outcomes = play(start_server().unwrap()).unwrap();
    assert_eq!(outcomes, (1..=30).map(|n| n.to_string()).collect::<Vec<_>>());
}
