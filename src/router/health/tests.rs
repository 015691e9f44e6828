use std::collections::BTreeMap;

use super::*;
use crate::clock;
use crate::providers::Cause;

const DOWN: Finding = Finding::Failed(Cause::Unavailable);

fn at(seconds: i64) -> Timestamp {
    clock::from_millis(seconds * 1000)
}

fn observe(health: &mut Health, request: &str, now: Timestamp, findings: &[(&str, Finding)]) {
    let findings = findings
        .iter()
        .map(|(model, finding)| (model.to_string(), *finding))
        .collect();
    health.observe(&Observation {
        request: request.into(),
        key_print: "old".into(),
        began: now,
        at: now,
        findings,
    });
}

/// One request that tries each model, with the outcome given.
fn request(health: &mut Health, second: i64, outcomes: &[(&str, Finding)]) {
    let id = crate::store::unique_id();
    for (model, _) in outcomes {
        observe(health, &id, at(second), &[(model, Finding::Begun)]);
    }
    observe(health, &id, at(second), outcomes);
}

fn of_model(health: &Health, model: &str, now: Timestamp) -> Option<Block> {
    health.models.get(model)?.block(now)
}

fn opened() -> Health {
    let mut health = Health::default();
    for _ in 0..5 {
        assert_eq!(of_model(&health, "m", at(0)), None);
        request(&mut health, 0, &[("m", DOWN)]);
    }
    health
}

fn rate_limited(hint: Option<u64>) -> Finding {
    Finding::Failed(Cause::RateLimited {
        wait: hint.map(Duration::from_secs),
    })
}

#[test]
fn a_routine_call_leaves_a_provider_that_is_well_as_it_is() {
    let quota = crate::providers::Quota {
        unit: None,
        limit: None,
        remaining: 1,
        reset_at: None,
    };
    let course = [
        Finding::Begun,
        Finding::Answering,
        Finding::Answered,
        Finding::Abandoned,
    ];
    for finding in course.into_iter().chain([DOWN, Finding::Quota(quota, None)]) {
        let findings = vec![("m".to_owned(), finding)];
        let observation = Observation {
            request: "r".into(),
            key_print: "".into(),
            began: at(0),
            at: at(0),
            findings,
        };
        let is_news = changed(&Health::default(), |health| health.observe(&observation)).is_some();
        assert_eq!(observation.is_routine(), !is_news, "{finding:?}");
    }
}

#[test]
fn five_failed_requests_shut_the_model_but_not_its_provider() {
    let health = opened();
    assert_eq!(
        of_model(&health, "m", at(0)),
        Some(Block {
            state: BlockState::Open,
            until: at(30)
        })
    );
    assert_eq!(health.block("", at(0)), None);
}

#[test]
fn a_provider_is_shut_for_no_connection_or_for_several_models_failing_in_several_requests() {
    let several = [("a", DOWN), ("b", DOWN), ("c", DOWN), ("d", DOWN), ("e", DOWN)];
    let with_a_good_one = [("a", DOWN), ("b", DOWN), ("c", DOWN), ("good", Finding::Answering)];
    let unreachable = [("a", Finding::Failed(Cause::Unreachable))];
    for (outcomes, requests, is_shut) in [
        (&several[..], 1, false),
        (&several, 5, true),
        (&with_a_good_one, 20, false),
        (&unreachable, 5, true),
    ] {
        let mut health = Health::default();
        (0..requests).for_each(|_| request(&mut health, 0, outcomes));
        assert_eq!(
            health.block("", at(0)).is_some(),
            is_shut,
            "{requests} times {outcomes:?}"
        );
    }
}

#[test]
fn quick_failures_among_slow_answers_open_nothing_at_any_rate() {
    for calls_a_second in [1, 50, 5000] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut timeline = BTreeMap::new();
        for call in 0..20_000 {
            let began = call * 1000 / calls_a_second;
            let (wait, outcome) = if random.u8(..10) == 0 {
                (5, DOWN)
            } else {
                (3000, Finding::Answered)
            };
            timeline.insert((began, call), Finding::Begun);
            timeline.insert((began + wait, call), outcome);
        }
        let mut health = Health::default();
        for ((millis, call), finding) in timeline {
            let now = clock::from_millis(millis);
            observe(&mut health, &call.to_string(), now, &[("m", finding)]);
            assert_eq!(
                of_model(&health, "m", now),
                None,
                "call {call} at {calls_a_second} a second"
            );
        }
    }
}

