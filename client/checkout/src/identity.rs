//! The name by which every clone and worktree of a repository is one project.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::Command;
use crate::paths::real_path;
use crate::url::Address;
use crate::{Config, Repository, Result};

/// The longest chain of clones of local clones that is followed.
const MAX_ORIGINS: usize = 16;

impl Repository {
    /// The project's identity: `project` in `config`, else the `origin` URL as `host/path`, else
    /// the repository's real location. An origin that is a folder lends its own identity.
    ///
    /// This costs no git process with `project` set, and one with a network origin or none.
    pub async fn project(&self, config: &Config) -> Result<String> {
        if let Some(project) = &config.project {
            return Ok(project.clone());
        }
        let mut git_dir = self.common_dir.clone();
        let mut visited: Vec<PathBuf> = Vec::new();
        let home = loop {
            let here = location(&git_dir);
            // Repositories that are each other's origin must agree wherever the walk began.
            if let Some(start) = visited.iter().position(|seen| *seen == here) {
                break visited.drain(start..).fold(here, Ord::min);
            }
            // Someone else's broken settings are no reason to stop work in this checkout.
            if here != self.root
                && let Ok(Config { project: Some(project), .. }) = Config::read(&here)
            {
                return Ok(project);
            }
            let origin = self.git.command(&self.root, "remote").option("--git-dir", &git_dir);
            let path = match remote_url(origin, "origin").await?.map(|url| Address::parse(&url)) {
                Some(Address::Network(name)) => return Ok(name),
                Some(Address::Local(path)) if visited.len() < MAX_ORIGINS => {
                    real_path(&here.join(expand_home(path)))
                }
                _ => break here,
            };
            visited.push(here);
            match self.common_dir_at(&path).await? {
                Some(next) => git_dir = next,
                None => break location(&path),
            }
        };
        Ok(home.to_string_lossy().into_owned())
    }

    /// Finds the repository that git would fetch from at `path`, trying the same endings.
    async fn common_dir_at(&self, path: &Path) -> Result<Option<PathBuf>> {
        for ending in ["/.git", "", ".git/.git", ".git"] {
            let mut candidate = path.as_os_str().to_owned();
            candidate.push(ending);
            let candidate = PathBuf::from(candidate);
            if candidate.join("HEAD").is_file() && candidate.join("objects").is_dir() {
                return Ok(Some(real_path(&candidate)));
            }
            // A linked worktree or a submodule has a file that points to its repository.
            if candidate.is_file() {
                let command =
                    self.git.command(&self.root, "rev-parse").option("--git-dir", candidate);
                let output = command.args(["--path-format=absolute", "--git-common-dir"]).output();
                let output = output.await?;
                if let (Some(0), Some(found)) = (output.code, output.stdout.strip_suffix(b"\n")) {
                    return Ok(Some(OsStr::from_bytes(found).into()));
                }
            }
        }
        Ok(None)
    }
}

/// Completes a `git remote` command to learn a remote's URL, with `insteadOf` rules applied.
pub(crate) async fn remote_url(remote: Command<'_>, name: &str) -> Result<Option<String>> {
    const NO_SUCH_REMOTE: i32 = 2;
    let output = remote.args(["get-url", "--", name]).output().await?;
    if output.code == Some(NO_SUCH_REMOTE) {
        return Ok(None);
    }
    Ok(Some(output.success()?.line()))
}

/// The folder that people know a repository by.
pub(crate) fn location(git_dir: &Path) -> PathBuf {
    git_dir.parent().filter(|_| git_dir.ends_with(".git")).unwrap_or(git_dir).to_owned()
}

fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
