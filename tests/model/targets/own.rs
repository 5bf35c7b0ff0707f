//! The made-up capability that both sides declare, in the crate's terms and in the model's.

use archext::extension::{Capability, Field, Operation, Record};
use archext::{Bytes, Rate, ResultCode};

use crate::reference::wire::Declared;

pub const NAME: &str = "notes";
/// What a peer lists to have it, at its present version and at the one before.
pub const LISTS: [&[u8]; 2] = [b"addon-msg/1;language/1;notes/2", b"addon-msg/1;notes/1"];

pub const FETCH: Operation = Operation::request(9, "FETCH", 10);
pub const STORE: Operation = Operation::notice(11, "STORE").rate(Rate { burst: 2, per_second: 1 });
pub const CHANGED: Operation = Operation::push(12, "CHANGED").since(2);
pub const FETCH_CODE: u32 = 9;
pub const STORE_CODE: u32 = 11;
pub const CODES: std::ops::RangeInclusive<u32> = 9..=12;
pub const MISSING: ResultCode = ResultCode(10);

const NOTE: Field<Bytes> = Field::reserved(22, "note");
const REVISION: Field<u16> = Field::reserved(24, "revision");
/// Field 23 is nobody's, so that it can hide the one behind it.
pub const WIDTHS: Declared = [Some(0), None, Some(2), None, None, None, None, None, None, None];

pub fn capability() -> Capability {
    let operations = Capability::new(NAME, 2).operation(FETCH).operation(STORE).operation(CHANGED);
    operations
        .field(NOTE)
        .in_hello(REVISION, || 7)
        .in_hello_ack(REVISION, |hello| hello.get(REVISION))
        .result(MISSING, "MISSING")
        .rate(Rate { burst: 6, per_second: 2 })
        .max_len(120)
}

pub fn record(len: u8) -> Record {
    Record::new().with(NOTE, vec![b'\n'; len.into()].into()).with(REVISION, 1)
}
