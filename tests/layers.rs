//! Imports follow the layers in one direction.

use std::fs;
use std::path::Path;

/// Each layer's folder in `src/`, and the layers that its code may name.
const LAYERS: &[(&str, &[&str])] = &[
    ("values", &[]),
    ("wire", &[]),
    ("link", &["wire"]),
    ("text", &[]),
    ("client", &["wire", "link"]),
    ("server", &["wire", "link", "text"]),
    ("hub", &["wire", "link", "server"]),
    ("addon", &["wire", "client"]),
];

/// The code of every file below `path`, without its comments and re-exports.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let source = fs::read_to_string(path).unwrap();
    source
        .split_inclusive('\n')
        .filter(|line| !["//", "pub use"].iter().any(|start| line.trim_start().starts_with(start)))
        .collect()
}

#[test]
fn no_layer_names_one_that_is_built_on_it() {
    for &(layer, allowed) in LAYERS {
        let code = code(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
        for &(other, _) in LAYERS {
            let forbidden = other != layer && other != "values" && !allowed.contains(&other);
            assert!(!(forbidden && code.contains(&format!("{other}::"))), "{layer} uses {other}");
        }
    }
}
