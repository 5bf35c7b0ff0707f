//! What all of a server's connections have in common.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use archext::server::{Config, FixedSetting, Reserve};
use archext::Time;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::pump::Pump;
use super::registry::Registry;
use super::traffic::Traffic;
use super::{End, Options};
use crate::lock;

/// How often the sockets that are waited for are looked at.
const SWEEP_PERIOD: Duration = Duration::from_millis(250);

pub(super) struct Shared {
    pub(super) options: Options,
    pub(super) registry: Registry,
    pub(super) reserve: Reserve,
    pub(super) pumps: Vec<Arc<Pump>>,
    config: Mutex<Arc<Config>>,
    /// Counts the changes to `config`.
    generation: AtomicU64,
    origin: Instant,
    traffic: Traffic,
    /// The senders that wait for the reserve to recover, by their serial numbers.
    held: Mutex<BTreeMap<u64, Option<Waker>>>,
    is_holding: AtomicBool,
    /// Dropping them ends them.
    _tasks: JoinSet<()>,
}

/// How soon a packet must be written.
#[derive(Clone, Copy)]
pub(super) enum Urgency {
    Now,
    /// It was queued at this time, and may wait for `max_wait`.
    MayWait(Time),
}

impl Shared {
    pub(super) fn start(config: Arc<Config>, options: Options) -> Arc<Self> {
        let (threads, origin) =
            (tokio::runtime::Handle::current().metrics().num_workers(), Instant::now());
        let pumps: Vec<Arc<Pump>> = (0..threads).map(|_| Arc::default()).collect();
        Arc::new_cyclic(|shared| {
            let mut tasks = JoinSet::new();
            pumps.iter().for_each(|pump| _ = tasks.spawn(Arc::clone(pump).run(origin)));
            tasks.spawn(Sweeper(Weak::clone(shared)).run());
            Self {
                options,
                registry: Registry::default(),
                reserve: Reserve::new(config.reserve),
                pumps,
                config: Mutex::new(config),
                generation: 0.into(),
                origin,
                traffic: Traffic::default(),
                held: Mutex::default(),
                is_holding: false.into(),
                _tasks: tasks,
            }
        })
    }

    pub(super) fn now(&self) -> Time {
        self.origin.elapsed().into()
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    pub(super) fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.config))
    }

    pub(super) fn reconfigure(&self, config: Arc<Config>) -> Result<(), FixedSetting> {
        config.may_replace(&self.config())?;
        *lock(&self.config) = config;
        self.generation.fetch_add(1, SeqCst);
        self.registry.all().iter().for_each(|line| line.wake_reader());
        Ok(())
    }

    /// Counts so many packets that may wait, and tells whether they should.
    pub(super) fn patience(&self, packets: usize) -> Urgency {
        let now = self.now();
        let is_busy = self.traffic.note(now, packets, self.options.busy_rate);
        if is_busy && !self.options.max_wait.is_zero() {
            Urgency::MayWait(now)
        } else {
            Urgency::Now
        }
    }

    pub(super) fn poll_reserve(&self, context: &mut Context<'_>, serial: u64) -> Poll<()> {
        let mut held = lock(&self.held);
        self.is_holding.store(true, SeqCst);
        if self.reserve.has_recovered() || held.get(&serial).is_some_and(Option::is_none) {
            held.remove(&serial);
            return Poll::Ready(());
        }
        held.insert(serial, Some(context.waker().clone()));
        Poll::Pending
    }

    /// Whether it is time to save memory, so that nobody need be closed for it.
    pub(super) fn is_short_of_room(&self) -> bool {
        self.registry.backlog() > self.options.max_waiting_output / 16
    }

    /// Keeps the limits that hold for all connections together. The caller holds no line's lock.
    pub(super) fn balance(&self) {
        while let Some(line) = self.registry.worst_backlog(self.options.max_waiting_output) {
            line.cut(End::OutOfRoom);
        }
        if self.is_holding.load(Relaxed) && self.reserve.has_recovered() {
            let mut held = lock(&self.held);
            self.is_holding.store(false, SeqCst);
            let wakers = mem::take(&mut *held);
            drop(held);
            wakers.into_values().flatten().for_each(Waker::wake);
        }
    }

    /// Lets the held senders try again, since their own recipients may have caught up.
    fn retry_held(&self) {
        let mut held = lock(&self.held);
        // One that has not come back since the last time has gone, or will ask again.
        held.retain(|_, waker| waker.is_some());
        let wakers: Vec<_> = held.values_mut().filter_map(Option::take).collect();
        drop(held);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Closes the oldest connection that has not authenticated, if it is at least so old.
    pub(super) fn make_way(&self, age: Duration) -> bool {
        let oldest =
            self.registry.oldest_stranger().filter(|line| self.now() - line.accepted >= age);
        let Some(line) = oldest else { return false };
        line.cut(End::MadeWay);
        true
    }
}

/// The task that keeps the time for sockets that are waited for.
struct Sweeper(Weak<Shared>);

impl Sweeper {
    async fn run(self) {
        loop {
            tokio::time::sleep(SWEEP_PERIOD).await;
            let Some(shared) = self.0.upgrade() else { return };
            shared.registry.watched().iter().for_each(|line| line.sweep());
            shared.balance();
            shared.retry_held();
        }
    }
}

/// When the runtime ends, nobody is left to close the sockets gracefully.
impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(shared) = self.0.upgrade() {
            shared.registry.all().iter().for_each(|line| line.cut(End::Closed));
        }
    }
}
