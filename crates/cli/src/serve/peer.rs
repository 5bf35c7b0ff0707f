//! How the log names a connection.

use std::fmt;
use std::net::SocketAddr;

use archext::Role;

#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) address: SocketAddr,
    pub(super) role: Role,
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = if self.role == Role::Login { "login" } else { "world" };
        write!(f, "{port}/{}", self.address)
    }
}
