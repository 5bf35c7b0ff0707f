//! The crate against a second, plain writing of the specification.
//!
//! | Module | Job |
//! |---|---|
//! | `reference` | the model |
//! | `history` | what can happen, spelt in bytes |
//! | `stage` | plays a history on the crate and on the model |
//! | `targets` | the bodies of the fuzz targets |
//! | `histories`, `pacing`, `corpus` | the tests |

#![allow(unreachable_pub, reason = "the fuzz crate includes these modules too")]

mod corpus;
mod histories;
mod history;
mod pacing;
mod reference;
#[path = "../support/seeded.rs"]
mod seeded;
mod stage;
mod targets;
