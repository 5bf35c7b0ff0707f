//! §6: which text a player gets.

use std::borrow::Cow;
use std::collections::BTreeMap;

use archext::text::{resolve, Catalogue, TextSource, Titles};
use archext::{Language, TextKind};

use crate::sim::p;

fn section(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    entries.iter().map(|&(original, translated)| (original.into(), translated.into())).collect()
}

fn titles(ferryman: &str) -> Titles {
    Titles {
        titles: section(&[("Ferryman", ferryman), ("Blank", ""), ("Guide", "Guide")]),
        names: section(&[
            ("Old Well", "Vieux puits"),
            ("<Ferryman>Charon", "Le nocher"),
            ("Oasis", "Oasis"),
        ]),
        suffixes: section(&[("North Gate", "Porte nord"), ("Port", "Port")]),
    }
}

#[test]
fn each_step_of_the_chain_wins_over_those_after_it() {
    let mut texts = Catalogue::new();
    let seen = |texts: &Catalogue| resolve(texts, p("fr-CA"), TextKind::NpcName, 1).into_owned();
    let add = |texts: &mut Catalogue, language: Option<&str>, text| {
        texts.insert(TextKind::NpcName, 1, language.map(p), text).unwrap();
    };
    add(&mut texts, Some("de"), "German");
    assert_eq!(seen(&texts), "");
    add(&mut texts, None, "<Ferryman>Eloi");
    assert_eq!(seen(&texts), "<Ferryman>Eloi");
    add(&mut texts, Some("en"), "English");
    assert_eq!(seen(&texts), "English");
    texts.set_titles(p("fr"), titles("Passeur"));
    assert_eq!(seen(&texts), "<Passeur> Eloi");
    texts.set_titles(p("fr-CA"), titles("Traversier"));
    assert_eq!(seen(&texts), "<Traversier> Eloi");
    assert_eq!(texts.set_titles(p("fr-CA"), Titles::default()), Some(titles("Traversier")));
    assert_eq!(seen(&texts), "<Passeur> Eloi");
    add(&mut texts, Some("fr"), "French");
    assert_eq!(seen(&texts), "French");
    add(&mut texts, Some("fr-CA"), "Canadian");
    assert_eq!(seen(&texts), "Canadian");
}

fn titled(kind: TextKind, original: &str) -> String {
    let mut texts = Catalogue::new();
    texts.set_titles(p("fr"), titles("Passeur"));
    texts.insert(kind, 1, None, original).unwrap();
    texts.insert(kind, 1, Some(p("en")), "English").unwrap();
    resolve(&texts, p("fr"), kind, 1).into_owned()
}

#[test]
fn titles_translate_a_whole_name_or_its_parts() {
    let cases = [
        ("Old Well", "Vieux puits"),
        ("<Ferryman>Charon", "Le nocher"),
        ("<Ferryman>Eloi", "<Passeur> Eloi"),
        ("<Ferryman>   North Gate ", "<Passeur> Porte nord"),
        ("<Guard> North Gate", "<Guard> Porte nord"),
        ("<Ferryman>", "<Passeur>"),
        ("<Guide> North Gate", "<Guide> Porte nord"),
    ];
    for (original, expected) in cases {
        assert_eq!(titled(TextKind::NpcName, original), expected);
    }
}

#[test]
fn if_titles_find_nothing_the_chain_goes_on_to_english() {
    for original in [
        "<Guard> Eloi",
        "<ferryman> Eloi",
        "old well",
        "North Gate",
        "<Ferryman",
        "A <Ferryman>",
        "<Blank> Eloi",
        "<Guide> Eloi",
        "<Guide>Port",
        "Oasis",
    ] {
        assert_eq!(titled(TextKind::NpcName, original), "English", "{original}");
    }
}

#[test]
fn titles_apply_to_npcs_and_monsters_only() {
    let translated: Vec<_> =
        TextKind::ALL.iter().filter(|&&kind| titled(kind, "Old Well") != "English").collect();
    assert_eq!(translated, [&TextKind::NpcName, &TextKind::MonsterName]);
}

#[test]
fn an_empty_row_in_a_hosts_own_tables_counts_as_missing() {
    struct Blank;
    impl TextSource for Blank {
        fn translation(&self, _: TextKind, _: u32, _: Language) -> Option<Cow<'_, str>> {
            Some("".into())
        }
        fn original(&self, _: TextKind, id: u32) -> Option<Cow<'_, str>> {
            Some(format!("Npc {id}").into())
        }
    }
    assert_eq!(resolve(&Blank, p("fr"), TextKind::NpcName, 4), "Npc 4");
}

#[test]
fn a_catalogue_refuses_two_different_texts_for_one_key() {
    let mut texts = Catalogue::new();
    let mut add = |text| texts.insert(TextKind::ItemName, 1, Some(p("fr")), text).is_ok();
    assert_eq!(["", "Rame", "Rame", "", "Aviron"].map(&mut add), [true, true, true, true, false]);
    assert_eq!(resolve(&texts, p("fr"), TextKind::ItemName, 1), "Rame");
    assert_eq!(resolve(&texts, p("fr"), TextKind::ItemDesc, 1), "");
}
