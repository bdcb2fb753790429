//! Cells, as far as they need no runner.

use futures::future::join_all;
use serde_json::json;
use swarm_api::v1::{ClaimCellRequest, ErrorCode};
use swarm_tests::Machine;

#[tokio::test(flavor = "multi_thread")]
async fn of_forty_agents_that_claim_one_cell_through_three_nodes_one_wins() {
    let machine = Machine::with_nodes(3).with_env("SWARM_PROJECT", "shop");
    machine.swarm("cell create Contested --id prize").ok();
    let nodes = machine.nodes();
    let mut agents = Vec::new();
    for n in 0..40 {
        let client = machine.client_through(&[&nodes[n % 3].address]).await;
        agents.push(client.scoped("shop", format!("agent{n}")));
    }
    let claim = || ClaimCellRequest { id: "prize".into(), ..Default::default() };
    let outcomes = join_all(agents.iter().map(|agent| agent.call(claim()))).await;

    let refusals = outcomes.iter().filter_map(|it| it.as_ref().err()).map(|error| error.code());
    assert_eq!(refusals.collect::<Vec<_>>(), [ErrorCode::Conflict; 39]);
    let winner = outcomes.iter().position(Result::is_ok).unwrap();
    let cell = &machine.swarm("cell show prize").json()["cell"];
    assert_eq!((&cell["owner"], &cell["attempt"]), (&json!(format!("agent{winner}")), &json!(1)));
}

#[test]
fn closing_by_hand_needs_a_reason_and_says_whether_dependents_may_go_ahead() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("cell create Login --type epic --id login").agent("lead").ok();
    repo.swarm("cell create Types --parent login --files src").ok();
    repo.swarm("cell create Routes --parent login --depends-on login.1").ok();
    let ready = || repo.swarm("cell list --ready").json()["cells"][0]["id"].clone();
    assert_eq!(ready(), "login.1");

    repo.swarm("cell close login.1").run().exits(1).says("--reason");
    repo.swarm("cell close login.1 --reason dropped").ok().prints("closed by hand");
    assert_eq!(ready(), json!(null));
    repo.swarm("cell reopen login.1").ok();
    repo.swarm("cell close login.1 --reason done --satisfies-dependents").ok();
    assert_eq!(ready(), "login.2");
    repo.swarm("cell show login").ok().prints("1/2 closed").prints("Routes");
}

#[test]
fn an_update_changes_only_what_it_names_and_refuses_a_cycle() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("cell create First --id a --labels x,y --files src --priority 1").ok();
    repo.swarm("cell create Second --id b --depends-on a").ok();
    let before = repo.swarm("cell show a").json();
    repo.swarm("cell update a --title Changed --depends-on b").run().exits(1).says("cycle");
    assert_eq!(repo.swarm("cell show a").json(), before);

    let mut expected = before["cell"]["spec"].clone();
    (expected["labels"], expected["priority"]) = (json!([]), json!(0));
    assert_eq!(repo.swarm("cell update a --labels --priority 0").json()["cell"]["spec"], expected);
    assert_eq!(expected["files"], json!(["src/**"]));
}

#[test]
fn closing_an_approved_cell_waits_for_its_landing() {
    let machine = Machine::new().with_env("SWARM_AGENT", "author");
    let repo = machine.repo("shop");
    repo.swarm("cell create Greet --id greet --files hello.txt --target next").ok();
    let claimed = repo.swarm("cell claim greet --worktree").json();
    let worktree = repo.join(claimed["folder"].as_str().unwrap());
    worktree.write("hello.txt", "hello\n");
    let submitted = worktree.swarm("cell complete greet --summary done").json();
    let commit = submitted["cell"]["submission"]["commit"].as_str().unwrap();
    repo.swarm("cell review greet --approve --no-land --commit").arg(commit).agent("critic").ok();

    let mut close = repo.swarm("cell close greet --json").spawn();
    close.wait_for("waiting for it to land on next");
    repo.swarm("cell land greet").agent("critic").ok();
    assert_eq!(close.wait().exits(0).json()["cell"]["closure"]["resolution"], "landed");
    assert_eq!(repo.git("show next:hello.txt"), "hello");
}
