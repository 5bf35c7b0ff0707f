//! Bytes that have arrived and are not yet parsed.

use bytes::{Buf, BytesMut};

use super::frame::{self, Direction};
use super::repeat::Repeat;
use super::{Cipher, Error};
use crate::wire::Packet;

/// An idle connection keeps a buffer of up to this size, which holds any usual AddOn message. So
/// relaying one stays within its bound of one allocation.
const IDLE_CAPACITY: usize = 384;

/// A game packet keeps alive about this many times its own size at most. Past that it is copied.
const MOST_SHARED: usize = 4;

/// A packet, and how it came.
pub(super) struct Arrived {
    pub(super) packet: Packet,
    pub(super) encrypted: bool,
}

#[derive(Default)]
pub(super) struct Inbox {
    unparsed: BytesMut,
    /// The size of the allocation behind `unparsed`, which parsed packets share.
    allocated: usize,
    repeat: Repeat,
    pub(super) parsed_len: u64,
    /// How many bytes have come since the last time that no whole frame was left.
    pub(super) fresh_len: usize,
    /// Once the input has ended, the error that half a frame is.
    ended: Option<Error>,
}

impl Inbox {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.ended.is_some() {
            return;
        }
        if !self.unparsed.try_reclaim(bytes.len()) {
            // Doubling keeps dripped bytes linear in time.
            let held = self.unparsed.len();
            self.reallocate(held + bytes.len().max(held));
        }
        self.unparsed.extend_from_slice(bytes);
        self.fresh_len += bytes.len();
    }

    pub(super) fn end(&mut self, if_mid_frame: Error) {
        self.ended.get_or_insert(if_mid_frame);
    }

    pub(super) fn len(&self) -> usize {
        self.unparsed.len()
    }

    /// Takes the next packet, if all of it is there.
    pub(super) fn next(
        &mut self,
        direction: Direction,
        limit: usize,
        cipher: Option<&Cipher>,
    ) -> Result<Option<Arrived>, Error> {
        let Some(frame) = frame::first(&self.unparsed, direction, limit)? else {
            return self.starved().map(|()| None);
        };
        self.parsed_len += frame.len as u64;
        let mut bytes = self.unparsed.split_to(frame.len);
        if frame.encrypted {
            bytes.truncate(frame.len - 1);
            bytes.advance(frame::HEADER_LEN);
            let cipher = cipher.ok_or(Error::EncryptedTooEarly)?;
            self.repeat.run(&mut bytes, |blocks| cipher.decrypt(blocks));
        }
        let mut packet = Packet::leading(bytes.freeze()).map_err(Error::Undecryptable)?;
        // A host may keep a game packet or queue it, and a budget counts only its length.
        if packet.packet_type() != Packet::EXTENSION
            && self.allocated / MOST_SHARED > packet.as_bytes().len()
        {
            packet = packet.detached();
        }
        Ok(Some(Arrived { packet, encrypted: frame.encrypted }))
    }

    fn starved(&mut self) -> Result<(), Error> {
        let held = self.unparsed.len();
        self.fresh_len = 0;
        if let Some(mid_frame) = self.ended {
            return Err(if held == 0 { Error::Closed } else { mid_frame });
        }
        if self.allocated > IDLE_CAPACITY.max(held.saturating_mul(4)) {
            self.reallocate(held);
        }
        Ok(())
    }

    fn reallocate(&mut self, capacity: usize) {
        let mut fresh = BytesMut::with_capacity(capacity);
        fresh.extend_from_slice(&self.unparsed);
        (self.unparsed, self.allocated) = (fresh, capacity);
    }
}
