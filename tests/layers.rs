//! Imports follow the layers in one direction.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each module in `src/`, and the others that its code may use.
const LAYERS: &[(&str, &[&str])] = &[
    ("values", &[]),
    ("wire", &["values"]),
    ("ignored", &["wire"]),
    ("link", &["values", "wire"]),
    ("text", &["values"]),
    ("files", &["values", "text"]),
    ("extension", &["values", "wire"]),
    ("client", &["values", "wire", "ignored", "link", "extension"]),
    ("server", &["values", "wire", "ignored", "link", "extension", "text"]),
    ("hub", &["values", "wire", "link", "server"]),
    ("addon", &["values", "wire", "client"]),
];

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The code of a module and of all below it, without its comments.
fn code(module: &Path) -> String {
    if module.is_dir() {
        return fs::read_dir(module).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(module.with_extension("rs")).unwrap();
    source.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The layers that `code` takes anything from, by their own path or through a re-export, which the
/// root has of several layers and `server` of `hub`.
fn layers_used_by(code: &str) -> BTreeSet<&'static str> {
    let offers = ["lib", "server/mod"].map(|module| self::code(&src().join(module))).concat();
    let is_reexport = |statement: &&str| statement.contains("pub use ");
    let offers_hub = |statement: &&str| statement.contains("pub use crate::hub::");
    let paths = code.split(';').filter(|statement| !offers_hub(statement)).flat_map(|statement| {
        let starts = ["crate::", "super::"].map(|start| statement.find(start));
        starts.into_iter().flatten().min().map(|start| &statement[start..])
    });
    let used: BTreeSet<_> = paths.flat_map(words).collect();
    let is_used = |layer: &&str| {
        let of_layer = |statement: &&str| words(statement).any(|word| word == *layer);
        let offered = offers.split(';').filter(is_reexport).filter(of_layer).flat_map(words);
        let types = offered.filter(|word| word.starts_with(char::is_uppercase));
        types.chain([*layer]).any(|name| used.contains(name))
    };
    LAYERS.iter().map(|&(layer, _)| layer).filter(is_used).collect()
}

#[test]
fn no_layer_uses_one_that_is_built_on_it() {
    for &(layer, allowed) in LAYERS {
        let mut used = layers_used_by(&code(&src().join(layer)));
        used.retain(|other| *other != layer && !allowed.contains(other));
        assert!(used.is_empty(), "{layer} uses {used:?}");
    }
}

#[test]
fn every_module_has_its_place_among_the_layers() {
    let paths = fs::read_dir(src()).unwrap().map(|entry| entry.unwrap().path());
    let modules = paths.filter(|path| path.extension().is_none_or(|extension| extension == "rs"));
    let names = modules.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    let known = LAYERS.iter().map(|&(layer, _)| layer).chain(["lib"]).map(String::from);
    assert_eq!(names.collect::<BTreeSet<_>>(), known.collect());
}

#[test]
fn a_use_is_found_however_it_is_written() {
    for (code, layer) in [
        ("use crate::link::Key;", "link"),
        ("pub use crate::link::Key;", "link"),
        ("use crate::{link as base};", "link"),
        ("use crate::{\n    Bytes,\n    WriteBuffer,\n};", "link"),
        ("fn skip(why: crate::Ignored) {}", "ignored"),
        ("use super::super::client::To;", "client"),
        ("use super::Roster;", "hub"),
    ] {
        assert_eq!(layers_used_by(code), [layer].into(), "{code}");
    }
}
