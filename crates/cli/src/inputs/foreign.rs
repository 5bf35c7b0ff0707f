//! Names the files that people give as `--texts` and that are no table of text.

use anyhow::{bail, Result};

use super::EXPORT;

/// How much of a file's start is looked at.
const HEAD: usize = 16 * 1024;

const SAVE_AS_CSV: &str = "save the sheet as CSV in UTF-8";
const UNPACK: &str = "give the CSV or tab-separated file that it holds";

const BINARY: [(&[u8], &str, &str); 7] = [
    (b"\xD0\xCF\x11\xE0", "an Excel workbook (.xls) or another Office file", SAVE_AS_CSV),
    (b"%PDF-", "a PDF document", SAVE_AS_CSV),
    (b"SQLite format 3\0", "an SQLite database", "export its table as CSV"),
    (b"\x1F\x8B", "a gzip archive", UNPACK),
    (b"7z\xBC\xAF", "a 7-Zip archive", UNPACK),
    (b"Rar!\x1A", "a RAR archive", UNPACK),
    (b"PK\x03\x04", "a zip archive", UNPACK),
];

const SQL: [&str; 6] =
    ["/*!", "/*m!", "create table ", "insert into ", "replace into ", "set names "];

pub(super) fn refuse(bytes: &[u8]) -> Result<()> {
    let head = &bytes[..bytes.len().min(HEAD)];
    let holds = |part: &str| memchr::memmem::find(head, part.as_bytes()).is_some();
    if head.starts_with(b"PK\x03\x04") {
        if holds("xl/") || holds("[Content_Types].xml") {
            bail!("this is an Excel workbook (.xlsx) or another Office file; {SAVE_AS_CSV}");
        }
        if holds("opendocument") {
            bail!("this is an OpenDocument file, such as an .ods; {SAVE_AS_CSV}");
        }
    }
    if let Some((_, name, remedy)) = BINARY.iter().find(|(magic, ..)| head.starts_with(magic)) {
        bail!("this is {name}; {remedy}");
    }

    let head = encoding_rs::UTF_8.decode(head).0.trim_start().to_ascii_lowercase();
    // Below a header, a text may say anything.
    let header = head.lines().position(|line| line.contains("ref_id"));
    let mut top = head.lines().take(header.map_or(usize::MAX, |line| line + 1));
    if top.any(|line| SQL.iter().any(|start| line.starts_with(start))) {
        bail!("this is SQL, such as a dump; load a dump into MariaDB, and then use {EXPORT}");
    }
    let starts_with = |starts: &[&str]| starts.iter().any(|start| head.starts_with(start));
    let is_json = head.starts_with(['[', '{'])
        && head[1..].trim_start().starts_with(['{', '"', '[', ']', '}']);
    let name = if is_json {
        "JSON"
    } else if starts_with(&["<?xml", "<!doctype", "<html", "<table"]) {
        "XML or HTML"
    } else if starts_with(&["+---", "*************************** 1. row"]) {
        "a table as MariaDB draws it on a screen"
    } else {
        return Ok(());
    };
    bail!("this is {name}; give CSV or tab-separated text, such as that of {EXPORT}")
}
