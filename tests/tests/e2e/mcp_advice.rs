//! What the MCP tools tell an agent is true, and can be followed with the tools alone.

use std::fs;

use serde_json::{Value, json};
use swarm_tests::{Folder, Machine, Mcp};

/// A shared checkout with `lead`, who coordinates `shop.1` on `cart.txt`, and `ann`.
fn shop(machine: &Machine) -> (Folder, Mcp, Mcp) {
    let repo = machine.repo("checkout");
    let [mut lead, ann] = ["lead", "ann"].map(|name| {
        let mut mcp = Mcp::start(repo.swarm("mcp"));
        mcp.call("swarmmail_init", json!({ "agent_name": name }));
        mcp
    });
    let subtasks = json!([{ "title": "Cart", "files": ["cart.txt"] }]);
    let epic = json!({ "epic_title": "Shop", "epic_id": "shop", "subtasks": subtasks });
    lead.call("hive_create_epic", epic);
    (repo, lead, ann)
}

#[track_caller]
fn assert_has(value: &Value, part: &str) {
    assert!(value.as_str().is_some_and(|text| text.contains(part)), "{part:?} is not in {value}");
}

fn send_back(lead: &mut Mcp) {
    let verdict =
        json!({"task_id": "shop.1", "status": "needs_changes", "issues": [{"issue": "No total"}]});
    lead.call("swarm_review_feedback", verdict);
}

#[test]
fn touched_files_are_submitted_unless_another_holds_them() {
    let machine = Machine::with_nodes(1);
    let (repo, mut lead, mut ann) = shop(&machine);
    ann.call("hive_start", json!({ "id": "shop.1" }));
    for path in ["cart.txt", "[id].txt", "bobs.txt", "later.txt"] {
        repo.write(path, "new\n");
    }
    let held =
        lead.call("swarmmail_reserve", json!({"agent_name": "bob", "paths": ["$PWD/bobs.txt"]}));
    assert_eq!(held["granted"][0]["path_pattern"], "bobs.txt");
    let done =
        |files: &[&str]| json!({"bead_id": "shop.1", "summary": "Done", "files_touched": files});
    let refused = ann.refused("swarm_complete", done(&["cart.txt", "bobs.txt"]));
    assert_eq!(refused["conflicts"][0]["holder"], "bob");
    let submitted = ann.call("swarm_complete", done(&["cart.txt", "$PWD/[id].txt"]));
    assert_eq!(submitted["files_touched"], json!(["[id].txt", "cart.txt"]));
    assert_eq!(submitted["message"], "Submitted for review; no verify command ran");

    let verdict = json!({"agent_name": "lead", "task_id": "shop.1", "status": "needs_changes", "issues": [{"issue": "More"}]});
    lead.call("swarm_review_feedback", verdict);
    repo.write(".swarm/config.toml", "verify = 'true'\n");
    let again = ann.call("swarm_complete", done(&["cart.txt", "[id].txt", "later.txt"]));
    assert_eq!(again["files_touched"], json!(["[id].txt", "cart.txt", "later.txt"]));
    assert_has(&again["message"], "Verified");
}

#[test]
fn the_author_of_a_cell_that_was_sent_back_is_told_to_start_it() {
    let machine = Machine::with_nodes(1);
    let (repo, mut lead, mut ann) = shop(&machine);
    repo.write("cart.txt", "new\n");
    ann.call("swarm_complete", json!({"bead_id": "shop.1", "summary": "Done"}));
    send_back(&mut lead);
    let cell = &ann.call("swarm_situation", json!({}))["cells"][0];
    assert_has(&cell["feedback"], "No total");
    assert_has(&cell["next_step"], r#"hive_start{id: "shop.1"}"#);
    let cart = json!({ "paths": ["cart.txt"] });
    assert_has(&ann.refused("swarmmail_reserve", cart.clone())["hint"], "hive_start");
    ann.call("hive_start", json!({ "id": "shop.1" }));
    ann.call("swarmmail_reserve", cart);
}

#[test]
fn a_restore_can_be_undone_after_another() {
    let machine = Machine::with_nodes(1);
    let (repo, _lead, mut ann) = shop(&machine);
    ann.call("hive_start", json!({ "id": "shop.1" }));
    repo.write("cart.txt", "first\n");
    ann.call("swarm_checkpoint", json!({ "checkpoint_name": "safe" }));
    repo.write("cart.txt", "second\n");
    let mut restore = |which: Value| {
        ann.call("swarm_restore_checkpoint", json!({ "checkpoint_name": which }))["undo_with"]
            .take()
    };
    let undo = restore("safe".into());
    restore("safe".into());
    restore(undo);
    assert_eq!(fs::read_to_string(repo.path().join("cart.txt")).unwrap(), "second\n");
}

#[test]
fn hints_name_tools() {
    let machine = Machine::with_nodes(1);
    let (_repo, mut lead, mut ann) = shop(&machine);
    ann.call("hive_start", json!({ "id": "shop.1" }));
    let restore = ann.refused("swarm_restore_checkpoint", json!({ "checkpoint_name": "none" }));
    assert_has(&restore["hint"], r#"swarm_recover{bead_id: "shop.1"}"#);
    for (tool, arguments, advice) in [
        ("swarmmail_reserve", json!({ "paths": ["a"] }), "end it with hive_close"),
        ("swarm_complete", json!({"bead_id": "shop", "summary": "Done"}), "hive_close{id}"),
        ("hive_start", json!({"agent_name": "bob", "id": "shop.1"}), "hive_ready"),
    ] {
        assert_has(&lead.refused(tool, arguments)["hint"], advice);
    }
}
