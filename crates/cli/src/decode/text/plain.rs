//! Whole frames in hex, one after the other, with no word on who sent them.

use std::io::Write;
use std::mem;

use anyhow::{bail, Result};
use archext::link::Direction;

use super::hex::Hex;
use super::lines::Piece;
use crate::decode::conversation::Conversation;
use crate::decode::place::Place;
use crate::decode::print::Printer;

/// Every frame has this many bytes, and they tell its size and, if anything does, its direction.
const HEAD_LEN: usize = 21;

pub(super) struct Plain {
    hex: Hex,
    frames: Frames,
}

struct Frames {
    conversation: Conversation,
    head: Vec<u8>,
    /// How many bytes the frame still lacks once its head has been passed on.
    missing: usize,
    direction: Option<Direction>,
    /// Where the frame starts. One that lacks a byte goes wrong only on the line after its last.
    line: u64,
}

impl Plain {
    pub(super) fn new() -> Self {
        let conversation = Conversation::new();
        let frames =
            Frames { conversation, head: Vec::new(), missing: 0, direction: None, line: 0 };
        Self { hex: Hex::default(), frames }
    }

    pub(super) fn read(&mut self, piece: &Piece<'_>, out: &mut Printer<impl Write>) -> Result<()> {
        let (bytes, outcome) = self.hex.read(piece);
        self.frames.take(bytes, piece.line, out)?;
        Ok(outcome?)
    }

    /// Whether no packet has come yet.
    pub(super) fn is_empty(&self) -> bool {
        self.frames.conversation.packets() == 0
    }

    pub(super) fn finish(&mut self, out: &mut Printer<impl Write>) -> Result<()> {
        let frames = &mut self.frames;
        frames.open(out)?;
        self.hex.ensure_whole_bytes()?;
        frames.conversation.end();
        frames.pass(&[], out)
    }
}

impl Frames {
    fn take(&mut self, mut bytes: &[u8], line: u64, out: &mut Printer<impl Write>) -> Result<()> {
        while !bytes.is_empty() {
            let wanted = if self.missing > 0 { self.missing } else { HEAD_LEN - self.head.len() };
            let taken;
            (taken, bytes) = bytes.split_at(wanted.min(bytes.len()));
            if self.missing > 0 {
                self.missing -= taken.len();
                self.pass(taken, out)?;
                continue;
            }
            if self.head.is_empty() {
                self.line = line;
            }
            self.head.extend_from_slice(taken);
            if self.head.len() == HEAD_LEN {
                self.open(out)?;
            }
        }
        Ok(())
    }

    /// Passes on the head, if there is one, to be judged.
    fn open(&mut self, out: &mut Printer<impl Write>) -> Result<()> {
        let Some((_guard, rest)) = self.head.split_first() else { return Ok(()) };
        let size = rest.first_chunk().map_or(0, |&size| u32::from_le_bytes(size));
        self.missing = (size as usize).saturating_sub(HEAD_LEN);
        self.direction = Direction::of_frame(&self.head);
        let head = mem::take(&mut self.head);
        self.pass(&head, out)?;
        self.head = head;
        self.head.clear();
        Ok(())
    }

    fn pass(&mut self, bytes: &[u8], out: &mut Printer<impl Write>) -> Result<()> {
        let place = Place::Line(self.line);
        match self.conversation.print(self.direction, bytes, place, out)? {
            Some(cause) => bail!("{place}: {cause}"),
            None => Ok(()),
        }
    }
}
