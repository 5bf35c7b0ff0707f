//! `archext serve`: a sandbox server on tokio.
//!
//! Each socket has a reading task (`client`) and a writing task (`outbox`), which do its cipher
//! work. They share one lock over the `sandbox`, which is never held while delivering.

mod accounts;
mod client;
mod command;
mod connection;
mod handshake;
mod listener;
mod log_sink;
mod outbox;
mod peer;
mod repeats;
mod sandbox;
mod stream;
#[cfg(test)]
mod tests;
mod writing;

use std::fmt::Display;
use std::future;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use archext::server::Config;
use archext::{Role, Time};
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;

use crate::inputs::{Inputs, VIEW_RADIUS};
use crate::{output, seconds};
use log_sink::LogSink;
use peer::Peer;
use repeats::{Allowance, Repeats, Topic};
use sandbox::Sandbox;

/// Waiting replies of either kind, past which a connection is not read. The library's defaults suit
/// a game's traffic; here they would only let a peer that never reads hold more memory.
const REPLY_BUDGET: usize = 16 << 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The IP address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    #[arg(value_parser = parse_address)]
    bind: IpAddr,
    /// The login port; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 11002)]
    login_port: u16,
    /// The world port; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 11008)]
    world_port: u16,
    /// How far SAY reaches
    #[arg(long, value_name = "DISTANCE", default_value_t = VIEW_RADIUS)]
    #[arg(value_parser = parse_radius, allow_negative_numbers = true)]
    view_radius: f64,
    #[command(flatten)]
    inputs: Inputs,
    /// How long a client may take over the handshake
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    #[arg(value_parser = seconds::above_zero, allow_negative_numbers = true)]
    handshake_timeout: Duration,
    /// How long a client may leave its output unread before it is closed
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    #[arg(value_parser = seconds::above_zero, allow_negative_numbers = true)]
    stall_timeout: Duration,
    /// How much to log: off, error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

/// What all tasks share.
struct Server {
    config: Arc<Config>,
    sandbox: Mutex<Sandbox>,
    repeats: Repeats,
    stall_timeout: Duration,
    started: Instant,
}

impl Server {
    fn now(&self) -> Time {
        self.started.elapsed().into()
    }

    fn log_ignored(&self, allowance: &mut Allowance, peer: Peer, reason: impl Display) {
        if self.repeats.admit_from(allowance, Topic::Ignored) {
            tracing::info!(%peer, "ignored a packet: {reason}");
        }
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let log = LogSink::install(args.log_level)?;
    let outcome = serve(args, &log);
    log.flush();
    outcome
}

fn serve(args: &Args, log: &LogSink) -> Result<()> {
    let mut config = args.inputs.load(|warning| tracing::warn!("{warning}"))?;
    config.link.handshake_timeout = args.handshake_timeout;
    config.link.reply_budget = REPLY_BUDGET;
    config.link.game_budget = REPLY_BUDGET;
    let server = Arc::new(Server {
        config: Arc::new(config),
        sandbox: Mutex::new(Sandbox::new(args.view_radius)),
        repeats: Repeats::default(),
        stall_timeout: args.stall_timeout,
        started: Instant::now(),
    });
    log.flush();

    // Dropping the runtime ends every task, and so closes every socket.
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(async {
        // In this order, so that Ctrl-C is caught by the time the ports are announced.
        tokio::select! {
            biased;
            caught = tokio::signal::ctrl_c() => caught.context("cannot catch Ctrl-C"),
            failed = listen(args, &server) => failed,
        }
    });
    drop(runtime);
    // Makes room for the last lines.
    log.flush();
    server.repeats.end_period();
    outcome.inspect(|()| tracing::info!("stopped"))
}

/// Ends only if a port cannot be opened.
async fn listen(args: &Args, server: &Arc<Server>) -> Result<()> {
    let login = listener::bind((args.bind, args.login_port).into(), "--login-port")?;
    let world = listener::bind((args.bind, args.world_port).into(), "--world-port")?;
    let line = format!("listening login={} world={}", login.local_addr()?, world.local_addr()?);
    tokio::spawn(listener::accept(login, Role::Login, Arc::clone(server)));
    tokio::spawn(listener::accept(world, Role::World, Arc::clone(server)));
    let server = Arc::clone(server);
    tokio::spawn(async move { server.repeats.keep_time().await });
    // An output that is closed or stuck is no reason to stop serving, nor to miss Ctrl-C.
    std::thread::Builder::new().spawn(move || writeln!(output::Stdout, "{line}"))?;
    future::pending().await
}

fn parse_address(text: &str) -> Result<IpAddr, &'static str> {
    match text {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => text.parse().map_err(|_| "give an IP address with no port, such as 127.0.0.1 or ::1"),
    }
}

fn parse_radius(text: &str) -> Result<f64, &'static str> {
    let radius = text.parse().ok().filter(|radius| (0.0..f64::INFINITY).contains(radius));
    radius.ok_or("a radius is a finite number, 0 or more")
}
