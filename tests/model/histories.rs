//! Random histories, in which every client must see what the model says.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{contextualize_config, TestRunner};

use crate::history::{Setup, Step, STEP_LEN};
use crate::{seeded, stage};

fn history() -> impl Strategy<Value = (Setup, Vec<Step>)> {
    let bytes = any::<[u8; STEP_LEN]>;
    let step = bytes().no_shrink().prop_map(|bytes| Step::from_bytes(&bytes));
    (bytes().prop_map(|bytes| Setup::from_bytes(&bytes)), vec(step, 0..120))
}

/// Histories that leave one of these out show too little.
pub fn assert_reached_every_rule(reached: &BTreeSet<&str>) {
    let channels = ["WHISPER", "SAY", "PARTY", "GUILD", "ignored sender"];
    let fallback = [
        "exact row",
        "base row",
        "exact titles",
        "base titles",
        "English row",
        "original",
        "no text",
    ];
    let limits = ["dropped delivery", "paused input", "handshake timeout"];
    let refusals = archext::ResultCode::ALL[1..].iter().map(|code| code.name());
    for rule in refusals.chain(channels).chain(fallback).chain(limits) {
        assert!(reached.contains(rule), "no history reached {rule}");
    }
}

#[test]
fn every_client_sees_what_the_model_says() {
    let reached = RefCell::new(BTreeSet::new());
    let mut runner = TestRunner::new(contextualize_config(seeded::config("histories", 64)));
    let outcome = runner.run(&history(), |(setup, steps)| {
        let outcome = stage::play(&setup, &steps);
        reached.borrow_mut().extend(outcome.reached);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert_reached_every_rule(&reached.borrow());
}

proptest! {
    #![proptest_config(seeded::config("repeated-histories", 6))]

    #[test]
    fn the_same_history_gives_the_same_bytes((setup, steps) in history()) {
        prop_assert!(stage::play(&setup, &steps) == stage::play(&setup, &steps));
    }
}
