//! `archext decode`: its arguments, and its file.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::decode;
use crate::output::Stdout;

/// Print the connections of a capture packet by packet
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A pcap or pcapng file, what `tshark -q -z follow,tcp,raw,N` printed, or packets in hex [default: standard input]
    file: Option<PathBuf>,
    /// Show the content of AddOn messages and game packets, and not only their size
    #[arg(long)]
    show_payloads: bool,
}

pub(crate) fn run(Args { file, show_payloads }: Args) -> Result<()> {
    match file.filter(|path| path.as_os_str() != "-") {
        None => decode(io::stdin().lock(), Stdout, show_payloads),
        Some(path) => File::open(&path)
            .map_err(anyhow::Error::from)
            .and_then(|file| decode(file, Stdout, show_payloads))
            .with_context(|| path.display().to_string()),
    }
}