#[test]
fn each_failed_probe_doubles_the_wait_up_to_ten_minutes() {
    let mut health = opened();
    let mut now = 0;
    for wait in [30, 60, 120, 240, 480, 600, 600] {
        assert_eq!(
            of_model(&health, "m", at(now)),
            Some(Block {
                state: BlockState::Open,
                until: at(now + wait)
            })
        );
        assert!(!health.admit("m", "early", at(now + 99), at(now + wait - 1)));
        now += wait;
        assert!(health.admit("m", "probe", at(now + 9), at(now)));
        assert!(!health.admit("m", "second", at(now + 9), at(now)));
        observe(&mut health, "probe", at(now), &[("m", DOWN)]);
    }
}

#[test]
fn only_its_probe_closes_a_breaker() {
    let mut health = opened();
    observe(&mut health, "late", at(1), &[("m", Finding::Answered)]);
    assert!(of_model(&health, "m", at(1)).is_some());
    assert!(health.admit("m", "dead", at(40), at(30)));
    assert!(health.admit("m", "probe", at(50), at(40)));
    observe(&mut health, "probe", at(41), &[("m", Finding::Answering)]);
    assert_eq!((of_model(&health, "m", at(41)), health.failures), (None, 0));
}

#[test]
fn cooldowns_grow_across_requests_and_never_shorten() {
    let mut health = Health::default();
    for (now, hint, until) in [
        (0, None, 2),
        (1, None, 2),
        (2, None, 6),
        (6, Some(20), 26),
        (7, Some(1), 26),
    ] {
        request(&mut health, now, &[("m", rate_limited(hint))]);
        request(&mut health, now, &[("m", Finding::Answered)]);
        assert_eq!(of_model(&health, "m", at(now)).unwrap().until, at(until));
    }
}

#[test]
fn hinted_rate_limits_do_not_lengthen_the_next_wait() {
    let mut health = Health::default();
    (0..10).for_each(|_| request(&mut health, 0, &[("m", rate_limited(Some(1)))]));
    request(&mut health, 1, &[("m", rate_limited(None))]);
    assert_eq!(of_model(&health, "m", at(1)).unwrap().until, at(3));
}

#[test]
fn a_lockout_ends_with_its_key() {
    let mut health = Health::default();
    request(&mut health, 0, &[("m", Finding::Failed(Cause::BadKey))]);
    assert_eq!(health.block("old", at(899)).unwrap().state, BlockState::Locked);
    assert_eq!(health.block("old", at(900)), None);
    assert_eq!(health.block("new", at(1)), None);
}

#[test]
fn a_flood_of_bad_requests_changes_the_record_once_and_blocks_nobody() {
    let mut health = Health::default();
    request(&mut health, 0, &[("m", Finding::Failed(Cause::Invalid))]);
    let after_one = health.clone();
    (1..10).for_each(|second| request(&mut health, second, &[("m", Finding::Failed(Cause::TooLarge))]));
    assert_eq!(health, after_one);
    assert_eq!((of_model(&health, "m", at(9)), health.failures), (None, 0));
}

fn time_out(health: &mut Health, began: i64) {
    let findings = vec![("m".into(), Finding::Failed(Cause::TimedOut))];
    let request = crate::store::unique_id();
    health.observe(&Observation {
        request,
        key_print: "old".into(),
        began: at(began),
        at: at(began + 60),
        findings,
    });
}

#[test]
fn timeouts_count_only_from_calls_that_began_after_the_first() {
    let mut health = Health::default();
    (0..20).for_each(|began| time_out(&mut health, began));
    assert_eq!((of_model(&health, "m", at(80)), health.failures), (None, 1));
    (60..64).for_each(|began| time_out(&mut health, began));
    assert!(of_model(&health, "m", at(124)).is_some());
}

#[test]
fn a_model_is_left_alone_after_so_many_failures_and_its_provider_is_not() {
    for (cause, requests) in [(Cause::WrongUrl, 5), (Cause::Empty, 10), (Cause::Intercepted, 10)] {
        let mut health = Health::default();
        for _ in 0..requests {
            assert_eq!(of_model(&health, "m", at(0)), None, "{cause:?}");
            request(&mut health, 0, &[("m", Finding::Failed(cause))]);
        }
        assert_eq!(of_model(&health, "m", at(0)).unwrap().until, at(30), "{cause:?}");
        assert_eq!(health.block("", at(0)), None, "{cause:?}");
    }
}

#[test]
fn a_probe_reopens_its_provider_only_for_the_providers_own_fault() {
    for (outcome, reopens) in [(Finding::Failed(Cause::Unreachable), true), (DOWN, false)] {
        let mut health = Health::default();
        (0..5).for_each(|_| request(&mut health, 0, &[("a", DOWN), ("b", DOWN), ("c", DOWN)]));
        assert!(health.admit("a", "probe", at(40), at(30)));
        observe(&mut health, "probe", at(31), &[("a", outcome)]);
        assert_eq!(health.block("", at(31)).is_some(), reopens, "{outcome:?}");
    }
}
