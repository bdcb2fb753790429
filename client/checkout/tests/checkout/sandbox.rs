//! A scratch folder with its own git configuration.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use swarm_checkout::{BranchName, CommitId, Git, Remote, Repository};
use swarm_pattern::Pattern;

/// Preferences that would change results if they were obeyed. Only the code under test sees them.
const AWKWARD_CONFIG: &str = "
[color]\nui = always
[commit]\ngpgsign = true
[gpg]\nprogram = false
[core]\nquotepath = true\nsplitIndex = true
[diff]\nrenames = copies\nnoprefix = true\nexternal = false\nignoreSubmodules = all
[fetch]\nprune = true\npruneTags = true
[merge]\nff = only\nrenames = false\nconflictStyle = diff3\nverifySignatures = true
[push]\nfollowTags = true\ngpgSign = true\ndefault = nothing
[status]\nshowUntrackedFiles = no
";

pub struct Sandbox {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

/// A repository as its user handles it.
pub struct Folder(pub PathBuf);

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::write(root.join("gitconfig"), AWKWARD_CONFIG).unwrap();
        Self { root, _folder: folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Git as a hook would inherit it, pointed at another repository.
    pub fn git(&self) -> Git {
        Git::default()
            .env("HOME", &self.root)
            .env("GIT_CONFIG_GLOBAL", self.path("gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.root.parent().unwrap())
            .env("GIT_DIR", self.path("elsewhere"))
            .env("GIT_INDEX_FILE", self.path("elsewhere/index"))
            .env("LANGUAGE", "de")
    }

    pub async fn open(&self, folder: &Folder) -> Repository {
        self.git().discover(&folder.0).await.unwrap()
    }

    pub async fn remote(&self, folder: &Folder) -> Remote {
        let repository = self.open(folder).await;
        repository.remote(&repository.config().unwrap()).await.unwrap()
    }

    /// Runs a git command that makes the folder `name`.
    pub fn make(&self, arguments: &[&str], name: &str) -> Folder {
        Folder(self.root.clone()).git(&[arguments, &[name]].concat());
        Folder(self.path(name))
    }

    /// A repository with one commit on `main`.
    pub fn repository(&self, name: &str) -> Folder {
        let folder = self.make(&["init", "-b", "main"], name);
        folder.commit(&[("a.txt", "a\n"), ("src/b.txt", "b\n"), (".gitignore", "*.log\n")]);
        folder
    }

    /// A bare remote and two clones of it.
    pub fn team(&self) -> (Folder, Folder, Folder) {
        self.repository("seed");
        let bare = self.make(&["clone", "--bare", "seed"], "team.git");
        (bare, self.make(&["clone", "team.git"], "one"), self.make(&["clone", "team.git"], "two"))
    }
}

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn try_git(&self, arguments: &[&str]) -> std::process::Output {
        Command::new("git")
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"])
            .args(["-c", "protocol.file.allow=always"])
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.0.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).symlink_metadata().is_ok()
    }

    pub fn delete(&self, name: &str) {
        let path = self.0.join(name);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> CommitId {
        files.iter().for_each(|(name, text)| self.write(name, text));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", "Work"]);
        self.id("HEAD")
    }

    /// Commits on top of `base`, moving no branch.
    pub fn commit_on(&self, base: &CommitId, files: &[(&str, &str)]) -> CommitId {
        self.git(&["switch", "--detach", base.as_str()]);
        self.commit(files)
    }

    pub fn id(&self, revision: &str) -> CommitId {
        self.git(&["rev-parse", revision]).parse().unwrap()
    }

    pub fn show(&self, commit: &CommitId, name: &str) -> String {
        self.git(&["show", &format!("{commit}:{name}")])
    }
}

pub fn branch(name: &str) -> BranchName {
    name.parse().unwrap()
}

pub fn patterns(texts: &[&str]) -> Vec<Pattern> {
    texts.iter().map(|text| Pattern::parse(text).unwrap()).collect()
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "expected {words:?} in {text:?}");
}
