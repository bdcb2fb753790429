//! A private index, through which trees are built without touching or locking the user's.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::git::{Command, fields, line};
use crate::history::Change;
use crate::{Error, Repository, Result, Scope};

const SETTINGS: &[&str] = &[
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "index.sparse=false",
];

/// How often the working files are read again when one changes under git's hands.
const MAX_READ_ATTEMPTS: usize = 5;

pub(crate) struct Index<'a> {
    repository: &'a Repository,
    folder: TempDir,
}

impl<'a> Index<'a> {
    pub fn empty(repository: &'a Repository) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("swarm-index-").tempdir();
        Ok(Self { repository, folder: folder.map_err(Error::io(&std::env::temp_dir()))? })
    }

    /// Starts from the user's index, whose record of sizes and times spares reading every file.
    pub async fn copy(repository: &'a Repository) -> Result<Self> {
        let index = Self::empty(repository)?;
        let source = repository.git_dir.join("index");
        match copy_with_time(&source, &index.folder.path().join("index")) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if let Some(head) = repository.find_commit("HEAD").await? {
                    index.git("read-tree").arg(head.as_str()).run().await?;
                }
            }
            Err(cause) => return Err(Error::Io { path: source, cause }),
        }
        Ok(index)
    }

    pub fn git(&self, name: &'static str) -> Command<'a> {
        let file = self.folder.path().join("index");
        self.repository.git(name).env("GIT_INDEX_FILE", file).settings(SETTINGS)
    }

    pub async fn write_tree(&self) -> Result<String> {
        Ok(line(&self.git("write-tree").run().await?))
    }

    /// Records the working files in `scope`, and returns the nested repositories it passed over.
    pub async fn add_working_files(&self, scope: Scope<'_>) -> Result<Vec<String>> {
        for _ in 1..MAX_READ_ATTEMPTS {
            match self.try_add(scope).await {
                Err(Error::Git { .. }) => {}
                done => return done,
            }
        }
        self.try_add(scope).await
    }

    /// `git add --all` would fail on a nested repository that has no commit, would record any
    /// other as a link that nobody can follow, and does not speak Swarm's patterns.
    async fn try_add(&self, scope: Scope<'_>) -> Result<Vec<String>> {
        let command = self.git("diff-files").args(["-z", "--name-status", "--no-renames"]);
        let tracked = command.arg("--ignore-submodules=dirty").run().await?;
        let (mut gone, mut present) = (Vec::new(), Vec::new());
        let mut tracked = fields(&tracked);
        while let (Some(status), Some(path)) = (tracked.next(), tracked.next()) {
            // No tree can be written while any path is unmerged, in scope or not.
            if status == b"U" || scope.covers(path)? {
                if status == b"D" { &mut gone } else { &mut present }.push(path);
            }
        }
        self.update(&["--force-remove"], &gone).await?;

        let command = self.git("ls-files").args(["-z", "--others", "--exclude-standard"]);
        let untracked = command.run().await?;
        let mut nested = Vec::new();
        for path in fields(&untracked) {
            match path.strip_suffix(b"/") {
                Some(folder) if scope.covers(folder)? => nested.push(line(folder)),
                None if scope.covers(path)? => present.push(path),
                _ => {}
            }
        }
        self.update(&["--add", "--remove", "--replace"], &present).await?;
        Ok(nested)
    }

    async fn update(&self, options: &[&str], paths: &[&[u8]]) -> Result<()> {
        if !paths.is_empty() {
            let command = self.git("update-index").args(options).args(["-z", "--stdin"]);
            command.input(paths.join(&0)).run().await?;
        }
        Ok(())
    }
}

impl Repository {
    /// The tree of `base` with `changes` made to it.
    pub(crate) async fn apply(&self, base: &str, changes: &[Change]) -> Result<String> {
        let index = Index::empty(self)?;
        index.git("read-tree").arg(base).run().await?;
        let mut entries = Vec::new();
        for Change { path, mode, object } in changes {
            entries.extend([format!("{mode} {object}\t").as_bytes(), path, b"\0"].concat());
        }
        index.git("update-index").args(["-z", "--index-info"]).input(entries).run().await?;
        index.write_tree().await
    }
}

/// Git distrusts entries as new as the index file itself. A copy with a later time would hide an
/// edit made in the same tick as the last `git add`.
fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut copy = File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
