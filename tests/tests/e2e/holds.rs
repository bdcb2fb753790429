//! Reservations, from the command line.

use serde_json::Value;
use swarm_tests::{Folder, Machine, Signal};

fn listed(repo: &Folder, list: &str) -> Vec<Value> {
    repo.swarm("reservations").json()[list].as_array().unwrap().clone()
}

/// The conflict, if any, that bob meets in asking for `asked` while ann holds `held`.
fn conflict(repo: &Folder, held: &str, asked: &str) -> Option<Value> {
    repo.swarm("reserve").arg(held).agent("ann").ok();
    let ran = repo.swarm("reserve --json").arg(asked).agent("bob").run();
    repo.swarm("release --revoke --all").ok();
    (ran.code != Some(0)).then(|| ran.exits(3).json()["error"]["conflicts"][0].take())
}

#[test]
fn overlapping_patterns_conflict_both_ways_and_name_a_witness() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    for (a, b, witness) in
        [("src/app.rs", "src/**", "src/app.rs"), ("src/a*.rs", "src/*b.rs", "src/ab.rs")]
    {
        for (held, asked) in [(a, b), (b, a)] {
            let conflict = conflict(&repo, held, asked).expect(asked);
            assert_eq!(conflict["holder"], "ann");
            assert_eq!(conflict["pattern"], held);
            assert_eq!(conflict["witness"], witness);
        }
    }
}

#[test]
fn patterns_that_share_no_path_do_not_conflict() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    for (a, b) in [("src/a/**", "src/b/**"), ("**/*.rs", "**/*.md"), ("README.md", "**/*.rs")] {
        assert_eq!([conflict(&repo, a, b), conflict(&repo, b, a)], [None, None]);
    }
}

#[test]
fn a_path_with_brackets_guards_that_very_file() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    for path in ["app/[id]/page.tsx", "app/(auth)/[[...sign-in]]/page.tsx"] {
        repo.swarm("reserve").arg(path).agent("ann").ok();
        let refusal = repo.swarm("reserve --literal").arg(path).agent("bob").refused(3);
        assert_eq!(refusal["conflicts"][0]["witness"], path);
    }
}

#[test]
fn paths_are_read_from_where_the_command_runs() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    let absolute = repo.path().join("README.md");
    let granted = repo.join("src").swarm("reserve ./app.rs ../docs/").arg(absolute).json();
    let patterns = granted["granted"].as_array().unwrap().iter().map(|hold| &hold["pattern"]);
    assert_eq!(patterns.collect::<Vec<_>>(), ["src/app.rs", "docs/**", "README.md"]);

    machine.swarm("-C shop reserve src").ok().prints("src/**");
    repo.swarm("release src docs/ ./README.md").ok();
    assert_eq!(listed(&repo, "holds")[0]["pattern"], "src/app.rs");
}

#[test]
fn a_refusal_names_the_holder_the_reason_and_the_end() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("reserve src/** --ttl 5h --reason 登录").agent("ann").ok();
    let refused = repo.swarm("reserve docs/** **/*.rs").agent("bob").run().exits(3);
    refused
        .says("ann holds src/** for “登录”, ending in ")
        .says("overlaps it at src/")
        .says("--wait");
    assert_eq!(listed(&repo, "holds").len(), 1);
}

#[test]
fn a_waiter_is_shown_whom_it_waits_behind_and_is_woken_by_the_release() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("reserve src/**").agent("ann").ok();
    let timed_out = repo.swarm("reserve src/app.rs --wait=1").agent("bob").refused(3);
    assert_eq!(timed_out["code"], "wait_timed_out");

    let mut waiting = repo.swarm("reserve src/app.rs --wait --json").agent("bob").spawn();
    waiting.wait_for("ann holds src/**");
    repo.swarm("reservations src").ok().prints("waiting");
    repo.swarm("release").agent("ann").ok();
    assert_eq!(waiting.wait().exits(0).json()["granted"][0]["agent"], "bob");
}

#[test]
fn ctrl_c_leaves_the_queue() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("reserve src/**").agent("ann").ok();
    let mut waiting = repo.swarm("reserve src/app.rs --wait").agent("bob").spawn();
    waiting.wait_for("ann holds");
    assert_eq!(listed(&repo, "waiters").len(), 1);
    waiting.signal(Signal::INT);
    waiting.wait().exits(130);
    assert_eq!(listed(&repo, "waiters").len(), 0);
}

#[test]
fn a_wait_that_would_deadlock_is_refused_with_the_cycle() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    repo.swarm("reserve a").agent("ann").ok();
    repo.swarm("reserve b").agent("bob").ok();
    let mut waiting = repo.swarm("reserve b --wait").agent("ann").spawn();
    waiting.wait_for("bob holds");
    repo.swarm("reserve a --wait").agent("bob").run().exits(3).says("cycle: ");
}

#[test]
fn the_holder_of_an_expired_or_revoked_hold_is_told_and_cannot_renew() {
    let machine = Machine::new();
    let repo = machine.repo("shop");
    for (agent, ttl, cause) in [("ann", "1s", "expired"), ("bob", "1h", "revoked")] {
        let granted = repo.swarm("reserve src/** --ttl").arg(ttl).agent(agent).json();
        let id = granted["granted"][0]["id"].to_string();
        let told = repo.swarm("mail watch --count 1 --json").agent(agent).spawn();
        if cause == "revoked" {
            repo.swarm("release --revoke --reason needed --id").arg(&id).ok();
        }
        let header = told.wait().exits(0).json();
        assert_eq!(header["kind"], "loss");
        repo.swarm("mail read").arg(header["id"].to_string()).ok().prints(cause).prints("src/**");

        let refusal = repo.swarm("renew --id").arg(&id).agent(agent).refused(1);
        assert_eq!(refusal["code"], "lost");
        assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
        assert_eq!(repo.swarm("renew").agent(agent).refused(1)["code"], "lost");
        assert_eq!(listed(&repo, "holds").len(), 0);
    }
}
