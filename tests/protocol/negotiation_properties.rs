//! §4 for any two sets of capabilities.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use archext::extension::{Capability, Field, Operation, Record};
use archext::server::{self, Grant, Output};
use archext::wire::{Message, Packet};
use archext::{client, Capabilities, Role, Time};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::extension_pair::{asking, serving, Layer, Pair};
use crate::script::{negotiated_with, Ack, ACK};
use crate::sim::{server_config, Sim};

type Versions = BTreeMap<&'static str, u32>;

const NAMES: &[&str] =
    &["addon-msg", "language", "client-tables", "addon-data", "saved-vars", "Language"];

fn versions() -> impl Strategy<Value = Versions> {
    btree_map(select(NAMES), prop_oneof![4 => 1..4u32, 1 => 1..=u32::MAX], 0..8)
}

/// Entries that nobody here knows, or that are malformed.
fn noise() -> impl Strategy<Value = Vec<String>> {
    let malformed = (select(NAMES), r"|/|/0|/-1|/\+2|/1\.0|/ 1| /1|/1/1|/x|\x00/1")
        .prop_map(|(name, tail)| [name, &tail].concat());
    vec(prop_oneof![malformed, "x-[a-z]{1,6}/[0-9]", "[^;/]{0,8}"], 0..6)
}

fn entries(versions: &Versions) -> Vec<String> {
    versions.iter().map(|(name, version)| format!("{name}/{version}")).collect()
}

fn list(versions: &Versions) -> String {
    entries(versions).join(";")
}

/// A list, and the same with noise among its entries, in any order.
fn noisy() -> impl Strategy<Value = (String, String)> {
    (versions(), noise()).prop_flat_map(|(versions, noise)| {
        let shuffled = Just([entries(&versions), noise].concat()).prop_shuffle();
        (Just(list(&versions)), shuffled.prop_map(|entries| entries.join(" ; ")))
    })
}

fn server(offered: &Versions) -> server::PlainConnection {
    let mut config = server_config();
    config.capabilities = list(offered).as_str().parse().unwrap();
    server::PlainConnection::new(Arc::new(config), Role::World)
}

fn client(asked: &Versions) -> client::Config {
    let mut config = client::Config::default();
    config.capabilities = list(asked).as_str().parse().unwrap();
    config
}

fn answer(
    plain: &mut server::PlainConnection,
    (version_major, version_minor): (u16, u16),
    asked: &str,
    language: &[u8],
) -> Vec<Packet> {
    let hello = Message::Hello {
        version_major,
        version_minor,
        software: b"",
        capabilities: asked.as_bytes(),
        language,
    };
    plain.handle_packet(Time::ZERO, hello.to_packet());
    let reply =
        |output| if let Output::Reply(reply) = output { Some(reply.into_packet()) } else { None };
    iter::from_fn(|| plain.poll_output()).filter_map(reply).collect()
}

/// The capabilities of hosts. Each has a field of HELLO since version 1, and a notice, a push and a
/// field of HELLO_ACK for each of the versions 1 to 3.
const OWN: &[&str] = &["addon-data", "saved-vars"];

fn own_versions() -> impl Strategy<Value = Versions> {
    btree_map(select(OWN), prop_oneof![4 => 1..4u32, 1 => 1..=u32::MAX], 0..4)
}

fn index(name: &str) -> u8 {
    OWN.iter().position(|own| *own == name).unwrap() as u8
}

fn minor(name: &str) -> u16 {
    3 + u16::from(index(name))
}

fn in_hello(name: &str) -> Field<u32> {
    Field::reserved(22 + index(name), "in_hello")
}

/// What a version adds. A later one takes a lower field, which would hide the earlier ones.
fn added(name: &str, version: u32) -> (Operation, Operation, Field<u32>) {
    let offset = index(name) + 2 * (3 - version as u8);
    let (notice, push) =
        (Operation::notice(10 + offset, "TELL"), Operation::push(20 + offset, "PUSH"));
    (
        notice.since(version),
        push.since(version),
        Field::reserved(24 + offset, "in_ack").since(version),
    )
}

/// A host knows nothing of the versions after its own.
fn declarations(versions: &Versions) -> impl Iterator<Item = Capability> + '_ {
    versions.iter().map(|(&name, &version)| {
        let first = Capability::new(name, version).minor_version(minor(name));
        (1..=version.min(3)).fold(first.in_hello(in_hello(name), move || version), |own, since| {
            let (notice, push, field) = added(name, since);
            own.operation(notice)
                .operation(push)
                .in_hello_ack(field, move |hello| hello.get(in_hello(name)))
        })
    })
}

