//! What the next commit would change.

use std::collections::BTreeSet;
use std::path::Path;

use crate::git::fields;
use crate::{Repository, Result};

impl Repository {
    /// The paths that committing `index` would change; a rename is both of its paths. What a merge
    /// merely brings in is left out.
    ///
    /// A hook must pass its `GIT_INDEX_FILE`, since `git commit -a` stages into a temporary index.
    pub async fn staged_paths(&self, index: Option<&Path>) -> Result<BTreeSet<String>> {
        let mut paths = self.staged_against(None, index).await?;
        if self.git_dir.join("MERGE_HEAD").exists() {
            paths = &paths & &self.staged_against(Some("MERGE_HEAD"), index).await?;
        }
        Ok(paths)
    }

    async fn staged_against(
        &self,
        commit: Option<&str>,
        index: Option<&Path>,
    ) -> Result<BTreeSet<String>> {
        let mut command = self.git("diff").args(["--cached", "-z", "--name-only", "--no-renames"]);
        if let Some(index) = index {
            command = command.env("GIT_INDEX_FILE", index);
        }
        let output = command.arg("--ignore-submodules=none").args(commit).arg("--").run().await?;
        Ok(fields(&output).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }
}
