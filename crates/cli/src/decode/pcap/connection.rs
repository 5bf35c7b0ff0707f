//! One TCP connection of a capture, from its first segment to its end.

use std::io::{self, Write};
use std::mem;
use std::net::SocketAddr;

use super::probe::{Origin, Probe};
use super::reassembly::{Event, Reassembly, Sink};
use super::segment::Segment;
use crate::decode::conversation::{Client, Conversation, DIRECTIONS};
use crate::decode::place::{Micros, Place};
use crate::decode::print::{sender, Printer};

/// How much may wait for a missing segment while nothing shows the connection to be ArchLord's.
const MAX_UNKNOWN_WAITING: usize = 256 << 10;

/// Where connections are printed, and how many have been.
pub(super) struct Report<'a, W: Write> {
    pub(super) out: &'a mut Printer<W>,
    pub(super) found: u64,
}

pub(super) struct Connection {
    reassembly: Reassembly,
    reader: Reader,
    /// The time of its last segment.
    time: Micros,
}

/// What reads the bytes once they are in order.
struct Reader {
    ends: [SocketAddr; 2],
    /// The end that was seen to connect.
    opener: Option<Client>,
    has_truncated: bool,
    state: State,
}

enum State {
    Unknown([Probe; 2]),
    Found(Box<Found>),
    /// Kept for a while, so that a repeated segment does not pass for a new connection.
    Ended,
}

struct Found {
    number: u64,
    client: Client,
    conversation: Conversation,
}

impl Connection {
    pub(super) fn new(segment: &Segment<'_>) -> Self {
        let state = State::Unknown(Default::default());
        let reader = Reader { ends: segment.ends, opener: None, has_truncated: false, state };
        Self { reassembly: Reassembly::default(), reader, time: segment.time }
    }

    pub(super) fn is_found(&self) -> bool {
        matches!(self.reader.state, State::Found(_))
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.reassembly.is_overdue()
    }

    /// Whether the segment belongs to a later connection between the same ports.
    pub(super) fn is_replaced_by(&self, segment: &Segment<'_>) -> bool {
        let is_reopened = matches!(self.reader.state, State::Ended)
            && segment.opens
            && segment.acknowledged.is_none();
        let has_news = !segment.resets && (segment.opens || !segment.payload.is_empty());
        is_reopened || has_news && !self.reassembly.admits(segment)
    }

    /// How many bytes it keeps that could not be printed yet.
    pub(super) fn held_len(&self) -> usize {
        let unparsed: usize = match &self.reader.state {
            // A probe's tap has a copy.
            State::Unknown(probes) => probes.iter().map(|probe| 2 * probe.bytes().len()).sum(),
            State::Found(found) => {
                DIRECTIONS.map(|it| found.conversation.unparsed_len(it)).iter().sum()
            }
            State::Ended => 0,
        };
        self.reassembly.waiting_len() + unparsed
    }

    pub(super) fn take(
        &mut self,
        segment: &Segment<'_>,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        if matches!(self.reader.state, State::Ended) {
            return Ok(());
        }
        self.time = segment.time;
        if segment.resets {
            self.flush(report)?;
            self.reader.remark(segment.speaker, self.time, "resets", report)?;
            return self.finish(report);
        }
        self.reader.observe(segment);
        self.reassembly.take(segment, &mut self.reader.sink(report))?;
        if !self.is_found() && self.reassembly.waiting_len() > MAX_UNKNOWN_WAITING {
            self.flush(report)?;
        }
        self.finish_if_closed(report)
    }

    /// Names the gaps that are certain by `now`, and prints what waited for them.
    pub(super) fn wait_until(
        &mut self,
        now: Micros,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        self.reassembly.wait_until(now, &mut self.reader.sink(report))?;
        self.finish_if_closed(report)
    }

    /// Frees all that it holds, and names what is lost by that.
    pub(super) fn release(&mut self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        self.flush(report)?;
        match &mut self.reader.state {
            State::Unknown(probes) => {
                probes.iter_mut().for_each(|probe| probe.miss(probe.bytes().len() as u64));
            }
            State::Found(found) => {
                for direction in DIRECTIONS {
                    if found.conversation.unparsed_len(direction) > 0 {
                        let cause = format!(
                            "a frame from the {} is skipped, since too many wait for their end",
                            sender(direction)
                        );
                        let place = found.at(self.time);
                        found.conversation.miss(direction, cause, place, report.out)?;
                    }
                }
            }
            State::Ended => {}
        }
        Ok(())
    }

    /// Ends it although more may come, and says why if it was being printed.
    pub(super) fn evict(
        &mut self,
        cause: &str,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        self.flush(report)?;
        match mem::replace(&mut self.reader.state, State::Ended) {
            State::Found(found) => report.out.broken(found.at(self.time), cause),
            _ => Ok(()),
        }
    }

    /// Nothing more will come.
    pub(super) fn finish(&mut self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        self.flush(report)?;
        let State::Found(mut found) = mem::replace(&mut self.reader.state, State::Ended) else {
            return Ok(());
        };
        let place = found.at(self.time);
        found.conversation.end();
        DIRECTIONS
            .into_iter()
            .try_for_each(|it| found.conversation.hear(it, &[], place, report.out))
    }

    fn finish_if_closed(&mut self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        if self.reassembly.is_closed() {
            self.finish(report)?;
        }
        Ok(())
    }

    fn flush(&mut self, report: &mut Report<'_, impl Write>) -> io::Result<()> {
        self.reassembly.flush(self.time, &mut self.reader.sink(report))
    }
}

