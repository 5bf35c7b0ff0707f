use core::fmt;

use crate::Rate;

/// An operation of a host's own, from code 9 on. Make it a constant, which `match` can compare.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operation {
    pub(crate) code: u8,
    pub(crate) flow: Flow,
    pub(super) since: u32,
    pub(super) rate: Option<Rate>,
    name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Flow {
    Request { answer: u8 },
    Notice,
    Push,
}

impl Operation {
    /// The client asks, and the server gives either the operation `answer_code` or a RESULT.
    pub const fn request(code: u8, name: &'static str, answer_code: u8) -> Self {
        Self::new(code, name, Flow::Request { answer: answer_code })
    }

    /// The client tells, and as with ADDON_SEND the server answers only to refuse.
    pub const fn notice(code: u8, name: &'static str) -> Self {
        Self::new(code, name, Flow::Notice)
    }

    /// The server tells, unasked. It may share its code with an answer, as LANGUAGE_ACK does.
    pub const fn push(code: u8, name: &'static str) -> Self {
        Self::new(code, name, Flow::Push)
    }

    /// The operation exists only where at least this version of its capability was granted.
    /// Default: 1.
    #[must_use]
    pub const fn since(mut self, version: u32) -> Self {
        self.since = version;
        self
    }

    /// Gives a request or a notice a rate limit and a queue of its own. It may then overtake the
    /// capability's other operations. Default: it shares theirs, and keeps its order among them.
    #[must_use]
    pub const fn rate(mut self, rate: Rate) -> Self {
        self.rate = Some(rate);
        self
    }

    /// Its name, for logs.
    pub const fn name(self) -> &'static str {
        self.name
    }

    const fn new(code: u8, name: &'static str, flow: Flow) -> Self {
        Self { code, flow, since: 1, rate: None, name }
    }

    /// The code of its answer, if it has one.
    pub(crate) fn answer(self) -> Option<u8> {
        let Flow::Request { answer } = self.flow else { return None };
        Some(answer)
    }

    pub(super) fn codes(self) -> impl Iterator<Item = u8> {
        [self.code].into_iter().chain(self.answer())
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.code)
    }
}
