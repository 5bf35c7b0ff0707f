//! The files and languages of `archext serve`, as a client comes to see them.

mod common;

use archext::wire::Message;
use common::{refusal, Client, Scratch, Server};

const HEADER: &str = "kind,ref_id,lang,text\n";
const TAB_HEADER: &str = "kind\tref_id\tlang\ttext\n";

fn serve_texts(content: impl AsRef<[u8]>) -> Server {
    Server::start(&["--texts", &Scratch::new().write("texts.csv", content)])
}

fn quest_name(server: &Server, language: &str, id: u32) -> String {
    Client::extended(server.world, language).text("quest_name", id)
}

#[track_caller]
fn assert_refused(flag: &str, path: &str, expected: &str) {
    let error = refusal(&[&Server::ON_FREE_PORTS[..], &[flag, path]].concat());
    assert!(error.contains(expected), "{expected:?} is not in {error:?}");
}

/// The language, the languages and the fingerprint in HELLO_ACK.
fn announced(server: &Server) -> [String; 3] {
    let answer = Client::classic(server.login).hello("");
    let Ok(Message::HelloAck { language, languages, tables_fingerprint, .. }) =
        Message::decode(&answer)
    else {
        panic!("{answer:?}");
    };
    [language, languages, tables_fingerprint].map(|text| text.escape_ascii().to_string())
}

#[test]
fn the_languages_are_the_defaults_or_the_flags_in_normal_form() {
    assert_eq!(announced(&Server::start(&[])), ["fr", "en;fr;de;es;pt-BR;ko;ja;zh-CN", ""]);
    let server = Server::start(&["--language", "PT_br", "--languages", "pt-br, EN;en;"]);
    assert_eq!(announced(&server), ["pt-BR", "pt-BR;en", ""]);
}

#[test]
fn every_form_of_an_export_gives_the_same_texts() {
    let clean = format!("{HEADER}quest_name,1,,Oar\nquest_name,1,fr,Épée\n");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let forms = [
        clean.clone(),
        clean.trim_end().into(),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', ", "),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n,,,\n"),
        clean.replace('\n', ",,\n"),
        clean.replace(",,", ",NULL,"),
        clean.replace(",,", ",\\N,").replace(',', "\t"),
        clean.replace(",1,", ",1.0,"),
        clean.replace("ref_id", "Ref ID").replace("quest_name", "Quest_Name").replace("fr", "FR"),
        format!("\u{FEFF}{clean}").replace('\n', "\r\n"),
        format!("sep=;\nTexts, \"draft\n\n{}", clean.replace(',', ";")),
        format!("{clean}quest_name,1,fr,Épée\nquest_name,1,de,\n"),
        "\"TEXT\";\"note, long\";\"Lang\";\"KIND\";\"ref_id\"\n\
         \"Oar\";\"a\nb\";NULL;\"quest_name\";1\n\"Épée\";;\"fr\";\"quest_name\";1\n"
            .into(),
    ];
    let unicode_text = utf16(&format!("\u{FEFF}{}", clean.replace(',', "\t")));
    for form in forms.map(String::into_bytes).into_iter().chain([unicode_text]) {
        let server = serve_texts(&form);
        let texts = ["fr", "de"].map(|language| quest_name(&server, language, 1));
        assert_eq!(texts, ["Épée", "Oar"], "{}", form.escape_ascii());
    }
}

#[test]
fn a_text_arrives_as_it_was_written() {
    for (header, cell, text) in [
        (HEADER, "\"a, \"\"b\"\";\n\tc\"", "a, \"b\";\n\tc"),
        (HEADER, " spaced ", " spaced "),
        (HEADER, "NULL", "NULL"),
        (HEADER, "a 5\" nail", "a 5\" nail"),
        (HEADER, "a\\nb", "a\\nb"),
        (TAB_HEADER, "\"a\tb\nc\"", "a\tb\nc"),
        (TAB_HEADER, "\"\"\"Halt!\"\" he cried\"", "\"Halt!\" he cried"),
        (TAB_HEADER, "\"Halt!\" he cried", "\"Halt!\" he cried"),
        (TAB_HEADER, "\"Open", "\"Open"),
        (TAB_HEADER, "either \\ or", "either \\ or"),
    ] {
        let row = |id, cell| ["quest_name", id, "", cell].join(&header[4..5]);
        let server = serve_texts(format!("{header}{}\n{}\n", row("1", cell), row("2", "shut\"")));
        assert_eq!([1, 2].map(|id| quest_name(&server, "fr", id)), [text, "shut\""]);
    }
}

