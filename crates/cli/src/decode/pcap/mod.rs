//! A pcap or pcapng file. Its records hold TCP segments, which are put in order for each
//! connection, and those connections that turn out to be ArchLord's are printed.

mod connection;
mod probe;
mod reassembly;
mod records;
mod segment;
mod table;

use std::collections::BTreeSet;
use std::io::{Read, Write};

use anyhow::{bail, Result};

use super::print::Printer;
use connection::Report;
pub(super) use records::Format;
use records::{Next, Records};
use segment::{Segment, UnknownLink};
use table::Table;

pub(super) fn read(format: Format, input: impl Read, out: &mut Printer<impl Write>) -> Result<()> {
    let (mut records, mut table) = (Records::new(format, input), Table::new());
    let mut report = Report { out, found: 0 };
    let mut unknown_links = BTreeSet::new();
    let (mut count, mut has_truncated) = (0_u64, false);
    let outcome = loop {
        match records.next() {
            Ok(Next::Record(record)) => {
                count += 1;
                has_truncated |= record.is_truncated;
                match Segment::of(&record) {
                    Ok(Some(segment)) => table.take(&segment, &mut report)?,
                    Ok(None) => {}
                    Err(UnknownLink(link)) if unknown_links.insert(link) => report.out.line(
                        format_args!("packets of link type {link} cannot be read, and are skipped"),
                    )?,
                    Err(_) => {}
                }
            }
            Ok(Next::Other) => {}
            Ok(Next::NeedsInput) => {
                // Flushed before each wait, so that a live capture is printed as it comes.
                report.out.flush()?;
                match records.fill() {
                    Ok(true) => {}
                    ended => break ended.map(drop),
                }
            }
            Err(damage) => break Err(damage),
        }
    };
    table.finish(&mut report)?;
    outcome?;
    if report.found == 0 {
        let cause = match (unknown_links.is_empty(), has_truncated) {
            (false, _) => "; capture on Ethernet, on loopback or with `-i any`",
            (true, true) => "; it keeps only the start of each packet, so capture with `-s 0`",
            (true, false) => "",
        };
        bail!("no ArchLord connection is among the capture's {count} packets{cause}");
    }
    Ok(())
}
