//! What attempts have cost.

use swarm_api::{
    Result,
    limits::MAX_LINE_BYTES,
    names::check_size,
    v1::{Attempt, Error, JobKind, RecordUsageRequest, RecordUsageResponse},
};

use crate::{
    project::{Tx, lost},
    storage::Tag,
};

impl Tx<'_> {
    pub fn record_usage(&mut self, request: RecordUsageRequest) -> Result<RecordUsageResponse> {
        let kind = request.kind();
        let RecordUsageRequest { cell: id, attempt: number, token, usage, .. } = request;
        let usage = usage.unwrap_or_default();
        check_size("usage.model", &usage.model, MAX_LINE_BYTES)?;
        let record = self.view().known_cell(&id)?;
        let (cell, is_latest) = (record.number, record.cell.attempt == number);
        let key = self.project.key(Tag::Attempt).number(cell).number(number);
        let not_ours = || {
            let cause = format!("attempt {number} of {id} is not that job's");
            lost(cause, "give the attempt and the token that the job came with")
        };
        let mut attempt: Attempt = self.db.get(&key).ok_or_else(not_ours)?;
        let is_author = attempt.token == token && attempt.agent == self.caller_name();
        let total = match kind {
            JobKind::Work if is_author => &mut attempt.work_usage,
            JobKind::Review if is_latest => {
                self.own_review(&id, token)?;
                &mut attempt.review_usage
            }
            JobKind::Work | JobKind::Review => return Err(not_ours()),
            JobKind::Landing | JobKind::Unspecified => {
                return Err(Error::invalid("kind", "only work and reviews have a usage")
                    .with_hint("give JOB_KIND_WORK or JOB_KIND_REVIEW"));
            }
        };

        total.get_or_insert_default().add(usage);
        self.db.put(key, &attempt);
        Ok(RecordUsageResponse {})
    }
}
