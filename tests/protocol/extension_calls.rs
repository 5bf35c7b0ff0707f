//! Requests, notices and pushes of a host's own: their outcomes, their pace and their budgets.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::thread;

use archext::client::{self, Cause, Event, Request, SendError, To};
use archext::extension::{Field, InvalidMessage, Operation, Record};
use archext::server::{self, Call, PushError, Throttled};
use archext::{Ignored, Rate, ResultCode, Role, TextKind, Time};

use crate::extension_pair::*;
use crate::script::failures;
use crate::sim::{hello, p, Bell};

fn note(len: usize) -> Record {
    Record::new().with(NOTE, vec![b'x'; len].into())
}

fn refused(id: u32, operation: Operation, code: ResultCode) -> (u32, Option<Request>, Cause) {
    (id, Some(Request::Own(operation)), Cause::Refused(code))
}

fn slots(calls: &[Call]) -> Vec<u16> {
    calls.iter().map(|call| call.record().get(SLOT)).collect()
}

#[test]
fn a_request_shares_the_ids_and_is_answered_in_any_order() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        let message = pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
        let read = pair.client().request(READ, slot(1)).unwrap();
        let texts = pair.client().request_texts(TextKind::NpcName, &[1]).unwrap();
        let search = pair.client().request(SEARCH, slot(2)).unwrap();
        assert_eq!([message, read, texts, search].map(|id| id.get()), [1, 2, 3, 4]);
        pair.events();

        for call in pair.calls().into_iter().rev() {
            let echo = call.record().clone().with(Field::SENDER_CID, -5);
            call.answer(echo).unwrap();
        }
        pair.wait(60_000);
        let answer = |id, operation, number| Event::Answered {
            id,
            operation,
            record: slot(number).with(Field::SENDER_CID, -5),
        };
        assert_eq!(pair.events(), [answer(search, SEARCH, 2), answer(read, READ, 1)]);
    }
}

#[test]
fn each_way_to_settle_a_call_gives_one_outcome() {
    use InvalidMessage::{TooLong, UndeclaredField, UndeclaredResult, WrongFlow};
    type Settle = fn(Call) -> Result<(), InvalidMessage>;
    let dropped: Settle = |_| Ok(());
    let unavailable = Some(ResultCode::NOT_AVAILABLE);
    let cases: [(_, Settle, _, _); 10] = [
        (READ, |call| call.refuse(EMPTY_SLOT), None, Some(EMPTY_SLOT)),
        (WRITE, |call| call.refuse(ResultCode::NOT_ALLOWED), None, Some(ResultCode::NOT_ALLOWED)),
        (READ, dropped, None, unavailable),
        (WRITE, dropped, None, None),
        (WRITE, |call| call.answer(slot(1)), Some(WrongFlow("WRITE")), None),
        (READ, |call| call.refuse(ResultCode::OK), Some(UndeclaredResult(0)), unavailable),
        (WRITE, |call| call.refuse(ResultCode(11)), Some(UndeclaredResult(11)), unavailable),
        (
            READ,
            |call| call.answer(slot(1).with(Field::reserved(30, "x"), 1u8)),
            Some(UndeclaredField("x")),
            unavailable,
        ),
        (
            READ,
            |call| call.answer(Record::new().with(Field::reserved(1, "request_id"), 9u32)),
            Some(UndeclaredField("request_id")),
            unavailable,
        ),
        (
            READ,
            |call| call.answer(note(16 << 10)),
            Some(TooLong { len: 16_417, limit: 16 << 10 }),
            unavailable,
        ),
    ];
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        for (operation, settle, error, code) in cases {
            let id = pair.client().request(operation, slot(1)).unwrap().get();
            assert_eq!(settle(pair.call()).err(), error);
            pair.wait(60_000);
            assert_eq!(
                failures(pair.events()),
                Vec::from_iter(code.map(|code| refused(id, operation, code)))
            );
        }
    }
}

