//! A real server and real clients on a virtual clock, as an object for Lua to steer.
//! `support.lua` describes its methods.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use archext::client::{self, Connection};
use archext::server::{self, ConnectionId, Delivery, Group, Hub};
use archext::text::Catalogue;
use archext::{Channel, Limits, Role, TextKind, Time, WriteBuffer};
use archext_lua::Binding;
use mlua::{ExternalResult, IntoLuaMulti, Lua, MultiValue, Result, Table};
use mlua::{UserData, UserDataMethods};

pub(crate) struct Network {
    hub: Hub,
    now: Time,
    clients: Vec<Client>,
}

struct Client {
    connection: Rc<RefCell<Connection>>,
    binding: Binding<Rc<RefCell<Connection>>>,
    socket: Option<ConnectionId>,
    /// What the client wrote and the network has not delivered.
    in_flight: Vec<u8>,
    stalled: bool,
}

pub(crate) fn create(_: &Lua, options: Table) -> Result<Network> {
    let language = |code: &str| code.parse().unwrap();
    let mut texts = Catalogue::new();
    texts.insert(TextKind::QuestName, 1, None, "The Lost Oar").into_lua_err()?;
    texts.insert(TextKind::QuestName, 1, Some(language("fr")), "La rame égarée").into_lua_err()?;

    let mut config = server::Config::default();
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
    Ok(Network { hub: Hub::new(Arc::new(config), 8000.0), now: Time::ZERO, clients: Vec::new() })
}

impl UserData for Network {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("add", |lua, this, ()| {
            let connection = Rc::new(RefCell::new(Connection::new(client::Config::default())));
            let binding = Binding::install(lua, Rc::clone(&connection), || ())?;
            let (socket, in_flight, stalled) = Default::default();
            this.clients.push(Client { connection, binding, socket, in_flight, stalled });
            Ok(this.clients.len() - 1)
        });
        methods.add_method_mut("reload", |lua, this, index: usize| {
            this.clients[index].binding.reload(lua, || ())
        });
        methods.add_method_mut("connect", |_, this, (index, login): (usize, bool)| {
            let (client, role) =
                (&mut this.clients[index], if login { Role::Login } else { Role::World });
            client.socket = Some(this.hub.accept(role, [1; 32].into(), this.now));
            client.connection.borrow_mut().connect(role, [2; 32].into(), this.now);
            Ok(())
        });
        methods.add_method_mut("enter", |_, this, (index, name): (usize, String)| {
            let client = &this.clients[index];
            let player = this.hub.enter_world(client.socket.unwrap(), name.parse().unwrap());
            client.connection.borrow_mut().session_mut().enter_world();
            this.hub.roster_mut().set_group(player.unwrap(), Group::Party, Some(1)).into_lua_err()
        });
        methods.add_method_mut("drop", |_, this, index: usize| {
            let client = &mut this.clients[index];
            this.hub.close(client.socket.take().unwrap());
            client.in_flight.clear();
            client.connection.borrow_mut().handle_eof();
            Ok(())
        });
        methods.add_method_mut("stall", |_, this, (index, stalled): (usize, bool)| {
            this.clients[index].stalled = stalled;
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
            this.hub.deliver(this.clients[index].socket.unwrap(), &news.unwrap()).into_lua_err()
        });
        methods.add_method_mut("step", |_, this, millis: u64| {
            this.now += Duration::from_millis(millis);
            this.clients.iter_mut().for_each(|client| client.carry(&mut this.hub, this.now));
            Ok(())
        });
        methods.add_method_mut("poll", |lua, this, index: usize| {
            let event = this.clients[index].binding.poll_event()?;
            event.map_or(Ok(MultiValue::new()), |event| event.into_lua_multi(lua))
        });
    }
}

impl Client {
    /// One trip to the server and back. What the client writes then stays in flight.
    fn carry(&mut self, hub: &mut Hub, now: Time) {
        let (mut connection, mut out) = (self.connection.borrow_mut(), WriteBuffer::new());
        if let Some(socket) = self.socket {
            if !self.stalled {
                hub.handle_input(socket, now, &mem::take(&mut self.in_flight));
            }
            while hub.poll_event().is_some() {}
            while hub.poll_transmit(socket, &mut out) {
                connection.handle_input(now, &out);
                out.clear();
            }
        }
        connection.handle_timeout(now);
        while let Ok(Some(event)) = connection.poll_event() {
            self.binding.handle_event(&event);
        }
        while connection.poll_transmit(now, &mut out) {
            self.in_flight.extend_from_slice(&out);
            out.clear();
        }
    }
}
