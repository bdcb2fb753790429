//! Cycles, and when a dependency is met.

use crate::harness::*;

fn after(id: &str, spec: CellSpec) -> CellSpec {
    m!(CellSpec { dependencies: [id]; spec })
}

#[test]
fn a_cycle_among_subtasks_is_refused_with_its_members() {
    let subtasks = [1, 2, 1].map(|earlier| subtask(manual([]), [earlier]));
    let error = World::new().refused("boss", epic("e", subtasks), ErrorCode::InvalidArgument);
    assert_eq!(error.cycle, ["1 (a task)", "2 (a task)"]);
}

#[test]
fn an_update_cannot_close_a_cycle_even_through_an_epic() {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(manual([]), [])]));
    w.create("c", after("e", manual([])));
    let update = m!(UpdateCellRequest { id: "e.1", dependencies: ["c"] });
    assert_eq!(w.refused("boss", update, ErrorCode::InvalidArgument).cycle[..2], ["e.1", "c"]);
}

#[test]
fn reopening_cannot_close_a_cycle() {
    let mut w = World::new();
    w.create("a", manual([]));
    w.create("b", after("a", manual([])));
    w.ok("boss", close("b", true));
    w.ok("boss", m!(UpdateCellRequest { id: "a", dependencies: ["b"] }));
    let error = w.refused("boss", m!(ReopenCellRequest { id: "b" }), ErrorCode::InvalidArgument);
    assert_eq!(error.cycle, ["b", "a"]);
}

#[test]
fn an_epics_cells_wait_for_its_dependencies_which_are_then_fixed() {
    let mut w = World::new();
    w.create("a", manual([]));
    let mut request = epic("e", [subtask(manual([]), [])]);
    request.epic = Some(after("a", manual([])));
    assert_eq!(w.ok("boss", request).cells[0].waiting_for, ["a"]);
    let update = m!(UpdateCellRequest { id: "e", dependencies: ["e.1"] });
    w.refused("boss", update, ErrorCode::FailedPrecondition);
}

#[test]
fn a_dependency_is_met_by_landing_and_not_by_approval() {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(pooled([]), []), subtask(pooled([]), [0])]));
    w.submit_and_approve("e.1");
    let job = w.landing_job("lander");
    w.ok("lander", log_merge(&job));
    assert_eq!(w.offered("a"), "");
    w.refused("a", m!(ClaimCellRequest { id: "e.2" }), ErrorCode::FailedPrecondition);
    w.ok("lander", finish(&job, LandingOutcome::Landed));
    assert_eq!(w.offered("a"), "e.2");
}

#[test]
fn work_on_another_branch_counts_once_it_is_merged() {
    let mut w = World::new();
    w.create("a", pooled([]));
    w.create("b", m!(CellSpec { target: "dev"; after("a", pooled([])) }));
    w.land("a");
    assert_eq!(
        w.ok("", m!(ListCellsRequest { awaiting_merge: true })).cells[0].awaiting_merge,
        ["a"]
    );
    w.ok("boss", m!(RecordMergedRequest { cell: "a", branch: "other" }));
    assert_eq!(w.offered("w"), "");
    w.ok("boss", m!(RecordMergedRequest { cell: "a", branch: "dev" }));
    assert_eq!(w.offered("w"), "b");
}

#[test]
fn an_epic_whose_work_landed_completes_only_with_its_tip() {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(m!(CellSpec { pooled: true; manual([]) }), [])]));
    w.create("next", after("e", pooled([])));
    w.land("e.1");
    w.refused("boss", m!(CompleteEpicRequest { id: "e" }), ErrorCode::InvalidArgument);
    w.ok("boss", m!(CompleteEpicRequest { id: "e", commit: sha(2) }));
    assert_eq!(w.cell("next").awaiting_merge, ["e"]);
}

#[test]
fn a_dependency_that_is_reopened_holds_up_the_next_attempt() {
    let mut w = World::new();
    w.create("a", manual([]));
    w.create("b", after("a", manual([])));
    w.ok("boss", close("a", true));
    w.claim("w", "b");
    w.ok("boss", m!(ReopenCellRequest { id: "a" }));
    assert_eq!(w.ok("w", m!(AbandonCellRequest { cell: "b" })).cell.unwrap().waiting_for, ["a"]);
}

#[test]
fn a_rejected_cell_does_not_sit_on_files_that_its_new_dependency_needs() {
    let mut w = World::new();
    w.create("c", pooled(["x"]));
    w.submit("c");
    w.ok("judge", verdict("c", false));
    w.create("first", pooled(["x"]));
    w.ok("boss", m!(UpdateCellRequest { id: "c", dependencies: ["first"] }));
    assert_eq!(w.offered("w"), "first");
}
