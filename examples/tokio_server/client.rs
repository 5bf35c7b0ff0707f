//! A connection's receiving half, and what the game knows of its client.

use std::sync::Arc;

use archext::server::{DeliveryError, Event, Output, Position, Reader, RelayRequest, World};
use archext::{Name, Role};
use tokio::io::AsyncReadExt;
use tokio::net::tcp::ReadHalf;
use tokio::sync::oneshot;

use super::database::Query;
use super::game::{self, Result};
use super::outbox::Outbox;
use super::realm::Player;
use super::Server;

pub(super) struct Client<'a> {
    pub(super) server: &'a Server,
    pub(super) role: Role,
    pub(super) reader: Reader,
    pub(super) outbox: &'a Arc<Outbox>,
    pub(super) account: Option<String>,
    pub(super) name: Option<Name>,
}

impl Client<'_> {
    pub(super) async fn read(&mut self, mut socket: ReadHalf<'_>) -> Result<()> {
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
            Event::Relay(request) => {
                self.relay(request);
                // The recipients' writers need their turn, or a long read could fill their queues.
                tokio::task::yield_now().await;
            }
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
        drop(realm);

        self.reader.session_mut().enter_world();
        // The client learns its account's language before the game's first packet.
        while let Some(reply) = self.reader.poll_reply() {
            self.outbox.queue(|writer| writer.send_reply(reply));
        }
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
            let outcome = outbox.queue(|writer| writer.deliver(&delivery));
            if let Err(first @ DeliveryError::Dropped { total: 1 }) = outcome {
                eprintln!("{first}");
            }
        }
    }
}
