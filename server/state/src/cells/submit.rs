//! Takes a cell's work for review.

use swarm_api::{
    Result,
    limits::{DEFAULT_TTL_MS, MAX_BODY_BYTES, MAX_NOTE_BYTES},
    names::check_size,
    v1::{
        Cell, CellChange, CompleteCellRequest, CompleteCellResponse, Error, Stage, Submission,
        Yield, review::By,
    },
};
use swarm_pattern::Pattern;

use super::{claim::Entry, diff_check::out_of_bounds, spec::check_pushed};
use crate::{
    holds::{Owner, Survey, Terms, Want},
    mail::Notice,
    project::{Tx, not_now},
    work::texts,
};

impl Tx<'_> {
    pub fn complete_cell(&mut self, request: CompleteCellRequest) -> Result<CompleteCellResponse> {
        check_pushed(&request.commit, &request.r#ref, &request.base)?;
        check_size("summary", &request.summary, MAX_NOTE_BYTES)?;
        check_size("report", &request.report, MAX_BODY_BYTES)?;
        check_size("output_tail", &request.output_tail, MAX_NOTE_BYTES)?;
        let paths = self.work.parse("changed_paths", &request.changed_paths, true)?;
        let entry = self.check_entry(&request.cell, request.token)?;
        check_yield(&self.project.board[entry.cell].cell, &request)?;
        let (unheld, flagged) = self.check_diff(&entry, paths)?;

        let cell = self.enter(entry);
        let (author, record) = (self.caller, &self.project.board[cell]);
        let submission = Submission {
            attempt: record.cell.attempt,
            author: record.cell.owner.clone(),
            commit: request.commit,
            r#ref: request.r#ref,
            base: request.base,
            changed_paths: request.changed_paths,
            flagged_paths: texts(&flagged),
            summary: request.summary.clone(),
            report: request.report,
            submitted_at_ms: self.now.wall_ms,
        };
        let token = self.next_token();
        self.grant(unheld, &Terms { reason: "changed by the cell", ttl_ms: DEFAULT_TTL_MS, token });
        self.end_waits_of(cell);
        self.edit_attempt(cell, |attempt| {
            (attempt.submission, attempt.output_tail) =
                (Some(submission.clone()), request.output_tail);
        });
        let review = self.edit_cell(cell, |record| {
            record.keeps_holds = true;
            let cell = &mut record.cell;
            cell.set_stage(Stage::Review);
            (cell.submission, cell.progress_percent) = (Some(submission), 100);
            (cell.blocker, cell.feedback) = Default::default();
            cell.spec().review.clone()
        });
        self.renew_cell(cell);
        self.emit_cell(cell, CellChange::Submitted, author, &request.summary);
        self.tell(cell, Notice::Submitted, "was submitted", &request.summary);
        Ok(CompleteCellResponse {
            cell: match review.and_then(|review| review.by) {
                Some(By::Skip(_)) => Some(self.accept(cell)),
                _ => self.cell(cell),
            },
        })
    }

    /// Returns the survey for the changed paths that the cell has yet to hold, and those of them
    /// that it was not planned to change.
    fn check_diff(&mut self, entry: &Entry, paths: Vec<Pattern>) -> Result<(Survey, Vec<Pattern>)> {
        let (agent, cell, (view, work)) = (self.caller, entry.cell, self.look());
        view.check_not_forbidden(work, cell, paths.iter())?;
        // A claim is about to make the agent's loose holds the cell's.
        let owners = [Owner::Cell(cell), Owner::Agent(if entry.claims() { agent } else { 0 })];
        let (mut unheld, mut flagged) = (Vec::new(), Vec::new());
        for path in crate::work::distinct(paths) {
            if view.is_held_by(work, &owners, &path)? {
                continue;
            }
            if !view.planned_for(work, &path)?.contains(&cell) {
                flagged.push(path.clone());
            } else if entry.claims() {
                continue;
            }
            unheld.push(path);
        }
        let want = Want { agent, cell, patterns: &unheld, exclusive: true, place: 0 };
        let survey = view.survey(work, want)?;
        let survey =
            survey.or_refuse("undo that change, or wait for the file and then complete again")?;
        view.check_not_a_siblings(work, cell, &flagged)?;
        Ok((survey, flagged))
    }
}

/// Refuses a submission that is not what the cell is meant to yield.
fn check_yield(cell: &Cell, request: &CompleteCellRequest) -> Result<()> {
    let (id, has_commit) = (&cell.id, !request.commit.is_empty());
    if !has_commit && !request.changed_paths.is_empty() {
        return Err(Error::invalid("commit", "paths changed, but there is no commit")
            .with_hint("commit and push the work first"));
    }
    match cell.spec().yields() {
        Yield::Report if has_commit => {
            let path = request.changed_paths.first().map_or("a file", String::as_str);
            let cause = format!("{id} yields a report, but {path} was changed");
            Err(out_of_bounds(cause, "undo the changes, and put what you found in the report"))
        }
        Yield::Report if request.report.trim().is_empty() && request.summary.trim().is_empty() => {
            Err(not_now(format!("{id} yields a report, and there is none"), "write the report"))
        }
        Yield::Commit if !has_commit && !cell.spec().allow_no_change => {
            let hint = format!("do the work, or if none is needed, run `swarm cell close {id}`");
            Err(not_now(format!("nothing was changed for {id}"), hint))
        }
        _ => Ok(()),
    }
}
