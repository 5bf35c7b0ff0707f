//! A capture as text in, its packets as text out.

mod command;
mod follow;
mod hex;
mod lines;
mod plain;
mod print;
mod tap;

use std::io::{Read, Write};

use anyhow::{bail, ensure, Result};

pub(crate) use command::{run, Args};
use follow::Follow;
use lines::{Lines, Piece};
use plain::Plain;
use print::Printer;

const TSHARK: &str = "`tshark -r FILE -q -z follow,tcp,raw,0`";

/// Prints the packets of a capture, with named fields.
///
/// The input is what `tshark -q -z follow,tcp,raw,N` prints, or packets in hex. Memory grows with
/// the largest frame only. Keys are never printed, and the content of AddOn messages and game
/// packets only with `show_payloads`.
///
/// # Errors
/// The capture is empty or broken, or reading or writing fails. Every packet before a break has
/// been printed, and the error names the line.
pub fn decode(input: impl Read, output: impl Write, show_payloads: bool) -> Result<()> {
    let mut printer = Printer::new(output, show_payloads);
    let outcome = read(Lines::new(input), &mut printer);
    printer.flush()?;
    outcome
}

/// Which part of the input is being read.
enum Part {
    /// A title, a shell's prompt or tshark's own remarks, before or between captures.
    Other,
    Follow(Box<Follow>),
    Plain(Box<Plain>),
}

fn read(mut lines: Lines<impl Read>, printer: &mut Printer<impl Write>) -> Result<()> {
    let mut part = Part::Other;
    let (mut has_text, mut has_capture) = (false, false);
    // Flushed before each wait, so that a packet pasted into a terminal is answered at once.
    while let Some(piece) = lines.next(|| printer.flush())? {
        if matches!(part, Part::Other) {
            part = recognise(&piece)?;
            has_text |= !piece.text.trim_ascii().is_empty();
            has_capture |= !matches!(part, Part::Other);
        }
        match &mut part {
            Part::Other => {}
            Part::Plain(plain) => plain.read(&piece, printer)?,
            Part::Follow(follow) if follow::is_rule(&piece) => {
                follow.finish(printer)?;
                part = Part::Other;
            }
            Part::Follow(follow) => follow.read(&piece, printer)?,
        }
    }
    ensure!(has_text, "the input is empty");
    ensure!(has_capture, "the input is neither packets in hex nor what {TSHARK} prints");
    match &mut part {
        Part::Other => Ok(()),
        Part::Follow(follow) => follow.finish(printer),
        Part::Plain(plain) => plain.finish(printer),
    }
}

fn recognise(piece: &Piece<'_>) -> Result<Part> {
    if piece.text.contains(&0) {
        bail!("line {}: this is not text; for a pcap file, give what {TSHARK} prints", piece.line);
    }
    Ok(match Follow::start(piece)? {
        Some(follow) => Part::Follow(Box::new(follow)),
        None if hex::resembles(piece.text) => Part::Plain(Box::new(Plain::new())),
        None => Part::Other,
    })
}
