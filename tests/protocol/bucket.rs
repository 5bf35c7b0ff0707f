//! The server's token bucket, on a clock that does whatever a test likes.

use std::sync::Arc;

use archext::server::{Event, Output, PlainConnection, Presence, Roster, Session, World};
use archext::{Rate, Role, Time};

use crate::sim::{addon_send, hello, ms, p, server_config, RADIUS};

struct Sender {
    plain: PlainConnection,
    roster: Roster<()>,
}

impl Sender {
    fn new(role: Role, burst: u16, per_second: u16) -> Self {
        let mut config = server_config();
        config.limits.rate = Rate { burst, per_second };
        let (mut plain, mut roster) =
            (PlainConnection::new(Arc::new(config), role), Roster::new(RADIUS));
        plain.handle_packet(Time::ZERO, hello("addon-msg/1", "").to_packet());
        plain.session_mut().enter_world();
        roster.enter(p("Alix"), Presence::Connected((), plain.session().grant())).unwrap();
        Self { plain, roster }
    }

    fn passes_after(&mut self, now: Time, meanwhile: fn(&mut Session)) -> bool {
        self.plain.handle_packet(now, addon_send("Demo", 2, b"", b"").to_packet());
        while let Some(output) = self.plain.poll_output() {
            if let Output::Event(Event::Relay(request)) = output {
                meanwhile(self.plain.session_mut());
                let alix = self.roster.find(&p("Alix")).unwrap();
                return self
                    .plain
                    .session_mut()
                    .relay(request, &self.roster, alix, |_| ())
                    .is_some();
            }
        }
        false
    }

    /// Takes every token that there is.
    fn tokens(&mut self, now: Time) -> usize {
        (0..70_000).take_while(|_| self.passes_after(now, |_| ())).count()
    }
}

fn sender(burst: u16, per_second: u16) -> Sender {
    Sender::new(Role::World, burst, per_second)
}

#[test]
fn the_bucket_starts_full_and_refills_up_to_its_burst() {
    let mut sender = sender(20, 10);
    assert_eq!([0, 99, 100, 1100, 60_000].map(|now| sender.tokens(ms(now))), [20, 0, 1, 10, 20]);
}

#[test]
fn a_clock_that_steps_back_earns_nothing() {
    let mut sender = sender(20, 10);
    assert_eq!([10_000, 9000, 10_000, 10_100].map(|now| sender.tokens(ms(now))), [20, 0, 0, 1]);
}

#[test]
fn a_step_back_of_over_a_second_earns_nothing_and_costs_nothing() {
    let mut sender = sender(20, 10);
    assert_eq!([3_600_000, 0, 100, 1100].map(|now| sender.tokens(ms(now))), [20, 0, 1, 10]);
}

#[test]
fn a_year_at_the_highest_rate_gives_exactly_one_burst() {
    let mut sender = sender(20, u16::MAX);
    assert_eq!([0, 365 * 86_400_000, u64::MAX].map(|now| sender.tokens(ms(now))), [20; 3]);
}

#[test]
fn no_fraction_is_lost() {
    for (per_second, expected) in [(10, 100), (3, 30)] {
        let mut sender = sender(20, per_second);
        sender.tokens(Time::ZERO);
        assert_eq!((1..=10_000).map(|now| sender.tokens(ms(now))).sum::<usize>(), expected);
    }
}

#[test]
fn a_burst_of_0_passes_nothing_and_a_rate_of_0_never_refills() {
    assert_eq!(sender(0, 10).tokens(ms(60_000)), 0);
    let mut sender = sender(3, 0);
    assert_eq!([0, 60_000].map(|now| sender.tokens(ms(now))), [3, 0]);
}

#[test]
fn a_request_that_outlives_its_character_is_not_relayed() {
    assert!(!sender(20, 10).passes_after(Time::ZERO, Session::leave_world));
    assert!(!sender(20, 10).passes_after(Time::ZERO, |session| {
        session.leave_world();
        session.enter_world();
    }));
}

#[test]
fn a_login_session_cannot_be_put_in_the_world() {
    assert_eq!(Sender::new(Role::Login, 20, 10).tokens(Time::ZERO), 0);
}
