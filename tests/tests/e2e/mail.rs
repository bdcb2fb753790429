//! Mail between agents.

use swarm_api::v1::{AckMessageRequest, ListInboxRequest};
use swarm_tests::{Folder, Machine, soon};

/// A repository in which `agent` is known, and so can be written to.
fn repo_with(machine: &Machine, agent: &str) -> Folder {
    let repo = machine.repo("shop");
    repo.swarm("reserve docs/").agent(agent).ok();
    repo
}

#[test]
fn mail_to_a_misspelt_name_is_refused_with_the_right_one() {
    let machine = Machine::new();
    let repo = repo_with(&machine, "reviewer");
    assert_eq!(repo.swarm("mail send reviwer Ready").refused(1)["suggestion"], "reviewer");
    repo.swarm("mail send reviewer,reviwer Ready").run().exits(1).says("did you mean reviewer?");
    assert_eq!(repo.swarm("mail inbox").agent("reviewer").json()["unread"], 0);
}

#[test]
fn mail_cannot_be_sent_as_another_principals_agent() {
    let machine = Machine::with_nodes(1).with_env("SWARM_PROJECT", "shop");
    let eve = machine.teammate("eve").with_env("SWARM_PROJECT", "shop");
    machine.swarm("reserve docs/").agent("BlueLake").ok();
    for name in ["BlueLake", "bluelake", "tester"] {
        let refusal = eve.swarm("mail send BlueLake Forged").agent(name).refused(1);
        assert_eq!(refusal["code"], "permission_denied");
    }
    assert_eq!(eve.swarm("mail send BlueLake Honest").json()["header"]["from"], "eve");
    assert_eq!(machine.swarm("mail inbox").agent("BlueLake").json()["unread"], 1);
}

#[test]
fn a_body_reads_alike_from_an_argument_a_file_or_stdin() {
    let machine = Machine::new();
    let repo = repo_with(&machine, "ann");
    repo.write("note.txt", "\u{feff}第一行\r\nsecond");
    for send in [
        repo.swarm("mail send ann Note").arg("第一行\nsecond"),
        repo.swarm("mail send ann Note --file note.txt"),
        repo.swarm("mail send ann Note -").stdin("第一行\r\nsecond"),
    ] {
        let id = send.json()["header"]["id"].to_string();
        assert_eq!(repo.swarm("mail read").arg(id).json()["message"]["body"], "第一行\nsecond");
    }
}

#[test]
fn the_inbox_gives_five_headers_with_urgent_ones_first() {
    let machine = Machine::new();
    let repo = repo_with(&machine, "ann");
    for n in 1..=6 {
        repo.swarm(&format!("mail send ann note{n}")).ok();
    }
    repo.swarm("mail send ann fire --importance urgent").ok();
    let inbox = repo.swarm("mail inbox").agent("ann").ok().says("2 more");
    let subjects = inbox.stdout.lines().skip(1).map(|line| line.rsplit(' ').next().unwrap());
    assert_eq!(subjects.collect::<Vec<_>>(), ["fire", "note1", "note2", "note3", "note4"]);
}

#[test]
fn a_watch_starts_with_unread_mail_and_is_then_pushed_the_rest() {
    let machine = Machine::new();
    let repo = repo_with(&machine, "ann");
    let old = repo.swarm("mail send ann old").json()["header"]["id"].to_string();
    repo.swarm("mail read").arg(old).agent("ann").ok();
    repo.swarm("mail send ann unread").ok();
    let mut watch = repo.swarm("mail watch --count 2 --json").agent("ann").spawn();
    watch.wait_for("unread");
    repo.swarm("mail send tester elsewhere").ok();
    repo.swarm("mail send ann pushed").ok();
    let headers = watch.wait().exits(0).json_lines();
    assert_eq!(headers.iter().map(|it| &it["subject"]).collect::<Vec<_>>(), ["unread", "pushed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn mail_pushed_over_a_link_that_drops_before_the_ack_comes_again_and_is_stored_once() {
    let machine = Machine::with_nodes(3).with_env("SWARM_PROJECT", "shop");
    machine.swarm("reserve docs/").agent("ann").ok();
    let node = machine.follower();
    let doomed = machine.client_through(&[&node.address]).await.scoped("shop", "ann");
    let mut inbox = doomed.follow_inbox().await.unwrap();
    machine.swarm("mail send ann first --ack").ok();
    let pushed = soon("the push", inbox.next()).await.unwrap();
    node.kill();

    let ann = machine.client("shop", "ann").await;
    let mut inbox = ann.follow_inbox().await.unwrap();
    assert_eq!(soon("the second delivery", inbox.next()).await.unwrap(), pushed);
    ann.call(AckMessageRequest { scope: None, id: pushed.id }).await.unwrap();
    assert_eq!(ann.call(ListInboxRequest::default()).await.unwrap().entries.len(), 1);

    machine.swarm("mail send ann second").ok();
    for mut inbox in [inbox, ann.follow_inbox().await.unwrap()] {
        assert_eq!(soon("the next message", inbox.next()).await.unwrap().subject, "second");
    }
}
