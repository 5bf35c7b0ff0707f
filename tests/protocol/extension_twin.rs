//! A twin of `language` (§6), declared as a host would. It must say what the real one says.

use std::sync::Arc;

use archext::client::{Cause, Event};
use archext::extension::{Capability, Field, Operation, Record};
use archext::server::Call;
use archext::text::{self, Catalogue};
use archext::wire::texts;
use archext::{Bytes, Language, Rate, ResultCode, TextKind};

use crate::extension_pair::{layers, serving, Pair};
use crate::sim::{p, wishing};

// The real one has fields 16 and 17 of the greetings, so there the twin needs its own.
const WISH: Field<Bytes> = Field::reserved(22, "wish");
const APPLIED: Field<Bytes> = Field::reserved(23, "applied");
const OFFERED: Field<Bytes> = Field::reserved(24, "offered");
const SET: Operation = Operation::request(9, "SET", 10).rate(Rate { burst: 20, per_second: 2 });
const ACK: Operation = Operation::push(10, "ACK");
const ASK: Operation = Operation::request(11, "ASK", 12).rate(Rate { burst: 500, per_second: 150 });
const OFFER: &str = "en;fr;de;pt-BR;zh-CN";

fn twin(wish: &'static str) -> Capability {
    Capability::new("twin", 1)
        .in_hello(WISH, move || wish.into())
        .in_hello_ack(APPLIED, |hello| bytes(choose(&hello.get(WISH))))
        .in_hello_ack(OFFERED, |_| OFFER.into())
        .operation(SET)
        .operation(ACK)
        .operation(ASK)
}

fn bytes(text: impl ToString) -> Bytes {
    text.to_string().into()
}

fn choose(wish: &[u8]) -> Language {
    let wish = Language::from_bytes(wish).unwrap_or(p("fr"));
    let is_offered = |wish: &Language| OFFER.split(';').any(|code| code == wish.as_str());
    [wish, wish.base()].into_iter().find(is_offered).unwrap_or(p("fr"))
}

fn acknowledgement(applied: Language) -> Record {
    Record::new().with(Field::LANGUAGE, bytes(applied)).with(Field::LANGUAGES, OFFER.into())
}

/// The twin's whole server.
fn serve(call: Call, applied: &mut Language, catalogue: &Catalogue) {
    let record = call.record().clone();
    if call.operation() == SET {
        *applied = choose(&record.get(Field::LANGUAGE));
        return call.answer(acknowledgement(*applied)).unwrap();
    }
    let (name, ids) = (record.get(Field::TEXT_KIND), record.get(Field::TEXT_IDS));
    let kind = TextKind::ALL.iter().find(|kind| name == kind.as_str());
    let (Some(&kind), Some(ids)) = (kind, texts::decode_ids(&ids)) else {
        return call.refuse(ResultCode::INVALID_REQUEST).unwrap();
    };
    let found = texts::encode(ids.map(|id| (id, text::resolve(catalogue, *applied, kind, id))));
    let answer =
        Record::new().with(Field::LANGUAGE, bytes(applied)).with(Field::TEXTS, found.into());
    call.answer(answer).unwrap();
}

/// An event of either capability, in the terms of the twin's packets.
fn said(event: Event) -> (bool, Result<Record, Cause>) {
    match event {
        Event::LanguageChanged { id, language, languages } => {
            let offer = languages.iter().map(Language::as_str).collect::<Vec<_>>().join(";");
            (id.is_some(), Ok(acknowledgement(language).with(Field::LANGUAGES, offer.into())))
        }
        Event::Texts(reply) => {
            let found = texts::encode(reply.texts).into();
            (
                true,
                Ok(Record::new()
                    .with(Field::LANGUAGE, bytes(reply.language))
                    .with(Field::TEXTS, found)),
            )
        }
        Event::Answered { record, .. } => (true, Ok(record)),
        Event::Pushed { record, .. } => (false, Ok(record)),
        Event::Failed(failure) => (true, Err(failure.cause)),
        other => panic!("{other:?}"),
    }
}

fn assert_twins(pair: &mut Pair) {
    let [real, twin] = pair.events().try_into().unwrap();
    assert_eq!(said(real), said(twin));
}

#[test]
fn the_language_capability_can_be_expressed_from_outside() {
    let mut catalogue = Catalogue::new();
    for (language, text) in [("fr", "Rame"), ("de", "Ruder"), ("en", "Oar")] {
        catalogue.insert(TextKind::ItemName, 1, Some(p(language)), text).unwrap();
    }
    let catalogue = Arc::new(catalogue);
    for layer in layers() {
        let (mut server, mut client) = (serving([twin("")]), wishing("DE-at"));
        server.texts = catalogue.clone();
        client.declare(twin("DE-at")).unwrap();
        let mut pair = Pair::new(layer, server.clone(), client);
        let agreement = pair.client().agreement().unwrap();
        let mut applied = agreement.language.unwrap();
        assert_eq!(["de", OFFER], [APPLIED, OFFERED].map(|field| agreement.fields.get(field)));
        assert_eq!(applied, p("de"));

        for wish in ["pt-BR", "en-GB", "it"] {
            pair.client().set_language(Some(p(wish)));
            pair.client().request(SET, Record::new().with(Field::LANGUAGE, wish.into())).unwrap();
            serve(pair.call(), &mut applied, &catalogue);
            assert_twins(&mut pair);

            for kind in [TextKind::ItemName, TextKind::Own("unknown")] {
                let asked = Record::new().with(Field::TEXT_KIND, bytes(kind));
                let asked = asked.with(Field::TEXT_IDS, texts::encode_ids(&[1, 2]).into());
                pair.client().request_texts(kind, &[1, 2]).unwrap();
                pair.client().request(ASK, asked).unwrap();
                serve(pair.call(), &mut applied, &catalogue);
                assert_twins(&mut pair);
            }
        }

        server.default_language = p("en");
        pair.reconfigure(server);
        pair.status().push(ACK, acknowledgement(p("en"))).unwrap();
        assert_twins(&mut pair);

        // An acknowledgement that comes too late for its request still names the language.
        pair.client().request(SET, Record::new()).unwrap();
        let late = pair.call();
        pair.wait(11_000);
        serve(late, &mut applied, &catalogue);
        let outcomes: Vec<_> = pair.events().into_iter().map(said).collect();
        assert_eq!(outcomes, [(true, Err(Cause::NoAnswer)), (false, Ok(acknowledgement(p("fr"))))]);
    }
}
