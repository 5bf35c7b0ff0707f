//! The segments of one TCP connection, put back in the order in which its ends read them.
//!
//! A segment waits for the bytes before it, and for those of the other end that it acknowledges,
//! so that an answer never comes before its question. Positions are sequence numbers that do not
//! wrap.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use super::segment::Segment;
use crate::decode::place::Micros;

/// Bytes that were acknowledged are not sent again. If the capture still lacks them after this
/// long, it has missed them.
const PATIENCE_MICROS: i64 = 1_000_000;
/// A segment further than this from where its stream stands is of another connection.
const WINDOW: i64 = 1 << 28;
/// What a waiting piece costs besides its bytes.
const PIECE_COST: usize = 160;

pub(super) enum Event<'a> {
    Bytes(&'a [u8]),
    Gap(u64),
    Closed,
}

/// Takes each event with its speaker and its time.
pub(super) trait Sink: FnMut(usize, Micros, Event<'_>) -> io::Result<()> {}
impl<F: FnMut(usize, Micros, Event<'_>) -> io::Result<()>> Sink for F {}

#[derive(Default)]
pub(super) struct Reassembly {
    /// Each is there from its first segment on.
    streams: [Option<Stream>; 2],
    waiting_len: usize,
}

struct Stream {
    first_sequence: u32,
    /// All before it has been passed on.
    next: i64,
    /// All before it is known to have been sent.
    sent: i64,
    /// All before it has reached the other end.
    acknowledged: i64,
    /// All before it that has not come is a gap.
    lost: i64,
    /// Since when bytes are missing that were acknowledged up to this position.
    overdue: Option<(Micros, i64)>,
    waiting: BTreeMap<i64, Piece<'static>>,
    time: Micros,
    is_closed: bool,
}

struct Piece<'a> {
    time: Micros,
    bytes: Cow<'a, [u8]>,
    closes: bool,
    /// How much of the other stream its sender had read.
    follows: Option<i64>,
}

pub(super) fn has_waited_enough(since: Micros, now: Micros) -> bool {
    now.0.saturating_sub(since.0) >= PATIENCE_MICROS
}

impl Reassembly {
    /// Whether the segment can be of this connection, and not of a later one on the same ports.
    pub(super) fn admits(&self, segment: &Segment<'_>) -> bool {
        self.streams[segment.speaker].as_ref().is_none_or(|stream| match segment.opens {
            true => segment.sequence == stream.first_sequence,
            false => stream.position(segment.sequence).is_some(),
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.streams.iter().all(|stream| stream.as_ref().is_some_and(|it| it.is_closed))
    }

    /// Whether bytes are missing that time alone will turn into a gap.
    pub(super) fn is_overdue(&self) -> bool {
        self.streams.iter().flatten().any(|stream| stream.acknowledged > stream.next)
    }

    pub(super) fn waiting_len(&self) -> usize {
        self.waiting_len
    }

    pub(super) fn take(&mut self, segment: &Segment<'_>, sink: &mut impl Sink) -> io::Result<()> {
        let (speaker, time) = (segment.speaker, segment.time);
        let listener = self.streams[speaker ^ 1].as_mut();
        let follows = listener.and_then(|it| it.acknowledge(segment.acknowledged?));
        let piece = Piece { time, bytes: segment.payload.into(), closes: segment.closes, follows };
        let is_in_turn = self.waiting_len == 0 && self.has_its_cause(speaker, &piece);
        let stream = self.streams[speaker].get_or_insert_with(|| Stream::new(segment.sequence));
        let Some(start) = stream.position(segment.sequence) else { return Ok(()) };
        let end = start + piece.len();
        stream.sent = stream.sent.max(end);
        if end > start.max(stream.next) && !stream.is_closed {
            if is_in_turn && start <= stream.next {
                stream.pass(speaker, start, &piece, sink)?;
            } else if stream.waiting.get(&start).is_none_or(|held| held.len() < piece.len()) {
                self.waiting_len += piece.cost();
                let piece = Piece { bytes: piece.bytes.into_owned().into(), ..piece };
                self.waiting_len -= stream.waiting.insert(start, piece).map_or(0, |it| it.cost());
            }
        }
        self.wait_until(time, sink)
    }

    /// Passes on what can be, with a gap for all that has been overdue for too long.
    pub(super) fn wait_until(&mut self, now: Micros, sink: &mut impl Sink) -> io::Result<()> {
        self.streams.iter_mut().flatten().for_each(|stream| stream.give_up_overdue(now));
        self.advance(now, sink)
    }

    /// Waits no longer: passes on all that has come, with a gap for all that has not.
    pub(super) fn flush(&mut self, now: Micros, sink: &mut impl Sink) -> io::Result<()> {
        self.streams.iter_mut().flatten().for_each(|stream| stream.lost = stream.sent);
        self.advance(now, sink)
    }

    fn advance(&mut self, now: Micros, sink: &mut impl Sink) -> io::Result<()> {
        loop {
            let heads = [0, 1].map(|speaker| self.streams[speaker].as_ref()?.head());
            // Only false acknowledgements make two pieces wait for each other.
            let is_deadlock = heads.iter().all(Option::is_some)
                && (0..2).all(|it| heads[it].is_some_and(|head| !self.has_its_cause(it, head)));
            let ready = (0..2).filter_map(|speaker| {
                let head = heads[speaker]?;
                (is_deadlock || self.has_its_cause(speaker, head)).then_some((head.time, speaker))
            });
            let ready = ready.min().map(|(_, speaker)| speaker);
            match ready {
                Some(speaker) => self.pass_head(speaker, sink)?,
                None if self.skip_gap(now, sink)? => {}
                None => return Ok(()),
            }
        }
    }

    fn has_its_cause(&self, speaker: usize, piece: &Piece<'_>) -> bool {
        let other = self.streams[speaker ^ 1].as_ref();
        other.is_none_or(|other| other.is_closed || piece.follows <= Some(other.next))
    }

    fn pass_head(&mut self, speaker: usize, sink: &mut impl Sink) -> io::Result<()> {
        let Some(stream) = &mut self.streams[speaker] else { return Ok(()) };
        let Some((start, mut piece)) = stream.waiting.pop_first() else { return Ok(()) };
        self.waiting_len -= piece.cost();
        // It could not be read before the bytes that it waited for.
        piece.time = piece.time.max(stream.time);
        stream.pass(speaker, start, &piece, sink)
    }

    /// Tells whether there was a gap to skip.
    fn skip_gap(&mut self, now: Micros, sink: &mut impl Sink) -> io::Result<bool> {
        let firsts = self.streams.iter().flatten().filter_map(|it| it.waiting.values().next());
        let time = firsts.map(|piece| piece.time).min().unwrap_or(now);
        for (speaker, stream) in self.streams.iter_mut().enumerate() {
            let Some(stream) = stream else { continue };
            let resumption = stream.waiting.keys().next().copied();
            let len = resumption.unwrap_or(i64::MAX).min(stream.lost) - stream.next;
            if len > 0 {
                stream.next += len;
                // One last number is taken by the closing flag, which is no byte.
                if !stream.is_closed && (len > 1 || resumption.is_some()) {
                    sink(speaker, time, Event::Gap(len.unsigned_abs()))?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Stream {
    fn new(first_sequence: u32) -> Self {
        let next = first_sequence.into();
        Self {
            first_sequence,
            next,
            sent: next,
            acknowledged: next,
            lost: next,
            overdue: None,
            waiting: BTreeMap::new(),
            time: Micros(i64::MIN),
            is_closed: false,
        }
    }

    fn position(&self, sequence: u32) -> Option<i64> {
        let distance = i64::from(sequence.wrapping_sub(self.next as u32) as i32);
        (distance.abs() < WINDOW).then_some(self.next + distance)
    }

    fn acknowledge(&mut self, sequence: u32) -> Option<i64> {
        let position = self.position(sequence)?;
        self.sent = self.sent.max(position);
        self.acknowledged = self.acknowledged.max(position);
        Some(position)
    }

    fn give_up_overdue(&mut self, now: Micros) {
        if let Some((since, up_to)) = self.overdue {
            if up_to > self.next && !has_waited_enough(since, now) {
                return;
            }
            self.lost = self.lost.max(up_to);
        }
        let is_overdue = self.acknowledged > self.next.max(self.lost);
        self.overdue = is_overdue.then_some((now, self.acknowledged));
    }

    /// The first waiting piece, if no byte is missing before it.
    fn head(&self) -> Option<&Piece<'static>> {
        let (&start, piece) = self.waiting.first_key_value()?;
        (start <= self.next).then_some(piece)
    }

    /// Passes on what is new in a piece that starts at or before `next`.
    fn pass(
        &mut self,
        speaker: usize,
        start: i64,
        piece: &Piece<'_>,
        sink: &mut impl Sink,
    ) -> io::Result<()> {
        let end = start + piece.len();
        if end <= self.next || self.is_closed {
            return Ok(());
        }
        let new = &piece.bytes[(self.next - start) as usize..];
        (self.next, self.time, self.is_closed) = (end, piece.time, piece.closes);
        if !new.is_empty() {
            sink(speaker, piece.time, Event::Bytes(new))?;
        }
        if piece.closes {
            sink(speaker, piece.time, Event::Closed)?;
        }
        Ok(())
    }
}

impl Piece<'_> {
    /// How many sequence numbers it takes.
    fn len(&self) -> i64 {
        self.bytes.len() as i64 + i64::from(self.closes)
    }

    fn cost(&self) -> usize {
        self.bytes.len() + PIECE_COST
    }
}
