use alloc::vec::Vec;
use core::fmt;
use core::ops::Deref;

use super::cipher::Upcoming;

/// More than this is given back once written, so that one huge packet leaves nothing behind.
const KEPT_CAPACITY: usize = 64 << 10;

/// Bytes on their way to a socket.
///
/// The host owns it and passes it to `poll_transmit`, which refills it only once it is empty. So a
/// partial write needs no care, a stalled socket holds up the machine rather than filling memory,
/// and one buffer can serve many connections in turn if each is written out whole.
///
/// It keeps up to 64 KiB of room for the next time. A server with many sockets therefore shares one,
/// or drops a socket's own once `poll_transmit` gives `false`.
///
/// ```
/// # use std::io::Write;
/// # use archext::{link::{Config, Link}, Time, WriteBuffer};
/// # let mut link = Link::client(&Config::default(), [7; 32].into(), Time::ZERO);
/// # let mut socket = Vec::new();
/// let mut out = WriteBuffer::new();
/// while link.poll_transmit(&mut out) {
///     let written = socket.write(&out)?;
///     out.advance(written);
/// }
/// # assert_eq!(socket.len(), 22);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Default)]
pub struct WriteBuffer {
    pub(super) bytes: Vec<u8>,
    written: usize,
    pub(super) upcoming: Upcoming,
}

impl WriteBuffer {
    /// An empty buffer, which has allocated nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that the first `count` bytes were written.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.written = self.written.saturating_add(count);
        if self.written >= self.bytes.len() {
            self.clear();
        }
    }

    /// Says that all of it was written.
    #[inline]
    pub fn clear(&mut self) {
        self.written = 0;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_CAPACITY);
    }
}

/// The bytes that are still to be written.
impl Deref for WriteBuffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.written..]
    }
}

impl AsRef<[u8]> for WriteBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

// The handshake puts a key in here.
impl fmt::Debug for WriteBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WriteBuffer({} bytes)", self.len())
    }
}
