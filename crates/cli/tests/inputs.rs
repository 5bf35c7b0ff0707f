//! The files and languages of `archext serve`, as a client comes to see them.

mod common;

use archext::wire::Message;
use common::{archext, refusal, Client, Scratch, Server};

const HEADER: &str = "kind,ref_id,lang,text\n";
const TAB_HEADER: &str = "kind\tref_id\tlang\ttext\n";

fn serve_texts(content: impl AsRef<[u8]>) -> Server {
    Server::start(&["--texts", &Scratch::new().write("texts.csv", content)])
}

fn quest_name(server: &Server, language: &str, id: u32) -> String {
    Client::extended(server.world, language).text("quest_name", id)
}

#[track_caller]
fn refused(flags: &[&str]) -> String {
    refusal(&[&Server::ON_FREE_PORTS[..], flags].concat())
}

/// The server's warnings, up to the time that it first served a client.
fn warnings(mut server: Server) -> Vec<String> {
    let client = Client::classic(server.world).socket.local_addr().unwrap();
    server.wait_for_log(&client.to_string());
    server.stop().lines().filter(|line| line.contains("WARN")).map(Into::into).collect()
}

#[track_caller]
fn only_warning(server: Server) -> String {
    let [warning] = warnings(server).try_into().unwrap();
    warning
}

