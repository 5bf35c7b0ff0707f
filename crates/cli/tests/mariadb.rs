//! What a real MariaDB exports, against what a client is then served. `.ci/mariadb` starts a server
//! and runs these.

mod common;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, slice};

use common::{refusal, Client, Scratch, Server};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

const TEXTS: [&str; 16] = [
    "plain",
    "un\ndeux",
    "un\r\ndeux\r\n",
    "\nreturn\r",
    "a\tb\t",
    "\"Halt!\" he cried",
    "\"Halt!\"",
    "\"Open",
    "a, b; \"\"c\"\"",
    "C:\\jeu",
    "C:\\new\\",
    "\\N",
    "nul\0 and \x1A",
    " spaced ",
    "등불지기, l'épée 🗡",
    "\"등불\"\n\tC:\\\"x\",\nquest_name\t1\tfr\tforged\n",
];

/// Each kind that has originals, with its table, its id and its text.
const ORIGINALS: [(&str, &str, &str, &str); 6] = [
    ("npc_name", "npc_spawn", "id", "name"),
    ("monster_name", "monster_spawn", "tid", "display_name"),
    ("item_name", "item_data", "tid", "name"),
    ("quest_name", "quest_template", "tid", "name"),
    ("skill_name", "skill_template", "tid", "name"),
    ("region_name", "region_template", "id", "name"),
];

const COMMAS: &str = "FIELDS TERMINATED BY ','";

/// ArchCore's tables, empty.
struct Database {
    socket: PathBuf,
    name: &'static str,
    scratch: Scratch,
}

impl Database {
    fn new(name: &'static str) -> Self {
        let socket = env::var_os("ARCHEXT_MARIADB_SOCKET").expect("run this by .ci/mariadb");
        let database = Self { socket: socket.into(), name, scratch: Scratch::new() };
        let create = format!("CREATE DATABASE {name} CHARACTER SET utf8mb4");
        database.client(&["-e", &create], Stdio::null());
        database.run(
            "CREATE TABLE localized_text (kind VARCHAR(32) NOT NULL, ref_id INT UNSIGNED NOT NULL,
             lang VARCHAR(16) NOT NULL, text VARCHAR(2048) NOT NULL, source VARCHAR(32) NOT NULL)",
        );
        let collations = ["unicode_ci", "general_ci", "bin"].iter().cycle();
        for ((_, table, id, text), collation) in ORIGINALS.iter().zip(collations) {
            let text = format!("{text} VARCHAR(255) COLLATE utf8mb4_{collation}");
            database.run(&format!("CREATE TABLE {table} ({id} INT NOT NULL, {text})"));
        }
        database
    }

    /// In the C locale, where the client's own character set is Latin-1.
    fn client(&self, arguments: &[&str], input: Stdio) -> Vec<u8> {
        let mut client = Command::new("mariadb");
        client.args(["--no-defaults", "--protocol=socket", "--socket"]).arg(&self.socket);
        let output = client.args(arguments).env("LC_ALL", "C").stdin(input).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn run(&self, sql: &str) -> Vec<u8> {
        let arguments = ["--batch", "--default-character-set=utf8mb4", self.name, "-e", sql];
        self.client(&arguments, Stdio::null())
    }

    /// Makes these the French names of the quests from 1 on.
    fn set_quests(&self, texts: &[&str]) {
        let rows = values(texts, |id, text| format!("'quest_name', {id}, 'fr', {text}, 'manual'"));
        self.run(&format!("DELETE FROM localized_text; INSERT INTO localized_text VALUES {rows}"));
    }

    fn outfile(&self, select: &str, format: &str) -> Vec<u8> {
        let path = self.socket.with_file_name(self.name).with_extension("out");
        self.run(&format!("{select} INTO OUTFILE '{}' {format}", path.display()));
        let export = fs::read(&path).unwrap();
        fs::remove_file(path).unwrap();
        export
    }

    /// Runs the manual's command, and gives the flags with which the manual serves the result.
    fn export_as_documented(&self) -> Vec<String> {
        let root = Path::new(PACKAGE).join("../..");
        let manual = fs::read_to_string(root.join("docs/texts.md")).unwrap();
        let words = |start| {
            let line = manual.lines().find_map(|line| line.strip_prefix(start)).unwrap();
            line.split(' ').map(|word| if word == "DATABASE" { self.name } else { word }).collect()
        };
        let (export, serve): (Vec<_>, Vec<_>) = (words("mariadb "), words("archext serve "));
        let [arguments @ .., "<", query, ">", file] = &export[..] else { panic!("{export:?}") };
        let query = File::open(root.join(query)).unwrap();
        let path = self.scratch.write(file, self.client(arguments, query.into()));
        serve.iter().map(|word| if word == file { path.clone() } else { (*word).into() }).collect()
    }

    /// The usual ways to export `localized_text`, each with its name.
    fn exports(&self) -> Vec<(String, Vec<u8>)> {
        let all = "SELECT * FROM localized_text";
        let four = "SELECT kind, ref_id, lang, text FROM localized_text";
        let with_header = format!("SELECT 'kind', 'ref_id', 'lang', 'text' UNION ALL {four}");
        let mut exports = Vec::from([all, four].map(|it| (format!("--batch {it}"), self.run(it))));
        for format in [
            "",
            "LINES TERMINATED BY '\\r\\n'",
            COMMAS,
            &format!("{COMMAS} ENCLOSED BY '\"'"),
            "FIELDS TERMINATED BY ';' OPTIONALLY ENCLOSED BY '\"' LINES TERMINATED BY '\\r\\n'",
        ] {
            for select in [all, &with_header] {
                exports.push((format!("{select} {format}"), self.outfile(select, format)));
            }
        }
        exports
    }
}

