//! One landing job: from an approved commit to a merge that is confirmed on its branch.

use swarm_api::limits::MAX_NOTE_BYTES;
use swarm_api::names::excerpt;
use swarm_api::v1::{
    self, Cell, ErrorCode, FinishLandingRequest, LandingJob, LandingOutcome, LogMergeRequest,
    MergedCell,
};
use swarm_checkout::{
    BranchName, CommitId, Merge, MergeOutcome, MergeState, PushOutcome, Worktree, commit_message,
};

use crate::checks::{Checks, less_generated};
use crate::complete::submission;
use crate::error::some_of;
use crate::project::Target;
use crate::{Error, Project, Result, Transcript};

/// How a landing job ended.
#[derive(Clone, Debug)]
pub(crate) struct Landing {
    pub outcome: LandingOutcome,
    /// The feedback or the error.
    pub note: String,
}

impl Landing {
    fn new(outcome: LandingOutcome, note: impl AsRef<str>) -> Self {
        Self { outcome, note: excerpt(note.as_ref(), MAX_NOTE_BYTES) }
    }

    fn sent_back(note: impl AsRef<str>) -> Self {
        Self::new(LandingOutcome::SentBack, note)
    }
}

impl Project {
    /// Does a job that has one cell or a logged merge, and reports its outcome to the cluster.
    pub(crate) async fn do_landing(&self, job: &LandingJob) -> Result<Landing> {
        let cell = job.cells.first().cloned().unwrap_or_default();
        let mut logged = job.merge.clone();
        let landing = async {
            if logged.is_none() {
                match self.prepare(job, &cell).await? {
                    Ok(merge) => logged = Some(merge),
                    Err(landing) => return Ok(landing),
                }
            }
            self.settle(&job.target.parse()?, &logged.clone().unwrap_or_default()).await
        };
        // Whatever else goes wrong is no fault of the cell's, and may have mended by the next try.
        let landing = landing
            .await
            .unwrap_or_else(|error: Error| Landing::new(LandingOutcome::Paused, error.explain()));
        self.sweep().await;

        let sent_back = landing.outcome == LandingOutcome::SentBack;
        let request = FinishLandingRequest {
            scope: None,
            target: job.target.clone(),
            token: job.token,
            outcome: landing.outcome.into(),
            cell: if sent_back { cell.id } else { String::new() },
            note: landing.note.clone(),
        };
        self.tidy(&self.client.call(request).await?.cells).await;
        let forgotten = match landing.outcome {
            LandingOutcome::Superseded => true,
            // A merge that an earlier lander logged stays logged, since they may yet push it.
            LandingOutcome::Refused => job.merge.is_none(),
            _ => false,
        };
        if let Some(merge) = logged.filter(|_| forgotten) {
            self.delete_refs(&[merge.r#ref]).await;
        }
        Ok(landing)
    }

    /// Pushes exactly the logged merge if it still can be, and believes only what the remote shows.
    async fn settle(&self, branch: &BranchName, merge: &v1::Merge) -> Result<Landing> {
        let (commit, onto) = (merge.commit.parse()?, merge.onto.parse()?);
        let mut state = self.remote.merge_state(branch, &commit, &onto).await?;
        if state == MergeState::Pushable {
            self.fetch(&merge.commit, &merge.r#ref).await?;
            match self.remote.push_merge(branch, &commit, &onto).await? {
                PushOutcome::Refused(why) => return Ok(Landing::new(LandingOutcome::Refused, why)),
                PushOutcome::Unknown(why) => return Ok(Landing::new(LandingOutcome::Paused, why)),
                PushOutcome::Accepted | PushOutcome::TipMoved => {}
            }
            state = self.remote.merge_state(branch, &commit, &onto).await?;
        }
        Ok(match state {
            MergeState::Contained => Landing::new(LandingOutcome::Landed, ""),
            MergeState::Moved { .. } => Landing::new(LandingOutcome::Superseded, ""),
            MergeState::Pushable => Landing::new(
                LandingOutcome::Paused,
                format!("{} took the push, but {branch} there has not moved", self.remote),
            ),
        })
    }

    /// Makes, verifies, publishes and logs the merge, or says why there is none.
    async fn prepare(&self, job: &LandingJob, cell: &Cell) -> Result<Result<v1::Merge, Landing>> {
        let target = self.target(cell).await?;
        let commit = match self.merge(cell, &target).await? {
            Ok(commit) => commit,
            Err(landing) => return Ok(Err(landing)),
        };
        let changed = self.repository.changed_paths(&target.tip, &commit).await?;
        let changed_paths = less_generated(changed, &target.config)?;
        let kept_by = self.publish(&cell.id, "merge", &commit).await?;
        let merge = v1::Merge {
            commit: commit.to_string(),
            r#ref: kept_by.to_string(),
            onto: target.tip.to_string(),
            cells: vec![cell.id.clone()],
        };
        let request = LogMergeRequest {
            scope: None,
            target: job.target.clone(),
            token: job.token,
            commit: merge.commit.clone(),
            r#ref: merge.r#ref.clone(),
            onto: merge.onto.clone(),
            cells: vec![MergedCell { id: cell.id.clone(), changed_paths }],
        };
        match self.log(request, &kept_by).await {
            Ok(_) => Ok(Ok(merge)),
            Err(error) if error.is(ErrorCode::OutOfBounds) => {
                Ok(Err(Landing::sent_back(error.explain())))
            }
            Err(error) => Err(error),
        }
    }

    /// A commit that has both the tip and the reviewed work in it, and passes `verify`.
    async fn merge(&self, cell: &Cell, target: &Target) -> Result<Result<CommitId, Landing>> {
        let Target { branch, tip, config } = target;
        let work = submission(cell)?;
        let reviewed = match self.fetch(&work.commit, &work.r#ref).await {
            Err(error @ Error::Git(swarm_checkout::Error::MissingCommit { .. })) => {
                return Ok(Err(Landing::sent_back(error.to_string())));
            }
            fetched => fetched?,
        };
        // The cluster cannot read the project's settings, so it lets any cell ask to skip review.
        let approval = cell.verdict.as_ref().filter(|it| it.approved && it.commit == work.commit);
        if approval.is_none() && !config.review.allow_skip {
            let note =
                format!("nobody has reviewed it, and {branch} does not let work skip review");
            return Ok(Err(Landing::sent_back(note)));
        }
        let reviewer = approval.map_or("", |verdict| &verdict.reviewer);
        let mut trailers = vec![("Swarm-Landed", &*cell.id), ("Swarm-Reviewer", reviewer)];
        trailers.retain(|(_, value)| !value.is_empty());
        let subject = format!("Merge {}: {}", cell.id, cell.spec().title);
        let message = commit_message(&subject, "", &trailers);

        let (_scratch, worktree) = self.scratch(tip).await?;
        let merge = match worktree.merge(tip, &reviewed, &message, &config.generated).await? {
            MergeOutcome::Merged(merge) => merge,
            MergeOutcome::AlreadyContained => return Ok(Ok(tip.clone())),
            MergeOutcome::Conflicts(paths) => {
                let note = format!("it conflicts with {branch} in {}", some_of(&paths));
                return Ok(Err(Landing::sent_back(note)));
            }
        };
        // No worker could start on a tip whose settings cannot be read, not even to mend them.
        match self.repository.config_at(&merge.commit).await {
            Err(error @ swarm_checkout::Error::Config { .. }) => {
                return Ok(Err(Landing::sent_back(format!("it breaks the settings: {error}"))));
            }
            read => _ = read?,
        }
        let output = Transcript::default();
        let checks = Checks { config, cell, output: &output };
        match regenerate_and_verify(&checks, &worktree, merge).await {
            Err(red @ Error::Command { .. }) => {
                let work = [&work.base.parse()?, &reviewed];
                Ok(Err(blame(&checks, &worktree, target, work, &red).await?))
            }
            verified => verified.map(Ok),
        }
    }
}

async fn regenerate_and_verify(
    checks: &Checks<'_>,
    worktree: &Worktree,
    mut merge: Merge,
) -> Result<CommitId> {
    if !merge.regenerate.is_empty() {
        checks.setup(worktree.root()).await?;
        for generated in &merge.regenerate {
            checks.run("generated", &generated.run, worktree.root(), &[]).await?;
        }
        merge = worktree.fold_generated(merge).await?;
    }
    checks.setup_and_verify(worktree.root()).await?;
    Ok(merge.commit)
}

/// Tells a merge that the cell turned red from a tip, or a machine, that was red without it.
async fn blame(
    checks: &Checks<'_>,
    worktree: &Worktree,
    Target { branch, tip, .. }: &Target,
    [base, reviewed]: [&CommitId; 2],
    red: &Error,
) -> Result<Landing> {
    let sent_back = Landing::sent_back(format!("once merged onto {branch}, {red}"));
    let Some(already) = failure_at(checks, worktree, tip).await? else { return Ok(sent_back) };
    // A plan's check may pass only with the cell's own work, and then a red tip says nothing.
    if !checks.cell.spec().verify.is_empty()
        && failure_at(checks, worktree, base).await?.is_some()
        && failure_at(checks, worktree, reviewed).await?.is_none()
    {
        return Ok(sent_back);
    }
    let note = format!("{branch} is already red at {}: {already}", tip.short());
    Ok(Landing::new(LandingOutcome::Paused, note))
}

/// How `setup` or `verify` fails at `commit`, if it does.
pub(crate) async fn failure_at(
    checks: &Checks<'_>,
    worktree: &Worktree,
    commit: &CommitId,
) -> Result<Option<Error>> {
    worktree.reset(commit).await?;
    let checked = async {
        checks.setup(worktree.root()).await?;
        checks.verify(worktree.root()).await
    };
    match checked.await {
        Ok(()) => Ok(None),
        Err(failure @ Error::Command { .. }) => Ok(Some(failure)),
        Err(error) => Err(error),
    }
}
