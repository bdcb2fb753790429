//! Creating, claiming and working on cells.

use crate::harness::*;

fn ids(cells: &[Cell]) -> Vec<&str> {
    cells.iter().map(|cell| &*cell.id).collect()
}

#[test]
fn an_epics_cells_are_numbered_and_inherit_from_it() {
    let mut w = World::new();
    let worker = m!(CellSpec { pooled: true; manual(["./src//"]) });
    let own_target = m!(CellSpec { verify: "true"; pooled([]) });
    let mut request = epic("e", [subtask(worker, []), subtask(own_target, [0])]);
    request.epic = Some(m!(CellSpec { base: sha(9), verify: "make"; manual([]) }));
    let cells = w.ok("boss", request).cells;
    assert_eq!(ids(&cells), ["e.1", "e.2"]);
    let expected = m!(CellSpec {
        target: "swarm/e", base: sha(9), verify: "make", priority: DEFAULT_PRIORITY,
        r#type: CellType::Task, yields: Yield::Commit; pooled(["src/**"])
    });
    assert_eq!(*cells[0].spec(), expected);
    assert_eq!([&cells[1].spec().target, &cells[1].spec().verify], ["main", "true"]);
    let child = w.ok("a", m!(CreateCellRequest { parent: "e.1", spec: manual([]) })).cell.unwrap();
    assert_eq!([child.id, child.epic], ["e.1.1", "e"]);
}

#[test]
fn a_bad_subtask_is_named_and_nothing_is_created() {
    let mut w = World::new();
    let request = epic("e", [subtask(pooled([]), []), subtask(pooled(["a", "../b"]), [])]);
    let error = w.refused("boss", request, ErrorCode::InvalidArgument);
    assert_eq!(error.field, "subtasks[1].spec.files[1]");
    assert_eq!(w.ok("", ListProjectsRequest {}).projects, []);
}

#[test]
fn an_id_is_never_given_twice() {
    let mut w = World::new();
    w.create("e.1", manual([]));
    w.ok("boss", close("e.1", false));
    w.refused(
        "boss",
        m!(CreateCellRequest { id: "e.1", spec: manual([]) }),
        ErrorCode::AlreadyExists,
    );
    w.refused("boss", epic("e", [subtask(manual([]), [])]), ErrorCode::AlreadyExists);
    assert_ne!(w.create("", manual([])).id, w.create("", manual([])).id);
}

#[test]
fn overlap_with_another_open_epic_draws_a_warning() {
    let mut w = World::new();
    w.ok("boss", epic("e", [subtask(pooled(["src/**"]), [])]));
    let overlaps = w.ok("boss", epic("f", [subtask(pooled(["src/a", "b"]), [])])).overlaps;
    assert_eq!(
        Vec::from_iter(overlaps.iter().map(|it| [&it.cell, &it.witness])),
        [["e.1", "src/a"]]
    );
}

#[test]
fn of_forty_claims_at_once_one_wins() {
    let mut w = World::new();
    w.create("c", pooled(["x"]));
    let claim = |n| w.command(&format!("a{n}"), None, m!(ClaimCellRequest { id: "c" }));
    let replies = w.entry(Vec::from_iter((0..40).map(claim))).replies;
    let codes = Vec::from_iter(replies.iter().filter_map(|reply| reply.error().map(Error::code)));
    assert_eq!(codes, [ErrorCode::Conflict; 39]);
}

#[test]
fn claiming_again_gives_the_same_attempt() {
    let mut w = World::new();
    w.create("c", pooled(["x"]));
    assert_eq!(w.claim("a", "c"), w.claim("a", "c"));
}

#[test]
fn a_claim_may_give_a_target_only_to_a_cell_without_one() {
    let mut w = World::new();
    w.create("c", m!(CellSpec { base: sha(9); manual([]) }));
    w.create("d", pooled([]));
    w.ok("a", m!(ClaimCellRequest { id: "c", target: "dev" }));
    let spec = w.cell("c").spec.unwrap();
    assert_eq!((&*spec.target, spec.base), ("dev", sha(9)));
    w.refused("a", m!(ClaimCellRequest { id: "d", target: "dev" }), ErrorCode::FailedPrecondition);
}

#[test]
fn a_first_report_claims_a_manual_cell_and_brings_loose_holds_along() {
    let requests: [Request; 3] = [
        m!(ReportProgressRequest { cell: "c" }).into(),
        m!(RecordCheckpointRequest { cell: "c", commit: sha(1) }).into(),
        complete("c", 0, ["x", "y"]).into(),
    ];
    for request in requests {
        let mut w = World::new();
        w.create("c", manual(["x"]));
        w.hold("a", "y");
        assert_eq!(w.apply(w.command("a", None, request)).error(), None);
        assert_eq!(w.cell("c").owner, "a");
        assert_eq!(w.holds(), ["c:y", "c:x"]);
    }
}

