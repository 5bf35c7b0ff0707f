//! Replays the corpus of the capture reader's fuzz target, on stable Rust.

#![allow(unreachable_pub, reason = "the fuzz crate includes the target too")]

mod target;

use std::fs;

#[test]
fn no_capture_breaks_the_reader() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/corpus/capture");
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        println!("{}", file.display());
        target::run(&fs::read(file).unwrap());
    }
}
