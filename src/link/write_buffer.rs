use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Deref;
use core::{fmt, mem};

/// More than this is given back once written, so that one huge packet leaves nothing behind.
const KEPT_CAPACITY: usize = 64 << 10;

/// Bytes on their way to a socket.
///
/// The host owns it and passes it to `poll_transmit`, which refills it only once it is empty. So a
/// partial write needs no care, a stalled socket holds up the machine rather than filling memory,
/// and one buffer can serve many connections. What one of them leaves unwritten is set aside, and
/// comes back at its next `poll_transmit`.
///
/// It keeps up to 64 KiB of room for the next time, so a server with many sockets shares one.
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
    /// Room in which a sender notes the lengths of a batch's packets. Keeping it here takes 5% off
    /// a short delivery.
    pub(super) lens: Vec<usize>,
    written: usize,
    owner: Option<Arc<dyn Owner>>,
    /// By the address of their owner, which no other can take while it is referred to here.
    aside: BTreeMap<usize, Unwritten>,
    /// At this many entries, `aside` is cleared of those whose owner has gone.
    sweep_at: usize,
}

/// Stands for one connection, which holds it for as long as it lives.
pub(crate) trait Owner: Send + Sync {
    /// The socket has taken all that the connection gave.
    fn note_written(&self) {}
}

impl Owner for () {}

/// A connection's means to claim a buffer.
pub(super) struct Claimant {
    owner: Arc<dyn Owner>,
    /// Goes to the buffer and back, which spares two atomic operations and 5% of a short delivery.
    spare: Option<Arc<dyn Owner>>,
}

impl Claimant {
    pub(super) fn has_spare(&self) -> bool {
        self.spare.is_some()
    }
}

impl From<Arc<dyn Owner>> for Claimant {
    fn from(owner: Arc<dyn Owner>) -> Self {
        Self { owner, spare: None }
    }
}

struct Unwritten {
    owner: Arc<dyn Owner>,
    bytes: Vec<u8>,
    written: usize,
}

impl WriteBuffer {
    /// An empty buffer, which has allocated nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that the first `count` bytes were written.
    pub fn advance(&mut self, count: usize) {
        self.written = self.written.saturating_add(count);
        if self.written >= self.bytes.len() {
            self.clear();
        }
    }

    /// Says that all of it was written.
    pub fn clear(&mut self) {
        if let Some(owner) = &self.owner {
            owner.note_written();
        }
        self.written = 0;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_CAPACITY);
    }

    /// Gives back its spare room. Call it on a buffer that must wait for a full socket.
    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.lens.shrink_to_fit();
    }

    /// From now on the buffer shows the bytes of `claimant`, and nobody else's.
    pub(super) fn claim(&mut self, claimant: &mut Claimant) {
        if self.is_of(claimant) {
            return;
        }
        let owner = claimant.spare.take().unwrap_or_else(|| Arc::clone(&claimant.owner));
        match self.owner.replace(owner) {
            Some(previous) if !self.is_empty() => self.set_aside(previous),
            _ => {}
        }
        if !self.aside.is_empty() {
            self.take_back(claimant);
        }
    }

    /// `claimant` has the buffer, and nothing in it.
    pub(super) fn release(&mut self, claimant: &mut Claimant) {
        claimant.spare = self.owner.take();
    }

    fn is_of(&self, claimant: &Claimant) -> bool {
        self.owner.as_ref().is_some_and(|owner| Arc::ptr_eq(owner, &claimant.owner))
    }

    #[cold]
    fn take_back(&mut self, claimant: &Claimant) {
        if let Some(unwritten) = self.aside.remove(&Arc::as_ptr(&claimant.owner).addr()) {
            (self.bytes, self.written) = (unwritten.bytes, unwritten.written);
        }
    }

    #[cold]
    fn set_aside(&mut self, owner: Arc<dyn Owner>) {
        self.bytes.shrink_to_fit();
        let (bytes, written) = (mem::take(&mut self.bytes), mem::take(&mut self.written));
        self.aside.insert(Arc::as_ptr(&owner).addr(), Unwritten { owner, bytes, written });
        if self.aside.len() >= self.sweep_at {
            self.aside.retain(|_, unwritten| Arc::strong_count(&unwritten.owner) > 1);
            self.sweep_at = 2 * self.aside.len();
        }
    }
}

/// The bytes that are still to be written.
impl Deref for WriteBuffer {
    type Target = [u8];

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
