//! The model's histories.

use crate::history::{Setup, Step, SETUP_LEN, STEP_LEN};
use crate::stage::{self, Outcome};

pub fn run(data: &[u8]) -> Outcome {
    let (setup, steps) = data.split_at(SETUP_LEN.min(data.len()));
    let steps: Vec<_> = steps.chunks(STEP_LEN).map(Step::from_bytes).collect();
    stage::play(&Setup::from_bytes(setup), &steps)
}
