//! The model's histories.

use crate::history::{Setup, Step, STEP_LEN};
use crate::stage::{self, Outcome};

pub fn run(data: &[u8]) -> Outcome {
    let mut chunks = data.chunks(STEP_LEN);
    let setup = Setup::from_bytes(chunks.next().unwrap_or_default());
    stage::play(&setup, &chunks.map(Step::from_bytes).collect::<Vec<_>>())
}
