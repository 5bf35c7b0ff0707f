//! `archext login`: shakes hands with a server, and prints what it agrees to.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail, Result};
use archext::client::{Agreement, Config, Event};
use archext::Escaped;
use archext::{link, Language, Role, Tables, Version};
use archext_net::client::{self, Client, End, Options};
use serde_json::{json, Map, Value};

use crate::escape;
use crate::inputs::fingerprint_or_warn;
use crate::output::{warn, Stdout};
use crate::seconds;

/// A server cannot fill the terminal with more than these.
const MAX_WARNINGS: usize = 10;

/// Ask any ArchLord server which extensions it has
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's name or address
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Its login or world port
    #[arg(long, default_value_t = 11002)]
    port: u16,
    /// The language to wish for, such as fr or pt-BR
    #[arg(long, value_name = "CODE")]
    lang: Option<Language>,
    /// A folder that holds tables.toml, whose fingerprint is compared with the server's
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
    /// How long the server may take over the handshake
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    #[arg(value_parser = seconds::above_zero, allow_negative_numbers = true)]
    handshake_timeout: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut config = Config::default();
    config.language = args.lang;
    config.tables_fingerprint = args.tables.and_then(|folder| fingerprint_or_warn(&folder, warn));
    config.link.handshake_timeout = args.handshake_timeout;
    // Game packets are of no interest here, so how a server sends them is no reason to fail.
    config.link.allow_clear_game_packets = true;

    let agreement = negotiate(config, &args.host, args.port)?;
    let report = if args.json { as_json(agreement.as_ref()) } else { as_text(agreement.as_ref()) };
    Ok(writeln!(Stdout, "{report}")?)
}

/// `None` for a classic server.
fn negotiate(config: Config, host: &str, port: u16) -> Result<Option<Agreement>> {
    let server =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let mut options = Options::default();
    options.retry_delays.clear();
    let client = Client::new(config, options)?;
    client.connect(&server, Role::Login);

    let (mut has_shaken_hands, mut warnings) = (false, 0);
    while let Some(event) = client.wait_event(None) {
        let event = match event {
            client::Event::Protocol(event) => event,
            client::Event::Disconnected { cause, .. } => {
                bail!(explain(cause, &server, has_shaken_hands))
            }
        };
        match event {
            Event::Connected => has_shaken_hands = true,
            Event::Negotiated(agreement) => return Ok(Some(agreement)),
            Event::Classic => return Ok(None),
            Event::Ignored(reason) if warnings < MAX_WARNINGS => {
                warnings += 1;
                warn(format_args!("ignored a packet: {reason}"));
            }
            _ => {}
        }
    }
    bail!("the connection to {server} has ended")
}

/// A server that leaves after COMPLETE is not classic: no client that sends HELLO could play on it.
fn explain(ending: End, server: &str, has_shaken_hands: bool) -> anyhow::Error {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
    if let End::Unreachable(cause) = ending {
        return anyhow!("cannot connect to {server}: {cause}");
    }
    if !has_shaken_hands {
        return anyhow!("the handshake with {server} failed: {ending}");
    }
    let start = format!("{server} completed the handshake, then");
    let how = match &ending {
        End::Link(link::Error::Closed) => String::new(),
        End::Io(cause)
            if matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset) =>
        {
            format!(": {cause}")
        }
        _ => return anyhow!("{start} broke off before HELLO_ACK: {ending}"),
    };
    anyhow!(
        "{start} closed the connection without answering HELLO{how}; it may drop clients that \
         send an unknown packet"
    )
}

fn as_text(agreement: Option<&Agreement>) -> String {
    let Some(agreement) = agreement else {
        return "mode: classic (the server did not answer HELLO within 3 s)".into();
    };
    let Agreement { software, version, capabilities, limits, tables, .. } = agreement;
    let or_none = |list: Vec<String>| if list.is_empty() { "none".into() } else { list.join(", ") };
    let capabilities = capabilities.iter().map(|(name, version)| format!("{name}/{version}"));
    let remark = match version.is_compatible() {
        true => String::new(),
        false => format!(" (incompatible with this client's {})", Version::CURRENT),
    };
    [
        "mode: extended".into(),
        format!("software: {}", Escaped(software.as_str().as_bytes())),
        format!("version: {version}{remark}"),
        format!("capabilities: {}", or_none(capabilities.collect())),
        format!(
            "limits: {} bytes a message, {} messages at once, {} a second",
            limits.max_payload, limits.rate.burst, limits.rate.per_second
        ),
        format!("language: {}", or_none(codes(agreement.language.as_slice()))),
        format!("languages: {}", or_none(codes(&agreement.languages))),
        format!("tables: {tables}"),
    ]
    .join("\n")
}

/// Both modes have the same keys, so that a script need not test for them.
fn as_json(agreement: Option<&Agreement>) -> String {
    let granted = agreement.into_iter().flat_map(|it| it.capabilities.iter());
    let capabilities: Map<_, Value> =
        granted.map(|(name, version)| (name.into(), version.into())).collect();
    let object = json!({
        "mode": if agreement.is_some() { "extended" } else { "classic" },
        "software": agreement.map(|it| it.software.as_str()),
        "version": agreement.map(|it| it.version.to_string()),
        "capabilities": capabilities,
        "limits": agreement.map(|it| json!({
            "max_payload": it.limits.max_payload,
            "rate_burst": it.limits.rate.burst,
            "rate_per_sec": it.limits.rate.per_second,
        })),
        "language": agreement.and_then(|it| it.language.as_ref()).map(Language::as_str),
        "languages": codes(agreement.map_or(&[], |it| &it.languages)),
        "tables": agreement.map_or(Tables::NoneAnnounced, |it| it.tables).to_string(),
    });
    escape::json(&object)
}

fn codes(languages: &[Language]) -> Vec<String> {
    languages.iter().map(Language::to_string).collect()
}
