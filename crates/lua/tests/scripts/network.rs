//! The test network as an object for Lua to steer.
//! `support.lua` describes its methods.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Connection};
use archext::link::Direction;
use archext::server::{self, ConnectionId, Delivery, Group, Hub};
use archext::text::Catalogue;
use archext::{Channel, Limits, Role, TextKind, Time};
use archext_lua::Binding;
use archext_testnet::Event;
use mlua::{ExternalResult, IntoLuaMulti, Lua, MultiValue, Result, Table};
use mlua::{UserData, UserDataMethods};

pub(crate) struct Network {
    net: archext_testnet::Network,
    clients: Vec<Client>,
}

struct Client {
    connection: Rc<RefCell<Connection>>,
    binding: Binding<Rc<RefCell<Connection>>>,
    socket: Option<ConnectionId>,
}

/// A kind of text that both hosts have added.
const FEAT: TextKind = TextKind::Own("feat_name");

pub(crate) fn create(_: &Lua, options: Table) -> Result<Network> {
    let language = |code: &str| code.parse().unwrap();
    let mut texts = Catalogue::new();
    texts.insert(TextKind::QuestName, 1, None, "The Lost Oar").into_lua_err()?;
    texts.insert(TextKind::QuestName, 1, Some(language("fr")), "La rame égarée").into_lua_err()?;
    texts.insert(FEAT, 1, Some(language("en")), "First Crossing").into_lua_err()?;

    let mut config = server::Config::default();
    config.text_kinds = vec![FEAT, TextKind::Own("server_only")];
    config.software = "Core 1.0".into();
    config.default_language = language("fr");
    config.languages = ["en", "fr", "de"].map(language).into();
    config.texts = Arc::new(texts);
    if let Some(capabilities) = options.get::<Option<String>>("capabilities")? {
        config.capabilities = capabilities.as_str().parse().unwrap();
    }
    let rate = &mut config.limits.rate;
    rate.burst = options.get::<Option<_>>("burst")?.unwrap_or(rate.burst);
    rate.per_second = options.get::<Option<_>>("perSecond")?.unwrap_or(rate.per_second);
    let net = archext_testnet::Network::new(Hub::new(Arc::new(config), 8000.0));
    Ok(Network { net, clients: Vec::new() })
}

impl UserData for Network {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("add", |lua, this, ()| {
            let mut config = client::Config::default();
            config.text_kinds = vec![FEAT];
            let connection = Rc::new(RefCell::new(Connection::new(config)));
            let binding = Binding::install(lua, Rc::clone(&connection), || ())?;
            this.clients.push(Client { connection, binding, socket: None });
            Ok(this.clients.len() - 1)
        });
        methods.add_method_mut("reload", |lua, this, index: usize| {
            this.clients[index].binding.reload(lua, || ())
        });
        methods.add_method_mut("connect", |_, this, (index, login): (usize, bool)| {
            let role = if login { Role::Login } else { Role::World };
            let client = &mut this.clients[index];
            client.socket = Some(match client.socket {
                Some(old) => this.net.reconnect(old, role),
                None => this.net.connect(role, Rc::clone(&client.connection)),
            });
            Ok(())
        });
        methods.add_method_mut("enter", |_, this, (index, name): (usize, String)| {
            let player = this.net.enter_world(this.socket(index), name.parse().unwrap()).unwrap();
            this.net.hub.roster_mut().set_group(player, Group::Party, Some(1)).into_lua_err()
        });
        methods.add_method_mut("drop", |_, this, index: usize| {
            this.net.disconnect(this.socket(index));
            Ok(())
        });
        methods.add_method_mut("stall", |_, this, (index, stalled): (usize, bool)| {
            this.net.pipe(this.socket(index), Direction::ToServer).set_stalled(stalled);
            Ok(())
        });
        methods.add_method_mut("stallAfterHandshake", |_, this, index: usize| {
            while this.pass_event(this.net.now()).unwrap() != client::Event::Connected {}
            this.net.pipe(this.socket(index), Direction::ToServer).set_stalled(true);
            Ok(())
        });
        methods.add_method("mode", |_, this, index: usize| {
            Ok(format!("{:?}", this.clients[index].connection.borrow().session().mode()))
        });
        methods.add_method("wish", |_, this, (index, code): (usize, String)| {
            let mut connection = this.clients[index].connection.borrow_mut();
            connection.session_mut().set_language(code.parse().ok());
            Ok(())
        });
        methods.add_method_mut("announce", |_, this, (index, text): (usize, String)| {
            let (limits, prefix) = (Limits::default(), "AC.News".parse().unwrap());
            let news =
                Delivery::from_server(limits, prefix, Channel::Server, None, text.as_bytes());
            this.net.hub.deliver(this.socket(index), &news.unwrap()).into_lua_err()
        });
        methods.add_method_mut("step", |_, this, millis: u64| {
            let until = this.net.now() + Duration::from_millis(millis);
            while this.pass_event(until).is_some() {}
            Ok(())
        });
        methods.add_method_mut("poll", |lua, this, index: usize| {
            let event = this.clients[index].binding.poll_event()?;
            event.map_or(Ok(MultiValue::new()), |event| event.into_lua_multi(lua))
        });
    }
}

impl Network {
    fn socket(&self, client: usize) -> ConnectionId {
        self.clients[client].socket.unwrap()
    }

    /// Hands the next event of any client to its binding, and gives it too. A connection that ends
    /// unexpectedly is a panic, so that no `pcall` can hide it.
    fn pass_event(&mut self, until: Time) -> Option<client::Event> {
        loop {
            if let Event::Client(id, event) = self.net.next_event(until).unwrap()? {
                let client = self.clients.iter_mut().find(|client| client.socket == Some(id));
                client.unwrap().binding.handle_event(&event);
                return Some(event);
            }
        }
    }
}
