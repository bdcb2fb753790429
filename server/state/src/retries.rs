//! Makes a retried call take effect once, by keeping its answer until the client has it.
//!
//! A client needs no registration. The price is that "never seen" and "seen, then forgotten" look
//! alike, and the call's age tells them apart: a client is kept for `CLIENT_RETENTION_MS` after its
//! last call, so a much younger call cannot have been answered and forgotten.

use std::collections::BTreeSet;

use swarm_api::{
    Result,
    limits::{CLIENT_RETENTION_MS, MAX_CALLS_IN_FLIGHT},
    v1::{Error, ErrorCode, Response},
};

use crate::{
    Change, Time,
    format::{ClientRecord, RetryKey},
    storage::{Key, Records, Table, Tag},
};

/// Leaves the other half of the retention for the time between sending a call and applying it.
const MAX_UNKNOWN_AGE_MS: u64 = CLIENT_RETENTION_MS / 2;
/// A deadline is set this much too late, so that a busy client's need not move with every call.
const DEADLINE_SLACK_MS: u64 = 30_000;
const MAX_CLIENTS: usize = 1_000_000;
const MAX_CLIENT_ID_BYTES: usize = 64;
/// Given-up reads and watches use ids too, but only changes are stored, so this is ample.
const MAX_ANSWERS: usize = 4 * MAX_CALLS_IN_FLIGHT;
const MAX_FORGOTTEN_PER_ENTRY: usize = 2000;

#[derive(Default)]
pub(crate) struct Retries {
    clients: Table<Vec<u8>, ClientRecord>,
    by_deadline: BTreeSet<(u64, Vec<u8>)>,
}

/// A call that has not been made before. Its answer goes to [`Retries::remember`].
pub(crate) struct NewCall {
    client: Vec<u8>,
    id: u64,
}

pub(crate) enum Admitted {
    New(NewCall),
    Answered(Box<Response>),
}

impl Retries {
    pub fn load(db: &Records) -> Self {
        let mut retries = Self::default();
        for (key, record) in db.all::<ClientRecord>(&Key::all(Tag::Client)) {
            let client = Key::parts_of(&key).to_vec();
            retries.by_deadline.insert((record.deadline, client.clone()));
            retries.clients.insert(client, record);
        }
        retries.clients.loaded();
        retries
    }

    pub fn take_changes(&mut self, changes: &mut Vec<Change>) {
        self.clients.take_changes(&Key::new(Tag::Client, 0), changes);
    }

    pub fn admit(
        &mut self,
        db: &mut Records,
        now: Time,
        principal: &str,
        key: &RetryKey,
    ) -> Result<Admitted> {
        if !(1..=MAX_CLIENT_ID_BYTES).contains(&key.client.len()) {
            return Err(Error::invalid("client_id", "a session needs a client id")
                .with_hint("send 16 random bytes with the stream's first message"));
        }
        // No name has a NUL in it.
        let client = [principal.as_bytes(), &[0], &key.client].concat();
        let known = self.clients.get(&client);
        if known.is_some_and(|record| record.fingerprint != key.fingerprint) {
            return Err(Error::invalid(
                swarm_api::IDEMPOTENCY_KEY,
                "it was used for another request",
            )
            .with_hint("use a new key for each new request"));
        }
        if known.is_some_and(|record| record.answered.binary_search(&key.id).is_ok()) {
            self.touch(db, now, &client, key);
            let answer = db.get(&answer_key(&client, key.id)).unwrap_or_default();
            return Ok(Admitted::Answered(Box::new(answer)));
        }
        let settled = known.is_some_and(|record| key.id < record.settled_below);
        let unseen = known.is_none_or(|record| key.id < record.first_id);
        if settled || (unseen && key.age_ms > MAX_UNKNOWN_AGE_MS) {
            let cause = "this call is too old for the cluster to know whether it was made";
            return Err(Error::new(ErrorCode::OutcomeUnknown, cause)
                .with_hint("look at the present state, and make a new call if one is needed"));
        }
        if known.is_none() && self.clients.len() >= MAX_CLIENTS {
            return Err(overloaded("the cluster is remembering too many clients"));
        }
        if self.touch(db, now, &client, key) >= MAX_ANSWERS {
            return Err(overloaded("this client has too many unsettled calls"));
        }
        Ok(Admitted::New(NewCall { client, id: key.id }))
    }

    /// Keeps the client, and drops the answers that it has settled. Returns how many are left.
    fn touch(&mut self, db: &mut Records, now: Time, client: &Vec<u8>, key: &RetryKey) -> usize {
        if !self.clients.contains_key(client) {
            let (first_id, fingerprint) = (key.id, key.fingerprint);
            let record = ClientRecord { first_id, fingerprint, ..Default::default() };
            self.clients.insert(client.clone(), record);
        }
        let record = self.clients.edit(client);
        if record.deadline < now.after(CLIENT_RETENTION_MS) {
            self.by_deadline.remove(&(record.deadline, client.clone()));
            record.deadline = now.after(CLIENT_RETENTION_MS + DEADLINE_SLACK_MS);
            self.by_deadline.insert((record.deadline, client.clone()));
        }
        record.settled_below = record.settled_below.max(key.settled_below.min(key.id));
        let settled = record.answered.partition_point(|id| *id < record.settled_below);
        for id in record.answered.drain(..settled) {
            db.delete(answer_key(client, id));
        }
        record.answered.len()
    }

    pub fn remember(&mut self, db: &mut Records, call: NewCall, answer: &Response) {
        // Such a refusal invites a retry under the same key, which must then be tried afresh.
        if answer.error().is_some_and(Error::is_transient) {
            return;
        }
        let answered = &mut self.clients.edit(&call.client).answered;
        answered.insert(answered.partition_point(|id| *id < call.id), call.id);
        db.put_new(answer_key(&call.client, call.id), answer);
    }

    pub fn forget_idle(&mut self, db: &mut Records, now: Time) {
        let mut forgotten = 0;
        while forgotten < MAX_FORGOTTEN_PER_ENTRY
            && self.by_deadline.first().is_some_and(|(deadline, _)| *deadline <= now.clock_ms)
            && let Some((_, client)) = self.by_deadline.pop_first()
        {
            let answered = self.clients.remove(&client).answered;
            forgotten += 1 + answered.len();
            answered.into_iter().for_each(|id| db.delete(answer_key(&client, id)));
        }
    }
}

fn answer_key(client: &[u8], id: u64) -> Key {
    Key::new(Tag::Answer, 0).text(client).number(id)
}

pub(crate) fn overloaded(cause: impl Into<String>) -> Error {
    Error::new(ErrorCode::Overloaded, cause).with_hint("retry later")
}
