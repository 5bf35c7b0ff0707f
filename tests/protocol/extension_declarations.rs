//! What may be declared, and to whom it is granted.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use archext::client::{self, Event, SendError};
use archext::extension::InvalidMessage::UndeclaredOperation;
use archext::extension::{Capability, Field, InvalidDeclaration, Operation, Record};
use archext::server::{self, PushError};
use archext::{Capabilities, ResultCode, Role, Version};

use crate::extension_pair::*;
use crate::sim::Sim;

#[test]
fn a_declaration_that_clashes_is_refused_on_both_sides_and_changes_nothing() {
    use InvalidDeclaration as Invalid;
    let other = || Capability::new("other", 1);
    let with = |operation| other().operation(operation);
    let byte = |number| Field::<u8>::reserved(number, "x");
    let (ask, tell) = (Operation::request(20, "X", 21), Operation::notice(22, "X"));
    let names = ["", "a/b", "a;b", " a", "é", "notes", "language", "addon-msg", "client-tables"];
    let cases = [
        (Capability::new("other", 0), Invalid::Name),
        (with(Operation::notice(8, "X")), Invalid::Operation("X")),
        (with(Operation::request(20, "X", 4)), Invalid::Operation("X")),
        (with(Operation::request(20, "X", 20)), Invalid::Operation("X")),
        (with(Operation::notice(9, "X")), Invalid::Operation("X")),
        (with(Operation::push(10, "X")), Invalid::Operation("X")),
        (with(Operation::request(20, "X", 10)), Invalid::Operation("X")),
        (with(tell).operation(tell), Invalid::Operation("X")),
        (with(ask).operation(Operation::notice(21, "Y")), Invalid::Operation("Y")),
        (with(ask).operation(Operation::push(20, "Y")), Invalid::Operation("Y")),
        (other().field(byte(21)), Invalid::Field("x")),
        (other().field(byte(32)), Invalid::Field("x")),
        (other().field(byte(255)), Invalid::Field("x")),
        (other().field(byte(22)), Invalid::Field("x")),
        (other().field(byte(25)).field(Field::<u32>::reserved(25, "x")), Invalid::Field("x")),
        (other().in_hello(Field::LANGUAGE, Default::default), Invalid::Greeting("language")),
        (other().in_hello_ack(Field::MAX_PAYLOAD, |_| 1), Invalid::Greeting("max_payload")),
        (other().in_hello(byte(25), || 1).in_hello(byte(25), || 2), Invalid::Greeting("x")),
        (other().result(ResultCode::OK, "X"), Invalid::Result("X")),
        (other().result(ResultCode(9), "X"), Invalid::Result("X")),
        (other().result(EMPTY_SLOT, "X"), Invalid::Result("X")),
        (with(tell.since(2)), Invalid::Since("X")),
        (other().field(byte(25).since(2)), Invalid::Since("x")),
    ];
    let misnamed = names.map(|name| (Capability::new(name, 1), Invalid::Name));
    for (index, (capability, error)) in cases.into_iter().chain(misnamed).enumerate() {
        let (mut server, mut client) = (serving([notes(1)]), asking([notes(1)]));
        let before = client.clone();
        assert_eq!(server.declare(capability.clone()), Err(error), "{index} {capability:?}");
        assert_eq!(client.declare(capability), Err(error));
        assert_eq!((&client, &server.capabilities), (&before, &before.capabilities));
        assert_eq!(server.declare(with(ask)), Ok(()));
    }
}

#[test]
fn two_capabilities_may_share_a_field_and_a_result_code() {
    let other = Capability::new("saved-vars", 1).field(SLOT).result(EMPTY_SLOT, "EMPTY_SLOT");
    assert_eq!(
        asking([notes(2), other]).capabilities.to_string(),
        "addon-msg/1;client-tables/1;language/1;notes/2;saved-vars/1"
    );
}

#[test]
fn a_result_code_has_its_declared_name() {
    let names = [10, 3, 11].map(|code| notes(1).result_name(ResultCode(code)));
    assert_eq!(names, ["EMPTY_SLOT", "THROTTLED", "UNKNOWN"]);
}

#[test]
fn a_later_versions_operations_and_fields_travel_only_where_both_sides_have_it() {
    for (layer, (offered, asked)) in
        layers().flat_map(|layer| [(1, 2), (2, 1), (2, 2), (3, 2)].map(|both| (layer, both)))
    {
        let mut pair = Pair::new(layer, serving([notes(offered)]), asking([notes(asked)]));
        let (granted, status) = (offered.min(asked), pair.status());
        assert_eq!(status.own_version("notes"), Some(granted));
        assert_eq!(pair.client().agreement().unwrap().capabilities.version("notes"), Some(granted));

        // The colour lies before the note, and would hide it from version 1.
        let plain = slot(1).with(NOTE, "milk".into());
        let at = |version| if version > 1 { plain.clone().with(COLOUR, 7) } else { plain.clone() };
        pair.client().request(READ, at(asked)).unwrap();
        let call = pair.call();
        assert_eq!(call.record(), &at(granted));
        call.answer(at(offered)).unwrap();
        status.push(CHANGED, at(offered)).unwrap();
        let [Event::Answered { record: answer, .. }, Event::Pushed { record: push, .. }] =
            &pair.events()[..]
        else {
            panic!()
        };
        assert_eq!([answer, push], [&at(granted); 2]);

        let is_early = granted == 1;
        let refusal =
            if asked == 1 { UndeclaredOperation("PAINT").into() } else { SendError::NotGranted };
        assert_eq!(pair.client().request(PAINT, slot(1)).err(), is_early.then_some(refusal));
        assert_eq!(status.push(PAINTED, slot(1)).err(), is_early.then_some(PushError::NotGranted));
        assert_eq!([pair.calls().len(), pair.events().len()], [usize::from(!is_early); 2]);
    }
}

