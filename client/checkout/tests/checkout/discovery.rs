use std::os::unix::fs::symlink;

use swarm_checkout::{BranchName, CommitId, Error, RefName};

use crate::sandbox::{Folder, Sandbox, branch};

async fn project(sandbox: &Sandbox, folder: &Folder) -> String {
    let repository = sandbox.open(folder).await;
    repository.project(&repository.config().unwrap()).await.unwrap()
}

#[tokio::test]
async fn every_way_into_a_repository_is_one_project() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    home.git(&["worktree", "add", "--detach", "../linked"]);
    symlink(&home.0, sandbox.path("link")).unwrap();
    sandbox.make(&["clone", "--bare", "home"], "bare.git");
    let relative = sandbox.make(&["clone", "home"], "relative");
    relative.git(&["remote", "set-url", "origin", "../bare"]);
    let ways = [
        Folder(home.0.join("src")),
        Folder(sandbox.path("linked")),
        Folder(sandbox.path("link/src")),
        sandbox.make(&["clone", "link"], "clone"),
        sandbox.make(&["clone", "linked"], "of-linked"),
        sandbox.make(&["clone", &format!("file://{}", sandbox.path("bare.git").display())], "url"),
        relative,
    ];
    let all_are = async |expected: &str| {
        for way in &ways {
            assert_eq!(project(&sandbox, way).await, expected, "{:?}", way.0);
        }
    };
    all_are(home.0.to_str().unwrap()).await;

    home.git(&["remote", "add", "origin", "../bare.git"]);
    all_are(sandbox.path("bare.git").to_str().unwrap()).await;

    home.git(&["remote", "set-url", "origin", "https://me:secret@Example.invalid/team/app.git"]);
    all_are("example.invalid/team/app").await;
    assert_eq!(
        sandbox.remote(&home).await.to_string(),
        "origin (https://Example.invalid/team/app.git)"
    );

    home.write(".swarm/config.toml", "project = 'app'");
    all_are("app").await;
}

#[tokio::test]
async fn says_what_is_missing() {
    let sandbox = Sandbox::new();
    let git = sandbox.git();
    assert!(matches!(git.discover(sandbox.path("")).await, Err(Error::NoRepository(_))));
    assert!(matches!(git.discover(sandbox.path("absent")).await, Err(Error::Io { .. })));
    let bare = sandbox.make(&["init", "--bare"], "bare");
    assert!(matches!(git.discover(&bare.0).await, Err(Error::NoWorkingTree(_))));

    let empty = sandbox.make(&["init", "-b", "trunk"], "two\nlines");
    let repository = sandbox.open(&empty).await;
    assert_eq!(repository.root(), empty.0);
    assert_eq!(repository.current_branch().await.unwrap(), Some(branch("trunk")));
    assert!(matches!(repository.head().await, Err(Error::NoCommits(_))));
    let without_git = git.program(sandbox.path("no-git")).discover(&empty.0).await;
    assert!(matches!(without_git, Err(Error::NoGit(_))));
}

#[tokio::test]
async fn text_is_never_an_option() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let repository = sandbox.open(&home).await;
    assert_eq!(repository.resolve("main").await.unwrap(), home.id("HEAD"));
    for text in ["--all", "", "^main", "main..main", "nothing", "HEAD:a.txt", "a\0b"] {
        let found = repository.resolve(text).await;
        assert!(matches!(found, Err(Error::UnknownRevision(_))), "{text:?}: {found:?}");
        assert!(CommitId::parse(text).is_err());
    }
    let names = "a a/b é a.b a@b +a -a HEAD a..b a/ /a a//b .a a/.b a. a.lock a.lock/b a@{b a:b \
                 a* a? a[ a^ a~ a\\b a\x7f";
    for name in names.split(' ') {
        let accepted = |arguments: &[&str]| home.try_git(arguments).status.success();
        let full = format!("refs/x/{name}");
        assert_eq!(RefName::parse(&full).is_ok(), accepted(&["check-ref-format", &full]), "{name}");
        let by_git = accepted(&["check-ref-format", "--branch", name]);
        assert_eq!(BranchName::parse(name).is_ok(), by_git, "{name}");
    }
    assert!(BranchName::parse(&"a".repeat(swarm_checkout::MAX_REF_BYTES)).is_ok());
    assert!(BranchName::parse(&"a".repeat(swarm_checkout::MAX_REF_BYTES + 1)).is_err());
}
