use std::fs;
use std::os::unix::fs::symlink;
use std::slice::from_ref;

use swarm_checkout::{CommitId, Repository, Scope};

use crate::sandbox::{Sandbox, assert_says, patterns};

async fn take(repository: &Repository, parent: &CommitId, scope: Scope<'_>) -> CommitId {
    repository.snapshot(from_ref(parent), "Checkpoint", scope).await.unwrap().commit
}

#[tokio::test]
async fn takes_the_working_files_and_touches_nothing() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    home.write("kept.log", "1");
    home.git(&["add", "--force", "kept.log"]);
    let base = home.commit(&[]);
    home.git(&["switch", "-c", "runners-own"]);
    let head = home.commit(&[("committed", "")]);
    home.git(&["mv", "src/b.txt", "moved"]);
    for name in ["kept.log", "ignored.log", "-n", ":(top)x", "é \"q\"\n"] {
        home.write(name, "2");
    }
    home.script("a.txt", "");
    symlink("nowhere", home.0.join("link")).unwrap();
    home.git(&["init", "nested"]);
    home.script(".git/hooks/post-index-change", "touch hook-ran");
    home.write(".git/index.lock", "");
    let index = fs::read(home.0.join(".git/index")).unwrap();

    let repository = sandbox.open(&home).await;
    let snapshot = repository.snapshot(from_ref(&base), "-m", Scope::All).await.unwrap();
    let commit = &snapshot.commit;
    assert_eq!(
        repository.changed_paths(&base, commit).await.unwrap(),
        [
            "-n",
            ":(top)x",
            "a.txt",
            "committed",
            "kept.log",
            "link",
            "moved",
            "src/b.txt",
            "é \"q\"\n"
        ]
    );
    assert_eq!(snapshot.nested_repositories, ["nested"]);
    assert_eq!(repository.parents(commit).await.unwrap(), [base]);
    assert_eq!(home.git(&["log", "-1", "--format=%an %s", commit.as_str()]), "Swarm -m");
    let modes = home.git(&["ls-tree", "--format=%(objectmode)", commit.as_str(), "a.txt", "link"]);
    assert_eq!(modes, "100755\n120000");
    assert_eq!(fs::read(home.0.join(".git/index")).unwrap(), index);
    assert_eq!(home.id("HEAD"), head);
    assert!(!home.has("hook-ran"));
    let shared = |entry: fs::DirEntry| entry.file_name().to_string_lossy().contains("sharedindex");
    assert!(!fs::read_dir(home.0.join(".git")).unwrap().flatten().any(shared));

    let again = || repository.snapshot_if_changed(commit, &[], "Again", Scope::All);
    assert_eq!(again().await.unwrap(), None);
    home.write("kept.log", "3");
    home.git(&["config", "user.name", "Grace"]);
    home.git(&["config", "user.email", "grace@example.com"]);
    let changed = again().await.unwrap().unwrap().commit;
    assert_eq!(home.git(&["log", "--format=%an", changed.as_str()]), "Grace");
}

#[tokio::test]
async fn restores_deletions_and_changes_of_kind() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let (repository, base) = (sandbox.open(&home).await, home.id("HEAD"));
    home.delete("a.txt");
    home.write("a.txt/now-a-folder", "1");
    home.delete("src");
    symlink("a.txt", home.0.join("src")).unwrap();
    let saved = take(&repository, &base, Scope::All).await;
    let index = fs::read(home.0.join(".git/index")).unwrap();

    home.write("untracked", "");
    home.write("ignored.log", "");
    repository.restore(&base, Scope::All).await.unwrap();
    assert_eq!((home.read("a.txt"), home.read("src/b.txt")), ("a\n".into(), "b\n".into()));
    assert!(!home.has("untracked") && home.has("ignored.log"));

    let restored = repository.restore(&saved, Scope::All).await.unwrap();
    assert_eq!(restored, ["a.txt", "a.txt/now-a-folder", "src", "src/b.txt"]);
    assert_eq!(home.read("src/now-a-folder"), "1");
    assert_eq!(fs::read(home.0.join(".git/index")).unwrap(), index);
}

#[tokio::test]
async fn a_scope_leaves_others_files_alone() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let (repository, base) = (sandbox.open(&home).await, home.id("HEAD"));
    let ours = patterns(&["src/**", "lib"]);
    let scope = Scope::Only(&ours);
    home.commit(&[("theirs/committed", "")]);
    home.delete("src/b.txt");
    for name in ["src/new", "lib/x", "a.txt", "theirs/untracked"] {
        home.write(name, "1");
    }
    let saved = take(&repository, &base, scope).await;
    let changed = repository.changed_paths(&base, &saved).await.unwrap();
    assert_eq!(changed, ["lib/x", "src/b.txt", "src/new"]);

    home.write("a.txt", "2");
    assert_eq!(repository.snapshot_if_changed(&saved, &[], "", scope).await.unwrap(), None);
    home.write("src/new", "2");
    home.write("src/b.txt", "2");
    assert_eq!(repository.restore(&saved, scope).await.unwrap(), ["src/b.txt", "src/new"]);
    assert_eq!((home.read("src/new"), home.read("a.txt")), ("1".into(), "2".into()));
    assert!(!home.has("src/b.txt") && home.has("theirs/untracked") && home.has("theirs/committed"));
}