#[test]
fn nothing_goes_to_a_classic_or_plain_client_or_to_one_that_has_not_asked_yet() {
    let mut classic = asking([notes(2)]);
    classic.extensions = false;
    for layer in layers() {
        let plain = (client::Config::default(), UndeclaredOperation("READ").into());
        for (config, refusal) in [(classic.clone(), SendError::NotGranted), plain] {
            let mut pair = Pair::new(layer, serving([notes(2)]), config);
            assert_eq!(pair.status().own_version("notes"), None);
            assert_eq!(pair.status().push(CHANGED, slot(1)), Err(PushError::NotGranted));
            assert_eq!(pair.client().request(READ, slot(1)), Err(refusal));
            assert_eq!(pair.events(), []);
        }
        let mut pair = Pair::unconnected(layer, serving([notes(2)]), asking([notes(2)]));
        assert_eq!(pair.status().push(CHANGED, slot(1)), Err(PushError::NotGranted));
        assert_eq!(pair.client().request(READ, slot(1)), Err(SendError::NotGranted));
    }
}

#[test]
fn a_plain_server_grants_the_rest_and_is_sent_nothing_new() {
    for layer in layers() {
        let mut pair =
            Pair::unconnected(layer, serving([]), asking([notes(2).in_hello(SLOT, || 4)]));
        let ignored = |event| matches!(event, server::Event::Ignored(_));
        assert!(!pair.server_events().into_iter().any(ignored));
        let agreement = pair.client().agreement().unwrap();
        assert_eq!(
            (&agreement.capabilities, agreement.version),
            (&Capabilities::default(), Version::CURRENT)
        );
        assert_eq!(pair.client().request(READ, slot(1)), Err(SendError::NotGranted));
    }
}

#[test]
fn hello_and_its_answer_carry_the_fields_and_the_minor_version() {
    let greeting = || {
        let own = notes(1).in_hello(SLOT, || 21).in_hello(Field::PAYLOAD, || "hi".into());
        own.in_hello_ack(NOTE, |hello| (hello.get(SLOT) * 2).to_string().into())
    };
    for layer in layers() {
        let mut pair = Pair::unconnected(layer, serving([greeting()]), asking([greeting()]));
        let Some(server::Event::Negotiated(hello)) = pair.server_events().pop() else { panic!() };
        let said = (hello.version.minor, hello.fields.get(SLOT), hello.fields.get(Field::PAYLOAD));
        assert_eq!(said, (3, 21, "hi".into()));
        let ack = pair.client().agreement().unwrap();
        assert_eq!((ack.version.minor, ack.fields.get(NOTE)), (3, "42".into()));
    }
}

#[test]
fn a_field_of_hello_is_made_anew_for_each_connection_and_a_login_connection_has_it_too() {
    static CONNECTIONS: AtomicU16 = AtomicU16::new(1);
    let counting = || notes(1).in_hello(SLOT, || CONNECTIONS.fetch_add(1, Relaxed));
    let mut sim = Sim::with(|config| config.declare(counting()).unwrap());
    let login = sim.connect(Role::Login, asking([counting()]));
    sim.client(login).request(WRITE, Record::new()).unwrap();
    sim.settle();
    let world = sim.reconnect(login, Role::World);

    let [_, server::Event::Negotiated(first), server::Event::Call(_)] =
        &sim.server_events(login)[..]
    else {
        panic!()
    };
    let [_, server::Event::Negotiated(second)] = &sim.server_events(world)[..] else { panic!() };
    assert_eq!([first.fields.get(SLOT), second.fields.get(SLOT)], [1, 2]);
}

#[test]
fn a_later_versions_field_of_hello_ack_does_not_hide_another_capabilitys() {
    let other = || Capability::new("other", 1).in_hello_ack(NOTE, |_| "seen".into());
    let server = serving([notes(2).in_hello_ack(COLOUR, |_| 7), other()]);
    let mut pair = Pair::new(Layer::Plain, server, asking([notes(1), other()]));
    let agreement = pair.client().agreement().unwrap();
    assert_eq!(
        (agreement.capabilities.version("other"), agreement.fields.get(NOTE)),
        (Some(1), "seen".into())
    );
}

#[test]
fn a_capability_whose_field_of_hello_is_hidden_by_an_unknown_one_is_not_granted() {
    for (unknown_at, granted) in [(22, None), (31, Some(1))] {
        let known = || Capability::new("known", 1).in_hello(NOTE, || "seen".into());
        let unknown =
            Capability::new("unknown", 1).in_hello(Field::reserved(unknown_at, "x"), || 1u32);
        let mut pair = Pair::new(Layer::Plain, serving([known()]), asking([known(), unknown]));
        assert_eq!(pair.status().own_version("known"), granted);
        let agreed = &pair.client().agreement().unwrap().capabilities;
        assert_eq!((agreed.version("known"), agreed.version("addon-msg")), (granted, Some(1)));
    }
}