#[test]
fn a_hosts_mistake_is_an_error_at_the_call_and_uses_no_id() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        let (status, stray) = (pair.status(), slot(1).with(Field::reserved(22, "other"), 1u8));
        let mut request = |operation, record| pair.client().request(operation, record);
        assert_eq!(request(CHANGED, slot(1)), Err(InvalidMessage::WrongFlow("CHANGED").into()));
        let undeclared = request(Operation::notice(40, "X"), slot(1));
        assert_eq!(undeclared, Err(InvalidMessage::UndeclaredOperation("X").into()));
        assert_eq!(
            request(READ, stray.clone()),
            Err(InvalidMessage::UndeclaredField("other").into())
        );
        assert!(matches!(
            request(READ, note(16 << 10)),
            Err(SendError::Invalid(InvalidMessage::TooLong { .. }))
        ));
        assert_eq!(request(WRITE, slot(1)).unwrap().get(), 1);

        assert_eq!(status.push(READ, slot(1)), Err(InvalidMessage::WrongFlow("READ").into()));
        assert_eq!(
            status.push(CHANGED, stray),
            Err(InvalidMessage::UndeclaredField("other").into())
        );
        assert_eq!(pair.events(), []);
    }
}

#[test]
fn what_no_frame_could_carry_is_refused_whatever_the_capability_allows() {
    let is_too_long = |error| matches!(error, InvalidMessage::TooLong { len: 70_000.., .. });
    for layer in linked_layers() {
        let roomy = || [notes(1).max_len(usize::MAX)];
        let (mut server, mut client) = (serving(roomy()), asking(roomy()));
        (server.link.max_frame_to_client, client.link.max_frame_to_client) = (64 << 10, 64 << 10);
        let mut pair = Pair::new(layer, server, client);
        assert!(
            matches!(pair.client().request(READ, note(70_000)), Err(SendError::Invalid(error)) if is_too_long(error))
        );
        assert!(
            matches!(pair.status().push(CHANGED, note(70_000)), Err(PushError::Invalid(error)) if is_too_long(error))
        );
        pair.client().request(READ, note(65_000)).unwrap();
        assert!(pair.call().answer(note(70_000)).is_err_and(is_too_long));
        assert_eq!(failures(pair.events()), [refused(1, READ, ResultCode::NOT_AVAILABLE)]);
        assert_eq!((pair.client_end, pair.server_end), (None, None));
    }
}

#[test]
fn each_side_holds_the_other_to_its_own_max_len() {
    let (strict, lax) = (|| [notes(1).max_len(100)], || [notes(1)]);
    for layer in layers() {
        let mut pair = Pair::new(layer, serving(strict()), asking(lax()));
        pair.client().request(WRITE, note(67)).unwrap();
        pair.client().request(WRITE, note(68)).unwrap();
        assert_eq!(pair.call().record(), &note(67));
        assert_eq!(failures(pair.events()), [refused(2, WRITE, ResultCode::MESSAGE_TOO_LONG)]);

        let mut pair = Pair::new(layer, serving(lax()), asking(strict()));
        pair.status().push(CHANGED, note(100)).unwrap();
        assert_eq!(pair.events(), [Event::Ignored(Ignored::TooLong("CHANGED"))]);
    }
}

#[test]
fn a_request_times_out_as_a_text_request_does_and_its_late_outcome_is_ignored() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        for operation in [READ, SEARCH, WRITE] {
            pair.client().request(operation, slot(1)).unwrap();
        }
        let [read, search, _] = pair.calls().try_into().unwrap();
        pair.wait(9_990);
        assert_eq!(pair.events(), []);
        pair.wait(20);
        let unanswered = |id, operation| (id, Some(Request::Own(operation)), Cause::NoAnswer);
        assert_eq!(failures(pair.events()), [unanswered(1, READ), unanswered(2, SEARCH)]);

        read.answer(slot(1)).unwrap();
        search.refuse(EMPTY_SLOT).unwrap();
        assert_eq!(pair.events(), [1, 2].map(|id| Event::Ignored(Ignored::Unawaited(id))));
    }
}

#[test]
fn a_lost_connection_fails_once_whatever_was_unanswered_or_unsent() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        for operation in [WRITE].into_iter().chain([READ; 30]).chain([WRITE]) {
            pair.client().request(operation, slot(1)).unwrap();
        }
        let _unanswered = pair.calls();
        pair.disconnect();
        let lost = failures(pair.events());
        assert!(lost.iter().all(|&(.., cause)| cause == Cause::Disconnected));
        assert_eq!(lost.iter().map(|&(id, ..)| id).collect::<Vec<_>>(), Vec::from_iter(2..=32));
    }
}

