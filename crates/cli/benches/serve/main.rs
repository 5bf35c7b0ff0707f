//! The real `archext serve` on loopback: `cargo bench -p archext-cli --bench serve [-- PART...]`.
//!
//! The parts are `load`, `rough` and `crowd`. Each is bounded in count and time. They report memory
//! where `/proc` tells it.

#[path = "../../tests/common/mod.rs"]
mod common;
mod crowd;
mod rough;

use std::fmt::Write;
use std::time::{Duration, Instant};
use std::{env, fs};

use common::{Client, Scratch, Server};

fn main() {
    // `cargo test --all-targets` runs this too, without the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return;
    }
    let wanted: Vec<_> = env::args().skip(1).filter(|part| !part.starts_with('-')).collect();
    let parts: [(&str, fn()); 3] = [("load", load), ("rough", rough::run), ("crowd", crowd::run)];
    for (name, run) in parts {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            run();
        }
    }
}

/// From starting the process until it listens, with 300,000 rows in no useful order.
fn load() {
    const IDS: u32 = 50_000;
    let mut export = String::from("kind,ref_id,lang,text\r\n");
    for language in ["ko", "", "fr", "de", "en", "es"] {
        for id in (0..IDS).map(|row| row * 7919 % IDS) {
            let text = format!("\"Épée {id} of the \"\"North\"\", worn smooth and still sound\"");
            write!(export, "item_desc,{id},{language},{text}\r\n").unwrap();
        }
    }
    let scratch = Scratch::new();
    for (name, content) in [("csv", export.clone()), ("tsv", export.replace(',', "\t"))] {
        let path = scratch.write(name, content);
        let runs = (0..5).map(|_| {
            let started = Instant::now();
            let server = Server::start(&["--texts", &path]);
            let time = started.elapsed();
            let text = Client::extended(server.world, "es").text("item_desc", IDS - 1);
            assert!(text.starts_with("Épée 49999 of the \"North\""));
            (time, peak_mebibytes(&server))
        });
        let (time, peak) = runs.min_by_key(|run| run.0).unwrap();
        println!("load-{name}: 300000 rows in {time:.0?}, best of 5, peak {}", show(peak, "MiB"));
    }
}

fn peak_mebibytes(server: &Server) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
}

fn show(figure: Option<f64>, unit: &str) -> String {
    figure.map_or("unknown".into(), |figure| format!("{figure:.1} {unit}"))
}

fn summary(mut delays: Vec<Duration>) -> String {
    delays.sort_unstable();
    let at = |percent| delays[(delays.len() - 1) * percent / 100];
    format!("median {:.2?}, p99 {:.2?}, worst {:.2?}", at(50), at(99), at(100))
}
