//! Agents, and the processes behind them.

use crate::harness::*;

/// `a` is present, works on `c` and holds `y`.
fn at_work() -> (World, u64) {
    let mut w = World::new();
    w.create("c", pooled(["x"]));
    w.arrive("a");
    w.hold("a", "y");
    let token = w.claim("a", "c");
    (w, token)
}

#[test]
fn registering_twice_in_any_case_gives_one_identity() {
    let mut w = World::new();
    let first = w.ok("BlueLake", m!(RegisterAgentRequest { task: "tests" })).agent;
    assert_eq!(w.ok("bluelake", RegisterAgentRequest::default()).agent, first);
    assert_eq!(w.ok("", ListAgentsRequest::default()).agents.len(), 1);
}

#[test]
fn a_second_process_under_one_name_is_refused() {
    let (mut w, _) = at_work();
    for seat in ["another", ""] {
        w.refused("a", m!(OpenPresenceRequest { seat }), ErrorCode::Conflict);
    }
}

#[test]
fn a_restarted_process_takes_over_and_is_told_what_it_lost() {
    let (mut w, _) = at_work();
    let lost = w.ok("a", m!(OpenPresenceRequest { seat: "a" })).lost;
    assert_eq!(lost, Some(m!(Loss { cells: ["c"], patterns: ["y", "x"] })));
    assert!(w.cell("c").is_ready());
}

#[test]
fn a_resumed_presence_keeps_its_work_and_outlives_the_old_ones_end() {
    let (mut w, token) = at_work();
    let old = w.presence("a");
    assert_eq!(w.ok("a", m!(OpenPresenceRequest { seat: "a", resume: true })).lost, None);
    w.apply(expiry([old]));
    w.ok("a", m!(ClosePresenceRequest { presence_id: old }));
    assert_eq!(w.holds(), ["a:y", "c:x"]);
    w.ok("a", complete("c", token, ["x"]));
}

#[test]
fn silence_reopens_cells_and_ends_holds_and_is_reported_once() {
    let (mut w, _) = at_work();
    w.fall_silent("a");
    assert!(w.holds().is_empty() && w.cell("c").is_ready());
    assert_eq!(w.inbox("boss"), ["c lost its agent: a task"]);
    let open = m!(OpenPresenceRequest { seat: "new" });
    assert_eq!(w.ok("a", open.clone()).lost.unwrap().cells, ["c"]);
    assert_eq!(w.ok("a", open).lost, None);
}

#[test]
fn leaving_hands_work_back_without_a_setback() {
    let (mut w, _) = at_work();
    let presence_id = w.presence("a");
    w.ok("a", m!(ClosePresenceRequest { presence_id }));
    assert_eq!(w.cell("c").setbacks.unwrap_or_default(), Setbacks::default());
    assert!(w.holds().is_empty() && w.state.presence(presence_id).is_none());
}

#[test]
fn a_successor_starts_from_the_last_checkpoint() {
    let (mut w, token) = at_work();
    w.ok("a", m!(RecordCheckpointRequest { cell: "c", token, commit: sha(7) }));
    w.fall_silent("a");
    assert_eq!(w.offered("b"), "c");
    let cell = w.cell("c");
    assert_eq!((cell.attempt, cell.checkpoint.unwrap().commit), (2, sha(7)));
}

#[test]
fn nothing_counts_that_a_paused_worker_does_after_it_wakes() {
    for successor in ["a", "b"] {
        let (mut w, token) = at_work();
        w.fall_silent("a");
        assert!(w.claim(successor, "c") > token);
        let cell = "c";
        w.refused("a", complete(cell, token, ["x"]), ErrorCode::Lost);
        w.refused("a", m!(ReportProgressRequest { cell, token }), ErrorCode::Lost);
        w.refused(
            "a",
            m!(RecordCheckpointRequest { cell, token, commit: sha(1) }),
            ErrorCode::Lost,
        );
        w.refused("a", m!(AbandonCellRequest { cell, token }), ErrorCode::Lost);
        w.refused("a", m!(ReserveRequest { cell, token, files: ["z"] }), ErrorCode::Lost);
        let output = m!(PublishOutputRequest { scope: Scope::new("p", "a"), cell, token });
        refusal(w.state.attempt_of("ann", &output), ErrorCode::Lost);
    }
}

#[test]
fn submitted_work_lands_after_its_worker_is_gone() {
    let (mut w, token) = at_work();
    w.ok("a", complete("c", token, ["x"]));
    w.fall_silent("a");
    w.wait(MAX_TTL_MS);
    assert_eq!(w.holds(), ["c:x"]);
    w.ok("judge", verdict("c", true));
    let job = w.landing_job("lander");
    w.ok("lander", log_merge(&job));
    assert!(w.ok("lander", finish(&job, LandingOutcome::Landed)).cells[0].succeeded());
}
