//! Files that people take for a capture: what each is, and what to give instead.

use std::fmt::{self, Display, Formatter};

use memchr::memmem;

const SAVE: &str = "give the capture itself, saved as pcapng or pcap";

/// What a line holds in each of the other exports of Wireshark and tshark.
const EXPORTS: [(&str, &str); 11] = [
    ("!!binary", "a stream exported as YAML"),
    ("\"_source\"", "a capture exported as JSON"),
    ("\"layers\"", "a capture exported as JSON"),
    ("<pdml", "a capture exported as XML"),
    ("<psml", "a capture exported as XML"),
    ("\"No.\",", "a list of packets exported as CSV"),
    ("+---------+---------------+", "a capture exported as K12 text"),
    ("No.     Time", "a list of packets"),
    (" Seq=", "a list of packets"),
    (": Flags [", "a list of packets"),
    (" bytes on wire", "a description of packets"),
];

#[derive(Debug)]
pub(super) struct Mistaken {
    kind: String,
    advice: &'static str,
}

impl Mistaken {
    pub(super) fn compressed(head: &[u8]) -> Option<Self> {
        let extension = infer::get(head)?.extension();
        matches!(extension, "gz" | "zst" | "lz4" | "bz2" | "xz" | "zip" | "7z" | "rar")
            .then(|| Self::new(format!("a compressed file (.{extension})"), "unpack it first"))
    }

    /// Input that is no text, by its first bytes.
    pub(super) fn binary(head: &[u8]) -> Self {
        match (infer::get(head).map(|kind| kind.extension()), head) {
            (_, [0xD6, ..]) => Self::new("a stream's raw bytes", "give what `xxd -p` makes of it"),
            (Some(extension), _) => Self::new(format!("a .{extension} file"), SAVE),
            (None, _) => Self::new("neither text nor a pcap or pcapng file", SAVE),
        }
    }

    /// A line that starts a listing, whose offsets or names would pass for bytes.
    pub(super) fn listing(line: &[u8]) -> Option<Self> {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let (first, second) = (words.next()?, words.next()?);
        let offset = first.strip_prefix(b"0x").unwrap_or(first);
        let offset = offset.strip_suffix(b":").unwrap_or(offset);
        // No frame starts with 00.
        let is_offset = offset.starts_with(b"00") && (4..=8).contains(&offset.len());
        if is_offset && offset.iter().chain(second).all(u8::is_ascii_hexdigit) {
            return Some(Self::new("a hex dump with offsets", SAVE));
        }
        let is_array = contains(line, "char ") && contains(line, "] = {");
        is_array.then(|| Self::new("a listing of C arrays", SAVE))
    }

    /// A line that is typical of some other export.
    pub(super) fn export(line: &[u8]) -> Option<Self> {
        let &(_, kind) = EXPORTS.iter().find(|(mark, _)| contains(line, mark))?;
        Some(Self::new(kind, SAVE))
    }

    /// Input in which no line told anything.
    pub(super) fn other() -> Self {
        let advice = "give a pcapng or pcap file, what `tshark -q -z follow,tcp,raw,N` prints, or \
                      packets in hex";
        Self::new("no capture", advice)
    }

    fn new(kind: impl Into<String>, advice: &'static str) -> Self {
        Self { kind: kind.into(), advice }
    }
}

impl Display for Mistaken {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "this is {}; {}", self.kind, self.advice)
    }
}

fn contains(line: &[u8], mark: &str) -> bool {
    memmem::find(line, mark.as_bytes()).is_some()
}
