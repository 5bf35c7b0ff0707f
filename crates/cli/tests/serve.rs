//! The sandbox's control packets, on the real binary.

mod common;

use common::{Client, Server};

#[test]
fn npc_names_follow_the_language() {
    let server = Server::start(&[]);
    assert_eq!(Client::player(server.world, "Ada").command("npc 1"), "ok <Passeur> Odo");
    assert_eq!(Client::extended(server.world, "de").text("quest_name", 1), "Das verlorene Ruder");
}
