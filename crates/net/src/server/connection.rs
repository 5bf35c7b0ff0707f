use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{ready, Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use archext::link::{self, Verdict};
use archext::server::{self, Character, Event, Player, Reader, RelayRequest, Session, World};
use archext::wire::Packet;
use archext::{Ignored, Role, Time};

use super::handle::urgency_of;
use super::line::{Input, Line, Stream};
use super::shared::Shared;
use super::{End, Handle};
use crate::random_key;

/// A character that [`Connection::relay`] can deliver to.
pub trait Reachable: Character {
    /// The handle of its connection, if it has one.
    fn handle(&self) -> Option<&Handle>;
}

impl Reachable for Player<Handle> {
    fn handle(&self) -> Option<&Handle> {
        self.connection_ref()
    }
}

/// An open connection: its events and its session, for the one task that attends to it. Everybody
/// else uses its [`Handle`].
///
/// Dropping it closes the connection after what was sent. So after the end of the input you can
/// still send a last packet, which a client that has only half closed will read.
pub struct Connection {
    reader: Reader,
    input: Input,
    line: Arc<Line>,
    handle: Handle,
    /// How many changes of the server's settings the session has taken.
    generation: u64,
    /// Events that come before the reader's.
    earlier: VecDeque<Event>,
    /// A message that waits for its recipients to catch up, and any that the host relayed after it.
    held: Vec<RelayRequest>,
}

impl Connection {
    pub(super) fn new(
        shared: &Arc<Shared>,
        stream: Pin<Box<dyn Stream>>,
        role: Role,
    ) -> Result<Self, End> {
        let (generation, key) = (shared.generation(), random_key()?);
        let Ok((reader, writer)) =
            server::Connection::new(shared.config(), role, key, shared.now()).split();
        let line = Line::new(shared, reader.session().status().clone(), writer, stream);
        while !shared.registry.insert(&line, shared.options.max_connections) {
            if !shared.make_way(Duration::ZERO) {
                line.cut(End::ServerFull);
                return Err(End::ServerFull);
            }
        }
        let (handle, earlier) = (Handle(Some(Arc::clone(&line))), VecDeque::new());
        Ok(Self { reader, input: Input::Open, line, handle, generation, earlier, held: Vec::new() })
    }

    pub(super) async fn shake_hands(mut self) -> Result<Self, End> {
        let allowed = self.reader.poll_timeout().unwrap_or_default() - self.line.shared.now();
        let mut skipped = VecDeque::new();
        let until_connected = async {
            loop {
                match self.next_event().await? {
                    Event::Connected => return Ok::<_, End>(()),
                    // Only a report, and nothing that the host can act on yet.
                    other if skipped.len() < 16 => skipped.push_back(other),
                    _ => {}
                }
            }
        };
        let outcome = tokio::time::timeout(allowed, until_connected).await;
        outcome.map_err(|_| link::Error::HandshakeTimeout)??;
        self.earlier = skipped;
        Ok(self)
    }

    /// Waits for the next event. It is safe to cancel: no event is lost if the future is dropped.
    ///
    /// Input is read and parsed only here, so what you do about one event applies to the next
    /// packet. Output is written whether or not you wait here.
    ///
    /// # Errors
    /// The connection has ended, and every later call says so again.
    pub async fn next_event(&mut self) -> Result<Event, End> {
        // A client that floods must not keep its task from ever yielding.
        tokio::task::coop::consume_budget().await;
        poll_fn(|context| self.poll_event(context)).await
    }

    /// Checks an AddOn message from `sender`, this connection's character, and sends it on or
    /// refuses it. It waits for nothing, so call it under the world's lock.
    ///
    /// If a crowd's sockets are full, the message is kept, and comes again as the next event once
    /// they have caught up. A `sender` of another connection gives [`Ignored::WrongSender`].
    /// Recipients that take AddOn messages and have no handle come back in an [`Event::Forward`].
    pub fn relay<W>(&mut self, request: RelayRequest, world: &W, sender: &W::Character)
    where
        W: World<Character: Reachable>,
    {
        if sender.handle() != Some(&self.handle) {
            return self.earlier.push_back(Event::Ignored(Ignored::WrongSender));
        }
        let shared = &self.line.shared;
        let lags = |to: &_| line_of(to).is_some_and(|line| line.with_writer(|it| it.is_lagging()));
        if !self.held.is_empty() || request.must_wait_for(&shared.reserve, world, sender, lags) {
            return self.held.push(request);
        }
        let (mut lines, mut remote) = (Vec::<&Arc<Line>>::new(), Vec::new());
        let note = |recipient| match line_of(recipient) {
            Some(line) => lines.push(line),
            None if Character::grant(recipient).addon_messages() => {
                remote.push(Character::name(recipient))
            }
            None => {}
        };
        if let Some(delivery) = self.reader.session_mut().relay(request, world, sender, note) {
            let urgency = urgency_of(&delivery, shared, lines.len());
            // A drop is reported as an event of the connection that suffers it.
            lines
                .iter()
                .for_each(|line| _ = line.queue(urgency, |writer| writer.deliver(&delivery)));
            if !remote.is_empty() {
                self.earlier.push_back(Event::Forward { delivery, to: remote });
            }
        }
    }

    /// The way to this client for the rest of the server. Keep a clone on the player.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// The session, for the connection's status and texts.
    pub fn session(&self) -> &Session {
        self.reader.session()
    }

    /// The session, to authenticate, enter, resume and leave.
    pub fn session_mut(&mut self) -> &mut Session {
        self.reader.session_mut()
    }

    /// As [`Reader::screen`]. Set before the first event, it sees every packet, HELLO too.
    pub fn screen(&mut self, judge: impl FnMut(Time, &Packet) -> Verdict + Send + Sync + 'static) {
        self.reader.screen(judge);
    }

    /// As [`Writer::trace`](server::Writer::trace). It runs in whichever task writes, so it must
    /// use no [`Handle`] and take no lock that is held around one.
    pub fn trace(&mut self, tracer: impl FnMut(&[u8]) + Send + Sync + 'static) {
        self.line.with_writer(|writer| writer.trace(tracer));
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event, End>> {
        let Self { reader, input, line, .. } = self;
        loop {
            if let Some(event) = self.earlier.pop_front() {
                return Poll::Ready(Ok(event));
            }
            let may_parse = input.poll_news(context, line, reader).is_ready();
            if self.generation != line.shared.generation() {
                self.generation = line.shared.generation();
                // The server has checked that they may replace the earlier ones.
                _ = reader.session_mut().reconfigure(line.shared.config());
            }
            if !self.held.is_empty() && line.is_closing() {
                // That refuses them, for which the end would otherwise wait.
                self.held.clear();
            }
            if !may_parse || !self.held.is_empty() {
                if let Some(event) = reader.poll_queued_event() {
                    return Poll::Ready(Ok(event));
                }
            }
            if !may_parse {
                return Poll::Pending;
            } else if !self.held.is_empty() {
                if line.shared.poll_reserve(context, line.serial).is_ready() {
                    self.earlier.extend(mem::take(&mut self.held).into_iter().map(Event::Relay));
                    continue;
                }
            } else if let Some(outcome) = reader.poll_event().transpose() {
                return Poll::Ready(outcome.map_err(|error| explain(error, line)));
            } else if !reader.wants_input() {
                // At once, so that a large reply counts against the server's limit before the next.
                line.take_turn(None);
                if reader.poll_ready(context).is_ready() {
                    continue;
                }
            }
            // Reading goes on behind a held message, or the paced ones after it would look bunched.
            ready!(input.poll_read(context, line, reader));
        }
    }
}

fn line_of(character: &impl Reachable) -> Option<&Arc<Line>> {
    character.handle()?.0.as_ref()
}

/// The reader knows only that its input has ended, and the line may know why.
fn explain(error: link::Error, line: &Line) -> End {
    line.end().filter(|_| error.is_eof()).unwrap_or(error.into())
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.line.close();
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.line.status).finish()
    }
}
