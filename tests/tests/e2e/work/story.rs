//! The demo's story: two epics land while the leader and a worker are killed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use swarm_tests::{Folder, Machine, Running, Signal, eventually};

use super::rig::{landed_in, summary_of, wait_until_gone};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/demo");

/// A worker on a machine of its own, which is dropped after it.
fn hire(host: &Machine, remote: &Folder, name: &str) -> (Running, Machine) {
    let machine = host.teammate(name).with_env("DEMO", DEMO);
    let config = "[runners.scripted]\nrun = 'sh \"$DEMO/agent.sh\"'";
    fs::write(machine.home().path().join("worker.toml"), config).unwrap();
    let clone = machine.clone_repo(remote.path(), "till");
    let mut worker =
        clone.swarm("worker --allow-commands --presence-timeout 8s").agent(name).spawn();
    worker.wait_for("is ready");
    (worker, machine)
}

/// Starts one of the demo's plans, and gives its epic's id.
fn start(checkout: &Folder, plan: &str) -> (Running, String) {
    let mut run = checkout.swarm("run --auto --json").arg(Path::new(DEMO).join(plan)).spawn();
    run.wait_for("}\n");
    let started: Value = serde_json::from_str(run.stdout().lines().next().unwrap()).unwrap();
    let epic = started["epic"]["id"].as_str().unwrap().to_owned();
    (run, epic)
}

#[test]
fn two_epics_land_although_the_leader_and_a_worker_are_killed() {
    let host = Machine::with_nodes(3);
    host.root().command("cp").arg("-R").arg(Path::new(DEMO).join("till")).arg("seed").ok();
    let (seed, remote) = (host.root().join("seed"), host.root().join("till.git"));
    seed.git("init --quiet");
    seed.commit("Add the till");
    host.root().git("clone --quiet --bare seed till.git");
    remote.git("remote remove origin");
    let checkout = host.clone_repo(remote.path(), "till");
    let mut workers =
        BTreeMap::from(["ada", "bob", "cyd"].map(|it| (it, hire(&host, &remote, it))));
    let cell = |id: &str| checkout.swarm("cell show").arg(id).json()["cell"].take();

    let (pricing_run, pricing) = start(&checkout, "pricing.json");
    let [discounts, tax, total] = [1, 2, 3].map(|number| format!("{pricing}.{number}"));
    let checkpoint = eventually("a checkpoint", || {
        Some(cell(&discounts)["checkpoint"].take()).filter(Value::is_object)
    });
    let (manual_run, manual) = start(&checkout, "manual.json");
    let refunds = format!("{manual}.1");
    assert!(manual_run.stderr().contains(&format!("README.md, which {discounts} of another")));
    assert_eq!(cell(&refunds)["attempt"], 0);

    let victim = checkpoint["agent"].as_str().unwrap();
    let (worker, _its_machine) = workers.remove(victim).unwrap();
    host.leader().kill();
    worker.kill();
    wait_until_gone(checkpoint["notes"].as_str().unwrap().trim_matches(|c: char| !c.is_numeric()));
    for run in [pricing_run, manual_run] {
        assert_eq!(summary_of(&run.wait().exits(0))["epic"]["closure"]["resolution"], "completed");
    }

    checkout.git("pull --quiet --ff-only");
    checkout.command("sh").arg("test.sh").ok().prints("6 tests passed");
    let landed = landed_in(&checkout);
    let place = |id: &String| landed.iter().position(|it| it == id).unwrap();
    assert_eq!(landed.len(), 4);
    assert!(place(&discounts).max(place(&tax)) < place(&total));
    let merges = checkout.git("rev-list --first-parent --merges --reverse main");
    for id in [&discounts, &tax, &total, &refunds] {
        let (cell, merge) = (cell(id), merges.lines().nth(place(id)).unwrap());
        assert_eq!(cell["closure"]["commit"], merge);
        assert_eq!(cell["verdict"]["commit"], checkout.git(&format!("rev-parse {merge}^2")));
    }
    let heir = cell(&discounts)["submission"]["author"].as_str().unwrap().to_owned();
    assert_ne!(heir, victim);
    assert!(checkout.git("show main:lib/discount.sh").contains(&format!("by {victim}.")));
    assert!(checkout.git("show main:tests/discount.sh").contains(&format!("by {heir}.")));
    assert_eq!(cell(&tax)["setbacks"]["strikes"], 1);
    let readme = checkout.git("show main:README.md");
    assert!(readme.contains("tenth off") && readme.contains("refund"), "{readme}");

    assert_eq!(checkout.swarm("reservations").json()["holds"], json!([]));
    assert_eq!(checkout.swarm("cell list").json()["cells"], json!([]));
    for (mut worker, machine) in workers.into_values() {
        worker.signal(Signal::TERM);
        worker.wait().exits(0);
        assert_eq!(machine.root().join("till").git("worktree list").lines().count(), 1);
    }
    assert_eq!(remote.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}