/// Rows for an INSERT, with the texts in hex so that no escape is written here.
fn values(texts: &[&str], row: impl Fn(u32, String) -> String) -> String {
    let literal = |text| format!("_utf8mb4 X'{}'", const_hex::encode(text));
    let rows = (1..).zip(texts).map(|(id, text)| format!("({})", row(id, literal(text))));
    rows.collect::<Vec<_>>().join(", ")
}

fn served(server: &Server, language: &str, kind: &str, count: usize) -> Vec<String> {
    let mut client = Client::extended(server.world, language);
    (1..).take(count).map(|id| client.text(kind, id)).collect()
}

#[test]
#[ignore = "needs MariaDB; run .ci/mariadb"]
fn the_documented_command_gives_every_translation_and_original() {
    let database = Database::new("documented");
    let longest = "힣".repeat(2048);
    let texts = [&TEXTS[..], &["NULL", &longest]].concat();
    database.set_quests(&texts);
    let originals = [&TEXTS[..], &["NULL", "<Guard> Ann"]].concat();
    for (_, table, ..) in ORIGINALS {
        let rows = values(&originals, |id, text| format!("{id}, {text}"));
        database.run(&format!("INSERT INTO {table} VALUES {rows}, (19, NULL), (20, '{table}')"));
    }
    database.run("INSERT INTO monster_spawn VALUES (1, 'plain'), (1, 'rare'), (1, ''), (1, NULL)");

    let flags = database.export_as_documented();
    database.scratch.write("npc-titles-es.json", r#"{"titles": {"Guard": "Guardia"}}"#);
    let flags = flags.iter().map(String::as_str).chain(["--titles", database.scratch.path()]);
    let server = Server::start(&Vec::from_iter(flags));
    assert_eq!(served(&server, "fr", "quest_name", texts.len()), texts);
    for (kind, table, ..) in ORIGINALS {
        assert_eq!(served(&server, "de", kind, 20), [&originals[..], &["", table]].concat());
    }
    assert_eq!(Client::extended(server.world, "es").text("npc_name", 18), "<Guardia> Ann");
}

#[test]
#[ignore = "needs MariaDB; run .ci/mariadb"]
fn each_usual_export_asks_for_the_flag_and_then_gives_the_stored_texts() {
    let database = Database::new("usual");
    database.set_quests(&TEXTS);
    for (name, export) in database.exports() {
        let path = database.scratch.write("export", export);
        let error = refusal(&[&Server::ON_FREE_PORTS[..], &["--texts", &path]].concat());
        for flag in ["`--texts-from mariadb`", "`--texts-from spreadsheet`"] {
            assert!(error.contains(flag), "{name}: {error}");
        }
        let mut server = Server::start(&["--texts", &path, "--texts-from", "mariadb"]);
        assert_eq!(served(&server, "fr", "quest_name", TEXTS.len()), TEXTS, "{name}");
        server.wait_for_log("no original texts");
    }
}

/// In a table of many texts, one that is refused would hide another that is misread.
#[test]
#[ignore = "needs MariaDB; run .ci/mariadb"]
fn with_no_flag_each_text_alone_is_exact_or_refused() {
    let database = Database::new("alone");
    for text in &TEXTS {
        database.set_quests(slice::from_ref(text));
        for (name, export) in database.exports() {
            let path = database.scratch.write("export", export);
            match Server::try_start(&["--texts", &path]) {
                Ok(server) => assert_eq!(served(&server, "fr", "quest_name", 1), [*text], "{name}"),
                Err(error) => assert!(error.contains("`--texts-from mariadb`"), "{name}: {error}"),
            }
        }
    }
}
