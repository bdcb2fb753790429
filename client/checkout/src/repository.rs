//! Finding a checkout, and asking where it stands.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::Command;
use crate::{BranchName, CommitId, Error, Git, Result};

/// A git checkout: a clone's own working tree, or a linked one.
#[derive(Clone, Debug)]
pub struct Repository {
    pub(crate) git: Git,
    /// This and the other paths are absolute and free of symbolic links.
    pub(crate) root: PathBuf,
    /// Holds this checkout's `HEAD` and index.
    pub(crate) git_dir: PathBuf,
    /// Holds the objects and refs that all worktrees share.
    pub(crate) common_dir: PathBuf,
    /// Where discovery began, which is what `./` means.
    pub(crate) current_dir: PathBuf,
}

impl Git {
    /// Like [`Repository::discover`], running git this way from then on.
    pub async fn discover(&self, folder: impl AsRef<Path>) -> Result<Repository> {
        const QUESTIONS: [&str; 3] = ["--show-toplevel", "--git-dir", "--git-common-dir"];
        let folder = folder.as_ref();
        let current_dir = folder.canonicalize().map_err(Error::io(folder))?;
        let answers = self.locate(&current_dir, &QUESTIONS).await?;
        let lines: Vec<_> = answers.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let answers = match <[Vec<u8>; 3]>::try_from(lines) {
            Ok(answers) => answers,
            // A folder's name has a line break in it, so the answers must be kept apart.
            Err(_) => [
                self.locate(&current_dir, &QUESTIONS[..1]).await?,
                self.locate(&current_dir, &QUESTIONS[1..2]).await?,
                self.locate(&current_dir, &QUESTIONS[2..]).await?,
            ],
        };
        let [root, git_dir, common_dir] = answers.map(|path| OsStr::from_bytes(&path).into());
        Ok(Repository { git: self.clone(), root, git_dir, common_dir, current_dir })
    }

    async fn locate(&self, folder: &Path, questions: &[&str]) -> Result<Vec<u8>> {
        let command = self.command(folder, "rev-parse").arg("--path-format=absolute");
        let mut output = command.args(questions).output().await?;
        if output.code == Some(0) {
            output.stdout.pop();
            if output.stdout.starts_with(b"--path-format") {
                return Err(Error::NoGit(std::io::Error::other("this git is too old")));
            }
            Ok(output.stdout)
        } else if output.message.contains("not a git repository (or any") {
            Err(Error::NoRepository(folder.to_owned()))
        } else if output.message.contains("must be run in a work tree") {
            Err(Error::NoWorkingTree(folder.to_owned()))
        } else {
            Err(output.into_error())
        }
    }
}

impl Repository {
    /// Finds the checkout that `folder` is in, with one git process. It need not have commits yet.
    pub async fn discover(folder: impl AsRef<Path>) -> Result<Self> {
        Git::default().discover(folder).await
    }

    /// The top folder of the working tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git folder that all of the repository's worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The commit that is checked out, or [`Error::NoCommits`].
    pub async fn head(&self) -> Result<CommitId> {
        self.find_commit("HEAD").await?.ok_or_else(|| Error::NoCommits(self.root.clone()))
    }

    /// The branch that is checked out, if one is.
    pub async fn current_branch(&self) -> Result<Option<BranchName>> {
        let head = self.git("symbolic-ref").args(["--quiet", "HEAD"]).ask().await?;
        let head = head.map(|output| output.line()).unwrap_or_default();
        head.strip_prefix("refs/heads/").map(BranchName::parse).transpose()
    }

    /// The commit that a user means by a branch, a tag, a short id or an expression like `HEAD~2`.
    pub async fn resolve(&self, revision: &str) -> Result<CommitId> {
        self.find_commit(revision).await?.ok_or_else(|| Error::UnknownRevision(revision.into()))
    }

    pub(crate) async fn find_commit(&self, revision: &str) -> Result<Option<CommitId>> {
        if revision.starts_with(['-', '^']) || revision.contains('\0') {
            return Ok(None);
        }
        let command = self.git("rev-parse").args(["--verify", "--quiet", "--end-of-options"]);
        let found = command.arg(format!("{revision}^{{commit}}")).ask().await?;
        found.map(|output| output.commit()).transpose()
    }

    /// Naming both folders keeps git from searching upwards if a runner has deleted `.git`.
    pub(crate) fn git(&self, name: &'static str) -> Command<'_> {
        let command = self.git.command(&self.root, name);
        command.option("--git-dir", &self.git_dir).option("--work-tree", &self.root)
    }
}
