//! The settings that all property tests share. Include it with `#[path]`.

use std::env;

use proptest::test_runner::{Config, FileFailurePersistence, RngSeed};

/// How many times its usual work a test does: the value of `ARCHEXT_LONG`, or 1.
pub(crate) fn effort() -> u32 {
    env::var("ARCHEXT_LONG").map_or(1, |times| times.parse().expect("ARCHEXT_LONG is a number"))
}

/// Tries the cases saved in `proptest-regressions/<name>.txt`, and then `cases` times [`effort`]
/// more, the same on every run. `PROPTEST_RNG_SEED` picks other ones.
pub(crate) fn config(name: &str, cases: u32) -> Config {
    let file = format!("{}/proptest-regressions/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    Config {
        cases: cases * effort(),
        rng_seed: RngSeed::Fixed(0xAC),
        failure_persistence: Some(Box::new(FileFailurePersistence::Direct(file.leak()))),
        ..Config::default()
    }
}
