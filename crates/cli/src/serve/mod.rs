//! `archext serve`: a sandbox server on the driver of `archext-net`.
//!
//! Each connection has a task, in `client`. They share one lock over the `sandbox`.

mod accounts;
mod client;
mod command;
mod peer;
mod repeats;
mod sandbox;

use std::future;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use archext::server::Config;
use archext::Role;
use archext_net::server::{Listener, Options, Server};
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::NonBlockingBuilder;

use crate::inputs::{Inputs, VIEW_RADIUS};
use crate::{output, seconds};
use client::Client;
use peer::Peer;
use repeats::{Repeats, Topic};
use sandbox::Sandbox;

/// So many lines may wait for whoever reads the log. Further ones are lost, and no task waits.
const QUEUED_LINES: usize = 1024;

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
    /// How long a socket may take none of its output before it is closed
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    #[arg(value_parser = seconds::above_zero, allow_negative_numbers = true)]
    stall_timeout: Duration,
    /// How long a busy server lets SAY, PARTY and GUILD wait to share a write; 0 turns that off
    #[arg(long, value_name = "SECONDS", default_value = "0.05")]
    #[arg(value_parser = seconds::from_zero, allow_negative_numbers = true)]
    max_wait: Duration,
    /// How much to log: off, error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

/// What all tasks share.
struct Shared {
    sandbox: Mutex<Sandbox>,
    repeats: Repeats,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (log, flushes_at_the_end) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(io::stderr());
    let lost = log.error_counter();
    let format = tracing_subscriber::fmt().with_max_level(args.log_level).with_target(false);
    tracing::subscriber::set_global_default(format.with_writer(log).finish())?;

    let mut config = args.inputs.load(|warning| tracing::warn!("{warning}"))?;
    config.link.handshake_timeout = args.handshake_timeout;
    let sandbox = Mutex::new(Sandbox::new(args.view_radius));
    let shared = Arc::new(Shared { sandbox, repeats: Repeats::default() });

    // Dropping the runtime ends every task, and so closes every socket.
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(async {
        // In this order, so that Ctrl-C is caught by the time the ports are announced.
        tokio::select! {
            biased;
            caught = tokio::signal::ctrl_c() => caught.context("cannot catch Ctrl-C"),
            failed = listen(args, config, &shared) => failed,
        }
    });
    drop(runtime);
    shared.repeats.end_period();
    let lines = lost.dropped_lines();
    if lines > 0 {
        tracing::warn!(lines, "lost from the log, which was read too slowly");
    }
    if lost.dropped_lines() > lines {
        // The log is still stuck, and its guard would complain of that on standard output.
        std::mem::forget(flushes_at_the_end);
    }
    outcome?;
    tracing::info!("stopped");
    Ok(())
}

/// Ends only if a port cannot be opened.
async fn listen(args: &Args, config: Config, shared: &Arc<Shared>) -> Result<()> {
    let mut options = Options::default();
    (options.stall_timeout, options.max_wait) = (args.stall_timeout, args.max_wait);
    let server = Server::new(config, options);
    let bind = |port, role, flag| {
        let address = SocketAddr::from((args.bind, port));
        let listener = server.listen(address, role);
        listener.with_context(|| format!("cannot listen on {address} (--bind, {flag})"))
    };
    let login = bind(args.login_port, Role::Login, "--login-port")?;
    let world = bind(args.world_port, Role::World, "--world-port")?;
    let line = format!("listening login={} world={}", login.local_addr()?, world.local_addr()?);
    tokio::spawn(accept(login, Role::Login, Arc::clone(shared)));
    tokio::spawn(accept(world, Role::World, Arc::clone(shared)));
    let shared = Arc::clone(shared);
    tokio::spawn(async move { shared.repeats.keep_time().await });
    // An output that is closed or stuck is no reason to stop serving, nor to miss Ctrl-C.
    std::thread::Builder::new().spawn(move || writeln!(output::Stdout, "{line}"))?;
    future::pending().await
}

async fn accept(mut listener: Listener, role: Role, shared: Arc<Shared>) {
    loop {
        match listener.next_attempt().await {
            Ok((connection, address)) => {
                let mut client =
                    Client::new(Arc::clone(&shared), connection, Peer { address, role });
                tokio::spawn(async move { client.attend().await });
            }
            Err(failure) => match failure.peer_addr {
                Some(address) => client::log_end(&shared, Peer { address, role }, &failure.cause),
                None if shared.repeats.admit(Topic::Accept) => {
                    tracing::warn!(port = ?role, "cannot accept a connection for now: {failure}");
                }
                None => {}
            },
        }
    }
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
