//! Ends holds, and tells an agent of those that it did not give up itself.

use std::collections::BTreeMap;

use swarm_api::v1::{AttemptOutcome, HoldChange, HoldEvent, ReleaseCause, event::Kind};

use super::{HoldId, Owner};
use crate::{
    project::{Tx, lost},
    storage::Tag,
};

impl Tx<'_> {
    fn by_owner(&self, ids: &[HoldId]) -> BTreeMap<Owner, Vec<HoldId>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &id in ids {
            groups.entry(self.project.holds[id].owner()).or_default().push(id);
        }
        groups
    }

    pub fn end_holds(&mut self, ids: &[HoldId], cause: ReleaseCause) {
        for (owner, ids) in self.by_owner(ids) {
            let event = self.view().hold_event(HoldChange::Ended, owner, &ids);
            self.emit(Kind::Hold(HoldEvent { cause: cause.into(), ..event }));
            for id in ids {
                self.project.holds.remove(id);
                self.project.queue.stir(id);
            }
        }
    }

    /// Ends holds against their owners' will. `how` completes the sentence "The hold …".
    pub fn take_holds(&mut self, ids: &[HoldId], cause: ReleaseCause, how: &str) {
        for (owner, ids) in self.by_owner(ids) {
            if let Owner::Agent(agent) = self.view().party(owner) {
                self.remember_loss(&ids, how);
                self.tell_of_lost_holds(agent, owner, &ids, how);
            }
            self.end_holds(&ids, cause);
        }
    }

    /// Keeps the reason with which a later renewal of these holds will be refused.
    pub fn remember_loss(&mut self, ids: &[HoldId], how: &str) {
        for &id in ids {
            let cause = format!("the hold on {} {how}", self.project.holds[id].text());
            let error = lost(cause, "reserve it again before you edit, and see what has changed");
            self.db.put_new(self.project.key(Tag::LostHold).number(id), &error);
        }
    }

    /// An agent without a presence is known to be alive only by its renewals. If its cell's holds
    /// run out, it may have left edits behind, and a pooled cell goes back to the pool.
    pub fn expire_holds(&mut self, ids: &[HoldId]) {
        for (owner, ids) in self.by_owner(ids) {
            let working = match owner {
                Owner::Cell(cell) => self.project.board[cell].worker().map(|_| cell),
                Owner::Agent(_) => None,
            };
            working.inspect(|cell| self.leave_behind_in(*cell, &ids));
            self.take_holds(&ids, ReleaseCause::Expired, "expired");
            if let Some(cell) = working
                && let state = &self.project.board[cell].cell
                && state.spec().pooled
                && self.project.holds.count_of(owner) == 0
            {
                let note = format!("{} let the cell's holds expire", state.owner);
                self.set_back(cell, AttemptOutcome::Lost, &note);
            }
        }
    }
}
