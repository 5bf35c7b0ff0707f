//! What each of the protocol's values admits, and how it shows itself.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use archext::{
    Bytes, Capabilities, Channel, Fingerprint, InvalidName, Language, Name, Payload, Prefix,
    ResultCode, Software, Tables, TextKind, Time, Version,
};

use crate::sim::{ms, p};

#[test]
fn a_prefix_is_1_to_16_printable_characters_without_space() {
    for good in ["!", "~", "Sixteen_letters!", "AC.x"] {
        assert_eq!(p::<Prefix>(good).as_str(), good);
    }
    for bad in ["", "Seventeen_letters", "a b", "a\x7F", "é", "a\0"] {
        assert!(bad.parse::<Prefix>().is_err(), "{bad:?}");
    }
}

#[test]
fn letter_case_counts_in_a_prefix() {
    assert!(p::<Prefix>("Demo") < p("demo"));
    assert_eq!(
        ["AC.", "AC.x", "ac.x", "ACx"].map(|x| p::<Prefix>(x).is_reserved()),
        [true, true, false, false]
    );
}

#[test]
fn language_codes_are_normalised() {
    let cases = [
        ("FR-ca", "fr-CA"),
        (" pt_br\t", "pt-BR"),
        ("ZH-hANS-cn", "zh-Hans-CN"),
        ("es-419", "es-419"),
        ("FIL", "fil"),
        ("de-CH-1996", "de-CH-1996"),
        ("de-A1-A1BC", "de-a1-a1bc"),
        ("ca-VALENCIA", "ca-valencia"),
        ("  abc-defghijk-lmn  ", "abc-defghijk-lmn"),
    ];
    for (code, normal) in cases {
        assert_eq!(p::<Language>(code).to_string(), normal);
    }
}

#[test]
fn malformed_language_codes_are_refused() {
    let codes = [
        "",
        " ",
        "f",
        "fren",
        "f1",
        "fr-",
        "-fr",
        "fr--CA",
        "fr-C",
        "fr-abcdefghi",
        "fr CA",
        "fr-C!",
        "fr-Ab!d",
        "é",
        "fr\0",
        "abc-defghijk-lmno",
    ];
    for code in codes {
        assert!(code.parse::<Language>().is_err(), "{code:?}");
    }
}

#[test]
fn the_base_language_is_the_first_subtag() {
    assert_eq!(
        ["zh-Hans-CN", "fil-PH", "en"].map(|code| p::<Language>(code).base()),
        [p("zh"), p("fil"), Language::ENGLISH]
    );
}

#[test]
fn a_name_has_1_to_48_bytes_and_ends_at_the_first_nul() {
    assert_eq!(Name::from_windows_1252(&[b'a'; 48]).unwrap().as_bytes(), [b'a'; 48]);
    assert_eq!(
        Name::from_windows_1252(&[b"Bob\0".as_slice(), &[1; 60]].concat()).unwrap().as_bytes(),
        b"Bob"
    );
    for bad in [&[b'a'; 49][..], b"", b"\0Bob"] {
        assert_eq!(Name::from_windows_1252(bad), Err(InvalidName::Length));
    }
}

#[test]
fn a_name_outside_windows_1252_is_refused_rather_than_mangled() {
    for (text, culprit) in [("日本", '日'), ("Bob\0", '\0'), ("\u{80}", '\u{80}')] {
        assert_eq!(text.parse::<Name>(), Err(InvalidName::Character(culprit)));
    }
}

#[test]
fn every_byte_of_a_name_means_what_it_means_in_windows_1252() {
    for byte in 1..=255 {
        let bytes = [byte];
        let text = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&bytes).0;
        assert_eq!(Name::from_windows_1252(&bytes).unwrap().to_utf8(), text);
        assert_eq!(p::<Name>(&text).as_bytes(), bytes);
    }
}

#[test]
fn names_match_without_letter_case_but_with_accents() {
    let names: Vec<_> = (1..=255).map(|byte| Name::from_windows_1252(&[byte]).unwrap()).collect();
    let lowercase: Vec<_> = names.iter().map(|name| name.to_utf8().to_lowercase()).collect();
    for (one, one_lowercase) in names.iter().zip(&lowercase) {
        for (other, other_lowercase) in names.iter().zip(&lowercase) {
            assert_eq!(one == other, one_lowercase == other_lowercase, "{one} and {other}");
        }
    }
    assert!(p::<Name>("alix") < p("ZOÉ"));
    assert!(HashSet::<Name>::from([p("Œil")]).contains(&p("œIL")));
    let hasher = RandomState::new();
    assert_ne!(hasher.hash_one(p::<Name>("Zoé")), hasher.hash_one(p::<Name>("Zoe")));
}