#[test]
fn a_wrong_export_gives_its_name_line_and_cause() {
    let csv = |rows: &str| format!("{HEADER}{rows}").into_bytes();
    let tsv = |rows: &str| format!("{TAB_HEADER}{}", rows.replace(',', "\t")).into_bytes();
    for (content, expected) in [
        (vec![], "line 1: the header lacks `kind`"),
        ("Texts\nkind;ref_id;text\n".into(), "line 2: the header lacks `lang`;"),
        ("kind,ref_id,lang,text,Text\n".into(), "line 1: the header has two columns named `text`"),
        (
            csv("npc_name,1,fr,\"a\r\nb\"\r\n\r\nnpc_name,1,FR,c"),
            "line 5: npc_name 1 in fr has two",
        ),
        (csv("npc_name,1,,a\rnpc_name,1,NULL,b"), "line 3: npc_name 1 has two different original"),
        (
            [&csv("npc_name,1,,a\nnpc_name,2,,")[..], b"\xE9"].concat(),
            "line 3: the text is not Unicode",
        ),
        (b"k\0i\0n\0d\0".into(), "line 1: the text is not Unicode"),
        (tsv("npc_name,1,,a\\nb"), "line 2: the text has a backslash escape"),
        (tsv("npc_name,1,,a\\\\b"), "line 2: the text has a backslash escape"),
        (tsv("npc_name,1,,\"a\"\nnpc_name,2,,\"b\" c"), "line 3: a quoted cell"),
        (csv("npc_name,1,,\"a\nnpc_name,2,,b\n"), "line 2: a quoted cell"),
        (csv("npc_name,1,,\"a\nnpc_name,2,,\"b\"\n"), "line 2: a quoted cell"),
        (csv("npc_name,1,,\"a \\\"b\\\"\"\n"), "line 2: a quoted cell"),
        ("kind, ref_id, lang, text\nnpc_name, 1, , \"a\"".into(), "line 2: a space stands"),
        (csv("npc_name,1,,a, b"), "line 2: the header has 4 cells and this row has 5"),
        (csv("npc_name,1,,a\nb"), "line 3: the header has 4 cells and this row has 1"),
        (csv("npc_name,1.000,,a"), "line 2: ref_id \"1.000\""),
        (csv("npc_name,-1,,a"), "line 2: ref_id \"-1\""),
        (csv("npc_name,1,\"fr\n\x1Bench\",a"), "line 2: lang \"fr\\n\\u{1b}ench\""),
    ] {
        let scratch = Scratch::new();
        let path = scratch.write("texts.csv", content);
        assert_refused("--texts", &path, &format!("texts.csv: {expected}"));
    }
    assert_refused("--texts", "absent.csv", "absent.csv: ");
}

#[test]
fn unknown_kinds_are_skipped_with_one_warning() {
    let server = serve_texts(format!("{HEADER}emote,x,,a\nquest_name,1,,Oar\nmount,2,,b\n"));
    assert_eq!(quest_name(&server, "fr", 1), "Oar");
    let log = server.stop();
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("WARN")).collect();
    let [warning] = warnings[..] else { panic!("{log}") };
    assert!(warning.contains("2 row(s) of an unknown kind, such as \"emote\", \"mount\""), "{log}");
}

#[test]
fn an_export_with_no_texts_gives_a_warning() {
    serve_texts(HEADER).wait_for_log("texts.csv: there is no text");
}

#[test]
fn titles_come_from_the_folder_alone_in_any_letter_case() {
    let scratch = Scratch::new();
    scratch
        .write("NPC-Titles-pt_br.JSON", "\u{FEFF}{\"titles\": {\"Ferryman\": \"Barqueiro\"}}\r\n");
    scratch.write("npc-titles-fr - Copy.json", "{");
    scratch.write("notes.json", "{");
    let mut server = Server::start(&["--titles", scratch.path()]);
    assert_eq!(Client::extended(server.world, "pt-BR").command("npc 1"), "ok <Barqueiro> Odo");
    assert_eq!(Client::extended(server.world, "fr").command("npc 1"), "ok <Ferryman> Odo");
    server.wait_for_log("Copy.json is skipped");
}

#[test]
fn the_samples_titles_do_not_apply_to_other_texts() {
    let server = serve_texts(format!("{HEADER}npc_name,1,,<Guard> Ann\n"));
    assert_eq!(Client::classic(server.world).command("npc 1"), "ok <Guard> Ann");
}

#[test]
fn wrong_titles_give_their_name_line_and_cause() {
    let scratch = Scratch::new();
    Server::start(&["--titles", scratch.path()]).wait_for_log("holds no npc-titles");
    scratch.write("npc-titles-pt-BR.json", "{\n\"titles\": 1}");
    assert_refused("--titles", scratch.path(), "npc-titles-pt-BR.json: line 2: invalid type");
    scratch.write("npc-titles-pt_BR.json", "{}");
    assert_refused("--titles", scratch.path(), "are both for pt-BR");
    assert_refused("--titles", "absent", "absent: ");
}

#[test]
fn the_fingerprint_is_announced_or_else_a_warning_says_why_not() {
    let scratch = Scratch::new();
    for (toml, cause) in [
        (None, "tables.toml: "),
        (Some("version = 1"), "tables.toml: there is no top-level `fingerprint`"),
        (Some("\nfingerprint = 'a b'"), "tables.toml: line 2: a fingerprint has"),
        (Some("fingerprint ="), "tables.toml: line 1: "),
    ] {
        toml.map(|toml| scratch.write("tables.toml", toml));
        let mut server = Server::start(&["--tables", scratch.path()]);
        assert_eq!(announced(&server)[2], "");
        assert!(server.wait_for_log("going on with no fingerprint").contains(cause));
    }
    scratch.write("tables.toml", "\u{FEFF}# exported\r\nfingerprint = \"sha256:0a\"\r\n");
    assert_eq!(announced(&Server::start(&["--tables", scratch.path()]))[2], "sha256:0a");
}
