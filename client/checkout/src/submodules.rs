//! Git records a repository inside another as a link to a commit, and none of its files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::git::{fields, line};
use crate::history::Change;
use crate::index::Index;
use crate::{Repository, Result, Scope};

const LINK_MODE: &str = "160000";
const DECLARATIONS: &str = ".gitmodules";

impl Repository {
    /// Takes from `changes` the links that are not submodules, and returns their folders.
    /// `git add` makes one of any nested repository, and nobody else could follow it.
    pub(crate) async fn drop_stray_links(&self, changes: &mut Vec<Change>) -> Result<Vec<String>> {
        if !changes.iter().any(|change| change.mode == LINK_MODE) {
            return Ok(Vec::new());
        }
        let command = self.git("config").args(["-z", "--file", DECLARATIONS, "--get-regexp"]);
        let listing = command.arg(r"^submodule\..*\.path$").output().await?.stdout;
        let values = fields(&listing).filter_map(|it| it.splitn(2, |&byte| byte == b'\n').nth(1));
        let declared: Vec<_> = values.collect();
        let is_stray = |it: &mut Change| it.mode == LINK_MODE && !declared.contains(&&it.path[..]);
        Ok(changes.extract_if(.., is_stray).map(|change| line(&change.path)).collect())
    }

    /// The submodules in `scope` that have files which the commit they are at has not.
    pub(crate) async fn edited_submodules(
        &self,
        index: &Index<'_>,
        scope: Scope<'_>,
    ) -> Result<Vec<String>> {
        let mut edited = Vec::new();
        if !self.root.join(DECLARATIONS).exists() {
            return Ok(edited);
        }
        let entries = index.git("ls-files").args(["-z", "--stage"]).run().await?;
        let links = fields(&entries).filter(|entry| entry.starts_with(LINK_MODE.as_bytes()));
        for path in links.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1)) {
            if scope.covers(path)? && self.is_edited(path).await? {
                edited.push(line(path));
            }
        }
        Ok(edited)
    }

    async fn is_edited(&self, submodule: &[u8]) -> Result<bool> {
        let folder = self.root.join(OsStr::from_bytes(submodule));
        if !folder.join(".git").exists() {
            return Ok(folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()));
        }
        let command = self.git.command(&folder, "status").arg("--porcelain");
        let command = command.args(["--untracked-files=normal", "--ignore-submodules=none"]);
        // One that git cannot read must not keep the other files from being saved.
        let status = command.stop_after(0).output().await?;
        Ok(status.code != Some(0) || !status.stdout.is_empty())
    }
}
