//! The feature `files`: NPC titles and `tables.toml`, from strings.

#![cfg(feature = "files")]

use archext::text::Titles;
use archext::Fingerprint;

#[test]
fn each_section_of_the_titles_is_read_and_other_keys_are_not() {
    let json = r#"{"_note": [1, {"titles": 2}], "titles": {"Smith": "Forgeron"},
        "names": {"Dry Ford": "Gu\u00e9 sec"}, "suffixes": {"Quay": "Quai"}}"#;
    let section = |original: &str, text: &str| [(original.into(), text.into())].into();
    let expected = Titles {
        titles: section("Smith", "Forgeron"),
        names: section("Dry Ford", "Gué sec"),
        suffixes: section("Quay", "Quai"),
    };
    assert_eq!(Titles::from_json(json), Ok(expected.clone()));

    let from_windows = format!("\u{FEFF}{json}\n").replace('\n', "\r\n").replace("names", "Names");
    assert_eq!(Titles::from_json(&from_windows), Ok(expected));
}

#[test]
fn every_section_is_optional() {
    assert_eq!(Titles::from_json("{}"), Ok(Titles::default()));
}

#[test]
fn titles_outside_every_section_are_an_error() {
    for json in [r#"{"Guard": "Garde"}"#, r#"{"titres": {"Guard": "Garde"}}"#] {
        let error = Titles::from_json(json).unwrap_err();
        assert_eq!(error.line(), None);
        assert!(error.to_string().starts_with("there is no section"), "{error}");
    }
}

#[test]
fn a_key_may_be_repeated_only_with_the_same_translation() {
    assert!(Titles::from_json(r#"{"names": {"a": "b", "a": "b"}}"#).is_ok());
    let error = Titles::from_json("{\"names\": {\"a\": \"b\"},\n\"names\": {\"a\": \"c\"}}");
    assert_eq!(error.unwrap_err().to_string(), "line 2: \"a\" has two translations");
}

#[test]
fn malformed_titles_give_their_line_and_cause() {
    for (json, line, cause) in [
        ("", 1, "EOF"),
        ("[]", 1, "expected an object with `titles`"),
        ("{\n\"titles\": [\"a\"]}", 2, "expected an object that gives"),
        ("{\"titles\": {\n\n\"a\": 1}}", 3, "expected a string"),
        ("{\"titles\": {},\n}", 2, "trailing comma"),
        ("// a comment\n{}", 1, "not plain JSON"),
        ("{}\n{}", 2, "trailing characters"),
    ] {
        let error = Titles::from_json(json).unwrap_err();
        assert_eq!(error.line(), Some(line), "{json}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn the_fingerprint_is_the_top_level_one_however_the_file_was_saved() {
    let toml = "# exported\nfingerprint = \"sha256:0A\" # all\n[items]\nfingerprint = \"other\"\n";
    for toml in [toml, &toml.replace('\n', "\r\n"), &format!("\u{FEFF}{toml}")] {
        assert_eq!(Fingerprint::from_tables_toml(toml).unwrap().as_str(), "sha256:0A");
    }
}

#[test]
fn a_missing_or_invalid_fingerprint_gives_its_line_and_cause() {
    for (toml, line, cause) in [
        ("", None, "no top-level `fingerprint`"),
        ("[items]\nfingerprint = \"a\"", None, "no top-level `fingerprint`"),
        ("\nfingerprint = 7", Some(2), "must be a string"),
        ("\r\n\r\nfingerprint = \"a b\"", Some(3), "no space"),
        ("fingerprint = \"a\"\nfingerprint = \"b\"", Some(2), "duplicate"),
        ("fingerprint = \"a", Some(1), "string"),
    ] {
        let error = Fingerprint::from_tables_toml(toml).unwrap_err();
        assert_eq!(error.line(), line, "{toml}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn deep_nesting_is_no_crash() {
    let nested = "[".repeat(100_000);
    assert!(Titles::from_json(&format!("{{\"_note\": {nested}")).is_err());
    assert!(Fingerprint::from_tables_toml(&format!("a = {nested}")).is_err());
}
