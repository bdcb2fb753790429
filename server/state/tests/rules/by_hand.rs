//! Blocking, reopening and closing cells and epics.

use crate::harness::*;

fn two_in_a_row() -> World {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(pooled(["x"]), []), subtask(pooled(["x"]), [0])]));
    w
}

#[test]
fn a_close_needs_a_reason_and_says_whether_dependents_go_ahead() {
    for go_ahead in [false, true] {
        let mut w = two_in_a_row();
        w.refused("boss", m!(CloseCellRequest { id: "e.1" }), ErrorCode::InvalidArgument);
        assert!(!w.ok("boss", close("e.1", go_ahead)).cell.unwrap().succeeded());
        assert_eq!(w.cell("e.2").is_ready(), go_ahead);
    }
}

#[test]
fn the_worker_of_a_closed_cell_is_told_and_fenced_out() {
    let mut w = two_in_a_row();
    let token = w.claim("a", "e.1");
    w.ok("boss", close("e.1", false));
    assert_eq!(w.inbox("a"), ["e.1 was closed by hand: a task"]);
    w.refused("a", complete("e.1", token, []), ErrorCode::Lost);
}

#[test]
fn an_approved_cell_is_left_to_land_unless_it_is_discarded() {
    let mut w = two_in_a_row();
    w.submit_and_approve("e.1");
    assert_eq!(w.ok("boss", close("e.1", true)).cell.unwrap().stage(), Stage::Landing);
    w.refused("boss", close("e", true), ErrorCode::FailedPrecondition);
    w.ok("boss", m!(CloseCellRequest { discard_approved: true; close("e.1", false) }));
    assert_eq!(w.ask("lander").job, None);
}

#[test]
fn a_cell_in_a_logged_merge_cannot_be_stopped() {
    let mut w = two_in_a_row();
    w.submit_and_approve("e.1");
    let job = w.landing_job("lander");
    w.ok("lander", log_merge(&job));
    for id in ["e.1", "e"] {
        let discard = m!(CloseCellRequest { discard_approved: true; close(id, false) });
        w.refused("boss", discard, ErrorCode::FailedPrecondition);
    }
    w.refused(
        "boss",
        m!(BlockCellRequest { id: "e.1", reason: "no" }),
        ErrorCode::FailedPrecondition,
    );
}

#[test]
fn a_blocked_cell_frees_its_files_and_keeps_its_commit() {
    let mut w = two_in_a_row();
    w.submit("e.1");
    w.ok("boss", m!(BlockCellRequest { id: "e.1", reason: "later" }));
    assert!(w.holds().is_empty());
    let cell = w.ok("boss", m!(ReopenCellRequest { id: "e.1", note: "now" })).cell.unwrap();
    assert_eq!((&*cell.feedback, cell.submission.unwrap().commit), ("now", sha(1)));
}

#[test]
fn a_landed_cell_cannot_be_reopened() {
    let mut w = two_in_a_row();
    w.land("e.1");
    w.refused("boss", m!(ReopenCellRequest { id: "e.1" }), ErrorCode::FailedPrecondition);
}

#[test]
fn closing_an_epic_closes_its_cells_for_good_and_frees_its_coordinator() {
    let mut w = two_in_a_row();
    w.claim("a", "e.1");
    w.refused("@bob", close("e", false), ErrorCode::PermissionDenied);
    assert_eq!(w.ok("boss", close("e", false)).cell.unwrap().epic_state.unwrap().closed, 2);
    w.refused("boss", m!(ReopenCellRequest { id: "e.2" }), ErrorCode::FailedPrecondition);
    w.hold("boss", "x");
}

#[test]
fn an_epic_completes_once_its_cells_have_closed() {
    let mut w = two_in_a_row();
    let request = m!(CompleteEpicRequest { id: "e", commit: sha(2) });
    w.land("e.1");
    assert_says(&w.refused("boss", request.clone(), ErrorCode::FailedPrecondition).message, "e.2");
    w.land("e.2");
    assert!(w.ok("boss", request).epic.unwrap().succeeded());
    w.restart();
    assert_eq!(w.ok("", m!(ListCellsRequest { epic: "e" })).cells.len(), 2);
}
