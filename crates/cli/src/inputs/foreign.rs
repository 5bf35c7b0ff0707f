//! Names the files that people give as `--texts` and that are no table of text.

use anyhow::{bail, Result};
use memchr::memmem;

use super::EXPORT;

/// How much of a file's start is looked at.
const HEAD: usize = 16 * 1024;

const SQL: [&str; 6] =
    ["/*!", "/*m!", "create table ", "insert into ", "replace into ", "set names "];

pub(super) fn refuse(bytes: &[u8]) -> Result<()> {
    let head = &bytes[..bytes.len().min(HEAD)];
    refuse_binary(head)?;
    refuse_text(&encoding_rs::UTF_8.decode(head).0.trim_start().to_ascii_lowercase())
}

fn refuse_binary(head: &[u8]) -> Result<()> {
    // Some signatures are two letters, with which a title could start.
    let is_text = head.utf8_chunks().nth(1).is_none() && !head.contains(&0);
    let Some(kind) = infer::get(head).filter(|_| !is_text) else { return Ok(()) };
    // `infer` takes some workbooks for plain archives, and all old Office files for documents.
    let name = match kind.extension() {
        "zip" if memmem::find(head, b"xl/").is_some() => "an Excel workbook (.xlsx)".into(),
        "xlsx" => "an Excel workbook (.xlsx)".into(),
        "doc" => "an Excel workbook (.xls) or another Office file".into(),
        packed @ ("zip" | "gz" | "bz2" | "xz" | "zst" | "7z" | "rar" | "tar") => {
            bail!("this is an archive (.{packed}); give the table of texts that it holds")
        }
        other => format!("a .{other} file"),
    };
    bail!("this is {name}; save the table as CSV in UTF-8")
}

fn refuse_text(head: &str) -> Result<()> {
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
