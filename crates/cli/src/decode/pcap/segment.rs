//! From a record's link, IP and TCP headers to what a connection needs of them.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use pcap_parser::Linktype;

use super::records::Record;
use crate::decode::place::Micros;

pub(super) struct Segment<'a> {
    pub(super) time: Micros,
    /// The lower address comes first, so that both directions have the same pair.
    pub(super) ends: [SocketAddr; 2],
    /// Which of the two sent it.
    pub(super) speaker: usize,
    /// The sequence number of the payload's first byte.
    pub(super) sequence: u32,
    pub(super) acknowledged: Option<u32>,
    pub(super) opens: bool,
    pub(super) closes: bool,
    pub(super) resets: bool,
    pub(super) payload: &'a [u8],
    /// The capture kept only the start of the payload.
    pub(super) is_truncated: bool,
}

pub(super) struct UnknownLink(pub(super) u16);

impl<'a> Segment<'a> {
    /// `None` for anything but TCP.
    pub(super) fn of(record: &Record<'a>) -> Result<Option<Self>, UnknownLink> {
        let bytes = record.bytes;
        let ip_after = |header_len| LaxSlicedPacket::from_ip(bytes.get(header_len..)?).ok();
        let cooked = |type_at: usize, header_len| {
            let (header, rest) = bytes.split_at_checked(header_len)?;
            let ether_type = u16::from_be_bytes([header[type_at], header[type_at + 1]]);
            Some(LaxSlicedPacket::from_ether_type(EtherType(ether_type), rest))
        };
        // The lax parsers take a truncated packet, and the IP length of 0 that offloading leaves.
        let packet = match Linktype(record.link.into()) {
            Linktype::ETHERNET => LaxSlicedPacket::from_ethernet(bytes).ok(),
            // The loopback of Windows, macOS and the BSDs.
            Linktype::NULL | Linktype::LOOP => ip_after(4),
            Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 => ip_after(0),
            // `-i any`.
            Linktype::LINUX_SLL => cooked(14, 16),
            Linktype::LINUX_SLL2 => cooked(0, 20),
            _ => return Err(UnknownLink(record.link)),
        };
        Ok(packet.and_then(|packet| Self::within(&packet, record)))
    }

    fn within(packet: &LaxSlicedPacket<'a>, record: &Record<'_>) -> Option<Self> {
        let Some(TransportSlice::Tcp(tcp)) = &packet.transport else { return None };
        let net = packet.net.as_ref()?;
        let (from, to): (IpAddr, IpAddr) = match net {
            LaxNetSlice::Ipv4(ip) => {
                (ip.header().source().into(), ip.header().destination().into())
            }
            LaxNetSlice::Ipv6(ip) => {
                (ip.header().source().into(), ip.header().destination().into())
            }
            _ => return None,
        };
        let from = SocketAddr::new(from, tcp.source_port());
        let to = SocketAddr::new(to, tcp.destination_port());
        let is_truncated = net.ip_payload_ref()?.incomplete;
        Some(Self {
            time: record.time,
            ends: [from.min(to), from.max(to)],
            speaker: usize::from(from > to),
            sequence: tcp.sequence_number().wrapping_add(tcp.syn().into()),
            acknowledged: tcp.ack().then(|| tcp.acknowledgment_number()),
            opens: tcp.syn(),
            // After a truncated payload, the place of the end is not known.
            closes: tcp.fin() && !is_truncated,
            resets: tcp.rst(),
            payload: tcp.payload(),
            is_truncated,
        })
    }
}
