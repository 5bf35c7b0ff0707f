//! From bytes to printed packets, or to a break in a reader's words.

use std::io::Write;

use anyhow::{bail, Result};
use archext::link::{Direction, Error, Tap};

use super::print::Printer;

/// Prints each whole packet that waits in `direction`. A break is blamed on `line`.
pub(super) fn drain(
    tap: &mut Tap,
    direction: Direction,
    direction_is_known: bool,
    line: u64,
    printer: &mut Printer<impl Write>,
) -> Result<()> {
    loop {
        match tap.poll_packet(direction) {
            Ok(Some(tapped)) => printer.packet(direction_is_known.then_some(direction), &tapped)?,
            Ok(None) | Err(Error::Closed) => return Ok(()),
            Err(Error::ClosedMidFrame) => {
                bail!("line {line}: the capture is cut short in the middle of a frame")
            }
            Err(Error::EncryptedTooEarly) => bail!(
                "line {line}: an encrypted frame, but no handshake before it to give the keys; \
                 start the capture before the client connects"
            ),
            Err(Error::UnknownGuard(guard)) => bail!(
                "line {line}: no frame starts with {guard:02X}; the capture misses bytes, starts \
                 after the handshake, or is of another protocol"
            ),
            Err(error) => bail!("line {line}: {error}"),
        }
    }
}