#[track_caller]
fn assert_refused(flag: &str, path: &str, expected: &str) {
    let error = refused(&[flag, path]);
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

/// A file whose first quest has this cell as its text.
fn with_cell(header: &str, cell: &str) -> String {
    let row = |id, cell| ["quest_name", id, "", cell].join(&header[4..5]);
    format!("{header}{}\n{}\n", row("1", cell), row("2", "shut\""))
}

#[test]
fn a_text_that_has_one_reading_needs_no_flag() {
    for (header, cell, text) in [
        (HEADER, "\"a, \"\"b\"\";\n\tc\"", "a, \"b\";\n\tc"),
        (HEADER, " spaced ", " spaced "),
        (HEADER, "Null", "Null"),
        (HEADER, "a 5\" nail", "a 5\" nail"),
        (HEADER, "C:\\jeu", "C:\\jeu"),
        (TAB_HEADER, "\"a\tb\nc\"", "a\tb\nc"),
        (TAB_HEADER, "he cried \"Halt!\"", "he cried \"Halt!\""),
        (TAB_HEADER, "either \\ or", "either \\ or"),
    ] {
        let server = serve_texts(with_cell(header, cell));
        assert_eq!([1, 2].map(|id| quest_name(&server, "fr", id)), [text, "shut\""]);
    }
}

#[test]
fn a_separator_within_quotes_leaves_no_doubt_though_each_row_ends_in_one() {
    let server = serve_texts(format!("{HEADER}quest_name,1,,\"a, b\"\n").replace('\n', ",\n"));
    assert_eq!(quest_name(&server, "fr", 1), "a, b");
}

#[test]
fn where_the_readings_differ_the_error_names_both_flags_and_each_gives_its_own() {
    let enclosed = |cell: &str| {
        format!("{HEADER}\"quest_name\",1,\\N,\"{cell}\"\n\"quest_name\",2,\"\",\"\"\n")
    };
    let tabs = |cell| with_cell(TAB_HEADER, cell);
    let swallowing = "kind\tref_id\tlang\ttext\tsource\n\
                      quest_name\t2\t\tb\t\"x\nquest_name\t1\t\ta\ty\"\n";
    for (file, from_mariadb, from_spreadsheet) in [
        (enclosed("un\\\ndeux"), "un\ndeux", Some("un\\\ndeux")),
        (enclosed("C:\\\\jeu"), "C:\\jeu", Some("C:\\\\jeu")),
        (enclosed("a \\\"b\\\""), "a \"b\"", None),
        (with_cell(HEADER, "a\\, b"), "a, b", None),
        (with_cell(HEADER, "C:\\new"), "C:\new", Some("C:\\new")),
        (with_cell(HEADER, "\"Halt!\""), "\"Halt!\"", Some("Halt!")),
        (with_cell(HEADER, "\"NULL\""), "\"NULL\"", Some("NULL")),
        (with_cell(&HEADER.replace(',', ";"), "a\r"), "a\r", Some("a")),
        (tabs("\"a\"\\nb\\tc\\0"), "\"a\"\nb\tc\0", None),
        (tabs("a\\\nb\\\tc"), "a\nb\tc", None),
        (tabs("\\\\N"), "\\N", Some("\\\\N")),
        (tabs("\"Halt!\""), "\"Halt!\"", Some("Halt!")),
        (tabs("\"Halt!\" he cried"), "\"Halt!\" he cried", None),
        (tabs("\"Open"), "\"Open", Some("Open\nquest_name\t2\t\tshut")),
        (tabs("a\r"), "a\r", Some("a")),
        (tabs("\"Halt!\"").replacen('\n', "\r\n", 1), "\"Halt!\"", Some("Halt!")),
        (swallowing.into(), "a", Some("")),
    ] {
        let scratch = Scratch::new();
        let path = scratch.write("texts", &file);
        let error = refused(&["--texts", &path]);
        for part in ["texts: line ", "`--texts-from mariadb`", "`--texts-from spreadsheet`"] {
            assert!(error.contains(part), "{file:?}: {error}");
        }
        let from = |origin| ["--texts", &path, "--texts-from", origin];
        let served = |origin| quest_name(&Server::start(&from(origin)), "fr", 1);
        assert_eq!(served("mariadb"), from_mariadb, "{file:?}");
        match from_spreadsheet {
            Some(text) => assert_eq!(served("spreadsheet"), text, "{file:?}"),
            None => assert!(refused(&from("spreadsheet")).contains("add `--texts-from mariadb`")),
        }
    }
}

#[test]
fn a_file_with_no_header_loads_only_as_mariadbs() {
    let scratch = Scratch::new();
    let path = scratch.write("texts", "quest_name\t1\t\tun\\\ndeux\tmanual\n");
    assert_refused("--texts", &path, "line 1: there is no header above this row; add `--texts");
    let flags = ["--texts", &path, "--texts-from", "mariadb"];
    assert_eq!(quest_name(&Server::start(&flags), "fr", 1), "un\ndeux");

    scratch.write("texts", "quest_name\t1\t\tOar\tmanual\t2024\n");
    assert!(refused(&flags).contains("but the first has 6; use the query export-texts.sql"));
    scratch.write("texts", "\"quest_name\",1,\"\",\"Oar\"\n\"quest_name\",2,\"\",\"cut sh");
    assert!(refused(&flags).contains("line 2: a quoted cell does not end"));
}

#[test]
fn mariadbs_rows_must_end_alike() {
    let (scratch, file) = (Scratch::new(), with_cell(TAB_HEADER, "a") + "npc_name\t1\t\tb\r\n");
    let path = scratch.write("texts", file.replacen('\n', "\r\n", 1));
    let error = refused(&["--texts", &path, "--texts-from", "mariadb"]);
    assert!(error.contains("line 2: some rows end in LF and others in CRLF"), "{error}");
}

#[test]
fn the_addon_bench_takes_texts_from_too() {
    let scratch = Scratch::new();
    let texts = scratch.write("texts", with_cell(TAB_HEADER, "\"Halt!\""));
    let script = scratch.write("empty.lua", "");
    let run = |flags: &[&str]| archext().args(["addon", &script]).args(flags).output().unwrap();
    assert!(!run(&["--texts", &texts]).status.success());
    assert!(run(&["--texts", &texts, "--texts-from", "MariaDB"]).status.success());
    assert_eq!(run(&["--texts-from", "mariadb"]).status.code(), Some(2));
}

#[test]
fn null_is_a_missing_text_unless_the_export_says_otherwise() {
    for null in ["NULL", "\\N"] {
        let rows = format!("quest_name,1,,a\nquest_name,1,en,Oar\nquest_name,1,fr,{null}\n");
        for separator in [",", "\t"] {
            let server = serve_texts(format!("{HEADER}{rows}").replace(',', separator));
            assert_eq!(quest_name(&server, "fr", 1), "Oar");
            assert!(only_warning(server).contains("1 text(s) are NULL"));
        }
    }
    let rows = "kind,ref_id,lang,text,is_null\nquest_name,1,,NULL,0\nquest_name,2,,NULL,1\n";
    let server = serve_texts(rows);
    assert_eq!([1, 2].map(|id| quest_name(&server, "fr", id)), ["NULL", ""]);
}

#[test]
fn another_kind_of_file_is_named_with_what_to_give_instead() {
    let zip = |name: &str| [&b"PK\x03\x04"[..], &[0; 26], name.as_bytes()].concat();
    let insert = "insert into t (id, kind, ref_id, lang, text, source) values\n(1, 'a', 2);";
    for (content, name, remedy) in [
        (zip("xl/workbook.xml"), "an Excel workbook (.xlsx)", "as CSV"),
        (zip("docProps/app.xml xl/workbook.xml"), "an Excel workbook (.xlsx)", "as CSV"),
        (zip("mimetypeapplication/vnd.oasis.opendocument.spreadsheet"), "a .ods file", "CSV"),
        (zip("texts.csv"), "an archive (.zip)", "texts that it holds"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".into(), "an Excel workbook (.xls)", "as CSV"),
        (b"\x1F\x8B\x08\0".into(), "an archive (.gz)", "texts that it holds"),
        (b"-- MariaDB dump\n\n/*!40101 SET NAMES latin1 */;\n\xE9".into(), "SQL", "export-texts"),
        (insert.into(), "SQL", "export-texts"),
        (include_bytes!("../export-texts.sql").into(), "SQL", "export-texts"),
        ("\u{FEFF}[\n {\"kind\": \"npc_name\"}]".into(), "JSON", "export-texts"),
        ("<?xml version=\"1.0\"?>".into(), "XML", "export-texts"),
        ("+------+\n| kind |\n".into(), "a table as MariaDB draws it", "export-texts"),
    ] {
        let error = refused(&["--texts", &Scratch::new().write("texts", content)]);
        assert!(error.contains(&format!("this is {name}")) && error.contains(remedy), "{error}");
    }
    for title in ["[draft]", "BMW's quests"] {
        let lookalike = format!("{title}\n{HEADER}quest_name,1,,\"Key:\ninsert into it\"\n");
        assert_eq!(quest_name(&serve_texts(lookalike), "fr", 1), "Key:\ninsert into it");
    }
}

#[test]
fn a_wrong_export_gives_its_name_line_and_cause() {
    let csv = |rows: &str| format!("{HEADER}{rows}").into_bytes();
    for (content, expected) in [
        (vec![], "the file is empty"),
        ("Texts".into(), "line 1: the header lacks `kind`"),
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
        (b"k\0i\0n\0d\0".into(), "line 1: there is a NUL character"),
        (csv("npc_name,1,,\"a, b\nnpc_name,2,,b\n"), "line 2: a quoted cell"),
        (csv("npc_name,1,,\"a, b\nnpc_name,2,,\"b\"\n"), "line 2: a quoted cell"),
        (format!("npc_name,1,,a\n{HEADER}").into(), "line 1: there is no header above"),
        ("kind, ref_id, lang, text\nnpc_name, 1, , \"a\"".into(), "line 2: a space stands"),
        (csv("npc_name,1,,a, b"), "line 2: this row has 5 cell(s) and not 4"),
        (csv("npc_name,1,,a\nb"), "line 3: this row has 1 cell(s) and not 4"),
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
    let warning = only_warning(server);
    assert!(warning.contains("2 row(s) of an unknown kind, such as \"emote\", \"mount\""));
}

#[test]
fn texts_that_cannot_take_effect_give_a_warning() {
    let long = format!("quest_name,1,,{}", "a".repeat(65_536));
    for (rows, expected) in [
        ("", "texts.csv: there is no text"),
        ("quest_name,1,fr,Rame\nquest_name,1,,", "they come with the query export-texts.sql"),
        ("quest_name,1,,Oar\nquest_name,1,fr-FR,Rame", "does not offer, such as fr-FR;"),
        (&long, "will be cut to 65535 bytes, such as quest_name 1"),
    ] {
        let warning = only_warning(serve_texts(format!("{HEADER}{rows}")));
        assert!(warning.contains(expected), "{warning}");
    }
}

#[test]
fn what_the_fallback_reaches_gives_no_warning() {
    let scratch = Scratch::new();
    let rows = ["", "en", "pt", "pt-BR", "de"].map(|code| format!("npc_name,1,{code},<Guard>\n"));
    let texts = scratch.write("texts.csv", HEADER.to_owned() + &rows.concat());
    scratch.write("npc-titles-pt.json", r#"{"_note": "", "Titles": {"Guard": "Guarda"}}"#);
    let languages = ["--languages", "pt-BR", "--language", "de"];
    for files in [&["--texts", &texts, "--titles", scratch.path()][..], &[]] {
        assert_eq!(warnings(Server::start(&[files, &languages].concat())), [""; 0]);
    }
}

#[test]
fn titles_that_cannot_take_effect_give_a_warning() {
    let good = r#"{"titles": {"Guard": "Garde"}}"#;
    for (name, json, expected) in [
        ("npc-titles-fr-FR.json", good, "until fr-FR is added to `--languages`"),
        ("npc_titles_fr.json", good, "is not named npc-titles-<language>.json"),
        ("npc-titles-fr.json.txt", good, "is not named npc-titles-<language>.json"),
        ("npc-titles-fr.json", "{}", "changes no original name"),
        ("npc-titles-fr.json", &good.replace("Guard", "<Guard>"), "changes no original name"),
        ("npc-titles-fr.json", &good.replace("}}", "}, \"suffix\": {}}"), "such as \"suffix\""),
    ] {
        let scratch = Scratch::new();
        scratch.write("npc-titles-de.json", good);
        scratch.write(name, json);
        let warning = only_warning(Server::start(&["--titles", scratch.path()]));
        assert!(warning.contains(name) && warning.contains(expected), "{warning}");
    }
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
    scratch.write("npc-titles-pt-BR.json", r#"{"Guard": "Guarda"}"#);
    assert_refused("--titles", scratch.path(), "npc-titles-pt-BR.json: there is no section");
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