impl Reader {
    fn sink<'a, 'b, W: Write>(
        &'a mut self,
        report: &'a mut Report<'b, W>,
    ) -> impl Sink + use<'a, 'b, W> {
        move |speaker, time, event: Event<'_>| self.read(speaker, time, event, report)
    }

    fn observe(&mut self, segment: &Segment<'_>) {
        self.has_truncated |= segment.is_truncated;
        if let (true, State::Unknown(probes)) = (segment.opens, &mut self.state) {
            let is_answer = segment.acknowledged.is_some();
            self.opener = Some(Client(segment.speaker ^ usize::from(is_answer)));
            let origin = &mut probes[segment.speaker].origin;
            if *origin == Origin::Unseen {
                *origin = Origin::Seen;
            }
        }
    }

    fn read(
        &mut self,
        speaker: usize,
        time: Micros,
        event: Event<'_>,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        match (&mut self.state, event) {
            (State::Found(found), Event::Bytes(bytes)) => {
                let (direction, place) = (found.client.direction(speaker), found.at(time));
                found.conversation.hear(direction, bytes, place, report.out)
            }
            (State::Found(found), Event::Gap(len)) => {
                let (direction, place) = (found.client.direction(speaker), found.at(time));
                let advice = match self.has_truncated {
                    true => "; it keeps only the start of each packet, so capture with `-s 0`",
                    false => "",
                };
                let unit = if len == 1 { "byte" } else { "bytes" };
                let sender = sender(direction);
                let cause = format!("the capture misses {len} {unit} from the {sender}{advice}");
                found.conversation.miss(direction, cause, place, report.out)
            }
            (State::Unknown(probes), Event::Bytes(bytes)) => {
                if !probes[speaker].hear(bytes) {
                    return Ok(());
                }
                let probes = mem::take(probes);
                self.start_printing(&probes, speaker, time, report)
            }
            (State::Unknown(probes), Event::Gap(len)) => {
                probes[speaker].miss(len);
                Ok(())
            }
            (_, Event::Closed) => self.remark(speaker, time, "closes", report),
            (State::Ended, _) => Ok(()),
        }
    }

    /// `speaker` has just completed the connection's first frame.
    fn start_printing(
        &mut self,
        probes: &[Probe; 2],
        speaker: usize,
        time: Micros,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        // A game packet does not tell, and only a client sends one before the handshake.
        let client = Client::told_by(probes[speaker].bytes(), speaker).or(self.opener);
        let client = client.unwrap_or(Client(speaker));
        report.found += 1;
        let found = Found { number: report.found, client, conversation: Conversation::new() };
        report.out.remark(found.at(time), client.introduce(self.ends))?;
        self.state = State::Found(Box::new(found));
        for speaker in [speaker ^ 1, speaker] {
            let probe = &probes[speaker];
            if probe.missing > 0 {
                self.read(speaker, time, Event::Gap(probe.missing), report)?;
            }
            self.read(speaker, time, Event::Bytes(probe.bytes()), report)?;
        }
        Ok(())
    }

    fn remark(
        &self,
        speaker: usize,
        time: Micros,
        verb: &str,
        report: &mut Report<'_, impl Write>,
    ) -> io::Result<()> {
        let State::Found(found) = &self.state else { return Ok(()) };
        let sender = sender(found.client.direction(speaker));
        report.out.remark(found.at(time), format_args!("{sender} {verb}"))
    }
}

impl Found {
    fn at(&self, time: Micros) -> Place {
        Place::Moment { time, connection: self.number }
    }
}
