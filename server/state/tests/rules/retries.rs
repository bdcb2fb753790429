//! A retried call takes effect once.

use crate::harness::*;

fn key(id: u64) -> RetryKey {
    m!(RetryKey { client: b"client".to_vec(), id })
}

fn send(w: &mut World, key: RetryKey) -> Response {
    w.apply(w.command("@ann", Some(key), mail(["ann"], "once")))
}

fn code(response: Response) -> Option<ErrorCode> {
    response.error().map(Error::code)
}

#[test]
fn a_lost_reply_is_given_again_even_after_a_restart() {
    let mut w = World::new();
    let first = send(&mut w, key(1));
    assert_eq!(send(&mut w, key(1)), first);
    w.restart();
    w.wait(CLIENT_RETENTION_MS);
    assert_eq!(send(&mut w, key(1)), first);
    assert_eq!(w.inbox("@ann"), ["once"]);
}

#[test]
fn a_refusal_is_given_again_even_once_its_cause_has_gone() {
    let mut w = World::new();
    w.hold("a", "x");
    let call = w.command("b", Some(key(1)), reserve(["x"]));
    w.apply(call.clone());
    w.release("a");
    assert_eq!(code(w.apply(call)), Some(ErrorCode::Conflict));
}

#[test]
fn a_settled_call_that_arrives_late_is_never_made() {
    let mut w = World::new();
    send(&mut w, RetryKey { settled_below: 2, ..key(2) });
    assert_eq!(code(send(&mut w, key(1))), Some(ErrorCode::OutcomeUnknown));
    assert_eq!(w.inbox("@ann").len(), 1);
}

#[test]
fn an_old_call_of_a_forgotten_client_is_not_made_again() {
    let mut w = World::new();
    send(&mut w, key(1));
    w.wait(2 * CLIENT_RETENTION_MS);
    let old = RetryKey { age_ms: 2 * CLIENT_RETENTION_MS, ..key(1) };
    assert_eq!(code(send(&mut w, old.clone())), Some(ErrorCode::OutcomeUnknown));
    assert_eq!(code(send(&mut w, key(2))), None);
    assert_eq!(code(send(&mut w, old)), Some(ErrorCode::OutcomeUnknown));
}

#[test]
fn a_forgotten_client_leaves_nothing_on_the_disk() {
    let (mut keyed, mut plain) = (World::new(), World::new());
    send(&mut keyed, key(1));
    plain.ok("@ann", mail(["ann"], "once"));
    for w in [&mut keyed, &mut plain] {
        w.flush();
        w.wait(2 * CLIENT_RETENTION_MS);
        w.flush();
    }
    assert_eq!(*keyed.disk.bytes(), *plain.disk.bytes());
}

#[test]
fn an_idempotency_key_cannot_serve_two_requests() {
    let mut w = World::new();
    send(&mut w, RetryKey { fingerprint: 1, ..key(1) });
    let reused = send(&mut w, RetryKey { fingerprint: 2, ..key(1) });
    assert_eq!(reused.error().unwrap().field, swarm_api::IDEMPOTENCY_KEY);
}

#[test]
fn one_principal_never_gets_anothers_answer() {
    let mut w = World::new();
    let anns = send(&mut w, key(1));
    assert_ne!(w.apply(w.command("@bob", Some(key(1)), mail(["ann"], "once"))), anns);
}

#[test]
fn a_client_that_settles_nothing_is_slowed_down_until_it_does() {
    let mut w = World::new();
    let mut call = |key| code(w.apply(w.command("a", Some(key), RegisterAgentRequest::default())));
    let id = (1..100_000).find(|id| call(key(*id)) == Some(ErrorCode::Overloaded)).unwrap();
    assert!(id > MAX_CALLS_IN_FLIGHT as u64);
    assert_eq!(call(RetryKey { settled_below: id, ..key(id) }), None);
}
