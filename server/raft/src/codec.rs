//! Between openraft's types and our disk and wire formats.

use openraft::EntryPayload;
use openraft::raft::{AppendEntriesRequest, StreamAppendError, StreamAppendResult};

use crate::pb::append_response::{Accepted, Result as Appended};
use crate::pb::entry::Payload;
use crate::types::{Entry, LogId, Membership, SnapshotMeta, StoredMembership, Term, Types, Vote};
use crate::{Fatal, pb};

/// A message lacks the part that is named, or has one that this release does not know.
#[derive(Debug, thiserror::Error)]
#[error("a Raft record has no valid {0}; it is damaged, or comes from a newer release")]
pub(crate) struct Malformed(pub &'static str);

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

impl From<Malformed> for Fatal {
    fn from(error: Malformed) -> Self {
        Self::new(error)
    }
}

impl From<LogId> for pb::LogId {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, index: id.index }
    }
}

impl From<pb::LogId> for LogId {
    fn from(id: pb::LogId) -> Self {
        Self::new(Term::new(id.term), id.index)
    }
}

impl From<Vote> for pb::Vote {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term, node_id: leader_id.voted_for, committed }
    }
}

impl From<pb::Vote> for Vote {
    fn from(vote: pb::Vote) -> Self {
        Self { committed: vote.committed, ..Self::new(vote.term, vote.node_id) }
    }
}

pub(crate) fn decode_vote(vote: Option<pb::Vote>) -> Result<Vote, Malformed> {
    vote.map(Vote::from).ok_or(Malformed("vote"))
}

/// Only an elected leader may send entries or a snapshot.
pub(crate) fn decode_leader_vote(vote: Option<pb::Vote>) -> Result<Vote, Malformed> {
    decode_vote(vote.filter(|vote| vote.committed))
}

fn encode_membership(membership: &Membership) -> pb::Membership {
    let sets = membership.get_joint_config().iter();
    pb::Membership {
        voter_sets: sets.map(|ids| pb::VoterSet { ids: ids.iter().copied().collect() }).collect(),
        nodes: membership.nodes().map(|(id, node)| (*id, node.clone())).collect(),
    }
}

fn decode_membership(membership: pb::Membership) -> Result<Membership, Malformed> {
    let sets = membership.voter_sets.into_iter().map(|set| set.ids.into_iter().collect());
    Membership::new(sets.collect(), membership.nodes).map_err(|_| Malformed("membership"))
}

pub(crate) fn encode_entry(entry: Entry) -> pb::Entry {
    let payload = match entry.payload {
        EntryPayload::Blank => Payload::Blank(pb::Blank {}),
        EntryPayload::Normal(commands) => Payload::Commands(commands),
        EntryPayload::Membership(members) => Payload::Membership(encode_membership(&members)),
    };
    pb::Entry { id: Some(entry.log_id.into()), payload: Some(payload) }
}

pub(crate) fn decode_entry(entry: pb::Entry) -> Result<Entry, Malformed> {
    let payload = match entry.payload.ok_or(Malformed("payload"))? {
        Payload::Blank(_) => EntryPayload::Blank,
        Payload::Commands(commands) => EntryPayload::Normal(commands),
        Payload::Membership(members) => EntryPayload::Membership(decode_membership(members)?),
    };
    Ok(Entry { log_id: entry.id.ok_or(Malformed("log id"))?.into(), payload })
}

pub(crate) fn encode_position(meta: &SnapshotMeta, clock_ms: u64) -> pb::Position {
    let membership_id = meta.last_membership.log_id().map(Into::into);
    pb::Position {
        last_applied: meta.last_log_id.map(Into::into),
        membership_id,
        membership: membership_id.map(|_| encode_membership(meta.last_membership.membership())),
        clock_ms,
    }
}

/// Returns the position and its reading of the cluster's clock.
pub(crate) fn decode_position(
    position: Option<pb::Position>,
) -> Result<(SnapshotMeta, u64), Malformed> {
    let position = position.ok_or(Malformed("position"))?;
    let membership = position.membership.map(decode_membership).transpose()?.unwrap_or_default();
    let meta = SnapshotMeta {
        last_log_id: position.last_applied.map(Into::into),
        last_membership: StoredMembership::new(position.membership_id.map(Into::into), membership),
    };
    Ok((meta, position.clock_ms))
}

pub(crate) fn encode_append(request: AppendEntriesRequest<Types>) -> pb::AppendRequest {
    pb::AppendRequest {
        vote: Some(request.vote.into()),
        previous: request.prev_log_id.map(Into::into),
        entries: request.entries.into_iter().map(encode_entry).collect(),
        committed: request.leader_commit.map(Into::into),
    }
}

pub(crate) fn decode_append(
    request: pb::AppendRequest,
) -> Result<AppendEntriesRequest<Types>, Malformed> {
    Ok(AppendEntriesRequest {
        vote: decode_leader_vote(request.vote)?,
        prev_log_id: request.previous.map(Into::into),
        entries: request.entries.into_iter().map(decode_entry).collect::<Result<_, _>>()?,
        leader_commit: request.committed.map(Into::into),
    })
}

pub(crate) fn encode_appended(result: StreamAppendResult<Types>) -> pb::AppendResponse {
    let result = match result {
        Ok(matched) => Appended::Accepted(Accepted { matched: matched.map(Into::into) }),
        Err(StreamAppendError::Conflict(id)) => Appended::Conflict(id.into()),
        Err(StreamAppendError::HigherVote(vote)) => Appended::HigherVote(vote.into()),
    };
    pb::AppendResponse { result: Some(result) }
}

pub(crate) fn decode_appended(
    response: pb::AppendResponse,
) -> Result<StreamAppendResult<Types>, Malformed> {
    Ok(match response.result.ok_or(Malformed("result"))? {
        Appended::Accepted(Accepted { matched }) => Ok(matched.map(Into::into)),
        Appended::Conflict(id) => Err(StreamAppendError::Conflict(id.into())),
        Appended::HigherVote(vote) => Err(StreamAppendError::HigherVote(vote.into())),
    })
}
