//! Histories, and how bytes spell one. The property tests and the fuzzer both draw bytes.

use arbitrary::{Result, Unstructured};

use crate::reference::bucket::Rate;
use crate::reference::server::Settings;

/// Seats 0 and 1 hold the crate's client, and seat 2 the same with extensions off. The others hold
/// scripted clients, which obey no limit and send HELLO only when a step says so.
pub const SEATS: usize = 6;

/// Each step takes this many bytes, so that dropping or changing one leaves the others alone.
pub const STEP_LEN: usize = 8;

pub const SETUP_LEN: usize = 10;

/// A step's first byte picks its seat, and its second the kind of action. This one sends.
pub const SEND: u8 = 3;

pub const ALL: &str = "addon-msg/1;client-tables/1;language/1";
const LISTS: &[&str] = &[
    ALL,
    ALL,
    "addon-msg/1",
    "language/1",
    "",
    " language/7 ;saved-vars/1;addon-msg/2;addon-msg/1",
    "addon-msg/0;language;client-tables/1;/1;;language/x",
    "ADDON-MSG/1;language/1;language/0",
];
const LONGEST: &[u8] = b"Bartholomew-the-Younger-of-the-Northern-Marches!";
/// In Windows-1252. The last two differ as a letter's cases do, but are no letters.
pub const NAMES: &[&[u8]] = &[
    b"Alice",
    b"Zo\xE9",
    b"Bob",
    b"\x8Cil\xFF",
    LONGEST,
    b"Zoe",
    b"ALICE",
    b"ZO\xC9",
    b"\x9CIL\x9F",
    b"\xD7",
    b"\xF7",
];
const ODD_TARGETS: &[&[u8]] =
    &[b"", b"alice\0junk", b"\0", b"Bartholomew-the-Younger-of-the-Northern-Marches!?"];
const PREFIXES: &[&str] = &["A", "A", "B", "ac.", "!sixteen-bytes.~"];
const ODD_PREFIXES: &[&str] = &["AC.x", "AC. x", "", "seventeen-bytes..", "\x7F", "é", "AC"];
const CODES: &[&str] = &[
    "",
    "fr",
    "FR_ca",
    " fr-BE ",
    "pt",
    "pt-br",
    "en-US",
    "zh-TW",
    "zh_hans_cn",
    "es-419",
    "fr-abcdefgh-ABCD",
    "fr-abcdefgh-abcde",
    "f",
    "fr-",
    "f1",
];
const STORED: &[Option<&str>] = &[None, Some("fr"), Some("fr-CA"), Some("pt-BR"), Some("ko")];
const KINDS: &[&str] = &["npc_name", "monster_name", "item_name", "npc_dialog", "NPC_NAME", ""];
/// On the edge of the view radius from each other, just past it, and far out.
const COORDINATES: &[f64] =
    &[0.0, 0.0, -0.001, 4800.0, 6400.0, 8000.0, -8000.0, 8000.001, 16000.0, 1e300, -1e19];
const MILLISECONDS: &[u64] =
    &[1, 50, 99, 100, 101, 250, 499, 500, 1000, 3000, 3001, 10_000, 10_001, 86_400_000];

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub settings: Settings,
    /// What the client in seat 1 asks for.
    pub capabilities: &'static str,
    /// A bit for each seat that is still empty at the first step.
    pub latecomers: u8,
    /// The server's host has one `WriteBuffer` for all its sockets.
    pub shares_buffer: bool,
    pub lets_linger: bool,
}

/// The places where bytes can be held up.
#[derive(Clone, Copy, Debug)]
pub enum Valve {
    ClientWrites,
    ServerReads,
    ServerWrites,
    ClientReads,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    ServerCloses,
    ServerFinishes,
    /// The server reads the end of its input, and the client reads on.
    HalfClose,
    WriteError,
    Garbage,
}

/// What the server's host has to do.
#[derive(Clone, Copy, Debug)]
pub enum Chore {
    Read,
    Poll,
    Write,
}

/// To whom the host tells a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Through {
    Hub,
    Roster,
}