#[test]
fn a_pooled_cell_takes_a_claim_and_its_token() {
    let mut w = World::new();
    w.create("c", pooled([]));
    w.refused("a", complete("c", 0, []), ErrorCode::FailedPrecondition);
    w.claim("a", "c");
    w.refused("a", complete("c", 0, []), ErrorCode::InvalidArgument);
    w.refused("b", complete("c", 0, []), ErrorCode::Conflict);
}

#[test]
fn crossing_a_quarter_calls_for_a_checkpoint() {
    let mut w = World::new();
    w.create("c", manual([]));
    let due = [24, 25, 49, 80, 100].map(|percent: u32| {
        w.ok("a", m!(ReportProgressRequest { cell: "c", percent })).checkpoint_due
    });
    assert_eq!(due, [false, true, false, true, false]);
}

#[test]
fn a_blocker_is_mailed_once_and_the_cell_keeps_its_files() {
    let mut w = World::new();
    w.create("c", manual(["x"]));
    for _ in 0..2 {
        w.ok("a", m!(ReportProgressRequest { cell: "c", blocker: "no schema" }));
    }
    assert_eq!(w.inbox("boss"), ["c has a blocker: a task"]);
    assert_eq!(w.holds(), ["c:x"]);
    assert_eq!(w.ok("a", m!(ReportProgressRequest { cell: "c" })).cell.unwrap().blocker, "");
}

#[test]
fn old_checkpoints_are_dropped_unnamed_ones_first() {
    let mut w = World::new();
    w.create("c", manual([]));
    let mut dropped = |name: &str, count| -> Vec<_> {
        let request = m!(RecordCheckpointRequest { cell: "c", commit: sha(1), name });
        (0..count).flat_map(|_| w.ok("a", request.clone()).dropped).map(|it| it.number).collect()
    };
    assert_eq!(dropped("", UNNAMED_CHECKPOINTS_KEPT + 1), [1]);
    assert_eq!(dropped("named", CHECKPOINTS_KEPT + 1), [2, 3, 4, 5, 6, 7]);
    let kept = w.ok("", m!(ListCheckpointsRequest { cell: "c" })).checkpoints;
    assert_eq!((kept.len(), kept[0].number), (CHECKPOINTS_KEPT, 57));
}

#[test]
fn attempts_are_listed_newest_first() {
    let mut w = World::new();
    w.create("c", pooled([]));
    let token = w.claim("a", "c");
    w.ok("a", m!(AbandonCellRequest { cell: "c", token, failed: true, output_tail: "boom" }));
    w.land("c");
    let first = w.ok("", m!(ListAttemptsRequest { cell: "c", limit: 1 }));
    assert_eq!(first.attempts[0].outcome(), AttemptOutcome::Succeeded);
    let rest = w.ok("", m!(ListAttemptsRequest { cell: "c", page_token: first.next_page_token }));
    assert_eq!((rest.attempts.len(), &*rest.attempts[0].output_tail), (1, "boom"));
}

#[test]
fn lists_page_through_live_and_closed_cells_in_their_order() {
    let mut w = World::new();
    for (id, priority) in [("a", 3), ("b", 2), ("c", 1), ("d", 1)] {
        w.create(id, m!(CellSpec { priority; manual([]) }));
    }
    w.ok("boss", close("b", false));
    for (ready, expected) in [(false, &["a", "b", "c", "d"][..]), (true, &["c", "d", "a"])] {
        let first = w.ok("", m!(ListCellsRequest { ready, limit: 2 }));
        let rest = w.ok("", m!(ListCellsRequest { ready, page_token: first.next_page_token }));
        assert_eq!(ids(&[first.cells, rest.cells].concat()), expected);
    }
}

#[test]
fn only_the_words_and_priority_of_a_cell_in_progress_can_change() {
    let mut w = World::new();
    w.create("c", pooled(["x"]));
    w.claim("a", "c");
    w.refused(
        "boss",
        m!(UpdateCellRequest { id: "c", files: ["y"] }),
        ErrorCode::FailedPrecondition,
    );
    let cell =
        w.ok("boss", m!(UpdateCellRequest { id: "c", title: "new", priority: 0 })).cell.unwrap();
    assert_eq!((&*cell.spec().title, cell.spec().priority(), &*cell.owner), ("new", 0, "a"));
}

#[test]
fn a_checkpoint_without_a_commit_is_refused() {
    let mut w = World::new();
    w.create("c", manual(["x"]));
    let notes_alone = m!(RecordCheckpointRequest { cell: "c", notes: "nearly there" });
    assert_eq!(w.refused("a", notes_alone, ErrorCode::InvalidArgument).field, "commit");
}
