//! Finds what stands in a request's way, without changing anything.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use swarm_api::{
    Result,
    limits::MAX_HOLDS_PER_OWNER,
    v1::{Conflict, Error, ErrorCode},
};
use swarm_pattern::Pattern;

use super::{HoldId, Owner, queue::WaiterId};
use crate::{
    agents::AgentId,
    cells::CellNo,
    project::View,
    work::{LOOKUP, Work},
};

const MAX_CONFLICTS_SHOWN: usize = 20;

#[derive(Clone, Copy)]
pub(crate) struct Want<'a> {
    /// Zero for an open cell that the scheduler queues.
    pub agent: AgentId,
    /// Zero for loose holds.
    pub cell: CellNo,
    pub patterns: &'a [Pattern],
    pub exclusive: bool,
    /// Its place in the queue, or zero for a request that comes after all that are there.
    pub place: WaiterId,
}

impl Want<'_> {
    fn party(&self) -> Owner {
        if self.agent == 0 { Owner::Cell(self.cell) } else { Owner::Agent(self.agent) }
    }
}

pub(crate) struct Survey {
    pub(super) owner: Owner,
    /// Each pattern, with the hold that the owner already has on it.
    pub(super) items: Vec<(Pattern, Option<HoldId>)>,
    pub(super) exclusive: bool,
    /// Loose holds of the agent that must join the cell for the invariant to last.
    pub adopted: BTreeSet<HoldId>,
    pub(super) leftovers: BTreeSet<u64>,
    pub conflicts: Vec<Conflict>,
    /// One hold or waiter that is in the way, or zero if nothing is.
    pub(super) blocker: u64,
    /// The parties whose holds are in the way.
    holders: BTreeSet<Owner>,
    pub(super) overtakes: Vec<WaiterId>,
}

impl Survey {
    pub fn is_clear(&self) -> bool {
        self.blocker == 0
    }

    /// What is in the way, in words.
    pub fn obstacle(&self) -> String {
        obstacle(&self.conflicts)
    }

    /// The survey itself if nothing is in the way, and otherwise the refusal.
    pub fn or_refuse(self, hint: &str) -> Result<Self> {
        if self.is_clear() {
            Ok(self)
        } else {
            Err(refusal(ErrorCode::Conflict, self.conflicts, hint))
        }
    }

    fn show(&mut self, conflict: impl FnOnce() -> Conflict) {
        if self.conflicts.len() < MAX_CONFLICTS_SHOWN {
            self.conflicts.push(conflict());
        }
    }
}

/// Everything that is waiting on one party, directly or not.
#[derive(Default)]
struct HeldUp {
    waiters: BTreeSet<WaiterId>,
    /// Each party that is held up, with the next one along the chain.
    waits_on: BTreeMap<Owner, Owner>,
}

