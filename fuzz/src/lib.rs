//! The fuzz targets' bodies. They live among the tests, which replay the corpus on stable Rust.

#[cfg(feature = "capture")]
#[path = "../../crates/cli/tests/capture_corpus/target.rs"]
pub mod capture;
#[path = "../../tests/model/history.rs"]
mod history;
#[path = "../../tests/model/reference/mod.rs"]
mod reference;
#[path = "../../tests/model/stage/mod.rs"]
mod stage;
#[path = "../../tests/model/targets/mod.rs"]
pub mod targets;
