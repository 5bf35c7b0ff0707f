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
    replay("server", targets::server::run);
}

#[test]
fn no_server_breaks_the_client() {
    replay("client", targets::client::run);
}

#[test]
fn the_fuzzers_histories_follow_the_model_and_reach_every_rule() {
    let mut reached = BTreeSet::new();
    replay("history", |data| reached.extend(targets::history::run(data).reached));
    assert_reached_every_rule(&reached);
}
