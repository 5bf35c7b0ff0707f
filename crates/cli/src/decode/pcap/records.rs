//! The two file formats, read as a stream of records.

use std::io::{ErrorKind, Read};

use anyhow::{bail, ensure, Result};
use pcap_parser::nom::{self, IResult, Needed};
use pcap_parser::traits::PcapNGPacketBlock;
use pcap_parser::{self as parser, Block, PcapError, PcapHeader};

use crate::decode::place::Micros;

const READ_LEN: usize = 64 << 10;
/// A record that claims more is taken for damage.
const MAX_RECORD_LEN: usize = 16 << 20;
const MAX_INTERFACES: usize = 1 << 16;
const SECTION_MAGIC: [u8; 4] = parser::SHB_MAGIC.to_le_bytes();
const NANOS: i128 = 1_000_000_000;

/// The format, and what its headers have said so far.
pub(in crate::decode) enum Format {
    Pcap(Option<PcapHeader>),
    PcapNg(Section),
}

#[derive(Default)]
pub(in crate::decode) struct Section {
    is_big_endian: bool,
    interfaces: Vec<Interface>,
}

struct Interface {
    link: u16,
    ticks_per_second: i128,
    offset_seconds: i64,
}

/// One captured packet.
pub(super) struct Record<'a> {
    pub(super) time: Micros,
    pub(super) link: u16,
    pub(super) bytes: &'a [u8],
    /// The capture kept only its start.
    pub(super) is_truncated: bool,
}

pub(super) enum Next<'a> {
    Record(Record<'a>),
    /// A header, a comment or the like.
    Other,
    NeedsInput,
}

pub(super) struct Records<R> {
    input: R,
    format: Format,
    clock: Clock,
    buffer: Vec<u8>,
    /// The part of `buffer` that is not yet parsed.
    start: usize,
    end: usize,
    /// Where that part starts in the file.
    offset: u64,
}

#[derive(Default)]
struct Clock {
    origin_nanos: Option<i128>,
    now: Micros,
}

type Parsed<'a> = IResult<&'a [u8], Next<'a>, PcapError<&'a [u8]>>;

impl Format {
    pub(in crate::decode) fn of(head: &[u8]) -> Option<Self> {
        // Four bytes of line ends could also start a text, but a block's length holds a NUL.
        if head.starts_with(&SECTION_MAGIC) && head.contains(&0) {
            return Some(Self::PcapNg(Section::default()));
        }
        let has_magic = parser::parse_pcap_header(head).is_err_and(|error| error.is_incomplete());
        (head.len() >= 4 && has_magic).then_some(Self::Pcap(None))
    }
}

impl<R: Read> Records<R> {
    pub(super) fn new(format: Format, input: R) -> Self {
        let clock = Clock::default();
        Self { input, format, clock, buffer: Vec::new(), start: 0, end: 0, offset: 0 }
    }

    pub(super) fn next(&mut self) -> Result<Next<'_>> {
        let unread = &self.buffer[self.start..self.end];
        let parsed = match &mut self.format {
            Format::Pcap(header) => pcap_record(header, unread, &mut self.clock),
            Format::PcapNg(section) => section.block(unread, &mut self.clock),
        };
        match parsed {
            Ok((rest, next)) => {
                let len = unread.len() - rest.len();
                self.start += len;
                self.offset += len as u64;
                Ok(next)
            }
            Err(nom::Err::Incomplete(Needed::Size(more)))
                if more.get() <= MAX_RECORD_LEN.saturating_sub(unread.len()) =>
            {
                Ok(Next::NeedsInput)
            }
            // The parser's own message quotes the input, which may hold a key.
            Err(_) => bail!("the file is damaged at byte {}", self.offset),
        }
    }

    /// Waits for more input, and tells whether any came.
    pub(super) fn fill(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(self.buffer.len().max(self.end + READ_LEN), 0);
        let len = match self.input.read(&mut self.buffer[self.end..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            read => read?,
        };
        self.end += len;
        ensure!(len > 0 || self.end == 0, "the file is cut short after byte {}", self.offset);
        Ok(len > 0)
    }
}

