//! Verdicts, review jobs, and the limits on setbacks.

use swarm_api::v1::claim_work_response::Job;

use crate::harness::*;

fn submitted(spec: CellSpec) -> World {
    let mut w = World::new();
    w.create("c", spec);
    w.submit("c");
    w
}

fn reviewed_by_command() -> CellSpec {
    m!(CellSpec { review: review::By::Run("lint".into()); pooled(["x"]) })
}

fn review_token(w: &mut World, who: &str) -> u64 {
    let Some(Job::Review(job)) = w.ask(who).job else { panic!("no review was offered") };
    job.token
}

/// Checks that `setback` blocks a cell at exactly its `limit`th time.
fn assert_blocks_at(limit: u32, spec: CellSpec, setback: impl Fn(&mut World)) {
    let mut w = World::new();
    w.create("c", spec);
    for _ in 0..limit {
        assert_ne!(w.cell("c").status(), Status::Blocked);
        setback(&mut w);
    }
    assert_eq!(w.cell("c").status(), Status::Blocked);
    assert!(w.holds().is_empty());
    assert_eq!(w.inbox("@ann"), ["c is blocked: a task"]);
    assert_eq!(w.ok("boss", m!(ReopenCellRequest { id: "c" })).cell.unwrap().setbacks, None);
}

#[test]
fn an_author_cannot_review_its_own_work() {
    submitted(pooled([])).refused("author", verdict("c", true), ErrorCode::PermissionDenied);
}

#[test]
fn a_verdict_names_the_commit_that_was_submitted() {
    let stale = m!(ReviewCellRequest { commit: sha(8); verdict("c", true) });
    let error = submitted(pooled([])).refused("judge", stale, ErrorCode::FailedPrecondition);
    assert_says(&error.message, &sha(1));
}

#[test]
fn a_rejection_has_to_say_what_to_change() {
    let mute = m!(ReviewCellRequest { summary: " "; verdict("c", false) });
    submitted(pooled([])).refused("judge", mute, ErrorCode::InvalidArgument);
}

#[test]
fn a_rejected_cell_reopens_with_its_holds_its_commit_and_the_feedback() {
    let mut w = submitted(pooled(["x"]));
    let findings = [m!(Finding { file: "x", line: 3, issue: "Off by one." })];
    let cell = w.ok("judge", m!(ReviewCellRequest { findings; verdict("c", false) })).cell.unwrap();
    assert!(cell.is_ready());
    assert_eq!(cell.feedback, "my verdict\n- x:3: Off by one.");
    assert_eq!(cell.submission.unwrap().commit, sha(1));
    assert_eq!(w.inbox("author"), ["c needs changes: a task"]);
    w.wait(MAX_TTL_MS);
    assert_says(&w.refused("author", reserve(["x"]), ErrorCode::Conflict).hint, "claim");
}

#[test]
fn in_a_shared_checkout_approval_closes_the_cell() {
    let mut w = submitted(manual(["x"]));
    let closure = w.ok("judge", verdict("c", true)).cell.unwrap().closure.unwrap();
    assert_eq!(closure.resolution(), Resolution::Completed);
    assert!(w.holds().is_empty());
}

#[test]
fn a_skipped_review_goes_straight_to_landing() {
    let mut w = submitted(m!(CellSpec { review: review::By::Skip(true); pooled([]) }));
    assert_eq!(w.cell("c").stage(), Stage::Landing);
}

#[test]
fn a_review_job_has_one_holder_and_passes_on_when_that_is_lost() {
    let mut w = submitted(reviewed_by_command());
    let stale = review_token(&mut w, "a");
    assert_eq!(w.ask("author").job, None);
    w.fall_silent("a");
    let token = review_token(&mut w, "author");
    w.refused("a", m!(ReviewCellRequest { token: stale; verdict("c", true) }), ErrorCode::Lost);
    w.ok("author", m!(ReviewCellRequest { token; verdict("c", true) }));
}

#[test]
fn the_third_rejection_blocks() {
    assert_blocks_at(MAX_STRIKES, pooled(["x"]), |w| {
        w.submit("c");
        w.ok("judge", verdict("c", false));
    });
}

#[test]
fn a_runner_that_keeps_failing_blocks() {
    assert_blocks_at(MAX_FAILURES, pooled(["x"]), |w| {
        let token = w.claim("a", "c");
        w.ok("a", m!(AbandonCellRequest { cell: "c", token, failed: true }));
    });
}

#[test]
fn a_review_that_keeps_failing_blocks() {
    assert_blocks_at(MAX_FAILURES, reviewed_by_command(), |w| {
        if w.cell("c").is_ready() {
            w.submit("c");
        }
        let token = review_token(w, "a");
        w.ok("a", m!(AbandonReviewRequest { cell: "c", token, failed: true }));
    });
}

#[test]
fn a_cell_that_keeps_losing_its_agent_blocks() {
    assert_blocks_at(MAX_LOSSES, pooled(["x"]), |w| {
        w.offered("a");
        w.fall_silent("a");
    });
}

#[test]
fn a_cell_that_keeps_conflicting_blocks() {
    assert_blocks_at(MAX_CONFLICTS, pooled(["x"]), |w| {
        w.submit_and_approve("c");
        let job = w.landing_job("lander");
        w.ok("lander", finish(&job, LandingOutcome::SentBack));
    });
}

#[test]
fn usage_adds_up_for_the_job_that_spent_it_even_after_a_submission() {
    let mut w = submitted(reviewed_by_command());
    let attempt =
        |w: &mut World| w.ok("a", m!(ListAttemptsRequest { cell: "c" })).attempts.remove(0);
    let spent = |kind: JobKind, token, cost_micro_usd| RecordUsageRequest {
        cell: "c".into(),
        attempt: 1,
        token,
        kind: kind.into(),
        usage: Some(Usage {
            input_tokens: u64::MAX,
            output_tokens: 2,
            cost_micro_usd,
            ..Usage::default()
        }),
        scope: None,
    };
    let Attempt { agent, token, .. } = attempt(&mut w);
    w.ok(&agent, spent(JobKind::Work, token, None));
    w.refused("other", spent(JobKind::Work, token, None), ErrorCode::Lost);
    w.refused(&agent, spent(JobKind::Work, token + 1, None), ErrorCode::Lost);
    w.refused(&agent, spent(JobKind::Review, token, None), ErrorCode::Lost);
    let token = review_token(&mut w, "judge");
    w.ok("judge", spent(JobKind::Review, token, Some(5)));
    w.ok("judge", spent(JobKind::Review, token, Some(6)));

    let Attempt { work_usage, review_usage, .. } = attempt(&mut w);
    let figures = |it: Usage| (it.input_tokens, it.output_tokens, it.cost_micro_usd);
    assert_eq!(work_usage.map(figures), Some((u64::MAX, 2, None)));
    assert_eq!(review_usage.map(figures), Some((u64::MAX, 4, Some(11))));
}
