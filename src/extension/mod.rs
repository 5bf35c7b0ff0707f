//! Capabilities of a host's own. `docs/extending.md` is the guide.
//!
//! A [`Capability`] names its [`Operation`]s and the [`Field`]s that they carry. Give the same one
//! to `declare` on the client's and the server's `Config`. Its messages are then [`Record`]s, which
//! the machines encode, pace, limit and time out as they do their own.
//!
//! ```
//! use archext::extension::{Capability, Field, Operation, Record};
//!
//! const HOUR: Field<u8> = Field::reserved(22, "hour");
//! const ASK_TIME: Operation = Operation::request(9, "ASK_TIME", 10);
//! let clock = Capability::new("clock", 1).field(HOUR).operation(ASK_TIME);
//!
//! let mut config = archext::server::Config::default();
//! config.declare(clock)?;
//! assert_eq!(Record::new().with(HOUR, 23).get(HOUR), 23);
//! # Ok::<(), archext::extension::InvalidDeclaration>(())
//! ```

mod capability;
mod declared;
mod field;
mod operation;
mod record;

pub use capability::{Capability, InvalidMessage};
pub use declared::InvalidDeclaration;
pub(crate) use declared::{Declared, Greeting};
pub use field::{Field, FieldType};
pub(crate) use operation::Flow;
pub use operation::Operation;
pub use record::Record;