proptest! {
    #![proptest_config(crate::seeded::config("negotiation", 128))]

    #[test]
    fn both_sides_agree_on_the_intersection_at_the_highest_common_version(asked in versions(), offered in versions()) {
        let common: Vec<_> = asked.iter().filter_map(|(name, version)| Some((*name, *version.min(offered.get(name)?)))).collect();

        let mut sim = Sim::with(|config| config.capabilities = list(&offered).as_str().parse().unwrap());
        let id = sim.connect(Role::World, client(&asked));
        let Some(server::Event::Negotiated(granted)) = sim.server_events(id).pop() else { panic!("no agreement") };

        prop_assert_eq!(&granted.capabilities.iter().collect::<Vec<_>>(), &common);
        prop_assert_eq!(&sim.client(id).agreement().unwrap().capabilities, &granted.capabilities);
        let has = |wanted| common.iter().any(|(name, _)| *name == wanted);
        prop_assert_eq!((granted.grant.addon_messages(), granted.grant.language()), (has("addon-msg"), has("language")));
    }

    #[test]
    fn hosts_capabilities_carry_just_what_the_highest_common_version_has(asked in own_versions(), offered in own_versions()) {
        let mut pair = Pair::unconnected(Layer::Plain, serving(declarations(&offered)), asking(declarations(&asked)));
        let Some(server::Event::Negotiated(hello)) = pair.server_events().pop() else { panic!("no agreement") };
        let Some(client::Event::Negotiated(ack)) = pair.events().pop() else { panic!("no agreement") };
        prop_assert_eq!(&ack.capabilities, &hello.capabilities);
        prop_assert!(hello.grant.addon_messages() && hello.grant.language());
        prop_assert_eq!(hello.version.minor, asked.keys().map(|name| minor(name)).fold(2, u16::max));

        // The first one's field of HELLO hides the second's from a server that does not know it.
        let is_readable = !asked.contains_key(OWN[0]) || offered.contains_key(OWN[0]);
        let mut announced = 2;
        for &name in OWN {
            let granted = asked.get(name).min(offered.get(name)).copied().filter(|_| is_readable);
            prop_assert_eq!((pair.status().own_version(name), ack.capabilities.version(name)), (granted, granted));
            announced = granted.map_or(announced, |_| minor(name));
            for version in 1..=3 {
                let ((notice, push, field), exists) = (added(name, version), granted >= Some(version));
                prop_assert_eq!(ack.fields.get(field), if exists { asked[name] } else { 0 });
                prop_assert_eq!(pair.client().request(notice, Record::new()).is_ok(), exists);
                prop_assert_eq!(pair.status().push(push, Record::new()).is_ok(), exists);
                let told: Vec<_> = pair.calls().iter().map(server::Call::operation).collect();
                prop_assert_eq!(told, Vec::from_iter(exists.then_some(notice)));
                let pushed = client::Event::Pushed { operation: push, record: Record::new() };
                prop_assert_eq!(pair.events(), Vec::from_iter(exists.then_some(pushed)));
            }
        }
        prop_assert_eq!(ack.version.minor, announced);
    }

    #[test]
    fn another_major_version_is_granted_nothing_of_a_hosts_own(both in own_versions(), major in prop_oneof![Just(0), 2..=u16::MAX]) {
        let mut plain = server::PlainConnection::new(Arc::new(serving(declarations(&both))), Role::World);
        let ack = answer(&mut plain, (major, 2), &list(&both), b"");
        prop_assert_eq!(ack, answer(&mut server(&Versions::new()), (1, 2), "", b""));
        prop_assert!(OWN.iter().all(|name| plain.session().status().own_version(name).is_none()));
    }

    #[test]
    fn another_major_version_grants_nothing(both in versions(), major in prop_oneof![Just(0), 2..=u16::MAX], minor: u16) {
        let mut plain = server(&both);
        let ack = answer(&mut plain, (major, minor), &list(&both), b"de");
        let empty = matches!(Message::decode(&ack[0]), Ok(Message::HelloAck { capabilities: b"", language: b"", .. }));
        prop_assert!(empty);
        prop_assert_eq!(plain.session().grant(), Grant::NONE);

        let plain = negotiated_with(client(&both), Ack { major, capabilities: &list(&both), ..ACK });
        prop_assert_eq!(&plain.session().agreement().unwrap().capabilities, &Capabilities::NONE);
    }

    #[test]
    fn the_minor_version_changes_nothing(asked in versions(), offered in versions(), minor: u16) {
        let ack = |minor| answer(&mut server(&offered), (1, minor), &list(&asked), b"");
        prop_assert_eq!(ack(minor), ack(2));
    }

    #[test]
    fn unknown_or_malformed_entries_change_nothing((clean, noisy) in noisy(), own in versions()) {
        let ack = |asked| answer(&mut server(&own), (1, 2), asked, b"");
        prop_assert_eq!(ack(&noisy), ack(&clean));

        let kept = |capabilities| negotiated_with(client(&own), Ack { capabilities, ..ACK }).session().agreement().cloned();
        prop_assert_eq!(kept(&noisy), kept(&clean));
    }

    #[test]
    fn a_second_hello_changes_nothing(first in versions(), second in versions(), offered in versions(), majors in (0..3u16, 0..3u16)) {
        let mut plain = server(&offered);
        prop_assert_eq!(answer(&mut plain, (majors.0, 2), &list(&first), b"en").len(), 1);
        let before = (plain.session().grant(), plain.session().language());
        prop_assert_eq!(answer(&mut plain, (majors.1, 2), &list(&second), b"de"), []);
        prop_assert_eq!((plain.session().grant(), plain.session().language()), before);
    }
}
