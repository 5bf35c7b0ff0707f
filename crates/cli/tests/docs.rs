//! The samples in the command's manual are what the command takes and gives.

mod common;

use std::fs;

use common::{archext, Client, Scratch, Server};

/// The rest of the first code block that starts with `start`.
fn sample(page: &str, start: &str) -> String {
    let page = fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR")));
    let page = page.unwrap().replace("\r\n", "\n");
    let (_, rest) = page.split_once(&format!("```{start}")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

fn printed(arguments: &[&str]) -> String {
    let output = archext().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_trace_is_the_sims() {
    let trace = printed(&["sim", "addon"]);
    for part in sample("command.md", "console\n$ archext sim addon\n").split("…\n") {
        assert!(trace.contains(part), "{part}");
    }
}

#[test]
fn login_prints_the_agreement_shown() {
    let folder = Scratch::new();
    folder.write("tables.toml", format!("fingerprint = \"sha256:{}\"", "0a".repeat(32)));
    let tables = folder.path();
    let server = Server::start(&["--tables", tables]);
    let port = server.login.port().to_string();
    assert_eq!(
        printed(&["login", "--lang", "pt-BR", "--tables", tables, "--port", &port]),
        sample("command.md", "console\n$ archext login --lang pt-BR --tables server-data\n")
    );
}

#[test]
fn the_pasted_packet_decodes_as_shown() {
    let (sample, folder) = (sample("decode.md", "console\n$ echo \""), Scratch::new());
    let (hex, shown) = sample.split_once("\" | archext decode\n").unwrap();
    assert_eq!(printed(&["decode", &folder.write("packet.txt", hex)]), shown);
}

#[test]
fn the_texts_and_titles_load_and_translate_as_told() {
    let folder = Scratch::new();
    let texts = sample("texts.md", "csv\n") + "npc_name,1,,<Guard> East Bridge\n";
    let texts = folder.write("texts.csv", texts);
    folder.write("npc-titles-fr.json", sample("texts.md", "json\n"));
    let server = Server::start(&["--texts", &texts, "--titles", folder.path()]);
    assert_eq!(Client::player(server.world, "Ada").command("npc 1"), "ok <Garde> Pont de l'est");
}