impl View<'_> {
    pub fn survey(self, work: &mut Work, want: Want) -> Result<Survey> {
        let mut survey = Survey {
            owner: Owner::of(want.agent, want.cell),
            items: Vec::with_capacity(want.patterns.len()),
            exclusive: want.exclusive,
            adopted: BTreeSet::new(),
            leftovers: BTreeSet::new(),
            conflicts: Vec::new(),
            blocker: 0,
            holders: BTreeSet::new(),
            overtakes: Vec::new(),
        };
        for pattern in want.patterns {
            if let Some(cell) = self.survey_holds(work, want, pattern, &mut survey)? {
                return self.survey(work, Want { cell, ..want });
            }
        }
        if !self.project.queue.is_empty() {
            self.survey_queue(work, want, &mut survey)?;
        }
        if survey.is_clear() {
            self.adopt_neighbours(work, want.agent, &mut survey.adopted)?;
            survey.leftovers = self.project.leftovers.overlapping(work, want.patterns)?;
            self.check_room(&survey)?;
        }
        Ok(survey)
    }

    /// Returns a cell if the request turns out to be for that one.
    fn survey_holds(
        self,
        work: &mut Work,
        want: Want,
        pattern: &Pattern,
        survey: &mut Survey,
    ) -> Result<Option<CellNo>> {
        let mut own = None;
        for id in work.candidates(&self.project.holds.by_pattern, pattern)? {
            work.spend(LOOKUP)?;
            let hold = &self.project.holds[id];
            let (owner, same) = (hold.owner(), hold.pattern == *pattern);
            if owner == survey.owner {
                own = if same { Some(id) } else { own };
                continue;
            }
            let party = self.party(owner);
            // Once the refusal is full, only a new party tells anything: whether a wait can end.
            let told =
                survey.conflicts.len() >= MAX_CONFLICTS_SHOWN && survey.holders.contains(&party);
            if told || !(want.exclusive || hold.exclusive()) {
                continue;
            }
            let Some(witness) = work.overlap(pattern, &hold.pattern)? else { continue };
            match owner {
                Owner::Cell(cell) if want.cell == 0 && party == want.party() => {
                    return Ok(Some(cell));
                }
                Owner::Agent(agent) if agent == want.agent => {
                    survey.adopted.insert(id);
                    own = own.or(same.then_some(id));
                }
                _ => {
                    survey.blocker = id;
                    survey.holders.insert(party);
                    survey.show(|| self.hold_conflict(pattern, id, witness));
                }
            }
        }
        survey.items.push((pattern.clone(), own));
        Ok(None)
    }

    fn survey_queue(self, work: &mut Work, want: Want, survey: &mut Survey) -> Result<()> {
        let queue = &self.project.queue;
        let mut held_up = None;
        let mut nearest = 0;
        for (pattern, own) in survey.items.clone() {
            // A renewal takes nothing from anyone.
            if own.is_some_and(|id| self.project.holds[id].exclusive() || !want.exclusive) {
                continue;
            }
            for (id, place) in work.candidates(&queue.by_pattern, &pattern)?.into_iter().rev() {
                if want.place != 0 && id >= want.place {
                    continue;
                }
                // Only the nearest waiter is watched, so those before it no longer matter.
                if id < nearest {
                    break;
                }
                work.spend(LOOKUP)?;
                let waiter = &queue[id];
                if waiter.party() == want.party() || !(want.exclusive || waiter.exclusive()) {
                    continue;
                }
                let Some(witness) = work.overlap(&pattern, &waiter.patterns[place])? else {
                    continue;
                };
                let held_up = match &mut held_up {
                    Some(held_up) => held_up,
                    None => held_up.insert(self.held_up_by(work, want)?),
                };
                if held_up.waiters.contains(&id) {
                    survey.overtakes.push(id);
                } else {
                    (nearest, survey.blocker) = (id, id);
                    survey.show(|| self.waiter_conflict(&pattern, (id, place), witness));
                }
            }
        }
        survey.overtakes.sort_unstable();
        survey.overtakes.dedup();
        Ok(())
    }

    /// Walks the graph of waits backwards from the requester, whom usually nobody is waiting on.
    fn held_up_by(self, work: &mut Work, want: Want) -> Result<HeldUp> {
        let (holds, queue) = (&self.project.holds, &self.project.queue);
        let mut found = HeldUp::default();
        // Each is a pattern, whether it is exclusive, its party, and its waiter if it is no hold.
        let holds_of = |party: Owner| {
            let ids: Vec<_> = match party {
                Owner::Agent(agent) => self.holds_of_agent(agent).collect(),
                Owner::Cell(_) => holds.of(party).collect(),
            };
            ids.into_iter().map(move |id| (&holds[id].pattern, holds[id].exclusive(), party, 0))
        };
        let mut obstacles: Vec<_> = holds_of(want.party()).collect();
        // Those waiting on the holds that a cell has kept are waiting on whoever claims it.
        if want.cell != 0 && self.party(Owner::Cell(want.cell)) != want.party() {
            let kept = holds_of(Owner::Cell(want.cell));
            obstacles
                .extend(kept.map(|(pattern, exclusive, ..)| (pattern, exclusive, want.party(), 0)));
        }
        while let Some((pattern, exclusive, party, ahead)) = obstacles.pop() {
            work.spend(LOOKUP)?;
            for (id, place) in work.candidates(&queue.by_pattern, pattern)? {
                if id <= ahead || found.waiters.contains(&id) {
                    continue;
                }
                let waiter = &queue[id];
                if waiter.party() == party
                    || waiter.party() == want.party()
                    || !(exclusive || waiter.exclusive())
                    || waiter.record.overtakes.binary_search(&ahead).is_ok()
                    || work.overlap(pattern, &waiter.patterns[place])?.is_none()
                {
                    continue;
                }
                found.waiters.insert(id);
                let own = |pattern| (pattern, waiter.exclusive(), waiter.party(), id);
                obstacles.extend(waiter.patterns.iter().map(own));
                if let Entry::Vacant(entry) = found.waits_on.entry(waiter.party()) {
                    entry.insert(party);
                    obstacles.extend(holds_of(waiter.party()));
                }
            }
        }
        Ok(found)
    }

    /// Refuses a wait on a party that is itself waiting on the requester.
    pub(super) fn check_deadlock(self, work: &mut Work, want: Want, survey: &Survey) -> Result<()> {
        if survey.holders.is_empty() {
            return Ok(());
        }
        let (me, held_up) = (want.party(), self.held_up_by(work, want)?);
        let stuck = |party: &&Owner| **party == me || held_up.waits_on.contains_key(party);
        let Some(first) = survey.holders.iter().find(stuck) else { return Ok(()) };
        let chain = std::iter::successors(Some(first), |party| held_up.waits_on.get(party));
        let name = |party: &Owner| match (party, self.names_of(*party)) {
            (Owner::Agent(_), (name, _)) | (Owner::Cell(_), (_, name)) => name.to_owned(),
        };
        let cycle: Vec<_> =
            [&me].into_iter().chain(chain.take_while(|p| **p != me)).map(name).collect();
        let cause = format!("waiting would deadlock: {} → {}", cycle.join(" → "), name(&me));
        let error = Error::new(ErrorCode::Deadlock, cause)
            .with_hint("release what you hold, then ask for everything in one request");
        Err(Error { cycle, conflicts: survey.conflicts.clone(), ..error })
    }

    /// A loose hold that joins a cell takes along the agent's others that would then conflict.
    fn adopt_neighbours(
        self,
        work: &mut Work,
        agent: AgentId,
        adopted: &mut BTreeSet<HoldId>,
    ) -> Result<()> {
        let holds = &self.project.holds;
        let mut pending: Vec<_> = adopted.iter().map(|id| &holds[*id]).collect();
        while let Some(hold) = pending.pop() {
            for id in work.candidates(&holds.by_pattern, &hold.pattern)? {
                let other = &holds[id];
                if other.owner() == Owner::Agent(agent)
                    && (hold.exclusive() || other.exclusive())
                    && !adopted.contains(&id)
                    && work.overlap(&hold.pattern, &other.pattern)?.is_some()
                {
                    adopted.insert(id);
                    pending.push(other);
                }
            }
        }
        Ok(())
    }

    fn check_room(self, survey: &Survey) -> Result<()> {
        let new =
            survey.items.iter().filter(|(_, own)| own.is_none()).count() + survey.adopted.len();
        let held = self.project.holds.count_of(survey.owner);
        if new > 0 && held + new > MAX_HOLDS_PER_OWNER {
            let cause = format!("one owner may have {MAX_HOLDS_PER_OWNER} holds, and has {held}");
            return Err(Error::over_limit("files", cause)
                .with_hint("release some, or reserve folders instead of single files"));
        }
        Ok(())
    }

    fn hold_conflict(self, asked: &Pattern, id: HoldId, witness: String) -> Conflict {
        let hold = self.hold(id);
        Conflict {
            path: asked.text().to_owned(),
            holder: hold.agent,
            cell: hold.cell,
            pattern: hold.pattern,
            witness,
            reason: hold.reason,
            exclusive: hold.exclusive,
            expires_at_ms: hold.expires_at_ms,
            waiting: false,
        }
    }

    fn waiter_conflict(self, asked: &Pattern, at: (WaiterId, usize), witness: String) -> Conflict {
        let waiter = &self.project.queue[at.0];
        Conflict {
            path: asked.text().to_owned(),
            holder: waiter.record.waiter.agent.clone(),
            cell: waiter.record.waiter.cell.clone(),
            pattern: waiter.patterns[at.1].text().to_owned(),
            witness,
            reason: waiter.record.waiter.reason.clone(),
            exclusive: waiter.exclusive(),
            expires_at_ms: self.now.wall_of(waiter.record.deadline),
            waiting: true,
        }
    }
}

/// The first conflict, in words.
fn obstacle(conflicts: &[Conflict]) -> String {
    let Some(first) = conflicts.first() else { return "the files are not free".to_owned() };
    let who = match (&*first.holder, &*first.cell) {
        (agent, "") => agent.to_owned(),
        ("", cell) => format!("cell {cell}"),
        (agent, cell) => format!("{agent} (cell {cell})"),
    };
    let has = if first.waiting { "is ahead in the queue for" } else { "holds" };
    format!("{} is not free: {who} {has} {}", first.path, first.pattern)
}

/// A refusal whose message names the first conflict.
pub(super) fn refusal(code: ErrorCode, conflicts: Vec<Conflict>, hint: &str) -> Error {
    let cause = match code {
        ErrorCode::WaitTimedOut => format!("the wait ran out, and {}", obstacle(&conflicts)),
        _ => obstacle(&conflicts),
    };
    Error { conflicts, ..Error::new(code, cause).with_hint(hint) }
}
