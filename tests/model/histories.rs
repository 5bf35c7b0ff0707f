//! Random histories, in which every client must see what the model says.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{contextualize_config, TestRunner};

use crate::history::{Action, Chore, Ending, Setup, Step, Valve, NAMES, SEND, SETUP_LEN, STEP_LEN};
use crate::{seeded, stage};

/// Each history keeps to a few seats and a few kinds of action, and sends in between. Steps that
/// bear on each other then meet far more often than if all were drawn evenly.
fn history() -> impl Strategy<Value = (Setup, Vec<Step>)> {
    let bytes = any::<[u8; STEP_LEN]>;
    let few = |count| vec(any::<u8>(), count).no_shrink();
    let setup = any::<[u8; SETUP_LEN]>();
    let parts = (setup, few(1..5), few(3..16), vec(bytes().no_shrink(), 0..140));
    parts.prop_map(|(setup, seats, mut kinds, steps)| {
        kinds.extend([SEND; 2]);
        let one_of = |choices: &[u8], byte: u8| choices[usize::from(byte) % choices.len()];
        let steps = steps.into_iter().map(|mut step| {
            (step[0], step[1]) = (one_of(&seats, step[0]), one_of(&kinds, step[1]));
            Step::from_bytes(&step)
        });
        (Setup::from_bytes(&setup), steps.collect())
    })
}

/// Histories that leave one of these out show too little.
pub fn assert_reached_every_rule(reached: &BTreeSet<&str>) {
    let channels = ["WHISPER", "SAY", "PARTY", "GUILD", "ignored sender", "edge of the view"];
    let fallback = [
        "exact row",
        "base row",
        "exact titles",
        "base titles",
        "English row",
        "original",
        "no text",
    ];
    let hosts = [
        "paused input",
        "handshake timeout",
        "held for a turn",
        "held for the reserve",
        "sender gone",
        "drawn on the reserve",
        "stall",
        "bytes set aside",
        "end behind output",
        "output abandoned",
        "resume",
        "takeover",
        "resumed language",
        "late delivery",
        "late answer",
    ];
    let refusals = archext::ResultCode::ALL[1..].iter().map(|code| code.name());
    let rules = refusals.chain(channels).chain(fallback).chain(hosts);
    let missed: Vec<_> = rules.filter(|rule| !reached.contains(rule)).collect();
    assert!(missed.is_empty(), "no history reached {missed:?}");
}

#[test]
fn every_client_sees_what_the_model_says() {
    let reached = RefCell::new(BTreeSet::new());
    let mut runner = TestRunner::new(contextualize_config(seeded::config("histories", 512)));
    let outcome = runner.run(&history(), |(setup, steps)| {
        let outcome = stage::play(&setup, &steps);
        reached.borrow_mut().extend(outcome.reached);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert_reached_every_rule(&reached.borrow());
}

const NO_WRITING: Action = Action::Neglect(1 << Chore::Write as u8);

fn whisper(to: usize, times: usize) -> Action {
    Action::Send { prefix: "A", channel: 1, target: NAMES[to], len: 4, times }
}

/// Plays steps that chance seldom finds, with a budget of one delivery.
fn play(reserve: usize, steps: &[Step]) -> BTreeSet<&'static str> {
    let mut setup = Setup::from_bytes(&[]);
    (setup.settings.budgets[2], setup.settings.reserve) = (0, reserve);
    stage::play(&setup, steps).reached
}

#[test]
fn a_refused_game_packet_leaves_no_sender_held() {
    // So many replies make a connection need its turn.
    let ask = Action::AskTexts { kind: "npc_name", first: 0, bytes: 4, times: 64 };
    let (fill, refused) = (Step(3, ask), Step(3, Action::GameToClient(0xAC)));
    let senders = [Step(5, whisper(5, 1)), Step(4, whisper(3, 1))];
    let steps = [[Step(0, NO_WRITING), fill, refused].as_slice(), &senders].concat();
    assert!(play(1 << 20, &steps).contains("held for a turn"));
}

#[test]
fn a_full_socket_holds_up_no_message_between_others() {
    let choke = Step(3, Action::Turn(Valve::ServerWrites, Some(0)));
    let steps = [choke, Step(3, whisper(3, 2)), Step(4, whisper(5, 3))];
    assert!(play(10_000, &steps).contains("drawn on the reserve"));
}

#[test]
fn a_connection_that_is_finishing_takes_no_character() {
    let no_polling = Action::Neglect(1 << Chore::Poll as u8);
    let steps = [no_polling, Action::End(Ending::ServerFinishes), Action::Enter(3)];
    play(1 << 20, &steps.map(|action| Step(3, action)));
}

proptest! {
    #![proptest_config(seeded::config("repeated-histories", 6))]

    #[test]
    fn the_same_history_gives_the_same_bytes((setup, steps) in history()) {
        prop_assert!(stage::play(&setup, &steps) == stage::play(&setup, &steps));
    }
}