/// What a seat's player, its network or the server's host does.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// Connects, negotiates and enters the world.
    Join,
    /// Leaves the world, authenticates with this language on the account, and enters again.
    Return(Option<&'static str>),
    /// Connects, authenticates and enters. A scripted client sends HELLO only then.
    LateHello(Option<&'static str>),
    /// A new socket, of which the server reads so many bytes for now, or all.
    Connect {
        login: bool,
        allowance: Option<usize>,
    },
    Hello {
        major: u16,
        capabilities: &'static str,
        language: &'static str,
    },
    Authenticate(Option<&'static str>),
    /// Names are indexes into [`NAMES`].
    Enter(usize),
    Leave(Through),
    /// The host parts the character from its connection, and keeps it in the world.
    Linger,
    /// Takes over the character with this name, whatever is behind it.
    Resume(usize, Through),
    /// Connects and negotiates, and resumes the seat's own character.
    Reconnect,
    Rename(usize),
    Move([f64; 2]),
    Ban(bool),
    Group {
        kind: usize,
        number: Option<u64>,
    },
    Ignore(usize, bool),
    Bot {
        name: usize,
        lingers: bool,
    },
    Send {
        prefix: &'static str,
        channel: u8,
        target: &'static [u8],
        len: usize,
        times: usize,
    },
    SetLanguage {
        code: &'static str,
        times: usize,
    },
    AskTexts {
        kind: &'static str,
        first: u32,
        bytes: usize,
        times: usize,
    },
    /// A packet with any operation and no other field, whole or cut short.
    Stray {
        operation: u8,
        whole: bool,
    },
    GameToServer,
    GameToClient(u8),
    ServerMessage {
        channel: u8,
    },
    /// The host delivers the last message from another world process, and routes a new one.
    RemoteMessage,
    End(Ending),
    /// A bit for each [`Chore`] that the host leaves undone from now on.
    Neglect(u8),
    /// The host reads the seat's socket, polls one event, or writes one batch to the seat.
    Once(Chore),
    /// The seat's socket is full for so many milliseconds, while it and the next seat talk.
    Choke(u64),
    /// The connection ends while its socket is full, which it stays for so many milliseconds.
    Farewell(Ending, u64),
    /// The seat talks while the host writes nothing, and its character then enters anew.
    Hurry,
    /// Bytes travel in pieces of this size from now on.
    Split(usize),
    /// Lets so many more bytes through, or all.
    Turn(Valve, Option<usize>),
    /// Holds the seat's bytes on their way to the server for so many milliseconds.
    Lag(u64),
    /// Milliseconds pass, and every timer is served on time.
    Wait(u64),
    /// Milliseconds pass, and timers are served only then.
    Sleep(u64),
    /// Milliseconds pass, the seat's bytes are all let through, and only then are timers served.
    Pause(u64),
    StepBack(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Step(pub usize, pub Action);

/// One of the choices. Bytes that have run out read as 0, which is the first.
pub fn pick<T: Copy>(input: &mut Unstructured<'_>, choices: &[T]) -> T {
    choices[usize::from(byte(input)) % choices.len()]
}

pub fn byte(input: &mut Unstructured<'_>) -> u8 {
    let byte: Result<u8> = input.arbitrary();
    byte.unwrap_or_default()
}

fn below(input: &mut Unstructured<'_>, count: usize) -> usize {
    usize::from(byte(input)) % count
}

impl Setup {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let input = &mut Unstructured::new(bytes);
        let rate = |(burst, per_second)| Rate { burst, per_second };
        let rates = [(20, 10), (20, 10), (20, 10), (5, 10), (1, 3), (7, 1000), (6, 0), (0, 10)];
        let (language_rate, text_rate, abuse_interval) =
            pick(input, &[((20, 2), (500, 150), 50), ((2, 2), (3, 7), 4)]);
        let mut settings = Settings {
            capabilities: pick(input, &[ALL, ALL, ALL, ALL, ALL, ALL, "addon-msg/1", "language/1"]),
            fingerprint: pick(input, &["sha256:AB", ""]),
            max_payload: pick(input, &[255, 255, 8]),
            message_rate: rate(pick(input, &rates)),
            language_rate: rate(language_rate),
            text_rate: rate(text_rate),
            abuse_interval,
            // Small ones are met by a short history, and some are a whole number of packets.
            budgets: pick(input, &[[1 << 20, 256 << 10, 256 << 10], [48, 60, 300], [0, 400, 0]]),
            reserve: 0,
        };
        let capabilities = pick(input, &LISTS[..5]);
        let latecomers = pick(input, &[0, 0, 0b00_0001, 0b10_0100, 0b01_1010, 0b11_1111]);
        // A socket that is full draws 16 KiB at least, so these last for all, one and none.
        settings.reserve = pick(input, &[16 << 20, 20_000, 0]);
        let (shares_buffer, lets_linger) =
            pick(input, &[(false, false), (true, false), (false, true), (true, true)]);
        Self { settings, capabilities, latecomers, shares_buffer, lets_linger }
    }
}

impl Step {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let input = &mut Unstructured::new(bytes);
        Self(below(input, SEATS), action(input))
    }
}

fn action(input: &mut Unstructured<'_>) -> Action {
    use {Chore::*, Ending::*, Through::*, Valve::*};
    let (times, valves) =
        ([1, 1, 1, 2, 5, 23], [ClientWrites, ServerReads, ServerWrites, ClientReads]);
    let endings = [HalfClose, ServerFinishes, ServerCloses, Garbage, WriteError];
    let stalls = [1, 3000, 5001, 9000, 10_001];
    match byte(input) % 50 {
        0..=2 => Action::Wait(pick(input, MILLISECONDS)),
        SEND..=6 => {
            let oddity = below(input, 8);
            Action::Send {
                prefix: pick(input, if oddity == 1 { ODD_PREFIXES } else { PREFIXES }),
                channel: pick(input, &[2, 2, 2, 2, 1, 1, 1, 1, 1, 3, 3, 4, 4, 0, 5, 7, 200]),
                target: pick(input, if oddity >= 6 { ODD_TARGETS } else { NAMES }),
                len: pick(input, &[4, 4, 5, 6, 7, 8, 9, 0, 255, 256]),
                times: pick(input, &times),
            }
        }
        7 => Action::Join,
        8 => Action::Connect {
            login: below(input, 4) == 1,
            allowance: pick(input, &[None, None, None, Some(3), Some(22)]),
        },
        9 | 10 => Action::Hello {
            major: pick(input, &[1, 1, 1, 1, 1, 0, 2]),
            capabilities: pick(input, LISTS),
            language: pick(input, CODES),
        },
        11 => Action::Authenticate(pick(input, STORED)),
        12 | 13 => Action::Enter(below(input, NAMES.len())),
        14 => Action::Leave(pick(input, &[Hub, Roster])),
        15 => Action::Rename(below(input, NAMES.len())),
        16 => Action::Move([pick(input, COORDINATES), pick(input, COORDINATES)]),
        17 => Action::Ban(below(input, 2) == 0),
        18 => Action::Group {
            kind: below(input, 2),
            number: pick(input, &[Some(0), Some(0), Some(u64::MAX), None]),
        },
        19 => Action::Ignore(below(input, NAMES.len()), below(input, 4) != 1),
        20 => Action::Bot { name: below(input, NAMES.len()), lingers: below(input, 2) == 1 },
        21 => Action::SetLanguage { code: pick(input, CODES), times: pick(input, &times) },
        22 => Action::AskTexts {
            kind: pick(input, KINDS),
            first: byte(input).into(),
            bytes: pick(input, &[4, 12, 32, 32, 32, 256, 260, 0, 6]),
            times: pick(input, &times[..5]),
        },
        23 => Action::Stray { operation: byte(input) % 11, whole: below(input, 4) != 1 },
        24 => Action::GameToServer,
        25 => Action::GameToClient(pick(input, &[0x7E, 0x01, 0xAC, 0x48])),
        26 => Action::ServerMessage { channel: pick(input, &[1, 2, 7]) },
        27 => Action::End(pick(input, &endings)),
        28 => Action::Split(pick(input, &[usize::MAX, 1, 5, 19, 70])),
        29 | 30 => {
            let allowance = pick(input, &[None, None, None, Some(0), Some(0), Some(7), Some(90)]);
            Action::Turn(pick(input, &valves), allowance)
        }
        31 => Action::Lag(pick(input, &MILLISECONDS[..8])),
        32 => Action::Sleep(pick(input, MILLISECONDS)),
        33 => Action::Return(pick(input, STORED)),
        34 => Action::LateHello(pick(input, STORED)),
        35 => Action::StepBack(pick(input, &[1, 100, 1000, 1001, 3000, 3_600_000])),
        36 => Action::Farewell(pick(input, &endings[..2]), pick(input, &stalls)),
        37 => Action::Linger,
        38 => Action::Resume(below(input, NAMES.len()), pick(input, &[Hub, Roster])),
        39 => Action::Reconnect,
        40 => Action::RemoteMessage,
        41..=43 => Action::Neglect(pick(input, &[0, 0, 0, 4, 4, 2, 6, 7, 1, 3, 5])),
        44 | 45 => Action::Once(pick(input, &[Read, Poll, Write])),
        46 | 47 => Action::Choke(pick(input, &stalls)),
        48 => Action::Hurry,
        _ => Action::Pause(pick(input, MILLISECONDS)),
    }
}
