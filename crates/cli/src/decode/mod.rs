//! A capture in, its packets as text out.

mod command;
mod conversation;
mod fields;
mod pcap;
mod place;
mod print;
mod text;

use std::io::{Read, Write};

use anyhow::Result;

pub(crate) use command::{run, Args};
use print::Printer;

/// This many bytes tell what kind of file the input is.
const HEAD_LEN: u64 = 8;

/// Prints the packets of a capture, with named fields.
///
/// The input is a pcap or pcapng file, what `tshark -q -z follow,tcp,raw,N` prints, or packets in
/// hex. It is read as a stream. Keys are never printed, and the content of AddOn messages and game
/// packets only with `show_payloads`.
///
/// # Errors
/// The capture holds no packet or is broken somewhere, or reading or writing fails. All that could
/// be read has been printed, and the error names the first break.
pub fn decode(mut input: impl Read, output: impl Write, show_payloads: bool) -> Result<()> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_LEN).read_to_end(&mut head)?;
    let input = head.as_slice().chain(input);
    let mut out = Printer::new(output, show_payloads);
    let outcome = match pcap::Format::of(&head) {
        Some(format) => pcap::read(format, input, &mut out),
        None => text::read(&head, input, &mut out),
    };
    out.flush()?;
    outcome?;
    out.verdict()
}