#[test]
fn a_call_outlives_its_connection_harmlessly() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        pair.client().request(READ, slot(1)).unwrap();
        let call = pair.call();
        drop(pair);
        assert!(call.status().has_ended());
        assert_eq!(call.status().push(CHANGED, slot(1)), Err(PushError::NotGranted));
        assert_eq!(call.answer(slot(1)), Ok(()));
    }
}

#[test]
fn the_client_paces_itself_under_the_limit_and_keeps_the_order() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        for number in 0..100 {
            let operation = if number % 3 == 0 { PAINT } else { WRITE };
            pair.client().request(operation, slot(number)).unwrap();
        }
        let at_once = slots(&pair.calls());
        assert_eq!(at_once.len(), 15, "a burst of 20, less the margin for jitter");
        pair.wait(9_000);
        assert_eq!([at_once, slots(&pair.calls())].concat(), Vec::from_iter(0..100));
        assert_eq!(pair.events(), []);
    }
}

#[test]
fn a_full_queue_or_a_spent_rate_refuses_only_its_own_kind() {
    let mut pair = Pair::with_notes(Layer::Plain);
    let accepted = (0..1000).take_while(|_| pair.client().request(WRITE, slot(1)).is_ok());
    assert_eq!(accepted.count(), client::Config::default().message_queue);
    assert_eq!(pair.client().request(READ, slot(1)), Err(SendError::QueueFull));
    pair.client().request(SEARCH, slot(1)).unwrap();
    pair.client().send_message(p("Demo"), To::Say, b"").unwrap();

    let once = || [notes(1).rate(Rate { burst: 1, per_second: 0 })];
    let mut pair = Pair::new(Layer::Plain, serving(once()), asking(once()));
    pair.client().request(WRITE, slot(1)).unwrap();
    assert_eq!(pair.client().request(WRITE, slot(1)), Err(SendError::RateExhausted));
    pair.client().request(SEARCH, slot(2)).unwrap();
    assert_eq!(slots(&pair.calls()), [1, 2]);
}

#[test]
fn throttled_is_reported_and_slows_only_the_kind_that_earned_it() {
    for layer in layers() {
        let strict = notes(1).rate(Rate { burst: 1, per_second: 10 });
        let mut pair = Pair::new(layer, serving([strict]), asking([notes(1)]));
        pair.client().request(WRITE, slot(1)).unwrap();
        pair.client().request(READ, slot(2)).unwrap();
        let [server::Event::Call(_), server::Event::Abuse(abuse)] = &pair.server_events()[..]
        else {
            panic!()
        };
        assert_eq!(abuse.latest, Throttled::Own(READ));
        assert_eq!(failures(pair.events()), [refused(2, READ, ResultCode::THROTTLED)]);

        pair.client().request(WRITE, slot(3)).unwrap();
        pair.client().request(SEARCH, slot(4)).unwrap();
        pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
        assert!(matches!(pair.events()[..], [Event::Message(_)]));
        pair.client().request_texts(TextKind::NpcName, &[1]).unwrap();
        assert!(matches!(pair.events()[..], [Event::Texts(_)]));
        assert_eq!(slots(&pair.calls()), [4]);
        pair.wait(1_000);
        assert_eq!(slots(&pair.calls()), [3]);
    }
}

#[test]
fn a_throttled_addon_message_does_not_slow_the_hosts_requests() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        pair.set_server_rate(Rate { burst: 0, per_second: 0 });
        pair.client().send_message(p("Demo"), To::Say, b"").unwrap();
        assert_eq!(failures(pair.events())[0].2, Cause::Refused(ResultCode::THROTTLED));
        pair.client().request(WRITE, slot(1)).unwrap();
        assert_eq!(slots(&pair.calls()), [1]);
    }
}

