use std::slice::from_ref;
use std::time::Duration;

use swarm_checkout::{CONFIG_PATH, Config, Error};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

use crate::sandbox::{Sandbox, assert_says, branch};

#[tokio::test]
async fn commits_travel_under_the_prefix() {
    let sandbox = Sandbox::new();
    let (bare, one, two) = sandbox.team();
    let unpushed = one.commit(&[("new", "1")]);
    one.git(&["tag", "-a", "-m", "Private", "private"]);
    one.git(&["config", "remote.origin.mirror", "true"]);
    one.script(".git/hooks/pre-push", "exit 1");
    let (sender, receiver) = (sandbox.remote(&one).await, sandbox.remote(&two).await);
    let name = sender.prefix().join("epic/base").unwrap();
    let neighbour = sender.prefix().join("epic2/base").unwrap();
    assert!(matches!(
        receiver.fetch_commit(&unpushed, &name).await,
        Err(Error::MissingCommit { .. })
    ));

    sender.publish(&unpushed, &name).await.unwrap();
    sender.publish(&unpushed, &neighbour).await.unwrap();
    receiver.fetch_commit(&unpushed, &name).await.unwrap();
    assert_eq!(two.show(&unpushed, "new"), "1");
    assert_eq!(bare.git(&["tag"]), "");
    let epic = sender.prefix().join("epic").unwrap();
    assert_eq!(receiver.list_refs(&epic).await.unwrap(), [(name.clone(), unpushed.clone())]);

    for _ in 0..2 {
        receiver.delete_refs(from_ref(&name)).await.unwrap();
    }
    assert_eq!(sender.list_refs(sender.prefix()).await.unwrap(), [(neighbour, unpushed.clone())]);
    let main = branch("main").to_ref();
    assert_says(sender.publish(&unpushed, &main).await.unwrap_err(), "not under refs/swarm");
    assert_says(sender.delete_refs(&[main]).await.unwrap_err(), "not under refs/swarm");
}

#[tokio::test]
async fn racing_creators_agree_on_a_branch() {
    let sandbox = Sandbox::new();
    let (bare, one, two) = sandbox.team();
    let (old, new) = (one.id("HEAD"), two.commit(&[("new", "")]));
    let (first, second) = (sandbox.remote(&one).await, sandbox.remote(&two).await);
    for round in 0..5 {
        let name = branch(&format!("swarm/{round}"));
        assert_eq!(first.fetch_branch(&name).await.unwrap(), None);
        let tips =
            tokio::join!(first.ensure_branch(&name, &old), second.ensure_branch(&name, &new));
        let tip = bare.id(name.as_str());
        assert_eq!((tips.0.unwrap(), tips.1.unwrap()), (tip.clone(), tip));
    }
}

#[tokio::test]
async fn a_probe_leaves_nothing_and_explains_refusals() {
    let sandbox = Sandbox::new();
    let (bare, one, _) = sandbox.team();
    let remote = sandbox.remote(&one).await;
    let refs = || (bare.git(&["for-each-ref"]), one.git(&["for-each-ref"]));
    let before = refs();
    assert_eq!(remote.probe().await.unwrap(), []);
    assert_eq!(refs(), before);

    bare.script(
        "hooks/pre-receive",
        "grep -q refs/heads/ || { printf 'branches\\033[2J only'; exit 1; }",
    );
    let refusal = remote.probe().await.unwrap_err();
    assert_says(&refusal, "branches [2J only");
    assert_says(&refusal, "set `ref_prefix`");
    one.write(CONFIG_PATH, "ref_prefix = 'refs/heads/swarm-refs'");
    assert_eq!(sandbox.remote(&one).await.probe().await.unwrap(), []);
    assert_eq!(refs(), before);

    bare.delete("hooks/pre-receive");
    bare.git(&["config", "receive.denyDeletes", "true"]);
    let left = remote.probe().await.unwrap();
    assert_eq!(left.len(), 1);
    assert_says(refs().0, left[0].as_str());

    one.write(CONFIG_PATH, "remote = 'upstream'");
    let repository = sandbox.open(&one).await;
    let unknown = repository.remote(&repository.config().unwrap()).await;
    assert!(matches!(unknown, Err(Error::UnknownRemote(_))));
}

#[tokio::test]
async fn a_silent_server_costs_only_the_time_limit() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://me:secret@{}/app", server.local_addr().unwrap());
    home.git(&["remote", "add", "origin", &url]);
    home.git(&["config", "http.proxy", ""]);
    let git = sandbox.git().network_time_limit(Duration::from_millis(200));
    let remote = git.discover(&home.0).await.unwrap().remote(&Config::default()).await.unwrap();
    let error = remote.tip(&branch("main")).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }));
    assert_says(&error, "did not finish within 200ms");
    assert!(!error.to_string().contains("secret"));
}

#[tokio::test]
async fn dropping_a_call_ends_what_git_started() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    home.git(&["remote", "add", "origin", &format!("http://{}/app", server.local_addr().unwrap())]);
    home.git(&["config", "http.proxy", ""]);
    let (remote, main) = (sandbox.remote(&home).await, branch("main"));
    let mut connection = tokio::select! {
        answer = remote.tip(&main) => panic!("nobody answered, yet: {answer:?}"),
        accepted = server.accept() => accepted.unwrap().0,
    };
    // The connection belongs to git's child, `git-remote-http`, and closes when that ends.
    let mut request = Vec::new();
    let closed =
        tokio::time::timeout(Duration::from_secs(60), connection.read_to_end(&mut request));
    assert!(closed.await.is_ok());
}