#[tokio::test]
async fn works_in_the_middle_of_a_merge_and_with_sha256() {
    let sandbox = Sandbox::new();
    let home = sandbox.make(&["init", "--object-format=sha256"], "home");
    let repository = sandbox.open(&home).await;
    home.write("a", "0\n");
    let base = repository.snapshot(&[], "First", Scope::Only(&patterns(&["a"]))).await.unwrap();
    assert_eq!((base.commit.as_str().len(), home.show(&base.commit, "a")), (64, "0".into()));

    let base = home.commit(&[]);
    let theirs = home.commit(&[("a", "1\n")]);
    home.commit_on(&base, &[("a", "2\n")]);
    assert!(!home.try_git(&["merge", theirs.as_str()]).status.success());
    assert_eq!(home.show(&take(&repository, &base, Scope::All).await, "a"), home.read("a").trim());
    assert_eq!(home.show(&take(&repository, &base, Scope::Only(&[])).await, "a"), "0");
}

#[tokio::test]
async fn submodules_and_sparse_checkouts_lose_nothing() {
    let sandbox = Sandbox::new();
    sandbox.repository("library");
    let home = sandbox.repository("home");
    home.git(&["submodule", "add", "../library", "library"]);
    let base = home.commit(&[]);
    // Git cannot have an index that is both split and sparse.
    home.git(&["config", "core.splitIndex", "false"]);
    home.git(&["sparse-checkout", "set", "--sparse-index", "other"]);
    assert!(!home.has("src"));
    let repository = sandbox.open(&home).await;
    let worktree = repository.add_worktree(sandbox.path("work"), &base).await.unwrap();
    assert!(worktree.root().join("src/b.txt").exists());
    for checkout in [&repository, &worktree] {
        assert_eq!(checkout.snapshot_if_changed(&base, &[], "", Scope::All).await.unwrap(), None);
    }
    home.git(&["-C", "library", "commit", "--allow-empty", "-m", "Move on"]);
    let saved = take(&repository, &base, Scope::All).await;
    assert_eq!(repository.changed_paths(&base, &saved).await.unwrap(), ["library"]);
}

#[tokio::test]
async fn history_can_be_read() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let (repository, base) = (sandbox.open(&home).await, home.id("HEAD"));
    let left = home.commit(&[("é", &"é\n".repeat(100_000))]);
    let right = home.commit_on(&base, &[("a.txt", "z\n")]);
    assert_eq!(repository.merge_base(&left, &right).await.unwrap(), Some(base.clone()));
    assert!(repository.is_ancestor(&base, &left).await.unwrap());
    assert!(!repository.is_ancestor(&left, &right).await.unwrap());

    let diff = repository.diff(&base, &right, usize::MAX).await.unwrap();
    assert!(diff.text.ends_with("+++ b/a.txt\n@@ -1 +1 @@\n-a\n+z\n") && !diff.truncated);
    let cut = repository.diff(&base, &left, 14).await.unwrap();
    assert_eq!((cut.text.as_str(), cut.truncated), ("diff --git a/", true));
}

/// Other systems refuse to create such a file.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_text_is_saved_and_then_named() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    let home = sandbox.repository("home");
    let (repository, base) = (sandbox.open(&home).await, home.id("HEAD"));
    fs::write(home.0.join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    let saved = take(&repository, &base, Scope::All).await;
    assert_says(repository.changed_paths(&base, &saved).await.unwrap_err(), "\"caf\\xe9\" is not");
}

#[tokio::test]
async fn files_that_git_would_reduce_to_a_link_are_named() {
    let sandbox = Sandbox::new();
    sandbox.repository("library");
    let home = sandbox.repository("home");
    let (repository, base) = (sandbox.open(&home).await, home.id("HEAD"));
    home.git(&["submodule", "add", "../library", "library"]);
    home.git(&["clone", "../library", "stray"]);
    home.git(&["add", "stray"]);
    let left_out = async |checkout: &Repository| {
        checkout.snapshot(from_ref(&base), "Work", Scope::All).await.unwrap().nested_repositories
    };
    assert_eq!(left_out(&repository).await, ["stray"]);
    let saved = take(&repository, &base, Scope::All).await;
    assert_eq!(repository.changed_paths(&base, &saved).await.unwrap(), [".gitmodules", "library"]);
    home.write("library/new", "");
    assert_eq!(left_out(&repository).await, ["library", "stray"]);

    let worktree = repository.add_worktree(sandbox.path("work"), &saved).await.unwrap();
    assert_eq!(left_out(&worktree).await, [""; 0]);
    fs::write(worktree.root().join("library/new"), "").unwrap();
    assert_eq!(left_out(&worktree).await, ["library"]);
}
