//! Pushing a merge, and learning what became of one.

use crate::{BranchName, CommitId, Error, Remote, Result};

/// Where a merge stands with its target branch.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeState {
    /// The branch contains it: it has landed.
    Contained,
    /// The branch is still at the commit it was made onto.
    Pushable,
    /// The branch has gone elsewhere without it.
    Moved {
        /// The branch's tip, or `None` if it has been deleted.
        tip: Option<CommitId>,
    },
}

/// What became of an attempt to push a merge.
#[derive(Clone, Debug, PartialEq)]
pub enum PushOutcome {
    /// The branch contains the merge, by this push or by an earlier one.
    Accepted,
    /// The branch has gone elsewhere without it. Merge again.
    TipMoved,
    /// The remote would not take it, for this reason, and the branch has not moved.
    Refused(String),
    /// No answer came, for this reason. The push may have arrived, and is safe to repeat.
    Unknown(String),
}

impl Remote {
    /// Fetches `branch` and tells where `merge`, which was made onto `onto`, stands with it.
    /// The merge need not be here.
    pub async fn merge_state(
        &self,
        branch: &BranchName,
        merge: &CommitId,
        onto: &CommitId,
    ) -> Result<MergeState> {
        let Some(tip) = self.fetch_branch(branch).await? else {
            return Ok(MergeState::Moved { tip: None });
        };
        // All of the tip's history is here now, so a merge that is not here is not in it.
        let here = self.repository.find_commit(merge.as_str()).await?.is_some();
        Ok(if here && self.repository.is_ancestor(merge, &tip).await? {
            MergeState::Contained
        } else if tip == *onto {
            MergeState::Pushable
        } else {
            MergeState::Moved { tip: Some(tip) }
        })
    }

    /// Pushes exactly `merge` to `branch`, without force, if the branch is still at `onto`.
    ///
    /// The merge must be here. [`publish`](Self::publish) it before logging it, so that a
    /// successor on another machine can fetch it and push the same commit.
    pub async fn push_merge(
        &self,
        branch: &BranchName,
        merge: &CommitId,
        onto: &CommitId,
    ) -> Result<PushOutcome> {
        // Git alone would recreate a deleted branch, or put back commits that were taken off it.
        match self.merge_state(branch, merge, onto).await {
            Ok(MergeState::Pushable) => {}
            Ok(MergeState::Contained) => return Ok(PushOutcome::Accepted),
            Ok(MergeState::Moved { .. }) => return Ok(PushOutcome::TipMoved),
            Err(error) => return outcome_of(error),
        }
        self.repository.resolve(merge.as_str()).await?;
        if let Err(error) = self.check_target(branch).await {
            return outcome_of(error);
        }
        if let Err(error) = self.upload_large_files(merge).await {
            return outcome_of(error);
        }
        let Err(error) = self.push(&[], &[format!("{merge}:{}", branch.to_ref())]).await else {
            return Ok(PushOutcome::Accepted);
        };
        // Servers word a lost race in many ways, so the branch itself is asked.
        match self.merge_state(branch, merge, onto).await {
            Ok(MergeState::Pushable) => outcome_of(error),
            Ok(MergeState::Contained) => Ok(PushOutcome::Accepted),
            Ok(MergeState::Moved { .. }) => Ok(PushOutcome::TipMoved),
            Err(_) => Ok(PushOutcome::Unknown(error.to_string())),
        }
    }
}

fn outcome_of(error: Error) -> Result<PushOutcome> {
    match error {
        Error::Refused { .. } | Error::CheckedOut { .. } => {
            Ok(PushOutcome::Refused(error.to_string()))
        }
        Error::Unreachable { .. } => Ok(PushOutcome::Unknown(error.to_string())),
        other => Err(other),
    }
}