#[test]
fn pushes_fill_half_of_the_budget_and_none_that_was_accepted_is_lost() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        let status = pair.status();
        let push = |number| status.push(CHANGED, note(10_000).with(SLOT, number));
        let accepted = (0..100).take_while(|&number| push(number).is_ok()).collect::<Vec<_>>();
        assert_eq!((accepted.len(), push(0)), (14, Err(PushError::Full)));

        let number = |event| match event {
            Event::Pushed { operation: CHANGED, record } => record.get(SLOT),
            other => panic!("{other:?}"),
        };
        assert_eq!(pair.events().into_iter().map(number).collect::<Vec<_>>(), accepted);
        assert_eq!(push(0), Ok(()));
    }
}

#[test]
fn unread_answers_pause_the_requests_until_they_are_read() {
    for layer in linked_layers() {
        let mut server = serving([notes(1)]);
        server.link.reply_budget = 1_000;
        let mut pair = Pair::new(layer, server, asking([notes(1)]));
        pair.client_reads = false;
        pair.client().request(READ, slot(1)).unwrap();
        pair.call().answer(note(2_000)).unwrap();
        pair.client().request(WRITE, slot(2)).unwrap();
        assert!(pair.calls().is_empty());
        pair.client_reads = true;
        pair.settle();
        assert!(matches!(pair.events()[..], [Event::Answered { .. }]));
        assert_eq!(slots(&pair.calls()), [2]);
    }
}

#[test]
fn other_threads_answer_and_push() {
    for layer in layers() {
        let mut pair = Pair::with_notes(layer);
        let ids = [1, 2, 3, 4].map(|number| pair.client().request(READ, slot(number)).unwrap());
        thread::scope(|scope| {
            for call in pair.calls() {
                scope.spawn(move || {
                    call.status().push(CHANGED, slot(0)).unwrap();
                    let echo = call.record().clone();
                    call.answer(echo).unwrap();
                });
            }
            pair.settle();
        });
        let events = pair.events();
        assert_eq!(events.len(), 8);
        for (id, number) in ids.into_iter().zip(1..) {
            assert!(events.contains(&Event::Answered {
                id,
                operation: READ,
                record: slot(number)
            }));
        }
    }
}

#[test]
fn a_push_wakes_the_task_that_writes() {
    let (config, bell) = (Arc::new(serving([notes(1)])), Arc::new(Bell::default()));
    let waker = Waker::from(Arc::clone(&bell));

    let mut plain = server::PlainConnection::new(config, Role::World);
    plain.handle_packet(Time::ZERO, hello("notes/1", "").to_packet());
    plain.set_waker(waker.clone());
    plain.session().status().push(CHANGED, slot(1)).unwrap();
    assert_eq!(bell.rings(), 1);

    let mut pair = Pair::with_notes(Layer::Halves);
    assert!(pair.writer().poll_ready(&mut Context::from_waker(&waker)).is_pending());
    pair.status().push(CHANGED, slot(1)).unwrap();
    assert_eq!(bell.rings(), 1);
}

#[test]
fn no_debug_shows_what_a_message_holds() {
    let secret = || slot(54_321).with(NOTE, "hunter2".into());
    let greeting = || [notes(1).in_hello(NOTE, || "hunter2".into()).in_hello_ack(SLOT, |_| 54_321)];
    for layer in layers() {
        let mut server = serving(greeting());
        server.own_channels = vec![archext::Channel::Server];
        let mut pair = Pair::unconnected(layer, server, asking(greeting()));
        pair.settle();
        pair.enter("Alix");
        pair.client().request(READ, secret()).unwrap();
        pair.client().send_message(p("Demo"), To::Server, b"hunter2").unwrap();
        let mut shown = format!("{pair:?}");
        pair.settle();
        shown += &format!("{pair:?}");
        pair.call().answer(secret()).unwrap();
        pair.status().push(CHANGED, secret()).unwrap();
        shown += &format!("{pair:?}");
        pair.settle();
        shown += &format!("{pair:?}");

        for kind in ["Negotiated", "Call", "ChannelMessage", "Answered", "Pushed", "\"note\""] {
            assert!(shown.contains(kind), "{kind}");
        }
        for content in ["hunter2", "104, 117, 110", "54321"] {
            assert!(!shown.contains(content), "{content}");
        }
    }
}
