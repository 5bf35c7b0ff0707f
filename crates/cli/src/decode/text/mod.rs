//! A capture as text: the streams that tshark has followed, or packets in hex.

mod follow;
mod hex;
mod lines;
mod mistaken;
mod plain;

use std::io::{Read, Write};

use anyhow::{bail, ensure, Result};

use super::print::Printer;
use follow::Follow;
use lines::Lines;
use mistaken::Mistaken;
use plain::Plain;

/// Which part of the input is being read.
enum Part {
    /// A title, a shell's prompt or tshark's own remarks, before or between captures.
    Other,
    Follow(Box<Follow>),
    Plain(Box<Plain>),
}

/// `head` is a copy of the input's first bytes.
pub(super) fn read(head: &[u8], input: impl Read, out: &mut Printer<impl Write>) -> Result<()> {
    if let Some(mistaken) = Mistaken::compressed(head) {
        bail!(mistaken);
    }
    let mut lines = Lines::new(input);
    let mut part = Part::Other;
    let (mut has_text, mut has_capture) = (false, false);
    // What the input looks like. It counts only if no packet comes of it, since it may be a title.
    let mut likeness = None;
    // Flushed before each wait, so that a packet pasted into a terminal is answered at once.
    while let Some(piece) = lines.next(|| out.flush())? {
        if let Part::Follow(follow) = &mut part {
            if !follow::ends_stream(&piece) {
                follow.read(&piece, out)?;
                continue;
            }
            follow.finish(out)?;
            part = Part::Other;
        }
        if matches!(part, Part::Other) {
            ensure!(!piece.text.contains(&0), Mistaken::binary(head));
            has_text |= !piece.text.trim_ascii().is_empty();
            likeness = likeness.or_else(|| Mistaken::export(piece.text));
            if let Some(follow) = Follow::start(&piece, out)? {
                part = Part::Follow(Box::new(follow));
            } else if let Some(mistaken) = Mistaken::listing(piece.text) {
                bail!("line {}: {mistaken}", piece.line);
            } else if hex::resembles(piece.text) {
                part = Part::Plain(Box::new(Plain::new()));
            }
            has_capture |= !matches!(part, Part::Other);
        }
        if let Part::Plain(plain) = &mut part {
            match (plain.read(&piece, out), &likeness) {
                (Err(_), Some(mistaken)) if plain.is_empty() => bail!("{mistaken}"),
                (outcome, _) => outcome?,
            }
        }
    }
    ensure!(has_text, "the input is empty");
    ensure!(has_capture, likeness.unwrap_or_else(Mistaken::other));
    match &mut part {
        Part::Other => Ok(()),
        Part::Follow(follow) => Ok(follow.finish(out)?),
        Part::Plain(plain) => plain.finish(out),
    }
}
