use std::cell::RefCell;
use std::rc::Rc;

use archext::client::{Connection, Session};
use archext_lua::SharedSession;
use archext_net::client::Client;

/// A player's way to the server.
#[derive(Clone)]
pub(super) enum Line {
    Memory(Rc<RefCell<Connection>>),
    Remote(Rc<Client>),
}

impl SharedSession for Line {
    fn with_session<R>(&self, action: impl FnOnce(&mut Session) -> R) -> R {
        match self {
            Self::Memory(connection) => connection.with_session(action),
            Self::Remote(client) => client.with_session(action),
        }
    }
}
