//! Replays the fuzzers' corpus, on stable Rust.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::histories::assert_reached_every_rule;
use crate::targets;

fn replay(target: &str, mut run: impl FnMut(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/corpus").join(target);
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        // Shown only after a failure, when the last line names the input.
        println!("{}", file.display());
        run(&fs::read(file).unwrap());
    }
}

/// The inputs are read by position, so a change to a target can make all of them end early.
fn replay_far(target: &str, goes_far: fn(&[u8]) -> bool) {
    let mut count = 0;
    replay(target, |data| count += usize::from(goes_far(data)));
    assert!(count >= 10, "only {count} inputs still go far; grow the corpus again");
}

#[test]
fn the_decoder_agrees_with_the_models() {
    replay("decode", targets::decode::run);
}

#[test]
fn messages_come_back_as_they_went() {
    replay("messages", targets::messages::run);
}

#[test]
fn the_cipher_equals_the_blowfish_crate() {
    replay("cipher", targets::cipher::run);
}

#[test]
fn no_client_breaks_the_server() {
    replay_far("server", targets::server::run);
}

#[test]
fn no_server_breaks_the_client() {
    replay_far("client", targets::client::run);
}

#[test]
fn the_fuzzers_histories_follow_the_model_and_reach_every_rule() {
    let mut reached = BTreeSet::new();
    replay("history", |data| reached.extend(targets::history::run(data).reached));
    assert_reached_every_rule(&reached);
}