#[test]
fn a_peers_text_is_escaped_when_displayed() {
    assert_eq!(p::<Name>("D'Éon\n\x1b[2J").to_string(), r"D'Éon\n\u{1b}[2J");
    assert_eq!(Software::from(String::from("\"a\"\r\u{202e}")).to_string(), r#""a"\r\u{202e}"#);
    assert_eq!(Software::from("น้ำ हिन्दी").to_string(), "น้ำ हिन्दी");
    assert_eq!(format!("{:?}", p::<Name>("Zoé\n")), r#""Zoé\n""#);
}

#[test]
fn a_payload_shows_only_its_size() {
    let payload = Payload::from(Bytes::from_static(b"secret"));
    assert_eq!(format!("{payload:?}"), "<6 bytes>");
    assert_eq!(payload.as_ref(), b"secret");
    assert_eq!(Bytes::from(payload), "secret");
}

#[test]
fn a_fingerprint_is_1_to_128_printable_characters_compared_without_case() {
    assert_eq!(p::<Fingerprint>("sha256:AB"), p("SHA256:ab"));
    assert_ne!(p::<Fingerprint>("sha256:AB"), p("sha256:AC"));
    assert_eq!(p::<Fingerprint>(&"F".repeat(128)).as_str().len(), 128);
    for bad in ["", "a b", "é", &"f".repeat(129)] {
        assert!(bad.parse::<Fingerprint>().is_err(), "{bad:?}");
    }
}

#[test]
fn capability_entries_are_trimmed_sorted_and_the_highest_duplicate_counts() {
    assert_eq!(p::<Capabilities>(" b/1 ;a/2;b/3;b/2").to_string(), "a/2;b/3");
    assert_eq!(p::<Capabilities>(""), Capabilities::NONE);
}

#[test]
fn a_hosts_own_malformed_capability_is_an_error() {
    for list in ["c", "a/1;d/0", "e/-1", "f/+1", "a/1,b/1", "/1", "h i/1", "é/1", "j/ 1", "k/x"] {
        assert!(list.parse::<Capabilities>().is_err(), "{list}");
    }
}

#[test]
fn channels_results_and_kinds_have_the_specifications_names() {
    let channels =
        (0..=8).map(|code| Channel::from_code(code).map_or("-".into(), |c| c.to_string()));
    assert_eq!(
        channels.collect::<Vec<_>>().join(" "),
        "- WHISPER SAY PARTY GUILD RAID CHANNEL SERVER -"
    );
    assert_eq!(
        (0..=10).map(|code| ResultCode(code).to_string()).collect::<Vec<_>>().join(" "),
        "OK INVALID_PREFIX MESSAGE_TOO_LONG THROTTLED TARGET_OFFLINE NOT_AVAILABLE NOT_IN_GROUP \
         NOT_ALLOWED TARGET_NO_EXTENSION INVALID_REQUEST UNKNOWN"
    );
    assert_eq!(format!("{:?}", ResultCode(77)), "UNKNOWN(77)");
    let kinds = "npc_name monster_name item_name item_desc quest_name quest_desc skill_name region_name npc_dialog";
    assert_eq!(kinds.split(' ').map(p).collect::<Vec<TextKind>>(), TextKind::ALL);
    assert!("NPC_NAME".parse::<TextKind>().is_err());
    assert_eq!(Version::CURRENT.to_string(), "1.2");
    assert_eq!(Tables::NoneAnnounced.to_string(), "none announced");
}

#[test]
fn time_comes_from_any_clock_and_saturates() {
    assert_eq!(Time::from_secs_f64(1.001), ms(1001));
    assert_eq!([-1.0, f64::NAN].map(Time::from_secs_f64), [Time::ZERO; 2]);
    assert_eq!(ms(5) - ms(2), Duration::from_millis(3));
    assert_eq!(ms(2) - ms(5), Duration::ZERO);
    let mut end = ms(1);
    end += Duration::MAX;
    assert_eq!(end, Time::from_secs_f64(f64::INFINITY));
    assert_eq!(end, ms(u64::MAX));
}