fn pcap_record<'a>(
    header: &mut Option<PcapHeader>,
    unread: &'a [u8],
    clock: &mut Clock,
) -> Parsed<'a> {
    let Some(header) = header else {
        let (rest, parsed) = parser::parse_pcap_header(unread)?;
        *header = Some(parsed);
        return Ok((rest, Next::Other));
    };
    let (rest, frame) = match (header.is_modified_format(), header.is_bigendian()) {
        (true, _) => parser::parse_pcap_frame_modified(unread)?,
        (false, true) => parser::parse_pcap_frame_be(unread)?,
        (false, false) => parser::parse_pcap_frame(unread)?,
    };
    let tick_nanos = if header.is_nanosecond_precision() { 1 } else { 1000 };
    let record = Record {
        time: clock.set(i128::from(frame.ts_sec) * NANOS + i128::from(frame.ts_usec) * tick_nanos),
        // The upper bits tell only whether frames end in a checksum.
        link: header.network.0 as u16,
        bytes: frame.data,
        is_truncated: frame.caplen < frame.origlen,
    };
    Ok((rest, Next::Record(record)))
}

impl Section {
    fn block<'a>(&mut self, unread: &'a [u8], clock: &mut Clock) -> Parsed<'a> {
        if unread.starts_with(&SECTION_MAGIC) {
            let (rest, header) = parser::parse_sectionheaderblock(unread)?;
            *self = Self { is_big_endian: header.big_endian(), interfaces: Vec::new() };
            return Ok((rest, Next::Other));
        }
        // The envelope comes first, so that a length within the block never waits for more input.
        let (rest, envelope) = match self.is_big_endian {
            true => parser::parse_unknownblock_be(unread)?,
            false => parser::parse_unknownblock_le(unread)?,
        };
        let next = (envelope.block_len1 == envelope.block_len2)
            .then(|| self.content(&unread[..unread.len() - rest.len()], clock));
        Ok((rest, next.flatten().ok_or(nom::Err::Error(PcapError::HeaderNotRecognized))?))
    }

    /// `None` if the block is damaged.
    fn content<'a>(&mut self, block: &'a [u8], clock: &mut Clock) -> Option<Next<'a>> {
        let (kind, parse): (_, fn(_) -> _) = match self.is_big_endian {
            true => (u32::from_be_bytes(*block.first_chunk()?), parser::parse_block_be),
            false => (u32::from_le_bytes(*block.first_chunk()?), parser::parse_block_le),
        };
        if !matches!(kind, parser::IDB_MAGIC | parser::EPB_MAGIC | parser::SPB_MAGIC) {
            return Some(Next::Other);
        }
        let (interface, bytes, len) = match parse(block).ok()?.1 {
            Block::InterfaceDescription(description) if self.interfaces.len() < MAX_INTERFACES => {
                let base: i128 = if description.if_tsresol < 0x80 { 10 } else { 2 };
                self.interfaces.push(Interface {
                    link: description.linktype.0 as u16,
                    ticks_per_second: base.checked_pow(u32::from(description.if_tsresol & 0x7F))?,
                    // The parser reads it as little-endian in every section.
                    offset_seconds: match self.is_big_endian {
                        true => description.if_tsoffset.swap_bytes(),
                        false => description.if_tsoffset,
                    },
                });
                return Some(Next::Other);
            }
            Block::EnhancedPacket(packet) => {
                let interface = self.interfaces.get(packet.if_id as usize)?;
                let ticks = i128::from(packet.ts_high) << 32 | i128::from(packet.ts_low);
                let offset = i128::from(interface.offset_seconds) * NANOS;
                clock.set(offset + ticks * NANOS / interface.ticks_per_second);
                (interface, &packet.data[..packet.packet_data().len()], packet.origlen)
            }
            // It has no time of its own.
            Block::SimplePacket(packet) => {
                let bytes = &packet.data[..packet.packet_data().len()];
                (self.interfaces.first()?, bytes, packet.origlen)
            }
            _ => return None,
        };
        let is_truncated = bytes.len() < len as usize;
        Some(Next::Record(Record { time: clock.now, link: interface.link, bytes, is_truncated }))
    }
}

impl Clock {
    fn set(&mut self, nanos: i128) -> Micros {
        let micros = (nanos - *self.origin_nanos.get_or_insert(nanos)) / 1000;
        self.now = Micros(micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        self.now
    }
}
